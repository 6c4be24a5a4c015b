package registry_test

import (
	"errors"
	"strings"
	"testing"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/registrytest"
)

func paste(t *testing.T, tenant *registrytest.Tenant, settings string) *v1.ConfigReport {
	t.Helper()
	text := `{"mcpServers": {"house": {"url": "https://house.test/mcp", ` + settings + `}}}`
	return try(tenant.ImportConfig(t.Context(), &v1.ImportConfigRequest{Source: &v1.ImportConfigRequest_Text{Text: text}})).ok(t)
}

func TestSwitchesOutliveAnImportWithNoEndpoint(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	startRunner(t, r, "read", "unlock")
	for i, settings := range []string{
		`"disabledTools": ["unlock"]`,
		`"includeTools": ["read"]`,
		`"tools": {"unlock": {"enable": false}}`,
	} {
		ann, ctx := r.AddTenant(t, strings.Repeat("a", i+1)+"@example.com"), t.Context()
		server := awaitHealth(t, ann, paste(t, ann, settings).GetEntries()[0].GetId(), healthy)
		same(t, settings+": warning", server.GetStatus().GetCause(), nil)
		endpoint := addEndpoint(t, ann, "kitchen", "").GetId()
		offered := func() string {
			return names(try(ann.PreviewEndpoint(ctx, &v1.PreviewEndpointRequest{Id: endpoint})).ok(t).GetTools())
		}

		binding := bindAll(t, ann, endpoint, server.GetId())
		same(t, settings+": all tools", offered(), "read queqiao_result")
		same(t, settings+": must be chosen", try(ann.ListTools(ctx, &v1.ListToolsRequest{ServerId: server.GetId()})).ok(t).GetTools()[1].GetOptIn(), true)

		binding.Tools = []string{"unlock"}
		try(ann.UpdateBinding(ctx, &v1.UpdateBindingRequest{Binding: binding})).ok(t)
		same(t, settings+": named", offered(), "read unlock queqiao_result")
	}
}

func TestNewBindingsStartFromImportedShapes(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	ann, ctx := r.AddTenant(t, "ann@example.com"), t.Context()
	id := paste(t, ann, `"tools": {"read": {"description": "Reads.", "confirm": true, "pin": {"key": "SECRET"}}}`).GetEntries()[0].GetId()
	server := try(ann.GetServer(ctx, &v1.GetServerRequest{Id: id})).ok(t)
	same(t, "pins shown", server.GetToolDefaults().GetShapes()["read"].GetPinned(), map[string]string{"key": ""})
	server.Description = "sent back as it was read"
	try(ann.UpdateServer(ctx, &v1.UpdateServerRequest{Server: server, UpdateMask: paths("*")})).ok(t)
	same(t, "what a runner is told", specOf(t, r, id).ok(t).GetServer().GetToolDefaults(), nil)

	want := &v1.ToolShape{Description: "Reads.", Confirm: new(true), Pinned: map[string]string{"key": `"SECRET"`}}
	same(t, "created", bindAll(t, ann, addEndpoint(t, ann, "kitchen", "").GetId(), id).GetShapes()["read"], want)

	hall := addEndpoint(t, ann, "hall", "").GetId()
	own := &v1.Binding{ServerId: id, AllTools: true, Shapes: map[string]*v1.ToolShape{"read": {Description: "Mine."}}}
	try(ann.BindServer(ctx, &v1.BindServerRequest{Binding: own, EndpointIds: []string{hall}})).ok(t)
	want.Description = "Mine."
	same(t, "bound", try(ann.ListBindings(ctx, &v1.ListBindingsRequest{EndpointId: hall})).ok(t).GetBindings()[0].GetShapes()["read"], want)
}

func TestASwitchThatMatchesNoToolIsSaid(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	startRunner(t, r, "read", "unlock")
	ann, ctx := r.AddTenant(t, "ann@example.com"), t.Context()
	id := paste(t, ann, `"disabledTools": ["unlok"]`).GetEntries()[0].GetId()
	if warning := awaitHealth(t, ann, id, healthy).GetStatus().GetCause().GetMessage(); !strings.Contains(warning, "does not have: unlok.") {
		t.Errorf("the warning is %q", warning)
	}

	again := paste(t, ann, `"disabledTools": ["unlock"]`)
	same(t, "a second import", summary(again), "house skipped config_differs")

	fixed := &v1.Server{Id: id, ToolDefaults: &v1.ToolDefaults{ExcludedTools: []string{"unlock"}}}
	try(ann.UpdateServer(ctx, &v1.UpdateServerRequest{Server: fixed})).ok(t)
	registrytest.Eventually(t, func() error {
		if warning := awaitHealth(t, ann, id, healthy).GetStatus().GetCause(); warning != nil {
			return errors.New(warning.GetMessage())
		}
		return nil
	})
}

func TestAnEndpointOfTheFileMayAskForAllTools(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	startRunner(t, r, "read", "unlock")
	operator := r.Operator(t)
	entries := applyFile(t, operator, `{
		"endpoints": {"child": {"outletOnly": true}, "parent": {"outletOnly": true, "servers": {"house": {"tools": ["*"]}}}},
		"mcpServers": {"house": {"url": "https://house.test/mcp", "includeTools": ["read"]}}}`).GetEntries()
	awaitHealth(t, operator, entries[2].GetId(), healthy)
	for i, want := range []string{"read queqiao_result", "read unlock queqiao_result"} {
		preview := try(operator.PreviewEndpoint(t.Context(), &v1.PreviewEndpointRequest{Id: entries[i].GetId()})).ok(t)
		same(t, entries[i].GetName(), names(preview.GetTools()), want)
	}
}
