// Package ticket keeps, in a NATS bucket that every replica reads, what a voice agent comes back
// for: the result of a slow call, the rest of a long result, and confirmation codes.
//
// Nothing in the bucket can be read, or even found, without the ticket and its endpoint's id:
// keys are hashes of both, and values are encrypted with a key derived from both.
package ticket

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/singleflight"

	"queqiao/pkg/bus"
	"queqiao/pkg/cause"
)

const (
	// Lifetime is how long anything is kept: longer than a conversation, and short for private speech.
	Lifetime = bus.TicketLifetime

	// storeTimeout bounds one use of the bucket, which takes milliseconds unless NATS is away.
	storeTimeout = 5 * time.Second
)

// Unavailable is the failure of a bucket that is out of reach or full.
var Unavailable = &cause.Kind{
	Code: "tickets_unavailable",
	EN:   "The bridge cannot reach its store of tickets and codes just now. Try again in a moment.",
	ZH:   "鹊桥暂时无法访问凭条和确认码的存储，请稍后重试。",
}

// An Owner is the endpoint that a ticket or code belongs to.
type Owner struct {
	TenantID, EndpointID string
	// Trusted tenants may keep more.
	Trusted bool
}

// ownerOf returns the owner of a call's tickets.
func ownerOf(call bus.Call) Owner { return Owner{call.TenantID, call.EndpointID, call.Trusted} }

// A Store is safe for concurrent use. Its errors are causes.
type Store struct {
	bus       *bus.Bus
	log       *slog.Logger
	declaring singleflight.Group

	mu         sync.Mutex // guards the fields below; never held across I/O
	bucket     jetstream.KeyValue
	reconnects uint64
	claims     map[account][]*claim // has an account while settle runs for it
}

// NewStore returns a store that creates its bucket when it is first needed.
func NewStore(b *bus.Bus, log *slog.Logger) *Store {
	return &Store{bus: b, log: log, claims: map[account][]*claim{}}
}

// use runs work on the bucket, and turns any error that is not a cause into Unavailable.
func (s *Store) use(ctx context.Context, work func(context.Context, jetstream.KeyValue) error) error {
	limited, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	bucket, err := s.open(limited)
	if err == nil {
		err = work(limited, bucket)
	}
	if _, known := errors.AsType[*cause.Error](err); known || err == nil {
		return err
	}
	if ctx.Err() == nil {
		s.log.Warn("ticket store failed", "err", err)
	}
	if !errors.Is(ctx.Err(), context.Canceled) {
		s.mu.Lock()
		s.bucket = nil
		s.mu.Unlock()
	}
	return Unavailable.New()
}

// open declares the bucket again after a reconnect or a failure, since NATS may have lost it.
func (s *Store) open(ctx context.Context) (jetstream.KeyValue, error) {
	if err := s.bus.Connected(); err != nil {
		return nil, err
	}
	reconnects := s.bus.Conn().Stats().Reconnects
	s.mu.Lock()
	bucket, current := s.bucket, s.reconnects == reconnects
	s.mu.Unlock()
	if bucket != nil && current {
		return bucket, nil
	}
	select {
	case declared := <-s.declaring.DoChan("", func() (any, error) { return s.declare(reconnects) }):
		bucket, _ = declared.Val.(jetstream.KeyValue)
		return bucket, declared.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *Store) declare(reconnects uint64) (jetstream.KeyValue, error) {
	ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
	defer cancel()
	bucket, err := s.bus.OpenBucket(ctx, bus.Tickets)
	for errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil { // a request sent during an election is never answered
		bucket, err = s.bus.OpenBucket(ctx, bus.Tickets)
	}
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bucket, s.reconnects = bucket, reconnects
	return bucket, nil
}

// get returns nil for a key that does not exist.
func get(ctx context.Context, bucket jetstream.KeyValue, key string) (jetstream.KeyValueEntry, error) {
	entry, err := bucket.Get(ctx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil, nil
	}
	return entry, err
}

// lostRace reports a compare-and-set that another writer won.
func lostRace(err error) bool {
	return errors.Is(err, jetstream.ErrKeyExists) || errors.Is(err, jetstream.ErrKeyRevisionMismatch)
}
