// Package api is Queqiao's HTTP edge: the console, the REST API, the MCP outlet and dial-in
// sockets. It keeps no state that another replica lacks, and leaves every decision to the registry.
package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"queqiao/pkg/bus"
	"queqiao/pkg/dialrelay"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/limit"
	"queqiao/pkg/upload"
	"queqiao/services/api/console"
	"queqiao/services/api/dialin"
	"queqiao/services/api/oauthclient"
	"queqiao/services/api/outlet"
	"queqiao/services/api/rest"
)

const (
	// headerTimeout and idleTimeout free the connections of peers that say nothing.
	headerTimeout, idleTimeout = 10 * time.Second, 2 * time.Minute
	// maxHeaderBytes holds the cookies of every other program on localhost too.
	maxHeaderBytes = 64 << 10
	// maxConnections is about as many as one process has calls in flight in 1 GiB.
	maxConnections = 10_000
)

// Config is what the api role needs.
type Config struct {
	Log     *slog.Logger
	Bus     *bus.Bus
	Metrics prometheus.Registerer

	// Listener is closed by Run.
	Listener net.Listener
	// Registry carries no credential: each call is made with its user's token.
	Registry grpc.ClientConnInterface
	// Credential is this role's own.
	Credential string
	// PublicURL is where users reach this service.
	PublicURL string
	// Health serves /healthz and /readyz.
	Health http.Handler
	// Starting reports that the process has yet to finish starting.
	Starting func() bool
	// OutletOrigins are the browser origins that may use the MCP outlet.
	OutletOrigins []string
}

// A Service is one replica of the api role.
type Service struct {
	bus        *bus.Bus
	listener   net.Listener
	server     *http.Server
	outlet     *outlet.Handler
	dialIn     *dialin.Handler
	endStreams context.CancelFunc
	serving    atomic.Bool
}

// New checks cfg, and starts nothing.
func New(cfg Config) (*Service, error) {
	public, err := url.Parse(cfg.PublicURL)
	if err != nil || public.Host == "" || public.Scheme != "http" && public.Scheme != "https" {
		return nil, errors.New("the public URL must look like https://queqiao.example.com")
	}
	if cfg.Bus == nil || cfg.Listener == nil || cfg.Registry == nil || cfg.Health == nil {
		return nil, errors.New("the api role needs a bus, a listener, a registry and a health handler")
	}
	cfg.Log = cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	cfg.Registry = proxyConn{cfg.Registry, cfg.Credential}
	s := &Service{bus: cfg.Bus, listener: cfg.Listener}
	mux, err := s.mount(cfg)
	if err != nil {
		return nil, err
	}
	s.server = &http.Server{
		Handler:           &edge{next: upload.Meter(mux), public: public, onLoopback: isLoopback(cfg.Listener.Addr())},
		ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
		ErrorLog: slog.NewLogLogger(cfg.Log.Handler(), slog.LevelWarn),
	}
	limit.HTTPConnections(s.server, maxConnections)
	return s, nil
}

func (s *Service) mount(cfg Config) (*http.ServeMux, error) {
	restAPI, err := rest.New(cfg.Registry)
	if err != nil {
		return nil, err
	}
	pages, err := console.New(console.Config{Registry: cfg.Registry, PublicURL: cfg.PublicURL, Log: cfg.Log})
	if err != nil {
		return nil, err
	}
	streams, endStreams := context.WithCancel(context.Background())
	s.endStreams = endStreams
	s.outlet, err = outlet.New(outlet.Config{
		Log: cfg.Log, Bus: cfg.Bus, Metrics: cfg.Metrics, Registry: cfg.Registry, Origins: cfg.OutletOrigins, Draining: streams,
	})
	if err != nil {
		return nil, err
	}
	s.dialIn = dialin.New(dialin.Config{Log: cfg.Log, Bus: cfg.Bus, Registry: cfg.Registry, Credential: cfg.Credential, Starting: cfg.Starting})

	mux := http.NewServeMux()
	mux.Handle("/healthz", cfg.Health)
	mux.Handle("/readyz", cfg.Health)
	mux.Handle(rest.Pattern, restAPI)
	mux.Handle(rest.StreamPattern, endingWith(streams, restAPI))
	mux.Handle(oauthclient.Pattern, oauthclient.New(cfg.PublicURL))
	mux.Handle(outlet.Pattern, s.outlet)
	mux.Handle("/.well-known/", http.NotFoundHandler()) // MCP clients look for OAuth here, and must not get the sign-in page
	mux.Handle(dialrelay.Path, s.dialIn)
	mux.Handle("/events/", endingWith(streams, pages))
	mux.Handle("/", pages)
	return mux, nil
}

// Run serves until ctx ends, and then lets requests finish for as long as a runner lets calls.
func (s *Service) Run(ctx context.Context) error {
	g, ctx := errgroup.WithContext(ctx)
	working, stopWork := context.WithCancel(context.WithoutCancel(ctx)) // until the last request is answered
	g.Go(func() error { return s.outlet.Run(working) })
	g.Go(func() error { return s.dialIn.Run(ctx) })
	g.Go(func() error {
		return s.bus.Announce(ctx, s.describe)
	})
	g.Go(func() error {
		if err := s.server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
			return fmt.Errorf("serve HTTP: %w", err)
		}
		return nil
	})
	s.serving.Store(true)
	<-ctx.Done()
	s.serving.Store(false)
	s.drain()
	stopWork()
	return g.Wait()
}

func (s *Service) describe() *v1.Node {
	return &v1.Node{Role: "api", Ready: s.Ready() == nil, CallsInFlight: int32(s.outlet.InFlight())}
}

func (s *Service) drain() {
	s.endStreams()
	ctx, cancel := context.WithTimeout(context.Background(), bus.DrainTimeout)
	defer cancel()
	if s.server.Shutdown(ctx) != nil {
		_ = s.server.Close() // its only error is the listener's, which is closed already
	}
}

// Ready fails until Run serves, once it drains, and while NATS is out of reach.
func (s *Service) Ready() error {
	if !s.serving.Load() {
		return errors.New("not serving")
	}
	return s.bus.Ready()
}
