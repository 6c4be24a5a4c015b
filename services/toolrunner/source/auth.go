package source

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

// The ways in which a server turns us away.
var (
	OAuthNeeded = &cause.Kind{
		Code: "oauth_needed",
		EN:   "The server wants its user to sign in. Set its authentication to OAuth and sign in, or give it a token.",
		ZH:   "该服务要求登录。请将认证方式设为 OAuth 并登录，或填写令牌。",
	}
	CredentialsRefused = &cause.Kind{
		Code: "credentials_refused",
		EN:   "The server refused access (HTTP %d). Its owner should check the token or key.",
		ZH:   "该服务拒绝访问（HTTP %d），请其所有者检查令牌或密钥。",
	}
)

// Refusal explains a 401 or 403, and returns nil for any other response.
func (c *Client) Refusal(resp *http.Response) error {
	if resp.StatusCode != http.StatusUnauthorized && resp.StatusCode != http.StatusForbidden {
		return nil
	}
	if !c.hasAuth && strings.HasPrefix(strings.ToLower(challenge(resp)), "bearer") {
		return OAuthNeeded.New()
	}
	return CredentialsRefused.New(resp.StatusCode)
}

func challenge(resp *http.Response) string {
	return strings.ToValidUTF8(strings.Join(resp.Header.Values("WWW-Authenticate"), ", "), "")
}

// staticHeader returns the headers that are the same on each of a server's requests.
func staticHeader(spec *clusterv1.Spec) http.Header {
	server := spec.GetServer()
	header := http.Header{}
	for name, value := range server.GetHeaders() {
		header.Set(name, value)
	}
	maps.Copy(header, credentials(server.GetAuth()))
	if server.GetForwardIdentity() {
		header.Set("X-User-Id", spec.GetUserId())
		header.Set("X-User-Email", spec.GetUserEmail())
	}
	return header
}

// credentials returns the header for a kind of authentication that needs no token service.
func credentials(auth *v1.ServerAuth) http.Header {
	header := http.Header{}
	switch {
	case auth.GetBearer() != nil:
		header.Set("Authorization", "Bearer "+auth.GetBearer().GetToken())
	case auth.GetBasic() != nil:
		pair := auth.GetBasic().GetUsername() + ":" + auth.GetBasic().GetPassword()
		header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(pair)))
	case auth.GetApiKey() != nil:
		key := auth.GetApiKey()
		header.Set(cmp.Or(key.GetHeader(), DefaultKeyHeader), keyText(key.GetPrefix(), key.GetKey()))
	}
	return header
}

func keyText(prefix, key string) string {
	return strings.TrimSpace(strings.TrimSpace(prefix) + " " + key)
}

// DefaultKeyHeader carries an API key when nothing says where it goes.
const DefaultKeyHeader = "X-API-Key"

// A KeyPlace is where an API takes its key. One of the names is set.
type KeyPlace struct {
	Header, Query, Cookie string
	// Prefix is for a key that has none of its own.
	Prefix string
}

// WithKeyAt returns a client that sends key at another place than DefaultKeyHeader.
func (c *Client) WithKeyAt(key *v1.ApiKeyAuth, at KeyPlace) *Client {
	moved := *c
	moved.header = c.header.Clone()
	moved.header.Del(DefaultKeyHeader)
	switch text := keyText(cmp.Or(key.GetPrefix(), at.Prefix), key.GetKey()); {
	case at.Query != "":
		moved.keyQuery = url.Values{at.Query: {text}}
		c.Masker.AddKey(key.GetKey())
	case at.Cookie != "":
		(&http.Request{Header: moved.header}).AddCookie(&http.Cookie{Name: at.Cookie, Value: text})
	default:
		moved.header.Set(at.Header, text)
	}
	return &moved
}

// SameOrigin reports whether u is at origin, or is its upgrade from http to https.
func SameOrigin(origin, u *url.URL) bool {
	if !strings.EqualFold(origin.Hostname(), u.Hostname()) {
		return false
	}
	if origin.Scheme == u.Scheme {
		return port(origin) == port(u)
	}
	return u.Scheme == "https" && port(origin) == "80" && port(u) == "443"
}

func port(u *url.URL) string {
	if u.Scheme == "https" {
		return cmp.Or(u.Port(), "443")
	}
	return cmp.Or(u.Port(), "80")
}

// An authorizer is the part of a Client that sees each hop of a request.
type authorizer Client

func (a *authorizer) RoundTrip(req *http.Request) (*http.Response, error) {
	to := (*Client)(a).originOf(req.URL)
	if !to.configured {
		return a.transport.roundTrip(to, req, a.caller.IsCall)
	}
	if a.tokens == nil {
		return a.send(to, a.authorized(req, ""))
	}
	token, err := a.tokens.get(req.Context(), "", "")
	if err != nil {
		return nil, err
	}
	resp, err := a.send(to, a.authorized(req, token))
	if err != nil || !refusesToken(resp) {
		return resp, err
	}
	resp.Body.Close()
	if token, err = a.tokens.get(req.Context(), token, challenge(resp)); err != nil {
		return nil, err
	}
	retry := a.authorized(req, token)
	if req.GetBody != nil {
		if retry.Body, err = req.GetBody(); err != nil {
			return nil, err
		}
	}
	return a.send(to, retry)
}

func (a *authorizer) send(to origin, req *http.Request) (*http.Response, error) {
	resp, err := a.transport.roundTrip(to, req, a.caller.IsCall)
	if err == nil {
		a.cookies.keep(resp)
	}
	return resp, err
}

func refusesToken(resp *http.Response) bool {
	return resp.StatusCode == http.StatusUnauthorized ||
		resp.StatusCode == http.StatusForbidden && strings.Contains(challenge(resp), "insufficient_scope")
}

// authorized leaves req as it is, because a redirect to another origin is built from it.
func (a *authorizer) authorized(req *http.Request, token string) *http.Request {
	req = a.cookies.addTo(req)
	endpointID := a.caller.EndpointID
	if len(a.header) == 0 && a.keyQuery == nil && token == "" && endpointID == "" {
		return req
	}
	out := *req
	out.Header = make(http.Header, len(req.Header)+len(a.header)+2)
	maps.Copy(out.Header, req.Header)
	maps.Copy(out.Header, a.header)
	if own, given := req.Header.Get("Cookie"), a.header.Get("Cookie"); own != "" && given != "" {
		out.Header.Set("Cookie", given+"; "+own)
	}
	// No other label can be true of a form, whose own may hold its boundary.
	if own := req.Header.Get("Content-Type"); strings.HasPrefix(own, "multipart/") || strings.HasPrefix(own, "application/x-www-form-") {
		out.Header.Set("Content-Type", own)
	}
	for name := range a.keyQuery {
		if !req.URL.Query().Has(name) { // a redirect may have kept it
			out.URL = new(*req.URL)
			out.URL.RawQuery = strings.TrimPrefix(req.URL.RawQuery+"&"+a.keyQuery.Encode(), "&")
		}
	}
	if host := a.header.Get("Host"); host != "" {
		out.Host = host
	}
	if token != "" {
		out.Header.Set("Authorization", "Bearer "+token)
	}
	if endpointID != "" {
		out.Header.Set("X-Endpoint-Id", endpointID)
	}
	return &out
}
