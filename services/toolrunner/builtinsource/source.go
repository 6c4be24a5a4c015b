// Package builtinsource is the source of the built-in server, which runs in the registry.
package builtinsource

import (
	"context"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"

	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/toolrunner/source"
)

// A Source passes one server's work to a registry.
type Source struct {
	Registry clusterv1.BuiltinServiceClient
	ServerID string

	warning atomic.Pointer[v1.Cause]
}

// ListTools implements source.Source.
func (s *Source) ListTools(ctx context.Context, _ source.Caller) ([]*v1.Tool, error) {
	list, err := s.Registry.ListBuiltinTools(ctx, &clusterv1.ListBuiltinToolsRequest{ServerId: s.ServerID})
	s.warning.Store(list.GetWarning())
	return list.GetTools(), err
}

// Details implements source.Detailer.
func (s *Source) Details() source.Details { return source.Details{Warning: s.warning.Load()} }

// Call implements source.Source. gRPC sends a request again only if no registry began on it.
func (s *Source) Call(ctx context.Context, req source.Request) ([]byte, error) {
	var reached peer.Peer
	resp, err := s.Registry.CallBuiltinTool(ctx,
		&clusterv1.CallBuiltinToolRequest{ServerId: s.ServerID, EndpointId: req.Caller.EndpointID, Params: req.Params}, grpc.Peer(&reached))
	switch {
	case err != nil && reached.Addr == nil:
		return nil, cause.RegistryUnavailable.New()
	case err != nil:
		return nil, source.Unsure(cause.Wrap(cause.Of(err)))
	case resp.GetRefusal() != nil:
		return nil, cause.Wrap(resp.GetRefusal())
	}
	return resp.GetResult(), nil
}

// Close has nothing to release.
func (s *Source) Close() {}
