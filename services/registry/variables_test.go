package registry_test

import (
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/variable"
	"queqiao/services/registry/registrytest"
)

type texts = map[string]string

func editEndpoint(t testing.TB, by *registrytest.Tenant, id string, change *v1.Endpoint, mask ...string) *v1.Endpoint {
	t.Helper()
	change.Id = id
	return try(by.UpdateEndpoint(t.Context(), &v1.UpdateEndpointRequest{Endpoint: change, UpdateMask: paths(mask...)})).ok(t)
}

// offer returns an endpoint's tools, then the codes of the reasons why values keep others from it.
func offer(t testing.TB, tenant *registrytest.Tenant, endpointID string) string {
	t.Helper()
	preview := try(tenant.PreviewEndpoint(t.Context(), &v1.PreviewEndpointRequest{Id: endpointID})).ok(t)
	words := strings.Fields(strings.TrimSuffix(names(preview.GetTools()), "queqiao_result"))
	for _, advice := range preview.GetAdvice() {
		if code := advice.GetCause().GetCode(); strings.HasPrefix(code, "value_") {
			words = append(words, code)
		}
	}
	return strings.Join(words, " ")
}

// sent returns the arguments that a call gives the server.
func sent(t testing.TB, tenant *registrytest.Tenant, request *v1.CallToolRequest) string {
	t.Helper()
	_, arguments, _ := strings.Cut(try(tenant.CallTool(t.Context(), request)).ok(t).GetText(), `"arguments":`)
	return strings.TrimSuffix(arguments, "}")
}

func TestAnEndpointGetsToolsOnceItHasTheirValues(t *testing.T) {
	t.Parallel()
	const childID, token = "ch1ld", "t0ken"
	r := registrytest.Start(t)
	startRunner(t, r, "read")
	ann, ctx := r.AddTenant(t, "ann@example.com"), t.Context()
	endpoint := addEndpoint(t, ann, "bear", agentURL(7, "a")).GetId()
	server := addServer(t, ann, &v1.Server{
		Name: "stories", Url: "https://stories.test/mcp", Auth: bearer("${endpoint.secrets.token}"),
		Pin: texts{"z": `"${endpoint.vars.child}/${endpoint.name}/${endpoint.agentId}"`, "undeclared": "1"},
	}).GetId()
	awaitHealth(t, ann, server, healthy)
	bindAll(t, ann, endpoint, server)
	reader := r.WithKey(t, ann, &v1.CreateKeyRequest{Name: "dashboard", ReadOnly: true})
	same(t, "with neither value", offer(t, reader, endpoint), "value_missing value_missing")

	editEndpoint(t, ann, endpoint, &v1.Endpoint{Vars: texts{"child": childID}}, "vars.child")
	same(t, "without the secret", offer(t, ann, endpoint), "value_missing")
	editEndpoint(t, ann, endpoint, &v1.Endpoint{Secrets: texts{"token": token}}, "secrets.token")
	shown := editEndpoint(t, ann, endpoint, &v1.Endpoint{Description: "Brown", Secrets: texts{"token": ""}})
	same(t, "what an editor sees", []texts{shown.GetVars(), shown.GetSecrets()}, []texts{{"child": childID}, {"token": ""}})
	same(t, "with both", offer(t, reader, endpoint), "read")
	same(t, "a call", sent(t, ann, &v1.CallToolRequest{EndpointId: endpoint, Tool: "read", ArgumentsJson: `{"z":"another"}`}), `{"z":"ch1ld/bear/7"}`)

	gateway := watchRoutes(t, r)
	outlet := try(clusterv1.NewOutletServiceClient(reader.Conn).WatchOutlet(ctx, &clusterv1.WatchOutletRequest{EndpointId: endpoint})).ok(t)
	hides := func(what, value string, seen ...any) {
		if text := fmt.Sprint(seen...); !strings.Contains(text, "bear") || strings.Contains(text, value) || strings.Contains(text, hex.EncodeToString([]byte(value))) {
			t.Errorf("%s shows %q, or not the endpoint: %.2000s", what, value, text)
		}
	}
	hides("a gateway", token, gateway.routes[endpoint], gateway.catalogs[server])
	for _, value := range []string{childID, token} {
		hides("the database", value, dump(t, r))
		hides("a read-only key", value, try(reader.GetEndpoint(ctx, &v1.GetEndpointRequest{Id: endpoint})).ok(t))
	}
	hides("a read-only key's outlet", childID, try(outlet.Recv()).ok(t))

	editEndpoint(t, ann, endpoint, &v1.Endpoint{}, "vars.child")
	same(t, "after a removal", offer(t, ann, endpoint), "value_missing")
}

func TestTheFirstSecretBringsAServersToolsAtOnce(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	runner, operator := startRunner(t, r), r.Operator(t)
	failing := v1.ServerHealth_SERVER_HEALTH_FAILING
	runner.script(&v1.ServerStatus{Health: failing})
	server := addServer(t, operator, &v1.Server{Name: "stories", Url: "https://stories.test/mcp", Auth: bearer("${endpoint.secrets.token}")}).GetId()
	awaitHealth(t, operator, server, failing)
	bear, fox := addEndpoint(t, operator, "bear", "").GetId(), addEndpoint(t, operator, "fox", "").GetId()
	bindAll(t, operator, bear, server)
	bindAll(t, operator, fox, server)

	runner.script(nil, tool("read", "Reads"))
	editEndpoint(t, operator, bear, &v1.Endpoint{Secrets: texts{"token": "t0ken"}}, "secrets.token")
	same(t, "straight after", offer(t, operator, bear), "read")

	troubled := try(v1.NewStateServiceClient(operator.Conn).GetOverview(t.Context(), &v1.GetOverviewRequest{})).ok(t).GetTroubledEndpoints()
	if len(troubled) != 1 || troubled[0].GetId() != fox || !strings.Contains(troubled[0].GetStatus().GetCause().GetMessage(), "${endpoint.secrets.token}") {
		t.Errorf("the overview names %v, want the outlet-only fox and its missing secret", troubled)
	}
}

func TestMisplacedVariablesAreRefusedWhenSaved(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	operator, ctx := r.Operator(t), t.Context()
	endpoint, server := addEndpoint(t, operator, "bear", "").GetId(), addServer(t, operator, remote("notes")).GetId()
	editServer(t, operator, server, &v1.Server{Url: "https://${endpoint.name}.test/mcp"}).fails(t, "variable_chooses_host")
	editServer(t, operator, server, &v1.Server{Pin: texts{"z": `"${endpoint.nmae}"`}}).fails(t, "variable_unknown")
	for _, binding := range []*v1.Binding{{Pin: texts{"z": `"${endpoint.secrets.token}"`}}, {Shapes: pinning("${endpoint.dir}")}} {
		binding.EndpointId, binding.ServerId = endpoint, server
		try(operator.CreateBinding(ctx, &v1.CreateBindingRequest{Binding: binding})).fails(t, "variable_misplaced")
	}
	for code, vars := range map[string]texts{"variable_name": {"a b": "c"}, "field_bad_character": {"a": "b\nc"}} {
		try(operator.CreateEndpoint(ctx, &v1.CreateEndpointRequest{Endpoint: &v1.Endpoint{Name: "fox", Vars: vars}})).fails(t, code)
	}
}

func TestAMembersValuesFillNothingOfAnAdmins(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	startRunner(t, r, "read")
	operator, ctx := r.Operator(t), t.Context()
	member := r.AddMember(t, operator, "member@example.com", editorRole)
	endpoint := addEndpoint(t, operator, "bear", "").GetId()
	server := addServer(t, operator, &v1.Server{
		Name: "files", Stdio: &v1.StdioSource{Command: "files", Args: []string{"/rooms/${endpoint.vars.room}/${endpoint.name}"}},
		Pin: texts{"z": `"${endpoint.vars.child}"`},
	}).GetId()
	awaitHealth(t, operator, server, healthy)
	bindAll(t, member, endpoint, server)
	room := func(name string) *v1.Endpoint { return &v1.Endpoint{Vars: texts{"room": name}} }

	editEndpoint(t, operator, endpoint, room("study"), "vars.room")
	editEndpoint(t, member, endpoint, &v1.Endpoint{Vars: texts{"child": "c17"}}, "vars.child")
	same(t, "a member's value in a pin", offer(t, member, endpoint), "read")
	edited := editEndpoint(t, member, endpoint, room("vault"), "vars.room")
	same(t, "a member's value in the command", offer(t, member, endpoint), "value_for_admins")
	editEndpoint(t, member, endpoint, room("vault"), "vars.room")
	edited.Description, edited.Version = "Brown", 0
	editEndpoint(t, operator, endpoint, edited, "*")
	same(t, "after an admin's edit of something else", offer(t, member, endpoint), "value_for_admins")
	editEndpoint(t, operator, endpoint, room("vault"), "vars.room")
	same(t, "once an admin has given it", offer(t, member, endpoint), "read")
	editEndpoint(t, member, endpoint, &v1.Endpoint{Name: "fox"}, "name")
	same(t, "a member's name in the command", offer(t, member, endpoint), "value_for_admins")

	const secret = "${endpoint.secrets.token}"
	try(member.CreateServer(ctx, &v1.CreateServerRequest{Server: &v1.Server{Name: "own", Url: "https://own.test/" + secret}})).fails(t, "secrets_for_admins")
	editServer(t, member, addServer(t, member, remote("own")).GetId(), &v1.Server{Auth: bearer(secret)}).fails(t, "secrets_for_admins")
}

func TestASubscriberNeitherLiftsNorReadsAPublishersPin(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	startRunner(t, r, "read")
	ann, bob, ctx := r.AddTenant(t, "ann@example.com"), r.AddTenant(t, "bob@example.com"), t.Context()
	listing := addServer(t, ann, &v1.Server{Name: "notes", Url: "https://notes.test/${endpoint.id}", Pin: texts{"z": `"publ1c"`}}).GetId()
	try(ann.OfferServer(ctx, &v1.OfferServerRequest{ServerId: listing, Offered: true, Sharing: shared})).fails(t, "variables_not_shared")
	editServer(t, ann, listing, &v1.Server{Url: "https://notes.test/mcp"}).ok(t)
	publish(t, r, ann, listing, shared)
	editServer(t, ann, listing, &v1.Server{Pin: texts{"z": `"${endpoint.name}"`}}).fails(t, "variables_not_shared")

	subscription := try(bob.Subscribe(ctx, &v1.SubscribeRequest{ListingId: listing})).ok(t)
	server, endpoint := subscription.GetId(), addEndpoint(t, bob, "study", "").GetId()
	awaitHealth(t, bob, server, healthy)
	editServer(t, bob, server, &v1.Server{Pin: texts{"z": `"private"`}}).fails(t, "subscription_setting")
	binding := &v1.Binding{EndpointId: endpoint, ServerId: server, AllTools: true, Pin: texts{"Z": `"private"`}, Shapes: pinning("private")}
	try(bob.CreateBinding(ctx, &v1.CreateBindingRequest{Binding: binding})).ok(t)
	for _, request := range []*v1.CallToolRequest{{EndpointId: endpoint}, {ServerId: server}} {
		request.Tool, request.ArgumentsJson = "read", `{"z":"private"}`
		same(t, "a subscriber's call", sent(t, bob, request), `{"z":"publ1c"}`)
	}
	outlet := try(clusterv1.NewOutletServiceClient(bob.Conn).WatchOutlet(ctx, &clusterv1.WatchOutletRequest{EndpointId: endpoint})).ok(t)
	seen := fmt.Sprint(subscription, try(outlet.Recv()).ok(t), try(bob.GetListing(ctx, &v1.GetListingRequest{Id: listing})).ok(t),
		try(bob.PreviewEndpoint(ctx, &v1.PreviewEndpointRequest{Id: endpoint})).ok(t))
	if strings.Contains(seen, "publ1c") {
		t.Errorf("the subscriber can read the pin: %s", seen)
	}
}

func TestTextsFromBeforeVariablesKeepTheirMeaning(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	startRunner(t, r, "read")
	operator := r.Operator(t)
	// What is stored here stands for the same characters in a database that has just been migrated.
	const old = "${endpoint.name} $${HOME} ${HOME}"
	endpoint := addEndpoint(t, operator, "bear", "").GetId()
	server := addServer(t, operator, &v1.Server{Name: "notes", Stdio: &v1.StdioSource{Command: "notes", Args: []string{old}}}).GetId()
	awaitHealth(t, operator, server, healthy)
	binding := bindPinned(t, operator, endpoint, server, old).GetId()
	r.Exec(t, "INSERT INTO unescaped_settings VALUES ($1), ($2)", server, binding)
	for range 2 { // the second start must change nothing
		try(r.Replica(t).Operator(t).GetServer(t.Context(), &v1.GetServerRequest{Id: server})).ok(t)
	}
	same(t, "the pin", sent(t, operator, &v1.CallToolRequest{EndpointId: endpoint, Tool: "read"}), `{"z":"`+old+`"}`)
	same(t, "the argument", try(variable.FillServer(specOf(t, r, server).ok(t).GetServer(), nil)).ok(t).GetStdio().GetArgs(), []string{old})
}
