package registry_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry"
	"queqiao/services/registry/registrytest"
)

func TestADamagedSecretStopsOnlyWhatNeedsIt(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	ann, ctx := r.AddTenant(t, "ann@example.com"), t.Context()
	kitchen, study, hall := addEndpoint(t, ann, "kitchen", agentURL(1, "s")).GetId(), addEndpoint(t, ann, "study", agentURL(2, "s")).GetId(), addEndpoint(t, ann, "hall", agentURL(3, "s")).GetId()
	notes, lamps := addServer(t, ann, remote("notes")).GetId(), addServer(t, ann, handDefined("key")).GetId()
	binding := bindPinned(t, ann, study, notes, "pinned").GetId()
	r.Exec(t, `UPDATE endpoints SET sealed_url = sealed_url || 'x' WHERE id = $1`, kitchen)
	r.Exec(t, `UPDATE bindings SET sealed_settings = sealed_settings || 'x'`)
	r.Exec(t, `UPDATE servers SET sealed_settings = sealed_settings || 'x' WHERE id = $1`, lamps)

	view := watchRoutes(t, r)
	same(t, "routes", []bool{view.routes[kitchen] != nil, view.routes[study] != nil, view.routes[hall] != nil}, []bool{false, false, true})
	for endpoint, damaged := range map[string]string{kitchen: kitchen, study: binding} {
		why := try(ann.GetEndpoint(ctx, &v1.GetEndpointRequest{Id: endpoint})).ok(t).GetStatus().GetCause()
		same(t, "the cause names the row", why.GetCode() == "secret_unreadable" && strings.Contains(why.GetMessage(), damaged), true)
	}
	specs := try(try(clusterv1.NewSpecServiceClient(r.Dial(t, registrytest.ToolrunnerToken)).WatchSpecs(ctx, &clusterv1.WatchSpecsRequest{Pool: "default"})).ok(t).Recv()).ok(t)
	same(t, "specs", len(specs.GetSpecs()), 1)
	same(t, "left out", specs.GetRemovedServerIds(), []string{lamps})
	specOf(t, r, lamps).fails(t, "secret_unreadable")

	same(t, "servers listed", len(try(ann.ListServers(ctx, &v1.ListServersRequest{})).ok(t).GetServers()), 2)
	same(t, "bindings listed", len(try(ann.ListBindings(ctx, &v1.ListBindingsRequest{})).ok(t).GetBindings()), 1)
	try(ann.DeleteServer(ctx, &v1.DeleteServerRequest{Id: lamps})).ok(t)
	try(ann.DeleteBinding(ctx, &v1.DeleteBindingRequest{Id: binding})).ok(t)
	view.until(func() bool { return view.routes[study] != nil })

	oldKey, newKey := r.Config(t).SecretKey, bytes.Repeat([]byte("n"), 32)
	r.Stop()
	rotating := r.Replica(t, func(cfg *registry.Config) { cfg.SecretKey, cfg.Accounts.PreviousSecretKeys = newKey, [][]byte{oldKey} })
	registrytest.Eventually(t, func() error {
		if !strings.Contains(rotating.Log.String(), "open a secret of "+kitchen) {
			return errors.New("the rotation has not named the damaged row")
		}
		return nil
	})
	rotating.Stop()
	rotated := r.Replica(t, func(cfg *registry.Config) { cfg.SecretKey = newKey })
	same(t, "after a rotation", watchRoutes(t, rotated).routes[hall].GetUrl(), agentURL(3, "s"))
}

func TestTheConfigFileReplacesItsDamagedSecrets(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	operator := r.Operator(t)
	const file = `{"mcpEndpoint": %q, "mcpServers": {"a": {"url": "https://a.test"}}}`
	ids := map[string]string{}
	for _, entry := range applyFile(t, operator, file, agentURL(1, "s")).GetEntries() {
		ids[entry.GetKind()] = entry.GetId()
	}
	r.Exec(t, `UPDATE endpoints SET sealed_url = sealed_url || 'x'; UPDATE servers SET sealed_settings = sealed_settings || 'x'`)
	applyFile(t, operator, file, agentURL(1, "s"))
	same(t, "endpoint", watchRoutes(t, r).routes[ids["endpoint"]].GetUrl(), agentURL(1, "s"))
	same(t, "server", specOf(t, r, ids["server"]).ok(t).GetServer().GetUrl(), "https://a.test")
}
