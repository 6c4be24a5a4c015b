package lease

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"queqiao/pkg/backoff"
	"queqiao/pkg/bus"
)

const (
	bucketName    = "qq_leases"
	gatewayPrefix = "gateway."
	shardPrefix   = "shard."
	// moveInterval is how often sockets are looked at while shards move.
	moveInterval = 20 * time.Millisecond
)

var (
	errLeft   = errors.New("every shard is handed over")
	errSilent = errors.New("heartbeats do not come back")
)

// A watch is one unbroken view of the bucket.
type watch struct {
	*Keeper
	ctx    context.Context
	bucket jetstream.KeyValue
	opened time.Duration
	// settled is when a missing lease may be taken.
	settled time.Duration
	// current is set once a heartbeat sent after opening has come back: all before it has been seen.
	current bool
	// moving is set while some shard needs another look before the next heartbeat.
	moving bool
	// inTransit counts the sockets that we have closed and their heirs have not yet dialled.
	inTransit int
}

// beat needs no acknowledgement, because the watch shows which heartbeats were stored.
func (k *Keeper) beat(ctx context.Context) {
	for lastRan := time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(backoff.UntilTick(k.Timing.Beat)):
		case <-k.beatNow:
		}
		now := time.Now()
		k.notePause(lastRan, now)
		lastRan = now
		if k.Watches() > 0 && !k.silenced.Load() && k.Bus.Connected() == nil {
			value, _ := json.Marshal(heartbeat{Sent: now.Sub(k.origin), Leaving: k.leaving.Load()})
			_ = k.Bus.Conn().Publish("$KV."+bucketName+"."+gatewayPrefix+k.id, value)
		}
	}
}

func (k *Keeper) requestBeat() {
	select {
	case k.beatNow <- struct{}{}:
	default:
	}
}

// follow opens the bucket, creating it if need be, and acts on it until contact is lost.
func (k *Keeper) follow(ctx context.Context) error {
	if err := k.Bus.Connected(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(k.Timing.Term, func() { cancel(errSilent) })
	defer silence.Stop()

	bucket, err := k.Bus.OpenBucket(ctx, bus.Leases)
	if err != nil {
		return fmt.Errorf("open bucket %s: %w", bucketName, err)
	}
	watcher, err := bucket.WatchAll(ctx)
	if err != nil {
		return fmt.Errorf("watch bucket %s: %w", bucketName, err)
	}
	go func() { // the watcher blocks on its channel, even after it has been told to stop
		<-ctx.Done()
		for range watcher.Updates() {
		}
	}()
	silence.Reset(k.Timing.Term)
	return k.newWatch(ctx, bucket).run(watcher.Updates(), silence)
}

func (k *Keeper) newWatch(ctx context.Context, bucket jetstream.KeyValue) *watch {
	w := &watch{Keeper: k, ctx: ctx, bucket: bucket, opened: k.now()}
	if first := k.watches.Add(1) == 1; !first || !k.FreshNATS {
		w.settled = w.opened + k.Timing.Settle
	}
	k.members.excusedUntil = w.opened
	for i := range k.shards {
		k.shards[i].revision, k.shards[i].awaitUntil = 0, 0
	}
	k.requestBeat()
	return w
}

func (w *watch) run(updates <-chan jetstream.KeyValueEntry, silence *time.Timer) error {
	var again <-chan time.Time
	for {
		select {
		case <-w.ctx.Done():
			return context.Cause(w.ctx)
		case <-again:
			again = nil
			w.stepAll()
		case entry, open := <-updates:
			if !open || w.ctx.Err() != nil {
				return errSilent
			}
			if entry != nil && w.apply(entry) {
				silence.Reset(w.Timing.Term)
				w.stepAll()
			}
		}
		if w.leaving.Load() && w.current && w.holdsNothing() {
			w.sayGoodbye()
			return errLeft
		}
		if w.moving && again == nil {
			again = time.After(moveInterval)
		}
	}
}

// apply takes in one change, and reports whether it renewed our leases.
func (w *watch) apply(entry jetstream.KeyValueEntry) (renewed bool) {
	if name, ok := strings.CutPrefix(entry.Key(), shardPrefix); ok {
		if i, err := strconv.Atoi(name); err == nil && i >= 0 && i < Shards {
			s := &w.shards[i]
			s.record, s.revision, s.awaitUntil = record{}, entry.Revision(), 0
			_ = json.Unmarshal(entry.Value(), &s.record) // a deleted or unreadable lease is a free one
			w.step(i)
		}
		return false
	}
	id, ok := strings.CutPrefix(entry.Key(), gatewayPrefix)
	var beat heartbeat
	if !ok || json.Unmarshal(entry.Value(), &beat) != nil {
		w.members.markGone(id)
		return false
	}
	w.members.hear(id, beat, entry.Revision(), w.now())
	if id != w.id || beat.Sent < w.opened {
		return false
	}
	if !w.current {
		w.current = true
		for i := range w.shards {
			w.dropIfTaken(i) // before the leases count as valid, so that no call starts on a lost socket
		}
	}
	w.validUntil.Store(int64(beat.Sent + w.Timing.Term))
	late, died := w.members.advance(beat.Sent)
	for _, id := range late {
		m := w.members.byID[id]
		w.writes.Go(func() {
			asking, cancel := context.WithTimeout(w.ctx, w.Timing.Term/2)
			defer cancel()
			if w.Bus.Disconnected(asking, id) {
				m.disconnected.Store(true)
			}
		})
	}
	for _, dead := range died {
		w.Log.Warn("a gateway has stopped answering; taking over its shards", "gateway", dead)
		last := jetstream.LastRevision(w.members.byID[dead].revision)
		w.writes.Go(func() { _ = w.bucket.Delete(w.ctx, gatewayPrefix+dead, last) }) // every survivor tries
	}
	return true
}

// sayGoodbye is a courtesy: without it, the others find out within a term.
func (w *watch) sayGoodbye() {
	w.silenced.Store(true)
	_ = w.bucket.Delete(w.ctx, gatewayPrefix+w.id)
	_ = w.bucket.PurgeDeletes(w.ctx)
}
