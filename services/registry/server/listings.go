package server

import (
	"context"
	"slices"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/redact"
	"queqiao/services/registry/access"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/server/tools"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

var (
	alreadySubscribed = &cause.Kind{
		Code: "already_subscribed", Status: codes.AlreadyExists,
		EN: "You already subscribe to this listing. It is among your servers.",
		ZH: "你已订阅此服务，可在你的服务列表中找到它。",
	}
	ownListing = &cause.Kind{
		Code: "own_listing",
		EN:   "This is your own server, so bind it directly.",
		ZH:   "这是你自己的服务，直接绑定即可。",
	}
)

func (s *Service) ListListings(ctx context.Context, req *v1.ListListingsRequest) (*v1.ListListingsResponse, error) {
	query := resource.Query[db.ListingView]{
		View:       "listing_views",
		ID:         func(row db.ListingView) string { return row.ID },
		FoldedName: func(row db.ListingView) string { return row.FoldedName },
	}
	query.Search("folded_text", req.GetSearch())
	rows, next, err := query.Run(ctx, s.Store, req, "name")
	if err != nil {
		return nil, err
	}
	listings, err := showListings(ctx, s.Store, rows)
	return &v1.ListListingsResponse{Listings: listings, NextPageToken: next}, err
}

func (s *Service) GetListing(ctx context.Context, req *v1.GetListingRequest) (*v1.Listing, error) {
	listing, err := getListing(ctx, s.Store, req.GetId())
	if err != nil {
		return nil, err
	}
	listed, err := s.Store.ShareListedServer(ctx, req.GetId())
	if err != nil {
		return nil, err
	}
	listing.Tools, err = listedTools(ctx, s.Store, listed)
	return listing, err
}

func (s *Service) Subscribe(ctx context.Context, req *v1.SubscribeRequest) (subscription *v1.Server, err error) {
	tenantID := access.From(ctx).TenantID
	err = s.Store.Tx(ctx, func(tx *store.Store) error {
		listed, err := tx.ShareListedServer(ctx, req.GetListingId())
		if err != nil {
			return err
		}
		if listed.TenantID == tenantID {
			return ownListing.New()
		}
		id, err := Subscribe(ctx, tx, tenantID, listed, req.GetName(), req.GetAuth())
		if store.IsDuplicate(err) {
			return alreadySubscribed.New()
		} else if err != nil {
			return err
		}
		// The listing's tools can be bound at once, before the subscription's own discovery.
		known, err := listedTools(ctx, tx, listed)
		if err != nil {
			return err
		}
		if _, err := tools.Replace(ctx, tx, tenantID, id, tools.NewList(known), false); err != nil {
			return err
		}
		subscription, err = Get(ctx, tx, tenantID, id)
		return err
	})
	return subscription, err
}

// listedTools masks the publisher's settings, and leaves out resources, such as files, that only its own credentials reach.
func listedTools(ctx context.Context, st *store.Store, listed db.Server) ([]*v1.Tool, error) {
	settings, err := Stored(st, listed)
	if err != nil {
		return nil, err
	}
	publication, err := st.Publication(ctx, listed.ID)
	if err != nil {
		return nil, err
	}
	found, err := tools.Of(ctx, st, listed.ID)
	if v1.CredentialSharing(publication.Sharing) != v1.CredentialSharing_CREDENTIAL_SHARING_SHARED {
		found = slices.DeleteFunc(found, (*v1.Tool).GetResource)
	}
	return redact.ForListing(settings).Tools(found), err
}

func getListing(ctx context.Context, st *store.Store, id string) (*v1.Listing, error) {
	row, err := st.Listing(ctx, id)
	if err != nil {
		return nil, err
	}
	listings, err := showListings(ctx, st, []db.ListingView{row})
	if err != nil {
		return nil, err
	}
	return listings[0], nil
}

// showListings returns listings as the caller sees them.
func showListings(ctx context.Context, st *store.Store, rows []db.ListingView) ([]*v1.Listing, error) {
	listings := make([]*v1.Listing, len(rows))
	ids := make([]string, len(rows))
	byID := make(map[string]*v1.Listing, len(rows))
	for i, row := range rows {
		asked, err := askedAuth(row.Sharing, row.ShownSettings)
		if err != nil {
			return nil, err
		}
		listings[i] = &v1.Listing{
			Id: row.ID, Name: row.Name, Description: row.Description, Sharing: v1.CredentialSharing(row.Sharing),
			Auth: asked, ToolCount: row.ToolCount, ForwardIdentity: row.ForwardIdentity,
		}
		ids[i], byID[row.ID] = row.ID, listings[i]
	}
	subscriptions, err := st.Subscriptions(ctx, access.From(ctx).TenantID, ids)
	for _, subscription := range subscriptions {
		byID[subscription.ListingID].SubscriptionServerId = subscription.ID
	}
	return listings, err
}
