package registry_test

import (
	"fmt"
	"testing"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/rpc"
	"queqiao/services/registry/importer"
	"queqiao/services/registry/registrytest"
	"queqiao/services/registry/store"
)

const emptyFile = `{"mcpServers": {}}`

func fileWith(servers string) string {
	return fmt.Sprintf(`{"mcpEndpoint": %q, "mcpServers": {%s}}`, agentURL(1, "s"), servers)
}

func offeredTo(t *testing.T, tenant *registrytest.Tenant, endpointID string) string {
	t.Helper()
	return names(try(tenant.PreviewEndpoint(t.Context(), &v1.PreviewEndpointRequest{Id: endpointID})).ok(t).GetTools())
}

func TestWhatLeavesTheFileReturnsWhole(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	startRunner(t, r, "read")
	operator, ctx := r.Operator(t), t.Context()
	file := fileWith(`"a": {"url": "https://a.test"}`)
	entries := applyFile(t, operator, "%s", file).GetEntries()
	endpoint, server := entries[0].GetId(), entries[1].GetId()
	awaitHealth(t, operator, server, healthy)
	own, hall := awaitHealth(t, operator, addServer(t, operator, remote("own")).GetId(), healthy).GetId(), addEndpoint(t, operator, "hall", "").GetId()
	bindAll(t, operator, endpoint, own)
	bindPinned(t, operator, hall, server, "pinned key")
	r.Exec(t, `INSERT INTO credentials (id, tenant_id, digest, session, read_only, name, hint, outlet_id)
		VALUES (gen_random_uuid(), $1, 'digest', false, false, 'outlet', '', $2)`, store.OperatorTenant, endpoint)
	r.Exec(t, "INSERT INTO grants (id, revision) VALUES ($1, gen_random_uuid())", server)
	count := func(rows string) (n int) {
		try(0, r.DB.QueryRow(ctx, "SELECT count(*) FROM "+rows).Scan(&n)).ok(t)
		return n
	}
	const usableKeys = "credentials c JOIN tenants t ON t.id = c.tenant_id WHERE c.outlet_id IS NOT NULL AND NOT t.disabled"
	bindings := func() []*v1.Binding {
		return try(operator.ListBindings(ctx, &v1.ListBindingsRequest{})).ok(t).GetBindings()
	}
	before, tools, gateway := bindings(), offeredTo(t, operator, endpoint), watchRoutes(t, r)
	same(t, "tools", tools, "read own_read queqiao_result")

	same(t, "removal", summary(applyFile(t, operator, emptyFile)), "agent-1 removed, a removed")
	gateway.until(func() bool { return gateway.routes[endpoint] == nil && gateway.catalogs[server] == nil })
	try(operator.GetEndpoint(ctx, &v1.GetEndpointRequest{Id: endpoint})).fails(t, "not_found")
	try(operator.GetServer(ctx, &v1.GetServerRequest{Id: server})).fails(t, "not_found")
	same(t, "bindings and keys while away", len(bindings())+count(usableKeys), 0)

	sweeper := &importer.Service{Store: store.New(r.DB, nil)}
	age := func(interval string) {
		for _, table := range []string{"endpoints", "servers"} {
			r.Exec(t, "UPDATE "+table+" SET removed_at = removed_at - $1::interval", interval)
		}
		try(0, sweeper.SweepTrash(ctx)).ok(t)
	}
	age("29 days")
	same(t, "return", summary(applyFile(t, operator, "%s", file)), "agent-1 created config_restored, a created config_restored")
	gateway.until(func() bool {
		return len(gateway.routes[endpoint].GetBindings()) == 2 && gateway.catalogs[server] != nil
	})
	same(t, "bindings", bindings(), before)
	same(t, "tools", offeredTo(t, operator, endpoint), tools)
	same(t, "keys and grants", []int{count(usableKeys), count("grants")}, []int{1, 1})

	same(t, "rename", summary(applyFile(t, operator, "%s", fileWith(`"b": {"url": "https://a.test"}`))), "agent-1 unchanged, b updated")
	same(t, "bindings of the renamed server", len(bindings()), len(before))
	other := fileWith(`"c": {"url": "https://a.test", "headers": {"X-Account": "2"}}`)
	same(t, "another account", summary(applyFile(t, operator, "%s", other)), "agent-1 unchanged, b removed, c created")

	applyFile(t, operator, emptyFile)
	age("31 days")
	same(t, "what is left", []int{count("endpoints"), count("servers"), count("removed_bindings"), count("grants")}, []int{1, 1, 0, 0})
}

func TestAReturningToolTakesNoNameThatIsInUse(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	startRunner(t, r, "read")
	operator := r.Operator(t)
	const a, b = `"a": {"url": "https://a.test"}`, `"b": {"url": "https://b.test"}`
	var endpoint string
	for _, step := range []struct{ servers, want string }{{a, "read"}, {b, "read"}, {a + "," + b, "a_read read"}} {
		for _, entry := range applyFile(t, operator, "%s", fileWith(step.servers)).GetEntries() {
			if entry.GetKind() == "endpoint" {
				endpoint = entry.GetId()
			} else if entry.GetAction() != v1.ConfigAction_CONFIG_ACTION_REMOVED {
				awaitHealth(t, operator, entry.GetId(), healthy)
			}
		}
		same(t, step.servers, offeredTo(t, operator, endpoint), step.want+" queqiao_result")
	}
}

func TestAnImportBringsBackWhatLeftTheFileAsEditable(t *testing.T) {
	t.Parallel()
	operator, ctx := registrytest.Start(t).Operator(t), t.Context()
	file := fileWith(`"a": {"url": "https://a.test"}`)
	endpoint := applyFile(t, operator, "%s", file).GetEntries()[0].GetId()
	applyFile(t, operator, emptyFile)
	report := try(operator.ImportConfig(ctx, &v1.ImportConfigRequest{Source: &v1.ImportConfigRequest_Text{Text: file}})).ok(t)
	same(t, "report", summary(report), "agent-1 created config_restored, a created config_restored")
	try(operator.UpdateEndpoint(ctx, &v1.UpdateEndpointRequest{Endpoint: &v1.Endpoint{Id: endpoint, Name: "mine"}})).ok(t)
	same(t, "the file's next load", summary(applyFile(t, operator, emptyFile)), "")
}

func TestAMemberBringsBackNoCommandThatAnAdminRemoved(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	operator := r.Operator(t)
	member := r.AddMember(t, operator, "member@example.com", ownerRole)
	const shell, own = `"shell": {"command": "true"}`, `"own": {"url": "https://own.test"}`
	imported := func(by *registrytest.Tenant, servers string) string {
		source := &v1.ImportConfigRequest_Text{Text: `{"mcpServers": {` + servers + `}}`}
		return summary(try(by.ImportConfig(t.Context(), &v1.ImportConfigRequest{Source: source})).ok(t))
	}
	imported(operator, shell)
	imported(member, own)
	empty := textFile(`{"mcpServers": {}}`)
	empty.Prune, empty.ConfirmedRemovals = true, 2
	applyTo(t, operator, empty).ok(t)

	same(t, "by the member", imported(member, shell+","+own), "shell skipped stdio_for_admins, own created config_restored")
	same(t, "by an admin", imported(operator, shell), "shell created config_restored")
}

func TestTheOperatorCannotActInTheTrash(t *testing.T) {
	t.Parallel()
	inTrash := rpc.WithTenant(t.Context(), store.TrashTenant)
	try(registrytest.Start(t).Operator(t).ListEndpoints(inTrash, &v1.ListEndpointsRequest{})).fails(t, "not_found")
}
