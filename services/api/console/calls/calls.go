// Package calls has the page of call history: charts, and a live list under the same filter.
package calls

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

// Mount adds the package's page to router.
func Mount(router *web.Router) { router.Private("GET /calls", show) }

// spans are the values of the "span" parameter. Any other means a day.
var spans = map[string]time.Duration{"hour": time.Hour, "week": 7 * 24 * time.Hour, "month": 30 * 24 * time.Hour}

// history is all that the page shows.
type history struct {
	endpoints, servers []ui.Option
	groups             []*v1.Group
	stats              *v1.CallStats
	list               *v1.ListCallsResponse
	running            *v1.ListRunningCallsResponse
	runningErr         error // with NATS away, the history can still be read
}

// anchor is the id of a call's row.
func anchor(call *v1.Call) string {
	return fmt.Sprintf("call-%d-%d", call.GetTime().AsTime().UnixNano(), call.GetInServer().AsDuration())
}

// Address leads to a recent call of its endpoint and tool, with its row unfolded.
func Address(call *v1.Call) string {
	span := ""
	if time.Since(call.GetTime().AsTime()) > 23*time.Hour {
		span = "month"
	}
	return ui.Href("/calls", "endpoint", call.GetEndpointId(), "tool", call.GetTool(), "span", span, "call", anchor(call)) + "#" + anchor(call)
}

func groupBy(ctx context.Context) string { return cmp.Or(ui.Query(ctx, "by"), "tool") }

func readFilter(r *web.Request) *v1.CallFilter {
	filter := &v1.CallFilter{
		EndpointId: r.Query("endpoint"), ServerId: r.Query("server"), Search: r.Query("tool"), Group: r.Query("group"),
		StartTime: timestamppb.New(time.Now().Add(-cmp.Or(spans[r.Query("span")], 24*time.Hour))),
	}
	if outcome := v1.Outcome_value[r.Query("outcome")]; outcome != 0 {
		filter.Outcomes = []v1.Outcome{v1.Outcome(outcome)}
	} else if r.Query("outcome") == "errors" {
		filter.Outcomes = []v1.Outcome{v1.Outcome_OUTCOME_TOOL_ERROR, v1.Outcome_OUTCOME_FAILED, v1.Outcome_OUTCOME_UNKNOWN}
	}
	return filter
}

func show(ctx context.Context, r *web.Request) error {
	var h history
	filter := readFilter(r)
	group, loading := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		if h.endpoints, err = r.API.EndpointOptions(loading, filter.GetEndpointId()); err == nil {
			h.servers, err = r.API.ServerOptions(loading, filter.GetServerId())
		}
		return err
	})
	group.Go(func() (err error) {
		h.groups, err = r.API.AllGroups(loading, "")
		return err
	})
	group.Go(func() (err error) {
		h.stats, err = r.API.History.GetCallStats(loading, &v1.GetCallStatsRequest{Filter: filter, GroupBy: groupBy(ctx), TimeZone: r.TimeZone()})
		return err
	})
	group.Go(func() (err error) {
		h.list, err = r.API.History.ListCalls(loading, &v1.ListCallsRequest{Filter: filter, PageToken: r.Query("page")})
		return err
	})
	if r.Query("page") == "" {
		group.Go(func() error {
			h.running, h.runningErr = r.API.History.ListRunningCalls(loading, &v1.ListRunningCallsRequest{
				EndpointId: filter.GetEndpointId(), ServerId: filter.GetServerId(), Search: filter.GetSearch(), Group: filter.GetGroup(),
			})
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return r.Page(ctx, ui.Page{Title: tr.T(ctx, "Calls", "调用"), Section: "/calls", Watch: ui.WatchCalls}, page(h))
}
