package openapi

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"queqiao/pkg/httprequest"
	"queqiao/pkg/openapi/document"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/redact"
	"queqiao/pkg/toolset/arguments"
	"queqiao/pkg/toolset/schema"
)

// maxSchemaBytes is the default budget of a whole tool list. A larger schema loses its deeper levels.
const maxSchemaBytes = 16 << 10

// schemaDepths are the levels below an argument to try to show, in turn. The last always succeeds.
var schemaDepths = []int{6, 3, 2, 1, 0}

// A schemaWriter writes plain JSON Schema with no references, and only the keywords that guide a model.
type schemaWriter struct {
	*reader
	limit int
	open  []string // what is inside each schema that is being written around this one
}

// inputSchema describes a tool's arguments. others is the schema of any that it takes beyond them, or nil.
func (r *reader) inputSchema(properties []property, others []byte) string {
	var out []byte
	for _, depth := range schemaDepths {
		w := schemaWriter{reader: r, limit: maxSchemaBytes}
		if depth == 0 {
			w.limit = maxToolBytes
		}
		out = w.appendProperties(append(out[:0], `{"type":"object"`...), properties, depth)
		out = append(w.appendOthers(out, others, depth), '}')
		if !r.spend(len(out)) || len(out) <= w.limit {
			break
		}
	}
	return string(out)
}

func (w *schemaWriter) full(out []byte) bool { return len(out) > w.limit || !w.spend(0) }

func (w *schemaWriter) appendProperties(out []byte, properties []property, depth int) []byte {
	out = append(appendKey(out, "properties"), '{')
	required := []byte{'['}
	for _, p := range properties {
		if w.full(out) {
			break
		}
		out = w.appendSchema(appendKey(out, p.name), p, depth)
		if p.required {
			required = rawjson.AppendString(appendComma(required), p.name)
		}
	}
	if out = append(out, '}'); len(required) > 1 {
		out = append(append(appendKey(out, "required"), required...), ']')
	}
	return out
}

func (w *schemaWriter) appendOthers(out, others []byte, depth int) []byte {
	if others == nil {
		return out
	}
	if out = appendKey(out, "additionalProperties"); string(others) == "true" {
		return append(out, others...)
	}
	return w.appendSchema(out, property{schema: w.flatten(others)}, depth)
}

func (w *schemaWriter) appendSchema(out []byte, p property, depth int) []byte {
	s, types := p.schema, typesOf(p.schema)
	out = append(out, '{')
	switch len(types) {
	case 0:
	case 1:
		out = rawjson.AppendString(appendKey(out, "type"), types[0])
	default:
		out = append(appendKey(out, "type"), `["`+strings.Join(types, `","`)+`"]`...)
	}
	if description := strings.TrimSpace(p.explanation() + " " + p.note); description != "" {
		out = rawjson.AppendString(appendKey(out, "description"), description)
	}
	out = appendConstraints(out, s, types)

	// A type that holds itself ends with its name. Its own properties tell it from a base that others share.
	inside := string(slices.Concat(s.Get("properties"), s.Get("items"), s.Get(choices)))
	if w.spend(len(inside)) && !w.full(out) && !slices.Contains(w.open, inside) {
		outer := w.open
		if inside != "" {
			w.open = append(w.open, inside)
		}
		out, w.open = w.appendInside(out, p, depth), outer
	} else if isArray(s) {
		out = append(out, `,"items":{}`...)
	}
	return append(out, '}')
}

func (w *schemaWriter) appendInside(out []byte, p property, depth int) []byte {
	s := p.schema
	if isArray(s) { // some models refuse an array with no items, so even the last level has them
		if out = appendKey(out, "items"); depth < 0 {
			return append(out, "{}"...)
		}
		return w.appendSchema(out, property{name: p.name, schema: w.flatten(s.Get("items"))}, depth-1)
	}
	if depth <= 0 {
		return out
	}
	if properties := w.properties(s); len(properties) > 0 {
		out = w.appendProperties(out, properties, depth-1)
	}
	out = w.appendOthers(out, othersOf(s), depth-1)
	if s.Get(choices) == nil {
		return out
	}
	out = append(appendKey(out, "anyOf"), '[')
	for choice := range jsonwalk.Elements(s.Get(choices)) {
		if w.full(out) {
			break
		}
		out = w.appendSchema(appendComma(out), property{name: p.name, schema: w.flatten(choice)}, depth-1)
	}
	return append(out, ']')
}

// explanation returns a description, or else a title and an example. They go into the description because
// every model reads that. Generators fill all three with the name or the type, which explains nothing.
func (p property) explanation() string {
	s := p.schema
	says := func(text string) bool { return text != "" && arguments.Fold(text) != arguments.Fold(p.name) }
	description := textOf(s, "description")
	if says(description) {
		return description
	}
	var said []string
	if title := textOf(s, "title"); says(title) && (s.Get("properties") == nil || !typeName.MatchString(title)) {
		said = append(said, title)
	}
	// An example of a key may be a real one, and so may a member of an object's example.
	if raw := s.Get("example"); raw != nil && s.Get("enum") == nil && s.Get("properties") == nil && !redact.IsKeyName(p.name) {
		if example := httprequest.Text(raw); example != "" && example != "string" && utf8.RuneCountInString(example) <= maxNoteRunes {
			said = append(said, "Example: "+example)
		}
	}
	return cmp.Or(strings.Join(said, ". "), description)
}

// typeName matches the title that a generator gives an object, such as "PetDto" or "address_param".
var typeName = regexp.MustCompile(`^[\w.]+$`)

// appendConstraints writes the keywords that narrow a value.
func appendConstraints(out []byte, s schema.Object, types []string) []byte {
	if values := slices.Collect(jsonwalk.Elements(s.Get("enum"))); len(values) > 0 {
		out = append(appendKey(out, "enum"), '[')
		for _, value := range values {
			out = appendAs(appendComma(out), value, types)
		}
		out = append(out, ']')
	}
	for _, keyword := range []string{"const", "default"} {
		if value := s.Get(keyword); value != nil {
			out = appendAs(appendKey(out, keyword), value, types)
		}
	}
	for _, keyword := range []string{"format", "pattern"} {
		if value := s.Get(keyword); value != nil && value[0] == '"' && slices.Contains(types, "string") {
			out = append(appendKey(out, keyword), value...)
		}
	}
	for _, keyword := range bounds {
		if value := s.Get(keyword); value != nil {
			out = append(appendKey(out, keyword), value...)
		}
	}
	return out
}

// appendAs gives a value its schema's type. Where an enum and its type disagree, no argument could pass both.
func appendAs(out, value []byte, types []string) []byte {
	switch text := httprequest.Text(value); {
	case len(types) != 1 || value[0] == '{' || value[0] == '[' || string(value) == "null":
	case types[0] == "string":
		return rawjson.AppendString(out, text)
	case (types[0] == "integer" || types[0] == "number") && document.IsNumber(text), types[0] == "boolean" && (text == "true" || text == "false"):
		return append(out, text...)
	}
	return append(out, value...)
}
