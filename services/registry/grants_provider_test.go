package registry_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/oauth2"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/registrytest"
)

// A provider is an MCP server that is its own OAuth provider. Like strict real ones, it rotates
// refresh tokens and refuses one that it has seen.
type provider struct {
	url    string
	issuer atomic.Pointer[string] // the provider that the server names
	// withoutResource is set for a plain HTTP API, whose token requests name no MCP server.
	withoutResource atomic.Bool

	mu        sync.Mutex
	asked     url.Values // by the last authorisation request
	issued    int
	failWith  int // the status of every token request, if set
	failError string
}

func newProvider(t testing.TB) *provider {
	p, mux := &provider{}, http.NewServeMux()
	site := httptest.NewServer(mux)
	t.Cleanup(site.Close)
	p.url = site.URL
	p.issuer.Store(&p.url)
	serveJSON := func(pattern string, document map[string]any) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, document) })
	}
	mux.HandleFunc("GET /.well-known/oauth-protected-resource/mcp", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, map[string]any{
			"resource": p.url + "/mcp", "authorization_servers": []string{*p.issuer.Load()}, "scopes_supported": []string{"read"},
		})
	})
	serveJSON("GET /.well-known/oauth-authorization-server", map[string]any{
		"issuer": p.url, "authorization_endpoint": p.url + "/page", "token_endpoint": p.url + "/tokens", "registration_endpoint": p.url + "/clients",
		"token_endpoint_auth_methods_supported": []string{"none", "client_secret_post"},
	})
	serveJSON("POST /clients", map[string]any{"client_id": "registered", "token_endpoint_auth_method": "none"})
	mux.HandleFunc("POST /tokens", p.serveToken)
	return p
}

func writeJSON(w http.ResponseWriter, status int, document map[string]any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(document)
}

func (p *provider) serveToken(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	good := map[string]bool{
		"authorization_code": oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) == p.asked.Get("code_challenge"),
		"refresh_token":      r.FormValue("refresh_token") == fmt.Sprint("refresh-", p.issued),
		"client_credentials": r.FormValue("client_secret") == "right",
	}[r.FormValue("grant_type")]
	switch {
	case p.failWith != 0:
		writeJSON(w, p.failWith, map[string]any{"error": p.failError})
	case !good || r.FormValue("resource") != p.url+"/mcp" && !p.withoutResource.Load():
		writeJSON(w, http.StatusBadRequest, map[string]any{"error": "invalid_grant"})
	default:
		p.issued++
		writeJSON(w, http.StatusOK, map[string]any{
			"access_token": fmt.Sprint("access-", p.issued), "refresh_token": fmt.Sprint("refresh-", p.issued), "expires_in": 3600,
		})
	}
}

func (p *provider) fail(status int, code string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failWith, p.failError = status, code
}

func (p *provider) server(auth *v1.ServerAuth) *v1.Server {
	return &v1.Server{Name: "oauth", Url: p.url + "/mcp?team=planted", Auth: auth}
}

func signInAuth() *v1.ServerAuth {
	return &v1.ServerAuth{Method: &v1.ServerAuth_AuthorizationCode{AuthorizationCode: &v1.AuthorizationCodeAuth{}}}
}

// approve plays the user's browser. It returns what was asked for, and the request that the callback makes.
func (p *provider) approve(t testing.TB, tenant *registrytest.Tenant, serverID string) (url.Values, *v1.FinishGrantRequest) {
	t.Helper()
	started := try(v1.NewGrantServiceClient(tenant.Conn).StartGrant(t.Context(), &v1.StartGrantRequest{ServerId: serverID})).ok(t)
	asked := try(url.Parse(started.GetAuthorizationUrl())).ok(t).Query()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.asked = asked
	return asked, &v1.FinishGrantRequest{CallbackQuery: "code=approved&state=" + asked.Get("state")}
}

func (p *provider) signIn(t testing.TB, tenant *registrytest.Tenant, serverID string) (asked url.Values) {
	t.Helper()
	asked, callback := p.approve(t, tenant, serverID)
	try(v1.NewGrantServiceClient(tenant.Conn).FinishGrant(t.Context(), callback)).ok(t)
	return asked
}

func askForToken(t testing.TB, r *registrytest.Registry, req *clusterv1.GetAccessTokenRequest) result[*clusterv1.GetAccessTokenResponse] {
	return try(clusterv1.NewTokenServiceClient(r.Dial(t, registrytest.ToolrunnerToken)).GetAccessToken(patient(t), req))
}

func accessToken(t testing.TB, r *registrytest.Registry, serverID, refused string) result[*clusterv1.GetAccessTokenResponse] {
	return askForToken(t, r, &clusterv1.GetAccessTokenRequest{ServerId: serverID, RefusedToken: refused})
}
