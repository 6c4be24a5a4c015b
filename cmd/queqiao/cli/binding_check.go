package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/toolset/schema"
)

// The registry takes any name, since tools come and go. But a mistyped one leaves a tool on, or an
// argument to the model, so what has just been typed is checked here.
var (
	noSuchTool = failure("not_found",
		"The server has no tool named %q. Give its name on the server, as `server tools` lists it.",
		"该服务没有名为 %q 的工具，请使用 `server tools` 列出的原始名称。")
	undeclaredPin = failure("undeclared_pin",
		"Warning: the tool does not declare %q, so pinning it hides nothing from the model. Its arguments are: %s.",
		"注意：该工具没有声明参数 %q，固定它不会对模型隐藏任何参数。它的参数有：%s。")
)

// checkTools refuses a name that is neither one of the server's tools nor in the stored binding.
// A server that has listed no tools yet may come to have any.
func (s *session) checkTools(stored *v1.Binding, names []string) (map[string]*v1.Tool, error) {
	if len(names) == 0 {
		return nil, nil
	}
	list, err := s.servers().ListTools(s.ctx, &v1.ListToolsRequest{ServerId: stored.GetServerId(), OmitAdvice: true})
	if err != nil || len(list.GetTools()) == 0 {
		return nil, err
	}
	tools := map[string]*v1.Tool{}
	for _, tool := range list.GetTools() {
		tools[tool.GetName()] = tool
	}
	kept := slices.AppendSeq(namedTools(stored), maps.Keys(stored.GetShapes()))
	for _, name := range names {
		if tools[name] == nil && !slices.Contains(kept, name) {
			return nil, noSuchTool.New(name)
		}
	}
	return tools, nil
}

// warnOfUndeclared does not refuse, because some servers take arguments that they do not declare.
func (s *session) warnOfUndeclared(tool *v1.Tool, pinned []string) {
	var declared []string
	input := schema.Inline(schema.Root(tool.GetInputSchema()))
	for _, property := range input.Properties() {
		declared = append(declared, property.Key)
	}
	known := slices.AppendSeq(slices.Clone(declared), maps.Values(schema.NewAliases(input)))
	for _, name := range pinned {
		if declared != nil && !slices.Contains(known, name) {
			fmt.Fprintln(s.cmd.ErrOrStderr(), oneLine(cause.Local(undeclaredPin.New(name, strings.Join(declared, ", ")).Cause)))
		}
	}
}
