package oauth

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/emptypb"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/oauthmeta"
	"queqiao/services/registry/access"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

// flowLife leaves time to make an account at the provider.
const flowLife = 30 * time.Minute

var (
	noSignIn = &cause.Kind{
		Code: "oauth_not_used",
		EN:   "This server's authentication is not set to OAuth sign-in.",
		ZH:   "此服务的认证方式不是 OAuth 登录。",
	}
	publishersGrant = &cause.Kind{
		Code: "oauth_shared_grant",
		EN:   "This subscription uses its publisher's sign-in, which only the publisher can change.",
		ZH:   "此订阅使用发布者的登录授权，只有发布者可以更改。",
	}
	unknownFlow = &cause.Kind{
		Code: "oauth_stale_flow", Status: codes.NotFound,
		EN: "This sign-in has expired, was replaced by a later one, or is another user's. Start it again.",
		ZH: "本次登录已过期、已被新的登录取代，或属于其他用户，请重新发起。",
	}
)

// A pendingFlow is what is sealed between StartGrant and FinishGrant.
type pendingFlow struct {
	Flow
	Settings string `json:"settings"`
}

// ownTarget loads one of the caller's servers, which must have a grant of its own.
func (s *Service) ownTarget(ctx context.Context, serverID string) (*target, error) {
	t, err := s.loadTarget(ctx, serverID)
	switch {
	case err != nil:
		return nil, err
	case t.TenantID != access.From(ctx).TenantID || t.Draft:
		return nil, store.NotFound.New()
	case t.GrantID != t.ID:
		return nil, publishersGrant.New()
	}
	return t, nil
}

// StartGrant implements GrantService. The stored tokens stay in use until the sign-in is finished.
func (s *Service) StartGrant(ctx context.Context, req *v1.StartGrantRequest) (*v1.StartGrantResponse, error) {
	t, err := s.ownTarget(ctx, req.GetServerId())
	if err != nil {
		return nil, err
	}
	provider, client, err := s.findClient(ctx, t)
	if err != nil {
		return nil, err
	}
	flow, page, err := provider.Start(client, s.publicURL+oauthmeta.CallbackPath)
	if err != nil {
		return nil, err
	}
	sealed, err := s.store.Box.SealJSON(t.ID, pendingFlow{Flow: *flow, Settings: t.settings})
	if err != nil {
		return nil, err
	}
	return &v1.StartGrantResponse{AuthorizationUrl: page}, s.store.PutGrantFlow(ctx, db.PutGrantFlowParams{
		ID: t.ID, TenantID: t.TenantID, StateDigest: access.Digest(flow.State), SealedFlow: sealed, ExpiresAt: time.Now().Add(flowLife),
	})
}

// findClient discovers whatever the server's settings leave empty.
func (s *Service) findClient(ctx context.Context, t *target) (provider *Provider, client Client, err error) {
	auth := t.server.GetAuth().GetAuthorizationCode()
	if auth == nil {
		return nil, client, noSignIn.New()
	}
	row, err := s.store.Grant(ctx, t.ID)
	if err != nil && !store.IsMissing(err) {
		return nil, client, fmt.Errorf("load a grant: %w", err)
	}
	earlier, _, err := s.open(t, row)
	if err != nil {
		return nil, client, err
	}

	provider = &Provider{}
	if auth.GetAuthorizationUrl() == "" || auth.GetTokenUrl() == "" {
		if provider, err = t.discover(ctx); err != nil {
			return nil, client, err
		}
	}
	provider.AuthorizationEndpoint = cmp.Or(auth.GetAuthorizationUrl(), provider.AuthorizationEndpoint)
	provider.TokenEndpoint = cmp.Or(auth.GetTokenUrl(), provider.TokenEndpoint)

	sameProvider := earlier.Client.Issuer == provider.Issuer
	scopes := auth.GetScopes()
	if len(scopes) == 0 {
		scopes = provider.Scopes
	}
	if sameProvider {
		scopes = Union(scopes, earlier.Client.Scopes)
	}
	scopes = provider.SignInScopes(scopes)
	switch {
	case auth.GetClientId() == "":
		client, err = provider.Register(ctx, t.http, s.publicURL, scopes)
	case earlier.Client.Issuer != "" && !sameProvider:
		err = providerChanged.New()
	default:
		client = provider.Client(auth.GetClientId(), auth.GetClientSecret())
	}
	client.Scopes = scopes
	return provider, client, err
}

// FinishGrant implements GrantService.
func (s *Service) FinishGrant(ctx context.Context, req *v1.FinishGrantRequest) (*v1.FinishGrantResponse, error) {
	callback, _ := url.ParseQuery(req.GetCallbackQuery())
	row, err := s.store.TakeGrantFlow(ctx, access.From(ctx).TenantID, access.Digest(callback.Get("state")))
	if store.IsMissing(err) {
		return nil, unknownFlow.New()
	}
	if err != nil {
		return nil, fmt.Errorf("load a sign-in: %w", err)
	}
	var flow pendingFlow
	if err := s.store.Box.OpenJSON(row.ID, row.SealedFlow, &flow); err != nil {
		return nil, err
	}
	t, err := s.ownTarget(ctx, row.ID)
	if err != nil {
		return nil, err
	}
	if t.settings != flow.Settings {
		return nil, unknownFlow.New()
	}
	token, err := flow.Finish(ctx, t.http, callback)
	if err != nil {
		return nil, err
	}
	g := t.stamp(grant{Client: flow.Client})
	g.take(token)
	sealed, err := s.store.Box.SealJSON(t.ID, g)
	if err != nil {
		return nil, err
	}
	return &v1.FinishGrantResponse{ServerId: t.ID}, s.store.Tx(ctx, func(tx *store.Store) error {
		if err := tx.PutGrant(ctx, t.ID, store.NewID(), sealed); err != nil {
			return fmt.Errorf("store a grant: %w", err)
		}
		return tx.ReconnectServer(ctx, t.ID)
	})
}

// DeleteGrant implements GrantService. Toolrunners drop their copy of the token with their sessions.
func (s *Service) DeleteGrant(ctx context.Context, req *v1.DeleteGrantRequest) (*emptypb.Empty, error) {
	t, err := s.ownTarget(ctx, req.GetServerId())
	if err != nil {
		return nil, err
	}
	return &emptypb.Empty{}, s.store.Tx(ctx, func(tx *store.Store) error {
		if err := tx.DeleteGrant(ctx, t.ID); err != nil {
			return fmt.Errorf("delete a grant: %w", err)
		}
		return tx.ReconnectServer(ctx, t.ID)
	})
}
