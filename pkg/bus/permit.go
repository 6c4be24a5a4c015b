package bus

import (
	"context"
	"maps"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// claimRetry is how long a runner waits for a grant before it asks again.
	claimRetry = 500 * time.Millisecond
	// claimTimeout is when it gives up on a claim. It is under the silence after which a caller
	// answers "outcome unknown", so that no tool starts after its agent was told to check.
	claimTimeout = (silentTicks - 2) * tickInterval
)

// A job is a call that a runner has taken from the queue.
type job struct {
	key    callKey
	call   Call
	header nats.Header

	// Guarded by runner.mu until the job starts.
	ctx       context.Context
	cancel    context.CancelFunc // nil until the permit is granted
	admitted  bool
	inFlight  int // the runner's jobs when it started
	cancelled bool

	reply Reply
	line  atomic.Pointer[Line] // nil unless the call has a Client and is running

	// Guarded by runner.mu.
	ticket  string      // set until the reply is being parked
	abandon *time.Timer // set once a large result waits to be fetched
}

// A claim is a runner's open request for permits to one caller. Jobs that arrive meanwhile
// wait for the next, so under load one round trip serves many calls.
type claim struct {
	number      uint64
	first, last time.Time // when it was sent
	asked, next []*job
}

// take accepts one caller's calls and asks for their permits.
func (r *runner) take(jobs []*job) {
	caller, fresh := jobs[0].key.caller, jobs[:0]
	var request signal
	r.mu.Lock()
	for _, j := range jobs {
		if !r.draining && r.jobs[j.key] == nil {
			r.jobs[j.key], fresh = j, append(fresh, j)
		}
	}
	r.busy.Add(len(fresh))
	if open := r.claims[caller]; open != nil {
		open.next = append(open.next, fresh...)
	} else if len(fresh) > 0 {
		request = r.openClaim(caller, fresh)
	}
	r.mu.Unlock()
	if len(request.Calls) > 0 {
		r.bus.signal(replySubject(caller, kindPermit), request)
	}
}

// openClaim returns the request to send for jobs. r.mu is held.
func (r *runner) openClaim(caller string, jobs []*job) signal {
	r.lastClaim++
	now := time.Now()
	c := &claim{number: r.lastClaim, first: now, last: now, asked: jobs}
	r.claims[caller] = c
	return r.request(c)
}

func (r *runner) request(c *claim) signal {
	ids := make([]uint64, len(c.asked))
	for i, j := range c.asked {
		ids[i] = j.key.id
	}
	return signal{From: r.id, Claim: c.number, Calls: ids}
}

// receiveGrant starts the granted jobs of an open claim and drops the rest.
// Closing the claim makes a second copy of the grant harmless. Permits that come too late go back.
func (r *runner) receiveGrant(grant signal) {
	r.mu.Lock()
	if c := r.claims[grant.From]; c != nil && time.Since(c.first) > claimTimeout {
		r.dropClaim(grant.From)
	}
	c := r.claims[grant.From]
	if c == nil || c.number != grant.Claim {
		_, unused := r.dropped[grant.Claim]
		r.mu.Unlock()
		if unused {
			r.bus.signal(replySubject(grant.From, kindReturn), signal{From: r.id, Claim: grant.Claim, Calls: grant.Calls})
		}
		return
	}
	delete(r.claims, grant.From)
	permitted := c.asked[:0]
	ids := grant.Calls // in the order asked
	for _, j := range c.asked {
		granted := len(ids) > 0 && ids[0] == j.key.id
		if granted {
			ids = ids[1:]
		}
		if !granted || j.cancelled {
			r.drop(j)
			continue
		}
		j.ctx, j.cancel = context.WithDeadline(r.calls, j.call.Deadline)
		j.admitted, j.inFlight = r.capacity.admit(j.call), len(r.jobs)
		permitted = append(permitted, j)
	}
	var request signal
	if len(c.next) > 0 {
		request = r.openClaim(grant.From, c.next)
	}
	r.mu.Unlock()

	if len(request.Calls) > 0 {
		r.bus.signal(replySubject(grant.From, kindPermit), request)
	}
	for _, j := range permitted {
		r.goroutines.Go(func() { r.run(j) })
	}
}

// drop forgets jobs that never started. r.mu is held.
func (r *runner) drop(jobs ...*job) {
	for _, j := range jobs {
		delete(r.jobs, j.key)
		r.busy.Done()
	}
}

func (r *runner) repeatClaims() {
	requests := map[string]signal{}
	now := time.Now()
	r.mu.Lock()
	maps.DeleteFunc(r.dropped, func(_ uint64, at time.Time) bool { return now.Sub(at) > startTimeout })
	for caller, c := range r.claims {
		switch {
		case now.Sub(c.first) > claimTimeout:
			r.dropClaim(caller)
		case now.Sub(c.last) > claimRetry:
			c.last = now
			requests[caller] = r.request(c)
		}
	}
	r.mu.Unlock()
	for caller, request := range requests {
		r.bus.signal(replySubject(caller, kindPermit), request)
	}
}

func (r *runner) dropClaims() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for caller := range r.claims {
		r.dropClaim(caller)
	}
}

// dropClaim forgets a caller's waiting calls. If it lives, it publishes them again. r.mu is held.
func (r *runner) dropClaim(caller string) {
	c := r.claims[caller]
	r.drop(c.asked...)
	r.drop(c.next...)
	r.dropped[c.number] = time.Now()
	delete(r.claims, caller)
}

func (r *runner) receive(msg *nats.Msg) {
	kind := lastToken(msg.Subject)
	if kind == kindAnswer {
		r.receiveAnswer(msg)
		return
	}
	s, ok := decodeSignal(msg.Data)
	if !ok {
		return
	}
	if kind == kindGrant {
		r.receiveGrant(s)
		return
	}
	var lost, parked []uint64
	var unfetched []*job
	r.mu.Lock()
	for _, id := range s.Calls {
		j := r.jobs[callKey{s.From, id}]
		switch {
		case j == nil:
			lost = append(lost, id)
		case kind == kindPark:
			j.ticket, parked = s.Ticket, append(parked, id)
			if j.abandon != nil {
				r.parkIfAsked(j)
			}
		case kind == kindCheck && j.abandon != nil:
			j.abandon.Reset(abandonAfter)
			unfetched = append(unfetched, j)
		case kind == kindCancel && j.cancel != nil:
			j.cancel()
		case kind == kindCancel:
			j.cancelled = true
		}
	}
	r.mu.Unlock()
	for _, j := range unfetched {
		r.announceLarge(j) // in case that was lost
	}
	if len(parked) > 0 {
		r.bus.signal(replySubject(s.From, kindParked), signal{From: r.id, Calls: parked, Declined: r.Park == nil})
	}
	if kind == kindCheck && len(lost) > 0 {
		r.bus.signal(replySubject(s.From, kindLost), signal{From: r.id, Calls: lost})
	}
}
