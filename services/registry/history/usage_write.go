package history

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"queqiao/pkg/calendar"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

const (
	// usageDays is for how long totals are kept: a year, and a month to compare with.
	usageDays      = 400
	quartersPerDay = int32(day / calendar.Quarter)
)

// addUsage adds calls to the totals.
func addUsage(ctx context.Context, tx *store.Store, chunks []*chunk) error {
	quarters := map[int32]*db.AddUsageParams{}
	for _, c := range chunks {
		quarter := calendar.QuarterOf(time.UnixMicro(c.minute * chunkMicros))
		rows := quarters[quarter]
		if rows == nil {
			rows = &db.AddUsageParams{Quarter: quarter}
			quarters[quarter] = rows
		}
		var tool string // with no server it may be made up, and there is no end to such names
		var failed, sent int32
		if c.serverID != noID {
			tool = storedTool(c.tool)
			for _, r := range c.records {
				if !r.GetNotSent() {
					sent++
				}
			}
		}
		if c.outcome >= v1.Outcome_OUTCOME_TOOL_ERROR && c.outcome <= v1.Outcome_OUTCOME_UNKNOWN {
			failed = int32(len(c.records))
		}
		rows.TenantIds, rows.EndpointIds = append(rows.TenantIds, c.tenantID), append(rows.EndpointIds, c.endpointID)
		rows.ServerIds, rows.Tools = append(rows.ServerIds, c.serverID), append(rows.Tools, tool)
		rows.Calls, rows.Errors, rows.Sent = append(rows.Calls, int32(len(c.records))), append(rows.Errors, failed), append(rows.Sent, sent)
	}
	for _, quarter := range slices.Sorted(maps.Keys(quarters)) {
		if err := tx.AddUsage(ctx, *quarters[quarter]); err != nil {
			return fmt.Errorf("add calls to the totals: %w", err)
		}
	}
	return nil
}

// sweepUsage deletes the days of UTC that are in no time zone's last usageDays.
func (s *Service) sweepUsage(ctx context.Context) error {
	before := calendar.QuarterOf(time.Now())/quartersPerDay - usageDays - 2
	if err := drain(func() (int64, error) { return s.store.DeleteOldUsageDays(ctx, before, sweepRows) }); err != nil {
		return err
	}
	return s.store.DeleteOldUsageSubjects(ctx, before)
}
