package bus

import (
	"maps"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// republishAfter is how long a call may go unclaimed before it is taken for lost.
	republishAfter = time.Second
	// startTimeout outlasts a NATS leader election, and leaves time to tell the agent.
	startTimeout = 15 * time.Second
	// deadlineGrace lets the runner's own, more exact account of a timeout arrive first.
	deadlineGrace = time.Second
	// checkTicks is how often runners are asked about calls that have run for as long: 1 s.
	checkTicks = 4
)

// A progress is how far runners have got through a pool's queue, as their claims show.
type progress struct {
	claimed time.Time // when one last came
	reached time.Time // when the newest call that was claimed had begun
}

func (q progress) moving(now time.Time) bool { return now.Sub(q.claimed) <= republishAfter }

// holds reports whether p is waiting its turn in a queue that moves. Copies would only make that longer,
// until runners did nothing but refuse them.
func (q progress) holds(p *Pending, now time.Time) bool {
	return q.moving(now) && p.sent.After(q.reached)
}

// QueueTime returns how long a pool's newest claimed call had waited, or zero if none was claimed lately.
func (c *Caller) QueueTime(pool string) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if q := c.queues[pool]; q.moving(time.Now()) && !q.reached.IsZero() {
		return q.claimed.Sub(q.reached)
	}
	return 0
}

// sweep repeats unclaimed calls and ends those whose time is up. It works with NATS down.
func (c *Caller) sweep() {
	connected := c.bus.conn.IsConnected()
	now := time.Now()
	var again, expired []*Pending
	c.mu.Lock()
	for _, p := range c.pending {
		switch {
		case p.started():
			if now.Sub(p.call.Deadline) > deadlineGrace {
				c.finish(p, failed(TimedOut, true))
				expired = append(expired, p)
			}
		case p.tooLate(now):
			c.finish(p, failed(NotStarted, false))
		case connected && now.Sub(p.sent) > republishAfter && !c.queues[p.call.Pool].holds(p, now):
			p.sent = now
			again = append(again, p)
		}
	}
	c.mu.Unlock()

	for _, p := range expired {
		c.stopTool(p.runner, p.id) // the runner's own deadline is later by the time spent queued
	}
	for _, p := range again {
		c.bus.metrics.republished.Inc()
		c.publish(p)
	}
	if connected {
		c.bus.signal(replySubject(c.id, kindEcho), signal{From: c.id})
	}
}

// receiveEcho ends the calls of runners and pools that have gone silent, and asks the others
// whether they still have their long calls, since a reply can be lost.
func (c *Caller) receiveEcho() {
	checks := map[string][]uint64{}
	longAgo := time.Now().Add(-checkTicks * tickInterval)
	c.mu.Lock()
	c.runners.tick()
	maps.DeleteFunc(c.queues, func(pool string, _ progress) bool { return c.runners.poolEmpty(pool) })
	for id, p := range c.pending {
		switch {
		case !p.started():
			if c.runners.poolEmpty(p.call.Pool) {
				c.finish(p, failed(NoRunner, false, p.call.Pool))
			}
		case c.runners.runnerGone(p.runner):
			c.finish(p, failed(OutcomeUnknown, true))
		case c.runners.now%checkTicks == 0 && p.granted.Before(longAgo):
			checks[p.runner] = append(checks[p.runner], id)
		}
	}
	c.mu.Unlock()

	for runner, calls := range checks {
		c.bus.signal(runnerSubject(runner, kindCheck), signal{From: c.id, Calls: calls})
	}
}

// receiveLost passes over a result that is being fetched: its last part may still be on the way.
func (c *Caller) receiveLost(s signal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range s.Calls {
		if p := c.pending[id]; p != nil && p.runner == s.From && p.stopFetch == nil {
			c.finish(p, failed(OutcomeUnknown, true))
		}
	}
}

func (c *Caller) receiveHeartbeat(msg *nats.Msg) {
	s, ok := decodeSignal(msg.Data)
	if !ok {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.runners.sawRunner(s.From)
	if !s.Draining {
		c.runners.sawPool(lastToken(msg.Subject))
	}
}
