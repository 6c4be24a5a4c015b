package oauth

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"queqiao/pkg/cause"
	"queqiao/pkg/oauthmeta"
)

// homeAssistantPath is the authorisation page by which Home Assistant is known.
const homeAssistantPath = "/auth/authorize"

var clientNeeded = &cause.Kind{
	Code: "oauth_client_needed",
	EN:   "The sign-in provider did not register Queqiao (%s). Create an OAuth client there with the redirect path %s, and enter its id.",
	ZH:   "登录提供方未能自动注册鹊桥（%s）。请在对方处创建 OAuth 客户端，回调路径填 %s，然后在此填写客户端 ID。",
}

// A Client is Queqiao's identity at one provider, for one server. It can be stored as JSON.
type Client struct {
	ID        string           `json:"id"`
	Secret    string           `json:"secret,omitempty"`
	AuthStyle oauth2.AuthStyle `json:"auth_style,omitempty"`
	Issuer    string           `json:"issuer,omitempty"`
	TokenURL  string           `json:"token_url"`
	Resource  string           `json:"resource,omitempty"`
	Scopes    []string         `json:"scopes,omitempty"`
}

// Client returns the client that a user registered with p by hand.
func (p *Provider) Client(id, secret string) Client {
	return p.client(id, secret, p.TokenEndpointAuthMethodsSupported...)
}

func (p *Provider) client(id, secret string, methods ...string) Client {
	c := Client{ID: id, Secret: secret, Issuer: p.Issuer, TokenURL: p.TokenEndpoint, Resource: p.Resource}
	basic, post := slices.Contains(methods, "client_secret_basic"), slices.Contains(methods, "client_secret_post")
	switch {
	case secret == "" || post && !basic:
		c.AuthStyle = oauth2.AuthStyleInParams
	case basic && !post:
		c.AuthStyle = oauth2.AuthStyleInHeader
	}
	return c
}

// Register returns a client for the Queqiao at publicURL with no help from the user.
// The scopes are those that the client will ask for.
func (p *Provider) Register(ctx context.Context, hc *http.Client, publicURL string, scopes []string) (Client, error) {
	page, _ := url.Parse(p.AuthorizationEndpoint)
	switch {
	case p.ClientIDMetadataDocumentSupported && strings.HasPrefix(publicURL, "https://"):
		return p.client(publicURL+oauthmeta.DocumentPath, ""), nil
	case p.RegistrationEndpoint != "":
		// Some providers let a client ask only for the scopes that it registered.
		// Others refuse to register a server's scopes, and grant them all the same.
		client, err := p.registerDynamically(ctx, hc, publicURL, scopes)
		if clientNeeded.Is(err) && len(scopes) > 0 {
			return p.registerDynamically(ctx, hc, publicURL, nil)
		}
		return client, err
	case page != nil && page.Path == homeAssistantPath:
		// Home Assistant takes any URL as a client id if the redirect has the same origin.
		return p.client(publicURL+"/", ""), nil
	}
	return Client{}, clientNeeded.New("registration_not_supported", oauthmeta.CallbackPath).On("auth.authorization_code.client_id")
}

func (p *Provider) registerDynamically(ctx context.Context, hc *http.Client, publicURL string, scopes []string) (Client, error) {
	request := oauthmeta.Client(publicURL)
	request.Scope = strings.Join(scopes, " ")
	if offered := p.TokenEndpointAuthMethodsSupported; len(offered) > 0 && !slices.Contains(offered, "none") {
		request.TokenEndpointAuthMethod = "client_secret_basic"
		if slices.Contains(offered, "client_secret_post") {
			request.TokenEndpointAuthMethod = "client_secret_post"
		}
	}
	recorder, recording := &statusRecorder{next: hc.Transport}, *hc
	recording.Transport = recorder
	registered, err := oauthex.RegisterClient(ctx, p.RegistrationEndpoint, request, &recording)
	if _, unreachable := errors.AsType[*url.Error](err); unreachable {
		return Client{}, Explain(err)
	}
	if err != nil {
		reason := "registration_failed"
		if refusal, ok := errors.AsType[*oauthex.ClientRegistrationError](err); ok {
			reason = refusal.ErrorCode
		}
		if down := outage(recorder.status, reason); down != nil {
			return Client{}, down
		}
		return Client{}, clientNeeded.New(reason, oauthmeta.CallbackPath).On("auth.authorization_code.client_id")
	}
	return p.client(registered.ClientID, registered.ClientSecret, registered.TokenEndpointAuthMethod), nil
}

// A statusRecorder keeps the status of the last response, which the SDK's errors give only in prose.
type statusRecorder struct {
	next   http.RoundTripper
	status int
}

func (r *statusRecorder) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := r.next.RoundTrip(req)
	if err == nil {
		r.status = resp.StatusCode
	}
	return resp, err
}

// Credentials asks for a token in the client's own name.
func (c Client) Credentials(ctx context.Context, hc *http.Client) (*oauth2.Token, error) {
	token, err := c.requestToken(ctx, hc, c.Scopes, url.Values{})
	if err != nil {
		return nil, Explain(err)
	}
	return token, nil
}

// Refresh trades a refresh token for new tokens. It fails with cause.SignInNeeded if the
// provider will never accept this one again.
func (c Client) Refresh(ctx context.Context, hc *http.Client, refreshToken string) (*oauth2.Token, error) {
	token, err := c.requestToken(ctx, hc, nil, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {refreshToken}})
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && final(refusal) {
		return nil, cause.SignInNeeded.New()
	}
	if err != nil {
		return nil, Explain(err)
	}
	return token, nil
}

// final tells a verdict on the grant from an outage, a rate limit or a proxy's error page.
func final(refusal *oauth2.RetrieveError) bool {
	return refusal.ErrorCode != "" && outage(refusal.Response.StatusCode, refusal.ErrorCode) == nil
}

// requestToken serves refreshes too, because oauth2.Config cannot add a resource to one.
func (c Client) requestToken(ctx context.Context, hc *http.Client, scopes []string, params url.Values) (*oauth2.Token, error) {
	if c.Resource != "" {
		params.Set("resource", c.Resource)
	}
	config := clientcredentials.Config{
		ClientID: c.ID, ClientSecret: c.Secret, TokenURL: c.TokenURL, AuthStyle: c.AuthStyle, Scopes: scopes, EndpointParams: params,
	}
	return config.Token(WithHTTPClient(ctx, hc))
}
