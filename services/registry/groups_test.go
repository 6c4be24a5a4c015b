package registry_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/toolset"
	"queqiao/services/registry/registrytest"
)

func newHouse(t *testing.T) (*registrytest.Registry, house) {
	t.Parallel()
	r := registrytest.Start(t)
	return r, house{r.AddTenant(t, "ann@example.com"), t, startRunner(t, r)}
}

func allOf(serverIDs ...string) map[string]*v1.Binding {
	bindings := map[string]*v1.Binding{}
	for _, id := range serverIDs {
		bindings[id] = &v1.Binding{AllTools: true}
	}
	return bindings
}

func (h house) group(name string, bindings map[string]*v1.Binding) string {
	h.t.Helper()
	return try(h.CreateGroup(h.t.Context(), &v1.CreateGroupRequest{Group: &v1.Group{Name: name, Bindings: bindings}})).ok(h.t).GetId()
}

func (h house) member(name string, groups ...string) string {
	h.t.Helper()
	return try(h.CreateEndpoint(h.t.Context(), &v1.CreateEndpointRequest{Endpoint: &v1.Endpoint{Name: name, Groups: groups}})).ok(h.t).GetId()
}

func (h house) regroup(id string, change *v1.Group, fields ...string) result[*v1.Group] {
	change.Id = id
	return try(h.UpdateGroup(h.t.Context(), &v1.UpdateGroupRequest{Group: change, UpdateMask: paths(fields...)}))
}

func (h house) rollBack(id string, revision int64) result[*v1.Group] {
	return try(h.RollBackGroup(h.t.Context(), &v1.RollBackGroupRequest{Id: id, Revision: revision}))
}

func (h house) move(endpointID string, groups ...string) result[*v1.ChangeEndpointsResponse] {
	return try(h.ChangeEndpoints(h.t.Context(), &v1.ChangeEndpointsRequest{Ids: []string{endpointID}, Action: v1.EndpointAction_ENDPOINT_ACTION_MOVE, ToGroups: groups}))
}

func TestOwnBindingsComeBeforeGroupsAndGroupsInOrder(t *testing.T) {
	_, h := newHouse(t)
	ctx, stories, clock := t.Context(), h.add("stories", "tell", "sing"), h.add("clock", "now")
	h.group("toys", map[string]*v1.Binding{stories: {Tools: []string{"tell"}}})
	h.group("all", allOf(stories, clock))
	bear := h.member("bear", "toys", "all")
	same(t, "the first group wins", h.offers(bear), "tell=stories/tell now=clock/now")

	own := try(h.CreateBinding(ctx, &v1.CreateBindingRequest{Binding: &v1.Binding{EndpointId: bear, ServerId: stories, Tools: []string{"sing"}}})).ok(t)
	var origins []string
	for _, tool := range try(h.PreviewEndpoint(ctx, &v1.PreviewEndpointRequest{Id: bear})).ok(t).GetTools() {
		origins = append(origins, fmt.Sprintf("%s:%s:%d", tool.GetName(), tool.GetGroupName(), tool.GetGroupRevision()))
	}
	same(t, "origins", origins, []string{"sing::0", "now:all:1", "queqiao_result::0"})
	h.edit(own, &v1.Binding{Enabled: new(false)}, "enabled").ok(t)
	same(t, "a paused binding still replaces theirs", h.offers(bear), "now=clock/now")
}

func TestAnEditOfAGroupIsOneMessageAndNoRoute(t *testing.T) {
	r, h := newHouse(t)
	ctx, stories, clock := t.Context(), h.add("stories", "tell"), h.add("clock", "now")
	toys := h.group("toys", allOf(stories))
	bear := h.member("bear", "toys")
	h.member("fox", "toys")
	v := watchRoutes(t, r.Replica(t))
	same(t, "groups of a route", v.routes[bear].GetGroupIds(), []string{toys})
	outlet := try(clusterv1.NewOutletServiceClient(h.Conn).WatchOutlet(patient(t), &clusterv1.WatchOutletRequest{EndpointId: bear})).ok(t)
	try(outlet.Recv()).ok(t)

	h.regroup(toys, &v1.Group{Bindings: allOf(clock)}, "bindings."+clock).ok(t)
	change := v.next()
	for len(change.GetGroups()) == 0 || len(change.GetGroups()[0].GetBindings()) < 2 { // a notice from before the snapshot
		change = v.next()
	}
	same(t, "routes, groups and catalogs", []int{len(change.GetRoutes()), len(change.GetGroups()), len(change.GetCatalogs())}, []int{0, 1, 1})
	same(t, "copies", countRows(t, r, "bindings"), 0)
	for len(try(outlet.Recv()).ok(t).GetCatalogs()) < 2 {
	}

	h.regroup(toys, &v1.Group{Name: "plush"}, "name").ok(t)
	same(t, "after a rename", try(h.GetEndpoint(ctx, &v1.GetEndpointRequest{Id: bear})).ok(t).GetGroups(), []string{"plush"})
	try(h.DeleteGroup(ctx, &v1.DeleteGroupRequest{Id: toys})).fails(t, "group_not_empty")
	try(h.DeleteGroup(ctx, &v1.DeleteGroupRequest{Id: toys, Force: true})).ok(t)
	v.until(func() bool { return len(v.routes[bear].GetGroupIds()) == 0 })
}

func TestAStagedRevisionIsComparedPromotedAndRolledBack(t *testing.T) {
	r, h := newHouse(t)
	ctx, stories := t.Context(), h.add("stories", "tell", "sing")
	only := func(tools ...string) map[string]*v1.Binding { return map[string]*v1.Binding{stories: {Tools: tools}} }
	toys := h.group("toys", only("tell"))
	bear, fox, stranger := h.member("bear", "toys"), h.member("fox", "toys"), h.member("stranger")
	call := func(endpointID string, revision int64, outcome v1.Outcome) *callRecord {
		return &callRecord{
			StartUnixMicros: ago(1), TenantId: h.ID, EndpointId: endpointID, ServerId: stories, Tool: "tell",
			GroupId: toys, GroupRevision: revision, Outcome: outcome, InServerMicros: 1000 * revision,
		}
	}
	recordCalls(t, r, 1, call(fox, 1, v1.Outcome_OUTCOME_FAILED)) // before the trial, so it does not count

	toBear := &v1.Stage{EndpointIds: []string{bear}}
	h.regroup(toys, &v1.Group{Stage: toBear}, "stage").fails(t, "nothing_to_stage")
	h.regroup(toys, &v1.Group{Bindings: only("sing"), Stage: toBear}, "bindings").fails(t, "empty_stage")
	h.regroup(toys, &v1.Group{Bindings: only("sing"), Stage: &v1.Stage{}}, "bindings", "stage").fails(t, "empty_stage")
	h.regroup(toys, &v1.Group{Bindings: only("sing"), Stage: &v1.Stage{EndpointIds: []string{stranger}}}).fails(t, "stage_endpoint_outside")
	h.rollBack(toys, 0).fails(t, "no_earlier_revision")
	h.regroup(toys, &v1.Group{Bindings: only("sing"), Stage: toBear}).ok(t)
	h.regroup(toys, &v1.Group{}, "stage").fails(t, "still_staged")
	both := func() string { return h.offers(bear) + ", " + h.offers(fox) }
	same(t, "staged", both(), "sing=stories/sing, tell=stories/tell")

	recordCalls(t, r, 2, call(fox, 1, v1.Outcome_OUTCOME_OK), call(bear, 2, v1.Outcome_OUTCOME_OK), call(bear, 2, v1.Outcome_OUTCOME_TOOL_ERROR),
		&callRecord{StartUnixMicros: ago(1), TenantId: h.ID, EndpointId: stranger, Tool: "other"})
	comparison := try(h.CompareGroupRevisions(ctx, &v1.CompareGroupRevisionsRequest{Id: toys})).ok(t)
	var sides []string
	for _, side := range []*v1.GroupComparison_Side{comparison.GetFrom(), comparison.GetTo()} {
		f := side.GetFigures()
		sides = append(sides, fmt.Sprint(side.GetRevision(), side.GetEndpointCount(), f.GetCalls(), f.GetErrors(), f.GetMeanLatency().AsDuration()))
	}
	same(t, "sides", sides, []string{"1 1 1 0 1ms", "2 1 2 1 2ms"})
	d := comparison.GetDifferences()[0]
	same(t, "tools", fmt.Sprint(d.GetAddedTools(), d.GetRemovedTools()), "[sing] [tell]")
	same(t, "calls of the group", len(listCalls(t, h.Tenant, &v1.CallFilter{Group: "toys"}, 10)), 4)
	same(t, "their sum", callStats(t, h.Tenant, &v1.CallFilter{Group: "toys"}, "tool").GetTotal().GetCalls(), 4)
	same(t, "revision of a call", listCalls(t, h.Tenant, &v1.CallFilter{EndpointId: bear}, 10)[0].GetGroupRevision(), 2)

	h.rollBack(toys, 0).ok(t)
	same(t, "withdrawn", both(), "tell=stories/tell, tell=stories/tell")
	try(h.PromoteGroup(ctx, &v1.PromoteGroupRequest{Id: toys})).fails(t, "nothing_staged")
	h.regroup(toys, &v1.Group{Bindings: only(), Stage: &v1.Stage{Percent: 1}}).ok(t)
	try(h.PromoteGroup(ctx, &v1.PromoteGroupRequest{Id: toys, Version: 1})).fails(t, "stale_version")
	same(t, "promoted", try(h.PromoteGroup(ctx, &v1.PromoteGroupRequest{Id: toys})).ok(t).GetRevision(), 3)
	same(t, "after that", both(), ", ")
	h.rollBack(toys, 0).ok(t)
	same(t, "the one that was stable before", both(), "tell=stories/tell, tell=stories/tell")
	h.rollBack(toys, 9).fails(t, "no_such_revision")
	h.rollBack(toys, 2).ok(t)
	same(t, "restored", both(), "sing=stories/sing, sing=stories/sing")

	var history []string
	for req := (&v1.ListGroupRevisionsRequest{Id: toys, PageSize: 2}); len(history) == 0 || req.GetPageToken() != ""; {
		page := try(h.ListGroupRevisions(ctx, req)).ok(t)
		for _, revision := range page.GetRevisions() {
			history = append(history, fmt.Sprint(revision.GetNumber(), revision.GetRestoredFrom(), revision.GetStable()))
		}
		req.PageToken = page.GetNextPageToken()
	}
	same(t, "history", history, []string{"5 2 true", "4 1 false", "3 0 false", "2 0 false", "1 0 false"})
}

func TestOldRevisionsGoButNeverTheStableOne(t *testing.T) {
	r, h := newHouse(t)
	stories := h.add("stories", "tell")
	toys := h.group("toys", allOf(stories))
	for i := range 101 {
		h.regroup(toys, &v1.Group{Bindings: map[string]*v1.Binding{stories: {Tools: []string{fmt.Sprint(i)}}}, Stage: &v1.Stage{Percent: 5}}).ok(t)
	}
	same(t, "revisions", countRows(t, r, "group_revisions"), 101)
	h.rollBack(toys, 2).fails(t, "no_such_revision")
	h.rollBack(toys, 0).ok(t)
	same(t, "tools", h.offers(h.member("bear", "toys")), "tell=stories/tell")
}

func TestNamesStayUnderGroups(t *testing.T) {
	_, h := newHouse(t)
	files, web, wiki := h.add("files", "read"), h.add("web", "search"), h.add("wiki", "search")
	toys := h.group("toys", allOf(wiki))
	bear := h.member("bear", "toys")
	h.regroup(toys, &v1.Group{Bindings: allOf(files, web, wiki)}).ok(t)
	same(t, "an older server comes later", h.offers(bear), "read=files/read web_search=web/search search=wiki/search")
	h.lists(files, "read", "search")
	const all = "read=files/read files_search=files/search web_search=web/search search=wiki/search"
	same(t, "a new tool", h.offers(bear), all)
	h.regroup(toys, &v1.Group{}, "bindings."+wiki).ok(t)
	same(t, "the holder leaves", h.offers(bear), "read=files/read files_search=files/search web_search=web/search")
	h.rollBack(toys, 0).ok(t)
	same(t, "and is restored", h.offers(bear), all)

	news := h.add("news", "search")
	own := bindAll(t, h.Tenant, bear, news)
	same(t, "an own binding comes later", h.offers(bear), "news_search=news/search "+all)
	h.edit(own, renaming("search", "read"), "shapes").fails(t, "tool_name_held")
	h.regroup(toys, &v1.Group{Bindings: map[string]*v1.Binding{files: renaming("read", "news_search")}}, "bindings."+files+".shapes").fails(t, "tool_name_held")

	h.group("wise", allOf(wiki))
	late := h.group("late", nil)
	owl, fox := h.member("owl", "late", "wise"), h.member("fox")
	h.regroup(late, &v1.Group{Bindings: allOf(web)}).ok(t)
	same(t, "an earlier group binds later", h.offers(owl), "web_search=web/search search=wiki/search")
	bindAll(t, h.Tenant, fox, news)
	h.move(fox, "wise").ok(t)
	same(t, "joining with the name", h.offers(fox), "search=news/search wiki_search=wiki/search")
	same(t, "which changes no other endpoint", h.offers(owl), "web_search=web/search search=wiki/search")
}

func TestNoEditGivesAnEndpointAToolThatItWasNotGiven(t *testing.T) {
	_, h := newHouse(t)
	type servers = map[string]bool // by name: whether the binding is enabled
	type model struct {
		id             string
		stable, staged servers
		stage          *v1.Stage
	}
	random, serverNames, ids := rand.New(rand.NewPCG(1, 3)), []string{"a", "b", "c"}, map[string]string{}
	for _, name := range serverNames {
		ids[name] = h.add(name, "same")
	}
	groups := map[string]*model{"x": {id: h.group("x", nil)}, "y": {id: h.group("y", nil)}}
	endpoints, memberOf := []string{h.member("1"), h.member("2"), h.member("3")}, map[string][]string{}
	own := map[string]servers{endpoints[0]: {"b": true}}
	bindAll(t, h.Tenant, endpoints[0], ids["b"])

	for step := range 60 {
		g := groups[[]string{"x", "y"}[random.IntN(2)]]
		switch choice := random.IntN(5); {
		case choice == 0:
			id, order := endpoints[random.IntN(3)], [][]string{{}, {"x"}, {"y"}, {"x", "y"}, {"y", "x"}}[random.IntN(5)]
			h.move(id, order...).ok(t)
			memberOf[id] = order
		case choice == 1 && g.stage != nil:
			try(h.PromoteGroup(t.Context(), &v1.PromoteGroupRequest{Id: g.id})).ok(t)
			g.stable, g.stage = g.staged, nil
		case choice == 2 && g.stage != nil:
			h.rollBack(g.id, 0).ok(t)
			g.stage = nil
		default:
			next, change := servers{}, &v1.Group{Bindings: map[string]*v1.Binding{}, Stage: g.stage}
			for _, name := range serverNames {
				if state := random.IntN(4); state > 0 {
					next[name], change.Bindings[ids[name]] = state > 1, &v1.Binding{AllTools: true, Enabled: new(state > 1)}
				}
			}
			if fmt.Sprint(next) == fmt.Sprint(g.stable) {
				continue
			}
			if choice == 3 {
				change.Stage = &v1.Stage{Percent: 1 + random.Int32N(99)}
			}
			h.regroup(g.id, change, "bindings", "stage").ok(t)
			if g.staged, g.stage = next, change.Stage; g.stage == nil {
				g.stable = next
			}
		}
		for _, id := range endpoints {
			layers := []servers{own[id]}
			for _, name := range memberOf[id] {
				if g := groups[name]; toolset.Staged(g.id, g.stage)(id) {
					layers = append(layers, g.staged)
				} else {
					layers = append(layers, g.stable)
				}
			}
			var want, got []string
			for _, name := range serverNames {
				if i := slices.IndexFunc(layers, func(layer servers) bool { _, bound := layer[name]; return bound }); i >= 0 && layers[i][name] {
					want = append(want, name+"/same")
				}
			}
			for _, offer := range strings.Fields(h.offers(id)) {
				got = append(got, offer[strings.Index(offer, "=")+1:])
			}
			slices.Sort(got)
			same(t, fmt.Sprint("step ", step), got, want)
		}
	}
}

func TestAGroupsPinsAreHiddenAndItsServersAreTheTenants(t *testing.T) {
	r, h := newHouse(t)
	ctx, stories := t.Context(), h.add("stories", "tell")
	toys := h.group("toys", map[string]*v1.Binding{stories: {AllTools: true, Pin: map[string]string{"z": `"SECRET"`}}})
	bear, reader := h.member("bear", "toys"), r.WithKey(t, h.Tenant, &v1.CreateKeyRequest{Name: "reader", ReadOnly: true})
	read := try(reader.GetGroup(ctx, &v1.GetGroupRequest{Id: toys})).ok(t)
	outlet := try(clusterv1.NewOutletServiceClient(reader.Conn).WatchOutlet(patient(t), &clusterv1.WatchOutletRequest{EndpointId: bear})).ok(t)
	if seen := fmt.Sprint(read, try(reader.ListGroupRevisions(ctx, &v1.ListGroupRevisionsRequest{Id: toys})).ok(t), try(outlet.Recv()).ok(t)); strings.Contains(seen, "SECRET") {
		t.Errorf("a read-only key read %s", seen)
	}
	same(t, "sent back as it was read", h.regroup(toys, read, "*").ok(t).GetRevision(), 1)
	called := try(h.CallTool(ctx, &v1.CallToolRequest{EndpointId: bear, Tool: "tell"})).ok(t)
	same(t, "the call carries the pin", strings.Contains(called.String(), "SECRET"), true)

	bob := house{r.AddTenant(t, "bob@example.com"), t, nil}
	try(bob.CreateGroup(ctx, &v1.CreateGroupRequest{Group: &v1.Group{Name: "mine", Bindings: allOf(stories)}})).fails(t, "not_found")
	try(bob.CreateEndpoint(ctx, &v1.CreateEndpointRequest{Endpoint: &v1.Endpoint{Name: "spy", Groups: []string{"toys"}}})).fails(t, "unknown_group")
	bob.group("toys", nil)
	same(t, "a group of the same name", bob.offers(bob.member("spy", "toys")), "")
	try(bob.CreateGroup(ctx, &v1.CreateGroupRequest{Group: &v1.Group{Name: "Toys"}})).fails(t, "group_name_taken")
}

func TestEndpointsJoinTheDefaultGroupAndChangeTogether(t *testing.T) {
	_, h := newHouse(t)
	ctx, older := t.Context(), h.member("older")
	h.regroup(h.group("trial", nil), &v1.Group{IsDefault: true}).ok(t)
	toys := h.group("toys", nil)
	h.regroup(toys, &v1.Group{IsDefault: true}).ok(t)
	bear := addEndpoint(t, h.Tenant, "bear", agentURL(1, "s")).GetId()
	h.member("fox")
	h.member("owl", "trial")
	try(h.CreateEndpoint(ctx, &v1.CreateEndpointRequest{Endpoint: &v1.Endpoint{Name: "alone"}, SkipDefaultGroup: true})).ok(t)
	in := func(group string, states ...v1.EndpointState) string {
		return names(try(h.ListEndpoints(ctx, &v1.ListEndpointsRequest{Group: group, States: states})).ok(t).GetEndpoints())
	}
	same(t, "members", in("toys"), "bear fox")
	same(t, "status", try(h.GetGroup(ctx, &v1.GetGroupRequest{Id: toys})).ok(t).GetStatus(), &v1.GroupStatus{EndpointCount: 2, DialledCount: 1})
	try(h.ListEndpoints(ctx, &v1.ListEndpointsRequest{Group: "toy"})).fails(t, "unknown_group")

	change := func(action v1.EndpointAction, group string, ids ...string) result[*v1.ChangeEndpointsResponse] {
		return try(h.ChangeEndpoints(ctx, &v1.ChangeEndpointsRequest{Action: action, Group: group, Ids: ids}))
	}
	const disable, remove = v1.EndpointAction_ENDPOINT_ACTION_DISABLE, v1.EndpointAction_ENDPOINT_ACTION_DELETE
	change(remove, "").fails(t, "ids_or_group")
	change(remove, "", bear, toys).fails(t, "not_found")
	same(t, "reconnected", change(v1.EndpointAction_ENDPOINT_ACTION_RECONNECT, "toys").ok(t).GetChanged(), 1)
	change(disable, "", bear).ok(t)
	same(t, "disabled", change(disable, "toys").ok(t), &v1.ChangeEndpointsResponse{Matched: 2, Changed: 1})
	try(h.UpdateEndpoint(ctx, &v1.UpdateEndpointRequest{Endpoint: &v1.Endpoint{Id: bear, Description: "still off"}})).ok(t)
	same(t, "after another edit", in("toys", v1.EndpointState_ENDPOINT_STATE_DISABLED), "bear fox")
	h.move(older, "nowhere").fails(t, "unknown_group")
	h.move(older, "trial").ok(t)
	change(remove, "trial").ok(t)
	same(t, "left", in(""), "bear fox alone")
}

func TestGroupsCountInTheBudget(t *testing.T) {
	r, h := newHouse(t)
	ctx, heavy, light := t.Context(), h.add("heavy", "a"), h.add("light", "b")
	r.Exec(t, "UPDATE tenants SET max_endpoints = 100 WHERE id = $1", h.ID)
	r.Exec(t, "UPDATE server_health SET tools_weight = $1 WHERE id = $2", 60<<20, heavy)
	toys := h.group("toys", allOf(heavy))
	h.group("other", nil)
	bear := h.member("bear", "toys")
	h.member("fox", "toys") // which shares that list

	try(h.CreateGroup(ctx, &v1.CreateGroupRequest{Group: &v1.Group{Name: "more", Bindings: allOf(heavy)}})).fails(t, "over_budget")
	h.regroup(toys, &v1.Group{Bindings: allOf(heavy, light), Stage: &v1.Stage{Percent: 5}}).fails(t, "over_budget")
	h.move(bear, "toys", "other").fails(t, "over_budget")
	try(h.CreateEndpoint(ctx, &v1.CreateEndpointRequest{Endpoint: &v1.Endpoint{Name: "owl", Groups: []string{"other", "toys"}}})).fails(t, "over_budget")
	try(h.CreateBinding(ctx, &v1.CreateBindingRequest{Binding: &v1.Binding{EndpointId: bear, ServerId: light}})).fails(t, "over_budget")
}

func TestTheFileGivesAGroupsEndpointsOnlyWhatIsNamed(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	h, ctx := house{r.Operator(t), t, startRunner(t, r, "go")}, t.Context()
	ids := map[string]string{}
	apply := func(bear, toys, stories string) string {
		t.Helper()
		report := applyFile(t, h.Tenant, `{
			"endpoints": {"bear": {"outletOnly": true %s}, "study": {"outletOnly": true}}, "groups": {%s},
			"mcpServers": {"locks": {"url": "https://locks.test/mcp"}, "stories": {"url": %s}}}`, bear, toys, cmp.Or(stories, `"https://stories.test/mcp"`))
		report.Entries = slices.DeleteFunc(report.Entries, func(entry *v1.ConfigEntry) bool {
			ids[entry.GetName()] = cmp.Or(entry.GetId(), ids[entry.GetName()])
			return entry.GetAction() == v1.ConfigAction_CONFIG_ACTION_UNCHANGED
		})
		return summary(report)
	}
	const inToys, toys = `, "groups": ["toys"]`, `"toys": {"servers": ["stories"]}`
	apply("", "", "")
	awaitHealth(t, h.Tenant, ids["locks"], healthy)
	awaitHealth(t, h.Tenant, ids["stories"], healthy)
	same(t, "moved into a group", apply(inToys, toys, ""), "bear updated, locks updated, stories updated, toys created")
	same(t, "its tools", h.offers(ids["bear"]), "go=stories/go")
	same(t, "one without groups", len(strings.Fields(h.offers(ids["study"]))), 2)
	same(t, "again", apply(inToys, toys, ""), "")
	same(t, "a broken server", apply(inToys, toys, "5"), "stories skipped config_bad_url")
	same(t, "keeps its tools", h.offers(ids["bear"]), "go=stories/go")
	same(t, "an exception for that server", apply(inToys+`, "servers": {"stories": false}`, toys, "5"), "stories skipped config_bad_url, bear skipped config_awaits_server")
	apply(inToys+`, "servers": {"stories": {"tools": {"go": {"name": "no name"}}}}`, toys, "")
	same(t, "an exception that cannot be stored", h.offers(ids["bear"]), "")
	apply(inToys, toys, "")
	same(t, "a mistyped group", apply(`, "groups": ["toy"]`, toys, ""), "bear skipped unknown_group")
	h.regroup(ids["toys"], &v1.Group{Description: "mine"}).fails(t, "managed")
	h.move(ids["bear"]).fails(t, "some_managed")

	fox := h.member("fox", "toys")
	apply(inToys, `"toys": {"servers": ["locks"], "stage": {"endpoints": ["fox"]}}`, "")
	same(t, "staged", h.offers(fox)+" "+h.offers(ids["bear"]), "go=locks/go go=stories/go")
	apply(inToys, `"toys": {"servers": ["locks"]}`, "")
	same(t, "promoted", try(h.GetGroup(ctx, &v1.GetGroupRequest{Id: ids["toys"]})).ok(t).GetRevision(), 2)

	same(t, "the group leaves", apply(`, "servers": {"*": false}`, "", ""), "bear updated, toys updated config_group_emptied")
	same(t, "and gives nothing", h.offers(fox)+h.offers(ids["bear"]), "")
	h.move(fox).ok(t)
	same(t, "once it is empty", apply(`, "groups": []`, "", ""), "toys removed")
}

func TestADamagedPinStopsOnlyItsBindingOfAGroup(t *testing.T) {
	r, h := newHouse(t)
	ctx, stories, clock := t.Context(), h.add("stories", "tell"), h.add("clock", "now")
	pinned := map[string]*v1.Binding{stories: {AllTools: true, Pin: map[string]string{"z": "1"}}, clock: {AllTools: true}}
	toys := h.group("toys", pinned)
	bear := h.member("bear", "toys")
	r.Exec(t, `UPDATE group_bindings SET sealed_settings = sealed_settings || 'x'`)

	stream := try(clusterv1.NewRouteServiceClient(r.Dial(t, registrytest.GatewayToken)).WatchRoutes(patient(t), &clusterv1.WatchRoutesRequest{})).ok(t)
	snapshot := try(stream.Recv()).ok(t)
	served := toolset.Bindings(snapshot.GetRoutes()[0], toolset.NewGroup(snapshot.GetGroups()[0]))
	same(t, "served", []any{len(served), served[0].GetServerId()}, []any{1, clock})
	try(h.PreviewEndpoint(ctx, &v1.PreviewEndpointRequest{Id: bear})).fails(t, "secret_unreadable")
	same(t, "listed", names(try(h.ListGroups(ctx, &v1.ListGroupsRequest{})).ok(t).GetGroups()), "toys")

	h.regroup(toys, &v1.Group{Description: "no pin is lost by this"}).fails(t, "bad_pin")
	h.regroup(toys, &v1.Group{Bindings: pinned}).ok(t)
	same(t, "pinned again", h.offers(bear), "tell=stories/tell now=clock/now")
	h.rollBack(toys, 1).fails(t, "secret_unreadable")
}
