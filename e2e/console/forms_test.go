package console

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"
	"golang.org/x/text/encoding/unicode"

	"queqiao/e2e/harness"
	"queqiao/internal/channeltest"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

func TestEachWayToAddAServer(t *testing.T) {
	t.Parallel()
	w := newWorld(t, harness.Options{})
	api := harness.ServeHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"data":"%s %s key=%s"}`, r.Method, r.URL.Path, r.Header.Get("X-Key"))
	}))
	b := w.ownerAt(t, desk)

	document := filepath.Join(t.TempDir(), "api.yaml")
	asWindowsSavesIt := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	must(0, os.WriteFile(document, must(asWindowsSavesIt.Bytes([]byte("openapi: 3.0.0\ninfo: {title: Plants, version: '1'}\npaths:\n  /plants:\n"+
		"    get: {operationId: list_plants, responses: {'200': {description: OK}}}\n"))).in(t), 0o600)).in(t)
	b.open("/servers/new/openapi")
	b.do(chromedp.SetUploadFiles(chromedp.CSS("[type=file]"), []string{document}))
	b.fill("Base URL", api)
	b.fill("Name", "Plants")
	b.click("More options")
	b.click("Add a header")
	b.fill("Name", "X-Key")
	b.fill("Value", "fern")
	b.click("Add")
	b.click("Try")
	b.click("Call the tool")
	b.see("GET /plants key=fern")
	b.click("Plants")
	b.see("Last synced")
	b.click("Settings")
	b.click("Remove the stored “Base URL”")
	b.click("Test first")
	b.waitFor(`document.querySelector("#answer .note.bad")`) // the document names no host

	b.open("/servers/new/command")
	b.fill("Program", harness.Node(t))
	b.fill("Arguments (one a line)", harness.NodeFile(t, "@modelcontextprotocol/server-everything/dist/index.js")+"\nstdio\n")
	b.fill("Working directory (optional)", filepath.Join(t.TempDir(), "missing"))
	b.fill("Name", "Everything")
	b.click("Add")
	b.see("Failing", "Last tried")
	b.click("Settings")
	b.click("Remove the stored “Working directory”")
	b.click("Save")
	b.see("Healthy", "get-sum", "Resource")

	b.open("/servers/new/http")
	b.fill("Base URL", api)
	b.fill("Name", "Rooms")
	b.fill("Authentication", "API key in a header")
	b.fill("API key", "sesame")
	b.fill("Header", "X-Key")
	b.fill("Tool name", "all_rooms")
	b.click("Add a tool")
	b.fill("Tool name", "one_room")
	b.fill("Path and query", "/rooms/{room")
	b.fill("Arguments", roomSchema)
	b.click("Add")
	b.waitFor(`document.activeElement.matches("[aria-invalid]") && document.activeElement.value === "/rooms/{room"`)
	b.fill("Path and query", "/rooms/{room}")
	b.fill("Result field (optional)", "data")
	b.click("Add")
	b.see("all_rooms", "one_room")
	b.click("Settings")
	if b.read("API key") != "" || b.read("Base URL") != "" {
		t.Error("the form shows a stored secret")
	}
	b.fill("Path and query", "/v2/rooms/{room}")
	b.click("Save")
	b.see("Saved.", "Healthy")
	b.click("Try")
	b.fill("room (required)", "hall")
	b.click("Call the tool")
	b.see("GET /v2/rooms/hall key=sesame")

	b.open("/templates")
	b.click("Godot debug bridge")
	b.fill("Address", api)
	b.click("Add")
	b.see("get_scene_tree")

	b.open("/import")
	b.fill("Config file", fmt.Sprintf(`{"mcpServers": {"pasted": {"url": %q}}}`, harness.ServeHTTP(t, harness.MCPHandler(homeServer()))))
	b.click("Preview")
	b.see("pasted", "Add these")
	if found := must(v1.NewServerServiceClient(w.Operator).ListServers(w.ctx, &v1.ListServersRequest{Search: "pasted"})).in(t); len(found.GetServers()) > 0 {
		t.Error("the preview added the server")
	}
	b.click("Add these")
	b.see("Healthy", "set_light")
	b.open("/import")
	b.fill("Config file", `{"mcpServers": {"pasted": {"url": "http://127.0.0.1:1/mcp"}}}`)
	b.click("Preview")
	b.see("differs in: URL", "Nothing is added")

	// This Queqiao dials in to itself, offering the pasted server.
	b.open("/servers/new/dial-in")
	b.fill("Name", "From home")
	b.click("Add")
	b.click("Make a URL")
	w.bind(w.addEndpoint(&v1.Endpoint{Name: "Outward", Url: b.secret()}), harness.WaitForServer(t, w.Operator, "pasted", "").GetId())
	b.see("Healthy", "it is not shown again")
	b.click("Make a URL")
	b.see("A new URL cuts it off")
	b.click("Replace the URL")
	b.see("Here is the dial-in URL.")
	b.click("Revoke")
	b.see("Revoke the dial-in URL?")
	b.click("Revoke")
	b.see("URL revoked.")
	b.open("/endpoints")
	b.see("Outward", "Token refused")
}

func TestAPastedSwitchLeavesItsToolUnticked(t *testing.T) {
	t.Parallel()
	w := newWorld(t, harness.Options{})
	agent, endpointID := w.addAgent("Kitchen")
	b := w.ownerAt(t, desk)
	b.open("/import")
	b.fill("Config file", fmt.Sprintf("[mcp_servers.home]\nurl = %q\nrequired = true\ndisabled_tools = ['unlock_door', 'set_alarm']",
		harness.ServeHTTP(t, harness.MCPHandler(homeServer()))))
	b.click("Preview")
	b.see("does not read", "required")
	b.click("Add these")
	b.see("Healthy", "does not have: set_alarm")

	serverID := must(v1.NewServerServiceClient(w.Operator).ListServers(w.ctx, &v1.ListServersRequest{Search: "home"})).in(t).GetServers()[0].GetId()
	b.open("/bindings/new?endpoint=" + endpointID + "&server=" + serverID)
	b.see("Ticked: 2", "Off by default")
	b.click("Bind")
	expectTools(t, agent, "set_light", "room_temperature")

	b.open("/servers/" + serverID + "/settings")
	b.fill("Tools that are off (one a line)", "unlock_door\nset_light ")
	b.click("Save")
	expectTools(t, agent, "room_temperature")
}

func TestShapingAndOptionsReachTheAgent(t *testing.T) {
	t.Parallel()
	w := newWorld(t, harness.Options{})
	agent, id := w.addAgent("Living room")
	other, _ := w.addAgent("Kitchen")
	server := w.addMCP("Home", homeServer())
	binding := w.bind(id, server)
	b := w.ownerAt(t, desk)

	b.open("/bindings/" + binding + "/shape?tool=set_light")
	b.fill("Name", "lamp")
	b.fill("room", "study")
	b.click("Favourite")
	b.click("Save")
	b.see("→ lamp", "Pinned arguments")
	harness.ExpectCall(t, agent, "lamp", `{"room":"hall"}`, `{"room":"study"}`)

	b.click("Apply to other endpoints")
	b.click("Kitchen")
	b.click("Apply")
	b.see("Applied to 1 endpoint.")
	expectTools(t, other, "lamp", "room_temperature", "unlock_door")

	b.open("/endpoints/" + id + "/settings")
	b.click("Tool search")
	b.click("Record arguments and results")
	b.click("Save")
	expectTools(t, agent, "lamp", "queqiao_find", "queqiao_call")
	harness.ExpectCall(t, agent, "lamp", `{"level":42}`, "42")
	b.see("Saved.")
	b.open("/calls")
	b.waitFor(`document.querySelector("#history details pre").textContent.includes('"level": 42')`)

	b.open("/servers/" + server + "/settings")
	b.click("Delete this server")
	b.see("2 endpoints lose its tools at once.")
	b.click("Delete")
	expectTools(t, other)
}

func TestKeysAlertsAndPassword(t *testing.T) {
	t.Parallel()
	w := newWorld(t, harness.Options{})
	b := w.ownerAt(t, phone)

	b.open("/settings/keys")
	b.fill("Name", "laptop")
	b.click("Create key")
	accounts := v1.NewAccountServiceClient(harness.Dial(t, w.GRPCAddress, b.secret()))
	must(accounts.GetMe(w.ctx, &v1.GetMeRequest{})).in(t)
	b.click("Revoke")
	b.see("Revoke the key “laptop”?")
	b.click("Revoke")
	b.see("Key revoked.")
	if _, err := accounts.GetMe(w.ctx, &v1.GetMeRequest{}); err == nil {
		t.Error("the revoked key works")
	}

	editor := w.addEndpoint(&v1.Endpoint{Name: "Editor"})
	b.open("/endpoints/" + editor + "/outlet")
	b.click("Make a key for this outlet")
	if _, err := v1.NewAccountServiceClient(harness.Dial(t, w.GRPCAddress, b.secret())).GetMe(w.ctx, &v1.GetMeRequest{}); err == nil {
		t.Error("an outlet's key opens the API")
	}
	b.open("/settings/keys")
	b.see("Editor", "Outlet only")

	b.click("Alerts")
	b.see("Add a channel") // the page before it has a Name too
	b.see("Add a channel")
	b.fill("Name", "Program")
	b.fill("URL", harness.ServeHTTP(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})))
	b.click("Add the channel")
	b.see("Alerts are signed with this secret", "Nothing sent yet")

	robot := channeltest.Start(t, v1.ChannelKind_CHANNEL_KIND_FEISHU)
	b.open("/settings/alerts")
	b.fill("Name", "Robot")
	b.fill("URL", robot.URL)
	b.click("Add the channel")
	b.click("Send a test alert")
	b.see("Feishu refused the message (19021")
	b.fill("Secret (optional)", robot.Secret)
	b.click("Save")
	b.see("Saved")
	b.click("Send a test alert")
	b.see("The test alert was delivered.")

	b.open("/settings")
	b.fill("Current password", "not this one")
	b.fill("New password", "another good password")
	b.click("Change password")
	b.waitFor(`document.activeElement.matches("[name=old_password][aria-invalid]")`)
	b.fill("Current password", harness.Password)
	b.click("Change password")
	b.see("Password changed.")
}

func TestAFormAsksForASecretAtItsFieldAndKeepsWhatWasTyped(t *testing.T) {
	t.Parallel()
	w := newWorld(t, harness.Options{})
	id := w.addServer(&v1.Server{
		Name: "Home", Url: harness.ServeHTTP(t, harness.MCPHandler(homeServer())), Headers: map[string]string{"X-A": "1", "X-Kye": "2"},
		Auth: &v1.ServerAuth{Method: &v1.ServerAuth_Bearer{Bearer: &v1.BearerAuth{Token: "old"}}},
	})
	b := w.ownerAt(t, phone)
	// answer saves, and types into the control that the form then points at: a header's value, or the one with that name.
	answer := func(want string) {
		t.Helper()
		b.click("Save")
		b.waitFor(fmt.Sprintf(`document.activeElement.matches("[aria-invalid]") && (document.activeElement.previousElementSibling.value ?? document.activeElement.name) === %q`, want))
		evaluate[string](b, `document.activeElement.value = "new"`)
	}

	b.open("/servers/" + id + "/settings")
	b.fill("Description", "Typed once")
	b.fill("Name", "X-Key") // of the last header
	answer("X-Key")
	b.fill("MCP URL", harness.ServeHTTP(t, harness.MCPHandler(homeServer())))
	answer("X-A")
	answer("auth.bearer.token")
	b.click("Save")
	b.see("Saved.", "Typed once", "Healthy")
}
