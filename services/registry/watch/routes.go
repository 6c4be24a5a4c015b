// Package watch streams what changes: routes to gateways and outlets, and states to users.
// It also serves the overview and the list of nodes.
package watch

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	"queqiao/services/registry/endpoint"
	"queqiao/services/registry/group"
	"queqiao/services/registry/secret"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
	"queqiao/services/registry/store/feed"
)

// Rows are loaded in batches of these sizes, which bounds a watcher's memory.
const (
	routeBatch   = 1000
	catalogBatch = 100
)

// RouteService implements the service of that name.
type RouteService struct {
	clusterv1.UnimplementedRouteServiceServer
	Store  *store.Store
	Feed   *feed.Feed
	States endpoint.Recorder
}

func (s *RouteService) WatchRoutes(_ *clusterv1.WatchRoutesRequest, stream grpc.ServerStreamingServer[clusterv1.WatchRoutesResponse]) error {
	ctx := stream.Context()
	watch, err := s.Feed.Watch(ctx, "", feed.Endpoint, feed.Server, feed.Group)
	if err != nil {
		return err
	}
	defer watch.Close()
	w := &watcher{store: s.Store, states: s.States, stream: stream, sent: map[string]int64{}, groups: map[string]bool{}, next: &clusterv1.WatchRoutesResponse{}}

	all, err := s.Store.EnabledEndpointIDs(ctx)
	if err != nil {
		return fmt.Errorf("list endpoints: %w", err)
	}
	if err := w.addReadableRoutes(ctx, all); err != nil {
		return err
	}
	w.next.SnapshotDone = true
	for {
		if err := w.flush(); err != nil {
			return err
		}
		changes, err := watch.Next(ctx)
		if err != nil {
			return err
		}
		if err := w.addChangedCatalogs(ctx, changes.IDs(feed.Server)); err != nil {
			return err
		}
		unheld := func(id string) bool { return !w.groups[id] }
		if err := w.addGroups(ctx, slices.DeleteFunc(changes.IDs(feed.Group), unheld)); err != nil {
			return err
		}
		if err := w.addReadableRoutes(ctx, changes.IDs(feed.Endpoint)); err != nil {
			return err
		}
	}
}

// A watcher is one gateway's stream.
type watcher struct {
	store  *store.Store
	states endpoint.Recorder
	stream grpc.ServerStreamingServer[clusterv1.WatchRoutesResponse]
	sent   map[string]int64 // the revision of each catalog that the gateway holds
	groups map[string]bool  // the groups that it holds

	next      *clusterv1.WatchRoutesResponse
	nextBytes int
}

// addReadableRoutes is addRoutes, but removes each endpoint that needs a secret which cannot be decrypted,
// and tells its owner. It finds those by halves. A route that is sent twice meanwhile does no harm.
func (w *watcher) addReadableRoutes(ctx context.Context, endpointIDs []string) error {
	err := w.addRoutes(ctx, endpointIDs)
	if !secret.IsUnreadable(err) {
		return err
	}
	if len(endpointIDs) == 1 {
		w.next.RemovedEndpointIds = append(w.next.RemovedEndpointIds, endpointIDs[0])
		return w.states.RecordUnreadable(ctx, endpointIDs[0], err)
	}
	for half := range slices.Chunk(endpointIDs, min((len(endpointIDs)+1)/2, routeBatch)) {
		if err := w.addReadableRoutes(ctx, half); err != nil {
			return err
		}
	}
	return nil
}

func (w *watcher) addRoutes(ctx context.Context, endpointIDs []string) error {
	for ids := range slices.Chunk(endpointIDs, routeBatch) {
		rows, err := w.store.RouteRows(ctx, ids)
		if err != nil {
			return fmt.Errorf("load routes: %w", err)
		}
		rows = slices.DeleteFunc(rows, func(row db.RouteRowsRow) bool { return !row.Enabled })
		built, err := endpoint.BuildRoutes(ctx, w.store, rows)
		if err != nil {
			return err
		}
		if err := w.addCatalogs(ctx, slices.DeleteFunc(endpoint.BoundServers(built), w.holds)); err != nil {
			return err
		}
		if err := w.addGroups(ctx, w.unheldGroups(built)); err != nil {
			return err
		}
		// Ids are in order of age, so an endpoint is removed no later than its replacement is added.
		w.next.RemovedEndpointIds = append(w.next.RemovedEndpointIds, feed.Absent(ids, built, (*clusterv1.Route).GetEndpointId)...)
		for i, route := range built {
			url, err := w.store.Box.Open(rows[i].ID, rows[i].SealedURL)
			if err != nil {
				return err
			}
			route.Url = string(url)
			w.next.Routes = append(w.next.Routes, route)
			if err := w.grow(proto.Size(route)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *watcher) unheldGroups(routes []*clusterv1.Route) []string {
	ids := map[string]bool{}
	for _, route := range routes {
		for _, id := range route.GetGroupIds() {
			if !w.groups[id] {
				ids[id] = true
			}
		}
	}
	return slices.Collect(maps.Keys(ids))
}

func (w *watcher) addGroups(ctx context.Context, groupIDs []string) error {
	for ids := range slices.Chunk(groupIDs, catalogBatch) {
		served, err := group.Served(ctx, w.store, ids)
		if err != nil && !secret.IsUnreadable(err) { // a preview of any of its endpoints names the damaged row
			return err
		}
		for _, id := range ids {
			g := served[id]
			if g == nil {
				delete(w.groups, id)
				w.next.RemovedGroupIds = append(w.next.RemovedGroupIds, id)
				continue
			}
			bound := endpoint.BoundServers([]*clusterv1.Route{{Bindings: g.GetBindings()}, {Bindings: g.GetStagedBindings()}})
			if err := w.addCatalogs(ctx, slices.DeleteFunc(bound, w.holds)); err != nil {
				return err
			}
			w.groups[id], w.next.Groups = true, append(w.next.Groups, g)
			if err := w.grow(proto.Size(g)); err != nil {
				return err
			}
		}
	}
	return nil
}

// addChangedCatalogs spares the gateway the tools of servers that are bound to nothing.
func (w *watcher) addChangedCatalogs(ctx context.Context, serverIDs []string) error {
	var held, unheld []string
	for _, id := range serverIDs {
		if w.holds(id) {
			held = append(held, id)
		} else {
			unheld = append(unheld, id)
		}
	}
	if len(unheld) > 0 {
		bound, err := w.store.BoundServerIDs(ctx, unheld)
		if err != nil {
			return fmt.Errorf("find bound servers: %w", err)
		}
		held = append(held, bound...)
	}
	return w.addCatalogs(ctx, held)
}

func (w *watcher) holds(serverID string) bool {
	_, held := w.sent[serverID]
	return held
}

func (w *watcher) addCatalogs(ctx context.Context, serverIDs []string) error {
	for ids := range slices.Chunk(serverIDs, catalogBatch) {
		catalogs, err := endpoint.Catalogs(ctx, w.store, ids)
		if err != nil {
			return err
		}
		for _, id := range ids {
			switch catalog := catalogs[id]; {
			case catalog == nil && w.holds(id):
				delete(w.sent, id)
				w.next.RemovedServerIds = append(w.next.RemovedServerIds, id)
			case catalog != nil && w.sent[id] != catalog.GetRevision():
				w.sent[id] = catalog.GetRevision()
				w.next.Catalogs = append(w.next.Catalogs, catalog)
				if err := w.grow(proto.Size(catalog)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (w *watcher) grow(bytes int) error {
	if w.nextBytes += bytes; w.nextBytes < feed.MessageBytes {
		return nil
	}
	return w.flush()
}

func (w *watcher) flush() error {
	message := w.next
	w.next, w.nextBytes = &clusterv1.WatchRoutesResponse{}, 0
	if proto.Size(message) == 0 {
		return nil
	}
	return w.stream.Send(message)
}
