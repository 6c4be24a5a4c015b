package cli

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/rawjson"
)

var (
	notArgument = failure("usage", "Write each argument as NAME=TEXT or NAME:=JSON.", "每个参数都应写成 名称=文本 或 名称:=JSON。")
	notJSON     = failure("usage", "The value of %q is not JSON. For text, write = in place of :=.", "%q 的值不是 JSON，文本请用 = 而不是 :=。")
	toolFailed  = failure("tool_failed", "The tool reported an error.", "工具返回了错误。")
)

func callCommand() *cobra.Command {
	var via scope
	cmd := command("call TOOL [ARGUMENT...]", tr("Run a tool by the path that an agent's call takes",
		"调用一个工具，走与智能体相同的链路"), func(s *session, args []string) (err error) {
		request := &v1.CallToolRequest{Tool: args[0]}
		if request.ArgumentsJson, err = s.callArguments(args[1:]); err != nil {
			return err
		}
		if request.EndpointId, request.ServerId, err = via.ids(s); err != nil {
			return err
		}
		result, err := s.servers().CallTool(s.ctx, request)
		views := []view{block(result.GetText())}
		if result.GetCause() != nil {
			views = nil // the text is the cause, which goes to standard error
		}
		if advice := result.GetAdvice(); advice != nil {
			fmt.Fprintln(s.cmd.ErrOrStderr(), oneLine(cause.Local(advice)))
		}
		switch err := s.show(result, err, views...); {
		case err != nil:
			return err
		case result.GetCause() != nil:
			return cause.Wrap(result.GetCause())
		case result.GetIsError():
			return toolFailed.New()
		}
		return nil
	})
	cmd.Long = fmt.Sprintf(tr("%s.\n\nGive arguments as NAME=TEXT or NAME:=JSON, or as one JSON object%s.",
		"%s。\n\n参数写成 名称=文本 或 名称:=JSON，也可以给一个 JSON 对象%s。"), cmd.Short, secretHelp())
	cmd.Example = "  queqiao call add a:=5 b:=3 --server calculator\n  queqiao call get_weather '{\"city\": \"杭州\"}' --endpoint kitchen"
	via.declare(cmd, tr("call the tool as this endpoint offers it, with its pins and confirmations",
		"通过此接入点调用，其固定参数和确认设置都会生效"), tr("call the tool on this server directly",
		"直接调用此服务上的工具"))
	cmd.MarkFlagsOneRequired("endpoint", "server")
	cmd.MarkFlagsMutuallyExclusive("endpoint", "server")
	return cmd
}

func (s *session) callArguments(args []string) (string, error) {
	if len(args) == 1 && (args[0] == "-" || strings.IndexAny(strings.TrimSpace(args[0]), "{@") == 0) {
		return s.secret(args[0])
	}
	values, err := namedValues(args)
	if err != nil {
		return "", err
	}
	encoded, err := json.Marshal(values)
	return string(encoded), err
}

// namedValues reads NAME=TEXT and NAME:=JSON.
func namedValues(texts []string) (map[string]json.RawMessage, error) {
	values := map[string]json.RawMessage{}
	for _, text := range texts {
		name, value, found := strings.Cut(text, "=")
		name, isJSON := strings.CutSuffix(name, ":")
		switch {
		case !found || name == "":
			return nil, notArgument.New()
		case values[name] != nil:
			return nil, pairTwice.New(name)
		case !isJSON:
			values[name] = rawjson.AppendString(nil, value)
		case rawjson.Valid([]byte(value)):
			values[name] = json.RawMessage(value)
		default:
			return nil, notJSON.New(name)
		}
	}
	return values, nil
}
