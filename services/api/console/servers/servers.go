// Package servers has the pages that list, add, show, change and share servers.
package servers

import (
	"context"

	"github.com/a-h/templ"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/oauthmeta"
	"queqiao/pkg/serverkind"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

const section = "/servers"

// Mount adds the package's pages to router.
func Mount(router *web.Router) {
	router.Private("GET /servers", showList)
	router.Private("POST /servers/sync", syncAll)
	for _, kind := range serverkind.All() {
		if kind.Form != "" {
			router.Private("GET /servers/new/"+kind.Form, showNew(kind.Value))
		}
	}
	router.Private("POST /servers", create)
	router.Private("POST /servers/test", test)
	router.Private("GET /import", showImport)
	router.Private("POST /import", importConfig)
	router.Private("GET /import/sheet", showSheet)
	router.Private("POST /import/sheet", applySheet)
	router.Private("GET /export", downloadExport)

	router.Private("GET /servers/{id}", showTools)
	router.Private("GET /servers/{id}/endpoints", showEndpoints)
	router.Private("GET /servers/{id}/changes", showChanges)
	router.Private("POST /servers/{id}/sync", syncOne)
	router.Private("GET /servers/{id}/settings", showSettings)
	router.Private("POST /servers/{id}/settings", saveSettings)
	router.Private("POST /servers/{id}/test", test)
	router.Private("POST /servers/{id}/enable", setEnabled(true))
	router.Private("POST /servers/{id}/disable", setEnabled(false))
	router.Private("GET /servers/{id}/delete", confirmDelete)
	router.Private("POST /servers/{id}/delete", remove)

	router.Private("POST /servers/{id}/sign-in", startGrant)
	router.Private("POST /servers/{id}/sign-out", deleteGrant)
	router.Private("GET "+oauthmeta.CallbackPath, finishGrant)
	router.Private("GET /servers/{id}/dial-in", showDialIn)
	router.Private("POST /servers/{id}/dial-in", issueDialInURL)
	router.Private("GET /servers/{id}/revoke", confirmRevokeDialInURL)
	router.Private("POST /servers/{id}/revoke", revokeDialInURL)
	router.Private("GET /servers/{id}/sharing", showSharing)
	router.Private("POST /servers/{id}/sharing", share)
	router.Private("GET /servers/{id}/withdraw", confirmWithdraw)
	router.Private("POST /servers/{id}/withdraw", withdraw)
}

// healthFilters are the values of the list's "health" parameter.
var healthFilters = map[string][]v1.ServerHealth{
	"healthy":  {v1.ServerHealth_SERVER_HEALTH_HEALTHY},
	"down":     {v1.ServerHealth_SERVER_HEALTH_FAILING, v1.ServerHealth_SERVER_HEALTH_SIGN_IN_NEEDED},
	"disabled": {v1.ServerHealth_SERVER_HEALTH_DISABLED},
}

func showList(ctx context.Context, r *web.Request) error {
	list, err := r.API.Servers.ListServers(ctx, &v1.ListServersRequest{
		Search: r.Query("q"), OrderBy: ui.OrderBy(ctx), PageToken: r.Query("page"), Healths: healthFilters[r.Query("health")],
	})
	if err != nil {
		return err
	}
	return r.Page(ctx, ui.Page{Title: tr.T(ctx, "Servers", "服务"), Section: section, Watch: ui.WatchState}, listPage(list))
}

func pathOf(id string) string { return section + "/" + id }

func load(ctx context.Context, r *web.Request) (*v1.Server, error) {
	return r.API.Servers.GetServer(ctx, &v1.GetServerRequest{Id: r.ID()})
}

// showTab answers with one of a server's views, under the heading that they share.
func showTab(ctx context.Context, r *web.Request, view func(*v1.Server) templ.Component) error {
	server, err := load(ctx, r)
	if err != nil {
		return err
	}
	return tabPage(ctx, r, server, view(server))
}

func tabPage(ctx context.Context, r *web.Request, server *v1.Server, tab templ.Component) error {
	return r.Page(ctx, ui.Page{
		Title: server.GetName(), Section: section, Watch: ui.WatchState,
		Back: ui.Link{Href: section, Label: tr.T(ctx, "Servers", "服务")},
	}, templ.Join(heading(server), tab))
}

func showTools(ctx context.Context, r *web.Request) error {
	list, err := r.API.Servers.ListTools(ctx, &v1.ListToolsRequest{ServerId: r.ID()})
	if err != nil {
		return err
	}
	return showTab(ctx, r, func(server *v1.Server) templ.Component { return toolsTab(server, list) })
}

func showEndpoints(ctx context.Context, r *web.Request) error {
	list, err := r.API.Bindings.ListBindings(ctx, &v1.ListBindingsRequest{ServerId: r.ID(), Search: r.Query("q"), PageToken: r.Query("page")})
	if err != nil {
		return err
	}
	groups, err := r.API.AllGroups(ctx, r.ID())
	if err != nil {
		return err
	}
	return showTab(ctx, r, func(server *v1.Server) templ.Component { return endpointsTab(server, list, groups) })
}

func showChanges(ctx context.Context, r *web.Request) error {
	list, err := r.API.Servers.ListToolChanges(ctx, &v1.ListToolChangesRequest{ServerId: r.ID()})
	if err != nil {
		return err
	}
	return showTab(ctx, r, func(*v1.Server) templ.Component { return changesTab(list.GetChanges()) })
}

func syncOne(ctx context.Context, r *web.Request) error {
	report, err := r.API.Servers.SyncServer(ctx, &v1.SyncServerRequest{Id: r.ID()})
	if err != nil {
		return err
	}
	return r.Show(ctx, syncReports(report))
}

func syncAll(ctx context.Context, r *web.Request) error {
	synced, err := r.API.Servers.SyncServers(ctx, &v1.SyncServersRequest{})
	if err != nil {
		return err
	}
	return r.Show(ctx, syncReports(synced.GetReports()...))
}
