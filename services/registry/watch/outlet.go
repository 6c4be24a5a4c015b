package watch

import (
	"context"
	"maps"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	"queqiao/services/registry/access"
	"queqiao/services/registry/endpoint"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/feed"
)

var disabled = &cause.Kind{
	Code: "outlet_disabled", Status: codes.PermissionDenied,
	EN: "This endpoint is disabled. Enable it to use its MCP outlet.",
	ZH: "此接入点已停用，启用后才能使用它的 MCP 出口。",
}

// OutletService lets api replicas follow an endpoint for an MCP client.
type OutletService struct {
	clusterv1.UnimplementedOutletServiceServer
	Store *store.Store
	Feed  *feed.Feed
}

// WatchOutlet implements OutletService. The gate ends the stream when its key is revoked.
func (s *OutletService) WatchOutlet(req *clusterv1.WatchOutletRequest, stream grpc.ServerStreamingServer[clusterv1.WatchOutletResponse]) error {
	ctx := stream.Context()
	caller := access.From(ctx)
	if caller.OutletID != "" && caller.OutletID != req.GetEndpointId() {
		return store.NotFound.New()
	}
	watch, err := s.Feed.Watch(ctx, caller.TenantID, feed.Endpoint, feed.Server, feed.Group)
	if err != nil {
		return err
	}
	defer watch.Close()
	for {
		routed, err := endpoint.LoadRoute(ctx, s.Store, caller.TenantID, req.GetEndpointId())
		if err != nil {
			return err
		}
		if !routed.Enabled {
			return disabled.New()
		}
		if !caller.ViaAPI { // a subscriber must not read its publisher's pins
			maps.DeleteFunc(routed.Catalogs, func(_ string, catalog *clusterv1.Catalog) bool { return len(catalog.GetPublisherPin()) > 0 })
		}
		err = stream.Send(&clusterv1.WatchOutletResponse{
			Route: routed.Route, Catalogs: slices.Collect(maps.Values(routed.Catalogs)), MayCall: !caller.ReadOnly,
		})
		if err != nil {
			return err
		}
		if err := awaitChange(ctx, watch, routed); err != nil {
			return err
		}
	}
}

// awaitChange returns once the endpoint, one of its groups or a server that it binds has changed.
func awaitChange(ctx context.Context, watch *feed.Watch, routed endpoint.Routed) error {
	followed := map[feed.Topic][]string{
		feed.Endpoint: {routed.Route.GetEndpointId()},
		feed.Group:    routed.GroupIDs,
		feed.Server:   endpoint.BoundServers([]*clusterv1.Route{routed.Route}),
	}
	for {
		changes, err := watch.Next(ctx)
		if err != nil {
			return err
		}
		for topic, ids := range followed {
			for _, id := range ids {
				if _, changed := changes[topic][id]; changed {
					return nil
				}
			}
		}
	}
}
