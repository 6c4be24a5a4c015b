package endpoint

import (
	"context"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/invoke"
	"queqiao/pkg/toolset"
	"queqiao/services/registry/access"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/server"
	"queqiao/services/registry/store"
)

var (
	oneTarget = &cause.Kind{
		Code: "call_target", Status: codes.InvalidArgument,
		EN: "Give either a server or an endpoint to call the tool through.",
		ZH: "请指定通过哪个服务或哪个接入点调用该工具，二者选其一。",
	}
	serverOff = &cause.Kind{
		Code: "server_disabled",
		EN:   "This server is disabled. Enable it to call its tools.",
		ZH:   "此服务已停用，启用后才能调用其工具。",
	}
	endpointOff = &cause.Kind{
		Code: "endpoint_disabled",
		EN:   "This endpoint is disabled. Enable it to call its tools.",
		ZH:   "此接入点已停用，启用后才能调用其工具。",
	}
	stillDiscovering = &cause.Kind{
		Code: "server_discovering",
		EN:   "This server's tools are still being listed. Try again in a moment.",
		ZH:   "正在获取此服务的工具列表，请稍后重试。",
	}
)

// A Caller runs a tool for the API, by the path that an agent's call takes.
type Caller struct {
	Store   *store.Store
	Invoker *invoke.Invoker
}

// CallTool serves the RPC of that name.
func (s *Caller) CallTool(ctx context.Context, req *v1.CallToolRequest) (*v1.CallToolResponse, error) {
	resolve := s.throughServer
	switch {
	case (req.GetServerId() == "") == (req.GetEndpointId() == ""):
		return nil, oneTarget.New().On("server_id")
	case req.GetEndpointId() != "":
		resolve = s.throughEndpoint
	}
	route, set, err := resolve(ctx, req)
	if err != nil {
		return nil, err
	}
	if req.GetTool() == "" {
		return nil, resource.Missing(nil, "tool")
	}
	return s.Invoker.Test(ctx, route, set, req.GetTool(), req.GetArgumentsJson())
}

func (s *Caller) throughEndpoint(ctx context.Context, req *v1.CallToolRequest) (*clusterv1.Route, *toolset.Set, error) {
	routed, err := LoadRoute(ctx, s.Store, access.From(ctx).TenantID, req.GetEndpointId())
	if err != nil {
		return nil, nil, err
	}
	if !routed.Enabled {
		return nil, nil, endpointOff.New()
	}
	return routed.Route, toolset.Build(routed.Route, routed.Catalog), nil
}

func (s *Caller) throughServer(ctx context.Context, req *v1.CallToolRequest) (*clusterv1.Route, *toolset.Set, error) {
	tenant, err := s.Store.Tenant(ctx, access.From(ctx).TenantID)
	if err != nil {
		return nil, nil, err
	}
	called, err := server.Get(ctx, s.Store, tenant.ID, req.GetServerId())
	if err != nil {
		return nil, nil, err
	}
	catalogs, err := Catalogs(ctx, s.Store, []string{called.GetId()})
	catalog := catalogs[called.GetId()]
	switch {
	case err != nil:
		return nil, nil, err
	case !called.GetEnabled():
		return nil, nil, serverOff.New()
	case len(catalog.GetTools()) == 0 && called.GetStatus().GetCause() != nil:
		return nil, nil, cause.Wrap(called.GetStatus().GetCause()) // it says more than "no such tool"
	case !catalog.GetDiscovered():
		return nil, nil, stillDiscovering.New()
	}
	route := &clusterv1.Route{TenantId: tenant.ID, Trusted: tenant.Trusted, CallsPerMinute: tenant.CallsPerMinute, TimeZone: s.Store.DefaultZone}
	return route, toolset.ForServer(catalog), nil
}
