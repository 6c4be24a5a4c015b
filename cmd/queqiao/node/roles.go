package node

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"queqiao/pkg/backoff"
	"queqiao/pkg/bus"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	"queqiao/pkg/rpc"
	"queqiao/services/api"
	"queqiao/services/gateway"
	"queqiao/services/toolrunner"
)

// A service is a role, ready to run.
type service interface {
	Run(context.Context) error
	Ready() error
}

// startRole connects a role to the bus, runs it, and returns its readiness check,
// which includes any further needs.
func (n *node) startRole(role string, build func(*bus.Bus) (service, error), needs ...func() error) (func() error, error) {
	b, err := n.connectBus(role)
	if err != nil {
		return nil, err
	}
	s, err := build(b)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", role, err)
	}
	ready := func() error {
		for _, need := range needs {
			if err := need(); err != nil {
				return err
			}
		}
		return cmp.Or(b.Ready(), s.Ready())
	}
	n.health.Add(role, ready)
	n.metrics.TrackReady(role, ready)
	n.spawn(s.Run)
	return ready, nil
}

// A registryRoute says how to reach the registry.
type registryRoute struct {
	address string
	tls     *tls.Config
}

func (n *node) dialRegistry(route registryRoute, credential string) (*grpc.ClientConn, error) {
	conn, err := rpc.Dial(route.address, route.tls, credential)
	if err != nil {
		return nil, err
	}
	n.onStop(func() { _ = conn.Close() })
	return conn, nil
}

func (n *node) startGateway(route registryRoute, credential string) (func() error, error) {
	conn, err := n.dialRegistry(route, credential)
	if err != nil {
		return nil, err
	}
	return n.startRole(Gateway, func(b *bus.Bus) (service, error) {
		return gateway.New(gateway.Config{
			Log: n.log, Bus: b, Metrics: n.metrics.Role(Gateway), Guard: n.guard, Registry: conn,
			FreshNATS: n.embeddedNATS != nil,
		})
	})
}

func (n *node) startToolrunner(route registryRoute, credential string) (func() error, error) {
	conn, err := n.dialRegistry(route, credential)
	if err != nil {
		return nil, err
	}
	return n.startRole(Toolrunner, func(b *bus.Bus) (service, error) {
		return toolrunner.New(toolrunner.Config{
			Log: n.log, Bus: b, Metrics: n.metrics.Role(Toolrunner), Guard: n.guard, Registry: conn, Pool: n.Pool,
			FoldersDir: n.FoldersDir, MaxChildren: n.MaxChildren,
		})
	})
}

// listenForAPI opens the site's address, which is the public URL unless one was given.
func (n *node) listenForAPI() (net.Listener, error) {
	listener, err := n.listen("listen", n.Listen)
	if err != nil {
		return nil, err
	}
	n.addresses.HTTP = reachable(listener.Addr().String())
	if n.PublicURL == "" {
		n.PublicURL = "http://" + n.addresses.HTTP
	}
	return listener, nil
}

func (n *node) startAPI(route registryRoute, credential string, listener net.Listener) (func() error, error) {
	// The api passes on each user's own token, so its connection carries none.
	conn, err := n.dialRegistry(route, "")
	if err != nil {
		return nil, err
	}
	return n.startRole(API, func(b *bus.Bus) (service, error) {
		return api.New(api.Config{
			Log: n.log, Bus: b, Metrics: n.metrics.Role(API), Listener: listener, Registry: conn, Credential: credential,
			PublicURL: n.PublicURL, Health: &n.health, OutletOrigins: n.OutletOrigins,
			Starting: func() bool { return !n.started.Load() },
		})
	}, n.acceptedOnce(conn, credential))
}

// acceptedOnce fails until the registry has first accepted the api's credential. It passes through later
// outages, in which taking every api out of a load balancer would also stop the outlets and dial-in sockets.
func (n *node) acceptedOnce(conn *grpc.ClientConn, credential string) func() error {
	var accepted, refused atomic.Bool
	n.spawn(func(ctx context.Context) error {
		doorway, ctx := clusterv1.NewDoorwayServiceClient(conn), rpc.WithToken(ctx, credential)
		for {
			_, err := doorway.CheckDialInTokens(ctx, &clusterv1.CheckDialInTokensRequest{}, grpc.WaitForReady(true))
			accepted.Store(err == nil)
			refused.Store(status.Code(err) == codes.Unauthenticated || status.Code(err) == codes.PermissionDenied)
			if err == nil || !backoff.Sleep(ctx, time.Second) {
				return nil
			}
		}
	})
	return func() error {
		switch {
		case accepted.Load():
			return nil
		case refused.Load():
			return errors.New("the registry refuses this --api-credential")
		}
		return errors.New("waiting for the registry")
	}
}
