package tenant

import (
	"cmp"
	"context"
	"fmt"
	"net/mail"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/timestamppb"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/audit"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

// maxEmailBytes is SMTP's limit.
const maxEmailBytes = 254

var (
	badEmail = &cause.Kind{
		Code: "bad_email", Status: codes.InvalidArgument,
		EN: "Enter an email address, such as name@example.com.",
		ZH: "请输入邮箱地址，例如 name@example.com。",
	}
	emailTaken = &cause.Kind{
		Code: "email_taken", Status: codes.AlreadyExists,
		EN: "An account with this email exists already. Sign in to it, or ask an admin for a recovery link.",
		ZH: "已有账号使用此邮箱。请直接登录，或向管理员索取重置链接。",
	}
)

// cleanEmail returns an email as it is stored. It is ASCII, because it is sent in a header.
func cleanEmail(text string) (string, error) {
	email := store.Fold(text)
	parsed, err := mail.ParseAddress(email)
	if err != nil || parsed.Address != email || len(email) > maxEmailBytes || strings.ContainsFunc(email, func(r rune) bool { return r > '~' }) {
		return "", badEmail.New().On("email")
	}
	return email, nil
}

// cleanName returns a user's name as it is stored. It may be empty.
func cleanName(text string) (string, error) {
	user, err := resource.Check(&v1.User{Name: text})
	return user.GetName(), err
}

// addUser stores a new user, with a tenant of their own.
func (s *Service) addUser(ctx context.Context, tx *store.Store, user *db.User) error {
	user.ID = store.NewID()
	return s.addOwnTenant(ctx, tx, user, "")
}

// addOwnTenant makes a tenant for a user, and saves the user. Servers know the tenant by forwardedID,
// or by the user's id if that is empty.
func (s *Service) addOwnTenant(ctx context.Context, tx *store.Store, user *db.User, forwardedID string) error {
	tenant := db.AddTenantParams{ID: store.NewID(), OwnerID: forwardedID}
	if quota := s.cfg.DefaultQuota; !user.Admin {
		tenant.MaxEndpoints, tenant.MaxServers, tenant.CallsPerMinute = quota.GetMaxEndpoints(), quota.GetMaxServers(), quota.GetCallsPerMinute()
	}
	if err := tx.AddTenant(ctx, tenant); err != nil {
		return fmt.Errorf("add a tenant: %w", err)
	}
	return makeOwn(ctx, tx, user, tenant.ID)
}

// ensureOwnTenant makes a tenant for a stored user who has none, and saves the user.
func (s *Service) ensureOwnTenant(ctx context.Context, tx *store.Store, user *db.User) error {
	if user.OwnTenantID != nil {
		return saveUser(ctx, tx, user)
	}
	// A tenant that they left keeps their X-User-Id, and its members must not get the new one's data from servers.
	inUse, err := tx.IsOwnerIDInUse(ctx, cmp.Or(user.OidcSubject, user.ID))
	if err != nil {
		return fmt.Errorf("look up a former tenant: %w", err)
	}
	if inUse {
		return s.addOwnTenant(ctx, tx, user, store.NewID())
	}
	return s.addOwnTenant(ctx, tx, user, "")
}

// makeOwn makes a tenant a user's own, and saves the user.
func makeOwn(ctx context.Context, tx *store.Store, user *db.User, tenantID string) error {
	user.OwnTenantID = &tenantID
	if err := saveUser(ctx, tx, user); err != nil {
		return err
	}
	return putMember(ctx, tx, tenantID, user.ID, v1.Role_ROLE_OWNER)
}

// saveUser writes a user that is new or was locked in tx, and what follows from that for their tenants.
func saveUser(ctx context.Context, tx *store.Store, user *db.User) error {
	err := tx.SaveUser(ctx, db.SaveUserParams{
		ID: user.ID, OwnTenantID: user.OwnTenantID, Email: user.Email, Name: user.Name, FoldedText: store.Fold(user.Email, user.Name),
		Language: user.Language, Admin: user.Admin, AdminByClaim: user.AdminByClaim, Disabled: user.Disabled, PasswordHash: user.PasswordHash,
		OidcIssuer: user.OidcIssuer, OidcSubject: user.OidcSubject, Unverified: user.Unverified,
	})
	if store.IsDuplicate(err) {
		return emailTaken.New().On("email")
	}
	if err != nil {
		return fmt.Errorf("save a user: %w", err)
	}
	tenantIDs, err := tx.LockTenantsOfUser(ctx, user.ID)
	if err != nil {
		return fmt.Errorf("lock a user's tenants: %w", err)
	}
	return tx.RefreshTenants(ctx, tenantIDs)
}

// noteUser tells the audit log how a user has changed.
func noteUser(ctx context.Context, before, after db.User) {
	audit.Annotate(ctx, audit.Note{Changes: []*v1.Change{
		audit.Change("email", before.Email, after.Email), audit.Change("name", before.Name, after.Name),
		audit.Change("language", before.Language, after.Language),
		audit.Change("admin", before.Admin, after.Admin), audit.Change("disabled", before.Disabled, after.Disabled),
	}})
}

func isFirstAdmin(user db.User) bool { return store.OrEmpty(user.OwnTenantID) == store.OperatorTenant }

func loadUser(ctx context.Context, st *store.Store, id string) (*v1.User, error) {
	row, err := st.UserView(ctx, id)
	if err != nil {
		return nil, fmt.Errorf("load a user: %w", err)
	}
	return userProto(row), nil
}

func userProto(row db.UserView) *v1.User {
	return &v1.User{
		Id: row.ID, Email: row.Email, Name: row.Name, Admin: row.Admin, Disabled: row.Disabled, Language: row.Language,
		Quota:       &v1.Quota{MaxEndpoints: row.MaxEndpoints, MaxServers: row.MaxServers, CallsPerMinute: row.CallsPerMinute},
		HasPassword: row.HasPassword, OidcIssuer: row.OidcIssuer,
		EndpointCount: row.EndpointCount, ServerCount: row.ServerCount, CreateTime: timestamppb.New(row.CreatedAt),
		Version: row.Version, OwnTenantId: store.OrEmpty(row.OwnTenantID), TenantCount: row.TenantCount, EmailUnverified: row.Unverified,
		FirstAdmin: store.OrEmpty(row.OwnTenantID) == store.OperatorTenant,
	}
}
