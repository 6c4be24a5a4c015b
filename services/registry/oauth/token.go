package oauth

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"queqiao/pkg/backoff"
	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

const (
	// renewTimeout covers discovery and a token request.
	renewTimeout = 20 * time.Second
	// claimTime outlasts a renewal and its storing, and is what a registry's death in one costs.
	claimTime = 30 * time.Second
	// claimPoll is how often those who wait for another's renewal look.
	claimPoll = 50 * time.Millisecond
	// maxScopes keeps a server's challenges from growing a grant without end.
	maxScopes = 200
)

// errOvertaken means that someone else is renewing the grant, or has just changed it.
var errOvertaken = errors.New("overtaken")

// GetAccessToken implements TokenService.
func (s *Service) GetAccessToken(ctx context.Context, req *clusterv1.GetAccessTokenRequest) (*clusterv1.GetAccessTokenResponse, error) {
	for {
		g, err := s.usableGrant(ctx, req)
		if errors.Is(err, errOvertaken) && backoff.Sleep(ctx, claimPoll) {
			continue
		}
		if err != nil {
			return nil, err
		}
		resp := &clusterv1.GetAccessTokenResponse{AccessToken: g.AccessToken}
		if !g.Expiry.IsZero() {
			resp.ExpireTime = timestamppb.New(g.Expiry)
		}
		return resp, nil
	}
}

func (s *Service) usableGrant(ctx context.Context, req *clusterv1.GetAccessTokenRequest) (grant, error) {
	t, err := s.loadTarget(ctx, req.GetServerId())
	if err != nil {
		return grant{}, err
	}
	selfServed := t.server.GetAuth().GetClientCredentials() != nil
	if selfServed {
		if err := s.store.AddEmptyGrant(ctx, t.GrantID, store.NewID()); err != nil {
			return grant{}, fmt.Errorf("add a grant: %w", err)
		}
	}
	row, err := s.store.Grant(ctx, t.GrantID)
	if err != nil && !store.IsMissing(err) {
		return grant{}, fmt.Errorf("load a grant: %w", err)
	}
	g, current, err := s.open(t, row)
	switch {
	case err != nil:
		return g, err
	case g.goodUntil(g.RenewTime, req.GetRefusedToken()) && g.Auth != "":
		return g, nil
	case !selfServed && !current && (row.SealedGrant == nil || t.Draft):
		return g, cause.SignInNeeded.New()
	}
	// From here on a void grant is overwritten, which drops the tokens of earlier settings.
	return s.renewOnce(ctx, t, row, g, req)
}

// renewOnce renews under a claim, because a provider that rotates refresh tokens revokes the
// grant when it sees one twice. A claim, unlike a lock, holds no database connection meanwhile.
func (s *Service) renewOnce(ctx context.Context, t *target, row db.Grant, g grant, req *clusterv1.GetAccessTokenRequest) (grant, error) {
	// The new refresh token must be stored even if the caller hangs up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), claimTime)
	defer cancel()
	if claimed, err := s.store.ClaimGrant(ctx, claimTime.Seconds(), row.ID, row.Revision); err != nil {
		return g, fmt.Errorf("claim a grant: %w", err)
	} else if claimed == 0 {
		return g, errOvertaken
	}

	renewing, cancel := context.WithTimeout(ctx, renewTimeout)
	defer cancel()
	if g.Auth == "" {
		g = t.stamp(g)
	}
	var failure error
	if !g.goodUntil(g.RenewTime, req.GetRefusedToken()) {
		failure = g.renew(renewing, t, ParseChallenge(req.GetChallenge()))
	}

	sealed, err := s.store.Box.SealJSON(row.ID, g)
	if err != nil {
		return g, err
	}
	replaced, err := s.store.ReplaceGrant(ctx, db.ReplaceGrantParams{ID: row.ID, Revision: row.Revision, NewRevision: store.NewID(), SealedGrant: sealed})
	switch {
	case err != nil:
		return g, fmt.Errorf("store a grant: %w", err)
	case replaced == 0:
		return g, errOvertaken
	case g.goodUntil(g.Expiry, req.GetRefusedToken()): // a token that has not expired outlasts a failure
		return g, nil
	}
	return g, failure
}

// renew changes g, also when it fails.
func (g *grant) renew(ctx context.Context, t *target, challenge Challenge) error {
	if t.server.GetAuth().GetClientCredentials() != nil {
		return g.renewAsClient(ctx, t, challenge)
	}
	if challenge.NeedsMoreScope { // the token stays, for the tools that it does cover
		g.Client.Scopes = widen(g.Client.Scopes, challenge.Scopes)
		return cause.SignInNeeded.New()
	}
	if g.RefreshToken == "" {
		return cause.SignInNeeded.New()
	}
	token, err := g.Client.Refresh(ctx, t.http, g.RefreshToken)
	if cause.SignInNeeded.Is(err) {
		g.AccessToken, g.RefreshToken = "", ""
	}
	if err == nil {
		g.take(token)
	}
	return err
}

// renewAsClient discovers the provider once, so that a server cannot later lead the secret elsewhere.
func (g *grant) renewAsClient(ctx context.Context, t *target, challenge Challenge) (err error) {
	auth := t.server.GetAuth().GetClientCredentials()
	client := g.Client
	if client.TokenURL == "" {
		provider := &Provider{}
		if provider.TokenEndpoint = auth.GetTokenUrl(); provider.TokenEndpoint == "" {
			if provider, err = t.discover(ctx); err != nil {
				return err
			}
		}
		client = provider.Client(auth.GetClientId(), auth.GetClientSecret())
		client.Scopes = provider.Scopes
	}
	if len(auth.GetScopes()) > 0 {
		client.Scopes = auth.GetScopes()
	} else if challenge.NeedsMoreScope {
		client.Scopes = widen(client.Scopes, challenge.Scopes)
	}
	token, err := client.Credentials(ctx, t.http)
	if err == nil {
		g.Client = client
		g.take(token)
	}
	return err
}

func widen(scopes, more []string) []string {
	wider := Union(scopes, more)
	return wider[:min(len(wider), maxScopes)]
}
