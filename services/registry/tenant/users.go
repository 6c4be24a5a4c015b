package tenant

import (
	"context"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/emptypb"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/page"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

var (
	lastAdmin = &cause.Kind{
		Code: "last_admin",
		EN:   "This is the last admin. Make another user an admin first.",
		ZH:   "这是最后一位管理员，请先将其他用户设为管理员。",
	}
	ownerStays = &cause.Kind{
		Code: "operator_account",
		EN:   "This account owns the operator's tenant, so it stays an enabled admin. To take it over, run \"queqiao user recover\" on the server.",
		ZH:   "此账号拥有运营者的租户，必须保持为已启用的管理员。如需接管，请在服务器上运行“queqiao user recover”。",
	}
	negativeQuota = &cause.Kind{
		Code: "negative_quota", Status: codes.InvalidArgument,
		EN: "A quota cannot be negative. Zero means no limit.",
		ZH: "配额不能为负数，0 表示不限。",
	}
)

// GetUser implements UserService.
func (s *Service) GetUser(ctx context.Context, req *v1.GetUserRequest) (*v1.User, error) {
	return loadUser(ctx, s.store, req.GetId())
}

// ListUsers implements UserService.
func (s *Service) ListUsers(ctx context.Context, req *v1.ListUsersRequest) (*v1.ListUsersResponse, error) {
	query := page.Query[db.UserView]{View: "user_views", ID: func(row db.UserView) string { return row.ID }}
	query.Where("strpos(folded_text, ?) > 0", store.Fold(req.GetSearch()))
	rows, next, err := query.Run(ctx, s.store, req, "create_time")
	resp := &v1.ListUsersResponse{NextPageToken: next}
	for _, row := range rows {
		resp.Users = append(resp.Users, userProto(row))
	}
	return resp, err
}

// UpdateUser implements UserService.
func (s *Service) UpdateUser(ctx context.Context, req *v1.UpdateUserRequest) (*v1.User, error) {
	var updated *v1.User
	err := s.keepingAnAdmin(ctx, func(tx *store.Store) error {
		user, wanted, err := applyUpdate(ctx, tx, req.GetUser().GetId(), req)
		if err != nil {
			return err
		}
		if user.TenantID == store.OperatorTenant && (!wanted.GetAdmin() || wanted.GetDisabled()) {
			return ownerStays.New()
		}
		if user.Admin != wanted.GetAdmin() {
			user.Admin, user.AdminByClaim = wanted.GetAdmin(), false
		}
		if err := saveUser(ctx, tx, &user); err != nil {
			return err
		}
		if err := setLimits(ctx, tx, user.TenantID, wanted); err != nil {
			return err
		}
		updated, err = loadUser(ctx, tx, user.ID)
		return err
	})
	return updated, err
}

// setLimits sets a tenant's quota and whether it is disabled. Keys work again once it is enabled; sessions do not.
func setLimits(ctx context.Context, tx *store.Store, tenantID string, wanted *v1.User) error {
	quota := wanted.GetQuota()
	if min(quota.GetMaxEndpoints(), quota.GetMaxServers(), quota.GetCallsPerMinute()) < 0 {
		return negativeQuota.New().On("quota")
	}
	err := tx.SetTenantLimits(ctx, db.SetTenantLimitsParams{
		ID: tenantID, Disabled: wanted.GetDisabled(),
		MaxEndpoints: quota.GetMaxEndpoints(), MaxServers: quota.GetMaxServers(), CallsPerMinute: quota.GetCallsPerMinute(),
	})
	if err != nil || !wanted.GetDisabled() {
		return err
	}
	if err := withdrawInvitations(ctx, tx, tenantID); err != nil {
		return err
	}
	return tx.EndSessionsExcept(ctx, tenantID, "")
}

// DeleteUser implements UserService.
func (s *Service) DeleteUser(ctx context.Context, req *v1.DeleteUserRequest) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, s.keepingAnAdmin(ctx, func(tx *store.Store) error {
		user, err := tx.LockUser(ctx, req.GetId())
		if err != nil {
			return fmt.Errorf("lock a user: %w", err)
		}
		if user.TenantID == store.OperatorTenant {
			return ownerStays.New()
		}
		return tx.DeleteTenant(ctx, user.TenantID)
	})
}

// keepingAnAdmin runs change in a transaction, and undoes it if it takes away the last enabled admin.
// The lock on the operator's tenant keeps two admins from removing each other at once.
func (s *Service) keepingAnAdmin(ctx context.Context, change func(tx *store.Store) error) error {
	return s.store.Tx(ctx, func(tx *store.Store) error {
		if _, err := tx.LockTenant(ctx, store.OperatorTenant); err != nil {
			return fmt.Errorf("lock the operator's tenant: %w", err)
		}
		before, err := tx.CountAdmins(ctx)
		if err != nil {
			return fmt.Errorf("count admins: %w", err)
		}
		if err := change(tx); err != nil {
			return err
		}
		after, err := tx.CountAdmins(ctx)
		if err == nil && before > 0 && after == 0 {
			return lastAdmin.New()
		}
		return err
	})
}

// ListAuditEvents implements UserService.
func (s *Service) ListAuditEvents(ctx context.Context, req *v1.ListAuditEventsRequest) (*v1.ListAuditEventsResponse, error) {
	return s.cfg.Audit.List(ctx, req)
}
