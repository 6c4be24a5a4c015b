package registry_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/registrytest"
)

func TestNoChangeIsStoredWithoutItsAuditEvent(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	owner, op, ctx := addOwner(t, r), r.Operator(t), t.Context()
	hooks, off := v1.NewAlertServiceClient(op.Conn), &v1.Server{Name: "off", Url: "https://off.test", Enabled: new(false)}
	endpoint, server := addEndpoint(t, op, "kitchen", agentURL(1, "s")), addServer(t, op, off) // disabled, so that no discovery writes
	binding, link := bindAll(t, op, endpoint.GetId(), server.GetId()), owner.invite(t, "ann@example.com", false)
	key := try(owner.CreateKey(ctx, &v1.CreateKeyRequest{Name: "script"})).ok(t)
	owner.me(t).ok(t)
	stored := func() string {
		tables := []string{"--data-only", "-t", "endpoints|servers|bindings|users|tenants|members|credentials|links|channels"}
		return regexp.MustCompile(`(?m)^\\.*`).ReplaceAllString(dump(t, r, tables...), "") // psql's commands hold a random word
	}
	before := stored()

	r.Exec(t, "ALTER TABLE audit_events ADD CHECK (false) NOT VALID")
	try(op.CreateEndpoint(ctx, &v1.CreateEndpointRequest{Endpoint: &v1.Endpoint{Name: "study"}})).fails(t, "internal")
	try(op.ReconnectEndpoint(ctx, &v1.ReconnectEndpointRequest{Id: endpoint.GetId()})).fails(t, "internal")
	try(op.DeleteBinding(ctx, &v1.DeleteBindingRequest{Id: binding.GetId()})).fails(t, "internal")
	try(op.DeleteEndpoint(ctx, &v1.DeleteEndpointRequest{Id: endpoint.GetId()})).fails(t, "internal")
	try(op.DeleteServer(ctx, &v1.DeleteServerRequest{Id: server.GetId()})).fails(t, "internal")
	try(op.ApplyConfig(ctx, &v1.ApplyConfigRequest{Config: &v1.Config{Endpoints: []*v1.Endpoint{{Name: "hall"}}}})).fails(t, "internal")
	try(hooks.SetWebhook(ctx, &v1.SetWebhookRequest{Webhook: &v1.Webhook{Url: "https://hooks.test"}})).fails(t, "internal")
	try(owner.RevokeKey(ctx, &v1.RevokeKeyRequest{Id: key.GetId()})).fails(t, "internal")
	try(owner.InviteUser(ctx, &v1.InviteUserRequest{Email: "ann@example.com"})).fails(t, "internal")
	try(owner.SignOut(ctx, &v1.SignOutRequest{})).fails(t, "internal")
	redeem(t, r, link, "", goodPassword).fails(t, "internal")
	same(t, "what is stored", stored(), before)
}

func TestBulkChangesAreAuditedFromAndTo(t *testing.T) {
	t.Parallel()
	op, ctx := registrytest.Start(t).Operator(t), t.Context()
	last := func() *v1.AuditEvent {
		return try(v1.NewTenantServiceClient(op.Conn).ListTenantAuditEvents(ctx, &v1.ListAuditEventsRequest{})).ok(t).GetEvents()[0]
	}
	const file = `{"endpoints": {"bear": {"outletOnly": true, "vars": {"child": %q}}}, "mcpServers": {"a": {"url": "https://a.test", "timeout": %q, "tools": ["x"]}}}`
	imported := try(op.ImportConfig(ctx, &v1.ImportConfigRequest{Source: &v1.ImportConfigRequest_Text{Text: fmt.Sprintf(file, "c17", "5s")}})).ok(t)
	same(t, "an import", last().GetSummary(), "Imported a config: endpoint “bear” added; server “a” added")

	applyTo(t, op, textFile(file, "c18", "9s")).ok(t)
	same(t, "a file", last().GetSummary(), "Applied a file: endpoint “bear” Variables: child replaced; server “a” Call timeout 5s → 9s")
	if event := last().String(); strings.Contains(event, "c17") || strings.Contains(event, "c18") {
		t.Errorf("viewers can read a variable: %s", event)
	}

	sheet := "name,url\n"
	for i := range 24 {
		sheet += fmt.Sprintf("toy-%d,%s\n", i, agentURL(i+1, "s"))
	}
	applyTo(t, op, sheetFile("%s", sheet)).ok(t)
	mentions(t, last().GetSummaryZh(), "接入点“toy-19” 已添加；另有 4 项 已修改")

	wider := &v1.Binding{ServerId: imported.GetEntries()[1].GetId(), Tools: []string{"x", "y"}}
	try(op.BindServer(ctx, &v1.BindServerRequest{Binding: wider, AllEndpoints: true})).ok(t)
	mentions(t, last().GetSummary(), "binding “bear” Tools x → x, y; binding “toy-0” added", "5 more changed")
}
