package toolset

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

// StraySwitches is the warning of CheckDefaults.
var StraySwitches = &cause.Kind{
	Code: "switch_names_no_tool",
	EN:   "The server's settings name tools that it does not have: %s. Check the spelling, or a tool that you meant to turn off may be on.",
	ZH:   "此服务的设置中提到了它没有的工具：%s。请检查拼写，否则本想关闭的工具可能仍是开启的。",
}

// SwitchOff marks the tools that a server's defaults turn off, so that only a binding that names them offers them.
// That includes a tool whose name they seem to have mistyped.
func SwitchOff(defaults *v1.ToolDefaults, tools []*v1.Tool) {
	on := switches(defaults.GetTools(), defaults.GetExcludedTools())
	mistyped := newTypos(strays(slices.Sorted(slices.Values(defaults.GetExcludedTools())), "", tools))
	for _, tool := range tools {
		if isOn, named := on[tool.GetName()]; !isOn && (named || mistyped.mayMean(tool.GetName()) || defaults.GetOnlyNamed() && !tool.GetResource()) {
			tool.OptIn = true
		}
	}
}

// WithDefaultShapes returns a new binding's settings, with its shapes laid over its server's. It has the rules of both.
func WithDefaultShapes(defaults *v1.ToolDefaults, binding *v1.Binding) *v1.Binding {
	binding = proto.CloneOf(binding)
	if rules := defaults.GetAllow(); len(rules) > 0 {
		binding.Allow = JoinRules(rules, binding.GetAllow())
	}
	for tool, shape := range defaults.GetShapes() {
		shape = proto.CloneOf(shape)
		if len(binding.GetShapes()[tool].GetKeep()) > 0 {
			shape.Keep = nil // or the two lists would be joined
		}
		rules := JoinRules(shape.GetAllow(), binding.GetShapes()[tool].GetAllow())
		proto.Merge(shape, binding.GetShapes()[tool])
		shape.Allow = rules
		proto.Merge(binding, &v1.Binding{Shapes: map[string]*v1.ToolShape{tool: shape}})
	}
	return binding
}

// CheckDefaults returns a warning if a server's defaults name a tool that it lacks, or else nil.
func CheckDefaults(defaults *v1.ToolDefaults, serverName string, tools []*v1.Tool) *v1.Cause {
	names := strays(namedIn(defaults), serverName, tools)
	if len(names) == 0 {
		return nil
	}
	return StraySwitches.New(strings.Join(names, ", ")).Cause
}
