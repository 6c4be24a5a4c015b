// Package gateway holds the sockets to Xiaozhi. It learns endpoints and tools from the registry,
// leases its share of them, answers each peer from memory and sends calls over the bus.
// It keeps nothing that it cannot rebuild.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"queqiao/pkg/bus"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/invoke"
	"queqiao/pkg/netguard"
)

// Config describes a gateway.
type Config struct {
	Log     *slog.Logger
	Bus     *bus.Bus
	Metrics prometheus.Registerer
	Guard   netguard.Guard
	// Registry carries the gateway's credential.
	Registry grpc.ClientConnInterface
	// FreshNATS says that NATS started with this process, so no other gateway can hold a socket yet
	// and dialling need not wait for one to speak up.
	FreshNATS bool
}

// A Service is one gateway.
type Service struct {
	log      *slog.Logger
	bus      *bus.Bus
	registry clusterv1.RouteServiceClient
	fleet    *fleet

	synced   chan struct{} // closed once the first snapshot of routes has arrived
	draining atomic.Bool
}

// New returns a gateway. It starts nothing.
func New(cfg Config) (*Service, error) {
	if cfg.Log == nil || cfg.Bus == nil || cfg.Registry == nil {
		return nil, errors.New("a gateway needs a log, a bus and a registry")
	}
	invoker, err := invoke.New(invoke.Config{Bus: cfg.Bus, Metrics: cfg.Metrics, Log: cfg.Log})
	if err != nil {
		return nil, fmt.Errorf("prepare calls: %w", err)
	}
	return &Service{
		log:      cfg.Log,
		bus:      cfg.Bus,
		registry: clusterv1.NewRouteServiceClient(cfg.Registry),
		fleet:    newFleet(cfg, invoker),
		synced:   make(chan struct{}),
	}, nil
}

// Ready fails unless the gateway has its routes and may dial. It does not need the registry after that.
func (s *Service) Ready() error {
	select {
	case <-s.synced:
	default:
		return errors.New("waiting for routes from the registry")
	}
	switch {
	case s.draining.Load():
		return errors.New("draining")
	case !s.fleet.leases.Valid():
		return errors.New("shard leases are not renewed")
	}
	return s.bus.Ready()
}

// Run serves endpoints until ctx ends. It then lets calls finish, closes every socket and hands
// its shards over, for 40 seconds at most, and returns nil.
func (s *Service) Run(ctx context.Context) error {
	// Everything goes on running during the drain.
	working, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	g, working := errgroup.WithContext(working)
	g.Go(func() error { return s.fleet.invoker.Run(working) })
	g.Go(func() error { return s.fleet.events.Run(working) })
	g.Go(func() error { return s.bus.Announce(working, s.describe) })
	g.Go(func() error { s.watchRoutes(working); return nil })
	g.Go(func() error { s.fleet.dispatch(working); return nil })
	g.Go(func() error { s.fleet.report(working); return nil })

	select {
	case <-s.synced: // a gateway without routes must not take shards from one that has them
		s.serve(ctx, working)
	case <-ctx.Done():
	case <-working.Done():
	}
	stop()
	return g.Wait()
}

// serve keeps leases until ctx ends and the drain is over.
func (s *Service) serve(ctx, working context.Context) {
	leasing, giveUp := context.WithCancel(working)
	defer giveUp()
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		s.fleet.leases.Run(leasing)
		s.fleet.links.Wait()
	}()
	select {
	case <-ctx.Done():
	case <-working.Done():
	}
	s.draining.Store(true)
	s.fleet.leases.Leave()
	select {
	case <-drained:
		return
	case <-time.After(s.fleet.timing.drain):
	}
	s.log.Warn("calls are still running at the end of the drain; interrupting them")
	s.fleet.closeAll()
	defer time.AfterFunc(s.fleet.leases.Timing.Term, giveUp).Stop()
	<-drained
}

func (s *Service) describe() *v1.Node {
	return &v1.Node{
		Role:          "gateway",
		Ready:         s.Ready() == nil,
		Shards:        int32(s.fleet.leases.Serving()),
		Sockets:       s.fleet.sockets.Load(),
		CallsInFlight: int32(s.fleet.invoker.InFlight()),
	}
}
