package gateway

import (
	"time"

	"queqiao/pkg/backoff"
	"queqiao/pkg/bus"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/gateway/lease"
	"queqiao/services/gateway/socket"
)

// timing holds the gateway's waits.
type timing struct {
	// discovery is the longest wait for a server's first list of tools before dialling without it.
	discovery time.Duration
	// gather lets a burst of changes to the tools cost one redial.
	gather time.Duration
	// redialGap is the time between two of a tenant's redials for new tools, so that one edit does not storm Xiaozhi.
	redialGap time.Duration
	// stable is how long a socket must last for earlier failures to be forgotten.
	stable time.Duration
	// relayVerdict is how long a relay may take to refuse a token, which it does after the upgrade.
	relayVerdict time.Duration
	// earlyRedial and lateRedial are the waits before redialling a relay that may have unregistered us.
	// The late one outlasts the 20 s for which a relay waits on a socket whose owner is frozen or gone.
	earlyRedial, lateRedial time.Duration
	// drain outlasts the default deadline of a call that starts just before its shard is released.
	drain time.Duration
	// restate is how often every state is sent again, in case an event was lost unnoticed.
	restate time.Duration

	lost, refused, evicted backoff.Policy
}

var defaultTiming = timing{
	discovery:    5 * time.Second,
	gather:       200 * time.Millisecond,
	redialGap:    5 * time.Millisecond,
	stable:       30 * time.Second,
	relayVerdict: 250 * time.Millisecond,
	earlyRedial:  500 * time.Millisecond,
	lateRedial:   30 * time.Second,
	drain:        lease.LeaveWithin + bus.DrainTimeout,
	restate:      10 * time.Minute,

	lost: backoff.Policy{Min: 250 * time.Millisecond, Max: 30 * time.Second},
	// A token rarely becomes good by itself.
	refused: backoff.Policy{Min: time.Minute, Max: 15 * time.Minute},
	// Each retry evicts the other client in turn.
	evicted: backoff.Policy{Min: 5 * time.Minute, Max: 30 * time.Minute},
}

func stateAfter(failure error) v1.EndpointState {
	switch {
	case socket.TokenRefused.Is(failure):
		return v1.EndpointState_ENDPOINT_STATE_TOKEN_REFUSED
	case socket.Evicted.Is(failure):
		return v1.EndpointState_ENDPOINT_STATE_EVICTED
	}
	return v1.EndpointState_ENDPOINT_STATE_RETRYING
}

func (t *timing) retryDelay(failure error, earlierFailures int) time.Duration {
	switch {
	case socket.TokenRefused.Is(failure):
		return t.refused.Delay(earlierFailures)
	case socket.Evicted.Is(failure):
		return t.evicted.Delay(earlierFailures)
	case socket.ClosedIdle.Is(failure) && earlierFailures == 0: // but not in a tight loop
		return 0
	}
	return t.lost.Delay(earlierFailures)
}
