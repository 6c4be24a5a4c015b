package registry_test

import (
	"strings"
	"testing"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/registrytest"
)

// The test stores a weight instead of the 60 MiB of tools that would have it.
func TestEachWayToGrowATenantKeepsToItsBudget(t *testing.T) {
	t.Parallel()
	const budget, room = 128 << 20, 50_000
	r := registrytest.Start(t)
	runner, user, ctx := startRunner(t, r, "a"), r.AddTenant(t, "user@example.com"), t.Context()
	r.Exec(t, "UPDATE tenants SET max_endpoints = 100 WHERE id = $1", user.ID)
	heavy := awaitHealth(t, user, addServer(t, user, remote("heavy")).GetId(), healthy).GetId()
	light := awaitHealth(t, user, addServer(t, user, remote("light")).GetId(), healthy).GetId()
	r.Exec(t, "UPDATE server_health SET tools_weight = $1 WHERE id = $2", (budget-room)/2, heavy)
	first, second := addEndpoint(t, user, "first", "").GetId(), addEndpoint(t, user, "second", "").GetId()
	binding := bindAll(t, user, first, heavy)

	large := strings.Repeat("x", room)
	bindEverywhere := &v1.BindServerRequest{Binding: &v1.Binding{ServerId: heavy}, AllEndpoints: true}
	try(user.BindServer(ctx, bindEverywhere)).fails(t, "over_budget")
	try(user.CreateBinding(ctx, &v1.CreateBindingRequest{Binding: &v1.Binding{EndpointId: second, ServerId: heavy}})).fails(t, "over_budget")
	try(user.UpdateBinding(ctx, &v1.UpdateBindingRequest{Binding: &v1.Binding{Id: binding.GetId(), Tools: []string{large}}})).fails(t, "over_budget")
	withHeader := &v1.Server{Name: "more", Url: "https://more.test/mcp", Headers: map[string]string{"X-Large": large}}
	try(user.CreateServer(ctx, &v1.CreateServerRequest{Server: withHeader})).fails(t, "over_budget")
	try(user.TestServer(ctx, &v1.TestServerRequest{Server: withHeader})).fails(t, "over_budget")
	same(t, "rows after the refusals", countRows(t, r, "servers")+countRows(t, r, "bindings"), 3)

	// These are small until their references are inlined.
	schema := `{"properties":{"p":{"prefixItems":[` + strings.Repeat(`{"$ref":"#/d"},`, 29) + `{}]}},"d":{"title":"` + large[:500] + `"}}`
	var tools []*v1.Tool
	for _, name := range strings.Fields("b c d e") {
		tools = append(tools, &v1.Tool{Name: name, InputSchema: schema})
	}
	runner.script(nil, tools...)
	status := try(user.SyncServer(ctx, &v1.SyncServerRequest{Id: light})).ok(t).GetStatus()
	same(t, "cause", status.GetCause().GetCode(), "over_budget")
	same(t, "tools kept", names(try(user.ListTools(ctx, &v1.ListToolsRequest{ServerId: light})).ok(t).GetTools()), "a")

	r.Exec(t, "UPDATE tenants SET max_endpoints = 200 WHERE id = $1", user.ID)
	try(user.BindServer(ctx, bindEverywhere)).ok(t)
	r.Exec(t, "UPDATE tenants SET max_endpoints = 100 WHERE id = $1", user.ID)
	disable := &v1.UpdateServerRequest{Server: &v1.Server{Id: heavy, Enabled: new(false)}, UpdateMask: paths("enabled")}
	try(user.UpdateServer(ctx, disable)).ok(t) // over its budget, but no further
}
