package invoke

import (
	"context"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"

	"queqiao/pkg/bus"
	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/invoke/result"
	"queqiao/pkg/limit"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/toolset"
)

var badArgumentsJSON = &cause.Kind{
	Code: "bad_arguments_json", Status: codes.InvalidArgument,
	EN: `The arguments must be a JSON object, such as {"city":"Beijing"}.`,
	ZH: `参数必须是 JSON 对象，例如 {"city":"北京"}。`,
}

// Call answers a client that has no deadline or size limit, with the result as the server sent it unless the tool's shape changes it.
// params is valid JSON or empty. client may be nil. The call is cancelled when ctx ends.
func (v *Invoker) Call(ctx context.Context, route *clusterv1.Route, set *toolset.Set, params []byte, client *bus.Client) bus.Reply {
	c := readCall(route, params)
	return v.callFor(ctx, &c, set, client)
}

func (v *Invoker) call(ctx context.Context, c *call, set *toolset.Set) bus.Reply {
	return v.callFor(ctx, c, set, nil)
}

func (v *Invoker) callFor(ctx context.Context, c *call, set *toolset.Set, client *bus.Client) bus.Reply {
	if err := c.resolve(set); err != nil {
		return v.refuse(c, err)
	}
	switch {
	case c.isBuiltin(toolset.FindTool):
		return v.finish(c, c.find(set))
	case c.isBuiltin(toolset.ResultTool):
		return v.refuse(c, UnknownTool.New(toolset.ResultTool))
	}
	if early, answered := v.admit(ctx, c); answered {
		return early
	}
	sent := c.forBus()
	sent.Client = client
	return v.finish(c, v.caller.Call(ctx, sent))
}

// admit prepares a call to a server's tool, or answers and records it.
func (v *Invoker) admit(ctx context.Context, c *call) (reply bus.Reply, answered bool) {
	question, err := v.prepare(ctx, c)
	switch {
	case err != nil:
		return v.refuse(c, err), true
	case question != "":
		v.record(c, v1.Outcome_OUTCOME_ASKED, bus.Reply{})
		return bus.Reply{Result: result.Encode(question, false)}, true
	}
	return bus.Reply{}, false
}

func (c *call) isBuiltin(name string) bool { return c.tool.Catalog == nil && c.tool.Name == name }

// Hold counts a reply against its tenant's share of this role's memory until ctx ends, which must be
// once it has been written out. If there is no room, it returns the reply that says so.
func (v *Invoker) Hold(ctx context.Context, route *clusterv1.Route, reply bus.Reply) bus.Reply {
	if !v.unread.TakeUntil(ctx, route.GetTenantId(), len(reply.Result), limit.Large) {
		return bus.Reply{Cause: bus.TooManyResults.New().Cause, MayHaveRun: true}
	}
	return reply
}

// maxShownBytes is what a person sees of a result. Twice that is within gRPC clients' default limit.
const maxShownBytes = 1 << 20

// Test makes a call for a person who tries a tool. Its error is a cause, for arguments that are not a JSON object.
func (v *Invoker) Test(ctx context.Context, route *clusterv1.Route, set *toolset.Set, tool, argumentsJSON string) (*v1.CallToolResponse, error) {
	given := []byte(strings.TrimSpace(argumentsJSON))
	if len(given) > 0 && (given[0] != '{' || !rawjson.Valid(given)) {
		return nil, badArgumentsJSON.New().On("arguments_json")
	}
	c := call{route: route, start: time.Now(), name: []byte(tool), arguments: given, wholeUpTo: maxShownBytes}
	reply := v.call(ctx, &c, set)
	sent := reply.Result
	if c.unshaped != nil {
		sent = c.unshaped
	}
	reply.Result = shown(reply.Result)
	content := contentOf(reply)
	return &v1.CallToolResponse{
		Text: string(content.Text()), IsError: content.Failed, Cause: reply.Cause, Advice: c.advice,
		ResultJson: string(result.ValidUTF8(shown(sent))), Duration: durationpb.New(time.Since(c.start)),
	}, nil
}

func shown(whole []byte) []byte {
	if len(whole) > maxShownBytes {
		return result.Reduce(whole, maxShownBytes, maxShownBytes)
	}
	return whole
}

// ResultOf returns a reply as an MCP result in valid UTF-8, in which a cause becomes the tool's error.
func ResultOf(reply bus.Reply) []byte {
	if reply.Cause != nil {
		return result.Encode(reply.Cause.GetMessage(), true)
	}
	return result.ValidUTF8(reply.Result)
}

func contentOf(reply bus.Reply) result.Content {
	if reply.Cause != nil {
		return result.Failure(reply.Cause.GetMessage())
	}
	return result.Flatten(reply.Result)
}
