package watch

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc"

	"queqiao/pkg/backoff"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/access"
	"queqiao/services/registry/endpoint"
	"queqiao/services/registry/server"
	"queqiao/services/registry/store/feed"
)

const (
	// stateBatch keeps a message within the 4 MiB that gRPC clients accept by default.
	stateBatch = 200
	// pause gathers a burst of changes into few queries, and is too short for a person to notice.
	pause = 50 * time.Millisecond
)

type stateStream = grpc.ServerStreamingServer[v1.WatchStateResponse]

func (s *StateService) WatchState(req *v1.WatchStateRequest, stream stateStream) error {
	ctx := stream.Context()
	tenantID := access.From(ctx).TenantID
	watch, err := s.Feed.Watch(ctx, tenantID, feed.Endpoint, feed.EndpointStatus, feed.Server, feed.ServerStatus, feed.Schedule, feed.Channel)
	if err != nil {
		return err
	}
	defer watch.Close()
	if err := stream.Send(&v1.WatchStateResponse{}); err != nil {
		return err
	}
	var endpointIDs, serverIDs []string
	if req.GetSnapshot() {
		if endpointIDs, err = s.Store.EndpointIDs(ctx, tenantID); err != nil {
			return err
		}
		if serverIDs, err = s.Store.ServerIDs(ctx, tenantID); err != nil {
			return err
		}
	}
	for {
		if err := send(stream, serverIDs, s.loadServers); err != nil {
			return err
		}
		if err := send(stream, endpointIDs, s.loadEndpoints); err != nil {
			return err
		}
		backoff.Sleep(ctx, pause)
		changes, err := watch.Next(ctx)
		if err != nil {
			return err
		}
		if len(changes[feed.Schedule])+len(changes[feed.Channel]) > 0 { // the overview may have changed
			if err := stream.Send(&v1.WatchStateResponse{}); err != nil {
				return err
			}
		}
		endpointIDs, serverIDs = changes.IDs(feed.Endpoint, feed.EndpointStatus), changes.IDs(feed.Server, feed.ServerStatus)
	}
}

func send(stream stateStream, ids []string, load func(context.Context, []string) (*v1.WatchStateResponse, error)) error {
	for batch := range slices.Chunk(ids, stateBatch) {
		message, err := load(stream.Context(), batch)
		if err != nil {
			return err
		}
		if err := stream.Send(message); err != nil {
			return err
		}
	}
	return nil
}

func (s *StateService) loadEndpoints(ctx context.Context, ids []string) (*v1.WatchStateResponse, error) {
	rows, err := s.Store.EndpointViews(ctx, access.From(ctx).TenantID, ids)
	if err != nil {
		return nil, err
	}
	shown, err := endpoint.Show(ctx, s.Store, rows)
	return &v1.WatchStateResponse{Endpoints: shown, DeletedIds: feed.Absent(ids, shown, (*v1.Endpoint).GetId)}, err
}

func (s *StateService) loadServers(ctx context.Context, ids []string) (*v1.WatchStateResponse, error) {
	rows, err := s.Store.ServerViews(ctx, access.From(ctx).TenantID, ids)
	if err != nil {
		return nil, err
	}
	shown, err := server.Show(ctx, s.Store, rows)
	return &v1.WatchStateResponse{Servers: shown, DeletedIds: feed.Absent(ids, shown, (*v1.Server).GetId)}, err
}
