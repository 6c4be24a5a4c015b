// Package endpoints has the pages that list, add, show and change endpoints.
package endpoints

import (
	"context"

	"github.com/a-h/templ"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/api/console/agentview"
	"queqiao/services/api/console/notes"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

const section = "/endpoints"

// Mount adds the package's pages to router.
func Mount(router *web.Router) {
	router.Private("GET /endpoints", showList)
	router.Private("GET /endpoints/new", showNew)
	router.Private("POST /endpoints/new", create)
	router.Private("POST /endpoints/enable", changeTicked(v1.EndpointAction_ENDPOINT_ACTION_ENABLE))
	router.Private("POST /endpoints/disable", changeTicked(v1.EndpointAction_ENDPOINT_ACTION_DISABLE))
	router.Private("POST /endpoints/move", changeTicked(v1.EndpointAction_ENDPOINT_ACTION_MOVE))
	router.Private("POST /endpoints/ask-to-delete", askToDeleteTicked)
	router.Private("GET /endpoints/delete", confirmDeleteTicked)
	router.Private("POST /endpoints/delete", deleteTicked)
	router.Private("GET /endpoints/{id}", showStatus)
	router.Private("GET /endpoints/{id}/tools", showTools)
	router.Private("GET /endpoints/{id}/list.json", showListJSON)
	router.Private("GET /endpoints/{id}/notes", showNotes)
	router.Private("GET /endpoints/{id}/schedules", showSchedules)
	router.Private("POST /endpoints/{id}/schedules", createSchedule)
	router.Private("POST /endpoints/{id}/schedules/{schedule}/delete", deleteSchedule)
	router.Private("GET /endpoints/{id}/outlet", showOutlet)
	router.Private("POST /endpoints/{id}/outlet", createOutletKey)
	router.Private("GET /endpoints/{id}/settings", showSettings)
	router.Private("POST /endpoints/{id}/settings", saveSettings)
	router.Private("POST /endpoints/{id}/enable", setEnabled(true))
	router.Private("POST /endpoints/{id}/disable", setEnabled(false))
	router.Private("POST /endpoints/{id}/reconnect", reconnect)
	router.Private("GET /endpoints/{id}/delete", confirmDelete)
	router.Private("POST /endpoints/{id}/delete", remove)
}

// stateFilters are the values of the list's "state" parameter.
var stateFilters = map[string][]v1.EndpointState{
	"connected": {v1.EndpointState_ENDPOINT_STATE_CONNECTED},
	"disabled":  {v1.EndpointState_ENDPOINT_STATE_DISABLED},
	"down": {
		v1.EndpointState_ENDPOINT_STATE_CONNECTING, v1.EndpointState_ENDPOINT_STATE_RETRYING,
		v1.EndpointState_ENDPOINT_STATE_TOKEN_REFUSED, v1.EndpointState_ENDPOINT_STATE_EVICTED,
	},
}

func showList(ctx context.Context, r *web.Request) error {
	list, err := r.API.Endpoints.ListEndpoints(ctx, &v1.ListEndpointsRequest{
		Search: r.Query("q"), OrderBy: ui.OrderBy(ctx), PageToken: r.Query("page"), States: stateFilters[r.Query("state")], Group: r.Query("group"),
	})
	if err != nil {
		return err
	}
	groups, err := r.API.AllGroups(ctx, "")
	if err != nil {
		return err
	}
	return r.Page(ctx, ui.Page{Title: tr.T(ctx, "Endpoints", "接入点"), Section: section, Watch: ui.WatchState}, listPage(list, groups))
}

func showNew(ctx context.Context, r *web.Request) error {
	whyNot, err := r.WhyNoEndpoint(ctx)
	if err != nil {
		return err
	}
	groups, err := r.API.AllGroups(ctx, "")
	if err != nil {
		return err
	}
	return r.Page(ctx, ui.Page{Title: tr.T(ctx, "Add an endpoint", "添加接入点"), Section: section, Step: 1, Narrow: true}, newPage(whyNot, groups))
}

// create is the first step of the guided flow, which every new endpoint goes through.
func create(ctx context.Context, r *web.Request) error {
	posted := web.Edited(&r.Form, &v1.Endpoint{})
	choseGroups := readGroups(&r.Form, posted)
	if err := r.Form.Err(); err != nil {
		return err
	}
	endpoint, err := r.API.Endpoints.CreateEndpoint(ctx, &v1.CreateEndpointRequest{Endpoint: posted, SkipDefaultGroup: choseGroups})
	if err != nil {
		return err
	}
	if endpoint.GetPeer().GetDuplicateEndpointId() != "" {
		return r.Redirect(pathOf(endpoint)) // which warns of it
	}
	if len(endpoint.GetGroups()) > 0 { // which give it its tools
		return r.Redirect(ui.Href("/try", "endpoint", endpoint.GetId(), ui.GuideParam, endpoint.GetId()))
	}
	return r.Redirect(ui.Href("/bindings/choose", ui.GuideParam, endpoint.GetId()))
}

func pathOf(endpoint *v1.Endpoint) string { return section + "/" + endpoint.GetId() }

func frame(ctx context.Context, endpoint *v1.Endpoint) ui.Page {
	return ui.Page{
		Title: endpoint.GetName(), Section: section, Watch: ui.WatchState,
		Back: ui.Link{Href: section, Label: tr.T(ctx, "Endpoints", "接入点")},
	}
}

func load(ctx context.Context, r *web.Request) (*v1.Endpoint, error) {
	return r.API.Endpoints.GetEndpoint(ctx, &v1.GetEndpointRequest{Id: r.ID()})
}

func showStatus(ctx context.Context, r *web.Request) error {
	w, err := agentview.Load(ctx, r.API, r.ID())
	if err != nil {
		return err
	}
	return r.Page(ctx, frame(ctx, w.Endpoint), statusPage(w))
}

func showTools(ctx context.Context, r *web.Request) error {
	w, err := agentview.Load(ctx, r.API, r.ID())
	if err != nil {
		return err
	}
	return r.Page(ctx, frame(ctx, w.Endpoint), toolsPage(w))
}

func showNotes(ctx context.Context, r *web.Request) error {
	endpoint, err := load(ctx, r)
	if err != nil {
		return err
	}
	tab, err := notes.Tab(ctx, r, notes.Owner{EndpointID: endpoint.GetId()})
	if err != nil {
		return err
	}
	return r.Page(ctx, frame(ctx, endpoint), templ.Join(heading(endpoint), tab))
}

func showListJSON(ctx context.Context, r *web.Request) error {
	preview, err := r.API.Endpoints.PreviewEndpoint(ctx, &v1.PreviewEndpointRequest{Id: r.ID()})
	if err != nil {
		return err
	}
	r.Writer.Header().Set("Content-Type", "application/json")
	_, _ = r.Writer.Write([]byte(preview.GetListJson())) // the browser has gone
	return nil
}
