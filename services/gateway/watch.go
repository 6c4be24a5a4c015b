package gateway

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"

	"queqiao/pkg/backoff"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
)

// watchRoutes follows the registry. While that is down, the last routes stay in force.
func (s *Service) watchRoutes(ctx context.Context) {
	markSynced := sync.OnceFunc(func() { close(s.synced) })
	var lastFailure string
	backoff.Policy{Min: 100 * time.Millisecond, Max: 2 * time.Second}.Loop(ctx, func(ctx context.Context) error {
		return s.followRoutes(ctx, func() {
			lastFailure = ""
			markSynced()
		})
	}, func(err error) {
		if err.Error() != lastFailure {
			lastFailure = err.Error()
			s.log.Warn("routes cannot be updated; serving the last known ones", "err", err)
		}
	})
}

func (s *Service) followRoutes(ctx context.Context, synced func()) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := s.registry.WatchRoutes(ctx, &clusterv1.WatchRoutesRequest{}, grpc.WaitForReady(true))
	if err != nil {
		return fmt.Errorf("watch routes: %w", err)
	}
	stale := s.fleet.inventory() // whatever the snapshot does not name
	for {
		change, err := stream.Recv()
		if err != nil {
			return fmt.Errorf("receive routes: %w", err)
		}
		if stale != nil {
			stale.keep(change)
		}
		s.fleet.apply(change)
		if stale != nil && change.GetSnapshotDone() {
			s.fleet.apply(stale.removal())
			s.fleet.restate() // the registry may have lost events while it was away
			stale = nil
			synced()
		}
	}
}

// An inventory is a set of endpoint, server and group ids.
type inventory struct{ endpoints, servers, groups map[string]struct{} }

func (f *fleet) inventory() *inventory {
	known := &inventory{endpoints: map[string]struct{}{}, servers: map[string]struct{}{}, groups: map[string]struct{}{}}
	for id := range f.catalogs.Range {
		known.servers[id.(string)] = struct{}{}
	}
	for id := range f.groups.Range {
		known.groups[id.(string)] = struct{}{}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for id := range f.endpoints {
		known.endpoints[id] = struct{}{}
	}
	for id := range f.packedIn {
		known.endpoints[id] = struct{}{}
	}
	return known
}

func (v *inventory) keep(change *clusterv1.WatchRoutesResponse) {
	for _, route := range change.GetRoutes() {
		delete(v.endpoints, route.GetEndpointId())
	}
	for _, group := range change.GetGroups() {
		delete(v.groups, group.GetGroupId())
	}
	for _, catalog := range change.GetCatalogs() {
		delete(v.servers, catalog.GetServerId())
	}
}

func (v *inventory) removal() *clusterv1.WatchRoutesResponse {
	return &clusterv1.WatchRoutesResponse{
		RemovedEndpointIds: slices.Collect(maps.Keys(v.endpoints)),
		RemovedServerIds:   slices.Collect(maps.Keys(v.servers)),
		RemovedGroupIds:    slices.Collect(maps.Keys(v.groups)),
	}
}
