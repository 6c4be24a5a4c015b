package registry_test

import (
	"regexp"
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
