package server

import (
	"context"

	"google.golang.org/grpc"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/access"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/feed"
)

// DialInAuth implements clusterv1.DoorwayServiceServer.
type DialInAuth struct {
	clusterv1.UnimplementedDoorwayServiceServer
	Store *store.Store
	Feed  *feed.Feed
}

// CheckDialInTokens accepts the token of a disabled server, which gets no calls,
// so that enabling it does not wait for its peers' slow retries.
func (d *DialInAuth) CheckDialInTokens(ctx context.Context, req *clusterv1.CheckDialInTokensRequest) (*clusterv1.CheckDialInTokensResponse, error) {
	digests := make([][]byte, len(req.GetTokens()))
	for i, token := range req.GetTokens() {
		digests[i] = access.Digest(token)
	}
	rows, err := d.Store.DialInsByDigest(ctx, digests, int32(v1.ServerKind_SERVER_KIND_DIAL_IN))
	if err != nil {
		return nil, err
	}
	opens, tenants := make(map[string]string, len(rows)), make(map[string]string, len(rows))
	for _, row := range rows {
		opens[string(row.Digest)], tenants[row.ServerID] = row.ServerID, row.TenantID
	}
	resp := &clusterv1.CheckDialInTokensResponse{ServerIds: make([]string, len(digests)), TenantIds: tenants}
	for i, digest := range digests {
		resp.ServerIds[i] = opens[string(digest)]
	}
	return resp, nil
}

// WatchDialIns passes on every server's changes, since a deleted row no longer shows its kind.
func (d *DialInAuth) WatchDialIns(_ *clusterv1.WatchDialInsRequest, stream grpc.ServerStreamingServer[clusterv1.WatchDialInsResponse]) error {
	watch, err := d.Feed.Watch(stream.Context(), "", feed.Server)
	if err != nil {
		return err
	}
	defer watch.Close()
	for changes := (feed.Changes{}); ; {
		if err := stream.Send(&clusterv1.WatchDialInsResponse{ServerIds: changes.IDs(feed.Server)}); err != nil {
			return err
		}
		if changes, err = watch.Next(stream.Context()); err != nil {
			return err
		}
	}
}
