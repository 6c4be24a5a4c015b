package console_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/durationpb"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

// Nothing dials these: the site has no gateway, and its runner only reports.
const (
	agentURL  = "ws://127.0.0.1:1/mcp/?token=first"
	serverURL = "http://127.0.0.1:1/mcp"
	otherURL  = "http://127.0.0.1:2/mcp"
	// untidy is a text that a browser does not post back as it is.
	untidy = "two\r\nlines \n"
)

func bearer(token string) *v1.ServerAuth {
	return &v1.ServerAuth{Method: &v1.ServerAuth_Bearer{Bearer: &v1.BearerAuth{Token: token}}}
}

func httpTools(names ...string) *v1.HttpToolsSource {
	source := &v1.HttpToolsSource{}
	for _, name := range names {
		source.Tools = append(source.Tools, &v1.HttpTool{Name: name, Description: untidy, Path: "/" + name, Body: "{}\n"})
	}
	return source
}

func TestEveryEditFormSendsOnlyWhatChangedWithItsVersion(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	admin, ann, bob := s.firstAdmin(), s.owner("ann@example.com"), s.owner("bob@example.com")
	endpoint := admin.addEndpoint(&v1.Endpoint{Name: "Hall", Url: agentURL, Description: untidy, Options: &v1.EndpointOptions{
		Deadline: durationpb.New(1001e6), SearchTools: true, MaxResultBytes: 4096,
	}})
	mcp := admin.addServer(&v1.Server{
		Name: "Home", Url: serverURL, Description: untidy, Auth: bearer("secret"), Headers: map[string]string{"X-Room": "1"}, Confirm: new(false),
		ToolDefaults: &v1.ToolDefaults{ExcludedTools: []string{"b", "a"}, Resources: true},
	})
	settings := func(server *v1.Server) string { return "/servers/" + admin.addServer(server) + "/settings" }
	binding := "/bindings/" + admin.bind(endpoint, mcp)
	group := admin.addGroup("Toys", mcp)
	oauth := &v1.ServerAuth{Method: &v1.ServerAuth_ClientCredentials{ClientCredentials: &v1.ClientCredentialsAuth{
		ClientId: "id", ClientSecret: "secret", Scopes: []string{"read", "write"},
	}}}

	for _, test := range []struct{ page, control, first, second, mask string }{
		{"/endpoints/" + endpoint + "/settings", "options.list_budget_bytes", "100", "200", "options.list_budget_bytes"},
		{"/servers/" + mcp + "/settings", "timeout", "10", "20", "timeout"},
		{settings(&v1.Server{Name: "OAuth", Url: serverURL, Auth: oauth}), "auth.client_credentials.scopes", "a", "a b", "auth.client_credentials.scopes"},
		{settings(&v1.Server{Name: "API", Url: serverURL, HttpTools: httpTools("a", "b")}), "name", "One", "Two", "name"},
		{settings(&v1.Server{Name: "Command", Stdio: &v1.StdioSource{Command: "true", Args: []string{"-v"}, Env: map[string]string{"A": "1"}}}), "stdio.cwd", "/a", "/b", "stdio.cwd"},
		{settings(&v1.Server{Name: "Document", Url: serverURL, Kind: v1.ServerKind_SERVER_KIND_OPENAPI}), "confirm", "always", "never", "confirm"},
		{settings(&v1.Server{Name: "Dial-in", Kind: v1.ServerKind_SERVER_KIND_DIAL_IN}), "description", "One", "Two", "description"},
		{binding, "confirm", "always", "never", "confirm"},
		{binding + "/shape?tool=light", "name", "lamp", "bulb", "shapes"},
		{group + "/settings", "daily_cap", "10", "20", "daily_cap"},
		{group + "/settings", "description", "One", "Two", "description"},
		{group + "/servers/" + mcp, "confirm", "always", "never", "bindings." + mcp + ".confirm"},
		{group + "/servers/" + mcp + "/shape?tool=light", "name", "torch", "candle", "bindings." + mcp + ".shapes"},
		{"/admin/users/" + ann.user.GetId(), "quota.max_servers", "1", "2", "quota.max_servers"},
		{"/admin/users/" + admin.user.GetId(), "name", "One", "Two", "name"},
		{"/admin/tenants/" + bob.ID, "name", "One", "Two", "name"},
		{"/settings", "name", "Three", "Four", "name"},
	} {
		t.Log(test.page, test.control)
		admin.open(test.page).form("Save").send().shows("Nothing was changed.")
		if mask := s.takeMask(); mask != "" {
			t.Errorf("an untouched form sent %q", mask)
		}

		late := admin.open(test.page).form("Save").set(test.control, test.second)
		admin.open(test.page).form("Save").set(test.control, test.first).send().shows("Saved.")
		if mask := s.takeMask(); mask != test.mask {
			t.Errorf("the form sent %q, want %q", mask, test.mask)
		}
		late.send().refuses("version", "This was changed after you loaded it.")
		late.values.Del("version")
		late.send().refuses("version")
		s.takeMask()
	}
	if got := s.withSecrets(mcp); got.GetAuth().GetBearer().GetToken() != "secret" || got.GetHeaders()["X-Room"] != "1" {
		t.Errorf("the server lost a secret: %v", got)
	}
}

func TestAnEndpointsFormSavesEachKindOfControl(t *testing.T) {
	t.Parallel()
	ann := newSite(t).firstAdmin()
	id := ann.addEndpoint(&v1.Endpoint{Name: "Hall", Url: agentURL, Options: &v1.EndpointOptions{SearchTools: true, MaxResultBytes: 4096}})
	settings := func() *form { return ann.open("/endpoints/" + id + "/settings").form("Save") }

	settings().set("url", "ws://127.0.0.2:1/mcp/?token=second").set("profile", "PROFILE_RELAY").set("options.deadline", "2.5").set("options.max_result_bytes", "").
		toggle("options.search_tools", "on").toggle("options.record_payloads", "on").send().shows("Saved.", "127.0.0.2")
	equal(t, ann.endpoint(id).GetOptions(), &v1.EndpointOptions{Deadline: durationpb.New(2500e6), RecordPayloads: true})
	if profile := ann.endpoint(id).GetProfile(); profile != v1.Profile_PROFILE_RELAY {
		t.Errorf("the profile = %v", profile)
	}

	for name, value := range map[string]string{"options.deadline": "soon", "options.max_result_bytes": "-1", "profile": "PROFILE_NEW", "options.search_tools": "maybe"} {
		settings().set(name, value).send().refuses(name)
	}
	settings().toggle("clear", "url").send().shows("Saved.", "Outlet only")
}

func TestAServersFormEditsRowsAndRemovesSecrets(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	admin := s.firstAdmin()
	id := admin.addServer(&v1.Server{
		Name: "API", Url: serverURL, HttpTools: httpTools("a", "b"), Headers: map[string]string{"X-A": "1", "X-B": "2"},
		Auth: &v1.ServerAuth{Method: &v1.ServerAuth_ClientCredentials{ClientCredentials: &v1.ClientCredentialsAuth{
			ClientId: "id", ClientSecret: "secret", TokenUrl: serverURL + "/token",
		}}},
	})
	settings := func() *form { return admin.open("/servers/" + id + "/settings").form("Save") }
	removeFirstRow := func(f *form, path string) *form {
		for name, column := range f.values {
			if strings.HasPrefix(name, path+".") {
				f.values[name] = column[1:]
			}
		}
		return f
	}

	removeFirstRow(removeFirstRow(settings(), "http_tools.tools"), "headers").toggle("clear", "auth.client_credentials.token_url").send().shows("Saved.")
	got := s.withSecrets(id)
	equal(t, &v1.Server{Headers: got.GetHeaders(), HttpTools: got.GetHttpTools()}, &v1.Server{Headers: map[string]string{"X-B": "2"}, HttpTools: httpTools("b")})
	if client := got.GetAuth().GetClientCredentials(); client.GetTokenUrl() != "" {
		t.Errorf("the client = %v, want no token URL", client)
	}

	settings().set("headers.key", "X-B", "X-B").set("headers.value", "", "3").send().refuses("headers.X-B", "Two rows have this name.")
	basic := removeFirstRow(settings(), "headers").set("auth", "basic")
	basic.values.Set("auth.basic.username", " ann ") // the script enables these controls
	basic.values.Set("auth.basic.password", " pass ")
	basic.send().shows("Saved.")
	got = s.withSecrets(id)
	equal(t, &v1.Server{Headers: got.GetHeaders(), Auth: got.GetAuth()},
		&v1.Server{Auth: &v1.ServerAuth{Method: &v1.ServerAuth_Basic{Basic: &v1.BasicAuth{Username: "ann", Password: " pass "}}}})

	settings().set("auth", "").send().shows("Saved.")
	if auth := admin.server(id).GetAuth(); auth != nil {
		t.Errorf("the authentication = %v, want none", auth)
	}
}

func TestASaveThatNeedsASecretAsksAtItsField(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	admin := s.firstAdmin()
	id := admin.addServer(&v1.Server{Name: "Home", Url: serverURL, Auth: bearer("old"), Headers: map[string]string{"X-Kye": "old"}})
	settings := func() *form { return admin.open("/servers/" + id + "/settings").form("Save") }

	renamed := settings().set("headers.key", "X-Key")
	renamed.send().refuses("headers", "Extra headers")
	renamed.set("headers.value", "new").send().shows("Saved.")

	moved := settings().set("url", otherURL)
	moved.send().refuses("headers.X-Key", "Extra headers")
	moved.set("headers.value", "newer").send().refuses("auth.bearer.token", "Token")
	moved.set("auth.bearer.token", "new").send().shows("Saved.")
	got := s.withSecrets(id)
	equal(t, &v1.Server{Url: got.GetUrl(), Auth: got.GetAuth(), Headers: got.GetHeaders()},
		&v1.Server{Url: otherURL, Auth: bearer("new"), Headers: map[string]string{"X-Key": "newer"}})
}

func TestAnErrorNamesItsFieldAsTheFormDoes(t *testing.T) {
	t.Parallel()
	admin := newSite(t).firstAdmin()
	endpoint := "/endpoints/" + admin.addEndpoint(&v1.Endpoint{Name: "Hall"}) + "/settings"
	server := "/servers/" + admin.addServer(&v1.Server{Name: "Home", Url: serverURL, Auth: bearer("old")}) + "/settings"
	for language, save := range map[string]string{"en": "Save", "zh-CN": "保存"} {
		admin.language = language
		for _, test := range [][3]string{
			{endpoint, "name", ""}, {endpoint, "options.deadline", "999"}, {endpoint, "options.max_result_bytes", "1"},
			{server, "description", strings.Repeat("x", 5000)}, {server, "timeout", "99999"}, {server, "auth.bearer.token", "a\x01b"},
			{"/admin/users/" + admin.user.GetId(), "name", strings.Repeat("x", 500)}, {"/settings", "name", strings.Repeat("x", 500)},
		} {
			form := admin.open(test[0]).form(save).set(test[1], test[2])
			label := textOf(form.control(test[1], "").Parent.FirstChild)
			label = strings.TrimSpace(strings.FieldsFunc(label, func(r rune) bool { return r == '(' || r == '（' })[0])
			form.send().refuses(test[1], label)
		}
	}
}

func TestAColleagueRenamesAnAdminsServersButCannotRedirectThem(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	admin := s.firstAdmin()
	bob := s.visitor(s.AddMember(t, admin.Tenant, "bob@example.com", v1.Role_ROLE_EDITOR))
	var form *form
	for i, server := range []*v1.Server{
		{Name: "Shell", Stdio: &v1.StdioSource{Command: "true", Args: []string{"-v"}, Env: map[string]string{"ROOM": "1"}}},
		{Name: "Home", Enabled: new(false), Url: serverURL, Pool: "home", Headers: map[string]string{"X-Room": "1"}},
		{Name: "API", Url: serverURL, HttpTools: httpTools("a")},
	} {
		page, name := "/servers/"+admin.addServer(server)+"/settings", fmt.Sprint("Renamed ", i)
		bob.open(page).shows("an admin may").form("Save").set("name", name).send().shows("Saved.", name)
		form = bob.open(page).form("Save")
	}
	form.set("url", otherURL).send().shows("Only an admin may change its addresses")
}

func TestTestFirstSavesNothing(t *testing.T) {
	t.Parallel()
	admin := newSite(t).firstAdmin()
	admin.open("/servers/new/mcp").form("Test first").set("name", "Home").set("url", serverURL).send().shows("It works, and has 2 tools.")
	id := admin.addServer(&v1.Server{Name: "Home", Url: serverURL})
	admin.open("/servers/"+id+"/settings").form("Test first").set("name", "Other").send().shows("It works")
	if servers := must(admin.ListServers(t.Context(), &v1.ListServersRequest{})).in(t).GetServers(); len(servers) != 1 || servers[0].GetName() != "Home" {
		t.Errorf("the servers = %v", servers)
	}
}

func TestANewDialInURLIsAskedForOnceAProgramHasConnected(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	ann := s.owner("ann@example.com")
	id := ann.addServer(&v1.Server{Name: "Workshop", Kind: v1.ServerKind_SERVER_KIND_DIAL_IN, Enabled: new(false)})
	form := ann.open("/servers/" + id + "/dial-in").form("Make a URL")
	form.send().shows("token=")
	token := func() (digest []byte) {
		must(0, s.DB.QueryRow(t.Context(), "SELECT digest FROM dial_in_tokens").Scan(&digest)).in(t)
		return digest
	}
	first := token()

	must(ann.UpdateServer(t.Context(), &v1.UpdateServerRequest{Server: &v1.Server{Id: id, Enabled: new(true)}})).in(t)
	must(ann.SyncServer(t.Context(), &v1.SyncServerRequest{Id: id})).in(t)
	form.send().shows("A new URL cuts it off", "Replace the URL")
	if !slices.Equal(token(), first) {
		t.Error("the URL was replaced before the answer")
	}
	form.values.Set("confirmed", "")
	form.send().shows("token=")
	if slices.Equal(token(), first) {
		t.Error("the URL was not replaced")
	}
}

func TestALateSharingFormLeavesTheOfferAsItIs(t *testing.T) {
	t.Parallel()
	ann := newSite(t).owner("ann@example.com")
	id := ann.addServer(&v1.Server{Name: "Home", Url: "https://example.com/mcp", Auth: bearer("mine")})
	offer := func(sharing v1.CredentialSharing) *form {
		return ann.open("/servers/"+id+"/sharing").form("Offer it for publishing").set("sharing", sharing.String())
	}
	late := offer(v1.CredentialSharing_CREDENTIAL_SHARING_SHARED)
	offer(v1.CredentialSharing_CREDENTIAL_SHARING_PER_SUBSCRIBER).send().shows("Saved.")
	late.send().shows("This was changed after you loaded it.")
	equal(t, ann.server(id).GetPublication(), &v1.Publication{Offered: true, Sharing: v1.CredentialSharing_CREDENTIAL_SHARING_PER_SUBSCRIBER})
}

func TestASubscriberCanGiveWhatAListingNowAsksFor(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	admin, ann := s.firstAdmin(), s.owner("ann@example.com")
	listing := admin.addServer(&v1.Server{Name: "Home", Url: serverURL, Auth: bearer("the admin's")})
	publish := func(sharing v1.CredentialSharing) {
		must(admin.PublishServer(t.Context(), &v1.PublishServerRequest{ServerId: listing, Sharing: sharing})).in(t)
	}
	publish(v1.CredentialSharing_CREDENTIAL_SHARING_SHARED)
	page := ann.open("/market/" + listing).form("Subscribe").send().address
	publish(v1.CredentialSharing_CREDENTIAL_SHARING_PER_SUBSCRIBER)

	ann.open(page+"/settings").form("Save").set("auth.bearer.token", "anns").send().shows("Saved.")
	ann.open(page+"/settings").form("Save").set("name", "Mine").send().shows("Saved.")
	equal(t, s.withSecrets(strings.TrimPrefix(page, "/servers/")).GetAuth(), bearer("anns"))
}

func TestALiveUpdateLeavesTheNoticeForThePageThatFollows(t *testing.T) {
	t.Parallel()
	ann := newSite(t).owner("ann@example.com")
	form := ann.open("/settings").form("Save").set("theme", "dark")
	ann.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	ann.request(http.MethodPost, form.action, form.values)
	ann.request(http.MethodGet, "/settings", nil, "Console-Live")
	ann.open("/settings").shows("Saved.")
}

func TestAUsersPageNeverUndoesAnotherAdminsChange(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	admin, id := s.firstAdmin(), s.owner("ann@example.com").user.GetId()
	page := "/admin/users/" + id
	late := admin.open(page).form("Save").set("name", "Ann")
	admin.open(page).form("Make a recovery link").send().shows("/welcome?token=")
	admin.open(page).form("Save").toggle("disabled", "on").send().shows("Saved.")
	late.send().refuses("version")

	admin.open(page).form("Save").set("name", "Ann").send().shows("Saved.")
	if saved := must(v1.NewUserServiceClient(admin.Conn).GetUser(t.Context(), &v1.GetUserRequest{Id: id})).in(t); saved.GetName() != "Ann" || !saved.GetDisabled() {
		t.Errorf("the user = %v, want the new name, and still disabled", saved)
	}
}
