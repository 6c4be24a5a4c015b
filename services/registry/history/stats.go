package history

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sort"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/timestamppb"

	"queqiao/pkg/calendar"
	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

const (
	// maxChartSpan bounds the points of a chart.
	maxChartSpan = 1000 * day
	// maxGroups is what a bar chart can show.
	maxGroups = 20
)

// The shapes of roll-ups. A query reads the one with the fewest rows that can answer it.
const (
	byTool = iota + 1
	byEndpoint
	byBoth
)

var longSpan = &cause.Kind{
	Code: "time_span_too_long", Status: codes.InvalidArgument,
	EN: "A chart can span at most %d days.",
	ZH: "图表最多可跨 %d 天。",
}

// GetCallStats implements HistoryService. It widens the span to whole steps.
func (s *Service) GetCallStats(ctx context.Context, req *v1.GetCallStatsRequest) (*v1.CallStats, error) {
	groupBy := cmp.Or(req.GetGroupBy(), "tool")
	if groupBy != "tool" && groupBy != "server" && groupBy != "endpoint" {
		return nil, resource.UnknownValue(nil, "group_by")
	}
	f, err := s.newFilter(ctx, req.GetFilter(), day)
	if err != nil {
		return nil, err
	}
	if f.end.Sub(f.start) > maxChartSpan {
		return nil, longSpan.New(int(maxChartSpan / day)).On("filter.start_time")
	}
	zone := calendar.Zone(req.GetTimeZone())
	if zone == nil {
		return nil, calendar.BadZone.New().On("time_zone")
	}
	bars := newTimeline(f.start, f.end, s.stepFor(f), zone)
	f.start, f.end = bars.whole.start, bars.whole.end

	stats := &v1.CallStats{}
	return stats, s.store.TxPlanned(ctx, func(tx *store.Store) error {
		if err := f.findTools(ctx, tx); err != nil {
			return err
		}
		byTime, err := tx.CallFigures(ctx, figuresQuery(f, bars.whole, "time", nil))
		if err != nil {
			return fmt.Errorf("sum calls by time: %w", err)
		}
		stats.Total, stats.Points = chart(byTime, bars.starts)
		byGroup, err := busiest(ctx, tx, f, bars.whole.coarsest(), groupBy)
		if err != nil {
			return fmt.Errorf("sum calls by %s: %w", groupBy, err)
		}
		if len(byGroup) > 0 {
			stats.GroupCount = byGroup[0].RowCount
		}
		stats.Groups, err = groups(ctx, tx, f.tenantID, byGroup, groupBy)
		return err
	})
}

// stepFor returns the finest step that suits a span and is still kept for its start.
func (s *Service) stepFor(f filter) time.Duration {
	for _, r := range s.resolutions {
		// A step of slack lets "the last 3 hours" arrive a little late.
		if f.end.Sub(f.start) <= r.maxSpan+r.step && time.Since(f.start) <= r.keptFor {
			return r.step
		}
	}
	return day
}

func figuresQuery(f filter, within span, sumBy string, maxRows *int32) db.CallFiguresParams {
	var shape int32 = byTool
	if f.endpointID != nil || f.group != nil || sumBy == "endpoint" {
		shape = byEndpoint
		if f.serverID != nil || f.tool != nil || f.tools != nil || sumBy == "server" || sumBy == "tool" {
			shape = byBoth
		}
	}
	return db.CallFiguresParams{
		TenantID: f.tenantID, EndpointID: f.endpointID, GroupName: f.group, ServerID: f.serverID, Tool: f.tool, Outcomes: f.outcomes,
		Tools: f.tools, ServerTools: f.serverTools,
		StepSeconds: int32(within.step.Seconds()), Shape: shape, FromMicros: within.start.UnixMicro(), BeforeMicros: within.end.UnixMicro(),
		SumBy: sumBy, MaxRows: maxRows,
	}
}

func add(sum *db.CallFiguresRow, row db.CallFiguresRow) {
	sum.Calls, sum.Errors = sum.Calls+row.Calls, sum.Errors+row.Errors
	sum.TotalMicros, sum.MaxMicros = sum.TotalMicros+row.TotalMicros, max(sum.MaxMicros, row.MaxMicros)
}

// chart adds each row to the last point that starts no later.
func chart(rows []db.CallFiguresRow, starts []time.Time) (total *v1.CallStats_Figures, points []*v1.CallStats_Point) {
	var sum db.CallFiguresRow
	sums := make([]db.CallFiguresRow, len(starts))
	for _, row := range rows {
		next := sort.Search(len(starts), func(i int) bool { return starts[i].UnixMicro() > row.StartMicros })
		add(&sums[next-1], row)
		add(&sum, row)
	}
	for i, start := range starts {
		points = append(points, &v1.CallStats_Point{Time: timestamppb.New(start), Figures: figures(sums[i])})
	}
	return figures(sum), points
}

// busiest sums spans by group, and returns the groups with the most calls. The first has the count of all.
func busiest(ctx context.Context, tx *store.Store, f filter, spans []span, groupBy string) ([]db.CallFiguresRow, error) {
	if len(spans) == 1 {
		return tx.CallFigures(ctx, figuresQuery(f, spans[0], groupBy, new(int32(maxGroups))))
	}
	sums := map[string]db.CallFiguresRow{}
	for _, part := range spans {
		rows, err := tx.CallFigures(ctx, figuresQuery(f, part, groupBy, nil))
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			add(&row, sums[row.Key])
			sums[row.Key] = row
		}
	}
	rows := slices.SortedFunc(maps.Values(sums), func(a, b db.CallFiguresRow) int {
		return cmp.Or(cmp.Compare(b.Calls, a.Calls), cmp.Compare(a.Key, b.Key))
	})
	if len(rows) > 0 {
		rows[0].RowCount = int32(len(rows))
	}
	return rows[:min(len(rows), maxGroups)], nil
}

func groups(ctx context.Context, tx *store.Store, tenantID string, rows []db.CallFiguresRow, groupBy string) ([]*v1.CallStats_Group, error) {
	var shown []*v1.CallStats_Group
	var ids []string
	for _, row := range rows {
		shown, ids = append(shown, &v1.CallStats_Group{Key: row.Key, Name: row.Key, Figures: figures(row)}), append(ids, row.Key)
	}
	if groupBy == "tool" {
		return shown, nil
	}
	name, err := names(ctx, tx, tenantID, ids)
	for _, group := range shown {
		group.Key, group.Name = shownID(group.GetKey()), name[group.GetKey()]
	}
	return shown, err
}

func figures(row db.CallFiguresRow) *v1.CallStats_Figures {
	return &v1.CallStats_Figures{
		Calls: row.Calls, Errors: row.Errors,
		MeanLatency: duration(int64(row.TotalMicros) / max(row.Calls, 1)), MaxLatency: duration(row.MaxMicros),
	}
}
