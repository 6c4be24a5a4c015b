package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/access"
	"queqiao/services/registry/store/db"
)

// ListRunningCalls implements HistoryService. Nothing is stored of a call until it ends, so it asks the roles that wait for one.
func (s *Service) ListRunningCalls(ctx context.Context, req *v1.ListRunningCallsRequest) (*v1.ListRunningCallsResponse, error) {
	tenantID := access.From(ctx).TenantID
	query := &clusterv1.RunningCallsQuery{TenantId: tenantID, Filter: req}
	if name := req.GetGroup(); name != "" {
		groups, err := s.store.GroupRows(ctx, tenantID)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(groups, func(row db.Group) bool { return row.Name == name })
		if i < 0 {
			return nil, noSuchGroup.New(name).On("group")
		}
		query.GroupId = groups[i].ID
	}
	list, err := s.bus.RunningCalls(ctx, query)
	if err != nil || len(list.GetCalls()) == 0 {
		return list, err
	}
	var ids []string
	for _, running := range list.GetCalls() {
		ids = append(ids, cmp.Or(running.GetCall().GetEndpointId(), noID), running.GetCall().GetServerId())
	}
	name, err := names(ctx, s.store, tenantID, ids)
	if err != nil {
		return nil, fmt.Errorf("name the endpoints and servers of running calls: %w", err)
	}
	for _, running := range list.GetCalls() {
		call := running.GetCall()
		call.EndpointName, call.ServerName = name[call.GetEndpointId()], name[call.GetServerId()]
	}
	return list, nil
}
