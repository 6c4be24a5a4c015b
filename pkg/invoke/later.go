package invoke

import (
	"context"
	"fmt"
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/bus"
	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/toolset"
)

// ScheduleTool is the built-in server's name for the tool that has another called later.
const ScheduleTool = "schedule"

const askBeforeScheduling = "Nothing was scheduled yet: %[1]s asks first. Tell the user what it will do and when, and ask whether to go ahead. " +
	"Only after they agree, schedule it again in the same way, with %[2]s=%[3]s added to the arguments of %[1]s"

var (
	notForLater = &cause.Kind{
		Code: "not_schedulable", Status: codes.InvalidArgument,
		EN: "The tool %q cannot be scheduled. Name the tool that does the work.",
		ZH: "工具 %q 不能定时执行，请指定实际要执行的工具。",
	}
	asksElsewhere = &cause.Kind{
		Code: "asks_elsewhere",
		EN:   "The tool %q comes from another Queqiao, which asks first when it is called, so it cannot be scheduled here.",
		ZH:   "工具 %q 来自另一个鹊桥，调用时会先请求确认，因此无法在这里定时执行。",
	}
	toolGone = &cause.Kind{
		Code: "scheduled_tool_gone",
		EN:   "The tool was not run, because the endpoint no longer offers it as %q.",
		ZH:   "工具未执行，因为接入点已不再以 %q 这个名称提供它。",
	}
	notAgreed = &cause.Kind{
		Code: "schedule_not_agreed",
		EN:   "The tool was not run: it now asks first, and did not when it was scheduled. Schedule it again.",
		ZH:   "工具未执行：它现在需要先确认，而设定时还不需要。请重新设定。",
	}
)

// A Later is a call that is kept to be made at another time. It holds no pinned value.
type Later struct {
	ScheduleID string
	// Tool is the endpoint's name for ServerTool of the server with ServerID.
	Tool, ServerID, ServerTool string
	Arguments                  []byte
	// Device is the serial number that the call is made with, or "".
	Device string
	// Agreed says that the tool asked first, and was told yes.
	Agreed bool
	// FirstTimes is for Plan: when it will first be due.
	FirstTimes []time.Time
}

// An Asking says how a model's user agrees to a Later.
type Asking struct {
	// When is the same text when, and only when, the time is. A code is good for that time alone.
	When string
	// Code is the JSON of a code that stood beside the tool's arguments, if any.
	Code []byte
}

func (l *Later) call(route *clusterv1.Route) *call {
	c := &call{route: route, start: time.Now(), name: []byte(l.Tool), arguments: l.Arguments, wholeUpTo: bus.SmallResultBytes, later: l}
	if l.Device != "" {
		c.given = append(rawjson.AppendString([]byte(`{"`+toolset.DeviceMember+`":`), l.Device), '}')
	}
	return c
}

// Plan checks the Tool and Arguments of l as a call would, and fills in the rest. It returns a question for the user
// if the tool asks first, unless asking is nil, which is for the owner's own request. It fails if the rules would refuse
// the call at each of its FirstTimes. Quotas are left until the call is made.
func (v *Invoker) Plan(ctx context.Context, route *clusterv1.Route, set *toolset.Set, l *Later, asking *Asking) (question string, err error) {
	c := l.call(route)
	if err := c.resolve(set); err != nil {
		return "", err
	}
	if c.tool.Catalog == nil || c.schedules() {
		return "", notForLater.New(c.tool.Name)
	}
	if strings.Contains(c.tool.Source.GetInputSchema(), `"`+toolset.ConfirmArgument+`"`) {
		return "", asksElsewhere.New(c.tool.Name)
	}
	l.Tool, l.ServerID, l.ServerTool = c.tool.Name, c.tool.Catalog.GetServerId(), c.tool.Source.GetName()
	l.Arguments = withCode(c.arguments, nil)
	prepared, err := c.tool.AppendArguments(nil, l.Arguments, c.value)
	if err != nil {
		return "", err
	}
	for _, due := range l.FirstTimes {
		if err = c.tool.CheckRules(route, prepared, due); err == nil {
			break
		}
	}
	if err != nil {
		return "", err
	}
	if l.Agreed = c.tool.AsksFirst(prepared); !l.Agreed || asking == nil {
		return "", nil
	}
	if c.outerCode == nil {
		c.outerCode = asking.Code
	}
	when := rawjson.AppendString(nil, asking.When)
	code, err := v.redeemOrIssue(ctx, c, fmt.Appendf(nil, "[%s,%s]", when, prepared))
	if code == "" {
		return "", err
	}
	return fmt.Sprintf(askBeforeScheduling, c.tool.Name, toolset.ConfirmArgument, code), nil
}

// schedules reports a call to the built-in server's ScheduleTool.
func (c *call) schedules() bool {
	return c.tool.Catalog.GetBuiltin() && c.tool.Source.GetName() == ScheduleTool
}

// withCode returns arguments with no confirmation code but this one, which is JSON or nil.
func withCode(arguments, code []byte) []byte {
	out := []byte{'{'}
	for key, value := range jsonwalk.Members(arguments) {
		if string(key) != toolset.ConfirmArgument {
			out = append(append(append(rawjson.AppendString(out, key), ':'), value...), ',')
		}
	}
	if code != nil {
		out = append(append(out, `"`+toolset.ConfirmArgument+`":`...), code...)
	} else if len(out) > 1 {
		out = out[:len(out)-1]
	}
	return append(out, '}')
}

// CallLater makes a call that Plan has checked, by the path of any other.
func (v *Invoker) CallLater(ctx context.Context, route *clusterv1.Route, set *toolset.Set, l *Later) bus.Reply {
	c := l.call(route)
	if tool := set.Lookup(l.Tool); tool == nil || tool.Catalog.GetServerId() != l.ServerID || tool.Source.GetName() != l.ServerTool {
		return v.refuse(c, toolGone.New(l.Tool))
	}
	return v.call(ctx, c, set)
}

// RecordLater puts in the history what became of a call that CallLater did not make, or did not live to record.
func (v *Invoker) RecordLater(route *clusterv1.Route, l *Later, reply bus.Reply) {
	v.finish(l.call(route), reply)
}
