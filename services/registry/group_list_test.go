package registry_test

import (
	"fmt"
	"testing"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/registrytest"
)

func TestGroupsAreListedBrieflyOrByName(t *testing.T) {
	t.Parallel()
	user := registrytest.Start(t).Operator(t)
	applyTo(t, user, textFile(`{"mcpServers": {"a": {"url": "https://a.test"}}, "groups": {"toys": {"servers": ["a"]}, "toys-2": {}},
		"endpoints": {"bear": {"outletOnly": true, "groups": ["toys"]}, "fox": {"outletOnly": true, "groups": ["toys-2", "toys"]}}}`)).ok(t)
	for want, req := range map[string]*v1.ListGroupsRequest{
		"toys 1 2, toys-2 0 1, ": {}, "toys 0 0, toys-2 0 0, ": {Brief: true}, "toys 1 0, toys-2 0 0, ": {WithoutStatus: true},
		"toys 1 2, ": {Name: "toys"}, "": {Name: "TOYS"},
	} {
		var got string
		for _, g := range try(user.ListGroups(t.Context(), req)).ok(t).GetGroups() {
			got += fmt.Sprintf("%s %d %d, ", g.GetName(), len(g.GetBindings()), g.GetStatus().GetEndpointCount())
		}
		same(t, req.String(), got, want)
	}
}

// BenchmarkListGroups has 100,000 endpoints in 50 groups.
func BenchmarkListGroups(b *testing.B) {
	r := registrytest.Start(b)
	tenant := r.Operator(b)
	bindings := map[string]*v1.Binding{addServer(b, tenant, remote("a")).GetId(): {AllTools: true}}
	for i := range 50 {
		try(tenant.CreateGroup(b.Context(), &v1.CreateGroupRequest{Group: &v1.Group{Name: fmt.Sprint("g", i), Bindings: bindings}})).ok(b)
	}
	r.Exec(b, `INSERT INTO endpoints (id, tenant_id, name, folded_name, folded_text, enabled, managed, host, peer_profile, agent_id, peer_key, sealed_url, groups)
		SELECT md5(i::text)::uuid, $1, 'toy-' || i, 'toy-' || i, '', true, false, '', 1, '', '', 'x', ARRAY['g' || i % 50] FROM generate_series(1, 100000) i`, tenant.ID)
	r.Exec(b, `INSERT INTO endpoint_states (endpoint_id, state, tool_count, event_nanos) SELECT id, 2, 0, 0 FROM endpoints`)
	r.Exec(b, "ANALYZE")
	for name, req := range map[string]*v1.ListGroupsRequest{"whole": {}, "brief": {Brief: true}, "by name": {Name: "g1"}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				try(tenant.ListGroups(b.Context(), req)).ok(b)
			}
		})
	}
}
