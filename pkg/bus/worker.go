package bus

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"queqiao/pkg/backoff"
	"queqiao/pkg/cause"
	"queqiao/pkg/gopool"
)

// DrainTimeout is how long a stopping runner lets its calls finish: an endpoint's default deadline.
const DrainTimeout = 25 * time.Second

// A Worker is what a toolrunner does for its pool. Its functions run concurrently,
// and must return soon after their context ends.
type Worker struct {
	Pool string
	// Handle runs a call, at most once in the cluster. Its context ends at the call's deadline,
	// on cancellation, when a drain runs out of time, or once the reply has left. It carries the trace.
	Handle func(context.Context, Call) Reply
	// Park stores the reply of a call whose caller asked for that. Without it, the caller stores the reply itself.
	Park func(ctx context.Context, ticket string, call Call, reply Reply)
	// Discover does one discovery job.
	Discover func(ctx context.Context, serverID string)
	// Probe sees whether a server answers, at far less cost than Discover. It may be nil.
	Probe func(ctx context.Context, serverID string) Probed
	// Prepare hears of Bus.Conversation. It may be nil.
	Prepare func(ctx context.Context, serverID, endpointID string)
	// Left hears of Bus.Leave, and must not block.
	Left func(serverID, client string)
	// Sessions is nil if any runner of the pool can do any work. All of a pool's runners set it, or none.
	Sessions Sessions
}

// A runner is one running Worker.
type runner struct {
	Worker
	bus    *Bus
	id     string
	placer *placer
	// calls is the parent of every call's context.
	calls      context.Context
	goroutines *gopool.Pool
	batches    gatherer[*job]
	// busy counts jobs, from the queue to the reply.
	busy sync.WaitGroup

	mu        sync.Mutex // guards the fields below and each job's state; never held across I/O
	jobs      map[callKey]*job
	claims    map[string]*claim    // by caller
	dropped   map[uint64]time.Time // recent claims that started nothing, by number
	lastClaim uint64
	capacity  capacity
	draining  bool
}

// Work takes the pool's calls and discovery jobs until ctx ends. It then gives running calls
// DrainTimeout to finish, and returns once every one has been answered.
func (b *Bus) Work(ctx context.Context, w Worker) error {
	if !ValidToken(w.Pool) {
		return fmt.Errorf("pool name %q must be 1 to 64 letters, digits, hyphens or underscores", w.Pool)
	}
	if b.guest {
		w.Park = nil
	}
	calls, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	r := &runner{
		Worker: w, bus: b, id: newRunnerID(w.Pool), calls: calls, goroutines: gopool.NewPool(), capacity: newCapacity(memoryLimit()),
		jobs: map[callKey]*job{}, claims: map[string]*claim{}, dropped: map[uint64]time.Time{},
	}
	r.batches.send, r.placer = r.finish, newPlacer(b, r.id, w)
	signals, err := b.conn.Subscribe(runnerSubject(r.id, "*"), r.receive)
	if err != nil {
		return fmt.Errorf("subscribe to signals: %w", err)
	}
	defer unsubscribe(signals)
	leavers, err := b.conn.Subscribe(leftSubject(w.Pool), r.receiveLeft)
	if err != nil {
		return fmt.Errorf("subscribe to clients that leave: %w", err)
	}
	defer unsubscribe(leavers)
	leave, err := r.placer.join(ctx)
	if err != nil {
		return err
	}
	defer leave()
	forwarded, err := b.conn.Subscribe(peerSubject(r.id, kindCall), r.receiveForwarded)
	if err != nil {
		return fmt.Errorf("subscribe to forwarded calls: %w", err)
	}
	defer unsubscribe(forwarded)
	stopDiscovery, err := r.serveDiscovery(ctx)
	if err != nil {
		return err
	}
	defer stopDiscovery()
	stopConversations, err := r.serveConversations()
	if err != nil {
		return err
	}
	defer stopConversations()

	var beating sync.WaitGroup
	beating.Go(func() { r.beat(calls) })
	b.consume(ctx, callQueue(w.Pool), r.receiveQueued)

	r.mu.Lock()
	r.draining = true
	r.mu.Unlock()
	r.placer.beat(true)
	timeUp := time.AfterFunc(DrainTimeout, abandon)
	defer timeUp.Stop()
	r.busy.Wait()
	abandon()
	beating.Wait()
	b.flush()
	return nil
}

func callQueue(pool string) queue {
	return queue{
		stream: Calls,
		consumer: jetstream.ConsumerConfig{
			Durable:       pool,
			FilterSubject: callPrefix + pool + ".>",
			// Delivery removes a call. Acknowledging it would add nothing, since callers repeat what gets lost.
			AckPolicy:         jetstream.AckNonePolicy,
			InactiveThreshold: 10 * time.Minute,
		},
		prefetch: 512,
	}
}

// beat tells callers that this runner lives, and repeats unanswered claims, until ctx ends.
func (r *runner) beat(ctx context.Context) {
	for {
		r.mu.Lock()
		heartbeat := signal{From: r.id, Draining: r.draining}
		r.mu.Unlock()
		if r.bus.conn.IsConnected() {
			r.bus.signal(alivePrefix+r.Pool, heartbeat)
			r.placer.beat(heartbeat.Draining)
		}
		if !backoff.Tick(ctx, tickInterval) {
			r.dropClaims()
			return
		}
		r.repeatClaims()
	}
}

func (r *runner) run(j *job) {
	j.reply = r.handle(j)
	if j.isLarge() {
		r.serveLarge(j)
		j.cancel()
		r.forget(j)
		return
	}
	j.cancel()
	if j.inFlight >= batchFrom && j.reply.Cause == nil && batchable(j.reply.Result) {
		r.batches.add(j.key.caller, j)
	} else {
		r.finish([]*job{j})
	}
}

// finish sends the replies of one caller's jobs, and forgets them.
func (r *runner) finish(jobs []*job) {
	if data, err := encodeReplies(jobs); err != nil {
		r.bus.log.Error("reply not sent", "err", err)
	} else {
		r.bus.send(&nats.Msg{Subject: replySubject(jobs[0].key.caller, kindResult), Data: data})
	}
	r.forget(jobs...)
}

// forget comes only after the jobs' replies, so a check cannot call them lost first.
func (r *runner) forget(jobs ...*job) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, j := range jobs {
		delete(r.jobs, j.key)
		if j.admitted {
			r.capacity.release(j.call)
		}
		r.parkIfAsked(j)
		r.busy.Done()
	}
}

// parkIfAsked hands the reply that j has to Park, once. r.mu is held.
func (r *runner) parkIfAsked(j *job) {
	ticket := j.ticket
	if ticket == "" || r.Park == nil {
		return
	}
	j.ticket = ""
	r.busy.Go(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.calls), startTimeout)
		defer cancel()
		r.Park(ctx, ticket, j.call, j.reply)
	})
}

func (r *runner) handle(j *job) Reply {
	if !j.admitted {
		return failed(Busy, false)
	}
	r.bus.metrics.running.Inc()
	defer r.bus.metrics.running.Dec()
	ctx, span := r.bus.startRunSpan(j.ctx, j.header, j.call)
	if j.call.Client != nil {
		j.call.Client.Line = r.openLine(j)
	}
	reply := r.Handle(ctx, j.call)
	switch {
	case reply.Cause != nil && r.calls.Err() != nil && reply.MayHaveRun:
		reply = failed(OutcomeUnknown, true)
	case reply.Cause == nil && len(reply.Result) > MaxResultBytes:
		reply = failed(ResultTooLarge, true)
	case reply.Cause == nil && len(reply.Result) == 0:
		reply = failed(cause.Internal, true)
	}
	endSpan(span, reply)
	return reply
}
