package tenant

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/audit"
	"queqiao/services/registry/resource"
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
		EN:   "This account owns the operator's tenant, so it stays an enabled admin and an owner of it. To take it over, run \"queqiao user recover\" on the server.",
		ZH:   "此账号拥有运营者的租户，必须保持为已启用的管理员和该租户的所有者。如需接管，请在服务器上运行“queqiao user recover”。",
	}
	ownsTeam = &cause.Kind{
		Code: "last_owner_of_team",
		EN:   "This user is the only owner of %q, which has other members. One of them must be made an owner, or all be removed, first.",
		ZH:   "此用户是 %q 唯一的所有者，而该租户还有其他成员。请先将其中一位设为所有者，或将他们全部移除。",
	}
	noOwnTenant = &cause.Kind{
		Code: "no_own_tenant",
		EN:   "This user has no tenant of their own. Set the quota of a tenant instead.",
		ZH:   "此用户没有自己的租户，请改为设置某个租户的配额。",
	}
)

// GetUser implements UserService.
func (s *Service) GetUser(ctx context.Context, req *v1.GetUserRequest) (*v1.User, error) {
	return loadUser(ctx, s.store, req.GetId())
}

// ListUsers implements UserService.
func (s *Service) ListUsers(ctx context.Context, req *v1.ListUsersRequest) (*v1.ListUsersResponse, error) {
	query := resource.Query[db.UserView]{View: "user_views", ID: func(row db.UserView) string { return row.ID }}
	query.Where("strpos(folded_text, ?) > 0", store.Fold(req.GetSearch()))
	rows, next, err := query.Run(ctx, s.store, req, "create_time")
	resp := &v1.ListUsersResponse{NextPageToken: next}
	for _, row := range rows {
		resp.Users = append(resp.Users, userProto(row))
	}
	return resp, err
}

// UpdateUser implements UserService. A disabled user's keys work again once they are enabled; their sessions do not.
func (s *Service) UpdateUser(ctx context.Context, req *v1.UpdateUserRequest) (*v1.User, error) {
	var updated *v1.User
	err := s.keepingAnAdmin(ctx, func(tx *store.Store) error {
		before, user, wanted, err := applyUpdate(ctx, tx, req.GetUser().GetId(), req)
		if err != nil {
			return err
		}
		if isFirstAdmin(user) && (!wanted.GetAdmin() || wanted.GetDisabled()) {
			return ownerStays.New()
		}
		if user.Admin != wanted.GetAdmin() {
			user.Admin, user.AdminByClaim = wanted.GetAdmin(), false
		}
		user.Disabled = wanted.GetDisabled()
		noteUser(ctx, before, user)
		if err := saveUser(ctx, tx, &user); err != nil {
			return err
		}
		if err := setOwnQuota(ctx, tx, user, wanted.GetQuota()); err != nil {
			return err
		}
		if user.Disabled {
			if err := tx.EndSessionsExcept(ctx, user.ID, ""); err != nil {
				return fmt.Errorf("end a user's sessions: %w", err)
			}
		}
		updated, err = loadUser(ctx, tx, user.ID)
		return err
	})
	return updated, err
}

func setOwnQuota(ctx context.Context, tx *store.Store, user db.User, quota *v1.Quota) error {
	if user.OwnTenantID == nil {
		if proto.Size(quota) > 0 {
			return noOwnTenant.New().On("quota")
		}
		return nil
	}
	_, err := updateTenant(ctx, tx, &v1.Tenant{Id: *user.OwnTenantID, Quota: quota}, "quota")
	return err
}

// DeleteUser implements UserService.
func (s *Service) DeleteUser(ctx context.Context, req *v1.DeleteUserRequest) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, s.keepingAnAdmin(ctx, func(tx *store.Store) error {
		user, err := tx.LockUser(ctx, req.GetId())
		if err != nil {
			return fmt.Errorf("lock a user: %w", err)
		}
		if isFirstAdmin(user) {
			return ownerStays.New()
		}
		tenantIDs, err := tx.LockTenantsOfUser(ctx, user.ID)
		if err != nil {
			return fmt.Errorf("lock a user's tenants: %w", err)
		}
		for _, tenantID := range tenantIDs {
			if err := prepareForDeletion(ctx, tx, tenantID, user.ID); err != nil {
				return err
			}
		}
		if err := tx.DeleteUser(ctx, user.ID); err != nil {
			return fmt.Errorf("delete a user: %w", err)
		}
		audit.Annotate(ctx, audit.Note{TenantIDs: tenantIDs, TargetID: user.ID, TargetName: user.Email})
		return tx.RefreshTenants(ctx, tenantIDs)
	})
}

// prepareForDeletion deletes a tenant if the user is its only member, and fails if others would be left with no owner.
func prepareForDeletion(ctx context.Context, tx *store.Store, tenantID, userID string) error {
	members, err := tx.Members(ctx, tenantID)
	switch {
	case err != nil:
		return fmt.Errorf("list members: %w", err)
	case tenantID == store.OperatorTenant: // the operator owns it too
		return nil
	case len(members) == 1:
		return tx.DeleteTenant(ctx, tenantID)
	case slices.ContainsFunc(members, func(m db.MemberView) bool { return m.UserID != userID && v1.Role(m.Role) == v1.Role_ROLE_OWNER }):
		return nil
	}
	tenant, err := tx.Tenant(ctx, tenantID)
	if err != nil {
		return err
	}
	return ownsTeam.New(cmp.Or(tenant.Name, tenantID))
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
	return s.cfg.Audit.ListAll(ctx, req)
}
