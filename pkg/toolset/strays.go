package toolset

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/google/jsonschema-go/jsonschema"
	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/toolset/arguments"
	"queqiao/pkg/toolset/schema"
	"queqiao/pkg/variable"
)

var (
	strayTool = &cause.Kind{
		Code: "binding_names_no_tool",
		EN:   "The binding names this tool, but the server %q has no such tool. Check the spelling.",
		ZH:   "绑定中提到了这个工具，但服务 %q 没有该工具，请检查拼写。",
	}
	strayPin = &cause.Kind{
		Code: "pin_names_no_parameter",
		EN:   "The tool does not declare %q, so pinning it hides nothing from the model. Check the spelling.",
		ZH:   "该工具没有声明参数 %q，固定它不会对模型隐藏任何参数，请检查拼写。",
	}
	strayWidePin = &cause.Kind{
		Code: "pin_names_no_parameter",
		EN:   "No tool of %q declares %q, so pinning it changes nothing. Check the spelling.",
		ZH:   "服务 %q 的工具都没有声明参数 %q，固定它不起任何作用，请检查拼写。",
	}
	misfitPin = &cause.Kind{
		Code: "pin_fits_no_schema", Status: codes.InvalidArgument,
		EN: `The value pinned for %q of %q does not fit that argument, which is %.300s. Note that 80 is a number and "80" is text.`,
		ZH: `工具 %[2]q 的参数 %[1]q 被固定的值不符合它的定义：%.300[3]s。注意 80 是数字，"80" 是文本。`,
	}
)

// strayAdvice points out the names in a binding that match nothing.
func strayAdvice(binding *v1.Binding, forms *catalogForms) (all []*v1.Advice) {
	serverName, tools := forms.catalog.GetServerName(), forms.catalog.GetTools()
	for i, tool := range tools {
		for _, pin := range undeclared(binding.GetShapes()[tool.GetName()].GetPinned(), forms.forms[i]) {
			all = append(all, advice(tool.GetName(), strayPin.New(pin)))
		}
		pinned := map[string]string{}
		for _, layer := range []map[string]string{forms.catalog.GetPin(), binding.GetPin(), binding.GetShapes()[tool.GetName()].GetPinned()} {
			maps.Copy(pinned, layer)
		}
		for _, misfit := range MisfitPins(tool, pinned) {
			all = append(all, advice(tool.GetName(), misfit))
		}
	}
	for _, pin := range []map[string]string{forms.catalog.GetPin(), binding.GetPin()} {
		for _, name := range unusedPins(pin, tools) {
			all = append(all, advice("", strayWidePin.New(serverName, name)))
		}
	}
	for _, name := range strays(namedIn(binding), serverName, tools) {
		all = append(all, advice(name, strayTool.New(serverName)))
	}
	return all
}

// unusedPins returns the names in the `pin` of a server or a binding that no tool declares.
func unusedPins(pin map[string]string, tools []*v1.Tool) []string {
	if len(tools) == 0 { // it may come to have any
		return nil
	}
	unused := map[string]bool{}
	for name := range pin {
		unused[arguments.Fold(name)] = true
	}
	for i := 0; i < len(tools) && len(unused) > 0; i++ {
		input := schema.Inline(schema.Root(tools[i].GetInputSchema()))
		aliases := schema.NewAliases(input)
		for _, property := range input.Properties() {
			delete(unused, arguments.Fold(property.Key))
			delete(unused, arguments.Fold(aliases[property.Key]))
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(pin)), func(name string) bool { return !unused[arguments.Fold(name)] })
}

// A choice is a binding, or a server's defaults.
type choice interface {
	GetTools() []string
	GetExcludedTools() []string
	GetShapes() map[string]*v1.ToolShape
}

func namedIn(c choice) []string {
	named := slices.AppendSeq(slices.Concat(c.GetTools(), c.GetExcludedTools()), maps.Keys(c.GetShapes()))
	slices.Sort(named)
	return slices.Compact(named)
}

// strays returns those of the sorted names that match no tool. A config file's "<server>-<tool>" is stored
// both with and without the server's name, since either may be the tool's, so one match does for both.
func strays(named []string, serverName string, tools []*v1.Tool) []string {
	if len(named) == 0 || len(tools) == 0 { // with no tools, it may come to have any
		return nil
	}
	bare := func(name string) string {
		for serverName != "" && strings.HasPrefix(name, serverName) {
			name = strings.TrimLeftFunc(name[len(serverName):], unicode.IsPunct)
		}
		return name
	}
	matched := map[string]bool{}
	for _, tool := range tools {
		if _, isNamed := slices.BinarySearch(named, tool.GetName()); isNamed {
			matched[bare(tool.GetName())] = true
		}
	}
	return slices.DeleteFunc(named, func(name string) bool { return matched[bare(name)] })
}

// undeclared returns the pins that match no parameter, in any spelling, of a tool that declares some.
func undeclared(pinned map[string]string, plain func() *form) []string {
	if len(pinned) == 0 {
		return nil
	}
	parameters := map[string]string{}
	for _, property := range slices.Concat(schema.Parse(plain().inlined).Properties(), schema.Parse(plain().offered).Properties()) {
		parameters[property.Key] = "null"
	}
	if len(parameters) == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(pinned)), arguments.NewPins(parameters, nil).Covers)
}

// MisfitPins returns a cause for each pin that its argument's schema does not allow.
// It quotes the schema and not the value, which may be a secret.
func MisfitPins(tool *v1.Tool, pinned map[string]string) (all []*cause.Error) {
	pinned = maps.Clone(pinned)
	maps.DeleteFunc(pinned, func(_, value string) bool { return value == "" }) // as a read-only key gets them
	if len(pinned) == 0 {
		return nil
	}
	input := schema.Inline(schema.Root(tool.GetInputSchema()))
	properties := map[string][]byte{}
	for _, property := range input.Properties() {
		properties[property.Key] = property.Value
	}
	for _, pin := range arguments.NewPins(pinned, input).All() {
		value, _ := pin.Value.Append(nil, func(string) string { return "any" }, variable.InJSON)
		if property := properties[pin.Name]; property != nil && refuses(property, value, len(pin.Value.Needs()) > 0) {
			all = append(all, misfitPin.New(pin.Name, tool.GetName(), string(property)).On("shapes"))
		}
	}
	return all
}

// maxPinWork bounds the size of a pin times that of its schema, which is what a full check may cost.
const maxPinWork = 1 << 18

var (
	jsonTypes = []string{"", "string", "integer", "number", "boolean", "object", "array"}
	// A pattern can take long to compile, and a reference that was not inlined may lead to itself. An escape may hide either.
	costlyKeyword = regexp.MustCompile(`"(pattern|patternProperties|\$ref|\$dynamicRef)"|\\u00[2-7]`)
)

// refuses leaves to the server a null, a schema that cannot be read, and a type that JSON Schema lacks.
// Where a full check would be costly, it looks at the type and the enum only. Of a value that varies, only the type is known.
func refuses(property, value []byte, varies bool) bool {
	var parsed jsonschema.Schema
	var instance any
	if json.Unmarshal(property, &parsed) != nil || !slices.Contains(jsonTypes, parsed.Type) || json.Unmarshal(value, &instance) != nil || instance == nil {
		return false
	}
	if varies {
		parsed = jsonschema.Schema{Type: parsed.Type, Types: parsed.Types}
	} else if len(property)*len(value) > maxPinWork || costlyKeyword.Match(property) {
		parsed = jsonschema.Schema{Type: parsed.Type, Types: parsed.Types, Enum: parsed.Enum}
	}
	resolved, err := parsed.Resolve(nil)
	return err == nil && resolved.Validate(instance) != nil
}
