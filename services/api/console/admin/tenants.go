package admin

import (
	"context"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

// quotaPaths are the fields that quotaFields edits.
var quotaPaths = []string{"quota.max_endpoints", "quota.max_servers", "quota.calls_per_minute"}

func readQuota(form *web.Form) *v1.Quota {
	return &v1.Quota{
		MaxEndpoints: form.Number("quota.max_endpoints"), MaxServers: form.Number("quota.max_servers"),
		CallsPerMinute: form.Number("quota.calls_per_minute"),
	}
}

func showTenants(ctx context.Context, r *web.Request) error {
	list, err := r.API.Tenants.ListAllTenants(ctx, &v1.ListTenantsRequest{Search: r.Query("q"), PageToken: r.Query("page")})
	if err != nil {
		return err
	}
	return showTab(ctx, r, "", tenantsTab(list))
}

func showTenant(ctx context.Context, r *web.Request) error {
	tenant, err := r.API.Tenants.GetAnyTenant(ctx, &v1.GetAnyTenantRequest{Id: r.ID()})
	if err != nil {
		return err
	}
	back := ui.Link{Href: tenantsPath, Label: tr.T(ctx, "Tenants", "租户")}
	return r.Page(ctx, ui.Page{Title: ui.TenantName(tenant), Section: usersPath, Narrow: true, Back: back}, tenantPage(tenant))
}

func saveTenant(ctx context.Context, r *web.Request) error {
	tenant := &v1.Tenant{Id: r.ID(), Version: r.Form.Version(), Name: r.Form.Text("name"), Quota: readQuota(&r.Form)}
	if err := r.Form.Err(); err != nil {
		return err
	}
	stored, err := r.API.Tenants.GetAnyTenant(ctx, &v1.GetAnyTenantRequest{Id: r.ID()})
	if err != nil {
		return err
	}
	if changed := web.Changed(stored, tenant, append([]string{"name"}, quotaPaths...)...); changed != nil {
		if _, err := r.API.Tenants.UpdateAnyTenant(ctx, &v1.UpdateAnyTenantRequest{Tenant: tenant, UpdateMask: changed}); err != nil {
			return err
		}
	}
	return r.Saved(ctx, tenantsPath)
}
