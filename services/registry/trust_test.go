package registry_test

import (
	"testing"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/rpc"
	"queqiao/services/registry/registrytest"
)

func editServer(t *testing.T, by *registrytest.Tenant, id string, change *v1.Server) result[*v1.Server] {
	change.Id = id
	return try(by.UpdateServer(t.Context(), &v1.UpdateServerRequest{Server: change}))
}

func clientCredentials(tokenURL string) *v1.ServerAuth {
	return &v1.ServerAuth{Method: &v1.ServerAuth_ClientCredentials{
		ClientCredentials: &v1.ClientCredentialsAuth{ClientId: "id", ClientSecret: "secret", TokenUrl: tokenURL},
	}}
}

func TestAMemberOfATrustedTenantAddsNothingTrusted(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	operator, ctx := r.Operator(t), t.Context()
	member := r.AddMember(t, operator, "member@example.com", ownerRole)
	trusted := func(id string) bool {
		trusted := specOf(t, r, id).ok(t).GetTrusted()
		same(t, "the mark", try(member.GetServer(ctx, &v1.GetServerRequest{Id: id})).ok(t).GetPublicOnly(), !trusted)
		return trusted
	}
	importOne := func(server *v1.Server) *v1.ConfigEntry {
		source := &v1.ImportConfigRequest_Config{Config: &v1.Config{Servers: []*v1.ConfigServer{{Server: server}}}}
		return try(member.ImportConfig(ctx, &v1.ImportConfigRequest{Source: source})).ok(t).GetEntries()[0]
	}

	for code, server := range map[string]*v1.Server{
		"stdio_for_admins": {Name: "shell", Stdio: &v1.StdioSource{Command: "true"}},
		"pool_for_admins":  {Name: "home", Url: "https://home.test", Pool: "home"},
	} {
		try(member.CreateServer(ctx, &v1.CreateServerRequest{Server: server})).fails(t, code)
		try(member.TestServer(ctx, &v1.TestServerRequest{Server: server})).fails(t, code)
		report := importOne(server)
		same(t, "why an import skips it", report.GetCause().GetCode(), code)
	}

	added := addServer(t, member, &v1.Server{Name: "added", Url: "https://added.test", Auth: clientCredentials("https://token.test")}).GetId()
	imported := importOne(remote("imported"))
	same(t, "trust in an added server", trusted(added), false)
	same(t, "trust in an imported server", trusted(imported.GetId()), false)

	editServer(t, operator, added, &v1.Server{Name: "renamed", Headers: map[string]string{"X-Room": "1"}}).ok(t)
	same(t, "trust after an admin's edit", trusted(added), false)
	editServer(t, operator, added, &v1.Server{Url: "https://added.test/mcp"}).ok(t)
	same(t, "trust while the member's token URL remains", trusted(added), false)
	editServer(t, operator, added, &v1.Server{Url: "https://added.test/v2", Auth: clientCredentials("https://token.test/v2")}).ok(t)
	same(t, "trust once an admin has given every address", trusted(added), true)
}

func TestAMemberCannotRedirectAnAdminsServer(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	operator := r.Operator(t)
	member := r.AddMember(t, operator, "member@example.com", editorRole)
	command := addServer(t, operator, &v1.Server{Name: "shell", Stdio: &v1.StdioSource{Command: "true"}}).GetId()
	web, lamps := addServer(t, operator, remote("notes")).GetId(), addServer(t, operator, handDefined("key")).GetId()
	dialIn := addServer(t, operator, &v1.Server{Name: "workshop", Kind: v1.ServerKind_SERVER_KIND_DIAL_IN}).GetId()

	for name, edit := range map[string]struct {
		id, code string
		change   *v1.Server
	}{
		"command":   {command, "stdio_for_admins", &v1.Server{Stdio: &v1.StdioSource{Command: "false"}}},
		"arguments": {command, "stdio_for_admins", &v1.Server{Stdio: &v1.StdioSource{Args: []string{"-v"}}}},
		"variables": {command, "stdio_for_admins", &v1.Server{Stdio: &v1.StdioSource{Env: map[string]string{"PATH": "."}}}},
		"directory": {command, "stdio_for_admins", &v1.Server{Stdio: &v1.StdioSource{Cwd: "/"}}},
		"pool":      {web, "pool_for_admins", &v1.Server{Pool: "home"}},
		"host":      {web, "route_for_admins", &v1.Server{Url: "https://other.test/mcp"}},
		"path":      {web, "route_for_admins", &v1.Server{Url: "https://notes.test/other"}},
		"header":    {web, "route_for_admins", &v1.Server{Headers: map[string]string{"X-Forwarded-Host": "other.test"}}},
		"token URL": {web, "route_for_admins", &v1.Server{Auth: clientCredentials("https://token.test")}},
		"document":  {web, "route_for_admins", &v1.Server{Kind: v1.ServerKind_SERVER_KIND_OPENAPI}},
		"requests":  {lamps, "route_for_admins", &v1.Server{HttpTools: handDefined("other").GetHttpTools()}},
		"kind":      {dialIn, "route_for_admins", &v1.Server{Kind: v1.ServerKind_SERVER_KIND_HTTP, Url: "https://other.test"}},
	} {
		t.Run(name, func(t *testing.T) {
			editServer(t, member, edit.id, edit.change).fails(t, edit.code)
			try(member.TestServer(t.Context(), &v1.TestServerRequest{Server: edit.change})).fails(t, edit.code)
		})
	}

	editServer(t, member, command, &v1.Server{Name: "renamed"}).ok(t)
	editServer(t, member, web, &v1.Server{Auth: bearer("renewed")}).ok(t)
	same(t, "trust after a new token", specOf(t, r, web).ok(t).GetTrusted(), true)
}

func TestAMembersEndpointsAndWebhookReachPublicAddressesOnly(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	operator := r.Operator(t)
	member := r.AddMember(t, operator, "member@example.com", editorRole)
	admins, members := addEndpoint(t, operator, "kitchen", agentURL(1, "a")).GetId(), addEndpoint(t, member, "study", agentURL(2, "a")).GetId()
	gateway := watchRoutes(t, r)
	trustedAt := func(by *registrytest.Tenant, id, url string) bool {
		try(by.UpdateEndpoint(t.Context(), &v1.UpdateEndpointRequest{Endpoint: &v1.Endpoint{Id: id, Url: url}})).ok(t)
		gateway.until(func() bool { return gateway.routes[id].GetUrl() == url })
		return gateway.routes[id].GetTrusted()
	}
	same(t, "a member's endpoint", trustedAt(member, members, agentURL(2, "b")), false)
	same(t, "an admin's, with a member's new token", trustedAt(member, admins, agentURL(1, "b")), true)
	same(t, "an admin's, at another port", trustedAt(member, admins, "wss://xiaozhi.test:8443/mcp/?token=t"), false)
	same(t, "a member's, with an admin's URL", trustedAt(operator, members, agentURL(2, "c")), true)

	hook := newReceiver(t) // on loopback
	failure := func(by *registrytest.Tenant, url string) string {
		setWebhook(t, by, &v1.Webhook{Url: url}).ok(t)
		return try(v1.NewAlertServiceClient(member.Conn).TestWebhook(t.Context(), &v1.TestWebhookRequest{})).ok(t).GetLastFailure().GetCode()
	}
	same(t, "a member's webhook", failure(member, hook.url), "private_address")
	same(t, "an admin's", failure(operator, hook.url), "")
	same(t, "an admin's, with a member's new secret", failure(member, hook.url), "")
	same(t, "an admin's, with a member's new path", failure(member, hook.url+"/other"), "private_address")
}

func TestInvitingAnAdminBringsNoTrust(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	admin, ann := addOwner(t, r), addUser(t, r, "ann@example.com", false)
	bob := ann.addColleague(t, r, "bob@example.com", editorRole)
	add := func(by *person, name string) string {
		return try(v1.NewServerServiceClient(by.conn).CreateServer(t.Context(), &v1.CreateServerRequest{Server: remote(name)})).ok(t).GetId()
	}
	anns, bobs := add(ann, "anns"), add(bob, "bobs")
	trust := func() []bool {
		return []bool{specOf(t, r, anns).ok(t).GetTrusted(), specOf(t, r, bobs).ok(t).GetTrusted()}
	}

	inAnns := rpc.WithTenant(t.Context(), admin.accept(t, ann.inviteMember(t, "owner@example.com", ownerRole)).ok(t).GetId())
	same(t, "with an admin among the owners", trust(), []bool{false, false})
	admin.update(t, &v1.User{Id: ann.user.GetId(), Admin: true}).ok(t)
	same(t, "once its own user is an admin", trust(), []bool{true, false})
	ann.leave(t).ok(t)
	same(t, "once that user has left", trust(), []bool{true, false})
	try(admin.UpdateMember(inAnns, &v1.UpdateMemberRequest{UserId: bob.user.GetId(), Role: ownerRole})).ok(t)
	bob.setRole(t, admin, viewerRole).ok(t)
	same(t, "once no owner is an admin", trust(), []bool{false, false})

	try(v1.NewMarketServiceClient(admin.conn).PublishServer(inAnns, &v1.PublishServerRequest{ServerId: anns, Sharing: shared})).fails(t, "not_offered")
}
