package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"queqiao/pkg/cause"
	"queqiao/pkg/netguard"
)

// maxMetadataBytes is a hundred times the largest providers' documents.
const maxMetadataBytes = 1 << 20

var (
	wrongResource = &cause.Kind{
		Code: "oauth_wrong_resource",
		EN:   "The server's OAuth metadata describes another server. Check that the URL is the one that its owner publishes.",
		ZH:   "该服务的 OAuth 元数据描述的是另一个服务，请确认地址与对方公布的一致。",
	}
	wrongIssuer = &cause.Kind{
		Code: "oauth_wrong_issuer",
		EN:   "The answer came from another sign-in provider than the expected one, so it was not used.",
		ZH:   "应答并非来自预期的登录提供方，已被拒绝。",
	}
	unsafeURL = &cause.Kind{
		Code: "oauth_unsafe_url",
		EN:   "The sign-in provider's URLs must use https, as the server's does.",
		ZH:   "登录提供方的地址必须与服务一样使用 https。",
	}
	noMetadata = &cause.Kind{
		Code: "oauth_no_metadata",
		EN:   "The sign-in provider does not publish its URLs. Enter the authorisation and token URLs by hand.",
		ZH:   "登录提供方未公布其地址，请手动填写授权地址和令牌地址。",
	}
)

// A Server is what Queqiao wants a token for.
type Server struct {
	URL       *url.URL
	SpeaksMCP bool
}

// A Provider is the authorisation server of one server.
type Provider struct {
	oauthex.AuthServerMeta
	// Resource names the server to the provider. It is empty if the server publishes no
	// metadata, since such providers may refuse the parameter.
	Resource string
	// Scopes are those that the server asks for.
	Scopes []string
}

// Discover finds a server's provider, as the MCP authorisation specification lays down.
//
// It fetches the documents itself because the SDK's functions refuse private addresses and
// plain http, which an operator's Home Assistant has. hc decides which addresses are allowed.
func Discover(ctx context.Context, hc *http.Client, server Server) (*Provider, error) {
	challenge, err := provokeChallenge(ctx, hc, server)
	if err != nil {
		return nil, netguard.Explain(err)
	}
	resource, err := findResource(ctx, hc, server.URL, challenge)
	if err != nil {
		return nil, err
	}
	provider := &Provider{Resource: resource.Resource, Scopes: challenge.Scopes}
	if len(provider.Scopes) == 0 {
		provider.Scopes = resource.ScopesSupported
	}
	// Before protected resource metadata, a server was its own provider.
	origin := Origin(server.URL)
	issuer := origin
	if len(resource.AuthorizationServers) > 0 {
		issuer = resource.AuthorizationServers[0]
	}
	found, err := provider.fetch(ctx, hc, server.URL, issuer)
	switch {
	case err != nil:
		return nil, err
	case !found && issuer != origin:
		return nil, noMetadata.New()
	case !found:
		provider.AuthServerMeta = oauthex.AuthServerMeta{
			Issuer: origin, AuthorizationEndpoint: origin + "/authorize", TokenEndpoint: origin + "/token", RegistrationEndpoint: origin + "/register",
		}
	}
	return provider, nil
}

// findResource returns empty metadata if the server publishes none.
func findResource(ctx context.Context, hc *http.Client, server *url.URL, challenge Challenge) (*oauthex.ProtectedResourceMetadata, error) {
	root := Origin(server) + "/.well-known/oauth-protected-resource"
	places := []string{root + strings.TrimSuffix(server.EscapedPath(), "/"), root}
	if named, err := resolve(server, server, challenge.MetadataURL); err == nil && named != "" {
		places = slices.Insert(places, 0, named)
	}
	for _, place := range slices.Compact(places) {
		var resource oauthex.ProtectedResourceMetadata
		found, err := getJSON(ctx, hc, place, &resource)
		if err != nil {
			return nil, err
		}
		if !found || resource.Resource == "" {
			continue
		}
		if !covers(resource.Resource, server) {
			return nil, wrongResource.New()
		}
		return &resource, nil
	}
	return &oauthex.ProtectedResourceMetadata{}, nil
}

// covers reports whether server lies at or under resource. Otherwise a server could name
// another one, and be handed that one's token.
func covers(resource string, server *url.URL) bool {
	r, err := url.Parse(resource)
	return err == nil && strings.EqualFold(Origin(r), Origin(server)) &&
		strings.HasPrefix(server.Path+"/", strings.TrimSuffix(r.Path, "/")+"/")
}

// fetch fills p from the issuer's metadata, and reports whether there is any.
func (p *Provider) fetch(ctx context.Context, hc *http.Client, server *url.URL, issuer string) (bool, error) {
	base, err := url.Parse(issuer)
	if err != nil || !safe(server, base) {
		return false, unsafeURL.New()
	}
	origin, path := Origin(base), strings.TrimSuffix(base.EscapedPath(), "/")
	for _, place := range slices.Compact([]string{
		origin + "/.well-known/oauth-authorization-server" + path,
		origin + "/.well-known/openid-configuration" + path,
		origin + path + "/.well-known/openid-configuration",
	}) {
		var meta oauthex.AuthServerMeta
		found, err := getJSON(ctx, hc, place, &meta)
		if err != nil {
			return false, err
		}
		if !found || meta.TokenEndpoint == "" {
			continue
		}
		// A Home Assistant that does not know its own URL names no issuer and gives relative URLs.
		meta.Issuer = cmp.Or(meta.Issuer, issuer)
		if !oauthex.MatchesResource([]string{meta.Issuer}, issuer) {
			return false, wrongIssuer.New()
		}
		for _, endpoint := range []*string{&meta.AuthorizationEndpoint, &meta.TokenEndpoint, &meta.RegistrationEndpoint} {
			if *endpoint, err = resolve(server, base, *endpoint); err != nil {
				return false, err
			}
		}
		p.AuthServerMeta = meta
		return true, nil
	}
	return false, nil
}

// resolve makes a discovered URL absolute and checks that it is safe. An empty one stays empty.
func resolve(server, base *url.URL, reference string) (string, error) {
	if reference == "" {
		return "", nil
	}
	u, err := base.Parse(reference)
	if err != nil || !safe(server, u) {
		return "", unsafeURL.New()
	}
	return u.String(), nil
}

// safe allows plain http only where the server's owner chose it for the server itself.
func safe(server, u *url.URL) bool {
	return u.Host != "" && (u.Scheme == "https" || u.Scheme == "http" && server.Scheme == "http")
}

// getJSON reports false where there is no document. Many sites answer any path with a web page.
func getJSON(ctx context.Context, hc *http.Client, place string, document any) (bool, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, place, nil)
	if err != nil {
		return false, unsafeURL.New()
	}
	req.Header.Set("Accept", "application/json")
	resp, err := hc.Do(req)
	if err != nil {
		return false, Explain(err)
	}
	defer resp.Body.Close()
	if down := outage(resp.StatusCode, ""); down != nil {
		return false, down
	}
	return resp.StatusCode == http.StatusOK && json.NewDecoder(io.LimitReader(resp.Body, maxMetadataBytes)).Decode(document) == nil, nil
}
