package tenant

import (
	"cmp"
	"context"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/access"
	"queqiao/services/registry/audit"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

var negativeQuota = &cause.Kind{
	Code: "negative_quota", Status: codes.InvalidArgument,
	EN: "A quota cannot be negative. Zero means no limit.",
	ZH: "配额不能为负数，0 表示不限。",
}

// ListTenants implements TenantService.
func (s *Service) ListTenants(ctx context.Context, req *v1.ListTenantsRequest) (*v1.ListTenantsResponse, error) {
	caller, query := access.From(ctx), tenantQuery(req)
	roleIn := func(string) v1.Role { return caller.Role }
	switch {
	case caller.IsOperator():
	case caller.Session:
		memberships, err := s.store.Memberships(ctx, caller.UserID)
		if err != nil {
			return nil, fmt.Errorf("list a user's tenants: %w", err)
		}
		roles := make(map[string]v1.Role, len(memberships))
		for _, member := range memberships {
			roles[member.TenantID] = v1.Role(member.Role)
		}
		roleIn = func(tenantID string) v1.Role { return roles[tenantID] }
		query.Where("id IN (SELECT tenant_id FROM members WHERE user_id = ?)", caller.UserID)
	default:
		query.Where("id = ?", caller.TenantID)
	}
	return s.listTenants(ctx, query, req, roleIn)
}

// ListAllTenants implements TenantService.
func (s *Service) ListAllTenants(ctx context.Context, req *v1.ListTenantsRequest) (*v1.ListTenantsResponse, error) {
	return s.listTenants(ctx, tenantQuery(req), req, func(string) v1.Role { return noRole })
}

func tenantQuery(req *v1.ListTenantsRequest) *resource.Query[db.TenantView] {
	query := &resource.Query[db.TenantView]{View: "tenant_views", ID: func(row db.TenantView) string { return row.ID }}
	query.Search("folded_name", req.GetSearch())
	return query
}

func (s *Service) listTenants(ctx context.Context, query *resource.Query[db.TenantView], req resource.PageRequest, roleIn func(string) v1.Role) (*v1.ListTenantsResponse, error) {
	rows, next, err := query.Run(ctx, s.store, req, "create_time")
	resp := &v1.ListTenantsResponse{NextPageToken: next}
	for _, row := range rows {
		resp.Tenants = append(resp.Tenants, tenantProto(row, roleIn(row.ID)))
	}
	return resp, err
}

// GetAnyTenant implements TenantService.
func (s *Service) GetAnyTenant(ctx context.Context, req *v1.GetAnyTenantRequest) (*v1.Tenant, error) {
	return loadTenant(ctx, s.store, req.GetId(), noRole)
}

// RenameTenant implements TenantService.
func (s *Service) RenameTenant(ctx context.Context, req *v1.RenameTenantRequest) (renamed *v1.Tenant, err error) {
	caller := access.From(ctx)
	err = s.store.Tx(ctx, func(tx *store.Store) (err error) {
		renamed, err = updateTenant(ctx, tx, &v1.Tenant{Id: caller.TenantID, Name: req.GetName(), Version: req.GetVersion()}, "name")
		return err
	})
	if err == nil {
		renamed.Role = caller.Role
	}
	return renamed, err
}

// UpdateAnyTenant implements TenantService.
func (s *Service) UpdateAnyTenant(ctx context.Context, req *v1.UpdateAnyTenantRequest) (updated *v1.Tenant, err error) {
	if req.GetTenant() == nil {
		return nil, resource.Missing(nil, "tenant")
	}
	err = s.store.Tx(ctx, func(tx *store.Store) (err error) {
		updated, err = updateTenant(ctx, tx, req.GetTenant(), req.GetUpdateMask().GetPaths()...)
		return err
	})
	return updated, err
}

// updateTenant gives a tenant the name and quota that an update asks for.
func updateTenant(ctx context.Context, tx *store.Store, update *v1.Tenant, paths ...string) (*v1.Tenant, error) {
	if _, err := tx.LockTenant(ctx, update.GetId()); err != nil {
		return nil, fmt.Errorf("lock a tenant: %w", err)
	}
	before, err := loadTenant(ctx, tx, update.GetId(), noRole)
	if err != nil {
		return nil, err
	}
	if err := resource.Editable(false, before.GetVersion(), update.GetVersion()); err != nil {
		return nil, err
	}
	wanted, err := resource.Update(before, update, &fieldmaskpb.FieldMask{Paths: paths}, nil)
	if err != nil {
		return nil, err
	}
	name, was, quota := wanted.GetName(), before.GetQuota(), cmp.Or(wanted.GetQuota(), &v1.Quota{})
	if name == before.GetName() && proto.Equal(quota, was) {
		return before, nil
	}
	if min(quota.GetMaxEndpoints(), quota.GetMaxServers(), quota.GetCallsPerMinute()) < 0 {
		return nil, negativeQuota.New().On("quota")
	}
	if name != before.GetName() {
		if err := resource.Validate(&v1.Tenant{Name: name}); err != nil {
			return nil, err
		}
	}
	err = tx.SaveTenant(ctx, db.SaveTenantParams{
		ID: before.GetId(), Name: name, FoldedName: store.Fold(name),
		MaxEndpoints: quota.GetMaxEndpoints(), MaxServers: quota.GetMaxServers(), CallsPerMinute: quota.GetCallsPerMinute(),
	})
	if err != nil {
		return nil, fmt.Errorf("save a tenant: %w", err)
	}
	audit.Annotate(ctx, audit.Note{TenantIDs: []string{before.GetId()}, Changes: []*v1.Change{
		audit.Change("name", before.GetName(), name),
		audit.Change("quota.max_endpoints", was.GetMaxEndpoints(), quota.GetMaxEndpoints()),
		audit.Change("quota.max_servers", was.GetMaxServers(), quota.GetMaxServers()),
		audit.Change("quota.calls_per_minute", was.GetCallsPerMinute(), quota.GetCallsPerMinute()),
	}})
	return loadTenant(ctx, tx, before.GetId(), noRole)
}

// ListTenantAuditEvents implements TenantService.
func (s *Service) ListTenantAuditEvents(ctx context.Context, req *v1.ListAuditEventsRequest) (*v1.ListAuditEventsResponse, error) {
	return s.cfg.Audit.List(ctx, access.From(ctx).TenantID, req)
}

func loadTenant(ctx context.Context, st *store.Store, id string, role v1.Role) (*v1.Tenant, error) {
	row, err := st.TenantView(ctx, id)
	if err != nil {
		return nil, fmt.Errorf("load a tenant: %w", err)
	}
	return tenantProto(row, role), nil
}

func tenantProto(row db.TenantView, role v1.Role) *v1.Tenant {
	return &v1.Tenant{
		Id: row.ID, Name: row.Name, Role: role, Trusted: row.Trusted, Disabled: row.Disabled, Version: row.Version, MemberCount: row.MemberCount,
		Quota: &v1.Quota{MaxEndpoints: row.MaxEndpoints, MaxServers: row.MaxServers, CallsPerMinute: row.CallsPerMinute},
	}
}
