package bindings

import (
	"context"
	"maps"
	"slices"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

// maxTargets is as many endpoints as anyone ticks by hand. A search or "every endpoint" reaches the rest.
const maxTargets = 200

func listTargets(ctx context.Context, r *web.Request) (*v1.ListEndpointsResponse, error) {
	return r.API.Endpoints.ListEndpoints(ctx, &v1.ListEndpointsRequest{Search: r.Query("q"), OrderBy: "name", PageSize: maxTargets})
}

// fileBinds reports whether only the config file may bind these two.
func fileBinds(endpoint *v1.Endpoint, server *v1.Server) bool {
	return endpoint.GetManaged() && server.GetManaged()
}

// whyNoTargets returns why no endpoint, other than the one whose id is except, can be chosen. It is "" if one can.
func whyNoTargets(ctx context.Context, targets *v1.ListEndpointsResponse, server *v1.Server, except string) string {
	isFree := func(endpoint *v1.Endpoint) bool { return endpoint.GetId() != except && !fileBinds(endpoint, server) }
	showsAll := targets.GetNextPageToken() == "" && ui.Query(ctx, "q") == ""
	if !showsAll || slices.ContainsFunc(targets.GetEndpoints(), isFree) {
		return ""
	}
	return tr.T(ctx, "There is no endpoint to choose. Add one under Endpoints first.", "没有可选的接入点，请先在“接入点”中添加。")
}

func showApply(ctx context.Context, r *web.Request, _ owner, binding *v1.Binding) error {
	targets, err := listTargets(ctx, r)
	if err != nil {
		return err
	}
	server, err := r.API.Servers.GetServer(ctx, &v1.GetServerRequest{Id: binding.GetServerId()})
	if err != nil {
		return err
	}
	title := tr.T(ctx, "Apply to other endpoints", "应用到其他接入点")
	return r.Page(ctx, ui.Page{
		Title: title, Section: section, Narrow: true, Back: ui.Link{Href: ui.BindingPath(binding), Label: binding.GetServerName()},
	}, applyPage(title, binding, server, targets))
}

func apply(ctx context.Context, r *web.Request, _ owner, binding *v1.Binding) error {
	p, err := loadPicker(ctx, r.API, binding)
	if err != nil {
		return err
	}
	// To a binding made now, the tools that this one holds back are not new, so they must be left out by name.
	binding.ExcludedTools = append(binding.ExcludedTools, slices.Sorted(maps.Keys(p.heldBack()))...)
	binding.Enabled = nil // each endpoint stays paused, or not
	return bindTargets(ctx, r, binding)
}

// bindTargets gives binding's settings to the endpoints that targetFields posted.
func bindTargets(ctx context.Context, r *web.Request, binding *v1.Binding) error {
	request := &v1.BindServerRequest{Binding: binding, AllEndpoints: r.Form.Bool("all_endpoints"), ReplacePins: r.Form.Bool("replace_pins")}
	if !request.GetAllEndpoints() {
		request.EndpointIds = r.Form.List("endpoint_ids")
		if len(request.EndpointIds) == 0 {
			return web.NoEndpoint.New().On("endpoint_ids")
		}
	}
	p, err := loadPicker(ctx, r.API, binding)
	if err != nil {
		return err
	}
	bound, err := r.API.Bindings.BindServer(ctx, request)
	if err != nil {
		return err
	}
	notice := tr.N(ctx, bound.GetCreated()+bound.GetUpdated(), "Applied to %s endpoint.", "Applied to %s endpoints.", "已应用到 %s 个接入点。")
	if len(p.tools) > 0 && len(offered(binding, p.tools)) == 0 {
		notice += tr.T(ctx, " No tool is ticked, so no agent gets one.", "没有勾选任何工具，智能体用不到它们。")
	}
	return r.Done("/servers/"+binding.GetServerId()+"/endpoints", notice)
}
