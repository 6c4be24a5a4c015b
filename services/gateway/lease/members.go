package lease

import (
	"crypto/sha256"
	"encoding/binary"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

// forgetAfter bounds the memory of dead gateways.
const forgetAfter = 10 * time.Minute

// A heartbeat is the value of a gateway's key.
type heartbeat struct {
	// Sent is by the sender's clock, and means something to the sender alone.
	Sent    time.Duration `json:"sent"`
	Leaving bool          `json:"leaving,omitempty"`
}

type member struct {
	seed      uint64
	revision  uint64
	heard     time.Duration
	restUntil time.Duration // it is not given shards before this, unless their owner is leaving
	leaving   bool
	dead      bool
	// disconnected is set when NATS has said, since its last heartbeat, that it has no connection.
	disconnected atomic.Bool
}

// members is one gateway's view of who is running, itself included.
type members struct {
	self   string
	timing Timing
	byID   map[string]*member
	// clock is when the latest of our own heartbeats to have come back was sent.
	clock time.Duration
	// excusedUntil counts as a heartbeat from everyone: after an outage, others need time to reconnect.
	excusedUntil time.Duration
}

func (ms *members) hear(id string, beat heartbeat, revision uint64, now time.Duration) {
	m := ms.byID[id]
	if m == nil {
		sum := sha256.Sum256([]byte(id))
		m = &member{seed: binary.BigEndian.Uint64(sum[:]), restUntil: now + ms.timing.Beat}
		ms.byID[id] = m
	}
	if m.dead {
		m.restUntil = now + ms.timing.Rest
	}
	m.revision, m.heard, m.leaving, m.dead = revision, now, beat.Leaving, false
	m.disconnected.Store(false)
}

// advance moves the clock to a heartbeat of our own, and returns who is late by then, and who has died.
func (ms *members) advance(sent time.Duration) (late, died []string) {
	if ms.clock > 0 && sent-ms.clock > ms.timing.Term/2 {
		ms.excusedUntil = sent + ms.timing.Term/2
	}
	ms.clock = max(ms.clock, sent)
	for id, m := range ms.byID {
		switch silence := ms.silenceSince(m.heard); {
		case m.dead && ms.clock > m.heard+forgetAfter:
			delete(ms.byID, id)
		case m.dead:
		case silence > ms.timing.Stall || silence > ms.timing.Term && m.disconnected.Load():
			m.dead = true
			died = append(died, id)
		case silence > ms.timing.Term/2:
			late = append(late, id)
		}
	}
	return late, died
}

func (ms *members) silenceSince(heard time.Duration) time.Duration {
	return ms.clock - max(heard, ms.excusedUntil)
}

func (ms *members) markGone(id string) {
	if m := ms.byID[id]; m != nil && id != ms.self {
		m.dead = true
	}
}

// alive gives a gateway that was never heard from one term to be heard.
func (ms *members) alive(id string) bool {
	if m := ms.byID[id]; m != nil {
		return !m.dead
	}
	return id != "" && ms.silenceSince(0) <= ms.timing.Term
}

// choose returns the gateway that should own a shard, or "" if there is none. It hashes by
// rendezvous, so a gateway that joins or leaves moves no shards but its own.
func (ms *members) choose(shard int, skipResting bool) string {
	var chosen string
	var best uint64
	for id, m := range ms.byID {
		if m.dead || m.leaving || skipResting && id != ms.self && ms.clock < m.restUntil {
			continue
		}
		if score := rand.NewPCG(m.seed, uint64(shard)).Uint64(); score >= best {
			chosen, best = id, score
		}
	}
	return chosen
}
