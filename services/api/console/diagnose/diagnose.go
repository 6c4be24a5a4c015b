// Package diagnose answers "why can't my agent use this tool?". It walks from the agent to the tool,
// and reports what the registry says of each step.
package diagnose

import (
	"cmp"
	"context"
	"strings"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/api/console/agentview"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

// Mount adds the package's page to router.
func Mount(router *web.Router) { router.Private("GET /why", show) }

// A diagnosis is the facts about one endpoint and, if one was asked about, one tool.
type diagnosis struct {
	*agentview.View
	query      string
	candidates []candidate // the tools that match query, the likeliest first
	lastCall   *v1.Call    // of the first candidate; may be nil
}

func show(ctx context.Context, r *web.Request) error {
	endpoints, err := r.API.EndpointOptions(ctx, r.Query("endpoint"))
	if err != nil {
		return err
	}
	if len(endpoints) == 0 {
		return r.Redirect("/endpoints/new")
	}
	d, err := diagnose(ctx, r, cmp.Or(r.Query("endpoint"), endpoints[0].Value))
	if err != nil {
		return err
	}
	return r.Page(ctx, ui.Page{
		Title: tr.T(ctx, "Diagnose", "诊断"), Section: "/endpoints", Narrow: true, Watch: ui.WatchState,
		Back: ui.Link{Href: "/endpoints/" + d.Endpoint.GetId(), Label: d.Endpoint.GetName()},
	}, page(d, endpoints))
}

func diagnose(ctx context.Context, r *web.Request, endpointID string) (*diagnosis, error) {
	w, err := agentview.Load(ctx, r.API, endpointID)
	if err != nil {
		return nil, err
	}
	d := &diagnosis{View: w, query: strings.TrimSpace(r.Query("tool"))}
	if d.query == "" {
		return d, nil
	}
	if d.candidates, err = findCandidates(ctx, r.API, w, d.query, r.Query("server")); err != nil || len(d.candidates) == 0 {
		return d, err
	}
	calls, err := r.API.History.ListCalls(ctx, &v1.ListCallsRequest{PageSize: 1, Filter: &v1.CallFilter{
		EndpointId: endpointID, ServerId: d.candidates[0].Server.GetId(), Tool: d.candidates[0].name,
	}})
	for _, call := range calls.GetCalls() {
		d.lastCall = call
	}
	return d, err
}
