package history

import (
	"cmp"
	"context"
	"fmt"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/access"
)

// ListRunningCalls implements HistoryService. Nothing is stored of a call until it ends, so it asks the roles that wait for one.
func (s *Service) ListRunningCalls(ctx context.Context, req *v1.ListRunningCallsRequest) (*v1.ListRunningCallsResponse, error) {
	tenantID := access.From(ctx).TenantID
	list, err := s.bus.RunningCalls(ctx, &clusterv1.RunningCallsQuery{TenantId: tenantID, Filter: req})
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
