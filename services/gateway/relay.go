package gateway

import v1 "queqiao/pkg/gen/queqiao/v1"

// The self-hosted relay has a fault: when it cleans up an earlier socket, it unregisters the newest one
// instead, which stays open but gets no requests. Closing that and dialling again after the clean-up
// repairs it. The clean-up comes at once if the earlier socket answers the relay's close, and about
// 20 s later if it does not. So we redial up to twice, once after each.
const (
	lateRedialOnly     = 1
	earlyAndLateRedial = 2
)

// planRedials schedules nothing yet: the redials begin once the relay has accepted the next socket.
func (e *endpoint) planRedials(count int) {
	if e.relay {
		e.redialsLeft = max(e.redialsLeft, count)
	}
}

// relayAccepted runs once a relay has had time to refuse the token.
func (e *endpoint) relayAccepted() {
	e.setState(v1.EndpointState_ENDPOINT_STATE_CONNECTED, nil)
	if e.redialsLeft == 0 {
		return
	}
	wait := e.fleet.timing.lateRedial
	if e.redialsLeft == earlyAndLateRedial {
		wait = e.fleet.timing.earlyRedial
	}
	e.after(wait, func() {
		e.redialsLeft--
		e.enqueue()
	})
}

// relayListed runs when a device first lists the tools. That shows that the socket is
// registered, so a redial could only disturb the conversation.
func (e *endpoint) relayListed() {
	e.redialsLeft = 0
	e.cancelTimer()
	e.relayAccepted()
}
