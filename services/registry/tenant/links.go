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
	"queqiao/services/registry/audit"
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
	operatorRecovers = &cause.Kind{
		Code: "operator_recovers", Status: codes.PermissionDenied,
		EN: "Only the operator can make a link for the first admin's account. Run \"queqiao user recover\" on the server.",
		ZH: "只有运营者可以为第一位管理员的账号生成链接。请在服务器上运行“queqiao user recover”。",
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
	link.ID, link.SenderID = store.NewID(), store.OrNull(access.From(ctx).UserID)
	link.Kind, link.ExpiresAt = int32(kind), time.Now().Add(linkLives[kind])
	if err := s.store.AddLink(ctx, link); err != nil {
		return nil, fmt.Errorf("add a link: %w", err)
	}
	return &v1.Link{Kind: kind, Url: s.cfg.PublicURL + "/welcome?token=" + token, Token: token, ExpireTime: timestamppb.New(link.ExpiresAt)}, nil
}

// RecoverUser implements UserService. It withdraws the user's earlier recovery link.
func (s *Service) RecoverUser(ctx context.Context, req *v1.RecoverUserRequest) (*v1.Link, error) {
	user, err := s.userToRecover(ctx, store.Fold(req.GetEmail()))
	needsSetup := store.IsMissing(err) && store.Fold(req.GetEmail()) == ""
	switch {
	case (needsSetup || isFirstAdmin(user)) && !access.From(ctx).IsOperator():
		return nil, operatorRecovers.New()
	case needsSetup:
		return s.addLink(ctx, setup, db.AddLinkParams{Admin: true})
	case err != nil:
		return nil, err
	}
	if err := s.store.DeleteLinks(ctx, int32(recovery), &user.ID); err != nil {
		return nil, fmt.Errorf("withdraw a recovery link: %w", err)
	}
	audit.Annotate(ctx, audit.Note{TargetID: user.ID, TargetName: user.Email})
	return s.addLink(ctx, recovery, db.AddLinkParams{UserID: &user.ID, Email: user.Email})
}

func (s *Service) userToRecover(ctx context.Context, emailOrID string) (db.User, error) {
	if emailOrID == "" {
		return s.store.FirstAdmin(ctx)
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
	return s.addLink(ctx, signIn, db.AddLinkParams{Admin: true})
}
