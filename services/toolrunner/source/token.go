package source

import (
	"context"
	"sync/atomic"
	"time"

	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	"queqiao/pkg/redact"
)

// tokenMargin keeps a token from expiring on its way to the server.
const tokenMargin = 10 * time.Second

// A tokenCache holds a server's OAuth access token, which keeps the registry off the call path.
type tokenCache struct {
	serverID string
	registry clusterv1.TokenServiceClient
	masker   *redact.Masker
	current  atomic.Pointer[clusterv1.GetAccessTokenResponse]
	asking   chan struct{} // held by the one request that asks the registry
}

func newTokenCache(serverID string, registry clusterv1.TokenServiceClient, masker *redact.Masker) *tokenCache {
	return &tokenCache{serverID: serverID, registry: registry, masker: masker, asking: make(chan struct{}, 1)}
}

// get returns a token to use. After a refusal, refused is that token and challenge is what the server said.
func (c *tokenCache) get(ctx context.Context, refused, challenge string) (string, error) {
	if token, ok := c.cached(refused); ok {
		return token, nil
	}
	select {
	case c.asking <- struct{}{}:
		defer func() { <-c.asking }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if token, ok := c.cached(refused); ok {
		return token, nil
	}
	fresh, err := c.registry.GetAccessToken(ctx, &clusterv1.GetAccessTokenRequest{
		ServerId: c.serverID, RefusedToken: refused, Challenge: challenge,
	})
	if err != nil {
		return "", cause.Wrap(cause.Of(err))
	}
	c.masker.SetToken(fresh.GetAccessToken())
	c.current.Store(fresh)
	return fresh.GetAccessToken(), nil
}

func (c *tokenCache) cached(refused string) (string, bool) {
	held := c.current.Load()
	if held == nil || held.GetAccessToken() == refused {
		return "", false
	}
	expiry := held.GetExpireTime()
	return held.GetAccessToken(), expiry == nil || time.Until(expiry.AsTime()) > tokenMargin
}
