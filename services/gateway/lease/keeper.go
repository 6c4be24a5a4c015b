// Package lease decides which gateway holds which endpoints' sockets.
//
// Endpoints hash into fixed shards. A NATS KV bucket names each shard's owner, and changes by
// compare-and-set alone. Each gateway writes one heartbeat key, which renews all of its leases.
//
// No two clocks are compared. A gateway reads the time from its own heartbeats as they come back
// through the bucket's watch, so while NATS is electing a leader, or this gateway is cut off or
// frozen, time stands still and nobody is declared dead.
package lease

import (
	"context"
	"errors"
	"hash/crc32"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"queqiao/pkg/backoff"
	"queqiao/pkg/bus"
)

// Shards is fixed for ever, since gateways of different versions must agree on it.
// It spreads endpoints over ten gateways to within about a seventh.
const Shards = 512

// ShardOf returns the shard of a key.
func ShardOf(key string) int { return int(crc32.ChecksumIEEE([]byte(key)) % Shards) }

// Timing holds the protocol's intervals. All gateways must use the same.
type Timing struct {
	// Beat is the time between heartbeats.
	Beat time.Duration
	// Term is how long a heartbeat renews a gateway's leases. After it, others take them if it has left NATS.
	Term time.Duration
	// Stall is when they take them anyway. One that is only slow would get slower by losing its sockets, and so would they.
	Stall time.Duration
	// Settle is how long a missing lease is left for its owner to write again.
	Settle time.Duration
	// Grace is how long sockets stay open without a renewal.
	Grace time.Duration
	// Rest is how long a gateway that was found dead must be back before it is given shards.
	Rest time.Duration
}

// DefaultTiming replaces a killed gateway in about two seconds, and outlasts a NATS election twice over.
var DefaultTiming = Timing{
	Beat: 250 * time.Millisecond, Term: 2 * time.Second, Stall: 6 * time.Second, Settle: 3 * time.Second,
	Grace: 20 * time.Second, Rest: 30 * time.Second,
}

// Terms are the conditions under which a shard is served.
type Terms struct {
	// Seized is set when the last owner did not close its sockets.
	Seized bool
	// Busy names the sockets that the last owner still has open. They must not be dialled yet.
	Busy []string
}

// A Reason says why a shard is no longer served.
type Reason int

const (
	// Moving means that another gateway takes over once the sockets have closed. Calls may finish.
	Moving Reason = iota
	// Stopping is like Moving, but no gateway is known to take over.
	Stopping
	// Lost means that another gateway may be dialling already.
	Lost
)

// A Holder holds the sockets. The Keeper calls it from one goroutine, and it must not block.
type Holder interface {
	// Serve starts serving a shard, or changes the terms.
	Serve(shard int, terms Terms)
	// Dialled reports whether most of a served shard's endpoints have been dialled, well or not.
	Dialled(shard int) bool
	// Release starts closing a shard's sockets, and returns how many there are.
	Release(shard int, reason Reason) int
	// Closing names a shard's released sockets that are still open.
	Closing(shard int) []string
}

// Config describes a Keeper.
type Config struct {
	Bus    *bus.Bus
	Log    *slog.Logger
	Holder Holder
	Timing Timing
	// FreshNATS promises that no gateway was using this NATS before now, so there is no need to settle.
	FreshNATS bool
}

// A Keeper takes, renews and hands over one gateway's leases.
type Keeper struct {
	Config
	id      string
	origin  time.Time // instants below are durations since this
	beatNow chan struct{}
	writes  sync.WaitGroup

	validUntil atomic.Int64
	lastPause  atomic.Pointer[pause]
	watches    atomic.Int64
	serving    atomic.Int32
	leaving    atomic.Bool
	leftAt     atomic.Int64 // when leaving was set
	silenced   atomic.Bool

	// Owned by Run's goroutine.
	members members
	shards  [Shards]shard
}

// New returns a Keeper that holds nothing yet.
func New(cfg Config) *Keeper {
	return &Keeper{
		Config: cfg, id: cfg.Bus.ID(), origin: time.Now(), beatNow: make(chan struct{}, 1),
		members: members{self: cfg.Bus.ID(), timing: cfg.Timing, byID: map[string]*member{}},
	}
}

// Valid reports whether the leases are certain to be ours, which dialling and starting a call require.
func (k *Keeper) Valid() bool { return k.now() < time.Duration(k.validUntil.Load()) }

// A pause is a time of more than a term in which this process did not run.
type pause struct{ from, to time.Time }

// notePause records a pause if the process last ran so long ago. Pauses that follow closely count as one.
func (k *Keeper) notePause(lastRan, now time.Time) {
	if now.Sub(lastRan) > k.Timing.Term {
		from, _ := k.EarliestSent(lastRan)
		k.lastPause.Store(&pause{from, now})
	}
}

// EarliestSent returns when a message that was read at the given time may have been sent. What is read within
// a term of a pause may have waited in its socket since the pause began. Ask only while Valid: by then the pause is known.
func (k *Keeper) EarliestSent(read time.Time) (sent time.Time, paused bool) {
	last := k.lastPause.Load()
	switch {
	case last == nil || read.Sub(last.to) > k.Timing.Term:
		return read, false
	case read.Before(last.from):
		return read, true
	}
	return last.from, true
}

// Watches counts the times that contact with the bucket was made. NATS may have lost anything in between.
func (k *Keeper) Watches() int64 { return k.watches.Load() }

// Serving returns the number of shards being served.
func (k *Keeper) Serving() int { return int(k.serving.Load()) }

// Leave starts handing every shard over. Run returns when that is done, or cannot be.
func (k *Keeper) Leave() {
	k.leftAt.Store(int64(k.now()))
	k.leaving.Store(true)
	k.requestBeat()
}

// Run keeps leases until ctx ends or the Keeper has left. It releases every shard before it returns.
func (k *Keeper) Run(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer k.writes.Wait()
	defer cancel()
	defer k.releaseAll(Stopping)
	k.writes.Go(func() { k.beat(ctx) })
	defer k.Bus.ShowConnected()()

	retry := backoff.Policy{Min: k.Timing.Beat / 4, Max: k.Timing.Beat}
	for failures := 0; !k.leaving.Load(); failures++ {
		renewed := k.validUntil.Load()
		err := k.follow(ctx)
		if errors.Is(err, errLeft) || ctx.Err() != nil {
			return
		}
		if k.validUntil.Load() != renewed {
			failures = 0
		}
		if failures == 0 {
			k.Log.Warn("shard leases cannot be renewed; open sockets stay for now", "err", err)
		}
		if k.Serving() > 0 && k.now() > k.members.clock+k.Timing.Grace {
			k.Log.Error("shard leases have lapsed; closing their sockets", "shards", k.Serving())
			k.releaseAll(Lost)
		}
		backoff.Sleep(ctx, retry.Delay(failures))
	}
}

func (k *Keeper) now() time.Duration { return time.Since(k.origin) }
