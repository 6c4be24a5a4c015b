// Package feed tells each registry replica what changed in the database, whichever replica
// changed it. Notices carry ids only: a watcher loads the rows as they are by then.
package feed

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"queqiao/pkg/backoff"
	"queqiao/services/registry/store"
)

const (
	// pingAfter is the longest that a connection goes untested while nothing changes.
	pingAfter = time.Second
	// quietLimit is how long the database may take to answer a ping or a new connection.
	quietLimit = 5 * time.Second
)

// A Topic is a kind of change. The triggers in the migrations announce them.
type Topic string

const (
	// Endpoint means that an endpoint, one of its bindings or what it takes from its tenant changed.
	Endpoint Topic = "endpoint"
	// EndpointStatus means that a gateway reported on an endpoint.
	EndpointStatus Topic = "endpoint_status"
	// Server means that a server, its tools, its listing or its tenant changed.
	Server Topic = "server"
	// ServerStatus means that a server's health or number of bindings may have changed.
	ServerStatus Topic = "server_status"
	// Group means that a group, or the names in one of its revisions, changed.
	Group Topic = "group"
	// Channel means that an alert channel changed, or that a delivery to it ended.
	Channel Topic = "channel"
	// Schedule means that a schedule was made, moved or deleted, or that its call ended.
	Schedule Topic = "schedule"
	// DiscoveryDue means that a server should be discovered now.
	DiscoveryDue Topic = "discovery_due"
)

// A Feed passes PostgreSQL's notices on to watches.
type Feed struct {
	// SetSilent is told whether the database has stopped answering. Set it before Run.
	SetSilent func(bool)

	config    *pgx.ConnConfig
	log       *slog.Logger
	listening atomic.Bool // written under mu

	mu      sync.Mutex
	watches map[string]map[*Watch]struct{} // by tenant; "" for those that watch all
	up      chan struct{}                  // closed while listening
}

// New returns a feed that opens a connection of its own with config.
func New(config *pgx.ConnConfig, log *slog.Logger) *Feed {
	config = config.Copy()
	config.RuntimeParams["application_name"] = "queqiao feed"
	return &Feed{config: config, log: log, watches: map[string]map[*Watch]struct{}{}, up: make(chan struct{})}
}

// Run listens until ctx ends. Each lost connection ends every watch, since notices may be lost with it.
func (f *Feed) Run(ctx context.Context) error {
	retry := backoff.Policy{Min: 100 * time.Millisecond, Max: 2 * time.Second}
	retry.Loop(ctx, f.listen, func(err error) {
		f.log.Debug("cannot follow the database", "err", err)
		f.SetSilent(pgconn.Timeout(err) || errors.Is(err, context.DeadlineExceeded))
	})
	return nil
}

// Ready returns an error while the database is out of reach.
func (f *Feed) Ready() error {
	if !f.listening.Load() {
		return store.Unavailable.New()
	}
	return nil
}

// Listening returns a channel that is closed once the feed is listening.
func (f *Feed) Listening() <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.up
}

func (f *Feed) listen(ctx context.Context) error {
	opening, cancel := context.WithTimeout(ctx, quietLimit)
	defer cancel()
	conn, err := pgx.ConnectConfig(opening, f.config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(opening, "LISTEN queqiao_changes"); err != nil {
		return err
	}
	f.SetSilent(false)
	f.open()
	defer f.shut()
	for err == nil {
		err = f.relayNext(ctx, conn)
	}
	if ctx.Err() == nil {
		f.log.Warn("lost the database; calls go on, but changes must wait", "err", err)
	}
	return err
}

func (f *Feed) relayNext(ctx context.Context, conn *pgx.Conn) error {
	waiting, cancel := context.WithTimeout(ctx, backoff.UntilTick(pingAfter))
	defer cancel()
	notice, err := conn.WaitForNotification(waiting)
	if pgconn.Timeout(err) {
		pinging, cancel := context.WithTimeout(ctx, quietLimit)
		defer cancel()
		return conn.Ping(pinging)
	}
	if err != nil {
		return err
	}
	parts := strings.Fields(notice.Payload)
	if len(parts) != 3 {
		return fmt.Errorf("malformed notice %q", notice.Payload)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, tenantID := range []string{"", parts[1]} {
		for w := range f.watches[tenantID] {
			w.mark(Topic(parts[0]), parts[2])
		}
	}
	return nil
}

func (f *Feed) open() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.listening.Store(true)
	close(f.up)
}

func (f *Feed) shut() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.listening.Store(false)
	f.up = make(chan struct{})
	for _, watches := range f.watches {
		for w := range watches {
			close(w.gap)
		}
	}
	clear(f.watches)
}
