package invoke

import (
	"context"
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/bus"
	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/ticket"
	"queqiao/pkg/toolset"
	"queqiao/pkg/toolset/arguments"
	"queqiao/pkg/variable"
)

// UnknownTool is the failure of a call to a name that the endpoint does not offer.
var UnknownTool = &cause.Kind{
	Code: "unknown_tool", Status: codes.NotFound,
	EN: "There is no tool called %q here. Use one of the tools that are offered.",
	ZH: "没有名为 %q 的工具，请使用已提供的工具。",
}

// A call is one tools/call on its way through the Invoker.
type call struct {
	route *clusterv1.Route
	start time.Time

	// What the peer sent, as far as it has been read. Pinned values, which may be secrets, are never among it.
	given, name, arguments, meta []byte
	tool                         *toolset.Tool
	// outerCode is a confirmation code that stood beside the arguments of queqiao_call, not among them.
	outerCode []byte
	// later is set for a scheduled call.
	later *Later

	// params is set once the call is ready for its server.
	params []byte
	// wholeUpTo is bus.Call.WholeUpTo.
	wholeUpTo int
	gate      bus.Gate
	// speakUpTo is result.Shape.SpeakUpTo.
	speakUpTo int

	// Set when the call has ended: its server's result, and why the tool's shape did not apply to that.
	unshaped []byte
	advice   *v1.Cause
}

// readCall keeps only the members that it knows, so that no other spelling of them reaches a server.
func readCall(route *clusterv1.Route, params []byte) call {
	c := call{route: route, start: time.Now(), given: params}
	for key, value := range jsonwalk.Members(params) {
		switch string(key) {
		case "name":
			c.name = jsonwalk.Text(value)
		case "arguments":
			c.arguments = value
		case "_meta":
			c.meta = value
		}
	}
	return c
}

// resolve finds the tool, looking through queqiao_call to the one that it names.
func (c *call) resolve(set *toolset.Set) error {
	if err := c.lookUp(set); err != nil || !c.isBuiltin(toolset.CallTool) {
		return err
	}
	c.outerCode = jsonwalk.Get(c.arguments, toolset.ConfirmArgument)
	c.name, c.arguments = jsonwalk.Text(jsonwalk.Get(c.arguments, "name")), jsonwalk.Get(c.arguments, "arguments")
	if string(c.name) == toolset.CallTool {
		return UnknownTool.New(toolset.CallTool)
	}
	err := c.lookUp(set)
	if err == nil && c.outerCode != nil && c.schedules() { // the code may be for the tool that it schedules
		c.arguments = withCode(c.arguments, c.outerCode)
	}
	return err
}

func (c *call) lookUp(set *toolset.Set) (err error) {
	if c.tool = set.Lookup(string(c.name)); c.tool == nil {
		return UnknownTool.New(string(c.name))
	}
	if c.arguments, err = arguments.Object(c.arguments); err == nil && c.tool.Catalog == nil {
		c.arguments, err = c.tool.AppendArguments(nil, c.arguments, nil)
	}
	return err
}

// prepare sets c.params, unless the call is answered here by an error or a question for the user.
func (v *Invoker) prepare(ctx context.Context, c *call) (question string, err error) {
	const envelope = 96 // the keys around the arguments, and a pin or two
	params := make([]byte, 0, len(c.tool.Source.GetName())+len(c.arguments)+len(c.meta)+envelope)
	params = rawjson.AppendString(append(params, `{"name":`...), c.tool.Source.GetName())
	params = append(params, `,"arguments":`...)
	start := len(params)
	if params, err = c.tool.AppendArguments(params, c.arguments, c.value); err != nil {
		return "", err
	}
	// The rules and the caps come first, so that a call which cannot run asks nobody and costs no quota.
	if err := c.tool.CheckRules(c.route, params[start:], c.start); err != nil {
		return "", err
	}
	caps := v.quota.capsOf(c.route)
	if err := v.quota.takeDaily(caps, 0); err != nil {
		return "", err
	}
	if c.tool.AsksFirst(params[start:]) {
		question, err = v.confirm(ctx, c, params[start:])
	} else {
		err = v.quota.take(c.route)
	}
	if question != "" || err != nil {
		return question, err
	}
	if err := v.quota.takeDaily(caps, 1); err != nil {
		return "", err
	}
	if len(c.meta) > 0 && c.meta[0] == '{' {
		params = append(append(params, `,"_meta":`...), c.meta...)
	}
	if c.tool.Catalog.GetBuiltin() {
		if device := jsonwalk.Get(c.given, toolset.DeviceMember); device != nil {
			params = append(append(params, `,"`+toolset.DeviceMember+`":`...), device...)
		}
	}
	c.params = append(params, '}')
	return "", nil
}

// value fills a pin's variable: from the route, or from a text that the peer put beside the tool's name.
func (c *call) value(name string) string {
	member, ofCall := strings.CutPrefix(name, variable.Call)
	if !ofCall {
		return toolset.Value(c.route, name)
	}
	if member == "name" || member == "arguments" { // the model chooses those
		return ""
	}
	return jsonwalk.String(c.given, member)
}

func (c *call) forBus() bus.Call {
	catalog, groupIDs := c.tool.Catalog, c.route.GetGroupIds()
	if len(groupIDs) == 0 {
		groupIDs = c.route.GetMergedGroupIds()
	}
	return bus.Call{
		Pool: catalog.GetPool(), ServerID: catalog.GetServerId(),
		TenantID: c.route.GetTenantId(), EndpointID: c.route.GetEndpointId(), Trusted: c.route.GetTrusted(),
		Params: c.params, WholeUpTo: c.wholeUpTo, Deadline: c.start.Add(catalog.GetTimeout().AsDuration()), Gate: c.gate,
		AgentTool: c.agentTool(), Patience: patience(c.route), GroupIDs: groupIDs,
	}
}

func (c *call) owner() ticket.Owner {
	return ticket.Owner{TenantID: c.route.GetTenantId(), EndpointID: c.route.GetEndpointId(), Trusted: c.route.GetTrusted()}
}
