package toolset

import (
	"cmp"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/toolset/arguments"
	"queqiao/pkg/toolset/schema"
)

var heldBack = &cause.Kind{
	Code: "tool_held_back",
	EN:   "This new tool is not offered, because it takes %q, which the binding pins on other tools. Pin that here too, or choose the tool by name.",
	ZH:   "这个新工具暂未提供：它接受参数 %q，而此绑定在其他工具上固定了该参数。请为它也固定此参数，或按名称选用它。",
}

// pinnedNames covers every argument that a binding pins on any tool.
func pinnedNames(binding *v1.Binding) arguments.Pins {
	names := map[string]string{}
	for _, shape := range binding.GetShapes() {
		for name := range shape.GetPinned() {
			names[name] = "null"
		}
	}
	return arguments.NewPins(names, nil)
}

// escapedPin returns an argument that is pinned elsewhere and free in a tool that the server added
// after the binding, or "". Pins often keep agents' data apart, and following such a tool would undo that.
func escapedPin(binding *v1.Binding, pinned arguments.Pins, tool *v1.Tool) string {
	if !tool.GetAddedLater() || tool.GetNumber() < binding.GetFirstNewTool() || len(binding.GetShapes()) == 0 {
		return ""
	}
	input := schema.Inline(schema.Root(tool.GetInputSchema()))
	own := arguments.Layered(input, arguments.Layer{Pinned: binding.GetPin()}, arguments.Layer{Pinned: binding.GetShapes()[tool.GetName()].GetPinned()})
	aliases := schema.NewAliases(input)
	for _, property := range input.Properties() {
		if (pinned.Covers(property.Key) || pinned.Covers(cmp.Or(aliases[property.Key], property.Key))) && !own.Covers(property.Key) {
			return property.Key
		}
	}
	return ""
}

// HeldBack names the tools that a binding would offer but for an argument that it pins on others, and says why.
func HeldBack(binding *v1.Binding, tools []*v1.Tool) (all []*v1.Advice) {
	pinned, decided := pinnedNames(binding), switches(binding.GetTools(), binding.GetExcludedTools())
	for _, tool := range tools {
		if _, named := decided[tool.GetName()]; named || !binding.GetAllTools() || tool.GetOptIn() || tool.GetResource() {
			continue
		}
		if argument := escapedPin(binding, pinned, tool); argument != "" {
			all = append(all, advice(tool.GetName(), heldBack.New(argument)))
		}
	}
	return all
}
