// Package admin has the pages for admins: users, tenants, everyone's servers, the audit log and the cluster.
package admin

import (
	"cmp"
	"context"
	"slices"

	"github.com/a-h/templ"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

const (
	usersPath       = ui.AdminPath
	invitationsPath = "/admin/invitations"
	tenantsPath     = "/admin/tenants"
	serversPath     = "/admin/servers"
)

// Mount adds the package's pages to router.
func Mount(router *web.Router) {
	router.Private("GET /admin/users", showUsers)
	router.Private("POST /admin/users", invite)
	router.Private("GET /admin/users/{id}", showUser)
	router.Private("POST /admin/users/{id}", saveUser)
	router.Private("GET /admin/users/{id}/delete", confirmDeleteUser)
	router.Private("POST /admin/users/{id}/delete", deleteUser)
	router.Private("POST /admin/users/{id}/recover", recoverUser)
	router.Private("POST /admin/invitations/{id}/cancel", cancelInvitation)
	router.Private("GET /admin/tenants", showTenants)
	router.Private("GET /admin/tenants/{id}", showTenant)
	router.Private("POST /admin/tenants/{id}", saveTenant)
	router.Private("GET /admin/servers", showServers)
	router.Private("POST /admin/servers/sync", syncServers)
	router.Private("POST /admin/servers/{id}/publish", publish)
	router.Private("GET /admin/servers/{id}/unpublish", confirmUnpublish)
	router.Private("POST /admin/servers/{id}/unpublish", unpublish)
	router.Private("GET /admin/audit", showAudit)
	router.Private("GET /admin/cluster", showCluster)
}

func showTab(ctx context.Context, r *web.Request, watch ui.Topic, content templ.Component) error {
	return r.Page(ctx, ui.Page{Title: tr.T(ctx, "Admin", "管理"), Section: usersPath, Watch: watch}, templ.Join(heading(), content))
}

func showAudit(ctx context.Context, r *web.Request) error {
	list, err := r.API.Users.ListAuditEvents(ctx, &v1.ListAuditEventsRequest{Search: r.Query("q"), PageToken: r.Query("page")})
	if err != nil {
		return err
	}
	return showTab(ctx, r, "", ui.AuditLog(list, true))
}

func showCluster(ctx context.Context, r *web.Request) error {
	list, err := r.API.Nodes.ListNodes(ctx, &v1.ListNodesRequest{})
	if err != nil {
		return err
	}
	nodes := list.GetNodes()
	slices.SortFunc(nodes, func(a, b *v1.Node) int {
		return cmp.Or(cmp.Compare(a.GetHostname(), b.GetHostname()), cmp.Compare(a.GetId(), b.GetId()))
	})
	return showTab(ctx, r, ui.WatchClock, clusterTab(nodes))
}
