package tenant

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"time"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/access"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

const (
	// flowLife leaves time to reset a forgotten password at the provider.
	flowLife = 30 * time.Minute
	// flowSeal takes the place of a row's id, so that no stored secret opens as a flow.
	flowSeal = "oidc flow"
)

var noProvider = &cause.Kind{
	Code: "oidc_not_configured",
	EN:   "No OIDC provider is set up here.",
	ZH:   "本站未配置 OIDC 登录。",
}

// An oidcFlow travels sealed in the browser, so anonymous callers fill no table.
type oidcFlow struct {
	oidcSecrets
	LinkDigest []byte    `json:"link,omitempty"`
	Expiry     time.Time `json:"expiry"`
}

// StartOidc implements AccountService.
func (s *Service) StartOidc(ctx context.Context, req *v1.StartOidcRequest) (*v1.StartOidcResponse, error) {
	if s.cfg.OIDC == nil {
		return nil, noProvider.New()
	}
	started, page, err := s.cfg.OIDC.Start(ctx)
	if err != nil {
		return nil, err
	}
	flow := oidcFlow{oidcSecrets: started, Expiry: time.Now().Add(flowLife)}
	if req.GetLinkToken() != "" {
		flow.LinkDigest = access.Digest(req.GetLinkToken())
	}
	sealed, err := s.store.Box.SealJSON(flowSeal, flow)
	return &v1.StartOidcResponse{AuthorizationUrl: page, Flow: base64.RawURLEncoding.EncodeToString(sealed)}, err
}

// FinishOidc implements AccountService.
func (s *Service) FinishOidc(ctx context.Context, req *v1.FinishOidcRequest) (*v1.Session, error) {
	if s.cfg.OIDC == nil {
		return nil, noProvider.New()
	}
	var flow oidcFlow
	sealed, err := base64.RawURLEncoding.DecodeString(req.GetFlow())
	if err != nil || s.store.Box.OpenJSON(flowSeal, sealed, &flow) != nil || time.Now().After(flow.Expiry) {
		return nil, staleFlow.New()
	}
	identity, err := s.cfg.OIDC.Finish(ctx, flow.oidcSecrets, req.GetCallbackQuery())
	if err != nil {
		return nil, err
	}
	claimed := db.User{OidcIssuer: identity.Issuer, OidcSubject: identity.Subject, Admin: identity.Admin, AdminByClaim: identity.Admin}
	// An email or name that cannot be stored is left out, since the person cannot correct it here.
	claimed.Email, _ = cleanEmail(identity.Email)
	if name, err := cleanName(identity.Name); err == nil {
		claimed.Name = name
	}
	var link db.LiveLink
	if flow.LinkDigest != nil {
		if link, err = s.findLink(ctx, flow.LinkDigest, setup, invitation); err != nil {
			return nil, err
		}
	}
	return s.openSession(ctx, link, func(tx *store.Store) (db.User, error) { return s.admitOIDCUser(ctx, tx, claimed, link) })
}

// admitOIDCUser adds or updates the user whom a provider vouches for, and gives them what link, which may be empty, grants.
func (s *Service) admitOIDCUser(ctx context.Context, tx *store.Store, claimed db.User, link db.LiveLink) (db.User, error) {
	user, err := tx.LockUserBySubject(ctx, claimed.OidcIssuer, claimed.OidcSubject)
	switch {
	case err == nil:
		before := user
		followClaims(&user, claimed)
		noteUser(ctx, before, user)
	case store.IsMissing(err):
		user = claimed
	default:
		return user, fmt.Errorf("look up a user: %w", err)
	}
	switch {
	case link.ID != "":
		err = s.applyLink(ctx, tx, link, &user)
	case user.ID != "":
		err = saveUser(ctx, tx, &user)
	case s.cfg.OpenSignUp || user.Admin:
		err = s.addUser(ctx, tx, &user)
	default:
		err = signUpClosed.New()
	}
	return user, err
}

// followClaims brings a user up to date. The provider takes back only a role that it gave,
// and leaves alone an email that goes with a password.
func followClaims(user *db.User, claimed db.User) {
	user.Name = cmp.Or(user.Name, claimed.Name)
	if user.PasswordHash == "" && claimed.Email != "" {
		user.Email, user.Unverified = claimed.Email, false
	}
	if !user.Admin || user.AdminByClaim {
		user.Admin, user.AdminByClaim = claimed.Admin, claimed.Admin
	}
}

// TenantOfSubject returns the own tenant of an OIDC identity, and adds its user if there is none.
// Such a user may sign in while sign-up is closed, and gets an email and a name then.
func (s *Service) TenantOfSubject(ctx context.Context, tx *store.Store, issuer, subject string) (tenantID string, added bool, err error) {
	user, err := tx.LockUserBySubject(ctx, issuer, subject)
	if added = store.IsMissing(err); added {
		user = db.User{OidcIssuer: issuer, OidcSubject: subject}
		err = s.addUser(ctx, tx, &user)
	} else if err == nil {
		err = s.ensureOwnTenant(ctx, tx, &user)
	}
	return store.OrEmpty(user.OwnTenantID), added, err
}
