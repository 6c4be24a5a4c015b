package history

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/timestamppb"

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
	maxGroups int32 = 20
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
	f, err := newFilter(ctx, req.GetFilter(), day)
	if err != nil {
		return nil, err
	}
	if f.end.Sub(f.start) > maxChartSpan {
		return nil, longSpan.New(int(maxChartSpan / day)).On("filter.start_time")
	}
	step := s.stepFor(f)
	f.start = f.start.Truncate(step)

	stats := &v1.CallStats{}
	return stats, s.read(ctx, func(tx *store.Store) error {
		byTime, err := tx.CallFigures(ctx, figuresQuery(f, step, "time", nil))
		if err != nil {
			return fmt.Errorf("sum calls by time: %w", err)
		}
		stats.Total, stats.Points = chart(byTime, f, step)
		byGroup, err := tx.CallFigures(ctx, figuresQuery(f, step, groupBy, new(maxGroups)))
		if err != nil {
			return fmt.Errorf("sum calls by %s: %w", groupBy, err)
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

func figuresQuery(f filter, step time.Duration, sumBy string, maxRows *int32) db.CallFiguresParams {
	var shape int32 = byTool
	if f.endpointID != nil || sumBy == "endpoint" {
		shape = byEndpoint
		if f.serverID != nil || f.tool != nil || sumBy == "server" || sumBy == "tool" {
			shape = byBoth
		}
	}
	return db.CallFiguresParams{
		TenantID: f.tenantID, EndpointID: f.endpointID, ServerID: f.serverID, Tool: f.tool, Outcomes: f.outcomes,
		StepSeconds: int32(step.Seconds()), Shape: shape, FromMicros: f.start.UnixMicro(), BeforeMicros: f.end.UnixMicro(),
		SumBy: sumBy, MaxRows: maxRows,
	}
}

func chart(rows []db.CallFiguresRow, f filter, step time.Duration) (total *v1.CallStats_Figures, points []*v1.CallStats_Point) {
	var sum db.CallFiguresRow
	byStart := make(map[int64]db.CallFiguresRow, len(rows))
	for _, row := range rows {
		byStart[row.StartMicros] = row
		sum.Calls, sum.Errors = sum.Calls+row.Calls, sum.Errors+row.Errors
		sum.TotalMicros, sum.MaxMicros = sum.TotalMicros+row.TotalMicros, max(sum.MaxMicros, row.MaxMicros)
	}
	for at := f.start; at.Before(f.end); at = at.Add(step) {
		points = append(points, &v1.CallStats_Point{Time: timestamppb.New(at), Figures: figures(byStart[at.UnixMicro()])})
	}
	return figures(sum), points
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
