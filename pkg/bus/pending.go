package bus

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/trace"
)

// A Pending is a call that has been started, and will get exactly one reply.
type Pending struct {
	// Set once.
	caller  *Caller
	id      uint64 // zero if the call was refused
	call    Call
	subject string
	begun   time.Time
	span    trace.Span // nil when tracing is off
	done    chan struct{}

	// Guarded by caller.mu.
	sent    time.Time // when it was last published
	runner  string    // who holds the start permit
	claim   uint64
	granted time.Time
	parked  chan bool // told whether the runner will park the reply
	// stopFetch is set once the runner has said that the result is large.
	stopFetch context.CancelFunc

	reply Reply // written before done closes
}

// Done is closed when the reply has come.
func (p *Pending) Done() <-chan struct{} { return p.done }

// Reply waits for the reply and returns it.
func (p *Pending) Reply() Reply {
	<-p.done
	return p.reply
}

// Cancel answers the call at once, and stops the tool if it has started.
// It does nothing once the reply has come.
func (p *Pending) Cancel() {
	c := p.caller
	c.mu.Lock()
	waiting, runner := c.pending[p.id] == p, p.runner
	if waiting {
		c.finish(p, failed(Cancelled, p.started()))
	}
	c.mu.Unlock()
	if waiting && runner != "" {
		c.stopTool(runner, p.id)
	}
}

func (c *Caller) stopTool(runner string, id uint64) {
	c.bus.signal(runnerSubject(runner, kindCancel), signal{From: c.id, Calls: []uint64{id}})
}

// Park asks the runner to hand the reply to its Worker.Park too, so that it outlives this caller.
// It waits until the runner has answered, the reply has come, or ctx ends. It reports false if the
// reply is this caller's alone to store. Otherwise a caller that gets the reply should store it as well.
func (p *Pending) Park(ctx context.Context, ticket string) bool {
	c, agreed := p.caller, make(chan bool, 1)
	c.mu.Lock()
	running, runner := c.pending[p.id] == p && p.started(), p.runner
	p.parked = agreed
	c.mu.Unlock()
	if !running {
		return false
	}
	c.bus.signal(runnerSubject(runner, kindPark), signal{From: c.id, Calls: []uint64{p.id}, Ticket: ticket})
	select {
	case parks := <-agreed:
		return parks
	case <-ctx.Done():
	case <-p.done:
	}
	return true
}

func (c *Caller) receiveParked(s signal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range s.Calls {
		if p := c.pending[id]; p != nil && p.parked != nil && p.runner == s.From {
			p.parked <- !s.Declined
			p.parked = nil
		}
	}
}

func (p *Pending) started() bool { return p.runner != "" }

// tooLate reports whether the time to start the call has passed.
func (p *Pending) tooLate(now time.Time) bool {
	return !now.Before(p.call.Deadline) || now.Sub(p.begun) > startTimeout
}

func (p *Pending) deliver(reply Reply) {
	if p.started() {
		reply.Queued, reply.InServer = p.granted.Sub(p.begun), time.Since(p.granted)
	} else {
		reply.Queued = time.Since(p.begun)
	}
	p.caller.bus.metrics.observe(reply)
	endSpan(p.span, reply)
	p.reply = reply
	close(p.done)
}
