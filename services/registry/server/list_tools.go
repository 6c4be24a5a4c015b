package server

import (
	"context"
	"slices"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/toolset"
	"queqiao/pkg/toolset/search"
	"queqiao/services/registry/access"
	"queqiao/services/registry/server/tools"
)

func (s *Service) ListTools(ctx context.Context, req *v1.ListToolsRequest) (*v1.ListToolsResponse, error) {
	server, err := Get(ctx, s.Store, access.From(ctx).TenantID, req.GetServerId())
	if err != nil {
		return nil, err
	}
	byServer, err := tools.Bindable(ctx, s.Store, server.GetId())
	if err != nil {
		return nil, err
	}
	words := search.Split(req.GetSearch())
	found := slices.DeleteFunc(byServer[server.GetId()], func(tool *v1.Tool) bool {
		return !words.In(tool.GetName(), tool.GetTitle(), tool.GetDescription())
	})
	list := &v1.ListToolsResponse{Tools: found}
	if !req.GetOmitAdvice() {
		list.Advice = toolset.Advise(found)
	}
	return list, nil
}

func (s *Service) ListToolChanges(ctx context.Context, req *v1.ListToolChangesRequest) (*v1.ListToolChangesResponse, error) {
	server, err := Get(ctx, s.Store, access.From(ctx).TenantID, req.GetServerId())
	if err != nil {
		return nil, err
	}
	changes, err := tools.Changes(ctx, s.Store, server.GetId())
	return &v1.ListToolChangesResponse{Changes: changes}, err
}
