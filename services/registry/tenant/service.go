// Package tenant knows who the users are and which tenants they are members of. It serves AccountService
// (signing in, one's own account and keys), TenantService (members and invitations) and UserService (admins' view of users).
package tenant

import (
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/audit"
	"queqiao/services/registry/store"
)

// Config is what the service needs.
type Config struct {
	Store *store.Store
	Audit *audit.Log
	// PublicURL has no trailing slash.
	PublicURL  string
	OpenSignUp bool
	// DefaultQuota is given to each new user who is not an admin.
	DefaultQuota *v1.Quota
	// OIDC is nil when there is no provider.
	OIDC *OIDCProvider
}

// Service implements the three gRPC services.
type Service struct {
	v1.UnimplementedAccountServiceServer
	v1.UnimplementedTenantServiceServer
	v1.UnimplementedUserServiceServer

	cfg       Config
	store     *store.Store
	passwords *passwordHasher
}

// New returns the service.
func New(cfg Config) *Service {
	return &Service{cfg: cfg, store: cfg.Store, passwords: newPasswordHasher()}
}
