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
	missed    int           // our own heartbeats since then, which an outage of ours pauses but does not reset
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
	m.revision, m.heard, m.missed, m.leaving, m.dead = revision, now, 0, beat.Leaving, false
	m.disconnected.Store(false)
}

// advance moves the clock to a heartbeat of our own, and returns who is late by then, and who has died.
func (ms *members) advance(sent time.Duration) (late, died []string) {
	if ms.clock > 0 && sent-ms.clock > ms.timing.Term/2 {
		ms.excusedUntil = sent + ms.timing.Term/2
	}
	ms.clock = max(ms.clock, sent)
	for id, m := range ms.byID {
		m.missed++
		stalled := time.Duration(m.missed)*ms.timing.Beat > ms.timing.Stall
		switch silence := ms.silenceSince(m.heard); {
		case m.dead && ms.clock > m.heard+forgetAfter:
			delete(ms.byID, id)
		case m.dead:
		case silence > ms.timing.Term && (stalled || m.disconnected.Load()):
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

// choose returns the gateway that should own a shard, or "" if there is none.
func (ms *members) choose(shard int) string {
	return ms.chooseAmong(shard, func(string, *member) bool { return true })
}

// heir is choose for a shard whose sockets are open. It passes over a gateway that may not dial them, if there is another.
func (ms *members) heir(shard int, leaving bool) string {
	if heir := ms.chooseAmong(shard, func(id string, m *member) bool {
		return id == ms.self || ms.silenceSince(m.heard) <= ms.timing.Term && (leaving || ms.clock >= m.restUntil)
	}); heir != "" {
		return heir
	}
	return ms.choose(shard)
}

// chooseAmong hashes by rendezvous, so a gateway that joins or leaves moves no shards but its own.
func (ms *members) chooseAmong(shard int, fit func(id string, m *member) bool) string {
	var chosen string
	var best uint64
	for id, m := range ms.byID {
		if m.dead || m.leaving || !fit(id, m) {
			continue
		}
		if score := rand.NewPCG(m.seed, uint64(shard)).Uint64(); score >= best {
			chosen, best = id, score
		}
	}
	return chosen
}
