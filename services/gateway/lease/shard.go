package lease

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"time"
)

const (
	// closeWait is how long a moving shard waits for its sockets. Those that are still busy
	// then follow one by one, so that a slow call keeps no other endpoint away.
	closeWait = 150 * time.Millisecond
	// maxInTransit is how many sockets a gateway may close ahead of their heirs' dialling. More would only
	// queue, and slow the peers until requests crossed the closes.
	maxInTransit = 64
	// transitTimeout keeps hosts that do not answer from holding a move up.
	transitTimeout = 5 * time.Second
	// LeaveWithin is how long a leaving gateway may take to release its shards, however slowly they are dialled.
	// Only a shard on which an earlier owner still has a call stays longer.
	LeaveWithin = 15 * time.Second
)

// A record is the value of a shard's key.
type record struct {
	// Owner is empty for a free shard.
	Owner  string `json:"owner"`
	Seized bool   `json:"seized,omitempty"`
	// Arriving is set by the last owner, and cleared by the new one once it has dialled. That paces a move.
	Arriving bool `json:"arriving,omitempty"`
	// From is an earlier owner that still has the Busy sockets open. It keeps the list up to date.
	From string   `json:"from,omitempty"`
	Busy []string `json:"busy,omitempty"`
}

type phase int

const (
	idle      phase = iota
	serving         // the Holder serves it
	releasing       // its sockets are closing, and the lease is still ours
)

type shard struct {
	record
	revision   uint64        // 0 while the bucket has no such key
	awaitUntil time.Duration // a write of ours is under way, and the watch should show it by then

	phase      phase
	busy       []string // as last told to the Holder
	releasedAt time.Duration
	inTransit  int // its sockets, until the heir has dialled them
}

func (w *watch) stepAll() {
	w.moving, w.inTransit = false, 0
	for i := range w.shards {
		s := &w.shards[i]
		if s.phase != releasing && !s.Arriving || w.now() > s.releasedAt+transitTimeout {
			s.inTransit = 0
		}
		w.inTransit += s.inTransit
	}
	for i := range w.shards {
		w.step(i)
	}
}

// step takes a shard one step towards its rightful owner.
func (w *watch) step(i int) {
	s := &w.shards[i]
	if !w.current {
		return
	}
	w.dropIfTaken(i)
	if !w.Valid() || w.now() < s.awaitUntil {
		return
	}
	switch {
	case s.revision == 0 && s.phase != idle: // NATS has lost the lease, and we have the sockets
		w.write(i, s.record)
	case s.revision == 0:
		if w.now() >= w.settled && w.members.choose(i) == w.id {
			w.write(i, record{Owner: w.id})
		}
	case s.phase == releasing:
		w.handOver(i)
	case s.From == w.id && !w.busyListIsTrue(i):
		w.write(i, w.withClosing(i, s.record))
	case s.Owner == w.id:
		w.keep(i)
	case !w.members.alive(s.Owner) && w.members.choose(i) == w.id:
		w.write(i, record{Owner: w.id, Seized: s.Owner != "", From: s.From, Busy: s.Busy})
	}
}

// dropIfTaken ends our part in a shard whose lease is another's.
func (w *watch) dropIfTaken(i int) {
	s := &w.shards[i]
	if s.revision != 0 && s.Owner != w.id && s.phase != idle {
		if s.phase == serving || s.Seized {
			w.release(i, Lost)
		}
		s.phase = idle
	}
}

func (w *watch) busyListIsTrue(i int) bool {
	w.moving = true
	return len(w.Holder.Closing(i)) == len(w.shards[i].Busy)
}

func (w *watch) withClosing(i int, r record) record {
	r.From, r.Busy = "", w.Holder.Closing(i)
	if len(r.Busy) > 0 {
		r.From = w.id
	}
	return r
}

// keep serves a shard whose lease is ours, until it should be another's.
func (w *watch) keep(i int) {
	s := &w.shards[i]
	if s.phase == idle && w.now() > w.members.clock+w.Timing.Term/2 {
		return // starting many large shards takes long, and heartbeats are waiting to be read
	}
	terms := Terms{Seized: s.phase == idle && s.Seized}
	if s.From != "" && s.From != w.id {
		if w.members.alive(s.From) {
			terms.Busy = s.Busy
		} else {
			terms.Seized = true
		}
	}
	if s.phase != serving || !slices.Equal(terms.Busy, s.busy) {
		w.serve(i, terms)
	}
	heir := w.heir(i)
	switch {
	case s.Arriving && w.Holder.Dialled(i):
		arrived := s.record
		arrived.Arriving = false
		w.write(i, arrived)
	case heir == w.id || len(s.busy) > 0:
		w.moving = w.moving || s.Arriving
	case heir == "":
		w.release(i, Stopping)
		w.handOver(i)
	case w.inTransit < maxInTransit || w.overdue(i):
		s.inTransit = w.release(i, Moving)
		w.inTransit += s.inTransit
		w.handOver(i)
	default:
		w.moving = true
	}
}

// overdue spreads the shards' last moments over LeaveWithin.
func (k *Keeper) overdue(i int) bool {
	return k.leaving.Load() && k.now() > time.Duration(k.leftAt.Load())+LeaveWithin*time.Duration(i+1)/Shards
}

func (w *watch) heir(i int) string { return w.members.heir(i, w.leaving.Load()) }

func (w *watch) handOver(i int) {
	s := &w.shards[i]
	next := w.withClosing(i, record{Owner: w.heir(i), Arriving: s.inTransit > 0})
	switch {
	case next.Owner == w.id: // the heir has gone
		w.serve(i, Terms{})
	case len(next.Busy) == 0 || w.now() > s.releasedAt+closeWait:
		w.write(i, next)
	default:
		w.moving = true
	}
}

// write proposes a record. Only the watch says whether it was accepted.
func (w *watch) write(i int, r record) {
	s := &w.shards[i]
	s.awaitUntil = w.now() + w.Timing.Term/2
	value, _ := json.Marshal(r)
	revision := s.revision
	w.writes.Go(func() {
		ctx, cancel := context.WithTimeout(w.ctx, w.Timing.Term)
		defer cancel()
		if _, err := w.bucket.Update(ctx, shardPrefix+strconv.Itoa(i), value, revision); err != nil {
			w.Log.Debug("lease not written", "shard", i, "err", err)
		}
	})
}

func (k *Keeper) serve(i int, terms Terms) {
	s := &k.shards[i]
	if s.phase != serving {
		k.serving.Add(1)
	}
	s.phase, s.busy = serving, terms.Busy
	k.Holder.Serve(i, terms)
}

func (k *Keeper) release(i int, reason Reason) (sockets int) {
	s := &k.shards[i]
	if s.phase == serving {
		k.serving.Add(-1)
	}
	s.phase, s.releasedAt = releasing, k.now()
	return k.Holder.Release(i, reason)
}

func (k *Keeper) releaseAll(reason Reason) {
	for i := range k.shards {
		if k.shards[i].phase != idle {
			k.release(i, reason)
			k.shards[i].phase = idle
		}
	}
}

func (k *Keeper) holdsNothing() bool {
	if self := k.members.byID[k.id]; !self.leaving {
		return false // the others do not know yet, and may hand us more
	}
	for i := range k.shards {
		s := &k.shards[i]
		if s.phase != idle || s.revision != 0 && (s.Owner == k.id || s.From == k.id) {
			return false
		}
	}
	return true
}
