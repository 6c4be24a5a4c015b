package server

import (
	"context"
	"fmt"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	"queqiao/services/registry/access"
	"queqiao/services/registry/secret"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
	"queqiao/services/registry/store/feed"
)

// specBatch is how many servers are loaded at a time. One may hold a large document.
const specBatch = 100

// SpecService implements the service of that name.
type SpecService struct {
	clusterv1.UnimplementedSpecServiceServer
	Store     *store.Store
	Feed      *feed.Feed
	Discovery *Scheduler
}

func (s *SpecService) GetSpec(ctx context.Context, req *clusterv1.GetSpecRequest) (*clusterv1.Spec, error) {
	rows, err := s.Store.EnabledSources(ctx, []string{req.GetServerId()})
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, store.NotFound.New()
	}
	spec, err := s.spec(ctx, rows[0])
	if user := valueUserOf(spec); user != nil {
		boundTo := user.id
		if spec.GetDraft() {
			boundTo = rows[0].GrantID // the edited server, unless the draft leads elsewhere
		}
		spec.Samples, err = user.samples(ctx, s.Store, boundTo)
	}
	return spec, err
}

// spec shows a server whose settings cannot be decrypted as failing, since no runner will report on it.
func (s *SpecService) spec(ctx context.Context, row db.ServerSource) (*clusterv1.Spec, error) {
	server, err := Resolve(s.Store, row)
	if secret.IsUnreadable(err) {
		report := &clusterv1.ReportDiscoveryRequest{ServerId: row.ID, Revision: row.Revision, Status: failing(store.Explain(err).Cause)}
		s.Discovery.postponed(s.Discovery.record(ctx, report))
	}
	if err != nil {
		return nil, err
	}
	// Runners get access tokens from the registry, so they need no OAuth client.
	if client := server.GetAuth().GetClientCredentials(); client != nil {
		client.Reset()
	}
	if client := server.GetAuth().GetAuthorizationCode(); client != nil {
		client.Reset()
	}
	spec := &clusterv1.Spec{
		Server: server, TenantId: row.TenantID, Revision: row.Revision,
		Trusted: row.Trusted, Draft: row.Draft, Subscription: row.SourceID != row.ID,
	}
	if row.ForwardIdentity {
		spec.UserId, spec.UserEmail = row.OwnerID, row.OwnerEmail
	}
	return spec, nil
}

type specStream = grpc.ServerStreamingServer[clusterv1.WatchSpecsResponse]

func (s *SpecService) WatchSpecs(req *clusterv1.WatchSpecsRequest, stream specStream) error {
	ctx := stream.Context()
	if err := access.From(ctx).MayRun(req.GetPool()); err != nil {
		return err
	}
	watch, err := s.Feed.Watch(ctx, "", feed.Server, feed.Endpoint, feed.Group)
	if err != nil {
		return err
	}
	defer watch.Close()
	all, err := s.Store.PoolServerIDs(ctx, req.GetPool())
	if err != nil {
		return fmt.Errorf("list servers: %w", err)
	}
	users := map[string]*valueUser{} // by server id
	if err := s.send(stream, req.GetPool(), all, users); err != nil {
		return err
	}
	if err := stream.Send(&clusterv1.WatchSpecsResponse{SnapshotDone: true}); err != nil {
		return err
	}
	for {
		changes, err := watch.Next(ctx)
		if err != nil {
			return err
		}
		if err := s.send(stream, req.GetPool(), changes.IDs(feed.Server), users); err != nil {
			return err
		}
		if err := s.sendChangedValues(stream, users, changes); err != nil {
			return err
		}
	}
}

// send gives the spec of each server that is in the pool, and names the others as removed. A new revision
// that uses endpoints' values is put in users, and followed by them.
func (s *SpecService) send(stream specStream, pool string, serverIDs []string, users map[string]*valueUser) error {
	for ids := range slices.Chunk(serverIDs, specBatch) {
		rows, err := s.Store.EnabledSources(stream.Context(), ids)
		if err != nil {
			return fmt.Errorf("load servers: %w", err)
		}
		rows = slices.DeleteFunc(rows, func(row db.ServerSource) bool { return row.Pool != pool })
		next := &clusterv1.WatchSpecsResponse{RemovedServerIds: feed.Absent(ids, rows, func(row db.ServerSource) string { return row.ID })}
		for _, id := range next.RemovedServerIds {
			delete(users, id)
		}
		var renewed []*valueUser
		size := 0
		for _, row := range rows {
			if size >= feed.MessageBytes {
				if err := stream.Send(next); err != nil {
					return err
				}
				next, size = &clusterv1.WatchSpecsResponse{}, 0
			}
			spec, err := s.spec(stream.Context(), row)
			if secret.IsUnreadable(err) {
				next.RemovedServerIds = append(next.RemovedServerIds, row.ID)
				delete(users, row.ID)
				continue
			} else if err != nil {
				return err
			}
			next.Specs = append(next.Specs, spec)
			size += proto.Size(spec)
			if user := valueUserOf(spec); user == nil {
				delete(users, row.ID)
			} else if known := users[row.ID]; known == nil || known.revision != user.revision {
				users[row.ID], renewed = user, append(renewed, user)
			}
		}
		if err := stream.Send(next); err != nil {
			return err
		}
		for _, user := range renewed {
			if err := user.send(stream, s.Store, nil); err != nil {
				return err
			}
		}
	}
	return nil
}
