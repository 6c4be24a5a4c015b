package bus

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"queqiao/pkg/backoff"
	"queqiao/pkg/cause"
)

// A Caller sends calls and gives each exactly one reply. Its Run must be running.
type Caller struct {
	bus     *Bus
	id      string
	replyTo string
	batches gatherer[*Pending]
	// fetching counts the goroutines that fetch large results.
	fetching sync.WaitGroup

	mu       sync.Mutex // guards the fields below and each Pending's state; never held across I/O
	pending  map[uint64]*Pending
	capacity capacity
	runners  presence
	queues   map[string]progress // by pool
	stopped  bool
}

// NewCaller returns a Caller with a reply subject of its own.
func (b *Bus) NewCaller() *Caller {
	id := newID()
	c := &Caller{
		bus:      b,
		id:       id,
		replyTo:  replySubject(id, kindResult),
		pending:  map[uint64]*Pending{},
		runners:  newPresence(),
		queues:   map[string]progress{},
		capacity: newCapacity(memoryLimit()),
	}
	c.batches.send = func(batch []*Pending) { c.publish(batch...) }
	return c
}

// Run receives replies and watches over calls until ctx ends. It then fails the calls that are
// still waiting, so end it only after draining. Runners finish those that have started.
func (c *Caller) Run(ctx context.Context) error {
	defer c.fetching.Wait()
	defer c.stop()
	// One subscription for results and signals keeps a runner's messages in order.
	inbox, err := c.bus.conn.Subscribe(replySubject(c.id, "*"), c.receive)
	if err != nil {
		return fmt.Errorf("subscribe to replies: %w", err)
	}
	defer unsubscribe(inbox)
	beats, err := c.bus.conn.Subscribe(alivePrefix+"*", c.receiveHeartbeat)
	if err != nil {
		return fmt.Errorf("subscribe to heartbeats: %w", err)
	}
	defer unsubscribe(beats)

	for backoff.Tick(ctx, tickInterval) {
		c.sweep()
	}
	return nil
}

func (c *Caller) stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopped = true
	for _, p := range c.pending {
		if p.started() {
			c.finish(p, failed(OutcomeUnknown, true))
		} else {
			c.finish(p, failed(NotStarted, false))
		}
	}
}

// Start sends a call without waiting for it. ctx gives the trace only; Cancel stops the call.
// call.Params must not change afterwards.
func (c *Caller) Start(ctx context.Context, call Call) *Pending {
	p := &Pending{caller: c, call: call, begun: time.Now(), done: make(chan struct{})}
	p.sent = p.begun
	p.span = c.bus.startCallSpan(ctx, call)
	subject, valid := callSubject(call)
	p.subject = subject

	c.mu.Lock()
	var refusal Reply
	switch {
	case !valid || strings.Contains(call.EndpointID, ","):
		refusal = failed(cause.Internal, false)
	case len(call.Params) > MaxParamsBytes:
		refusal = failed(ParamsTooLarge, false)
	case c.stopped:
		refusal = failed(NotStarted, false)
	case c.runners.poolEmpty(call.Pool):
		refusal = failed(NoRunner, false, call.Pool)
	case !c.capacity.admit(call):
		refusal = failed(Busy, false)
	default:
		// Any runner may publish replies and ask for permits, so an id must not be guessed from another.
		// This generator is ChaCha8, seeded by the system.
		for p.id == 0 || c.pending[p.id] != nil {
			p.id = rand.Uint64()
		}
		c.pending[p.id] = p
	}
	crowded := len(c.pending) >= batchFrom
	c.mu.Unlock()

	if refusal.Cause != nil {
		p.deliver(refusal)
		return p
	}
	c.bus.metrics.inFlight.Inc()
	// A batch has one trace context and one client, so calls with either go alone.
	if crowded && p.span == nil && call.Client == nil && batchable(call.Params) {
		c.batches.add(subject, p)
	} else {
		c.publish(p)
	}
	return p
}

// Call sends a call and waits for its reply. It cancels the call when ctx ends.
func (c *Caller) Call(ctx context.Context, call Call) Reply {
	p := c.Start(ctx, call)
	select {
	case <-p.Done():
	case <-ctx.Done():
		p.Cancel()
	}
	return p.Reply()
}

// InFlight returns the number of calls that await a reply.
func (c *Caller) InFlight() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.pending)
}

// publish asks for no acknowledgement: the permit request is one, and sweep repeats the call without it.
func (c *Caller) publish(calls ...*Pending) { c.bus.send(encodeCalls(calls, c.replyTo)) }

// finish gives a pending call its one reply. c.mu is held.
func (c *Caller) finish(p *Pending, reply Reply) {
	delete(c.pending, p.id)
	c.capacity.release(p.call)
	if p.stopFetch != nil {
		p.stopFetch()
	}
	c.bus.metrics.inFlight.Dec()
	p.deliver(reply)
}

func (c *Caller) receive(msg *nats.Msg) {
	kind := lastToken(msg.Subject)
	if kind == kindResult {
		c.receiveResults(msg.Data)
		return
	}
	if kind == kindAside {
		c.receiveAside(msg)
		return
	}
	s, ok := decodeSignal(msg.Data)
	if !ok {
		return
	}
	switch kind {
	case kindPermit:
		c.grant(s)
	case kindReturn:
		c.takeBack(s)
	case kindParked:
		c.receiveParked(s)
	case kindLarge:
		c.receiveLarge(s)
	case kindLost:
		c.receiveLost(s)
	case kindEcho:
		c.receiveEcho()
	}
}

func (c *Caller) receiveResults(message []byte) {
	for frame := range frames(message) {
		id, reply, err := decodeReply(frame)
		if err != nil {
			c.bus.log.Warn("reply dropped", "err", err)
			continue
		}
		c.mu.Lock()
		if p := c.pending[id]; p != nil {
			c.finish(p, reply)
		}
		c.mu.Unlock()
	}
}

// grant gives each call's start permit to the first claim that asks for it. The same claim may
// ask again, since a grant can be lost. Cancelled, expired and answered calls get none.
func (c *Caller) grant(request signal) {
	granted := request.Calls[:0]
	now := time.Now()
	c.mu.Lock()
	c.runners.sawRunner(request.From)
	pool := poolOf(request.From)
	queue := progress{claimed: now, reached: c.queues[pool].reached}
	for _, id := range request.Calls {
		p := c.pending[id]
		if p == nil {
			continue
		}
		if p.begun.After(queue.reached) {
			queue.reached = p.begun
		}
		if !p.started() && c.mayStart(p, now) {
			p.runner, p.claim, p.granted = request.From, request.Claim, now
		}
		if p.runner == request.From && p.claim == request.Claim {
			granted = append(granted, id)
		}
	}
	c.queues[pool] = queue
	c.mu.Unlock()
	c.bus.signal(runnerSubject(request.From, kindGrant), signal{From: c.id, Claim: request.Claim, Calls: granted})
}

// mayStart answers a call whose gate has closed for good. c.mu is held.
func (c *Caller) mayStart(p *Pending, now time.Time) bool {
	if p.tooLate(now) {
		return false // a caller that was frozen can get here before its sweep
	}
	if p.call.Gate == nil {
		return true
	}
	start, later := p.call.Gate.MayStart(p.begun)
	if !start && !later {
		c.finish(p, failed(NotStarted, false))
	}
	return start
}

// takeBack frees the permits of a claim that will start nothing, so that sweep sends its calls again.
func (c *Caller) takeBack(unused signal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range unused.Calls {
		if p := c.pending[id]; p != nil && p.runner == unused.From && p.claim == unused.Claim {
			p.runner = ""
		}
	}
}
