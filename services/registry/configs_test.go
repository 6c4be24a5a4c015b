package registry_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"queqiao/pkg/configfile"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/registrytest"
)

func summary(report *v1.ConfigReport) string {
	var lines []string
	for _, entry := range report.GetEntries() {
		action := strings.ToLower(strings.TrimPrefix(entry.GetAction().String(), "CONFIG_ACTION_"))
		lines = append(lines, strings.TrimSpace(entry.GetName()+" "+action+" "+entry.GetCause().GetCode()))
	}
	return strings.Join(lines, ", ")
}

func applyFile(t testing.TB, operator *registrytest.Tenant, format string, args ...any) *v1.ConfigReport {
	t.Helper()
	config := try(configfile.Read(fmt.Appendf(nil, format, args...), configfile.Options{})).ok(t)
	return try(operator.ApplyConfig(t.Context(), &v1.ApplyConfigRequest{Config: config})).ok(t)
}

// versions changes whenever an endpoint, server or binding is edited.
func versions(t testing.TB, r *registrytest.Registry) (all string) {
	try(0, r.DB.QueryRow(t.Context(), `SELECT string_agg(id || ':' || version, ' ' ORDER BY id) FROM (
		SELECT id, version FROM endpoints UNION ALL SELECT id, version + revision FROM servers UNION ALL SELECT id, version FROM bindings) v`).Scan(&all)).ok(t)
	return all
}

func TestApplyConfigFollowsTheFile(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	operator, ctx := r.Operator(t), t.Context()
	own := addServer(t, operator, remote("a")) // the file does not own it, despite its name
	const file = `{"mcpEndpoint": [%q, %q], "mcpServers": {"a": {"url": "https://a.test"}, "b": {"command": "b", "env": {"K": ""}}}}`
	one, two := agentURL(1, "s"), agentURL(2, "s")

	var replicas sync.WaitGroup
	for _, replica := range []*registrytest.Tenant{operator, r.Replica(t).Operator(t)} {
		replicas.Go(func() { applyFile(t, replica, file, one, two) })
	}
	replicas.Wait()
	before := versions(t, r)
	same(t, "rows", len(strings.Fields(before)), 2+3+4)
	first := applyFile(t, operator, file, two, one)
	same(t, "again", summary(first), "agent-2 unchanged, agent-1 unchanged, a unchanged, b unchanged")
	same(t, "versions", versions(t, r), before)

	endpoint, server := first.GetEntries()[1].GetId(), first.GetEntries()[2].GetId()
	binding := try(operator.ListBindings(ctx, &v1.ListBindingsRequest{EndpointId: endpoint})).ok(t).GetBindings()[0]
	try(operator.DeleteEndpoint(ctx, &v1.DeleteEndpointRequest{Id: endpoint})).fails(t, "managed")
	try(operator.UpdateServer(ctx, &v1.UpdateServerRequest{Server: &v1.Server{Id: server, Name: "x"}})).fails(t, "managed")
	try(operator.DeleteBinding(ctx, &v1.DeleteBindingRequest{Id: binding.GetId()})).fails(t, "managed")
	try(operator.BindServer(ctx, &v1.BindServerRequest{Binding: binding, EndpointIds: []string{endpoint}})).fails(t, "managed")
	same(t, "managed", bindAll(t, operator, endpoint, own.GetId()).GetManaged(), false)

	// Unusable entries keep what is stored, even one whose broken URL hides which endpoint it was.
	before = versions(t, r)
	broken := applyFile(t, operator, `{"mcpEndpoint": ["oops", %q], "mcpServers": {"a": {"url": "${UNSET}"}, "b": {"command": "b", "pool": "no good"}}}`, two)
	if got := summary(broken); strings.Count(got, "skipped") != 4 || !strings.Contains(got, "agent-1 skipped config_endpoint_kept") {
		t.Errorf("a broken edit gave: %s", got)
	}
	same(t, "versions", versions(t, r), before)

	edited := applyFile(t, operator, `{"mcpEndpoint": [{"name": "kitchen", "url": %q}], "mcpServers": {"a": {"url": "https://a.test", "disabledTools": ["x"]}}}`, agentURL(1, "new"))
	same(t, "edit", summary(edited), "kitchen updated, agent-2 removed, b removed, a updated")
	route := watchRoutes(t, r).routes[endpoint]
	same(t, "URL of the renamed endpoint", route.GetUrl(), agentURL(1, "new"))
	same(t, "its bindings", route.GetBindings(), []*v1.Binding{
		{ServerId: server, AllTools: true, ExcludedTools: []string{"x"}}, {ServerId: own.GetId(), AllTools: true},
	})
}

func TestApplyConfigSetsDialInTokens(t *testing.T) {
	t.Parallel()
	operator := registrytest.Start(t).Operator(t)
	apply := func(token string) string {
		entry := &v1.ConfigServer{Server: &v1.Server{Name: "home", Kind: v1.ServerKind_SERVER_KIND_DIAL_IN}, DialInToken: token}
		return summary(try(operator.ApplyConfig(t.Context(), &v1.ApplyConfigRequest{Config: &v1.Config{Servers: []*v1.ConfigServer{entry}}})).ok(t))
	}
	if got := apply("weak"); !strings.HasPrefix(got, "home skipped") {
		t.Errorf("a weak token gave: %s", got)
	}
	same(t, "after a refusal that left nothing behind", apply(strings.Repeat("a1", 20)), "home created")
	same(t, "the same token", apply(strings.Repeat("a1", 20)), "home unchanged")
	same(t, "another token", apply(strings.Repeat("b2", 20)), "home updated")
}

func TestImportOnlyAdds(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	ann := r.AddTenant(t, "ann@example.com")
	r.Exec(t, "UPDATE tenants SET max_endpoints = 2 WHERE id = $1", ann.ID)
	addEndpoint(t, ann, "mine", agentURL(1, "old"))
	addServer(t, ann, remote("taken"))
	text := fmt.Sprintf(`{"mcpEndpoint": [%q, %q, %q], "mcpServers": {"new": {"url": "https://new.test"}, "taken": {"url": "https://other.test"}}}`,
		agentURL(1, "s"), agentURL(2, "s"), agentURL(3, "s"))
	paste := func(text string, dryRun bool) result[*v1.ConfigReport] {
		return try(ann.ImportConfig(t.Context(), &v1.ImportConfigRequest{Source: &v1.ImportConfigRequest_Text{Text: text}, DryRun: dryRun}))
	}
	const want = "agent-1 skipped config_agent_taken, agent-2 created, agent-3 skipped endpoint_quota, new created, taken skipped config_differs, taken → agent-2 created"
	before := versions(t, r)
	same(t, "dry run", summary(paste(text, true).ok(t)), want)
	same(t, "versions", versions(t, r), before)
	same(t, "import", summary(paste(text, false).ok(t)), want)

	binding := try(ann.ListBindings(t.Context(), &v1.ListBindingsRequest{})).ok(t).GetBindings()[0]
	wantAgain := strings.ReplaceAll(strings.TrimSuffix(want, ", taken → agent-2 created"), "created", "unchanged")
	binding.Enabled = new(false)
	try(ann.UpdateBinding(t.Context(), &v1.UpdateBindingRequest{Binding: binding})).ok(t)
	before = versions(t, r)
	same(t, "again", summary(paste(text, false).ok(t)), wantAgain)
	same(t, "versions", versions(t, r), before)

	if got := summary(paste(`{"mcpServers": {"v": {"url": "https://v.test/${PATH}"}}}`, false).ok(t)); !strings.HasPrefix(got, "v skipped") {
		t.Errorf("pasted text read a variable: %s", got)
	}
}

func TestImportingAnEditedFile(t *testing.T) {
	t.Parallel()
	ann, ctx := registrytest.Start(t).AddTenant(t, "ann@example.com"), t.Context()
	paste := func(endpoints, name, url, child string) *v1.ConfigReport {
		text := fmt.Sprintf(`{"endpoints": {%s}, "mcpServers": {%q: {"url": %q, "tools": {"read": {"pin": {"child": %q}}}}}}`, endpoints, name, url, child)
		return try(ann.ImportConfig(ctx, &v1.ImportConfigRequest{Source: &v1.ImportConfigRequest_Text{Text: text}})).ok(t)
	}
	at := func(name string, agent int) string { return fmt.Sprintf(`%q: {"url": %q}`, name, agentURL(agent, "s")) }
	const url = "https://a.test"
	serverID := paste(at("toy", 1), "a", url, "c1").GetEntries()[1].GetId()

	pin := paste(at("toy", 1), "a", url, "c2")
	same(t, "another pin", summary(pin), "toy unchanged, a skipped config_differs")
	if said := pin.GetEntries()[1].GetCause().GetMessage(); !strings.Contains(said, "read.pinned.child") || strings.Contains(said, "c2") {
		t.Errorf("it says %q", said)
	}
	own := fmt.Sprintf(`"toy": {"url": %q, "servers": {"a": {"tools": {"read": {"pin": {"child": "c3"}}}}}}`, agentURL(1, "s"))
	same(t, "an endpoint's own pin", summary(paste(own, "a", url, "c1")), "toy unchanged, a unchanged, a → toy skipped config_differs")
	same(t, "another agent", summary(paste(at("toy", 2), "a", url, "c1")), "toy skipped config_differs, a unchanged")
	same(t, "other names", summary(paste(at("bear", 1), "b", url, "c1")), "bear unchanged config_same_as, b unchanged config_same_as")
	same(t, "a new endpoint", summary(paste(at("doll", 3), "a", "https://moved.test", "c1")), "doll created, a skipped config_differs, a → doll created")

	same(t, "endpoints", names(try(ann.ListEndpoints(ctx, &v1.ListEndpointsRequest{})).ok(t).GetEndpoints()), "toy doll")
	same(t, "servers", names(try(ann.ListServers(ctx, &v1.ListServersRequest{})).ok(t).GetServers()), "a")
	same(t, "bindings", len(try(ann.ListBindings(ctx, &v1.ListBindingsRequest{ServerId: serverID})).ok(t).GetBindings()), 2)
}

func TestAnImportSaysWhatTheFileStillManages(t *testing.T) {
	t.Parallel()
	operator := registrytest.Start(t).Operator(t)
	text := fmt.Sprintf(`{"mcpEndpoint": %q, "mcpServers": {"a": {"url": "https://a.test"}}}`, agentURL(1, "s"))
	applyFile(t, operator, "%s", text)
	report := try(operator.ImportConfig(t.Context(), &v1.ImportConfigRequest{Source: &v1.ImportConfigRequest_Text{Text: text}})).ok(t)
	same(t, "report", summary(report), "agent-1 unchanged config_stays_managed, a unchanged config_stays_managed")
}
