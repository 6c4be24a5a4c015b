package gateway

import (
	"context"
	"slices"
	"sync"
	"time"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/toolset"
)

const (
	// A dial takes one of maxTurns turns, and gives it back when it ends or, in a process that keeps up, after turnLength.
	// So dialling goes as fast as peers and processor allow, but hosts that never answer
	// cannot slow it below 1,000 a second.
	maxTurns   = 128
	turnLength = 128 * time.Millisecond
	// recheckInterval is how often endpoints that may not dial yet are looked at again.
	recheckInterval = 25 * time.Millisecond
)

// SameURL explains why an endpoint is not dialled.
var SameURL = &cause.Kind{
	Code: "same_url",
	EN:   "Another endpoint has this same URL and is using it. Delete or disable one of the two.",
	ZH:   "另一个接入点的地址与此相同，且正在使用。请删除或停用其中一个。",
}

// enqueue asks for a new socket: a dial, or a clean close and then a dial.
func (e *endpoint) enqueue() {
	if e.queued {
		return
	}
	e.queued = true
	e.fleet.toDial = append(e.fleet.toDial, e)
	select {
	case e.fleet.enqueued <- struct{}{}:
	default:
	}
}

// dispatch gives queued endpoints their turns, in order, until ctx ends.
func (f *fleet) dispatch(ctx context.Context) {
	turns := make(chan struct{}, maxTurns)
	var waiting []*endpoint
	var recheck <-chan time.Time
	for {
		var due []*endpoint
		select {
		case <-ctx.Done():
			return
		case <-recheck:
			due, waiting, recheck = waiting, nil, nil
		case <-f.enqueued:
			f.mu.Lock()
			due, f.toDial = f.toDial, nil
			f.mu.Unlock()
		}
		for _, e := range due {
			turns <- struct{}{}
			if !f.takeTurn(e, func() { <-turns }) {
				waiting = append(waiting, e)
			}
		}
		if len(waiting) > 0 && recheck == nil {
			recheck = time.After(recheckInterval)
		}
	}
}

// takeTurn reports false if e must wait. Either way it sees that giveBack is called, once.
func (f *fleet) takeTurn(e *endpoint, giveBack func()) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !e.queued || !f.leases.Valid() || e.socket == nil && !e.mayDial() {
		giveBack()
		return !e.queued
	}
	e.queued = false
	giveBack = sync.OnceFunc(giveBack)
	overdue := time.AfterFunc(turnLength, func() {
		f.catchUp()
		giveBack()
	})
	if e.socket != nil {
		e.socket.CloseWhenIdle() // only now, so that it does not wait for its turn with no socket
	} else {
		e.beginDial(func() {
			overdue.Stop()
			giveBack()
		})
	}
	return true
}

// catchUp returns once the process has read what is waiting in its sockets, since an answer from NATS queues behind that.
// A dial may be slow only for lack of processor time. More dials would then delay heartbeats until the gateway looked dead.
func (f *fleet) catchUp() {
	_ = f.bus.Conn().FlushTimeout(f.leases.Timing.Term) // without NATS the leases lapse, which stops dials too
}

// mayDial reports whether a new socket would be ours alone, and would find its tools.
func (e *endpoint) mayDial() bool {
	return !e.fleet.closed && e.fleet.leases.Valid() && !e.awaitsClose() && !e.yieldsToTwin() && !e.awaitsDiscovery()
}

// awaitsClose reports whether an earlier socket to the same agent is still closing, here or on another gateway.
func (e *endpoint) awaitsClose() bool {
	if e.replaced != nil && e.replaced.linked() || slices.Contains(e.shard.busy, e.tokenKey) {
		return true
	}
	for other := range e.shard.closing {
		// Anyone can claim an agent's id, so that counts within a tenant only.
		if other.tokenKey == e.tokenKey || other.agentKey == e.agentKey && e.sameTenant(other) {
			return true
		}
	}
	return false
}

func (e *endpoint) sameTenant(other *endpoint) bool {
	return e.route().GetTenantId() == other.route().GetTenantId()
}

// yieldsToTwin reports whether another endpoint with the same URL is connected, or is the same
// tenant's and older. It says so in e's status.
func (e *endpoint) yieldsToTwin() bool {
	yields := slices.ContainsFunc(e.fleet.byToken[e.tokenKey], func(twin *endpoint) bool {
		return twin != e && (twin.linked() || twin.id < e.id && e.sameTenant(twin))
	})
	if yields && e.status.cause.GetCode() != SameURL.Code {
		e.setState(v1.EndpointState_ENDPOINT_STATE_RETRYING, SameURL.New().Cause)
	}
	return yields
}

func (e *endpoint) awaitsDiscovery() bool {
	if time.Since(e.created) >= e.fleet.timing.discovery {
		return false
	}
	return slices.ContainsFunc(toolset.Bindings(e.route(), e.fleet.groupsOf(e.route())...), func(binding *v1.Binding) bool {
		catalog := e.fleet.catalog(binding.GetServerId())
		return catalog != nil && (!catalog.GetDiscovered() || toolset.AwaitsNames(binding, catalog))
	})
}
