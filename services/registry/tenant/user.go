package tenant

import (
	"context"
	"fmt"
	"net/mail"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/timestamppb"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/check"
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
		EN: "An account with this email exists already.",
		ZH: "已有账号使用此邮箱。",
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
	name := strings.TrimSpace(text)
	if name == "" {
		return "", nil
	}
	return name, check.Labels(name, "")
}

// addUser gives user an id and, unless it has one, a new tenant.
func (s *Service) addUser(ctx context.Context, tx *store.Store, user *db.User) error {
	user.ID = store.NewID()
	if user.TenantID == "" {
		user.TenantID = store.NewID()
		tenant := db.AddTenantParams{ID: user.TenantID}
		if quota := s.cfg.DefaultQuota; !user.Admin {
			tenant.MaxEndpoints, tenant.MaxServers, tenant.CallsPerMinute = quota.GetMaxEndpoints(), quota.GetMaxServers(), quota.GetCallsPerMinute()
		}
		if err := tx.AddTenant(ctx, tenant); err != nil {
			return fmt.Errorf("add a tenant: %w", err)
		}
	}
	return saveUser(ctx, tx, user)
}

// saveUser writes a user that is new or was locked in tx.
func saveUser(ctx context.Context, tx *store.Store, user *db.User) error {
	err := tx.SaveUser(ctx, db.SaveUserParams{
		ID: user.ID, TenantID: user.TenantID, Email: user.Email, Name: user.Name, FoldedText: store.Fold(user.Email, user.Name),
		Language: user.Language, Admin: user.Admin, AdminByClaim: user.AdminByClaim, PasswordHash: user.PasswordHash,
		OidcIssuer: user.OidcIssuer, OidcSubject: user.OidcSubject, Unverified: user.Unverified,
	})
	if store.IsDuplicate(err) {
		return emailTaken.New().On("email")
	}
	if err != nil {
		return fmt.Errorf("save a user: %w", err)
	}
	if user.Admin {
		return nil
	}
	return withdrawInvitations(ctx, tx, user.TenantID)
}

// withdrawInvitations keeps a former admin from returning by a link that they made earlier.
func withdrawInvitations(ctx context.Context, tx *store.Store, tenantID string) error {
	return tx.DeleteTenantLinks(ctx, tenantID, int32(v1.LinkKind_LINK_KIND_INVITATION))
}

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
	}
}
