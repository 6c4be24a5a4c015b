package server

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/emptypb"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/redact"
	"queqiao/pkg/serverkind"
	"queqiao/services/registry/access"
	"queqiao/services/registry/audit"
	"queqiao/services/registry/resource"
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
	dialInNotShared = &cause.Kind{
		Code: "dial_in_not_shared",
		EN:   "A dial-in server cannot be published.",
		ZH:   "拨入服务不能发布到市场。",
	}
	builtinNotShared = &cause.Kind{
		Code: "builtin_not_shared",
		EN:   "The built-in server cannot be published. Every tenant can add its own.",
		ZH:   "内置服务不能发布到市场，每个租户都可以自行添加。",
	}
	nothingToAskFor = &cause.Kind{
		Code: "sharing_needs_auth", Status: codes.InvalidArgument,
		EN: "Subscribers can bring their own credentials only to a server that has an authentication method.",
		ZH: "只有设置了认证方式的服务，才能让订阅者使用各自的凭据。",
	}
	keyInAddress = &cause.Kind{
		Code: "sharing_key_in_url", Status: codes.InvalidArgument,
		EN: "This server's address or a tool's path seems to hold a key of yours, which every subscriber's calls would carry. Move it to the authentication, or share your credentials.",
		ZH: "此服务的地址或某个工具的路径中似乎含有你的密钥，所有订阅者的调用都会带上它。请将它移到认证设置中，或改为共享你的凭据。",
	}
)

func (s *Service) OfferServer(ctx context.Context, req *v1.OfferServerRequest) (offered *v1.Server, err error) {
	err = s.Store.Tx(ctx, func(tx *store.Store) error {
		row, err := tx.LockServer(ctx, access.From(ctx).TenantID, req.GetServerId())
		if err != nil {
			return err
		}
		if err := resource.Editable(false, row.Version, req.GetVersion()); err != nil {
			return err
		}
		was, err := tx.Publication(ctx, row.ID)
		if err != nil {
			return err
		}
		next := db.PublicationRow{Sharing: was.Sharing}
		if req.GetOffered() {
			// An admin approved one way of sharing, so another needs approval again.
			next = db.PublicationRow{Offered: true, Sharing: int32(req.GetSharing())}
			next.Published = was.Published && next.Sharing == was.Sharing
		}
		if err := share(ctx, tx, row, was, next); err != nil {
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
		if err := resource.Editable(false, row.Version, req.GetVersion()); err != nil {
			return err
		}
		was, err := tx.Publication(ctx, row.ID)
		if err != nil {
			return err
		}
		next := db.PublicationRow{Offered: was.Offered, Published: true, Sharing: was.Sharing}
		if caller := access.From(ctx); row.TenantID == caller.TenantID && !caller.ReadOnly {
			next.Sharing = cmp.Or(int32(req.GetSharing()), was.Sharing)
		} else if !was.Offered {
			return notOffered.New()
		}
		if err := share(ctx, tx, row, was, next); err != nil {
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
		was, err := tx.Publication(ctx, row.ID)
		if err != nil {
			return err
		}
		return unpublish(ctx, tx, row, was)
	})
}

// share checks and stores a change, and lets subscriptions that it revives start afresh.
func share(ctx context.Context, tx *store.Store, row db.Server, was, next db.PublicationRow) error {
	if row.ListingID != nil {
		return notYoursToShare.New()
	}
	if next.Offered || next.Published {
		stored, err := Stored(tx, row)
		if err != nil {
			return err
		}
		if err := checkSharing(stored, v1.CredentialSharing(next.Sharing)); err != nil {
			return err
		}
	}
	if err := setPublication(ctx, tx, row, was, next); err != nil {
		return err
	}
	if next.Published && (!was.Published || next.Sharing != was.Sharing) {
		return tx.ReconnectSubscriptions(ctx, row.ID)
	}
	return nil
}

func unpublish(ctx context.Context, tx *store.Store, row db.Server, was db.PublicationRow) error {
	return setPublication(ctx, tx, row, was, db.PublicationRow{Offered: was.Offered, Sharing: was.Sharing})
}

// setPublication stores how a server is shared, and tells its tenant's audit log what that changes.
func setPublication(ctx context.Context, tx *store.Store, row db.Server, was, next db.PublicationRow) error {
	audit.Annotate(ctx, audit.Note{TenantIDs: []string{row.TenantID}, TargetID: row.ID, TargetName: row.Name, Changes: []*v1.Change{
		audit.Change("offered", was.Offered, next.Offered),
		audit.Change("published", was.Published, next.Published),
		audit.Change("sharing", v1.CredentialSharing(was.Sharing), v1.CredentialSharing(next.Sharing)),
	}})
	next.ID = row.ID
	if next == was {
		return nil
	}
	return tx.SetPublication(ctx, db.SetPublicationParams(next))
}

func hasKeyInAddress(s *v1.Server) bool {
	addresses := []string{s.GetUrl(), s.GetOpenapi().GetBaseUrl()}
	for _, tool := range s.GetHttpTools().GetTools() {
		addresses = append(addresses, tool.GetPath())
	}
	return slices.ContainsFunc(addresses, func(address string) bool { return len(redact.KeysInURL(address)) > 0 })
}

// checkSharing returns why a server cannot be published with that choice of credentials, or nil.
// There is no default choice, since sharing one's credentials must be deliberate.
func checkSharing(s *v1.Server, sharing v1.CredentialSharing) error {
	switch kind := serverkind.Of(s.GetKind()); {
	case kind.DialsIn:
		return dialInNotShared.New()
	case kind.Builtin:
		return builtinNotShared.New()
	}
	if err := checkShareable(s); err != nil {
		return err
	}
	switch sharing {
	case v1.CredentialSharing_CREDENTIAL_SHARING_SHARED:
		return nil
	case v1.CredentialSharing_CREDENTIAL_SHARING_PER_SUBSCRIBER:
		if s.GetAuth() == nil {
			return nothingToAskFor.New().On("sharing")
		}
		if hasKeyInAddress(s) {
			return keyInAddress.New().On("sharing")
		}
		return nil
	case v1.CredentialSharing_CREDENTIAL_SHARING_UNSPECIFIED:
		return resource.Missing(nil, "sharing")
	}
	return resource.UnknownValue(nil, "sharing")
}
