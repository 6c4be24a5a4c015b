package configfile

import (
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// A Section is one kind of object in the file, such as a server.
type Section struct {
	Name, EN, ZH string
	// Closed sections refuse a key that they do not know. The others are shared with other programs.
	Closed   bool
	Settings []Setting
}

// A Setting is a key that the reader asks for.
type Setting struct {
	// Keys are its spellings, the usual one first.
	Keys   []string
	EN, ZH string
	// Choices are the usual words, if it takes one of a few.
	Choices []string
	// Schema is the JSON Schema of its value.
	Schema map[string]any
}

// A probe notes what the reader asks of the object at an offset. A nil one does nothing.
type probe struct {
	offset  int
	asked   []*[]string
	closed  bool
	choices map[string][]string // by key
}

func (n node) probe() *probe {
	if n.r == nil {
		return nil
	}
	return n.r.options.probe
}

func (p *probe) watches(o object) bool {
	return p != nil && o.value != nil && o.value.StartOffset == p.offset
}

func (p *probe) opened(o object) {
	if p.watches(o) {
		p.asked = append(p.asked, o.known)
	}
}

func (p *probe) closes(o object) {
	if p.watches(o) {
		p.closed = true
	}
}

func (p *probe) offered(key, shown string) {
	if p != nil {
		p.choices[key] = strings.Split(shown, ", ")
	}
}

// Reference returns every setting. It learns them by watching the reader read samples, so none can be missing.
func Reference() []Section {
	var sections []Section
	for _, outline := range outlines() {
		p := &probe{choices: map[string][]string{}}
		for _, sample := range outline.samples {
			p.offset = strings.Index(sample, probeMark)
			_, _ = read([]byte(strings.Replace(sample, probeMark, "", 1)), Options{probe: p}, Sources{}) // it asks on after a fault
		}
		asked := slices.Clone(outline.unasked)
		for _, keys := range p.asked {
			asked = append(asked, *keys...)
		}
		outline.Closed = p.closed
		sections = append(sections, outline.describe(asked, p.choices))
	}
	return sections
}

// describe returns the section with the keys that were asked for: those that o describes in its order, and then any others.
func (o outline) describe(asked []string, choices map[string][]string) Section {
	left := map[string]bool{}
	for _, key := range asked {
		left[key] = true
	}
	described := slices.Clone(o.Settings)
	for _, key := range slices.Sorted(maps.Keys(left)) {
		described = append(described, o.fromProto(key))
	}
	section := o.Section
	section.Settings = nil
	for _, s := range described {
		if s.Keys = slices.DeleteFunc(slices.Clone(s.Keys), func(key string) bool { return !left[key] }); len(s.Keys) == 0 {
			continue
		}
		for _, key := range s.Keys {
			left[key] = false
		}
		if s.Choices == nil {
			s.Choices = choices[s.Keys[0]]
		}
		section.Settings = append(section.Settings, s)
	}
	return section
}

// fromProto describes a key by the label and type of the API's field of that name, if there is one.
func (o outline) fromProto(key string) Setting {
	for _, message := range o.messages {
		for _, field := range settingsOf(message.ProtoReflect()) {
			if field.key != key {
				continue
			}
			value := map[protoreflect.Kind]schema{
				protoreflect.BoolKind: flagSchema(), protoreflect.Int32Kind: countSchema(), protoreflect.StringKind: textSchema(),
			}[field.value().Kind()]
			switch {
			case isDuration(field.value()):
				value = textSchema()
			case value == nil:
			case field.IsMap():
				value = byName(value)
			case field.IsList():
				value = oneOrListOf(value)
			}
			return Setting{Keys: []string{key}, EN: field.traits.GetEn(), ZH: field.traits.GetZh(), Schema: value}
		}
	}
	return Setting{Keys: []string{key}}
}

// WriteSchema writes the JSON Schema of the file. It knows each setting by its usual spellings only.
func WriteSchema(out io.Writer) error {
	definitions := schema{}
	for _, section := range Reference() {
		properties := schema{}
		for _, s := range section.Settings {
			for _, key := range s.Keys {
				properties[key] = s.property(key, section.Closed)
			}
		}
		definition := schema{"type": "object", "description": section.EN + "\n" + section.ZH, "properties": properties}
		if section.Closed {
			definition["additionalProperties"], definition["patternProperties"] = false, schema{commentKey: schema{}}
		}
		definitions[section.Name] = definition
	}
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(schema{
		"$schema": "http://json-schema.org/draft-07/schema#", // the newest that most editors follow in full
		"title":   "Queqiao config file", "definitions": definitions,
		// An export has the API's names for its settings.
		"if":   schema{"type": "object", "required": []string{"format"}, "properties": schema{"format": schema{"const": exportFormat}}},
		"else": refer("file"),
	})
}

func (s Setting) property(key string, closed bool) schema {
	property := schema{}
	switch {
	case s.Choices != nil && closed:
		property["enum"] = s.Choices
	case s.Choices != nil: // other programs spell them in many ways
		property = either(schema{"enum": s.Choices}, schema{"type": "string"})
	case s.Schema["$ref"] != nil: // beside which draft 7 allows nothing
		property["allOf"] = []schema{s.Schema}
	default:
		maps.Copy(property, s.Schema)
	}
	if property["description"] = s.EN + "\n" + s.ZH; key != s.Keys[0] {
		property["description"] = "= " + s.Keys[0]
	}
	return property
}

type schema = map[string]any

const commentKey = "^(//|_comment)"

func refer(section string) schema    { return schema{"$ref": "#/definitions/" + section} }
func either(forms ...schema) schema  { return schema{"anyOf": forms} }
func listOf(item schema) schema      { return schema{"type": "array", "items": item} }
func oneOrListOf(item schema) schema { return either(item, listOf(item)) }

func byName(value schema) schema {
	return schema{"type": "object", "additionalProperties": value, "patternProperties": schema{commentKey: schema{}}}
}

// The reader takes a number or flag for its text, and a variable for any value. Null is as good as absent.

func textSchema() schema { return schema{"type": []string{"string", "number", "boolean", "null"}} }

func flagSchema() schema {
	return schema{"type": []string{"boolean", "string", "null"}, "pattern": `^(true|false|)$|\$\{`}
}

func countSchema() schema {
	return schema{"type": []string{"integer", "string", "null"}, "minimum": 1, "pattern": `^[0-9]*$|\$\{`}
}
