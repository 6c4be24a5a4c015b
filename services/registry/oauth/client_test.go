package oauth

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"queqiao/pkg/cause"
)

// providerAt returns a provider whose every URL is served by handler.
func providerAt(t *testing.T, handler http.HandlerFunc) (*Provider, *http.Client) {
	site := httptest.NewServer(handler)
	t.Cleanup(site.Close)
	meta := oauthex.AuthServerMeta{Issuer: site.URL, TokenEndpoint: site.URL, RegistrationEndpoint: site.URL}
	return &Provider{AuthServerMeta: meta}, NewHTTPClient(site.Client().Transport)
}

func TestRegistrationNamesTheScopesUnlessTheyAreRefused(t *testing.T) {
	t.Parallel()
	for refuses, want := range map[bool]string{false: "for read offline_access", true: "for "} {
		provider, hc := providerAt(t, func(w http.ResponseWriter, r *http.Request) {
			var request struct{ Scope string }
			if err := json.NewDecoder(r.Body).Decode(&request); err != nil || refuses && request.Scope != "" {
				http.Error(w, `{"error":"invalid_client_metadata"}`, http.StatusBadRequest)
				return
			}
			fmt.Fprintf(w, `{"client_id":"for %s"}`, request.Scope)
		})
		provider.ScopesSupported = []string{"offline_access"}
		client, err := provider.Register(t.Context(), hc, "http://127.0.0.1", provider.SignInScopes([]string{"read"}))
		if client.ID != want || err != nil {
			t.Errorf("where scopes are refused (%v): client %q, %v; want %q", refuses, client.ID, err, want)
		}
	}
}

func TestAnOutageIsNotBlamedOnTheClientAtAnyStep(t *testing.T) {
	t.Parallel()
	for status, body := range map[int]string{503: `<html>`, 500: `{"error":"invalid_client"}`, 429: ``, 400: `{"error":"temporarily_unavailable"}`} {
		provider, hc := providerAt(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		})
		ctx, client, errs := t.Context(), provider.Client("id", "secret"), map[string]error{}
		_, errs["registration"] = provider.Register(ctx, hc, "http://127.0.0.1", nil)
		_, errs["client credentials"] = client.Credentials(ctx, hc)
		_, errs["refresh"] = client.Refresh(ctx, hc, "token")
		_, errs["code"] = (&Flow{Client: client}).Finish(ctx, hc, url.Values{"code": {"c"}})
		_, errs["callback"] = (&Flow{Client: client}).Finish(ctx, hc, url.Values{"error": {"server_error"}})
		if server, _ := url.Parse(provider.Issuer); status != http.StatusBadRequest {
			_, errs["discovery"] = Discover(ctx, hc, Server{URL: server})
		}
		for step, err := range errs {
			if !providerDown.Is(err) {
				t.Errorf("HTTP %d at %s: %v", status, step, err)
			}
		}
	}
}

func TestATokenRefusalBlamesTheClientOnlyWhereItMayBeAtFault(t *testing.T) {
	t.Parallel()
	for status, want := range map[int]*cause.Kind{401: providerRefused, 404: providerBroken} {
		provider, hc := providerAt(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
		if _, err := provider.Client("id", "secret").Credentials(t.Context(), hc); !want.Is(err) {
			t.Errorf("HTTP %d: %v, want %s", status, err, want.Code)
		}
	}
}
