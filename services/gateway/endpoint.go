package gateway

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/gateway/socket"
)

// abandonDialAfter lets a dial that is nearly through end in a clean close instead of a cut.
const abandonDialAfter = 500 * time.Millisecond

// An endpoint keeps one URL connected while this gateway serves it. A new URL makes a new endpoint.
// It has no goroutine but its socket's. Unexported methods run with fleet.mu held, unless they take it.
type endpoint struct {
	// Set once.
	fleet              *fleet
	shard              *shard
	id, url            string
	tokenKey, agentKey string
	relay              bool
	created            time.Time

	current atomic.Pointer[routeTools] // stored with fleet.mu held
	// heldSince is when the socket opened. It is nil once another gateway may have one too, and then no call starts.
	heldSince atomic.Pointer[time.Time]
	conversed atomic.Int64 // when toolrunners last heard of a conversation, in Unix nanoseconds

	// Guarded by fleet.mu.
	served, removed bool
	queued          bool               // it is in fleet.toDial
	replaced        *endpoint          // had this id before, and must close first
	cancelDial      context.CancelFunc // set while dialling
	socket          *socket.Socket
	timer           *time.Timer // the one thing that is to happen next
	failures        int         // in a row, that left it in failedAs
	failedAs        v1.EndpointState
	redialsLeft     int       // see planRedials
	seized          time.Time // when it was last taken from a gateway that had stopped answering
	refreshAt       time.Time // set while it is in fleet.toRefresh
	shown           shown
	status          status
}

// linked reports whether the peer may count a socket of this endpoint as open.
func (e *endpoint) linked() bool { return e.cancelDial != nil || e.socket != nil }

func (e *endpoint) start() {
	e.served, e.failures = true, 0
	delete(e.shard.closing, e)
	e.setState(v1.EndpointState_ENDPOINT_STATE_CONNECTING, nil)
	e.planRedials(lateRedialOnly) // whoever held the token before may have left a socket behind
	if !e.linked() {
		e.enqueue()
	}
}

// stop closes the socket once its calls have finished, and dials no more.
func (e *endpoint) stop() {
	if !e.served {
		return
	}
	e.served = false
	e.cancelTimer()
	if e.linked() {
		e.shard.closing[e] = struct{}{}
	}
	if e.cancelDial != nil {
		time.AfterFunc(abandonDialAfter, e.cancelDial)
	}
	if e.socket != nil {
		e.socket.Retire()
	}
}

// reconnect is the user's wish for a new socket now.
func (e *endpoint) reconnect() {
	e.failures = 0
	e.cancelTimer()
	e.setState(v1.EndpointState_ENDPOINT_STATE_CONNECTING, nil)
	if e.socket != nil {
		e.socket.Close()
	} else if !e.linked() {
		e.enqueue()
	}
}

// beginDial calls dialled when the attempt is over.
func (e *endpoint) beginDial(dialled func()) {
	ctx, cancel := context.WithCancel(context.Background())
	e.cancelDial, e.replaced = cancel, nil
	e.fleet.links.Add(1)
	go func() {
		defer dialled()
		defer cancel()
		opened, err := e.fleet.dialer.Dial(ctx, e.url, e.route().GetTrusted())
		e.fleet.metrics.dials.WithLabelValues(outcome(err)).Inc()
		e.fleet.mu.Lock()
		defer e.fleet.mu.Unlock()
		e.cancelDial, e.socket = nil, opened
		if err != nil {
			e.unlinked(err)
			return
		}
		e.connected()
		go e.serve(opened) // on a new stack: dialling has grown this one
	}()
}

func (e *endpoint) connected() {
	e.shown = shown{}
	now := time.Now()
	e.status.connected = now
	e.heldSince.Store(&now)
	switch {
	case !e.served:
		e.heldSince.Store(nil)
		e.socket.Retire()
	case e.relay:
		e.after(e.fleet.timing.relayVerdict, e.relayAccepted)
	default:
		e.setState(v1.EndpointState_ENDPOINT_STATE_CONNECTED, nil)
	}
}

func (e *endpoint) serve(opened *socket.Socket) {
	e.fleet.sockets.Add(1)
	err := opened.Serve(e)
	e.fleet.sockets.Add(-1)
	e.fleet.metrics.closes.WithLabelValues(outcome(err)).Inc()

	e.fleet.mu.Lock()
	defer e.fleet.mu.Unlock()
	e.socket = nil
	if e.status.state == v1.EndpointState_ENDPOINT_STATE_CONNECTED || !socket.TokenRefused.Is(err) {
		e.status.disconnected = time.Now()
	}
	if time.Since(e.status.connected) > e.fleet.timing.stable {
		e.failures = 0
	}
	if errors.Is(err, socket.ErrCloseUnanswered) {
		e.planRedials(lateRedialOnly) // an early redial's close could go unanswered too, and so loop
		err = nil
	} else if err != nil {
		e.planRedials(earlyAndLateRedial)
	}
	e.unlinked(err)
}

// unlinked decides what follows a failed dial or a socket's end. failure is nil if we closed it.
func (e *endpoint) unlinked(failure error) {
	defer e.fleet.links.Done()
	e.cancelTimer()
	delete(e.shard.closing, e)
	switch {
	case e.removed:
		e.fleet.forget(e)
	case !e.served:
		e.fleet.packIfIdle(e)
	case failure != nil:
		e.scheduleRetry(failure)
	case e.mayDial():
		e.beginDial(func() {}) // the dial queue admitted it before it closed
	default:
		e.setState(v1.EndpointState_ENDPOINT_STATE_CONNECTING, nil)
		e.enqueue()
	}
}

func (e *endpoint) scheduleRetry(failure error) {
	state := stateAfter(failure)
	if state != e.failedAs {
		e.failedAs, e.failures = state, 0
	}
	wait := e.fleet.timing.retryDelay(failure, e.failures)
	if socket.Evicted.Is(failure) && time.Since(e.seized) < e.fleet.timing.stable {
		// More likely than another program: the old owner woke up in the middle of a dial, and will let go.
		wait, e.seized = e.fleet.timing.earlyRedial, time.Time{}
	}
	e.failures++
	e.setState(state, cause.Of(failure))
	e.status.nextRetry = time.Now().Add(wait)
	e.after(wait, e.enqueue)
}

// after replaces whatever was to happen next. then runs with fleet.mu held.
func (e *endpoint) after(wait time.Duration, then func()) {
	e.cancelTimer()
	var timer *time.Timer
	timer = time.AfterFunc(wait, func() {
		e.fleet.mu.Lock()
		defer e.fleet.mu.Unlock()
		if e.timer == timer {
			e.timer = nil
			then()
		}
	})
	e.timer = timer
}

// cancelTimer also takes the endpoint out of the queue, if its timer has put it there.
func (e *endpoint) cancelTimer() {
	e.queued = false
	if e.timer != nil {
		e.timer.Stop()
		e.timer = nil
	}
}
