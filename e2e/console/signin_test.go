package console

import (
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"queqiao/e2e/harness"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

// requireBearer lets through only the requests whose Authorization header accept likes.
func requireBearer(next http.Handler, accept func(token string) bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !accept(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")) {
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer scope="tools", resource_metadata="http://%s/metadata"`, r.Host))
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// consent answers oidc-provider's own consent page.
func (b *browser) consent() {
	b.see("Authorize")
	b.click("Continue")
}

// TestSigningInAtOtherSites uses npm's oidc-provider both to sign in to Queqiao and to authorise a server.
func TestSigningInAtOtherSites(t *testing.T) {
	t.Parallel()
	address, provider := harness.FreeAddress(t), harness.FreeAddress(t)
	harness.Start(t, exec.Command(harness.Node(t), "../accounts/provider.mjs", provider, "http://"+address+"/oidc/callback"))
	w := newWorld(t, harness.Options{Args: []string{
		"--listen", address, "--allow-range", "127.0.0.1/32", "--oidc-issuer", "http://" + provider, "--oidc-name", "Makers",
		"--oidc-client-id", "queqiao", "--oidc-client-secret", "the secret of queqiao",
	}})
	guarded := http.NewServeMux()
	guarded.Handle("/mcp", requireBearer(harness.MCPHandler(homeServer()), func(token string) bool { return token != "" }))
	guarded.HandleFunc("/metadata", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"resource":"http://%s/mcp","authorization_servers":["http://%s"]}`, r.Host, provider)
	})
	invitation := must(v1.NewUserServiceClient(w.Operator).InviteUser(w.ctx, &v1.InviteUserRequest{Email: "shared@example.com"})).in(t)
	harness.WaitListening(t, provider)
	b := newBrowser(t, w.URL, desk)

	b.open(invitation.GetUrl())
	b.click("Sign in with Makers")
	b.waitFor(`document.forms[0].login.value = document.forms[0].password.value = "maker"`)
	b.click("Sign-in")
	b.consent()
	b.see("Give your agent its first tool")

	b.open("/servers/new/mcp")
	b.fill("MCP URL", harness.ServeHTTP(t, guarded)+"/mcp")
	b.fill("Name", "Guarded")
	b.fill("Authentication", "Sign in with OAuth")
	b.click("Add")
	b.see("Sign-in needed")
	b.click("Sign in to this server")
	b.consent()
	b.see("Healthy", "unlock_door")

	b.click("Try")
	b.click("Call the tool")
	b.see("Answered in", "unlock_door {}")
}

func TestAPasswordAndClientCredentialsReachTheServer(t *testing.T) {
	t.Parallel()
	w := newWorld(t, harness.Options{})
	api := harness.ServeHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		if r.URL.Path == "/token" {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"token_type":"Bearer","access_token":"%s.%s.%s"}`, user, password, strings.ReplaceAll(r.FormValue("scope"), " ", "."))
		} else if user == "ann" && password == " open sesame" || r.Header.Get("Authorization") == "Bearer robot.hush.read.write" {
			fmt.Fprint(w, "let in by ", strings.Fields(r.Header.Get("Authorization"))[0])
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	b := w.ownerAt(t, desk)
	call := func(want string) {
		t.Helper()
		b.click("Try")
		b.click("Call the tool")
		b.see(want)
	}

	b.open("/servers/new/http")
	b.fill("Base URL", api)
	b.fill("Name", "Rooms")
	b.fill("Tool name", "rooms")
	b.fill("Authentication", "User name and password")
	b.fill("User name", "ann")
	b.fill("Password", " open sesame")
	b.click("Add")
	call("let in by Basic")

	b.click("Rooms")
	b.see("Last synced")
	b.click("Settings")
	b.fill("Authentication", "OAuth client credentials")
	b.fill("Client id", "robot")
	b.fill("Client secret", "hush")
	b.fill("Token URL", api+"/token")
	b.fill("Scopes (separated by spaces)", "read write")
	b.click("Save")
	b.see("Saved.", "Healthy")
	call("let in by Bearer")
}
