package registry_test

import (
	"encoding/hex"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"queqiao/internal/pgtest"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/registrytest"
)

// pinning pins the argument z of the tool "read".
func pinning(value string) map[string]*v1.ToolShape {
	return map[string]*v1.ToolShape{"read": {Pinned: map[string]string{"z": strconv.Quote(value)}}}
}

func bindPinned(t testing.TB, tenant *registrytest.Tenant, endpointID, serverID, value string) *v1.Binding {
	t.Helper()
	binding := &v1.Binding{EndpointId: endpointID, ServerId: serverID, AllTools: true, Shapes: pinning(value)}
	return try(tenant.CreateBinding(t.Context(), &v1.CreateBindingRequest{Binding: binding})).ok(t)
}

func handDefined(key string) *v1.Server {
	tool := &v1.HttpTool{Name: "read", Path: "/lamps?key=" + key, Body: `{"key":"` + key + `"}`}
	return &v1.Server{Name: "lamps", Url: "https://lamps.test", HttpTools: &v1.HttpToolsSource{Tools: []*v1.HttpTool{tool}}}
}

func dump(t testing.TB, r *registrytest.Registry, options ...string) string {
	t.Helper()
	return string(try(exec.CommandContext(t.Context(), pgtest.Program(t, "pg_dump"), append(options, r.DB.Config().ConnString())...).Output()).ok(t))
}

func TestPinsAndHandDefinedToolsAreOnlyForThoseWhoMayEditThem(t *testing.T) {
	t.Parallel()
	const planted = "pl4nted"
	r := registrytest.Start(t)
	startRunner(t, r, "read")
	admin, ann, bob, ctx := r.Operator(t), r.AddTenant(t, "ann@example.com"), r.AddTenant(t, "bob@example.com"), t.Context()
	endpoint, server := addEndpoint(t, ann, "kitchen", "").GetId(), addServer(t, ann, handDefined(planted)).GetId()
	awaitHealth(t, ann, server, healthy)
	binding := bindPinned(t, ann, endpoint, server, planted)
	addEndpoint(t, ann, "study", "")
	try(ann.BindServer(ctx, &v1.BindServerRequest{Binding: binding, AllEndpoints: true})).ok(t)
	addServer(t, ann, &v1.Server{Name: "shop", Openapi: &v1.OpenApiSource{Document: `{"x-key":"` + planted + `"}`}})
	publish(t, r, ann, server, shared)

	// Edits of other fields lose nothing.
	try(ann.UpdateBinding(ctx, &v1.UpdateBindingRequest{Binding: &v1.Binding{Id: binding.GetId(), Resources: true}})).ok(t)
	edited := try(ann.UpdateServer(ctx, &v1.UpdateServerRequest{Server: &v1.Server{Id: server, Description: "Lights"}})).ok(t)
	same(t, "the owner's tools", edited.GetHttpTools(), handDefined(planted).GetHttpTools())
	for _, bound := range try(ann.ListBindings(ctx, &v1.ListBindingsRequest{})).ok(t).GetBindings() {
		same(t, "the owner's pins", bound.GetShapes(), pinning(planted))
	}

	reader := r.WithKey(t, ann, &v1.CreateKeyRequest{Name: "dashboard", ReadOnly: true})
	outlet := try(clusterv1.NewOutletServiceClient(reader.Conn).WatchOutlet(ctx, &clusterv1.WatchOutletRequest{EndpointId: endpoint})).ok(t)
	state := try(reader.WatchState(ctx, &v1.WatchStateRequest{Snapshot: true})).ok(t)
	try(state.Recv()).ok(t)
	for what, seen := range map[string]any{
		"a binding":      try(reader.GetBinding(ctx, &v1.GetBindingRequest{Id: binding.GetId()})).ok(t),
		"bindings":       try(reader.ListBindings(ctx, &v1.ListBindingsRequest{})).ok(t),
		"a server":       try(reader.GetServer(ctx, &v1.GetServerRequest{Id: server})).ok(t),
		"servers":        try(reader.ListServers(ctx, &v1.ListServersRequest{})).ok(t),
		"the state":      try(state.Recv()).ok(t),
		"the outlet":     try(outlet.Recv()).ok(t),
		"the listing":    try(bob.GetListing(ctx, &v1.GetListingRequest{Id: server})).ok(t),
		"a subscription": try(bob.Subscribe(ctx, &v1.SubscribeRequest{ListingId: server})).ok(t),
		"all servers":    try(admin.ListAllServers(ctx, &v1.ListAllServersRequest{})).ok(t),
		"the database":   dump(t, r),
	} {
		text := fmt.Sprint(seen)
		if !strings.Contains(text, "lamps") || strings.Contains(text, planted) || strings.Contains(text, hex.EncodeToString([]byte(planted))) {
			t.Errorf("%s shows the secret, or not the server: %.2000s", what, text)
		}
	}
}

func TestBindServerReplacesPinsOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	ann, ctx := r.AddTenant(t, "ann@example.com"), t.Context()
	server := addServer(t, ann, remote("notes")).GetId()
	study := bindPinned(t, ann, addEndpoint(t, ann, "study", "").GetId(), server, "study")
	apply := func(shapes map[string]*v1.ToolShape, replace bool) result[*v1.BindServerResponse] {
		return try(ann.BindServer(ctx, &v1.BindServerRequest{Binding: &v1.Binding{ServerId: server, Shapes: shapes}, AllEndpoints: true, ReplacePins: replace}))
	}
	pins := func() map[string]*v1.ToolShape {
		return try(ann.GetBinding(ctx, &v1.GetBindingRequest{Id: study.GetId()})).ok(t).GetShapes()
	}
	apply(pinning("kitchen"), false).fails(t, "pins_differ")
	apply(nil, false).fails(t, "pins_differ")
	same(t, "after refusals", pins(), pinning("study"))
	apply(pinning("kitchen"), true).ok(t)
	same(t, "replaced", pins(), pinning("kitchen"))
	apply(nil, true).ok(t)
	same(t, "dropped", pins(), nil)
}

func TestANewToolDoesNotEscapeAPin(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	runner := startRunner(t, r, "read", "count")
	ann, ctx := r.AddTenant(t, "ann@example.com"), t.Context()
	endpoint, server := addEndpoint(t, ann, "kitchen", "").GetId(), addServer(t, ann, remote("notes")).GetId()
	awaitHealth(t, ann, server, healthy)
	binding := bindPinned(t, ann, endpoint, server, "ann")
	runner.script(nil, tool("read", ""), tool("count", ""), tool("export", ""), tool("erase", ""), &v1.Tool{Name: "time", InputSchema: "{}"})
	for range 2 { // the second list must not make them old
		try(ann.SyncServer(ctx, &v1.SyncServerRequest{Id: server})).ok(t)
	}
	preview := try(ann.PreviewEndpoint(ctx, &v1.PreviewEndpointRequest{Id: endpoint})).ok(t)
	same(t, "offered", names(preview.GetTools()), "read count time queqiao_result")
	same(t, "advice", preview.GetAdvice()[0].GetTool()+" "+preview.GetAdvice()[0].GetCause().GetCode(), "export tool_held_back")

	binding.Tools, binding.Shapes["erase"] = []string{"export"}, binding.GetShapes()["read"]
	try(ann.UpdateBinding(ctx, &v1.UpdateBindingRequest{Binding: binding})).ok(t)
	preview = try(ann.PreviewEndpoint(ctx, &v1.PreviewEndpointRequest{Id: endpoint})).ok(t)
	same(t, "once chosen or pinned", names(preview.GetTools()), "read count export erase time queqiao_result")
}
