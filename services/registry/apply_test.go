package registry_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/registrytest"
)

func textFile(format string, args ...any) *v1.ApplyFileRequest {
	return &v1.ApplyFileRequest{Source: &v1.ApplyFileRequest_Text{Text: fmt.Sprintf(format, args...)}}
}

func sheetFile(format string, args ...any) *v1.ApplyFileRequest {
	return &v1.ApplyFileRequest{Source: &v1.ApplyFileRequest_Sheet{Sheet: fmt.Appendf(nil, format, args...)}}
}

func applyTo(t testing.TB, tenant *registrytest.Tenant, req *v1.ApplyFileRequest) result[*v1.ConfigReport] {
	return try(tenant.ApplyFile(t.Context(), req))
}

func exportOf(t testing.TB, tenant *registrytest.Tenant) string {
	t.Helper()
	return try(tenant.ExportConfig(t.Context(), &v1.ExportConfigRequest{})).ok(t).GetText()
}

func mentions(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in: %s", part, text)
		}
	}
}

func TestApplyIsAllOrNothingAndPrunesOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	user := r.AddTenant(t, "user@example.com")
	const file = `{"endpoints": {"den": %q}, "mcpServers": {%s}, "alertChannels": {"ops": {"url": "https://ops.test", "language": %q}}}`
	const a, b = `"a": {"url": "https://a.test"}`, `"b": {"url": "https://b.test"}`
	url := agentURL(1, "s")
	same(t, "first", summary(applyTo(t, user, textFile(file, url, a+","+b, "en")).ok(t)), "den created, a created, b created, ops created")
	before := exportOf(t, user)

	edit := textFile(file, url, `"a": {"url": "https://a.test", "timeout": "9s"}`, "zh")
	edit.DryRun = true
	report := applyTo(t, user, edit).ok(t)
	same(t, "dry run", summary(report), "den unchanged, a updated, ops updated")
	same(t, "difference", report.GetEntries()[1].GetChanges()[0].GetTo(), "9s")
	mentions(t, report.GetNotices()[0].GetCause().GetMessage(), "prune: b.")
	imported := try(user.ImportConfig(t.Context(), &v1.ImportConfigRequest{Source: &v1.ImportConfigRequest_Text{Text: edit.GetText()}})).ok(t)
	mentions(t, summary(imported), "ops skipped config_differs")
	why := applyTo(t, user, textFile(file, url, `"c": {"url": "https://c.test"}, "d": {"command": "d"}, "e": {"url": "no"}`, "zh")).fails(t, "apply_refused")
	mentions(t, why.GetMessage(), "used: 2.", `"d": `, `"e": `)
	applyTo(t, user, textFile(`{"endpoints": {"other": %q}}`, url)).fails(t, "apply_refused")
	same(t, "after these", exportOf(t, user), before)

	edit.DryRun, edit.Prune = false, true
	same(t, "pruned", summary(applyTo(t, user, edit).ok(t)), "den unchanged, b removed, a updated, ops updated")
	empty := textFile(`{"mcpServers": {}}`)
	empty.Prune, empty.ConfirmedRemovals = true, 2
	applyTo(t, user, empty).fails(t, "apply_removes_much")
	empty.ConfirmedRemovals = 3
	same(t, "emptied", summary(applyTo(t, user, empty).ok(t)), "den removed, a removed, ops removed")
}

func TestApplyKeepsSecretsAndAGroupsBindingsUnlessItPrunes(t *testing.T) {
	t.Parallel()
	user := registrytest.Start(t).Operator(t)
	const file = `{"endpoints": {"bear": {"outletOnly": true, "groups": ["toys"], "secrets": {%s}}}, "groups": {"toys": {%s}},
		"mcpServers": {"a": {"url": "https://a.test"}, "b": {"url": "https://b.test"}, "locks": {"url": "https://locks.test"}}}`
	applyTo(t, user, textFile(file, `"token": "hunter2"`, `"servers": ["a", "b"]`)).ok(t)
	before, shorter := exportOf(t, user), textFile(file, "", `"servers": ["a"]`)
	mentions(t, applyTo(t, user, shorter).ok(t).GetNotices()[0].GetCause().GetMessage(), "bear.secrets.token", "b → toys")
	same(t, "without pruning", exportOf(t, user), before)

	applyTo(t, user, textFile(file, "", `"servers": ["a", "b", "locks"], "stage": {"percent": 5}`)).ok(t)
	applyTo(t, user, shorter).ok(t)
	same(t, "after a trial is undone", exportOf(t, user), before)

	shorter.Prune = true
	applyTo(t, user, shorter).ok(t)
	if pruned := exportOf(t, user); strings.Contains(pruned, "token") || strings.Count(pruned, "allTools") != 1 {
		t.Errorf("after pruning: %s", pruned)
	}
}

func TestApplyKeepsVariablesAndMembershipsUnlessItPrunes(t *testing.T) {
	t.Parallel()
	user := registrytest.Start(t).Operator(t)
	file := func(bear string) *v1.ApplyFileRequest {
		return textFile(`{"endpoints": {"bear": {"outletOnly": true%s}}, "mcpServers": {}, "groups": {"a": {}, "b": {}, "c": {}}}`, bear)
	}
	const whole = `, "groups": ["a", "b"], "vars": {"child": "c17", "room": "den"}`
	id := applyTo(t, user, file(whole)).ok(t).GetEntries()[0].GetId()
	for _, c := range []struct {
		req        *v1.ApplyFileRequest
		prune      bool
		want, kept string
	}{
		{file(``), false, "[a b] map[child:c17 room:den]", "bear.vars.child, bear.vars.room, bear.groups.a (+1)"},
		{file(`, "groups": ["b"], "vars": {"child": "c18"}`), false, "[a b] map[child:c18 room:den]", "bear.vars.room, bear.groups.a"},
		{file(`, "groups": ["b", "a"], "vars": {"child": "c17", "room": ""}`), false, "[b a] map[child:c17]", ""},
		{file(`, "groups": ["c"], "vars": {"child": "c17", "room": "den"}`), false, "[c] map[child:c17 room:den]", ""},
		{file(`, "groups": ["b"], "vars": {"child": "c17"}`), true, "[b] map[child:c17]", ""},
		{sheetFile("name,groups\nbear,b\n"), false, "[b] map[child:c17 room:den]", ""},
	} {
		applyTo(t, user, file(`, "groups": ["c"]`)).ok(t)
		applyTo(t, user, file(whole)).ok(t)
		c.req.Prune = c.prune
		var kept string
		for _, notice := range applyTo(t, user, c.req).ok(t).GetNotices() {
			_, kept, _ = strings.Cut(strings.TrimSuffix(notice.GetCause().GetMessage(), "."), "prune: ")
		}
		bear := try(user.GetEndpoint(t.Context(), &v1.GetEndpointRequest{Id: id})).ok(t)
		same(t, c.req.String(), []string{fmt.Sprint(bear.GetGroups(), bear.GetVars()), kept}, []string{c.want, c.kept})
	}
}

func TestAnExportHasNoSecretsAndChangesNothing(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	operator := r.Operator(t)
	managed := applyFile(t, operator, `{"mcpServers": {"managed": {"url": "https://m.test"}}}`).GetEntries()[0].GetId()
	applyTo(t, operator, textFile(`{
		"endpoints": {
			"bear": {"url": %q, "groups": ["toys"], "vars": {"child": "c17"}, "secrets": {"key": "hunter2"}},
			"den": {"outletOnly": true, "servers": {"web": {"tools": {"t": {"pin": {"k": "hunter2"}}}}, "cmd": false}}
		},
		"groups": {"toys": {"servers": {"web": {"pin": {"id": "${endpoint.vars.child}", "k": "hunter2"}}}}},
		"mcpServers": {
			"web": {"url": "https://web.test/hunter2", "headers": {"X-Key": "hunter2"}, "auth": {"type": "bearer", "token": "hunter2"}, "pin": {"p": "hunter2"}},
			"cmd": {"command": "hunter2", "args": ["hunter2"], "env": {"K": "hunter2", "EMPTY": ""}},
			"api": {"type": "http-tools", "url": "https://api.test", "httpTools": {"get": {"path": "/hunter2"}}},
			"in": {"type": "dial-in", "token": "hunter2-hunter2-hunter2-hunter2-0"}
		},
		"alertChannels": {"ops": {"url": "https://ops.test/hunter2", "secret": "hunter2-hunter2-hunter2"}}
	}`, agentURL(1, "hunter2"))).ok(t)
	bindAll(t, operator, addEndpoint(t, operator, "late", agentURL(2, "hunter2")).GetId(), managed)

	text, before := exportOf(t, operator), versions(t, r)
	if strings.Contains(text, "hunter2") {
		t.Fatalf("the export holds a secret:\n%s", text)
	}
	mentions(t, text, `"child": "c17"`, `"id": "${endpoint.vars.child}"`, `"managed": {`)
	again := textFile("%s", text)
	again.Prune = true
	for _, entry := range applyTo(t, operator, again).ok(t).GetEntries() {
		same(t, entry.GetName(), entry.GetAction(), v1.ConfigAction_CONFIG_ACTION_UNCHANGED)
	}
	same(t, "versions", versions(t, r), before)
	same(t, "the next export", exportOf(t, operator), text)

	edited := strings.Replace(text, "c17", "c18", 1)
	applyTo(t, operator, textFile("%s", edited)).ok(t)
	same(t, "an edited export", exportOf(t, operator), edited)

	elsewhere := applyTo(t, r.AddTenant(t, "user@example.com"), again).fails(t, "apply_refused")
	mentions(t, elsewhere.GetMessage(), `"bear": No value of "url" is stored`)
	moved := applyTo(t, operator, textFile(`{"format": "queqiao-export", "mcpServers": {"web": {"url": "https://other.test", "headers": {"X-Key": "${stored}"}}}}`))
	mentions(t, moved.fails(t, "apply_refused").GetMessage(), "another host")
}

func TestAnExportKeepsAStage(t *testing.T) {
	t.Parallel()
	user, ctx := registrytest.Start(t).Operator(t), t.Context()
	report := applyTo(t, user, textFile(`{"endpoints": {"bear": {"outletOnly": true, "groups": ["toys"]}},
		"mcpServers": {"a": {"url": "https://a.test"}}, "groups": {"toys": {"servers": []}}}`)).ok(t)
	bear, server, toys := report.GetEntries()[0].GetId(), report.GetEntries()[1].GetId(), report.GetEntries()[2].GetId()
	staged := try(user.UpdateGroup(ctx, &v1.UpdateGroupRequest{Group: &v1.Group{
		Id: toys, Bindings: map[string]*v1.Binding{server: {AllTools: true}}, Stage: &v1.Stage{EndpointIds: []string{bear}},
	}})).ok(t)
	same(t, "staged", summary(applyTo(t, user, textFile("%s", exportOf(t, user))).ok(t)), "bear unchanged, a unchanged, toys unchanged")
	try(user.DeleteEndpoint(ctx, &v1.DeleteEndpointRequest{Id: bear})).ok(t)
	same(t, "staged to nobody", summary(applyTo(t, user, textFile("%s", exportOf(t, user))).ok(t)), "a unchanged, toys unchanged")
	same(t, "revision", try(user.GetGroup(ctx, &v1.GetGroupRequest{Id: toys})).ok(t).GetStagedRevision(), staged.GetStagedRevision())
}

func TestAnExportGivesAStagedChangeToItsStageAlone(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	const file = `{"mcpServers": {"a": {"url": "https://a.test"}, "b": {"url": "https://b.test"}, "locks": {"url": "https://locks.test"}},
		"endpoints": {"bear": {"outletOnly": true, "groups": ["toys"]}}, "groups": {"toys": {%s}}}`
	here, there := r.Operator(t), r.AddTenant(t, "user@example.com")
	revisions := func(tenant *registrytest.Tenant) (found string) {
		id := try(tenant.ListGroups(t.Context(), &v1.ListGroupsRequest{})).ok(t).GetGroups()[0].GetId()
		for _, revision := range try(tenant.ListGroupRevisions(t.Context(), &v1.ListGroupRevisionsRequest{Id: id})).ok(t).GetRevisions() {
			var servers []string
			for _, b := range revision.GetBindings() {
				servers = append(servers, b.GetServerName())
			}
			if slices.Sort(servers); revision.GetStaged() {
				found += fmt.Sprint("staged ", servers, ", ")
			} else if revision.GetStable() {
				found += fmt.Sprint("stable ", servers)
			}
		}
		return found
	}
	applyTo(t, here, textFile(file, `"servers": ["a", "b"]`)).ok(t)
	trial := textFile(file, `"servers": ["a", "locks"], "stage": {"endpoints": ["bear"]}`)
	trial.Prune = true
	applyTo(t, here, trial).ok(t)
	text := exportOf(t, here)
	filled := func() *v1.ApplyFileRequest {
		return textFile("%s", strings.ReplaceAll(exportOf(t, here), "${stored}", "https://a.test"))
	}
	const want = "staged [a locks], stable [a b]"
	applyTo(t, there, filled()).ok(t)
	same(t, "elsewhere", revisions(there), want)

	applyTo(t, here, textFile("%s", strings.Replace(text, `"stage"`, `"//"`, 1))).fails(t, "config_stable_without_stage")

	promoted := textFile(file, `"servers": ["a", "locks"]`)
	applyTo(t, here, promoted).ok(t)
	later := textFile("%s", text)
	later.Prune = true
	mentions(t, summary(applyTo(t, here, later).ok(t)), "toys updated")
	same(t, "later", revisions(here), want)
	same(t, "the next export", exportOf(t, here), text)

	bear := try(here.ListEndpoints(t.Context(), &v1.ListEndpointsRequest{})).ok(t).GetEndpoints()[0]
	try(here.DeleteEndpoint(t.Context(), &v1.DeleteEndpointRequest{Id: bear.GetId()})).ok(t)
	third := r.AddTenant(t, "third@example.com")
	applyTo(t, third, filled()).ok(t)
	same(t, "staged to nobody", revisions(third), "stable [a b]")
}

func TestASheetChangesOnlyItsColumns(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	user, one, two := r.AddTenant(t, "user@example.com"), agentURL(1, "s"), agentURL(2, "s")
	applyTo(t, user, textFile(`{"mcpServers": {"a": {"url": "https://a.test"}}, "groups": {"toys": {"default": true, "servers": ["a"]}, "beta": {"servers": []}}}`)).ok(t)
	first := sheetFile("name,url,groups,child,room\nbear,%s,,007,den\nfox,%s,beta,008,den\n", one, two)
	report := applyTo(t, user, first).ok(t)
	same(t, "first", summary(report), "bear created, fox created")
	same(t, "again", summary(applyTo(t, user, first).ok(t)), "bear unchanged, fox unchanged")

	before := exportOf(t, user)
	bad := sheetFile("Toys\nname,url,groups,child\nbear,,,1\n\nowl,,,2\nbear,,,3\ncat,%s,,4\ndog,oops,,5\nelk,%s,tyos,6\nfox,,,1.2E+17\n", one, agentURL(3, "s"))
	mentions(t, applyTo(t, user, bad).fails(t, "apply_refused").GetMessage(), "used: 6.",
		"Row 5: No endpoint has", "Row 6: Row 3 has", "Row 7: Its URL leads", "Row 8: ", "Row 9: No group", "Row 10: Its \"child\" is a number")
	same(t, "after bad rows", exportOf(t, user), before)

	second := sheetFile("名称;ROOM;age\nbear;;5\n")
	second.Prune = true
	same(t, "second", summary(applyTo(t, user, second).ok(t)), "bear updated, fox removed")
	id := report.GetEntries()[0].GetId()
	bear := try(user.GetEndpoint(t.Context(), &v1.GetEndpointRequest{Id: id})).ok(t)
	same(t, "variables", bear.GetVars(), map[string]string{"child": "007", "age": "5"})
	same(t, "groups", bear.GetGroups(), []string{"toys"})
	same(t, "URL", watchRoutes(t, r).routes[id].GetUrl(), one)
	mentions(t, exportOf(t, user), `"a": {`, `"beta": {`)
}

func TestEnrolmentIsIdempotentAndKeepsToItsGroup(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	user, ctx := r.AddTenant(t, "user@example.com"), t.Context()
	toys := try(user.CreateGroup(ctx, &v1.CreateGroupRequest{Group: &v1.Group{Name: "toys"}})).ok(t)
	backEnd := r.WithKey(t, user, &v1.CreateKeyRequest{Name: "factory", EnrolGroupId: toys.GetId()})
	try(v1.NewAccountServiceClient(r.AddTenant(t, "other@example.com").Conn).CreateKey(ctx, &v1.CreateKeyRequest{Name: "k", EnrolGroupId: toys.GetId()})).fails(t, "not_found")
	enrol := func(req *v1.EnrolEndpointRequest) result[*v1.EnrolEndpointResponse] {
		return try(backEnd.EnrolEndpoint(ctx, req))
	}
	request := &v1.EnrolEndpointRequest{Device: "SN-1", Url: agentURL(1, "s"), Vars: map[string]string{"child": "c1", "room": "den"}}
	var retries sync.WaitGroup
	for range 3 {
		retries.Go(func() { same(t, "error", enrol(request).err, nil) })
	}
	retries.Wait()
	listed := try(user.ListEndpoints(ctx, &v1.ListEndpointsRequest{})).ok(t).GetEndpoints()
	same(t, "endpoints", names(listed), "SN-1")
	id := listed[0].GetId()
	same(t, "a repeat", enrol(request).ok(t), &v1.EnrolEndpointResponse{EndpointId: id})

	update := &v1.EnrolEndpointRequest{Device: "SN-1", Name: "bear", Vars: map[string]string{"room": ""}}
	same(t, "an update", enrol(update).ok(t), &v1.EnrolEndpointResponse{EndpointId: id, Changed: true})
	bear := try(user.GetEndpoint(ctx, &v1.GetEndpointRequest{Id: id})).ok(t)
	same(t, "it has", fmt.Sprint(bear.GetName(), bear.GetGroups(), bear.GetVars(), bear.GetPeer().GetAgentId()), "bear[toys] map[child:c1]1")

	enrol(&v1.EnrolEndpointRequest{Device: "SN-2"}).fails(t, "field_missing")
	enrol(&v1.EnrolEndpointRequest{Device: "SN-2", Url: agentURL(1, "t")}).fails(t, "enrol_agent_taken")
	enrol(&v1.EnrolEndpointRequest{Device: "bear", Url: agentURL(2, "s")}).fails(t, "enrol_name_taken")
	enrol(&v1.EnrolEndpointRequest{Device: "SN-2", Url: agentURL(2, "s"), Group: "staff"}).fails(t, "enrol_other_group")
	try(backEnd.GetEndpoint(ctx, &v1.GetEndpointRequest{Id: id})).fails(t, "enrol_key")
	try(user.UpdateEndpoint(ctx, &v1.UpdateEndpointRequest{Endpoint: &v1.Endpoint{Id: id}, UpdateMask: paths("groups")})).ok(t)
	enrol(request).fails(t, "enrol_left_group")
	try(user.DeleteGroup(ctx, &v1.DeleteGroupRequest{Id: toys.GetId()})).ok(t)
	enrol(request).fails(t, "unauthenticated")
}

// BenchmarkApplySheet times a sheet of 10,000 new endpoints, and then the same with a changed column.
func BenchmarkApplySheet(b *testing.B) {
	sheet := func(round, version int) *v1.ApplyFileRequest {
		var text strings.Builder
		text.WriteString("name,url,groups,child\n")
		for i := round * 10_000; i < (round+1)*10_000; i++ {
			fmt.Fprintf(&text, "toy-%d,%s,toys,c%d-%d\n", i, agentURL(i+1, "s"), i, version)
		}
		return sheetFile("%s", text.String())
	}
	operator := registrytest.Start(b).Operator(b)
	try(operator.CreateGroup(b.Context(), &v1.CreateGroupRequest{Group: &v1.Group{Name: "toys"}})).ok(b)
	count := 0
	b.Run("add", func(b *testing.B) {
		for ; b.Loop(); count++ {
			applyTo(b, operator, sheet(count, 0)).ok(b)
		}
	})
	b.Run("update", func(b *testing.B) {
		for b.Loop() {
			count++
			applyTo(b, operator, sheet(0, count)).ok(b)
		}
	})
}
