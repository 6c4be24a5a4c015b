package account

import (
	"context"
	"slices"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

const invitationPath = "/invitation"

func showTenants(ctx context.Context, r *web.Request) error {
	tenants, err := r.API.AllTenants(ctx)
	if err != nil {
		return err
	}
	page := ui.Page{Title: tr.T(ctx, "Tenants", "租户"), Section: ui.TenantsPath, Narrow: true, Personal: true}
	return r.Page(ctx, page, tenantsPage(tenants, r.Cookie(web.TenantCookie) != ""))
}

// switchTenant need not check membership, since the registry does at each request.
func switchTenant(_ context.Context, r *web.Request) error {
	return enterTenant(r, r.ID())
}

func enterTenant(r *web.Request, id string) error {
	r.SetCookie(web.TenantCookie, id, web.PreferenceLifetime)
	return r.Redirect("/")
}

// lastTenant returns the tenant that this browser was last in, if the user of ctx may still enter it.
func lastTenant(ctx context.Context, r *web.Request) (string, error) {
	id := r.Cookie(web.TenantCookie)
	if id == "" {
		return "", nil
	}
	tenants, err := r.API.AllTenants(ctx)
	if !slices.ContainsFunc(tenants, func(tenant *v1.Tenant) bool { return tenant.GetId() == id && !tenant.GetDisabled() }) {
		id = ""
	}
	return id, err
}

// showInvitation is the welcome page of someone who has an account.
func showInvitation(ctx context.Context, r *web.Request) error {
	link, err := r.API.Accounts.GetLink(ctx, &v1.GetLinkRequest{Token: r.Query("token")})
	if err != nil {
		return err
	}
	return r.Page(ctx, ui.Page{Title: tr.T(ctx, "You are invited", "你收到了邀请"), Narrow: true, Personal: true}, invitationPage(link, r.User()))
}

func acceptInvitation(ctx context.Context, r *web.Request) error {
	tenant, err := r.API.Accounts.AcceptInvitation(ctx, &v1.AcceptInvitationRequest{Token: r.Query("token")})
	if err != nil {
		return err
	}
	return enterTenant(r, tenant.GetId())
}
