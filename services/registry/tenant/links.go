package tenant

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/timestamppb"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/access"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

const (
	setup      = v1.LinkKind_LINK_KIND_SETUP
	invitation = v1.LinkKind_LINK_KIND_INVITATION
	recovery   = v1.LinkKind_LINK_KIND_RECOVERY
	signIn     = v1.LinkKind_LINK_KIND_SIGN_IN
)

// linkLives are short for the links that open an existing account.
var linkLives = map[v1.LinkKind]time.Duration{setup: 24 * time.Hour, invitation: 7 * 24 * time.Hour, recovery: time.Hour, signIn: time.Hour}

var (
	noSuchUser = &cause.Kind{
		Code: "no_such_user", Status: codes.NotFound,
		EN: "No user has this email or id.",
		ZH: "没有用户使用此邮箱或 ID。",
	}
	ambiguousEmail = &cause.Kind{
		Code: "ambiguous_email",
		EN:   "Several OIDC users have this email. Name the user by id instead.",
		ZH:   "有多个 OIDC 用户使用此邮箱，请改用用户 ID 指定。",
	}
)

func (s *Service) addLink(ctx context.Context, kind v1.LinkKind, link db.AddLinkParams) (*v1.Link, error) {
	var token string
	token, link.Digest = access.NewToken("")
	link.Kind, link.ExpiresAt = int32(kind), time.Now().Add(linkLives[kind])
	if err := s.store.AddLink(ctx, link); err != nil {
		return nil, fmt.Errorf("add a link: %w", err)
	}
	return &v1.Link{Kind: kind, Url: s.cfg.PublicURL + "/welcome?token=" + token, Token: token, ExpireTime: timestamppb.New(link.ExpiresAt)}, nil
}

// InviteUser implements UserService. It withdraws earlier invitations of the same email.
func (s *Service) InviteUser(ctx context.Context, req *v1.InviteUserRequest) (*v1.Link, error) {
	email, err := cleanEmail(req.GetEmail())
	if err != nil {
		return nil, err
	}
	if _, err := s.store.UserWithPassword(ctx, email); err == nil {
		return nil, emailTaken.New().On("email")
	} else if !store.IsMissing(err) {
		return nil, fmt.Errorf("look up a user: %w", err)
	}
	if err := s.store.DeleteEmailLinks(ctx, email, int32(invitation)); err != nil {
		return nil, fmt.Errorf("withdraw an invitation: %w", err)
	}
	return s.addLink(ctx, invitation, db.AddLinkParams{TenantID: access.From(ctx).TenantID, Email: email, Admin: req.GetAdmin()})
}

// RecoverUser implements UserService.
func (s *Service) RecoverUser(ctx context.Context, req *v1.RecoverUserRequest) (*v1.Link, error) {
	user, err := s.userToRecover(ctx, store.Fold(req.GetEmail()))
	if store.IsMissing(err) && req.GetEmail() == "" {
		return s.addLink(ctx, setup, db.AddLinkParams{TenantID: store.OperatorTenant, Admin: true})
	}
	if err != nil {
		return nil, err
	}
	if err := s.store.DeleteTenantLinks(ctx, user.TenantID, int32(recovery)); err != nil {
		return nil, fmt.Errorf("withdraw a recovery link: %w", err)
	}
	return s.addLink(ctx, recovery, db.AddLinkParams{TenantID: user.TenantID, Email: user.Email})
}

func (s *Service) userToRecover(ctx context.Context, emailOrID string) (db.User, error) {
	if emailOrID == "" {
		return s.store.TenantOwner(ctx, store.OperatorTenant)
	}
	users, err := s.store.UsersByEmailOrID(ctx, emailOrID)
	switch {
	case err != nil:
		return db.User{}, fmt.Errorf("look up a user: %w", err)
	case len(users) == 0:
		return db.User{}, noSuchUser.New().On("email")
	case len(users) > 1 && users[0].PasswordHash == "":
		return db.User{}, ambiguousEmail.New().On("email")
	}
	return users[0], nil
}

// CreateSignInLink implements UserService.
func (s *Service) CreateSignInLink(ctx context.Context, _ *v1.CreateSignInLinkRequest) (*v1.Link, error) {
	return s.addLink(ctx, signIn, db.AddLinkParams{TenantID: store.OperatorTenant, Admin: true})
}
