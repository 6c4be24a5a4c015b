package openapi

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"queqiao/pkg/openapi/document"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/toolset/schema"
)

const (
	// What reading one keyword, and keeping one entry in a map, count against maxWork.
	keywordWork = 16
	entryWork   = 128
	// mergeWork is for each byte that is merged into a schema, since the result is kept.
	mergeWork = 8
	// maxValueBytes drops an enum or default that is too long to help, such as every time zone.
	maxValueBytes = 4 << 10
	// maxNoteRunes is for an argument's description.
	maxNoteRunes = 300
	// choices stands for anyOf and oneOf, so that parts which both have one are still merged. The outermost is shown.
	choices = "choices"
)

// schemas turns a document's schemas into JSON Schema, each once and only when it is needed. Inside the result,
// every other schema is a reference to its number, whichever file it is in and however the document names it.
type schemas struct {
	numbers    map[*document.Node]int
	nodes      []*document.Node
	translated map[string]schema.Object // by number
	flattened  map[string]schema.Object // by JSON text
}

func newSchemas() schemas {
	return schemas{numbers: map[*document.Node]int{}, translated: map[string]schema.Object{}, flattened: map[string]schema.Object{}}
}

// refer returns the JSON that stands for the schema at node.
func (r *reader) refer(node *document.Node) []byte {
	if !node.Is(document.Object) || !r.spend(entryWork) {
		return []byte("{}") // which accepts anything, as a reference that leads nowhere does
	}
	number, known := r.numbers[node]
	if !known {
		number = len(r.nodes)
		r.numbers[node], r.nodes = number, append(r.nodes, node)
	}
	return fmt.Appendf(nil, `{"$ref":"%d"}`, number)
}

// flatten returns a schema's keywords, with those that it refers to or inherits. Callers must not change it.
func (r *reader) flatten(raw []byte) schema.Object {
	if !r.spend(len(raw)) {
		return nil
	}
	flat, known := r.flattened[string(raw)]
	if !known {
		var work int
		flat, work = schema.Flatten(schema.Parse(raw), r.lookUp, (maxWork-r.work)/mergeWork)
		r.spend(work * mergeWork)
		r.flattened[string(raw)] = flat
	}
	return flat
}

func (r *reader) schemaAt(node *document.Node) schema.Object { return r.flatten(r.refer(node)) }

func (r *reader) lookUp(ref string) schema.Object {
	if _, known := r.translated[ref]; !known {
		number, _ := strconv.Atoi(ref) // refer wrote it
		r.translated[ref] = slices.Concat(r.valueKeywords(r.nodes[number]), r.structureKeywords(r.nodes[number]))
	}
	return r.translated[ref]
}

// valueKeywords returns the keywords that describe or narrow a value.
func (r *reader) valueKeywords(node *document.Node) (s schema.Object) {
	add := func(keyword string, value *document.Node) {
		if value.Is(document.Null) {
			return
		}
		if encoded := value.AppendJSON(nil, maxValueBytes); r.spend(len(encoded)) && len(encoded) <= maxValueBytes {
			s = append(s, schema.Member{Key: keyword, Value: encoded})
		}
	}
	for _, keyword := range []string{"type", "enum", "const", "default", "format", "pattern", "readOnly", "contentMediaType"} {
		add(keyword, node.Get(keyword))
	}
	add("example", exampleOf(node))
	for _, keyword := range []string{"description", "title"} {
		if text := document.Clip(node.Get(keyword).Text(), maxNoteRunes); text != "" && r.spend(len(text)) {
			s = append(s, schema.Member{Key: keyword, Value: rawjson.AppendString(nil, text)})
		}
	}
	for _, keyword := range bounds {
		if text := node.Get(keyword).Text(); document.IsNumber(text) {
			// Before OpenAPI 3.1, an exclusive bound was a flag beside the plain one.
			if flag := exclusive[keyword]; flag != "" && node.Get(flag).True() {
				keyword = flag
			}
			s = append(s, schema.Member{Key: keyword, Value: []byte(text)})
		}
	}
	return s
}

var (
	bounds = []string{
		"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength", "minItems", "maxItems",
	}
	exclusive = map[string]string{"minimum": "exclusiveMinimum", "maximum": "exclusiveMaximum"}
)

// exampleOf returns the first example of a schema, a parameter or a body, or nil.
func exampleOf(node *document.Node) *document.Node {
	if example := cmp.Or(node.Get("example"), node.Get("x-example")); example != nil {
		return example
	}
	for _, named := range node.Get("examples").Members() {
		return named.Get("value")
	}
	return cmp.Or(node.Get("examples").Elements()...)
}

// structureKeywords returns the keywords that lead to other schemas.
func (r *reader) structureKeywords(node *document.Node) (s schema.Object) {
	add := func(keyword string, value []byte) { s = append(s, schema.Member{Key: keyword, Value: value}) }
	addList := func(keyword string, nodes []*document.Node, encode func(*document.Node) []byte) {
		list := []byte{'['}
		for i := 0; i < len(nodes) && r.spend(len(nodes[i].Text())); i++ {
			list = append(appendComma(list), encode(nodes[i])...)
		}
		if len(nodes) > 0 {
			add(keyword, append(list, ']'))
		}
	}
	parts := node.Get("allOf").Elements()
	if ref := node.Get("$ref"); ref.Is(document.String) {
		parts = slices.Concat([]*document.Node{r.Follow(ref)}, parts)
	}
	// Generators mark what is optional as "this or null".
	alternatives := slices.DeleteFunc(slices.Clone(cmp.Or(node.Get("anyOf"), node.Get("oneOf")).Elements()),
		func(choice *document.Node) bool { return choice.Get("type").Text() == "null" })
	if len(alternatives) == 1 {
		parts, alternatives = slices.Concat(parts, alternatives), nil
	}
	addList("allOf", parts, func(part *document.Node) []byte {
		if ref := part.Get("$ref"); part.Len() == 1 && ref.Is(document.String) {
			part = r.Follow(ref) // so that a base class counts as one level of nesting, not two
		}
		return r.refer(part)
	})
	addList(choices, alternatives, r.refer)

	properties, required := []byte{'{'}, []byte{'['}
	for _, name := range node.Get("required").Elements() {
		if r.spend(len(name.Text())) {
			required = rawjson.AppendString(appendComma(required), name.Text())
		}
	}
	for name, member := range node.Get("properties").Members() {
		if !r.spend(len(name)) {
			break
		}
		if properties = append(appendKey(properties, name), r.refer(member)...); member.Get("required").True() {
			required = rawjson.AppendString(appendComma(required), name)
		}
	}
	if node.Get("properties").Is(document.Object) {
		add("properties", append(properties, '}'))
	}
	if len(required) > 1 {
		add("required", append(required, ']'))
	}
	if items := node.Get("items"); !items.Is(document.Null) {
		add("items", r.refer(items))
	}
	switch others := node.Get("additionalProperties"); {
	case others.Len() > 0:
		add("additionalProperties", r.refer(others))
	case !others.Is(document.Null):
		add("additionalProperties", strconv.AppendBool(nil, others.True() || others.Is(document.Object)))
	}
	return s
}

func textOf(s schema.Object, keyword string) string { return string(jsonwalk.Text(s.Get(keyword))) }

// typesOf leaves out null.
func typesOf(s schema.Object) []string {
	switch types := slices.DeleteFunc(s.Types(), func(name string) bool { return name == "null" }); {
	case len(types) == 2 && types[1] == "string" && (types[0] == "integer" || types[0] == "number"):
		return types[:1] // ASP.NET Core says so of each number, because it also reads them in quotes
	case len(types) == 0 && s.Get("properties") != nil:
		return []string{"object"}
	case len(types) == 0 && s.Get("items") != nil:
		return []string{"array"}
	default:
		return types
	}
}

func isArray(s schema.Object) bool { return slices.Contains(typesOf(s), "array") }

func (r *reader) isFile(s schema.Object) bool {
	if isArray(s) {
		s = r.flatten(s.Get("items"))
	}
	return textOf(s, "type") == "file" || textOf(s, "format") == "binary" || textOf(s, "contentMediaType") == "application/octet-stream"
}

// othersOf returns the schema of the members that an object has beyond its properties, if it says that it may have any.
func othersOf(s schema.Object) []byte {
	if others := s.Get("additionalProperties"); string(others) != "false" {
		return others
	}
	return nil
}

// A property is a member of an object, or an argument of a tool.
type property struct {
	name     string
	required bool
	schema   schema.Object
	note     string // follows its description
}

// properties leaves out the read-only ones, which a request never holds.
func (r *reader) properties(s schema.Object) []property {
	if !r.spend(len(s.Get("properties")) + keywordWork*len(s.Get("required"))) {
		return nil
	}
	required := map[string]bool{}
	for _, name := range s.Required() {
		required[name] = true
	}
	var all []property
	for name, raw := range jsonwalk.Members(s.Get("properties")) {
		if !r.spend(entryWork) {
			return nil
		}
		if member := r.flatten(raw); string(member.Get("readOnly")) != "true" && textOf(member, "readOnly") != "true" {
			all = append(all, property{name: string(name), required: required[string(name)], schema: member})
		}
	}
	return all
}

// explainedBy returns s with the description and example of the parameter or body that holds it, which come first.
func (r *reader) explainedBy(s schema.Object, holders ...*document.Node) schema.Object {
	for _, holder := range holders {
		for _, m := range r.valueKeywords(holder) {
			if m.Key == "description" || m.Key == "example" {
				s = s.With(m.Key, m.Value)
			}
		}
	}
	return s
}

func appendKey(out []byte, key string) []byte {
	return append(rawjson.AppendString(appendComma(out), key), ':')
}

func appendComma(out []byte) []byte {
	if last := out[len(out)-1]; last == '{' || last == '[' {
		return out
	}
	return append(out, ',')
}
