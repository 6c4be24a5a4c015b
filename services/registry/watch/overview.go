package watch

import (
	"context"
	"slices"
	"time"

	"queqiao/pkg/bus"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/access"
	"queqiao/services/registry/alerts"
	"queqiao/services/registry/endpoint"
	"queqiao/services/registry/schedule"
	"queqiao/services/registry/server"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
	"queqiao/services/registry/store/feed"
)

const (
	// maxTroubled is as many as fit on a first screen.
	maxTroubled = 20
	// expiryNotice gives someone who looks once a week the time to replace a token.
	expiryNotice = 14 * 24 * time.Hour
)

// StateService implements the service of that name.
type StateService struct {
	v1.UnimplementedStateServiceServer
	Store *store.Store
	Feed  *feed.Feed
}

func (s *StateService) GetOverview(ctx context.Context, _ *v1.GetOverviewRequest) (*v1.Overview, error) {
	tenantID := access.From(ctx).TenantID
	endpointTotals, err := s.Store.EndpointTotals(ctx, time.Now().Add(expiryNotice), maxTroubled, tenantID)
	if err != nil {
		return nil, err
	}
	serverTotals, err := s.Store.ServerTotals(ctx, tenantID)
	if err != nil {
		return nil, err
	}
	overview := &v1.Overview{
		EndpointCount: endpointTotals.Endpoints, DialledCount: endpointTotals.Dialled, ConnectedCount: endpointTotals.Connected,
		ServerCount: serverTotals.Servers, HealthyCount: serverTotals.Healthy,
		ToolCount: serverTotals.Tools, BindingCount: serverTotals.Bindings,
	}
	endpointRows, err := s.Store.EndpointViews(ctx, tenantID, endpointTotals.TroubledIds)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(endpointRows, func(a, b db.EndpointView) int {
		return slices.Index(endpointTotals.TroubledIds, a.ID) - slices.Index(endpointTotals.TroubledIds, b.ID)
	})
	if overview.TroubledEndpoints, err = endpoint.Show(ctx, s.Store, endpointRows); err != nil {
		return nil, err
	}
	lacking, err := endpoint.LackingOutlets(ctx, s.Store, tenantID, maxTroubled-len(endpointRows))
	if err != nil {
		return nil, err
	}
	overview.TroubledEndpoints = append(overview.TroubledEndpoints, lacking...)
	if overview.TroubledChannels, err = alerts.Troubled(ctx, s.Store, tenantID); err != nil {
		return nil, err
	}
	if overview.TroubledSchedules, err = schedule.Troubled(ctx, s.Store, tenantID, maxTroubled); err != nil {
		return nil, err
	}
	serverRows, err := s.Store.TroubledServers(ctx, tenantID, maxTroubled)
	if err != nil {
		return nil, err
	}
	overview.TroubledServers, err = server.Show(ctx, s.Store, serverRows)
	return overview, err
}

// NodeService implements the service of that name.
type NodeService struct {
	v1.UnimplementedNodeServiceServer
	Bus *bus.Bus
}

func (s *NodeService) ListNodes(ctx context.Context, _ *v1.ListNodesRequest) (*v1.ListNodesResponse, error) {
	nodes, err := s.Bus.Nodes(ctx)
	return &v1.ListNodesResponse{Nodes: nodes}, err
}
