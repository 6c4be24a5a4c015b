package server

import (
	"cmp"
	"context"

	"google.golang.org/protobuf/types/known/emptypb"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/access"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

var (
	notOffered = &cause.Kind{
		Code: "not_offered",
		EN:   "Another user's server can be published only after that user has offered it.",
		ZH:   "其他用户的服务必须先由其本人同意发布，才能上架。",
	}
	notYoursToShare = &cause.Kind{
		Code: "subscription_not_shared",
		EN:   "A subscription cannot be published again.",
		ZH:   "订阅而来的服务不能再次发布。",
	}
	notServing = &cause.Kind{
		Code: "publish_disabled",
		EN:   "A disabled server, or a disabled user's, cannot be published.",
		ZH:   "已停用的服务或已停用用户的服务不能发布。",
	}
)

func (s *Service) OfferServer(ctx context.Context, req *v1.OfferServerRequest) (offered *v1.Server, err error) {
	err = s.Store.Tx(ctx, func(tx *store.Store) error {
		row, err := tx.LockServer(ctx, access.From(ctx).TenantID, req.GetServerId())
		if err != nil {
			return err
		}
		next := db.SetPublicationParams{Sharing: row.Sharing}
		if req.GetOffered() {
			// An admin approved one way of sharing, so another needs approval again.
			next = db.SetPublicationParams{Offered: true, Sharing: int32(req.GetSharing())}
			next.Published = row.Published && next.Sharing == row.Sharing
		}
		if err := changePublication(ctx, tx, row, next); err != nil {
			return err
		}
		offered, err = Get(ctx, tx, row.TenantID, row.ID)
		return err
	})
	return offered, err
}

func (s *Service) PublishServer(ctx context.Context, req *v1.PublishServerRequest) (listing *v1.Listing, err error) {
	err = s.Store.Tx(ctx, func(tx *store.Store) error {
		row, err := tx.LockAnyServer(ctx, req.GetServerId())
		if err != nil {
			return err
		}
		next := db.SetPublicationParams{Offered: row.Offered, Published: true, Sharing: row.Sharing}
		if caller := access.From(ctx); row.TenantID == caller.TenantID && !caller.ReadOnly {
			next.Sharing = cmp.Or(int32(req.GetSharing()), row.Sharing)
		} else if !row.Offered {
			return notOffered.New()
		}
		if err := changePublication(ctx, tx, row, next); err != nil {
			return err
		}
		if listing, err = getListing(ctx, tx, row.ID); store.IsMissing(err) {
			return notServing.New()
		}
		return err
	})
	return listing, err
}

func (s *Service) UnpublishServer(ctx context.Context, req *v1.UnpublishServerRequest) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, s.Store.Tx(ctx, func(tx *store.Store) error {
		row, err := tx.LockAnyServer(ctx, req.GetServerId())
		if err != nil {
			return err
		}
		return SetPublication(ctx, tx, row, db.SetPublicationParams{Offered: row.Offered, Sharing: row.Sharing})
	})
}

// changePublication checks and stores a change, and lets subscriptions that it revives start afresh.
func changePublication(ctx context.Context, tx *store.Store, row db.Server, next db.SetPublicationParams) error {
	if row.ListingID != nil {
		return notYoursToShare.New()
	}
	if next.Offered || next.Published {
		stored, err := Stored(tx, row)
		if err != nil {
			return err
		}
		if err := CheckSharing(stored, v1.CredentialSharing(next.Sharing)); err != nil {
			return err
		}
	}
	if err := SetPublication(ctx, tx, row, next); err != nil {
		return err
	}
	if next.Published && (!row.Published || next.Sharing != row.Sharing) {
		return tx.ReconnectSubscriptions(ctx, row.ID)
	}
	return nil
}
