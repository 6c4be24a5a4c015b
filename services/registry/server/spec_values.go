package server

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"google.golang.org/protobuf/proto"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/variable"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/secret"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/feed"
)

// valueBatch is how many endpoints are loaded at a time.
const valueBatch = 500

// A valueUser is a server whose settings use values that only the registry has.
type valueUser struct {
	id, tenantID string
	revision     int64
	needs        variable.Needs
	sent         map[string]bool // the endpoints whose values a watch has been given
}

// valueUserOf returns nil for any other server.
func valueUserOf(spec *clusterv1.Spec) *valueUser {
	needs := variable.StoredNeeds(spec.GetServer(), spec.GetTrusted())
	if len(needs.Names) == 0 {
		return nil
	}
	return &valueUser{id: spec.GetServer().GetId(), tenantID: spec.GetTenantId(), revision: spec.GetRevision(), needs: needs, sent: map[string]bool{}}
}

// load returns the values of the endpoints with these ids.
func (u *valueUser) load(ctx context.Context, st *store.Store, ids []string) (loaded []*clusterv1.SessionValues, err error) {
	rows, err := st.EndpointValueRows(ctx, ids)
	if err != nil {
		return nil, fmt.Errorf("load endpoints' values: %w", err)
	}
	for _, row := range rows {
		endpoint, err := resource.Join[v1.Endpoint](st.Box, row.ID, row.ShownSettings, row.SealedSettings)
		if secret.IsUnreadable(err) { // it has no values, and the watch of routes tells its owner
			endpoint, err = &v1.Endpoint{}, nil
		}
		if err != nil {
			return nil, err
		}
		endpoint.Id, endpoint.Peer = row.ID, &v1.EndpointPeer{AgentId: row.AgentID}
		loaded = append(loaded, &clusterv1.SessionValues{EndpointId: row.ID, Values: u.needs.ValuesOf(endpoint)})
	}
	return loaded, nil
}

// samples returns the values of a few endpoints that are bound to a server and have all that u needs, for discovery to try in turn.
// They are few because servers ban those who send many wrong tokens.
func (u *valueUser) samples(ctx context.Context, st *store.Store, boundTo string) (complete []*clusterv1.SessionValues, err error) {
	bound, err := st.BoundEndpointIDs(ctx, u.tenantID, nil, boundTo)
	if err != nil {
		return nil, fmt.Errorf("list bound endpoints: %w", err)
	}
	shuffled := slices.Clone(bound)
	rand.Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
	for _, part := range []struct {
		ids  []string
		upTo int
	}{
		{slices.Sorted(slices.Values(bound)), 1}, // the oldest, so that the list has one source for as long as that works
		{bound, 3},                               // the last edited, so that a corrected value counts at once
		{shuffled, 6},                            // any, so that each retry asks others
	} {
		if complete, err = u.addSamples(ctx, st, complete, part.ids, part.upTo); err != nil || len(complete) < part.upTo {
			break
		}
	}
	return complete, err
}

// addSamples adds the first of ids that have all that u needs, until there are upTo samples.
func (u *valueUser) addSamples(ctx context.Context, st *store.Store, samples []*clusterv1.SessionValues, ids []string, upTo int) ([]*clusterv1.SessionValues, error) {
	for batch := range slices.Chunk(ids, valueBatch) {
		loaded, err := u.load(ctx, st, batch)
		if err != nil {
			return nil, err
		}
		byID := map[string]*clusterv1.SessionValues{}
		for _, endpoint := range loaded {
			byID[endpoint.GetEndpointId()] = endpoint
		}
		for _, taken := range samples {
			delete(byID, taken.GetEndpointId())
		}
		for _, id := range batch {
			if len(byID[id].GetValues()) == len(u.needs.Names) {
				if samples = append(samples, byID[id]); len(samples) == upTo {
					return samples, nil
				}
			}
		}
	}
	return samples, nil
}

// send gives the values of the bound endpoints among changed, and takes back those of the others.
// If changed is nil, it gives those of all that are bound.
func (u *valueUser) send(stream specStream, st *store.Store, changed []string) error {
	bound, err := st.BoundEndpointIDs(stream.Context(), u.tenantID, changed, u.id)
	if err != nil {
		return fmt.Errorf("list bound endpoints: %w", err)
	}
	next, size := &clusterv1.ServerValues{ServerId: u.id, Revision: u.revision, First: changed == nil}, 0
	add := func(endpoint *clusterv1.SessionValues) (err error) {
		if size >= feed.MessageBytes {
			err = stream.Send(&clusterv1.WatchSpecsResponse{Values: next})
			next, size = &clusterv1.ServerValues{ServerId: u.id, Revision: u.revision}, 0
		}
		next.Endpoints, size = append(next.Endpoints, endpoint), size+proto.Size(endpoint)
		return err
	}
	for ids := range slices.Chunk(bound, valueBatch) {
		loaded, err := u.load(stream.Context(), st, ids)
		if err != nil {
			return err
		}
		for _, endpoint := range loaded {
			if err := add(endpoint); err != nil {
				return err
			}
		}
	}
	for _, id := range bound {
		u.sent[id] = true
	}
	for _, id := range without(changed, bound) {
		if !u.sent[id] {
			continue
		}
		delete(u.sent, id)
		if err := add(&clusterv1.SessionValues{EndpointId: id}); err != nil {
			return err
		}
	}
	if next.Last = changed == nil; !next.Last && len(next.Endpoints) == 0 {
		return nil
	}
	return stream.Send(&clusterv1.WatchSpecsResponse{Values: next})
}

// regrouped returns the endpoints that have gained or lost the server since the last send.
func (u *valueUser) regrouped(ctx context.Context, st *store.Store) ([]string, error) {
	bound, err := st.BoundEndpointIDs(ctx, u.tenantID, nil, u.id)
	if err != nil {
		return nil, fmt.Errorf("list bound endpoints: %w", err)
	}
	lost := without(slices.Collect(maps.Keys(u.sent)), bound)
	return append(lost, slices.DeleteFunc(bound, func(id string) bool { return u.sent[id] })...), nil
}

func without(ids, others []string) []string {
	return feed.Absent(ids, others, func(id string) string { return id })
}

// sendChangedValues tells a watch what changes to endpoints, bindings and groups mean for its servers.
func (s *SpecService) sendChangedValues(stream specStream, users map[string]*valueUser, changes feed.Changes) error {
	ctx, endpoints, groups := stream.Context(), changes.IDs(feed.Endpoint), changes.IDs(feed.Group)
	if len(users) == 0 || len(endpoints)+len(groups) == 0 {
		return nil
	}
	tenants, err := s.Store.TenantsOf(ctx, slices.Concat(endpoints, groups))
	if err != nil {
		return fmt.Errorf("find the tenants of changes: %w", err)
	}
	for _, user := range users {
		// A deleted endpoint has no tenant. A deleted group changes its endpoints.
		if !slices.Contains(tenants, user.tenantID) && !slices.ContainsFunc(endpoints, func(id string) bool { return user.sent[id] }) {
			continue
		}
		var changed []string
		if len(groups) > 0 {
			if changed, err = user.regrouped(ctx, s.Store); err != nil {
				return err
			}
		}
		if changed = append(changed, endpoints...); len(changed) > 0 {
			if err := user.send(stream, s.Store, changed); err != nil {
				return err
			}
		}
	}
	return nil
}

// ClaimFolders implements SpecService.
func (s *SpecService) ClaimFolders(ctx context.Context, req *clusterv1.ClaimFoldersRequest) (*clusterv1.ClaimFoldersResponse, error) {
	first, err := s.Store.ClaimFolders(ctx, req.GetClaim(), req.GetServerId())
	if err != nil {
		return nil, err
	}
	return &clusterv1.ClaimFoldersResponse{Granted: first == req.GetClaim()}, nil
}
