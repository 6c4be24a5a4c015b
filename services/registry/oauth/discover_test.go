package oauth

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"queqiao/pkg/cause"
)

const (
	resourcePath = "/.well-known/oauth-protected-resource"
	providerPath = "/.well-known/oauth-authorization-server"
)

// discoverAt runs discovery on a TLS site with the given documents, in which $ is the site's URL.
// Like many real sites, it answers any other path with a web page.
func discoverAt(t *testing.T, documents map[string]string) (*Provider, string, error) {
	site := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		document, ok := documents[r.URL.Path]
		if !ok {
			document = "<html>"
		}
		_, _ = w.Write([]byte(strings.ReplaceAll(document, "$", "https://"+r.Host)))
	}))
	t.Cleanup(site.Close)
	server, _ := url.Parse(site.URL + "/api/mcp")
	provider, err := Discover(t.Context(), NewHTTPClient(site.Client().Transport), Server{URL: server, SpeaksMCP: true})
	return provider, site.URL, err
}

func TestDiscoveryRefusesMisleadingMetadata(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		documents map[string]string
		want      *cause.Kind
	}{
		"another host's resource": {map[string]string{resourcePath: `{"resource":"https://other.test/api/mcp"}`}, wrongResource},
		"a neighbour's resource":  {map[string]string{resourcePath: `{"resource":"$/api/m"}`}, wrongResource},
		"another issuer":          {map[string]string{providerPath: `{"issuer":"https://other.test","token_endpoint":"$/t"}`}, wrongIssuer},
		"a plain token URL":       {map[string]string{providerPath: `{"issuer":"$","token_endpoint":"http://other.test/t"}`}, unsafeURL},
		"a script for a page":     {map[string]string{providerPath: `{"issuer":"$","token_endpoint":"$/t","authorization_endpoint":"javascript://x/%0aalert(1)"}`}, unsafeURL},
		"a silent provider":       {map[string]string{resourcePath: `{"resource":"$","authorization_servers":["$/realm"]}`}, noMetadata},
	} {
		if _, _, err := discoverAt(t, tc.documents); !tc.want.Is(err) {
			t.Errorf("%s: Discover = %v, want %s", name, err, tc.want.Code)
		}
	}
}

func TestHomeAssistantNeedsNoRegistration(t *testing.T) {
	t.Parallel()
	provider, site, err := discoverAt(t, map[string]string{
		providerPath: `{"authorization_endpoint":"/auth/authorize","token_endpoint":"/auth/token","client_id_metadata_document_supported":true}`,
	})
	if err != nil {
		t.Fatal(err)
	}
	for publicURL, want := range map[string]string{
		"http://127.0.0.1:8080": "http://127.0.0.1:8080/",
		"https://bridge.test":   "https://bridge.test/oauth/client.json",
	} {
		client, err := provider.Register(t.Context(), nil, publicURL, nil)
		if err != nil || client.ID != want || client.TokenURL != site+"/auth/token" {
			t.Errorf("Register at %s = %+v, %v; want the id %s", publicURL, client, err, want)
		}
	}
}

func TestASecretIsNotRedirectedToAnotherOrigin(t *testing.T) {
	t.Parallel()
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer elsewhere.Close()
	provider := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	defer provider.Close()

	client := Client{ID: "id", Secret: "secret", TokenURL: provider.URL}
	if _, err := client.Credentials(t.Context(), NewHTTPClient(provider.Client().Transport)); !providerBroken.Is(err) {
		t.Errorf("Credentials = %v, want %s", err, providerBroken.Code)
	}
}

func TestACallbackFromAnotherIssuerIsRefused(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		promised bool
		query    string
	}{{true, "code=c"}, {true, "code=c&iss=https://a.test/"}, {false, "code=c&iss=https://b.test"}} {
		flow := Flow{Client: Client{Issuer: "https://a.test"}, NamesIssuer: tc.promised}
		callback, _ := url.ParseQuery(tc.query)
		if _, err := flow.Finish(t.Context(), nil, callback); !wrongIssuer.Is(err) {
			t.Errorf("Finish(%q) = %v, want %s", tc.query, err, wrongIssuer.Code)
		}
	}
}
