package tenant

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"sync/atomic"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"queqiao/pkg/cause"
	"queqiao/services/registry/oauth"
)

const callbackPath = "/oidc/callback"

var (
	undiscovered = &cause.Kind{
		Code: "oidc_discovery_failed",
		EN:   "The sign-in provider's settings could not be loaded. The registry's log has the reason.",
		ZH:   "无法读取登录提供方的配置，原因见注册中心日志。",
	}
	badToken = &cause.Kind{
		Code: "oidc_bad_token",
		EN:   "The sign-in provider's answer could not be verified. The registry's log has the reason.",
		ZH:   "无法验证登录提供方的应答，原因见注册中心日志。",
	}
	// staleFlow is a callback that belongs to no sign-in under way in this browser.
	staleFlow = &cause.Kind{
		Code: "oidc_stale_flow",
		EN:   "This sign-in has expired or was started in another browser. Start it again.",
		ZH:   "本次登录已过期，或是在其他浏览器中发起的，请重新登录。",
	}
)

// OIDCConfig names the provider. With no Issuer, there is none.
type OIDCConfig struct {
	Issuer   string
	ClientID string
	// ClientSecret is empty for a public client.
	ClientSecret string
	// Name labels the sign-in button. Default: the issuer's host.
	Name string
	// Scopes are asked for besides openid, email and profile.
	Scopes []string
	// AdminClaim is the dotted path of the claim that lists roles. Default: Keycloak's realm_access.roles.
	AdminClaim string
	// AdminRole is the value of that claim which makes an admin. Default: queqiao-admin.
	AdminRole string
}

// An OIDCProvider signs users in at the operator's OpenID Connect provider. It stores nothing.
type OIDCProvider struct {
	config      OIDCConfig
	redirectURL string
	http        *http.Client
	log         *slog.Logger
	// Loaded on first use, so that a provider that is down does not stop start-up.
	discovered atomic.Pointer[oidc.Provider]
}

// NewOIDCProvider checks config and returns its provider, for the Queqiao at publicURL.
func NewOIDCProvider(config OIDCConfig, publicURL string, hc *http.Client, log *slog.Logger) (*OIDCProvider, error) {
	issuer, err := url.Parse(config.Issuer)
	if err != nil || issuer.Host == "" || issuer.Scheme != "https" && issuer.Scheme != "http" {
		return nil, errors.New("the OIDC issuer must be an http or https URL")
	}
	if config.ClientID == "" {
		return nil, errors.New("an OIDC issuer needs a client id")
	}
	config.Name = cmp.Or(config.Name, issuer.Hostname())
	config.AdminClaim = cmp.Or(config.AdminClaim, "realm_access.roles")
	config.AdminRole = cmp.Or(config.AdminRole, "queqiao-admin")
	return &OIDCProvider{config: config, redirectURL: publicURL + callbackPath, http: hc, log: log}, nil
}

// Name returns the label of the sign-in button.
func (p *OIDCProvider) Name() string { return p.config.Name }

// oidcSecrets tie a callback to the browser that started. They can be stored as JSON.
type oidcSecrets struct {
	State    string `json:"state"`
	Nonce    string `json:"nonce"`
	Verifier string `json:"verifier"`
}

// Start begins a sign-in, and returns the page to open.
func (p *OIDCProvider) Start(ctx context.Context) (flow oidcSecrets, page string, err error) {
	_, client, err := p.discover(ctx)
	if err != nil {
		return oidcSecrets{}, "", err
	}
	flow = oidcSecrets{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier()}
	return flow, client.AuthCodeURL(flow.State, oidc.Nonce(flow.Nonce), oauth2.S256ChallengeOption(flow.Verifier)), nil
}

// Finish returns who signed in, given the callback's query.
func (p *OIDCProvider) Finish(ctx context.Context, flow oidcSecrets, callbackQuery string) (*oidcIdentity, error) {
	callback, _ := url.ParseQuery(callbackQuery)
	if subtle.ConstantTimeCompare([]byte(callback.Get("state")), []byte(flow.State)) != 1 {
		return nil, staleFlow.New()
	}
	if callback.Get("code") == "" {
		return nil, oauth.Denied.New(callback.Get("error"))
	}
	provider, client, err := p.discover(ctx)
	if err != nil {
		return nil, err
	}
	ctx = oauth.WithHTTPClient(ctx, p.http)
	token, err := client.Exchange(ctx, callback.Get("code"), oauth2.VerifierOption(flow.Verifier))
	if err != nil {
		return nil, oauth.Explain(err)
	}
	identity, err := p.identify(ctx, provider, token, flow.Nonce)
	if err != nil {
		p.log.WarnContext(ctx, "OIDC sign-in refused", "err", err)
		return nil, badToken.New()
	}
	return identity, nil
}

func (p *OIDCProvider) discover(ctx context.Context) (*oidc.Provider, *oauth2.Config, error) {
	provider := p.discovered.Load()
	if provider == nil {
		var err error
		if provider, err = oidc.NewProvider(oauth.WithHTTPClient(ctx, p.http), p.config.Issuer); err != nil {
			p.log.WarnContext(ctx, "OIDC discovery failed", "err", err)
			return nil, nil, undiscovered.New()
		}
		p.discovered.Store(provider)
	}
	return provider, &oauth2.Config{
		ClientID: p.config.ClientID, ClientSecret: p.config.ClientSecret, Endpoint: provider.Endpoint(), RedirectURL: p.redirectURL,
		Scopes: oauth.Union([]string{oidc.ScopeOpenID, "email", "profile"}, p.config.Scopes),
	}, nil
}
