package tenant

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/access"
	"queqiao/services/registry/audit"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

var deadLink = &cause.Kind{
	Code: "link_invalid", Status: codes.NotFound,
	EN: "This link has been used or has expired. Ask for a new one.",
	ZH: "此链接已被使用或已过期，请重新获取。",
}

var notInvited = &cause.Kind{
	Code: "invitation_for_other", Status: codes.PermissionDenied,
	EN: "This invitation is for %s. Sign out, and open it again.",
	ZH: "此邀请是发给 %s 的。请先退出登录，再重新打开。",
}

var needsSession = &cause.Kind{
	Code: "session_needed", Status: codes.PermissionDenied,
	EN: "Sign in to accept an invitation. An API key cannot.",
	ZH: "请登录后再接受邀请，API 密钥不能接受邀请。",
}

// findLink returns a link that can still be used. If kinds are given, it must be of one of them.
func (s *Service) findLink(ctx context.Context, digest []byte, kinds ...v1.LinkKind) (db.LiveLink, error) {
	link, err := s.store.LinkByDigest(ctx, digest)
	if store.IsMissing(err) || err == nil && len(kinds) > 0 && !slices.Contains(kinds, v1.LinkKind(link.Kind)) {
		return link, deadLink.New()
	}
	return link, err
}

// GetLink implements AccountService.
func (s *Service) GetLink(ctx context.Context, req *v1.GetLinkRequest) (*v1.GetLinkResponse, error) {
	link, err := s.findLink(ctx, access.Digest(req.GetToken()))
	if err != nil {
		return nil, err
	}
	resp := &v1.GetLinkResponse{Kind: v1.LinkKind(link.Kind), Email: link.Email, Role: v1.Role(link.Role)}
	if link.TenantID == nil {
		return resp, nil
	}
	tenant, err := loadTenant(ctx, s.store, *link.TenantID, resp.GetRole())
	resp.TenantName = tenant.GetName()
	return resp, err
}

// RedeemLink implements AccountService. A request that fails leaves the link usable.
func (s *Service) RedeemLink(ctx context.Context, req *v1.RedeemLinkRequest) (*v1.Session, error) {
	link, err := s.findLink(ctx, access.Digest(req.GetToken()))
	if err != nil {
		return nil, err
	}
	kind := v1.LinkKind(link.Kind)
	typed := db.User{Name: operatorName}
	if kind != signIn {
		if typed, err = s.draftUser(ctx, cmp.Or(link.Email, req.GetEmail()), req.GetName(), req.GetPassword()); err != nil {
			return nil, err
		}
		typed.Unverified = !link.FromAdmin // any owner can invite any email, and open the link themselves
	}
	return s.openSession(ctx, link, func(tx *store.Store) (db.User, error) {
		if kind == recovery {
			return resetPassword(ctx, tx, link, typed)
		}
		if kind == signIn {
			if _, err := tx.LockTenant(ctx, store.OperatorTenant); err != nil { // so that two links make one first admin
				return db.User{}, fmt.Errorf("lock the operator's tenant: %w", err)
			}
			if admin, err := tx.FirstAdmin(ctx); !store.IsMissing(err) {
				return admin, cmp.Or(err, takeLink(ctx, tx, link))
			}
		}
		user := typed
		err := s.applyLink(ctx, tx, link, &user)
		return user, err
	})
}

// AcceptInvitation implements AccountService. An OIDC user may accept one for any email, since theirs is the provider's to choose.
func (s *Service) AcceptInvitation(ctx context.Context, req *v1.AcceptInvitationRequest) (joined *v1.Tenant, err error) {
	caller := access.From(ctx)
	if !caller.Session {
		return nil, needsSession.New()
	}
	link, err := s.findLink(ctx, access.Digest(req.GetToken()), invitation)
	if err != nil {
		return nil, err
	}
	err = s.store.Tx(ctx, func(tx *store.Store) error {
		user, err := tx.LockUser(ctx, caller.UserID)
		if err != nil {
			return fmt.Errorf("lock a user: %w", err)
		}
		if user.OidcSubject == "" && user.Email != link.Email {
			return notInvited.New(link.Email)
		}
		if err := s.applyLink(ctx, tx, link, &user); err != nil {
			return err
		}
		joined, err = startingTenant(ctx, tx, user.ID, link)
		return err
	})
	return cmp.Or(joined, &v1.Tenant{}), err
}

// takeLink uses a link up. It locks the tenant that the link leads to first, so that of two setup links only one works.
func takeLink(ctx context.Context, tx *store.Store, link db.LiveLink) error {
	if _, err := tx.LockTenant(ctx, cmp.Or(store.OrEmpty(link.TenantID), store.OperatorTenant)); err != nil {
		return fmt.Errorf("lock a link's tenant: %w", err)
	}
	taken, err := tx.TakeLink(ctx, link.ID)
	if err == nil && taken == 0 {
		return deadLink.New()
	}
	return err
}

// applyLink uses up an invitation, a setup link or a sign-in link, gives user what it grants, and saves them.
// A user with no id is new.
func (s *Service) applyLink(ctx context.Context, tx *store.Store, link db.LiveLink, user *db.User) error {
	if err := takeLink(ctx, tx, link); err != nil {
		return err
	}
	user.ID = cmp.Or(user.ID, store.NewID())
	if user.Email == "" {
		user.Email, user.Unverified = link.Email, !link.FromAdmin
	} else if user.Email == link.Email && link.FromAdmin {
		user.Unverified = false
	}
	audit.Annotate(ctx, audit.Note{
		TargetID: user.ID, TargetName: user.Email, Changes: []*v1.Change{audit.Change("admin", user.Admin, user.Admin || link.Admin)},
	})
	if link.Admin {
		user.Admin, user.AdminByClaim = true, false
	}
	switch {
	case link.TenantID != nil:
		if err := saveUser(ctx, tx, user); err != nil {
			return err
		}
		return join(ctx, tx, *link.TenantID, user.ID, v1.Role(link.Role))
	case v1.LinkKind(link.Kind) == invitation:
		return s.ensureOwnTenant(ctx, tx, user)
	}
	if err := tx.DeleteLinks(ctx, int32(setup), nil); err != nil {
		return fmt.Errorf("withdraw the setup links: %w", err)
	}
	return makeOwn(ctx, tx, user, store.OperatorTenant)
}

func resetPassword(ctx context.Context, tx *store.Store, link db.LiveLink, typed db.User) (db.User, error) {
	if err := takeLink(ctx, tx, link); err != nil {
		return db.User{}, err
	}
	user, err := tx.LockUser(ctx, store.OrEmpty(link.UserID))
	if err != nil {
		return user, fmt.Errorf("lock a user: %w", err)
	}
	// Someone else may have made the account under this email, and their keys would get all that its owner is given later.
	if user.Unverified {
		if err := tx.RevokeKeysAndLinksOfUser(ctx, user.ID); err != nil {
			return user, fmt.Errorf("revoke an unverified user's keys: %w", err)
		}
	}
	user.Email, user.Name, user.PasswordHash = typed.Email, cmp.Or(typed.Name, user.Name), typed.PasswordHash
	user.Unverified = false // an admin passed the link on to this email's owner
	return user, savePassword(ctx, tx, user)
}

// savePassword also ends every session but the caller's.
func savePassword(ctx context.Context, tx *store.Store, user db.User) error {
	if err := saveUser(ctx, tx, &user); err != nil {
		return err
	}
	return tx.EndSessionsExcept(ctx, user.ID, access.From(ctx).CredentialID)
}
