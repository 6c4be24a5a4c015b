// Package registry is the role that keeps the configuration in PostgreSQL, decides who may
// do what, and serves both over gRPC. This package wires its parts, which are its subpackages.
package registry

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"queqiao/pkg/bus"
	"queqiao/pkg/invoke"
	"queqiao/pkg/netguard"
	"queqiao/services/registry/access"
	"queqiao/services/registry/alerts"
	"queqiao/services/registry/binding"
	"queqiao/services/registry/builtin"
	"queqiao/services/registry/meter"
	"queqiao/services/registry/secret"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/feed"
	"queqiao/services/registry/tenant"
)

// Config is what a registry needs. Its caller closes DB after Run has returned.
type Config struct {
	Log     *slog.Logger
	Bus     *bus.Bus
	Metrics prometheus.Registerer
	Guard   netguard.Guard

	DB       *pgxpool.Pool
	Listener net.Listener
	// TLS is nil for plain text.
	TLS *tls.Config
	// SecretKey encrypts every stored secret.
	SecretKey []byte
	// PublicURL is where browsers reach the console.
	PublicURL string
	// Credentials are the tokens of the other roles and of the operator.
	Credentials access.Credentials
	Accounts    AccountSettings
	// ConfigApplied, unless it is nil, is closed once the config file has been applied. Schedules wait for that,
	// so that one which fell due meanwhile obeys what was edited meanwhile.
	ConfigApplied <-chan struct{}
	// GatewayPatience is how long no gateway may answer before endpoints are shown as down.
	// The default, 20 seconds, is how long a gateway that is cut off keeps its sockets.
	GatewayPatience time.Duration
}

// A Service is one registry replica.
type Service struct {
	cfg   Config
	store *store.Store
	feed  *feed.Feed
	grpc  *grpc.Server
	meter *meter.Meter

	accounts *tenant.Service
	alerts   *alerts.Service
	builtin  *builtin.Service
	invoker  *invoke.Invoker

	// loops run once the database is prepared. Each returns nil when its context ends.
	loops []func(context.Context) error
	// stopping ends when Run is asked to stop, and ends every stream with it.
	stopping context.Context
	stop     context.CancelFunc
}

// New checks cfg and starts nothing.
func New(cfg Config) (*Service, error) {
	if cfg.Log == nil || cfg.Bus == nil || cfg.DB == nil || cfg.Listener == nil {
		return nil, errors.New("a registry needs a log, a bus, a database and a listener")
	}
	box, err := secret.NewBox(cfg.SecretKey, cfg.Accounts.PreviousSecretKeys...)
	if err != nil {
		return nil, err
	}
	s := &Service{cfg: cfg, store: store.New(cfg.DB, box), feed: feed.New(cfg.DB.Config().ConnConfig, cfg.Log)}
	s.store.DefaultZone = cmp.Or(cfg.Accounts.TimeZone, s.store.DefaultZone)
	s.feed.SetSilent = s.store.SetSilent // so that requests fail, and do not hang
	s.stopping, s.stop = context.WithCancel(context.Background())
	if err := s.wireAccounts(); err != nil { // makes s.grpc
		return nil, fmt.Errorf("set up the registry: %w", err)
	}
	if err := s.wireCore(); err != nil {
		return nil, fmt.Errorf("set up the registry: %w", err)
	}
	s.wireBuiltin()
	if err := s.wireSchedules(); err != nil {
		return nil, fmt.Errorf("set up the registry: %w", err)
	}
	if cfg.Metrics != nil {
		cfg.Metrics.MustRegister(stateGauges{s.store})
	}
	return s, nil
}

// Run migrates the database and serves until ctx ends. It returns nil after a requested stop.
func (s *Service) Run(ctx context.Context) error {
	defer s.stop()
	err := s.store.Prepare(ctx, s.cfg.Log)
	if err == nil {
		err = binding.StoreOldNames(ctx, s.store)
	}
	if err == nil {
		err = binding.EscapeOldTexts(ctx, s.store)
	}
	if ctx.Err() != nil {
		return nil
	}
	if err != nil {
		return err
	}
	// The loops outlast the server, since requests that are finishing depend on them.
	loopCtx, stopLoops := context.WithCancel(context.WithoutCancel(ctx))
	defer stopLoops()
	g, ctx := errgroup.WithContext(ctx)
	for _, loop := range s.loops {
		g.Go(func() error { return loop(loopCtx) })
	}
	g.Go(func() error {
		defer stopLoops()
		return s.serve(ctx)
	})
	return g.Wait()
}

// Ready returns an error unless the registry is serving and can reach the database.
func (s *Service) Ready() error {
	if s.stopping.Err() != nil {
		return errors.New("the registry is stopping")
	}
	return s.feed.Ready()
}
