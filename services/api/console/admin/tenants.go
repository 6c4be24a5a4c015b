package admin

import (
	"context"

	"google.golang.org/protobuf/types/known/fieldmaskpb"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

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
	stored, err := r.API.Tenants.GetAnyTenant(ctx, &v1.GetAnyTenantRequest{Id: r.ID()})
	if err != nil {
		return err
	}
	edited := web.Edited(&r.Form, stored)
	return r.Save(ctx, stored, edited, tenantsPath, func(mask *fieldmaskpb.FieldMask) error {
		_, err := r.API.Tenants.UpdateAnyTenant(ctx, &v1.UpdateAnyTenantRequest{Tenant: edited, UpdateMask: mask})
		return err
	})
}
