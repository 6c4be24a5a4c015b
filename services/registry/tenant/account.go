package tenant

import (
	"context"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/access"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

// operatorName stands for an operator who has given no name.
const operatorName = "Operator"

var (
	noAccountYet = &cause.Kind{
		Code: "setup_needed",
		EN:   "The operator has no account yet. Open the setup link to make one.",
		ZH:   "运营者还没有账号，请先打开初始化链接创建。",
	}
	wrongOldPassword = &cause.Kind{
		Code: "wrong_old_password", Status: codes.InvalidArgument,
		EN: "The current password is wrong.",
		ZH: "当前密码不正确。",
	}
	passwordElsewhere = &cause.Kind{
		Code: "password_elsewhere",
		EN:   "This account does not sign in with an email and a password, so it has none to change.",
		ZH:   "此账号不使用邮箱和密码登录，因此没有可修改的密码。",
	}
)

// caller returns the caller's account. That of the operator is the first admin's.
func (s *Service) caller(ctx context.Context) (db.User, error) {
	if id := access.From(ctx).UserID; id != "" {
		return s.store.User(ctx, id)
	}
	user, err := s.store.FirstAdmin(ctx)
	if store.IsMissing(err) {
		return user, noAccountYet.New()
	}
	return user, err
}

// GetMe implements AccountService. An operator with no account gets a user with no id.
func (s *Service) GetMe(ctx context.Context, _ *v1.GetMeRequest) (*v1.User, error) {
	me := &v1.User{Name: operatorName, Admin: true}
	user, err := s.caller(ctx)
	if err == nil {
		me, err = loadUser(ctx, s.store, user.ID)
	}
	if err != nil && !noAccountYet.Is(err) {
		return nil, err
	}
	if caller := access.From(ctx); caller.TenantID != "" {
		if me.Tenant, err = loadTenant(ctx, s.store, caller.TenantID, caller.Role); err != nil {
			return nil, err
		}
	}
	return me, nil
}

// UpdateMe implements AccountService.
func (s *Service) UpdateMe(ctx context.Context, req *v1.UpdateMeRequest) (*v1.User, error) {
	me, err := s.caller(ctx)
	if err != nil {
		return nil, err
	}
	var updated *v1.User
	err = s.store.Tx(ctx, func(tx *store.Store) error {
		before, user, _, err := applyUpdate(ctx, tx, me.ID, req)
		if err != nil {
			return err
		}
		noteUser(ctx, before, user)
		if err := saveUser(ctx, tx, &user); err != nil {
			return err
		}
		updated, err = loadUser(ctx, tx, user.ID)
		return err
	})
	return updated, err
}

// applyUpdate locks a user, and returns them as they were and with the name and language that an update asks for.
// It also returns all that the update asks for, for a caller who may change more.
func applyUpdate(ctx context.Context, tx *store.Store, id string, req userUpdate) (before, after db.User, wanted *v1.User, err error) {
	if req.GetUser() == nil {
		return before, after, nil, resource.Missing(nil, "user")
	}
	if before, err = tx.LockUser(ctx, id); err != nil {
		return before, after, nil, fmt.Errorf("lock a user: %w", err)
	}
	if wanted, err = loadUser(ctx, tx, id); err != nil {
		return before, after, nil, err
	}
	if err := resource.Editable(false, before.Version, req.GetUser().GetVersion()); err != nil {
		return before, after, nil, err
	}
	if wanted, err = resource.Update(wanted, req.GetUser(), req.GetUpdateMask(), nil); err != nil {
		return before, after, nil, err
	}
	after = before
	if after.Language = wanted.GetLanguage(); after.Language != "" && after.Language != "en" && after.Language != "zh-CN" {
		return before, after, nil, resource.UnknownValue(wanted, "language")
	}
	after.Name, err = cleanName(wanted.GetName())
	return before, after, wanted, err
}

type userUpdate interface {
	GetUser() *v1.User
	GetUpdateMask() *fieldmaskpb.FieldMask
}

// ChangePassword implements AccountService. An OIDC user cannot add a password, which would
// outlive their account at the provider.
func (s *Service) ChangePassword(ctx context.Context, req *v1.ChangePasswordRequest) (*emptypb.Empty, error) {
	checked, err := s.caller(ctx)
	if err != nil {
		return nil, err
	}
	if checked.PasswordHash == "" {
		return nil, passwordElsewhere.New()
	}
	if err := s.count(ctx, passwordChanges, checked.ID); err != nil {
		return nil, err
	}
	hash, err := s.passwords.Hash(ctx, "new_password", req.GetNewPassword())
	if err != nil {
		return nil, err
	}
	matches, err := s.passwords.Matches(ctx, checked.PasswordHash, req.GetOldPassword())
	if err != nil {
		return nil, err
	}
	return &emptypb.Empty{}, s.store.Tx(ctx, func(tx *store.Store) error {
		user, err := tx.LockUser(ctx, checked.ID)
		if err != nil {
			return fmt.Errorf("lock a user: %w", err)
		}
		if !matches || user.PasswordHash != checked.PasswordHash {
			return wrongOldPassword.New().On("old_password")
		}
		user.PasswordHash = hash
		return savePassword(ctx, tx, user)
	})
}
