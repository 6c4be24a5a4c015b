package registry

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"

	"queqiao/pkg/backoff"
	"queqiao/pkg/cause"
	"queqiao/pkg/rpc"
	"queqiao/services/registry/access"
	"queqiao/services/registry/store"
)

const (
	// drainLimit is how long a stop waits for running requests, such as a test call.
	drainLimit = 10 * time.Second
	// healthInterval is how soon the gRPC health service follows Ready.
	healthInterval = 250 * time.Millisecond
)

// newServer returns a gRPC server on which interceptors given in extra run inside the
// translation of errors.
func (s *Service) newServer(extra ...grpc.ServerOption) *grpc.Server {
	options := []grpc.ServerOption{
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: rpc.KeepaliveInterval / 2, PermitWithoutStream: true}),
		// Pings free the watches of peers that vanished.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Minute}),
		grpc.WaitForHandlers(true),
		grpc.ChainUnaryInterceptor(s.aroundCall),
		grpc.ChainStreamInterceptor(s.aroundStream),
	}
	if s.cfg.TLS != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(s.cfg.TLS)))
	}
	server := grpc.NewServer(slices.Concat(options, s.meter.Options(), extra)...)
	reflection.Register(server)
	return server
}

// serve answers requests until ctx ends, then ends the streams and lets the others finish.
func (s *Service) serve(ctx context.Context) error {
	checks := health.NewServer()
	grpc_health_v1.RegisterHealthServer(s.grpc, checks)
	served := make(chan error, 1)
	go func() { served <- s.grpc.Serve(s.meter.Listener(s.cfg.Listener)) }()

	for ctx.Err() == nil {
		select {
		case err := <-served:
			s.grpc.Stop()
			return fmt.Errorf("serve gRPC: %w", err)
		case <-ctx.Done():
		case <-time.After(backoff.UntilTick(healthInterval)):
			state := grpc_health_v1.HealthCheckResponse_SERVING
			if s.Ready() != nil {
				state = grpc_health_v1.HealthCheckResponse_NOT_SERVING
			}
			checks.SetServingStatus("", state)
		}
	}
	checks.Shutdown()
	s.stop()
	defer time.AfterFunc(drainLimit, s.grpc.Stop).Stop()
	s.grpc.GracefulStop()
	<-served
	return nil
}

func (s *Service) aroundCall(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (_ any, err error) {
	defer s.finish(ctx, info.FullMethod, &err)
	return handle(ctx, req)
}

func (s *Service) aroundStream(srv any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) (err error) {
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	defer context.AfterFunc(s.stopping, cancel)()
	defer s.finish(ctx, info.FullMethod, &err)
	err = handle(srv, access.StreamIn(ctx, stream))
	if s.stopping.Err() != nil {
		return cause.RegistryUnavailable.New()
	}
	return err
}

// finish is deferred by each RPC. It turns a panic or an error into what the caller may see.
func (s *Service) finish(ctx context.Context, method string, result *error) {
	if panicked := recover(); panicked != nil {
		*result = fmt.Errorf("panic: %v\n%s", panicked, debug.Stack())
	}
	err := *result
	if known, ok := errors.AsType[*cause.Error](err); ok {
		*result = known
	} else if _, isStatus := status.FromError(err); isStatus {
		return
	} else if ctx.Err() != nil {
		*result = status.FromContextError(ctx.Err()).Err()
	} else if explained := store.Explain(err); explained != nil {
		*result = explained
	} else {
		s.cfg.Log.ErrorContext(ctx, "request failed", "method", method, "err", err)
		*result = cause.Internal.New()
	}
}
