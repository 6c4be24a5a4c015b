package history

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/access"
	"queqiao/services/registry/store"
)

// maxPagePayloadBytes ends a page early, so that with one more chunk it still fits the 4 MiB
// that a stock gRPC client accepts.
const maxPagePayloadBytes = 2 << 20

// show returns the calls of entries, or of as many as fit a page.
func show(ctx context.Context, tx *store.Store, tenantID string, entries []entry) ([]*v1.Call, error) {
	var ids []string
	for _, e := range entries {
		ids = append(ids, e.chunk.EndpointID, e.chunk.ServerID)
	}
	name, err := names(ctx, tx, tenantID, ids)
	if err != nil {
		return nil, fmt.Errorf("name the endpoints and servers of calls: %w", err)
	}
	// Payloads are private speech, and a result can repeat a secret.
	seesPayloads := !access.From(ctx).ReadOnly
	var calls []*v1.Call
	payloads, loadedBytes := map[string][]*clusterv1.CallRecord{}, 0
	for _, e := range entries {
		c := e.chunk
		if _, loaded := payloads[c.ID]; c.HasPayloads && !loaded && seesPayloads {
			if loadedBytes > maxPagePayloadBytes {
				break
			}
			records, size, err := openPayloads(ctx, tx, c.ID)
			if err != nil {
				return nil, fmt.Errorf("load the payloads of calls: %w", err)
			}
			payloads[c.ID], loadedBytes = records, loadedBytes+size
		}
		call := &v1.Call{
			Time:       timestamppb.New(time.UnixMicro(e.micros)),
			EndpointId: shownID(c.EndpointID), EndpointName: name[c.EndpointID], ServerId: shownID(c.ServerID), ServerName: name[c.ServerID],
			Tool: c.Tool, AgentTool: e.record.GetAgentTool(), Outcome: v1.Outcome(c.Outcome), Cause: e.record.GetCause(),
			GroupId: e.record.GetGroupId(), GroupRevision: e.record.GetGroupRevision(), ScheduleId: e.record.GetScheduleId(),
			Queued: duration(e.record.GetQueuedMicros()), InServer: duration(e.record.GetInServerMicros()),
		}
		if records := payloads[c.ID]; e.index < len(records) {
			private := records[e.index]
			call.ArgumentsJson, call.ResultJson = store.Text(string(private.GetArguments())), store.Text(string(private.GetResult()))
			call.Cause = cmp.Or(private.GetCause(), call.GetCause())
		}
		calls = append(calls, call)
	}
	return calls, nil
}

func openPayloads(ctx context.Context, tx *store.Store, chunkID string) (records []*clusterv1.CallRecord, size int, err error) {
	sealed, err := tx.CallPayloads(ctx, chunkID)
	if err != nil && !store.IsMissing(err) { // else it has just been swept away
		return nil, 0, err
	}
	plain, err := tx.Box.Open(chunkID, sealed)
	if err != nil {
		return nil, 0, err
	}
	payloads, err := store.Decode[clusterv1.CallRecords](plain)
	return payloads.GetRecords(), len(plain), err
}

func duration(micros int64) *durationpb.Duration {
	return durationpb.New(time.Duration(micros) * time.Microsecond)
}
