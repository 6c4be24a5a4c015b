package history

import (
	"context"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

// addGroupCalls adds calls to the totals of the revisions that their tools came from.
func addGroupCalls(ctx context.Context, tx *store.Store, records []*clusterv1.CallRecord) error {
	type revision struct {
		groupID string
		number  int64
	}
	var sums db.AddGroupCallsParams
	places := map[revision]int{}
	for _, r := range records {
		key := revision{r.GetGroupId(), r.GetGroupRevision()}
		i, seen := places[key]
		if !seen {
			if key.groupID == "" || !store.IsID(key.groupID) {
				continue
			}
			i, places[key] = len(sums.Calls), len(sums.Calls)
			sums.GroupIds, sums.Revisions = append(sums.GroupIds, key.groupID), append(sums.Revisions, key.number)
			sums.Calls, sums.Errors = append(sums.Calls, 0), append(sums.Errors, 0)
			sums.TotalMicros, sums.MaxMicros = append(sums.TotalMicros, 0), append(sums.MaxMicros, 0)
		}
		latency := r.GetQueuedMicros() + r.GetInServerMicros()
		sums.Calls[i], sums.TotalMicros[i], sums.MaxMicros[i] = sums.Calls[i]+1, sums.TotalMicros[i]+latency, max(sums.MaxMicros[i], latency)
		if outcome := r.GetOutcome(); outcome >= v1.Outcome_OUTCOME_TOOL_ERROR && outcome <= v1.Outcome_OUTCOME_UNKNOWN {
			sums.Errors[i]++
		}
	}
	if len(places) == 0 {
		return nil
	}
	return tx.AddGroupCalls(ctx, sums)
}
