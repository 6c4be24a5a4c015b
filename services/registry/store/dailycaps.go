package store

import (
	"context"
	"fmt"
	"time"

	"queqiao/pkg/calendar"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
)

// CountUsed tells daily caps how many calls the totals hold for today, so that a process which has
// just started, or has just learnt of a cap, does not count from zero.
func (s *Store) CountUsed(ctx context.Context, caps []*clusterv1.DailyCap) error {
	var ids []string
	var starts, stops []int32
	var counted []*clusterv1.DailyCap
	for _, c := range caps {
		zone := calendar.Zone(c.GetTimeZone())
		if zone == nil { // its calls are refused
			continue
		}
		start, end := calendar.Day(time.Now(), zone)
		c.DayEndUnix, counted = end.Unix(), append(counted, c)
		ids, starts, stops = append(ids, c.GetId()), append(starts, calendar.QuarterOf(start)), append(stops, calendar.QuarterOf(end))
	}
	if len(counted) == 0 {
		return nil
	}
	return s.TxPlanned(ctx, func(tx *Store) error {
		sent, err := tx.SentCalls(ctx, ids, starts, stops)
		if err != nil {
			return fmt.Errorf("count today's calls: %w", err)
		}
		for i, c := range counted {
			c.Used = sent[i]
		}
		return nil
	})
}
