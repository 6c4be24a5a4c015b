package oauth

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/url"
	"slices"

	"golang.org/x/oauth2"

	"queqiao/pkg/cause"
)

var (
	noPKCE = &cause.Kind{
		Code: "oauth_no_pkce",
		EN:   "The sign-in provider does not offer the authorisation-code flow with PKCE (S256).",
		ZH:   "登录提供方不支持带 PKCE（S256）的授权码流程。",
	}
	// Denied is a callback that carries the provider's error code in place of an authorisation.
	Denied = &cause.Kind{
		Code: "oauth_denied",
		EN:   "The sign-in was cancelled or refused (%s). Start it again.",
		ZH:   "登录已取消或被拒绝（%s），请重新发起。",
	}
)

// A Flow is a sign-in that waits for its browser to return. It can be stored as JSON, and is secret.
type Flow struct {
	Client      Client `json:"client"`
	RedirectURL string `json:"redirect_url"`
	State       string `json:"state"`
	Verifier    string `json:"verifier"`
	// NamesIssuer is set if the provider promises to name itself in the callback (RFC 9207).
	NamesIssuer bool `json:"names_issuer,omitempty"`
}

// SignInScopes returns what a sign-in asks for: the wanted scopes, and a refresh token where that takes a scope.
func (p *Provider) SignInScopes(wanted []string) []string {
	if slices.Contains(p.ScopesSupported, "offline_access") {
		return Union(wanted, []string{"offline_access"})
	}
	return wanted
}

// Start begins the authorisation-code flow, and returns the page to open.
func (p *Provider) Start(client Client, redirectURL string) (flow *Flow, page string, err error) {
	// Many providers that support PKCE do not say so, so only a list without S256 is refused.
	if methods := p.CodeChallengeMethodsSupported; p.AuthorizationEndpoint == "" || len(methods) > 0 && !slices.Contains(methods, "S256") {
		return nil, "", noPKCE.New()
	}
	flow = &Flow{
		Client: client, RedirectURL: redirectURL, State: rand.Text(), Verifier: oauth2.GenerateVerifier(),
		NamesIssuer: p.AuthorizationResponseIssParameterSupported,
	}
	config := flow.config()
	config.Endpoint.AuthURL = p.AuthorizationEndpoint
	return flow, config.AuthCodeURL(flow.State, flow.options(oauth2.S256ChallengeOption(flow.Verifier))...), nil
}

// Finish trades the code in a callback's query for tokens. The caller found f by the query's state.
func (f *Flow) Finish(ctx context.Context, hc *http.Client, callback url.Values) (*oauth2.Token, error) {
	named := callback.Get("iss")
	if f.Client.Issuer != "" && named != f.Client.Issuer && (named != "" || f.NamesIssuer) {
		return nil, wrongIssuer.New()
	}
	if down := outage(0, callback.Get("error")); down != nil {
		return nil, down
	}
	if callback.Get("code") == "" {
		return nil, Denied.New(callback.Get("error"))
	}
	token, err := f.config().Exchange(WithHTTPClient(ctx, hc), callback.Get("code"), f.options(oauth2.VerifierOption(f.Verifier))...)
	if err != nil {
		return nil, Explain(err)
	}
	return token, nil
}

func (f *Flow) config() *oauth2.Config {
	c := f.Client
	return &oauth2.Config{
		ClientID: c.ID, ClientSecret: c.Secret, Scopes: c.Scopes, RedirectURL: f.RedirectURL,
		Endpoint: oauth2.Endpoint{TokenURL: c.TokenURL, AuthStyle: c.AuthStyle},
	}
}

func (f *Flow) options(pkce oauth2.AuthCodeOption) []oauth2.AuthCodeOption {
	if f.Client.Resource == "" {
		return []oauth2.AuthCodeOption{pkce}
	}
	return []oauth2.AuthCodeOption{pkce, oauth2.SetAuthURLParam("resource", f.Client.Resource)}
}
