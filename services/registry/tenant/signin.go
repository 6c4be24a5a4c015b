package tenant

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/access"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

const (
	sessionPrefix = "qqs_"
	sessionLife   = 30 * 24 * time.Hour
	// maxSessions is more browsers than anyone has. A further sign-in ends the oldest.
	maxSessions = 50
)

var (
	wrongPassword = &cause.Kind{
		Code: "wrong_password", Status: codes.Unauthenticated,
		EN: "The email or the password is wrong.",
		ZH: "邮箱或密码不正确。",
	}
	userDisabled = &cause.Kind{
		Code: "user_disabled", Status: codes.PermissionDenied,
		EN: "This account is disabled. Ask an admin to enable it.",
		ZH: "此账号已被停用，请联系管理员启用。",
	}
	signUpClosed = &cause.Kind{
		Code: "sign_up_closed", Status: codes.PermissionDenied,
		EN: "Sign-up is closed here. Ask an admin for an invitation.",
		ZH: "本站未开放注册，请向管理员索取邀请链接。",
	}
)

// GetSignInOptions implements AccountService.
func (s *Service) GetSignInOptions(ctx context.Context, _ *v1.GetSignInOptionsRequest) (*v1.SignInOptions, error) {
	admins, err := s.store.CountAdmins(ctx)
	if err != nil {
		return nil, fmt.Errorf("count admins: %w", err)
	}
	options := &v1.SignInOptions{SetupNeeded: admins == 0, SignUpOpen: s.cfg.OpenSignUp}
	if s.cfg.OIDC != nil {
		options.OidcName = s.cfg.OIDC.Name()
	}
	return options, nil
}

// SignUp implements AccountService.
func (s *Service) SignUp(ctx context.Context, req *v1.SignUpRequest) (*v1.Session, error) {
	if !s.cfg.OpenSignUp {
		return nil, signUpClosed.New()
	}
	if err := s.count(ctx, signUpsFromNetwork, access.From(ctx).Network); err != nil {
		return nil, err
	}
	user, err := s.draftUser(ctx, req.GetEmail(), req.GetName(), req.GetPassword())
	if err != nil {
		return nil, err
	}
	return s.openSession(ctx, db.LiveLink{}, func(tx *store.Store) (db.User, error) {
		added := user
		added.Unverified = true // so servers are not told an email that may be someone else's
		err := s.addUser(ctx, tx, &added)
		return added, err
	})
}

// draftUser checks what someone typed into a form that makes an account.
func (s *Service) draftUser(ctx context.Context, email, name, password string) (user db.User, err error) {
	if user.Email, err = cleanEmail(email); err != nil {
		return user, err
	}
	if user.Name, err = cleanName(name); err != nil {
		return user, err
	}
	user.PasswordHash, err = s.passwords.Hash(ctx, "password", password)
	return user, err
}

// SignIn implements AccountService.
func (s *Service) SignIn(ctx context.Context, req *v1.SignInRequest) (*v1.Session, error) {
	email, err := cleanEmail(req.GetEmail())
	if err != nil {
		return nil, wrongPassword.New()
	}
	if err := s.countSignIn(ctx, email); err != nil {
		return nil, err
	}
	checked, err := s.store.UserWithPassword(ctx, email)
	if err != nil && !store.IsMissing(err) {
		return nil, fmt.Errorf("look up a user: %w", err)
	}
	if ok, err := s.passwords.Matches(ctx, checked.PasswordHash, req.GetPassword()); err != nil {
		return nil, err
	} else if !ok {
		return nil, wrongPassword.New()
	}
	return s.openSession(ctx, db.LiveLink{}, func(tx *store.Store) (db.User, error) {
		user, err := tx.LockUser(ctx, checked.ID)
		if err != nil {
			return user, fmt.Errorf("lock a user: %w", err)
		}
		if user.PasswordHash != checked.PasswordHash { // changed while it was being checked
			return user, wrongPassword.New()
		}
		return user, refundSignIn(ctx, tx, email)
	})
}

// openSession signs in whoever identify returns, in the same transaction. The session starts in
// the tenant that link, which may be empty, invites them to.
func (s *Service) openSession(ctx context.Context, link db.LiveLink, identify func(tx *store.Store) (db.User, error)) (*v1.Session, error) {
	token, digest := access.NewToken(sessionPrefix)
	expiry := time.Now().Add(sessionLife)
	session := &v1.Session{Token: token, ExpireTime: timestamppb.New(expiry)}
	return session, s.store.Tx(ctx, func(tx *store.Store) error {
		user, err := identify(tx)
		if err != nil {
			return err
		}
		if session.User, err = loadUser(ctx, tx, user.ID); err != nil {
			return err
		}
		if session.GetUser().GetDisabled() {
			return userDisabled.New()
		}
		if session.User.Tenant, err = startingTenant(ctx, tx, user.ID, link); err != nil {
			return err
		}
		credential := db.AddCredentialParams{
			ID: store.NewID(), UserID: &user.ID, TenantID: store.OrNull(session.GetUser().GetTenant().GetId()),
			Digest: digest, Session: true, ExpiresAt: &expiry,
		}
		if _, err := tx.AddCredential(ctx, credential); err != nil {
			return fmt.Errorf("add a session: %w", err)
		}
		if err := tx.EndOldestSessions(ctx, user.ID, maxSessions); err != nil {
			return fmt.Errorf("end old sessions: %w", err)
		}
		if user.PasswordHash == "" { // an OIDC user's email may be another account's
			return nil
		}
		return rememberNetwork(ctx, tx, user.Email)
	})
}

// startingTenant returns the tenant that link invites to, or else the user's own, or else the first that they joined. It is nil if they have none.
func startingTenant(ctx context.Context, tx *store.Store, userID string, link db.LiveLink) (*v1.Tenant, error) {
	member, err := tx.FirstMembership(ctx, userID, link.TenantID)
	if store.IsMissing(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("look up a user's tenants: %w", err)
	}
	return loadTenant(ctx, tx, member.TenantID, v1.Role(member.Role))
}

// SignOut implements AccountService. It does nothing for a caller that has no session.
func (s *Service) SignOut(ctx context.Context, _ *v1.SignOutRequest) (*emptypb.Empty, error) {
	if caller := access.From(ctx); caller.Session {
		if err := s.store.EndSession(ctx, caller.CredentialID); err != nil {
			return nil, fmt.Errorf("end a session: %w", err)
		}
	}
	return &emptypb.Empty{}, nil
}
