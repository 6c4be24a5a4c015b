// Package diagnose answers "why can't my agent use this tool?". It walks from the agent to the tool,
// and reports what the registry says of each step, and since when.
package diagnose

import (
	"cmp"
	"context"
	"strings"

	"golang.org/x/sync/errgroup"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/invoke"
	"queqiao/services/api/console/agentview"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

const (
	// parallelSyncs lets mute servers time out side by side.
	parallelSyncs = 16
	// recentCalls reaches past the searches and waits that may follow a call.
	recentCalls = 20
)

// Mount adds the package's page to router.
func Mount(router *web.Router) {
	router.Private("GET /why", show)
	router.Private("POST /why", checkNow)
}

// A diagnosis is the facts about one endpoint and, if one was asked about, one tool.
type diagnosis struct {
	*agentview.View
	query      string
	candidates []candidate // the tools that match query, the likeliest first
	overCap    *v1.Cause   // set while a daily cap is used up

	// The calls of the first candidate, or else of the endpoint.
	lastCall   *v1.Call // may be nil
	running    []*v1.RunningCall
	runningErr error
}

func show(ctx context.Context, r *web.Request) error {
	endpoints, err := r.API.EndpointOptions(ctx, r.Query("endpoint"))
	if err != nil {
		return err
	}
	if len(endpoints) == 0 {
		return r.Redirect("/endpoints/new")
	}
	d, err := diagnose(ctx, r.API, cmp.Or(r.Query("endpoint"), endpoints[0].Value), r.Query("tool"), r.Query("server"))
	if err != nil {
		return err
	}
	if err := d.loadCalls(ctx, r.API); err != nil {
		return err
	}
	return r.Page(ctx, ui.Page{
		Title: tr.T(ctx, "Diagnose", "诊断"), Section: "/endpoints", Narrow: true, Watch: ui.WatchStateAndCalls,
		Back: ui.Link{Href: "/endpoints/" + d.Endpoint.GetId(), Label: d.Endpoint.GetName()},
	}, page(d, endpoints))
}

// checkNow asks the servers in question for their tools, and dials an endpoint that is waiting to retry. It calls no tool.
func checkNow(ctx context.Context, r *web.Request) error {
	d, err := diagnose(ctx, r.API, r.Form.Text("endpoint"), r.Form.Text("tool"), r.Form.Text("server"))
	if err != nil {
		return err
	}
	sources := d.Bound
	if len(d.candidates) > 0 {
		sources = []agentview.Source{d.candidates[0].Source}
	}
	var group errgroup.Group
	group.SetLimit(parallelSyncs)
	// An evicted endpoint is left alone, since a dial would throw the other program out.
	if state := d.Endpoint.GetStatus().GetState(); state == v1.EndpointState_ENDPOINT_STATE_RETRYING || state == v1.EndpointState_ENDPOINT_STATE_TOKEN_REFUSED {
		group.Go(func() error {
			_, err := r.API.Endpoints.ReconnectEndpoint(ctx, &v1.ReconnectEndpointRequest{Id: d.Endpoint.GetId()})
			return err
		})
	}
	for _, source := range sources {
		if source.Server.GetEnabled() {
			group.Go(func() error {
				_, err := r.API.Servers.SyncServer(ctx, &v1.SyncServerRequest{Id: source.Server.GetId()})
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return r.Redirect(ui.Href("/why", "endpoint", d.Endpoint.GetId(), "tool", d.query, "server", r.Form.Text("server")))
}

func diagnose(ctx context.Context, api *web.API, endpointID, query, preferredServer string) (*diagnosis, error) {
	w, err := agentview.Load(ctx, api, endpointID)
	if err != nil {
		return nil, err
	}
	d := &diagnosis{View: w, query: strings.TrimSpace(query)}
	if advice := w.Preview.GetAdvice(); len(advice) > 0 && invoke.IsOverCap(advice[0].GetCause()) { // it comes first
		d.overCap, w.Preview.Advice = advice[0].GetCause(), advice[1:]
	}
	if d.query != "" {
		d.candidates, err = findCandidates(ctx, api, w, d.query, preferredServer)
	}
	return d, err
}

// loadCalls finds the calls of the tool in question, or of the whole endpoint when none is.
func (d *diagnosis) loadCalls(ctx context.Context, api *web.API) error {
	filter := &v1.CallFilter{EndpointId: d.Endpoint.GetId()}
	if len(d.candidates) > 0 {
		filter.ServerId, filter.Tool = d.candidates[0].Server.GetId(), d.candidates[0].name
	}
	running, err := api.History.ListRunningCalls(ctx, &v1.ListRunningCallsRequest{
		EndpointId: filter.GetEndpointId(), ServerId: filter.GetServerId(), Tool: filter.GetTool(),
	})
	d.running, d.runningErr = running.GetCalls(), err
	ended, err := api.History.ListCalls(ctx, &v1.ListCallsRequest{Filter: filter, PageSize: recentCalls})
	for _, call := range ended.GetCalls() {
		// A built-in tool that worked says nothing of the tool that it searched or waited for.
		if call.GetServerId() != "" || call.GetOutcome() != v1.Outcome_OUTCOME_OK {
			d.lastCall = call
			break
		}
	}
	return err
}
