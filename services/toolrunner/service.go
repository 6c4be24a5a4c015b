// Package toolrunner is the role that talks to servers. It takes one pool's calls and discovery
// jobs from the bus, and keeps a source open for each server that is in use.
// A server whose settings use variables has one for each endpoint instead.
package toolrunner

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"

	"queqiao/pkg/bus"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/netguard"
	"queqiao/pkg/ticket"
	"queqiao/services/toolrunner/source"
)

// Config describes one toolrunner.
type Config struct {
	Log *slog.Logger
	Bus *bus.Bus
	// Metrics may be nil.
	Metrics prometheus.Registerer
	Guard   netguard.Guard
	// Registry carries the toolrunner role's credential.
	Registry grpc.ClientConnInterface
	// Pool names the servers that this runner serves. Default bus.DefaultPool.
	Pool string
	// FoldersDir is where endpoints' folders are kept. Without it, the runner starts no server that has any.
	FoldersDir string
	// MaxChildren caps the processes that are started for single endpoints. Default DefaultMaxChildren.
	MaxChildren int
}

// A Service is one toolrunner.
type Service struct {
	log    *slog.Logger
	bus    *bus.Bus
	pool   string
	specs  clusterv1.SpecServiceClient
	tokens clusterv1.TokenServiceClient
	stale  *bus.Outbox[string]
	// builtin reaches the built-in server, the only one whose calls need the registry.
	builtin clusterv1.BuiltinServiceClient
	// Connection pools, by whether their tenants are trusted.
	transports map[bool]*source.Transport
	limits     source.Limits

	servers  table
	values   valueTable
	sessions sessionTable
	folders  folders
	// childrenAhead paces the children that start before their first call.
	childrenAhead *rate.Limiter
	// life ends when the runner has finished its calls.
	life       context.Context
	end        context.CancelFunc
	synced     chan struct{} // closed after the first snapshot
	markSynced func()
	closing    sync.WaitGroup // sources that are being closed

	openSources, running atomic.Int32
	discoveries          *prometheus.CounterVec
}

// New checks cfg and starts nothing.
func New(cfg Config) (*Service, error) {
	pool := cmp.Or(cfg.Pool, bus.DefaultPool)
	if !bus.ValidToken(pool) {
		return nil, fmt.Errorf("pool name %q must be 1 to 64 letters, digits, hyphens or underscores", pool)
	}
	if cfg.FoldersDir != "" {
		var err error
		if cfg.FoldersDir, err = filepath.Abs(cfg.FoldersDir); err != nil { // a child may start elsewhere
			return nil, err
		}
	}
	metrics := promauto.With(cfg.Metrics)
	s := &Service{
		log:    cfg.Log,
		bus:    cfg.Bus,
		pool:   pool,
		specs:  clusterv1.NewSpecServiceClient(cfg.Registry),
		tokens: clusterv1.NewTokenServiceClient(cfg.Registry),
		stale:  cfg.Bus.StaleServerOutbox(),
		transports: map[bool]*source.Transport{
			true: source.NewTransport(cfg.Guard, true), false: source.NewTransport(cfg.Guard, false),
		},
		builtin: clusterv1.NewBuiltinServiceClient(cfg.Registry),
		servers: table{byID: map[string]*server{}},
		folders: folders{root: cfg.FoldersDir, claims: map[string]string{}},
		synced:  make(chan struct{}),
		discoveries: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "queqiao_toolrunner_discoveries_total", Help: "Discovery jobs, by the health that they found.",
		}, []string{"health"}),
	}
	s.sessions = sessionTable{
		service: s, maxChildren: cmp.Or(cfg.MaxChildren, DefaultMaxChildren),
		byKey: map[bus.Session]*session{}, ending: map[bus.Session]*session{}, shares: map[share]*list.List{},
	}
	s.childrenAhead = rate.NewLimiter(childrenAheadPerSecond, childrenAheadBurst)
	s.life, s.end = context.WithCancel(context.Background())
	s.markSynced = sync.OnceFunc(func() { close(s.synced) })
	metrics.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "queqiao_toolrunner_open_servers", Help: "Servers that this toolrunner has in use.",
	}, func() float64 { return float64(s.openSources.Load()) })
	return s, nil
}

// Run serves the pool until ctx ends. It then lets running calls finish, and returns when
// every session and child has ended.
func (s *Service) Run(ctx context.Context) error {
	// These loops serve the calls that are draining, so they outlast ctx.
	background := s.life
	var loops sync.WaitGroup
	loops.Go(func() { s.watchSpecs(background) })
	loops.Go(func() { s.closeIdle(background) })
	loops.Go(func() { _ = s.stale.Run(background) })            // it returns nil
	loops.Go(func() { _ = s.bus.Announce(background, s.node) }) // it fails only where Work does

	var err error
	select {
	case <-s.synced:
		err = s.bus.Work(ctx, bus.Worker{
			Pool: s.pool, Handle: s.handle, Park: ticket.NewStore(s.bus, s.log).Park,
			Discover: s.discover, Probe: s.probe, Prepare: s.prepare, Left: s.left, Sessions: placement{s},
		})
	case <-ctx.Done():
	}

	s.end()
	loops.Wait()
	s.servers.removeIf(func(*server) bool { return true })
	s.sessions.endIf(func(*session) bool { return true })
	s.closing.Wait()
	for _, transport := range s.transports {
		transport.Close()
	}
	return err
}

// Ready fails until the runner knows its servers, and while NATS is out of reach.
// Once it knows them, it does not need the registry.
func (s *Service) Ready() error {
	select {
	case <-s.synced:
		return s.bus.Ready()
	default:
		return errors.New("waiting for the registry's list of servers")
	}
}

func (s *Service) node() *v1.Node {
	return &v1.Node{
		Role: "toolrunner", Pool: s.pool, Ready: s.Ready() == nil,
		Sessions: s.openSources.Load(), CallsInFlight: s.running.Load(),
	}
}
