package schema

import (
	"slices"
	"strings"

	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
)

// typeNames holds JSON's types, also under the names that hand-written servers take from their own languages.
var typeNames = map[string]string{
	"string": "string", "str": "string", "text": "string",
	"integer": "integer", "int": "integer", "long": "integer", "int32": "integer", "int64": "integer",
	"number": "number", "float": "number", "double": "number", "decimal": "number", "float32": "number", "float64": "number",
	"boolean": "boolean", "bool": "boolean",
	"array": "array", "list": "array", "tuple": "array", "set": "array",
	"object": "object", "dict": "object", "map": "object",
	"null": "null", "none": "null",
}

// Types returns the JSON types that a schema declares, each once. It is nil if there are none, or one is unknown.
func (o Object) Types() (types []string) {
	declared := slices.Collect(jsonwalk.Elements(o.Get("type")))
	if declared == nil {
		declared = append(declared, o.Get("type"))
	}
	for _, raw := range declared {
		if string(raw) == "null" { // as YAML reads it without quotes
			raw = []byte(`"null"`)
		}
		spelled, _, _ := strings.Cut(string(jsonwalk.Text(raw)), "[") // list[str]
		name := typeNames[strings.ToLower(spelled)]
		if name == "" {
			return nil
		}
		if !slices.Contains(types, name) {
			types = append(types, name)
		}
	}
	return types
}

// withType returns a copy of s that has the one type, or none for "".
func withType(s Object, name string) Object {
	switch {
	case name == "":
		return s.Without(oneOfKeys("type"))
	case s.Get("type") == nil:
		return slices.Concat(Object{{"type", rawjson.AppendString(nil, name)}}, s)
	}
	return s.With("type", rawjson.AppendString(nil, name))
}
