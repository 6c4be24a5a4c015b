package gateway

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"queqiao/pkg/backoff"
	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/gateway/lease"
)

const (
	// reportInterval lets the steps of one connection become one event.
	reportInterval = 50 * time.Millisecond
	// After quietAfter with nothing to report, the gateway looks less often, which keeps an idle one asleep.
	quietAfter, quietReportInterval = 10 * time.Second, 250 * time.Millisecond
	// restateShards at each interval spreads sending every status again over three seconds, or 16 in a quiet gateway.
	restateShards = 8
)

// NoGateway is the cause left on endpoints when the last gateway stops.
var NoGateway = &cause.Kind{
	Code: "no_gateway",
	EN:   "Queqiao's gateway has stopped. The endpoint connects again when one is running.",
	ZH:   "鹊桥网关已停止。网关重新运行后，接入点会自动连接。",
}

// status is what the registry is told of an endpoint.
type status struct {
	state                                      v1.EndpointState
	cause                                      *v1.Cause
	nextRetry, connected, disconnected, listed time.Time
	listDigest                                 []byte    // of the list that was last fetched
	toolCount                                  int       // as last reported
	lack                                       *v1.Cause // a missing value that keeps tools from it, as last reported
	changed                                    bool      // it is in fleet.toReport
}

func (e *endpoint) setState(state v1.EndpointState, why *v1.Cause) {
	e.status.state, e.status.cause, e.status.nextRetry = state, why, time.Time{}
	e.markChanged()
}

func (e *endpoint) markChanged() {
	if !e.status.changed {
		e.status.changed = true
		e.fleet.toReport = append(e.fleet.toReport, e)
	}
}

// reportLast sends the state that an endpoint is left in when no gateway will serve it.
func (e *endpoint) reportLast(state v1.EndpointState, why *v1.Cause) {
	if !e.fleet.leases.Valid() {
		return
	}
	if e.socket != nil {
		e.status.disconnected = time.Now()
	}
	e.setState(state, why)
	e.sendStatus()
}

func (e *endpoint) sendStatus() {
	connected, why := e.status.connected, e.status.cause
	if e.status.state == v1.EndpointState_ENDPOINT_STATE_CONNECTED {
		why = cmp.Or(why, e.status.lack)
	}
	if e.status.state != v1.EndpointState_ENDPOINT_STATE_CONNECTED && connected.After(e.status.disconnected) {
		connected = time.Time{} // a relay has not accepted that socket
	}
	e.fleet.events.Add(&clusterv1.EndpointEvent{
		EndpointId: e.id,
		UnixNanos:  time.Now().UnixNano(),
		ListDigest: e.status.listDigest,
		Status: &v1.EndpointStatus{
			State:                e.status.state,
			Cause:                why,
			NextRetryTime:        timestamp(e.status.nextRetry),
			LastConnectedTime:    timestamp(connected),
			LastDisconnectedTime: timestamp(e.status.disconnected),
			LastListTime:         timestamp(e.status.listed),
			ToolCount:            int32(e.status.toolCount),
		},
	})
}

func timestamp(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}

// restate has every status sent again.
func (f *fleet) restate() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.leases.Serving() > 0 {
		f.toRestate = lease.Shards
	}
}

// report sends changed statuses until ctx ends. It holds them back while the leases are in doubt:
// the registry believes the latest event, and that must be the owner's.
func (f *fleet) report(ctx context.Context) {
	routine, watches, lastBusy := time.Tick(f.timing.restate), int64(1), time.Now()
	for {
		interval := reportInterval
		if time.Since(lastBusy) > quietAfter {
			interval = quietReportInterval
		}
		select {
		case <-ctx.Done():
			return
		case <-routine:
			f.restate()
		case <-time.After(backoff.UntilTick(interval)):
		}
		if !f.leases.Valid() {
			continue
		}
		if now := f.leases.Watches(); now != watches {
			watches = now
			f.restate() // NATS may have lost events that it had accepted
		}
		for _, e := range f.takeChanged() {
			lastBusy = time.Now()
			counted := e.current.Load()
			set := e.tools(counted)
			f.mu.Lock()
			e.status.changed, e.status.toolCount, e.status.lack = false, set.Len(), set.Lack()
			valid := f.leases.Valid()
			if e.served && valid {
				e.sendStatus()
			}
			if e.served && (!valid || e.current.Load() != counted) {
				e.markChanged()
			}
			f.mu.Unlock()
		}
	}
}

func (f *fleet) takeChanged() []*endpoint {
	f.mu.Lock()
	defer f.mu.Unlock()
	for range min(restateShards, f.toRestate) {
		f.toRestate--
		for e := range f.shards[f.toRestate].endpoints {
			if e.served {
				e.markChanged()
			}
		}
	}
	changed := f.toReport
	f.toReport = nil
	return changed
}
