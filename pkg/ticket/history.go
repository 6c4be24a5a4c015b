package ticket

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"queqiao/pkg/backoff"
	"queqiao/pkg/bus"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	"queqiao/pkg/invoke/callrecord"
	"queqiao/pkg/invoke/result"
	"queqiao/pkg/rawjson/jsonwalk"
)

// gatewayHeadStart lets a gateway that lives record its own call: only it knows how long that was queued.
const gatewayHeadStart = time.Second

// History is what a runner needs, beside the call, to finish and record it in place of a gateway that has gone.
type History struct {
	Start time.Time
	// AgentTool is the name that the agent used, if not the server's.
	AgentTool string
	// Arguments, as the model gave them, are set where the endpoint records payloads.
	Arguments []byte
	// Shape, which may be nil, is applied to the result before that is stored.
	Shape *result.Shape `json:",omitempty"`
}

// ClaimRecord reports whether the caller is the one in the cluster to put a ticket's call into the history.
func (s *Store) ClaimRecord(ctx context.Context, owner Owner, t Ticket) (mine bool, err error) {
	err = s.use(ctx, func(ctx context.Context, bucket jetstream.KeyValue) error {
		_, err := bucket.Update(ctx, keyOf("recorded", owner.EndpointID, t.id), nil, 0)
		if mine = err == nil; lostRace(err) {
			return nil
		}
		return err
	})
	return mine, err
}

// Park is a runner's Finish, which also records the call if its gateway does not. It suits bus.Worker.Park.
func (s *Store) Park(ctx context.Context, ticket string, call bus.Call, reply bus.Reply) {
	t, owner, ended := Ticket{id: ticket}, ownerOf(call), time.Now()
	s.Finish(ctx, t, call, reply)
	var h head
	err := s.use(ctx, func(ctx context.Context, bucket jetstream.KeyValue) (err error) {
		h, _, err = newRecord(owner, t.id).head(ctx, bucket)
		return err
	})
	if err != nil || h.History.Start.IsZero() || !backoff.Sleep(ctx, gatewayHeadStart) {
		return
	}
	if mine, _ := s.ClaimRecord(ctx, owner, t); mine { // the store logs a failure
		s.send(ctx, h.History.record(call, reply, ended))
	}
}

func (h History) record(call bus.Call, reply bus.Reply, ended time.Time) *clusterv1.CallRecord {
	record := &clusterv1.CallRecord{
		StartUnixMicros: h.Start.UnixMicro(), InServerMicros: max(0, ended.Sub(h.Start).Microseconds()),
		TenantId: call.TenantID, EndpointId: call.EndpointID, ServerId: call.ServerID,
		Tool:      string(jsonwalk.Text(jsonwalk.Get(call.Params, "name"))),
		AgentTool: h.AgentTool, Outcome: callrecord.Outcome(reply), Cause: reply.Cause,
	}
	if _, advice := h.Shape.Apply(reply.Result, call.Params); advice != nil {
		record.Cause = advice
	}
	if len(h.Arguments) > 0 {
		record.Arguments, record.Result = h.Arguments, callrecord.Payload(reply.Result)
	}
	return record
}

// send uses an outbox for one record: they are too rare to keep one running.
func (s *Store) send(ctx context.Context, record *clusterv1.CallRecord) {
	outbox := s.bus.CallRecordOutbox()
	outbox.Add(record)
	stopped, stop := context.WithCancel(ctx)
	stop()
	_ = outbox.Run(stopped) // sends what it holds or counts it as dropped, and returns nil
}
