package endpoint

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/statelog"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

// A Recorder stores the states that gateways report, and logs each change.
type Recorder struct {
	Store *store.Store
	Log   *slog.Logger
}

// A report is an endpoint's stored state with a batch's events folded in.
type report struct {
	status     *v1.EndpointStatus
	nanos      int64
	listDigest []byte // nil keeps the stored one
	downSince  *timestamppb.Timestamp
	changes    []*v1.EndpointStatus // those that deserve a log line
}

// Record stores a batch. Events that are late, or whose endpoint is gone, are dropped.
func (r Recorder) Record(ctx context.Context, batch *clusterv1.EndpointEvents) error {
	byEndpoint := map[string][]*clusterv1.EndpointEvent{}
	for _, event := range batch.GetEvents() {
		if id := event.GetEndpointId(); store.IsID(id) && event.GetStatus() != nil {
			byEndpoint[id] = append(byEndpoint[id], event)
		}
	}
	var rows []db.ReportedStatesRow
	// At a first start the states come all at once, and a plan from when there were few would read every one.
	err := r.Store.TxPlanned(ctx, func(tx *store.Store) (err error) {
		rows, err = tx.ReportedStates(ctx, slices.Collect(maps.Keys(byEndpoint)))
		return err
	})
	if err != nil {
		return fmt.Errorf("load endpoint states: %w", err)
	}
	var states db.PutEndpointStatesParams
	reports := make([]*report, len(rows))
	for i, row := range rows {
		if reports[i], err = storedReport(row); err != nil {
			return err
		}
		if reports[i].fold(byEndpoint[row.ID]) {
			if err := reports[i].appendTo(&states, row.ID); err != nil {
				return err
			}
		}
	}
	if err := r.Store.PutEndpointStates(ctx, states); err != nil {
		return fmt.Errorf("store endpoint states: %w", err)
	}
	for i, rep := range reports {
		for _, status := range rep.changes {
			statelog.Endpoint(r.Log, statelog.Subject{TenantID: rows[i].TenantID, ID: rows[i].ID, Name: rows[i].Name}, status)
		}
	}
	return nil
}

// RecordUnreadable shows an endpoint as down that no gateway is given, because of the secret that why names.
func (r Recorder) RecordUnreadable(ctx context.Context, id string, why error) error {
	status := &v1.EndpointStatus{State: v1.EndpointState_ENDPOINT_STATE_RETRYING, Cause: store.Explain(why).Cause}
	return r.Record(ctx, &clusterv1.EndpointEvents{Events: []*clusterv1.EndpointEvent{{EndpointId: id, UnixNanos: time.Now().UnixNano(), Status: status}}})
}

func storedReport(row db.ReportedStatesRow) (*report, error) {
	if row.EventNanos == nil {
		return &report{status: &v1.EndpointStatus{State: v1.EndpointState_ENDPOINT_STATE_CONNECTING}}, nil
	}
	why, err := store.Decode[v1.Cause](row.Cause)
	status := &v1.EndpointStatus{State: v1.EndpointState(*row.State), Cause: why, ToolCount: *row.ToolCount}
	status.LastConnectedTime = store.Timestamp(row.ConnectedAt)
	return &report{status: status, nanos: *row.EventNanos, downSince: store.Timestamp(row.DownSince)}, err
}

// fold applies events in order of time, and reports whether any was newer than the stored state.
func (rep *report) fold(events []*clusterv1.EndpointEvent) (applied bool) {
	slices.SortStableFunc(events, func(a, b *clusterv1.EndpointEvent) int { return cmp.Compare(a.GetUnixNanos(), b.GetUnixNanos()) })
	for _, event := range events {
		was, now := rep.status, event.GetStatus()
		// A gateway takes any endpoint that it is told to drop for a disabled one.
		dropped := was.GetCause().GetCode() == store.Unreadable.Code && now.GetState() == v1.EndpointState_ENDPOINT_STATE_DISABLED
		if dropped || event.GetUnixNanos() < rep.nanos {
			continue
		}
		now.LastConnectedTime = cmp.Or(now.LastConnectedTime, was.LastConnectedTime)
		now.LastDisconnectedTime = cmp.Or(now.LastDisconnectedTime, was.LastDisconnectedTime)
		now.LastListTime = cmp.Or(now.LastListTime, was.LastListTime)
		if len(event.GetListDigest()) > 0 {
			rep.listDigest = event.GetListDigest()
		}
		switch now.GetState() {
		case v1.EndpointState_ENDPOINT_STATE_CONNECTED:
			rep.downSince = nil
		case v1.EndpointState_ENDPOINT_STATE_RETRYING, v1.EndpointState_ENDPOINT_STATE_TOKEN_REFUSED, v1.EndpointState_ENDPOINT_STATE_EVICTED:
			rep.downSince = cmp.Or(rep.downSince, timestamppb.New(time.Unix(0, event.GetUnixNanos())))
		}
		if isNews(was, now) {
			rep.changes = append(rep.changes, now)
		}
		rep.status, rep.nanos, applied = now, event.GetUnixNanos(), true
	}
	return applied
}

// isNews leaves out "connecting", whose outcome follows at once, and repeats of a failure.
func isNews(was, now *v1.EndpointStatus) bool {
	switch now.GetState() {
	case v1.EndpointState_ENDPOINT_STATE_CONNECTING:
		return false
	case v1.EndpointState_ENDPOINT_STATE_CONNECTED:
		// After a crash or a restore, the stored state is "connected" already.
		newSocket := was.GetLastConnectedTime().AsTime().UnixMicro() != now.GetLastConnectedTime().AsTime().UnixMicro()
		return was.GetState() != now.GetState() || was.GetToolCount() != now.GetToolCount() || newSocket
	}
	return was.GetState() != now.GetState() || was.GetCause().GetCode() != now.GetCause().GetCode()
}

func (rep *report) appendTo(p *db.PutEndpointStatesParams, id string) error {
	micros := func(t *timestamppb.Timestamp) int64 { return t.AsTime().UnixMicro() } // 0 for nil
	why, err := store.Encode(rep.status.GetCause())
	p.Ids = append(p.Ids, id)
	p.States = append(p.States, int32(rep.status.GetState()))
	p.Causes = append(p.Causes, why)
	p.ToolCounts = append(p.ToolCounts, rep.status.GetToolCount())
	p.EventNanos = append(p.EventNanos, rep.nanos)
	p.NextRetries = append(p.NextRetries, micros(rep.status.GetNextRetryTime()))
	p.Connections = append(p.Connections, micros(rep.status.GetLastConnectedTime()))
	p.Disconnections = append(p.Disconnections, micros(rep.status.GetLastDisconnectedTime()))
	p.Listings = append(p.Listings, micros(rep.status.GetLastListTime()))
	p.ListDigests = append(p.ListDigests, rep.listDigest)
	p.DownSinces = append(p.DownSinces, micros(rep.downSince))
	return err
}
