package gateway

import (
	"testing"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/xiaozhi/simulator"
)

func TestEndpointsFollowTheirGroupAndItsServers(t *testing.T) {
	w := newWorld(t)
	w.timing.gather = 0
	s, _ := w.startGateway()
	of := func(server string) []*v1.Binding {
		return []*v1.Binding{{ServerId: server, AllTools: true, GroupId: "g"}}
	}
	tried, other := w.xiaozhi.NewAgent(simulator.Cloud), w.xiaozhi.NewAgent(simulator.Cloud)
	routes := []*clusterv1.Route{route("tried", tried.URL()), route("other", other.URL())}
	for _, r := range routes {
		r.Bindings, r.GroupIds = nil, []string{"g"}
	}
	w.send(&change{Groups: []*clusterv1.RouteGroup{{GroupId: "g", Bindings: of("s")}}, Routes: routes})
	must(tried.WaitForTool(w.ctx, "echo"))
	must(other.WaitForTool(w.ctx, "echo"))

	w.send(&change{
		Catalogs: []*clusterv1.Catalog{catalog("t", 1, "new")},
		Groups:   []*clusterv1.RouteGroup{{GroupId: "g", Bindings: of("s"), StagedBindings: of("t"), Stage: &v1.Stage{EndpointIds: []string{"tried"}}}},
	})
	must(tried.WaitForTool(w.ctx, "new"))
	w.send(catalogs(catalog("t", 2, "new", "newer")))
	must(tried.WaitForTool(w.ctx, "newer"))
	w.expectEcho(other, "other")
	w.expectSockets(other, 1)

	w.mu.Lock()
	w.history = nil
	w.epoch++
	w.mu.Unlock()
	w.await("a snapshot without the group leaves no trace of it", func() bool {
		s.fleet.mu.Lock()
		defer s.fleet.mu.Unlock()
		return len(s.fleet.byGroup)+len(s.fleet.binders)+len(s.fleet.groupsOf(routes[0])) == 0
	})
}
