package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/a-h/templ"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/invoke/result"
	"queqiao/services/api/console/calls"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
)

// maxReasonRunes is a few lines on a phone. The call's own row has the whole result.
const maxReasonRunes = 300

// callChecks looks at the daily caps, at the calls that are running, and at the last that ended.
func (d *diagnosis) callChecks(ctx context.Context) []check {
	var checks []check
	if d.overCap != nil {
		usage := button(ui.Href("/usage", "q", d.Endpoint.GetName()), tr.T(ctx, "Usage", "用量"))
		checks = append(checks, check{ui.Bad, tr.T(ctx, "Today’s calls are used up", "今天的调用次数已用完"), tr.Cause(ctx, d.overCap), usage})
	}
	if d.runningErr != nil {
		checks = append(checks, check{tone: ui.Warn, title: tr.T(ctx, "Running calls cannot be seen", "无法查看正在执行的调用"), detail: tr.Cause(ctx, cause.Of(d.runningErr))})
	} else if len(d.running) > 0 {
		checks = append(checks, d.runningCheck(ctx))
	}
	switch {
	case d.lastCall != nil:
		checks = append(checks, d.lastCallCheck(ctx))
	case len(checks) == 0 && len(d.candidates) > 0:
		checks = append(checks, check{tone: ui.Idle, title: tr.T(ctx, "The agent has not called it yet", "智能体还没有调用过它")})
	}
	return checks
}

func agentName(call *v1.Call) string { return cmp.Or(call.GetAgentTool(), call.GetTool()) }

// runningCheck speaks of the oldest running call.
func (d *diagnosis) runningCheck(ctx context.Context) check {
	call := d.running[0].GetCall()
	extra := templ.Join(
		when(tr.T(ctx, "Began: ", "开始于："), call.GetTime()),
		button(ui.Href("/calls", "endpoint", d.Endpoint.GetId()), tr.T(ctx, "See running calls", "查看正在执行的调用")))
	if !d.running[0].GetOverdue() {
		return check{tone: ui.Busy, title: tr.T(ctx, "A call of “%s” is running", "“%s”的一次调用正在执行", agentName(call)), extra: extra}
	}
	return check{
		ui.Warn, tr.T(ctx, "A call of “%s” is overdue", "“%s”的一次调用已逾时", agentName(call)),
		tr.T(ctx, "The server “%s” has not answered within the endpoint’s deadline.", "服务“%s”未在接入点的应答时限内响应。", call.GetServerName()), extra,
	}
}

func (d *diagnosis) lastCallCheck(ctx context.Context) check {
	call := d.lastCall
	outcome := ui.Outcome(ctx, call.GetOutcome())
	finding := check{
		tone: outcome.Tone, title: tr.T(ctx, "The last call, of “%s”: %s", "上次调用（%s）：%s", agentName(call), outcome.Label),
		extra: when("", call.GetTime()),
	}
	if outcome.Tone == ui.Busy {
		finding.tone = ui.Idle // asking first is not a fault
	}
	if outcome.Tone != ui.Bad && outcome.Tone != ui.Warn {
		return finding
	}

	buttons := []templ.Component{button(calls.Address(call), tr.T(ctx, "See the call", "查看这次调用"))}
	tools := d.Preview.GetTools()
	if i := slices.IndexFunc(tools, func(t *v1.OfferedTool) bool {
		return t.GetServerId() == call.GetServerId() && t.GetServerTool() == call.GetTool()
	}); i >= 0 {
		buttons = append(buttons, ui.TryLink("endpoint", d.Endpoint.GetId(), tools[i].GetName()))
	}
	switch {
	case call.GetCause() != nil:
		finding.detail = tr.Cause(ctx, call.GetCause())
	case call.GetResultJson() != "":
		finding.detail = fmt.Sprintf("%.*s", maxReasonRunes, result.Flatten([]byte(call.GetResultJson())).Text())
	case d.Endpoint.GetOptions().GetRecordPayloads():
		finding.detail = tr.T(ctx, "The tool’s words were not recorded then, or are hidden from you.", "当时没有记录工具的报错内容，或者你无权查看。")
	default:
		finding.detail = tr.T(ctx, "The tool’s words were not recorded. Try it to see them, or turn on “Record arguments and results” in the endpoint’s settings.",
			"工具的报错内容没有记录。可以试用一次来查看，或在接入点设置中开启“记录参数和结果”。")
		buttons = append(buttons, ui.EditLink(ui.Link{Href: "/endpoints/" + d.Endpoint.GetId() + "/settings", Label: tr.T(ctx, "Endpoint settings", "接入点设置")}, "small"))
	}
	finding.extra = templ.Join(finding.extra, inline(buttons))
	return finding
}
