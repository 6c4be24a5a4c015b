// Package history stores the records of calls and serves HistoryService and UsageService.
//
// A row for each call would cost more than the call. So each batch from the bus is stored as
// chunks: one row for all its calls with the same minute, endpoint, server, tool and outcome.
// Lists filter chunks in SQL and merge their records. Charts read roll-ups only, and usage reads
// totals that are kept for longer.
package history

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"queqiao/pkg/bus"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/store"
)

const (
	day              = 24 * time.Hour
	dayMicros        = int64(day / time.Microsecond)
	defaultRetention = 30 * day
	// forever leaves it to the retention how long roll-ups are kept.
	forever time.Duration = math.MaxInt64
	// sweepRows keeps each deletion short.
	sweepRows = 10_000
	// noID is stored for a call that had no endpoint, or reached no server.
	noID = "00000000-0000-0000-0000-000000000000"
)

// A resolution is one fineness of roll-ups.
type resolution struct {
	step time.Duration
	// maxSpan is the longest chart drawn from it, and bounds the rows that a chart reads.
	maxSpan time.Duration
	// keptFor bounds the storage of fine roll-ups, which have nearly a row for each call.
	keptFor time.Duration
}

// Service is the call history.
type Service struct {
	v1.UnimplementedHistoryServiceServer

	store       *store.Store
	bus         *bus.Bus
	retention   time.Duration
	resolutions []resolution // finest first
}

// New returns a history that keeps calls for retention, or for 30 days if that is zero.
func New(st *store.Store, b *bus.Bus, retention time.Duration) *Service {
	retention = cmp.Or(retention, defaultRetention)
	return &Service{store: st, bus: b, retention: retention, resolutions: []resolution{
		{step: time.Minute, maxSpan: 3 * time.Hour, keptFor: day},
		{step: time.Hour, maxSpan: 3 * day, keptFor: forever}, // they make up the days of time zones other than UTC
		{step: day, maxSpan: maxChartSpan, keptFor: forever},
	}}
}

// keptFrom returns the start of the oldest roll-up that is kept at a resolution.
func (s *Service) keptFrom(r resolution) int64 {
	if r.keptFor == forever { // whole days, so that hours and days agree
		return time.Now().Add(-s.retention).Truncate(day).UnixMicro()
	}
	return time.Now().Add(-min(r.keptFor, s.retention)).Truncate(r.step).UnixMicro()
}

// Sweep deletes what is past retention.
func (s *Service) Sweep(ctx context.Context) error {
	cutoff := time.Now().Add(-s.retention).UnixMicro()
	if err := drain(func() (int64, error) { return s.store.DeleteOldCallChunks(ctx, cutoff, sweepRows) }); err != nil {
		return fmt.Errorf("delete old calls: %w", err)
	}
	for _, r := range s.resolutions {
		err := drain(func() (int64, error) {
			return s.store.DeleteOldCallRollups(ctx, int32(r.step.Seconds()), s.keptFrom(r), sweepRows)
		})
		if err != nil {
			return fmt.Errorf("delete old roll-ups: %w", err)
		}
	}
	if err := s.store.DeleteOldCallNames(ctx, cutoff-cutoff%dayMicros); err != nil {
		return fmt.Errorf("delete old names of tools: %w", err)
	}
	if err := s.sweepUsage(ctx); err != nil {
		return fmt.Errorf("delete old totals: %w", err)
	}
	return s.store.DeleteOldCallBatches(ctx)
}

func drain(deleteSome func() (int64, error)) error {
	for {
		if deleted, err := deleteSome(); err != nil || deleted < sweepRows {
			return err
		}
	}
}

// names returns, by id, the names of those of a tenant's endpoints and servers that still exist.
func names(ctx context.Context, tx *store.Store, tenantID string, ids []string) (map[string]string, error) {
	rows, err := tx.EndpointAndServerNames(ctx, tenantID, ids)
	byID := make(map[string]string, len(rows))
	for _, row := range rows {
		byID[row.ID] = row.Name
	}
	return byID, err
}

func shownID(stored string) string {
	if stored == noID {
		return ""
	}
	return stored
}
