package server

import (
	"context"
	"slices"
	"strings"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/toolset"
	"queqiao/services/registry/access"
	"queqiao/services/registry/server/tools"
	"queqiao/services/registry/store"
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
	found := byServer[server.GetId()]
	if search := store.Fold(req.GetSearch()); search != "" {
		found = slices.DeleteFunc(found, func(tool *v1.Tool) bool {
			return !strings.Contains(store.Fold(tool.GetName(), tool.GetTitle(), tool.GetDescription()), search)
		})
	}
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
