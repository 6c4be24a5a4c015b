// Package bus is all that Queqiao's roles say to each other over NATS: calls and their
// replies, discovery jobs, events for the registry, and who is running.
//
// A call waits in a JetStream work queue until a runner takes it. Before the runner starts the
// tool, it asks the caller for a start permit, which the caller grants once. That makes every
// other step safe to repeat: a call that nobody has claimed is simply published again.
// A large result waits in its runner until the caller fetches it.
package bus

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"
)

// Config describes one role's place on the bus.
type Config struct {
	// Conn is closed by its owner, after everything that runs on the Bus has returned.
	Conn *nats.Conn
	// Replicas is the number of copies of each stream and bucket. Default 1.
	Replicas int
	// Streams are those that KeepStreams looks after, and that Ready needs.
	Streams []Stream
	// Guest is for a runner that may use its pool's queue and nothing else. It declares no stream, since whoever
	// can change one can have all of it copied to them, and it parks no reply, since tickets are not kept by pool.
	Guest bool
	// Metrics may be nil. Buses that share a registry need a label that tells them apart.
	Metrics prometheus.Registerer
	// Tracer is nil when tracing is off.
	Tracer trace.Tracer
	Log    *slog.Logger
}

// A Bus is one role's handle on NATS.
type Bus struct {
	id       string
	conn     *nats.Conn
	js       jetstream.JetStream
	replicas int
	guest    bool
	streams  []Stream
	declared sync.Map // the names of the streams and consumers that have been given their configuration
	troubles troubles
	fetches  *fetchQueue
	metrics  *metrics
	tracer   trace.Tracer
	log      *slog.Logger
}

// New returns a Bus with an id of its own. It sends nothing.
func New(cfg Config) (*Bus, error) {
	js, err := jetstream.New(cfg.Conn)
	if err != nil {
		return nil, fmt.Errorf("open JetStream: %w", err)
	}
	if cfg.Log == nil {
		cfg.Log = slog.New(slog.DiscardHandler)
	}
	unchecked := map[string]trouble{}
	for _, s := range cfg.Streams {
		unchecked[s.Name()] = trouble{err: errors.New("it has not been checked yet")}
	}
	return &Bus{
		id:       newID(),
		conn:     cfg.Conn,
		js:       js,
		replicas: max(cfg.Replicas, 1),
		guest:    cfg.Guest,
		streams:  cfg.Streams,
		troubles: troubles{byName: unchecked},
		fetches:  newFetchQueue(newCapacity(memoryLimit()).process.bytes),
		metrics:  newMetrics(cfg.Metrics),
		tracer:   cfg.Tracer,
		log:      cfg.Log,
	}, nil
}

// newID returns 60 random bits that are safe in a subject.
func newID() string { return rand.Text()[:12] }

// ID names this role instance. It is new at each start, and safe in a subject or a key.
func (b *Bus) ID() string { return b.id }

// Conn returns the NATS connection.
func (b *Bus) Conn() *nats.Conn { return b.conn }

// JetStream returns the JetStream API on Conn.
func (b *Bus) JetStream() jetstream.JetStream { return b.js }

// Ready fails while NATS is out of reach, or a stream or queue of this role has not worked for a few seconds.
func (b *Bus) Ready() error { return cmp.Or(b.Connected(), b.troubles.lasting()) }

// Connected fails while NATS is out of reach.
func (b *Bus) Connected() error {
	if !b.conn.IsConnected() {
		return errors.New("not connected to NATS")
	}
	return nil
}

// send publishes a message whose loss the protocol repairs, so a failure is only logged.
func (b *Bus) send(msg *nats.Msg) {
	if err := b.conn.PublishMsg(msg); err != nil {
		b.log.Debug("message not sent", "subject", msg.Subject, "err", err)
	}
}

// unsubscribe ends a subscription. It fails only when the connection has closed, which ends it too.
func unsubscribe(sub *nats.Subscription) { _ = sub.Unsubscribe() }
