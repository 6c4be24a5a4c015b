package toolset

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/invoke/result"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/variable"
)

var (
	badRename = &cause.Kind{
		Code: "bad_rename", Status: codes.InvalidArgument,
		EN: "%q cannot be a tool's name. Use 1 to 64 ASCII letters, digits, _ or -, and not the name of a built-in tool.",
		ZH: "%q 不能用作工具名。请使用 1 到 64 个英文字母、数字、_ 或 -，且不要与内置工具同名。",
	}
	renamedTwice = &cause.Kind{
		Code: "renamed_twice", Status: codes.InvalidArgument,
		EN: "Two tools are renamed to %q. Give each its own name.",
		ZH: "有两个工具被重命名为 %q，请为每个工具取不同的名字。",
	}
	inShape = &cause.Kind{Code: "bad_result_shape", Status: codes.InvalidArgument, EN: "Tool %q: %s", ZH: "工具 %q：%s"}
	badPin  = &cause.Kind{
		Code: "bad_pin", Status: codes.InvalidArgument,
		EN: `The pinned argument %q of %q needs a name and a JSON value, such as 80, true or "text" in quotes.`,
		ZH: `工具 %[2]q 的固定参数 %[1]q 需要名称和 JSON 值，例如 80、true 或带引号的 "文本"。`,
	}
)

// OfferedIndexes returns the positions of the tools that a binding offers. Of two with one name, the first counts.
func OfferedIndexes(binding *v1.Binding, tools []*v1.Tool) []int {
	var offered []int
	decided, pinned := switches(binding.GetTools(), binding.GetExcludedTools()), pinnedNames(binding)
	for i, tool := range tools {
		offer, named := decided[tool.GetName()]
		switch {
		case named:
		case tool.GetResource():
			offer = binding.GetResources() && !tool.GetOptIn()
		default:
			offer = binding.GetAllTools() && !tool.GetOptIn() && escapedPin(binding, pinned, tool) == ""
		}
		if offer {
			offered, decided[tool.GetName()] = append(offered, i), false
		}
	}
	return offered
}

// shapeOf returns a tool's shape, or nil. Its Confirm is the most specific setting there is:
// the tool's, the binding's or the server's.
func shapeOf(binding *v1.Binding, serverConfirm *bool, tool *v1.Tool) *v1.ToolShape {
	shape, inherited := binding.GetShapes()[tool.GetName()], cmp.Or(binding.Confirm, serverConfirm)
	if inherited == nil {
		return shape
	}
	merged := &v1.ToolShape{Confirm: inherited}
	proto.Merge(merged, shape)
	return merged
}

// AsksFirst reports whether a binding's tool asks first. serverConfirm is its server's setting.
func AsksFirst(binding *v1.Binding, serverConfirm *bool, tool *v1.Tool) bool {
	if shape := shapeOf(binding, serverConfirm, tool); shape != nil && shape.Confirm != nil {
		return shape.GetConfirm()
	}
	return AsksByDefault(tool)
}

// switches tells whether each named tool is on. One that is in both lists is.
func switches(on, off []string) map[string]bool {
	decided := map[string]bool{}
	for _, name := range off {
		decided[name] = false
	}
	for _, name := range on {
		decided[name] = true
	}
	return decided
}

// CheckShapes returns a cause if a binding's shapes hold an unusable name, pin, path or sentence.
func CheckShapes(shapes map[string]*v1.ToolShape) error {
	taken := map[string]bool{}
	for _, tool := range slices.Sorted(maps.Keys(shapes)) {
		switch name := shapes[tool].GetName(); {
		case taken[name]:
			return renamedTwice.New(name).On("shapes")
		case name == "":
		case !usable(name):
			return badRename.New(name).On("shapes")
		default:
			taken[name] = true
		}
		if problem := checkPins(shapes[tool].GetPinned(), tool); problem != nil {
			return problem.On("shapes")
		}
		if problem := result.CheckShape(shapes[tool]); problem != nil {
			return inShape.New(tool, problem).On("shapes")
		}
	}
	return nil
}

// CheckPin returns a cause if the `pin` of a server or a binding is unusable.
func CheckPin(pin map[string]string) error {
	if problem := checkPins(pin, "*"); problem != nil {
		return problem.On("pin")
	}
	return nil
}

func checkPins(pinned map[string]string, tool string) *cause.Error {
	for argument, value := range pinned {
		if argument == "" || !rawjson.Valid([]byte(value)) {
			return badPin.New(argument, tool)
		}
		if problem := variable.CheckPin(value); problem != nil {
			return problem
		}
	}
	return nil
}
