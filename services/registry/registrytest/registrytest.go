// Package registrytest runs registries on a real PostgreSQL and a real NATS, for tests.
package registrytest

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"google.golang.org/grpc"

	"queqiao/internal/natstest"
	"queqiao/internal/pgtest"
	"queqiao/pkg/backoff"
	"queqiao/pkg/bus"
	"queqiao/pkg/rpc"
	"queqiao/services/registry"
	"queqiao/services/registry/access"
	"queqiao/services/registry/store"
)

// Patience bounds every wait. It is far above what any step needs, even on a loaded machine.
const Patience = time.Minute

// The credentials that each test registry accepts.
const (
	GatewayToken    = "gateway-token-for-registry-tests-0000"
	ToolrunnerToken = "toolrunner-token-for-registry-tests-0"
	OperatorToken   = "operator-token-for-registry-tests-000"
)

// A Registry is one running replica.
type Registry struct {
	DB   *pgxpool.Pool
	NATS *natstest.Server
	// Log holds what it has logged, at every level.
	Log *Log
	// Stop stops it, and waits for that.
	Stop    func()
	address string
}

// Start runs a registry on a fresh database until the test ends.
func Start(t testing.TB, adjust ...func(*registry.Config)) *Registry {
	t.Helper()
	config, err := pgxpool.ParseConfig(pgtest.NewDB(t))
	if err != nil {
		t.Fatal(err)
	}
	pool, err := store.OpenPool(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(pool.Close)
	return (&Registry{DB: pool, NATS: natstest.NewServer(t)}).Replica(t, adjust...)
}

// Config returns the settings of a further replica.
func (r *Registry) Config(t testing.TB) registry.Config {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return registry.Config{
		Log: slog.New(slog.DiscardHandler), Bus: r.Bus(t), DB: r.DB, Listener: listener,
		SecretKey: bytes.Repeat([]byte("k"), 32), PublicURL: "http://127.0.0.1",
		GatewayPatience: time.Hour, // most tests run no gateway
		Credentials: access.Credentials{
			Gateway: []string{GatewayToken}, Toolrunner: []string{ToolrunnerToken}, Operator: []string{OperatorToken},
		},
	}
}

// Replica runs another registry on the same database and bus.
func (r *Registry) Replica(t testing.TB, adjust ...func(*registry.Config)) *Registry {
	t.Helper()
	cfg, log := r.Config(t), &Log{}
	cfg.Log = slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	for _, change := range adjust {
		change(&cfg)
	}
	service, err := registry.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the registry's log:\n%s", log)
		}
	})
	stop := Run(t, service.Run)
	Eventually(t, service.Ready)
	return &Registry{DB: r.DB, NATS: r.NATS, Log: log, Stop: stop, address: cfg.Listener.Addr().String()}
}

// Bus returns a place on the registry's bus, as another role has.
func (r *Registry) Bus(t testing.TB) *bus.Bus {
	t.Helper()
	b, err := bus.New(bus.Config{Conn: r.NATS.Connect(t), Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	return b
}

// Dial returns a connection that sends token.
func (r *Registry) Dial(t testing.TB, token string) *grpc.ClientConn {
	t.Helper()
	conn, err := rpc.Dial(r.address, nil, token)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

// Exec runs SQL.
func (r *Registry) Exec(t testing.TB, sql string, args ...any) {
	t.Helper()
	if _, err := r.DB.Exec(t.Context(), sql, args...); err != nil {
		t.Fatal(err)
	}
}

// Run runs a loop until the test ends or stop is called. An error fails the test.
func Run(t testing.TB, loop func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := loop(ctx); err != nil {
			t.Error(err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

// Eventually calls check until it returns nil. It is for states that announce no event.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	for err := check(); err != nil; err = check() {
		if !backoff.Sleep(ctx, 10*time.Millisecond) {
			t.Fatal(err)
		}
	}
}

// A Log collects lines, and is safe for concurrent use.
type Log struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *Log) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}
