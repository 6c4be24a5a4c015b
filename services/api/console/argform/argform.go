// Package argform makes a form from a tool's input schema, and reads it back as JSON.
// Values stay text throughout, so a large number keeps its digits.
package argform

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/toolset/schema"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

var notJSON = &cause.Kind{
	Code: "form_not_json", Status: codes.InvalidArgument,
	EN: `%q must be JSON, such as 80, true, "text", [1, 2] or {"a": 1}.`,
	ZH: `%q 必须是 JSON，例如 80、true、"文本"、[1, 2] 或 {"a": 1}。`,
}

// An Argument is one control of the form.
type Argument struct {
	name, description string
	kind              string // the schema's type, or empty if it has no single one
	required          bool
	choices           []ui.Option // whose values are JSON
	example           string
	value             string
}

// quoted reports whether what is typed is the content of a string, and not JSON.
func (a Argument) quoted() bool { return a.kind == "string" && len(a.choices) == 0 }

// Arguments returns a control for each property of an input schema.
func Arguments(inputSchema string) []Argument {
	root := schema.Inline(schema.Root(inputSchema))
	required := map[string]bool{}
	for _, name := range root.Required() {
		required[name] = true
	}
	var arguments []Argument
	for _, member := range root.Properties() {
		property := member.Value
		argument := Argument{
			name: member.Key, description: jsonwalk.Plain(property, "description"),
			kind: soleType(property), required: required[member.Key], example: jsonwalk.Plain(property, "default"),
		}
		for choice := range jsonwalk.Elements(jsonwalk.Get(property, "enum")) {
			argument.choices = append(argument.choices, ui.Option{Value: string(choice), Label: jsonwalk.Plain(choice)})
		}
		if argument.kind == "boolean" && argument.choices == nil {
			argument.choices = []ui.Option{{Value: "true", Label: "true"}, {Value: "false", Label: "false"}}
		}
		arguments = append(arguments, argument)
	}
	return arguments
}

// soleType returns a property's one type other than null, which is how optional ones are written.
func soleType(property []byte) string {
	declared := jsonwalk.Get(property, "type")
	types := slices.Collect(jsonwalk.Elements(declared))
	if types == nil {
		types = append(types, declared)
	}
	for variant := range jsonwalk.Elements(jsonwalk.Get(property, "anyOf")) {
		types = append(types, jsonwalk.Get(variant, "type"))
	}
	types = slices.DeleteFunc(types, func(t []byte) bool { return t == nil || jsonwalk.String(t) == "null" })
	if len(types) != 1 {
		return ""
	}
	return jsonwalk.String(types[0])
}

// Pins is Arguments for pinning: none is required, and each holds its pinned JSON. A pin that
// its control could not give back unchanged, or that the schema lacks, is edited as plain JSON.
func Pins(inputSchema string, pinned map[string]string) []Argument {
	arguments, rest := Arguments(inputSchema), maps.Clone(pinned)
	for i := range arguments {
		argument := &arguments[i]
		argument.required, argument.example = false, ""
		if value, ok := rest[argument.name]; ok {
			argument.hold(value)
			delete(rest, argument.name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(rest)) {
		arguments = append(arguments, Argument{name: name, value: rest[name]})
	}
	return arguments
}

func (a *Argument) hold(json string) {
	text := jsonwalk.String([]byte(strings.TrimSpace(json)))
	switch {
	case a.quoted() && text != "" && !strings.ContainsAny(text, "\r\n"):
		a.value = text
	case slices.ContainsFunc(a.choices, func(choice ui.Option) bool { return choice.Value == json }):
		a.value = json
	default:
		a.value, a.choices = json, nil
		if a.kind == "string" {
			a.kind = ""
		}
	}
}

func valueField(i int) string { return "argument-" + strconv.Itoa(i) }

// Read returns the arguments that Fields posted, in order, without those left empty.
func Read(form *web.Form) schema.Object {
	var arguments schema.Object
	for i, row := range form.Rows("argument.name", "argument.quoted") {
		name, typed := row.Exact("argument.name"), form.Exact(valueField(i))
		switch json := strings.TrimSpace(typed); {
		case typed == "":
		case row.Text("argument.quoted") == "true":
			arguments = append(arguments, schema.Member{Key: name, Value: rawjson.AppendString(nil, typed)})
		case rawjson.Valid([]byte(json)):
			arguments = append(arguments, schema.Member{Key: name, Value: []byte(json)})
		default:
			form.Reject(valueField(i), notJSON.New(name))
		}
	}
	return arguments
}
