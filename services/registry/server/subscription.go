package server

import (
	"cmp"
	"context"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"queqiao/pkg/bus"
	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

var (
	// Withdrawn is the status of a subscription whose listing is gone.
	Withdrawn = &cause.Kind{
		Code: "listing_withdrawn",
		EN:   "This marketplace server was unpublished or turned off by its publisher, so its tools cannot be used.",
		ZH:   "此市场服务已下架或被发布者停用，其工具无法使用。",
	}
	publishersSetting = &cause.Kind{
		Code: "subscription_setting", Status: codes.InvalidArgument,
		EN: "In a subscription you can change the name, the description, your own credentials, whether it asks first and whether it is enabled. The rest is the publisher's.",
		ZH: "订阅只能修改名称、描述、你自己的凭据、是否先确认和启用状态，其余设置由发布者决定。",
	}
	wrongCredentials = &cause.Kind{
		Code: "subscription_auth", Status: codes.InvalidArgument,
		EN: "This listing needs your own credentials, as %q.",
		ZH: "此市场服务需要你提供自己的凭据，方式为 %q。",
	}
	noCredentialsNeeded = &cause.Kind{
		Code: "subscription_auth_shared", Status: codes.InvalidArgument,
		EN: "This listing uses its publisher's credentials, so it takes none of yours.",
		ZH: "此市场服务使用发布者的凭据，无需你提供凭据。",
	}
)

// askedAuth returns the method that a listing asks each subscriber to fill in, with no
// value of the publisher's. It is nil when credentials are shared.
func askedAuth(sharing int32, shownSettings []byte) (*v1.ServerAuth, error) {
	if v1.CredentialSharing(sharing) != v1.CredentialSharing_CREDENTIAL_SHARING_PER_SUBSCRIBER {
		return nil, nil
	}
	shown, err := store.Decode[v1.Server](shownSettings)
	asked := withCredentials(shown.GetAuth(), nil)
	if code := asked.GetAuthorizationCode(); code != nil {
		code.ClientId = ""
	}
	return asked, err
}

// withCredentials returns a copy of the publisher's method that holds the subscriber's
// credentials, or none. Addresses stay the publisher's, since they are dialled with its trust.
func withCredentials(publishers, own *v1.ServerAuth) *v1.ServerAuth {
	auth := proto.CloneOf(publishers)
	switch method := auth.GetMethod().(type) {
	case *v1.ServerAuth_Bearer:
		method.Bearer.Token = own.GetBearer().GetToken()
	case *v1.ServerAuth_Basic:
		method.Basic.Username, method.Basic.Password = own.GetBasic().GetUsername(), own.GetBasic().GetPassword()
	case *v1.ServerAuth_ApiKey:
		method.ApiKey.Key = own.GetApiKey().GetKey()
	case *v1.ServerAuth_ClientCredentials:
		method.ClientCredentials.ClientId = own.GetClientCredentials().GetClientId()
		method.ClientCredentials.ClientSecret = own.GetClientCredentials().GetClientSecret()
	}
	return auth
}

func checkAsked(asked, given *v1.ServerAuth) error {
	switch method := methodName(given); {
	case method == methodName(asked), method == "" && asked.GetAuthorizationCode() != nil:
		return nil
	case asked == nil:
		return noCredentialsNeeded.New().On("auth")
	}
	return wrongCredentials.New(methodName(asked)).On("auth")
}

// vetCredentials refuses new credentials of a subscription that its calls would not carry.
func vetCredentials(ctx context.Context, st *store.Store, listingID string, before, after *v1.ServerAuth) error {
	if after == nil || proto.Equal(before, after) {
		return nil
	}
	listing, err := st.Listing(ctx, listingID)
	if store.IsMissing(err) {
		return Withdrawn.New()
	} else if err != nil {
		return err
	}
	asked, err := askedAuth(listing.Sharing, listing.ShownSettings)
	return cmp.Or(err, checkAsked(asked, after))
}

// Subscribe adds a subscription to a published server, within the tenant's quota, and returns its id.
func Subscribe(ctx context.Context, tx *store.Store, tenantID string, listing db.Server, name string, auth *v1.ServerAuth) (string, error) {
	publication, err := tx.Publication(ctx, listing.ID)
	if err != nil {
		return "", err
	}
	asked, err := askedAuth(publication.Sharing, listing.ShownSettings)
	if err != nil {
		return "", err
	}
	if err := checkAsked(asked, auth); err != nil {
		return "", err
	}
	s := resource.Clean(&v1.Server{
		Name: cmp.Or(strings.TrimSpace(name), listing.Name), Description: listing.Description,
		Kind: v1.ServerKind(listing.Kind), Auth: withCredentials(asked, auth),
	})
	if err := completeCommon(s); err != nil {
		return "", err
	}
	if _, err := admit(ctx, tx, tenantID); err != nil {
		return "", err
	}
	id := store.NewID()
	return id, put(ctx, tx, db.PutServerParams{ID: id, TenantID: tenantID, ListingID: &listing.ID}, Settings{s})
}

func editSubscription(stored *v1.Server, change Change) (Settings, error) {
	next, err := resource.Update(stored, change.GetServer(), change.GetUpdateMask(), nil)
	if err != nil {
		return Settings{}, err
	}
	next.Kind, next.ForwardIdentity = stored.GetKind(), false // a reply shows the publisher's
	foreign := withoutColumns(next)
	foreign.Auth = nil
	if proto.Size(foreign) > 0 || len(change.GetClear()) > 0 || cmp.Or(next.GetPool(), bus.DefaultPool) != bus.DefaultPool ||
		cmp.Or(next.GetTimeout().AsDuration(), defaultTimeout) != defaultTimeout {
		return Settings{}, publishersSetting.New()
	}
	return Settings{next}, completeCommon(next)
}

// methodName returns the name of the field that auth has set, or "".
func methodName(auth *v1.ServerAuth) string {
	m := auth.ProtoReflect()
	if field := m.WhichOneof(m.Descriptor().Oneofs().ByName("method")); field != nil {
		return string(field.Name())
	}
	return ""
}
