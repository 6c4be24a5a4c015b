package tenant

import (
	"cmp"
	"context"
	"fmt"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/access"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

var deadLink = &cause.Kind{
	Code: "link_invalid", Status: codes.NotFound,
	EN: "This link has been used or has expired. Ask for a new one.",
	ZH: "此链接已被使用或已过期，请重新获取。",
}

// explainLink passes on the result of a query for a link.
func explainLink(link db.Link, err error) (db.Link, error) {
	if store.IsMissing(err) {
		return link, deadLink.New()
	}
	return link, err
}

// GetLink implements AccountService.
func (s *Service) GetLink(ctx context.Context, req *v1.GetLinkRequest) (*v1.GetLinkResponse, error) {
	link, err := explainLink(s.store.LinkByDigest(ctx, access.Digest(req.GetToken())))
	if err != nil {
		return nil, err
	}
	return &v1.GetLinkResponse{Kind: v1.LinkKind(link.Kind), Email: link.Email}, nil
}

// RedeemLink implements AccountService. A request that fails leaves the link usable.
func (s *Service) RedeemLink(ctx context.Context, req *v1.RedeemLinkRequest) (*v1.Session, error) {
	link, err := explainLink(s.store.LinkByDigest(ctx, access.Digest(req.GetToken())))
	if err != nil {
		return nil, err
	}
	kind := v1.LinkKind(link.Kind)
	typed := db.User{Name: operatorName}
	if kind != signIn {
		if typed, err = s.draftUser(ctx, cmp.Or(link.Email, req.GetEmail()), req.GetName(), req.GetPassword()); err != nil {
			return nil, err
		}
	}
	return s.openSession(ctx, func(tx *store.Store) (db.User, error) {
		if err := takeLink(ctx, tx, link); err != nil {
			return db.User{}, err
		}
		if kind == recovery {
			return resetPassword(ctx, tx, link.TenantID, typed)
		}
		if kind == signIn {
			if owner, err := tx.TenantOwner(ctx, link.TenantID); !store.IsMissing(err) {
				return owner, err
			}
		}
		return s.addLinkedUser(ctx, tx, link, typed)
	})
}

// takeLink uses a link up. It locks the link's tenant first, so that of two setup links only one works.
func takeLink(ctx context.Context, tx *store.Store, link db.Link) error {
	if _, err := tx.LockTenant(ctx, link.TenantID); err != nil {
		return fmt.Errorf("lock a link's tenant: %w", err)
	}
	_, err := explainLink(tx.TakeLink(ctx, link.Digest))
	return err
}

// addLinkedUser adds the user whom a link admits: an invited one, or the owner of the operator's tenant.
func (s *Service) addLinkedUser(ctx context.Context, tx *store.Store, link db.Link, user db.User) (db.User, error) {
	user.Email = cmp.Or(user.Email, link.Email)
	if link.Admin {
		user.Admin, user.AdminByClaim = true, false
	}
	if v1.LinkKind(link.Kind) != invitation {
		user.TenantID = store.OperatorTenant
		if err := tx.DeleteTenantLinks(ctx, store.OperatorTenant, int32(setup)); err != nil {
			return user, fmt.Errorf("withdraw the setup links: %w", err)
		}
	}
	err := s.addUser(ctx, tx, &user)
	return user, err
}

func resetPassword(ctx context.Context, tx *store.Store, tenantID string, typed db.User) (db.User, error) {
	user, err := tx.LockTenantOwner(ctx, tenantID)
	if err != nil {
		return user, fmt.Errorf("lock a user: %w", err)
	}
	user.Email, user.Name, user.PasswordHash = typed.Email, cmp.Or(typed.Name, user.Name), typed.PasswordHash
	user.Unverified = false // the operator passed the link on to this email's owner
	return user, savePassword(ctx, tx, user)
}

// savePassword also ends every session but the caller's.
func savePassword(ctx context.Context, tx *store.Store, user db.User) error {
	if err := saveUser(ctx, tx, &user); err != nil {
		return err
	}
	return tx.EndSessionsExcept(ctx, user.TenantID, access.From(ctx).CredentialID)
}
