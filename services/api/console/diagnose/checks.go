package diagnose

import (
	"context"
	"slices"

	"github.com/a-h/templ"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/invoke/result"
	"queqiao/pkg/toolset"
	"queqiao/services/api/console/agentview"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
)

// A check is the finding at one step between the agent and the tool.
type check struct {
	tone   ui.Tone
	title  string
	detail string
	extra  templ.Component // a remedy or a time; may be nil
}

func button(href, label string) templ.Component {
	return ui.LinkButton(ui.Link{Href: href, Label: label}, "small")
}

// checks returns the findings, from the agent's side to the tool's.
func (d *diagnosis) checks(ctx context.Context) []check {
	checks := []check{d.connection(ctx)}
	switch {
	case len(d.candidates) > 0:
		checks = append(checks, d.toolChecks(ctx, d.candidates[0])...)
	case d.query != "":
		checks = append(checks, check{
			ui.Bad, tr.T(ctx, "No server of yours has a tool like “%s”", "你的服务里没有与“%s”匹配的工具", d.query),
			tr.T(ctx, "Check the spelling. If the tool is new, sync its server.", "请检查拼写。如果是新加的工具，请先同步它所在的服务。"),
			ui.Action(ui.Link{Href: "/servers/sync", Label: tr.T(ctx, "Sync all", "全部同步"), Icon: ui.IconSync}, "small"),
		})
		fallthrough
	default:
		checks = slices.Concat(checks, d.bindingChecks(ctx), d.callChecks(ctx))
	}
	return append(checks, d.listChecks(ctx)...)
}

// verdict returns the first of the gravest findings, or nil if nothing is in the way.
func verdict(checks []check) *check {
	for _, tone := range []ui.Tone{ui.Bad, ui.Warn} {
		for i := range checks {
			if checks[i].tone == tone {
				return &checks[i]
			}
		}
	}
	return nil
}

func (d *diagnosis) connection(ctx context.Context) check {
	switch status := d.Endpoint.GetStatus(); status.GetState() {
	case v1.EndpointState_ENDPOINT_STATE_CONNECTED:
		if status.GetCause() != nil && !toolset.IsLack(status.GetCause()) {
			return check{ui.Warn, tr.T(ctx, "The agent is connected, but may not stay so", "智能体已连接，但可能无法保持"), tr.Cause(ctx, status.GetCause()), ui.EndpointRemedy(d.Endpoint)}
		}
		return check{tone: ui.Good, title: tr.T(ctx, "The agent is connected", "智能体已连接"), extra: when(tr.T(ctx, "Since: ", "连接于："), status.GetLastConnectedTime())}
	case v1.EndpointState_ENDPOINT_STATE_OUTLET_ONLY:
		return check{tone: ui.Idle, title: tr.T(ctx, "The endpoint has no Xiaozhi URL, and serves MCP clients only", "接入点没有小智地址，只供 MCP 客户端使用")}
	case v1.EndpointState_ENDPOINT_STATE_DISABLED:
		return check{tone: ui.Bad, title: tr.T(ctx, "The endpoint is disabled", "接入点已停用"), extra: ui.EndpointRemedy(d.Endpoint)}
	default:
		extra := templ.Join(when(tr.T(ctx, "Next try: ", "下次重试："), status.GetNextRetryTime()), ui.EndpointRemedy(d.Endpoint))
		return check{ui.Bad, tr.T(ctx, "The agent is not connected", "智能体未连接"), tr.Cause(ctx, status.GetCause()), extra}
	}
}

// bindingChecks looks at every bound server, when no one tool is in question.
func (d *diagnosis) bindingChecks(ctx context.Context) []check {
	if len(d.Bound) == 0 {
		return []check{{
			tone: ui.Bad, title: tr.T(ctx, "No server is bound to the endpoint", "接入点还没有绑定任何服务"),
			extra: button(ui.Href("/bindings/choose", ui.GuideParam, d.Endpoint.GetId()), tr.T(ctx, "Bind a server", "绑定服务")),
		}}
	}
	var checks []check
	for _, source := range d.Bound {
		finding := health(ctx, source)
		switch {
		case !source.Binding.GetEnabled():
			finding = paused(ctx, source)
		case source.Lack != nil && finding.tone == ui.Good:
			finding = d.lacking(ctx, source)
		case source.NothingTicked():
			finding = check{tone: ui.Warn, title: tr.T(ctx, "No tool of “%s” is ticked", "“%s”的工具一个都没有勾选", source.Server.GetName()), extra: chooseTools(ctx, source)}
		case finding.tone == ui.Good && source.Offered == 0:
			finding.tone, finding.title = ui.Warn, tr.T(ctx, "The server “%s” has no tools", "服务“%s”没有任何工具", source.Server.GetName())
		case finding.tone == ui.Good:
			finding.detail = ui.Dotted(source.Summary(ctx), ui.FromGroup(ctx, source.Group.GetName()))
		}
		checks = append(checks, finding)
	}
	return checks
}

func health(ctx context.Context, source agentview.Source) check {
	name, status := source.Server.GetName(), source.Server.GetStatus()
	age := when(tr.T(ctx, "Checked: ", "检查于："), status.GetLastSyncTime())
	if kind := source.Server.GetKind(); kind == v1.ServerKind_SERVER_KIND_OPENAPI || kind == v1.ServerKind_SERVER_KIND_HTTP_TOOLS {
		age = when(tr.T(ctx, "Only a call shows whether an HTTP API answers. Its tools were read: ", "HTTP API 能否响应，只有调用后才知道。工具读取于："), status.GetLastSyncTime())
	}
	if status.GetHealth() == v1.ServerHealth_SERVER_HEALTH_HEALTHY {
		return check{tone: ui.Good, title: tr.T(ctx, "The server “%s” is healthy", "服务“%s”运行正常", name), extra: age}
	}
	return check{ui.Bad, tr.T(ctx, "The server “%s” is not working", "服务“%s”无法使用", name), ui.ServerProblem(ctx, status), templ.Join(age, ui.ServerRemedy(source.Server))}
}

func paused(ctx context.Context, source agentview.Source) check {
	finding := check{tone: ui.Bad, title: tr.T(ctx, "The binding to “%s” is paused", "与“%s”的绑定已暂停", source.Server.GetName())}
	if source.Group != nil {
		finding.detail, finding.extra = ui.FromGroup(ctx, source.Group.GetName()), chooseTools(ctx, source)
	} else if !source.Binding.GetManaged() {
		resume := ui.Returning(ctx, ui.BindingPath(source.Binding)+"/resume")
		finding.extra = ui.Action(ui.Link{Href: resume, Label: tr.T(ctx, "Resume", "恢复"), Icon: ui.IconPlay}, "small")
	}
	return finding
}

func (d *diagnosis) lacking(ctx context.Context, source agentview.Source) check {
	title := tr.T(ctx, "The endpoint lacks a value that “%s” needs", "接入点缺少“%s”所需的变量值", source.Server.GetName())
	return check{ui.Bad, title, tr.Cause(ctx, source.Lack), ui.ValuesLink(d.Endpoint)}
}

func chooseTools(ctx context.Context, source agentview.Source) templ.Component {
	return button(ui.BindingPath(source.Binding), tr.T(ctx, "Choose tools", "选择工具"))
}

func (d *diagnosis) toolChecks(ctx context.Context, c candidate) []check {
	checks := []check{health(ctx, c.Source)}
	switch {
	case c.Binding == nil:
		return append(checks, check{
			tone: ui.Bad, title: tr.T(ctx, "The server “%s” is not bound to this endpoint", "服务“%s”没有绑定到这个接入点", c.Server.GetName()),
			extra: ui.EditLink(ui.Link{Href: ui.Href("/bindings/new", "server", c.Server.GetId(), "endpoint", d.Endpoint.GetId()), Label: tr.T(ctx, "Bind", "绑定")}, "small"),
		})
	case !c.Binding.GetEnabled():
		return append(checks, paused(ctx, c.Source))
	case c.offered == nil && c.Lack != nil:
		return append(checks, d.lacking(ctx, c.Source))
	case c.offered == nil && checks[0].tone == ui.Good:
		return append(checks, check{
			ui.Bad, tr.T(ctx, "“%s” is not ticked in the binding", "绑定中没有勾选“%s”", c.name), ui.FromGroup(ctx, c.Group.GetName()), chooseTools(ctx, c.Source),
		})
	case c.offered == nil:
		return checks // the server's state may be the whole reason
	}

	checks = append(checks, check{
		tone: ui.Good, title: tr.T(ctx, "The agent is offered it as “%s”", "已作为“%s”提供给智能体", c.offered.GetName()),
		detail: ui.FromGroup(ctx, c.offered.GetGroupName()), extra: ui.TryLink("endpoint", d.Endpoint.GetId(), c.offered.GetName()),
	})
	shape := button(ui.Href(ui.BindingPath(c.Binding)+"/shape", "tool", c.name), tr.T(ctx, "Shape", "调整"))
	if !c.offered.GetListed() {
		checks = append(checks, check{
			ui.Warn, tr.T(ctx, "The model has to search for it", "模型需要先搜索才能找到它"),
			tr.T(ctx, "Make it a favourite to have it listed.", "把它设为常用，就会直接列出。"), shape,
		})
	}
	checks = append(checks, ruleChecks(ctx, c)...)
	if c.offered.GetConfirm() {
		checks = append(checks, check{tone: ui.Idle, title: tr.T(ctx, "It runs only after the user confirms", "需要用户确认后才会执行"), extra: shape})
	}
	for _, advice := range d.Preview.GetAdvice() {
		if advice.GetTool() == c.offered.GetName() {
			title := tr.T(ctx, "The model may not choose it well", "模型可能选不准它")
			if advice.GetCause().GetCode() == result.AtLastCall.Code {
				title = tr.T(ctx, "Its result was not shortened", "它的结果没有被精简")
			}
			checks = append(checks, check{ui.Warn, title, tr.Cause(ctx, advice.GetCause()), shape})
		}
	}
	return append(checks, d.callChecks(ctx)...)
}

// listChecks looks at the tool list as a whole.
func (d *diagnosis) listChecks(ctx context.Context) []check {
	var checks []check
	for _, advice := range d.Preview.GetAdvice() {
		if advice.GetTool() == "" && advice.GetWithheldServerId() == "" {
			checks = append(checks, check{tone: ui.Warn, title: tr.T(ctx, "The tool list needs attention", "工具列表需要留意"), detail: tr.Cause(ctx, advice.GetCause())})
		}
	}
	status := d.Endpoint.GetStatus()
	fetched := when(tr.T(ctx, "Fetched: ", "获取于："), status.GetLastListTime())
	switch {
	case status.GetState() != v1.EndpointState_ENDPOINT_STATE_CONNECTED:
	case status.GetLastListTime() == nil:
		checks = append(checks, check{
			tone: ui.Warn, title: tr.T(ctx, "Xiaozhi has not fetched the tool list yet", "小智还没有获取过工具列表"),
			detail: tr.T(ctx, "Wake the device and start a new conversation.", "请唤醒设备，开始一段新对话。"),
		})
	case d.Outdated():
		checks = append(checks, check{
			ui.Warn, tr.T(ctx, "The tools have changed since Xiaozhi fetched them", "小智获取之后，工具列表又有了变化"),
			tr.T(ctx, "Wake the device and start a new conversation.", "请唤醒设备，开始一段新对话。"), fetched,
		})
	default:
		checks = append(checks, check{tone: ui.Good, title: tr.T(ctx, "Xiaozhi has fetched the tool list", "小智已获取工具列表"), extra: fetched})
	}
	return checks
}
