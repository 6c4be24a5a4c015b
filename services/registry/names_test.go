package registry_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/toolset"
	"queqiao/services/registry/registrytest"
)

// A house is a tenant whose servers list what the test tells them to.
type house struct {
	*registrytest.Tenant
	t      *testing.T
	runner *scriptedRunner
}

func (h house) script(toolNames []string) {
	var list []*v1.Tool
	for _, name := range toolNames {
		list = append(list, tool(name, "Does "+name))
	}
	h.runner.script(nil, list...)
}

func (h house) add(name string, toolNames ...string) string {
	h.script(toolNames)
	return awaitHealth(h.t, h.Tenant, addServer(h.t, h.Tenant, remote(name)).GetId(), healthy).GetId()
}

func (h house) lists(serverID string, toolNames ...string) {
	h.script(toolNames)
	try(h.SyncServer(h.t.Context(), &v1.SyncServerRequest{Id: serverID})).ok(h.t)
}

func (h house) edit(binding, change *v1.Binding, fields ...string) result[*v1.Binding] {
	change.Id = binding.GetId()
	return try(h.UpdateBinding(h.t.Context(), &v1.UpdateBindingRequest{Binding: change, UpdateMask: paths(fields...)}))
}

// offers returns an endpoint's tools, each as name=server/tool.
func (h house) offers(endpointID string) string {
	serverNames := map[string]string{}
	for _, server := range try(h.ListServers(h.t.Context(), &v1.ListServersRequest{})).ok(h.t).GetServers() {
		serverNames[server.GetId()] = server.GetName()
	}
	var all []string
	for _, tool := range try(h.PreviewEndpoint(h.t.Context(), &v1.PreviewEndpointRequest{Id: endpointID})).ok(h.t).GetTools() {
		if tool.GetServerId() != "" {
			all = append(all, fmt.Sprintf("%s=%s/%s", tool.GetName(), serverNames[tool.GetServerId()], tool.GetServerTool()))
		}
	}
	return strings.Join(all, " ")
}

func renaming(tool, name string) *v1.Binding {
	return &v1.Binding{Shapes: map[string]*v1.ToolShape{tool: {Name: name}}}
}

func TestANameStaysWithItsServer(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	h, ctx := house{r.AddTenant(t, "ann@example.com"), t, startRunner(t, r)}, t.Context()
	hall, home, office := addEndpoint(t, h.Tenant, "hall", "").GetId(), h.add("home", "unlock"), h.add("office", "unlock")
	first, second := bindAll(t, h.Tenant, hall, home), bindAll(t, h.Tenant, hall, office)
	const both, alone = "unlock=home/unlock office_unlock=office/unlock", "office_unlock=office/unlock"
	same(t, "at first", h.offers(hall), both)

	for what, set := range map[string]func(on bool){
		"pausing":   func(on bool) { h.edit(first, &v1.Binding{Enabled: &on}).ok(t) },
		"unticking": func(on bool) { h.edit(first, &v1.Binding{AllTools: on}, "all_tools").ok(t) },
		"dropping":  func(on bool) { h.lists(home, map[bool][]string{true: {"unlock"}}[on]...) },
		"disabling": func(on bool) {
			h.script([]string{"unlock"})
			try(h.UpdateServer(ctx, &v1.UpdateServerRequest{Server: &v1.Server{Id: home, Enabled: &on}})).ok(t)
		},
	} {
		set(false)
		h.edit(second, &v1.Binding{Resources: true}).ok(t)
		h.edit(second, &v1.Binding{}, "resources").ok(t)
		same(t, "after "+what, h.offers(hall), alone)
		if why := h.edit(second, renaming("unlock", "unlock")).fails(t, "tool_name_held"); !strings.Contains(why.GetMessage(), `"home"`) {
			t.Errorf("after %s, a rename is refused with %q", what, why.GetMessage())
		}
		set(true)
		awaitHealth(t, h.Tenant, home, healthy)
		same(t, "after undoing "+what, h.offers(hall), both)
	}

	try(h.UpdateServer(ctx, &v1.UpdateServerRequest{Server: &v1.Server{Id: office, Name: "work"}})).ok(t)
	try(h.DeleteBinding(ctx, &v1.DeleteBindingRequest{Id: first.GetId()})).ok(t)
	same(t, "after a new server name, and unbinding the other", h.offers(hall), "office_unlock=work/unlock")
	h.edit(second, renaming("unlock", "unlock")).ok(t)
	same(t, "once asked for", h.offers(hall), "unlock=work/unlock")
}

func TestAWithdrawnListingKeepsItsNames(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	runner, ctx := startRunner(t, r), t.Context()
	ann, bob := house{r.AddTenant(t, "ann@example.com"), t, runner}, house{r.AddTenant(t, "bob@example.com"), t, runner}
	listing, hall := ann.add("locks", "unlock"), addEndpoint(t, bob.Tenant, "hall", "").GetId()
	publish(t, r, ann.Tenant, listing, shared)
	bindAll(t, bob.Tenant, hall, try(bob.Subscribe(ctx, &v1.SubscribeRequest{ListingId: listing})).ok(t).GetId())
	try(ann.DeleteServer(ctx, &v1.DeleteServerRequest{Id: listing})).ok(t)
	bindAll(t, bob.Tenant, hall, bob.add("office", "unlock"))
	same(t, "offered", bob.offers(hall), "office_unlock=office/unlock")
}

func TestANewToolTakesNoNameThatIsInUse(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	h := house{r.AddTenant(t, "ann@example.com"), t, startRunner(t, r)}
	hall, shed := addEndpoint(t, h.Tenant, "hall", agentURL(1, "s")).GetId(), addEndpoint(t, h.Tenant, "shed", "").GetId()
	home, office := h.add("home", "light"), h.add("office", "unlock", "print")
	bindAll(t, h.Tenant, hall, home)
	bindAll(t, h.Tenant, shed, home)
	second := bindAll(t, h.Tenant, hall, office)
	h.edit(second, renaming("print", "copy")).ok(t)
	rows := func() (versions string) {
		try(0, r.DB.QueryRow(t.Context(), `SELECT string_agg(xmin::text, ' ' ORDER BY id) FROM bindings`).Scan(&versions)).ok(t)
		return versions
	}
	before := rows()
	h.lists(home, "light", "fan")
	h.lists(home, "fan")
	h.lists(home, "light", "fan")
	same(t, "bindings after discoveries without a collision", rows(), before)

	// While office is paused, no gateway knows of its names.
	h.edit(second, &v1.Binding{Enabled: new(false)}).ok(t)
	gateway := watchRoutes(t, r)
	stale := gateway.routes[hall]
	h.lists(home, "light", "fan", "copy")
	h.lists(home, "light", "fan", "copy", "unlock")
	set := func(route *clusterv1.Route) *toolset.Set {
		return toolset.Build(route, func(id string) *clusterv1.Catalog { return gateway.catalogs[id] })
	}
	gateway.until(func() bool {
		for _, route := range []*clusterv1.Route{stale, gateway.routes[hall]} {
			if got := set(route); got.Lookup("unlock") != nil || got.Lookup("copy") != nil || got.Lookup("fan") == nil {
				t.Fatalf("a gateway would offer %s", got.List())
			}
		}
		return set(gateway.routes[hall]).Lookup("home_unlock") != nil
	})
	h.edit(second, &v1.Binding{Enabled: new(true)}).ok(t)
	same(t, "hall", h.offers(hall), "light=home/light fan=home/fan home_copy=home/copy home_unlock=home/unlock unlock=office/unlock copy=office/print")
	same(t, "shed", h.offers(shed), "light=home/light fan=home/fan copy=home/copy unlock=home/unlock")
}

func TestAToolThatWasAwayIsNamedWhenItReturns(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	h := house{r.AddTenant(t, "ann@example.com"), t, startRunner(t, r)}
	hall, home, office := addEndpoint(t, h.Tenant, "hall", "").GetId(), h.add("home", "unlock", "fan"), h.add("office", "unlock")
	h.lists(home)
	bindAll(t, h.Tenant, hall, home)
	bindAll(t, h.Tenant, hall, office)
	h.lists(home, "unlock", "fan")
	same(t, "offered", h.offers(hall), "home_unlock=home/unlock fan=home/fan unlock=office/unlock")
}

func TestBindServerCopiesNoPauseAndKeepsThoseThatExist(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	h, ctx := house{r.AddTenant(t, "ann@example.com"), t, startRunner(t, r)}, t.Context()
	hall, shed, home := addEndpoint(t, h.Tenant, "hall", "").GetId(), addEndpoint(t, h.Tenant, "shed", "").GetId(), h.add("home", "fan")
	h.edit(bindAll(t, h.Tenant, hall, home), &v1.Binding{Enabled: new(false)}).ok(t)
	request := &v1.BindServerRequest{Binding: &v1.Binding{ServerId: home, AllTools: true}, AllEndpoints: true}
	same(t, "outcome", try(h.BindServer(ctx, request)).ok(t), &v1.BindServerResponse{Created: 1, Updated: 1})
	same(t, "hall, shed", h.offers(hall)+", "+h.offers(shed), ", fan=home/fan")
}

func TestOnlyToolsNewerThanABindingAreHeldBack(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	h := house{r.AddTenant(t, "ann@example.com"), t, startRunner(t, r)}
	hall, notes := addEndpoint(t, h.Tenant, "hall", "").GetId(), h.add("notes", "read")
	h.lists(notes, "read", "count")
	binding := bindAll(t, h.Tenant, hall, notes)
	h.lists(notes, "read")
	h.lists(notes, "read", "count", "export")
	h.edit(binding, &v1.Binding{Shapes: pinning("ann")}).ok(t)
	same(t, "offered", h.offers(hall), "read=notes/read count=notes/count")
}

func TestAPinMustFitItsArgument(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	h, ctx := house{r.AddTenant(t, "ann@example.com"), t, startRunner(t, r)}, t.Context()
	hall, notes := addEndpoint(t, h.Tenant, "hall", "").GetId(), h.add("notes", "read")
	misfit := &v1.Binding{EndpointId: hall, ServerId: notes, Shapes: map[string]*v1.ToolShape{"read": {Pinned: map[string]string{"a": "1e30"}}}}
	try(h.CreateBinding(ctx, &v1.CreateBindingRequest{Binding: misfit})).fails(t, "pin_fits_no_schema")
	try(h.BindServer(ctx, &v1.BindServerRequest{Binding: misfit, AllEndpoints: true})).fails(t, "pin_fits_no_schema")
	binding := bindPinned(t, h.Tenant, hall, notes, "ann")
	h.edit(binding, misfit, "shapes").fails(t, "pin_fits_no_schema")

	h.runner.script(nil, &v1.Tool{Name: "read", Description: "Reads what was noted.", InputSchema: `{"properties":{"z":{"type":"integer"}}}`})
	try(h.SyncServer(ctx, &v1.SyncServerRequest{Id: notes})).ok(t)
	h.edit(binding, &v1.Binding{Resources: true}).ok(t)
	advice := try(h.PreviewEndpoint(ctx, &v1.PreviewEndpointRequest{Id: hall})).ok(t).GetAdvice()
	same(t, "advice once the schema has changed", advice[0].GetCause().GetCode(), "pin_fits_no_schema")
}

func TestConfirmOfAServerOrABindingReachesItsTools(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	h, ctx := house{r.AddTenant(t, "ann@example.com"), t, startRunner(t, r)}, t.Context()
	hall, home := addEndpoint(t, h.Tenant, "hall", agentURL(1, "s")).GetId(), h.add("home", "unlock")
	binding, gateway := bindAll(t, h.Tenant, hall, home), watchRoutes(t, r)
	asks := func() bool {
		return toolset.Build(gateway.routes[hall], func(id string) *clusterv1.Catalog { return gateway.catalogs[id] }).Lookup("unlock").Confirm
	}
	same(t, "at first", asks(), false)
	server := try(h.UpdateServer(ctx, &v1.UpdateServerRequest{Server: &v1.Server{Id: home, Confirm: new(true)}})).ok(t)
	same(t, "the server's setting", server.GetConfirm(), true)
	gateway.until(asks)
	h.edit(binding, &v1.Binding{Confirm: new(false)}).ok(t)
	gateway.until(func() bool { return !asks() })
}

func TestNamesInUseSurviveTheUpgrade(t *testing.T) {
	t.Parallel()
	r := startOn(t, "testdata/releases/0.1.sql", "testdata/names-0.1.sql")
	h, ctx := house{r.Operator(t), t, nil}, t.Context()
	find := func(endpoint, server string) *v1.Binding {
		for _, binding := range try(h.ListBindings(ctx, &v1.ListBindingsRequest{Search: endpoint})).ok(t).GetBindings() {
			if binding.GetServerName() == server {
				return binding
			}
		}
		return nil
	}
	// What 0.1 offered, with garage disabled.
	offered := map[string]string{
		"all": "unlock=home/unlock home_a_b=home/a.b a_b=home/a_b _x=home/_x tool_22cf3c76=home/查询天气 home_queqiao_result=home/queqiao_result " +
			"read=home/read late=home/late office_unlock=office/unlock x=office/_x print=office/print office_tool_22cf3c76=office/查询天气 " +
			"unlock_25231c46=家/unlock print_de1c2ee4=家/print",
		"paused": "unlock=office/unlock _x=office/_x print=office/print tool_22cf3c76=office/查询天气",
		"shaped": "home_a_b=home/a_b a_b=home/read unlock=office/unlock _x=office/_x office_a_b=office/print tool_22cf3c76=office/查询天气",
	}
	for endpoint, want := range offered {
		binding := find(endpoint, "office")
		same(t, endpoint, h.offers(binding.GetEndpointId()), want)
		h.edit(binding, &v1.Binding{Resources: true}).ok(t)
		same(t, endpoint+" after an edit", h.offers(binding.GetEndpointId()), want)
	}

	r.Stop()
	h.Tenant = r.Replica(t).Operator(t)
	garage := find("all", "garage")
	try(h.UpdateServer(ctx, &v1.UpdateServerRequest{Server: &v1.Server{Id: garage.GetServerId(), Enabled: new(true)}})).ok(t)
	same(t, "after a restart, with garage", h.offers(garage.GetEndpointId()), "garage_unlock=garage/unlock lift=garage/lift "+offered["all"])
	resumed := h.offers(h.edit(find("paused", "home"), &v1.Binding{Enabled: new(true)}).ok(t).GetEndpointId())
	if !strings.HasPrefix(resumed, "home_unlock=home/unlock ") || !strings.HasSuffix(resumed, offered["paused"]) {
		t.Errorf("resuming an older binding gives %s", resumed)
	}
}

func TestServersAddedTogetherAreNamedInOrder(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	h := house{r.AddTenant(t, "ann@example.com"), t, nil}
	report := try(h.ImportConfig(t.Context(), &v1.ImportConfigRequest{Source: &v1.ImportConfigRequest_Config{Config: sampleConfig(1, 3)}})).ok(t)
	hall, entries := report.GetEntries()[0].GetId(), report.GetEntries()[1:]
	// The oldest answers last, and is not late however slow the machine is.
	r.Exec(t, "UPDATE servers SET created_at = now() + interval '1 hour'")
	specs := clusterv1.NewSpecServiceClient(r.Dial(t, registrytest.ToolrunnerToken))
	var reports sync.WaitGroup
	for _, entry := range slices.Backward(entries) {
		found := (&scriptedRunner{tools: []*v1.Tool{tool("unlock", "")}, jobs: map[string]int{}}).report(specOf(t, r, entry.GetId()).ok(t))
		reports.Go(func() {
			if _, err := specs.ReportDiscovery(t.Context(), found); err != nil {
				t.Error(err)
			}
		})
	}
	reports.Wait()
	same(t, "offered", h.offers(hall), "unlock=server0/unlock server1_unlock=server1/unlock server2_unlock=server2/unlock")
}
