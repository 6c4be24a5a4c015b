package console

import (
	"strings"
	"testing"

	"queqiao/e2e/harness"
)

func TestASecondUserSubscribesInTheMarketplace(t *testing.T) {
	t.Parallel()
	w := newWorld(t, harness.Options{})
	serverURL := harness.ServeHTTP(t, requireBearer(harness.MCPHandler(homeServer()), func(token string) bool {
		return token == "publishers-token" || token == "subscribers-token"
	}))
	admin, guest := w.ownerAt(t, desk), newBrowser(t, w.URL, phone)

	admin.open("/servers/new/mcp")
	admin.fill("MCP URL", serverURL)
	admin.fill("Name", "Home")
	admin.fill("Authentication", "Bearer token")
	admin.fill("Token", "publishers-token")
	admin.click("Add")
	admin.see("Healthy")
	admin.click("Sharing")
	admin.fill("Credentials", "Subscribers bring their own credentials")
	admin.click("Publish")
	admin.see("Published, with 0 subscribers")
	admin.click("Admin")
	admin.click("Invite someone")
	admin.fill("Email", "guest@example.com")
	admin.click("Make an invitation link")

	guest.open(admin.secret())
	guest.fill("New password", harness.Password)
	guest.click("Continue")
	guest.click("Marketplace")
	guest.click("Home")
	guest.see("3 tools", "unlock_door")
	listing := evaluate[string](guest, `document.documentElement.outerHTML`)
	for _, private := range []string{"publishers-token", strings.TrimPrefix(serverURL, "http://"), ownerEmail} {
		if strings.Contains(listing, private) {
			t.Errorf("the listing shows %q", private)
		}
	}
	guest.fill("Token", "subscribers-token")
	guest.click("Subscribe")
	guest.see("Healthy", "Subscription")
	guest.click("Settings")
	guest.fill("Name", "Their home")
	guest.click("Save")
	guest.see("Their home", "Saved.")
	guest.click("Try")
	guest.click("Call the tool")
	guest.see("Answered in", "unlock_door {}")

	admin.click("All servers")
	admin.see("1 subscriber")
	admin.click("Unpublish")
	admin.see("Its subscribers’ calls stop at once")
	admin.click("Unpublish")
	admin.see("Unpublished.")
	guest.click("Call the tool")
	guest.see("was unpublished")

	admin.click("Users")
	admin.click("guest@example.com")
	admin.fill("Server quota", "1")
	admin.click("Save")
	admin.see("Saved.")
	admin.click("Audit log")
	admin.see("Unpublished a server Home", "Changed a user: server quota 100 → 1 guest@example.com")
	guest.open("/servers/new/dial-in")
	guest.see("as many servers as its quota allows (1)")
	guest.open("/admin/users")
	guest.see("That did not work")
}

func TestANewcomerSignsUpOffersAServerAndIsDeleted(t *testing.T) {
	t.Parallel()
	w := newWorld(t, harness.Options{Args: []string{"--open-sign-up", "--allow-range", "127.0.0.1/32"}})
	admin, maker := w.ownerAt(t, desk), newBrowser(t, w.URL, phone)

	maker.open("/")
	maker.click("Create an account")
	maker.see("I already have an account")
	maker.fill("Email", "maker@example.com")
	maker.fill("New password", harness.Password)
	maker.click("Create an account")
	maker.see("Give your agent its first tool")
	maker.open("/servers/new/mcp")
	maker.fill("MCP URL", harness.ServeHTTP(t, harness.MCPHandler(homeServer())))
	maker.fill("Name", "Home")
	maker.click("Add")
	maker.see("Healthy")
	maker.click("Sharing")
	maker.fill("Credentials", "Subscribers use mine, or none are needed")
	maker.click("Offer it for publishing")
	maker.see("It appears once an admin publishes it")

	admin.open("/admin/servers")
	admin.click("Publish")
	admin.see("Unpublish")
	maker.click("Marketplace")
	maker.see("Home", "3 tools")

	// A disabled server is still published, though no longer listed.
	maker.open("/servers")
	maker.click("Home")
	maker.see("Last synced") // or the click would find the account's settings
	maker.click("Settings")
	maker.click("Disable")
	maker.see("Disabled")
	admin.click("Unpublish")
	admin.see("Its subscribers’ calls stop at once")
	admin.click("Unpublish")
	admin.see("Unpublished.")

	admin.click("Users")
	admin.click("maker@example.com")
	admin.click("Delete this user")
	admin.see("Their own has 0 endpoints and 1 server.")
	admin.click("Delete")
	if shown := admin.see("User deleted."); strings.Contains(shown, "maker@") {
		t.Errorf("the user is still listed:\n%s", shown)
	}
	maker.open("/servers")
	maker.see("Lost your password?")
}
