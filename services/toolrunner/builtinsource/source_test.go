package builtinsource

import (
	"context"
	"net"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"

	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	"queqiao/pkg/rpc"
	"queqiao/services/toolrunner/source"
)

// A dyingRegistry stops as soon as it has begun on a call.
type dyingRegistry struct {
	clusterv1.UnimplementedBuiltinServiceServer
	server *grpc.Server
	runs   atomic.Int32
}

func (r *dyingRegistry) CallBuiltinTool(ctx context.Context, _ *clusterv1.CallBuiltinToolRequest) (*clusterv1.CallBuiltinToolResponse, error) {
	r.runs.Add(1)
	go r.server.Stop()
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestALostRegistryMakesOnlyTheCallThatItHadUnknown(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	registry := &dyingRegistry{server: grpc.NewServer()}
	clusterv1.RegisterBuiltinServiceServer(registry.server, registry)
	go func() { _ = registry.server.Serve(listener) }()
	call := func() error {
		conn, err := rpc.Dial(listener.Addr().String(), nil, "")
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		_, err = (&Source{Registry: clusterv1.NewBuiltinServiceClient(conn)}).Call(t.Context(), source.Request{})
		return err
	}

	if err := call(); !source.MayHaveRun(err) {
		t.Errorf("the call that had begun got %v, which is not marked as unsure", err)
	}
	if err := call(); source.MayHaveRun(err) || !cause.RegistryUnavailable.Is(err) {
		t.Errorf("the call that reached no registry got %v; unsure: %t", err, source.MayHaveRun(err))
	}
	if runs := registry.runs.Load(); runs != 1 {
		t.Errorf("the tool ran %d times", runs)
	}
}
