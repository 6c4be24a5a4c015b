package gateway

import (
	"fmt"
	"testing"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	"queqiao/pkg/xiaozhi/simulator"
)

// holds returns how many endpoints a gateway has listed, and how many packed.
func holds(s *Service) (listed, packed int) {
	s.fleet.mu.Lock()
	defer s.fleet.mu.Unlock()
	for i := range s.fleet.shards {
		packed += len(s.fleet.shards[i].packed)
	}
	return len(s.fleet.endpoints), packed
}

func TestOthersEndpointsArePackedAndFollowEveryEdit(t *testing.T) {
	const count = 40
	w := newWorld(t)
	first, stopFirst := w.startGateway()
	agents := make([]*simulator.Agent, count)
	for i := range agents {
		agents[i] = w.xiaozhi.NewAgent(simulator.Cloud)
		w.put(route(fmt.Sprint(i), agents[i].URL()))
	}
	w.await("all are connected", func() bool { return first.describe().GetSockets() == count })
	second, _ := w.startGateway()
	w.await("each is listed by one gateway and packed by the other", func() bool {
		listed, packed := holds(first)
		otherListed, otherPacked := holds(second)
		return listed > 0 && packed > 0 && listed+packed == count && otherListed == packed && otherPacked == listed
	})

	// A quarter each: a new agent, a new server, removed, and missing from the next snapshot.
	var kept []*clusterv1.Route
	for i := 0; i < count; i += 4 {
		agents[i] = w.xiaozhi.NewAgent(simulator.Cloud)
		edited := []*clusterv1.Route{route(fmt.Sprint(i), agents[i].URL()), route(fmt.Sprint(i+1), agents[i+1].URL(), "t")}
		w.send(&change{Catalogs: []*clusterv1.Catalog{catalog("t", 1, "new")}, Routes: edited, RemovedEndpointIds: []string{fmt.Sprint(i + 2)}})
		kept = append(kept, edited...)
	}
	awaitHeld := func(s *Service, total int) {
		w.await(fmt.Sprint("a gateway holds ", total), func() bool {
			listed, packed := holds(s)
			return listed+packed == total
		})
	}
	awaitHeld(second, count*3/4)
	w.mu.Lock()
	w.history = []*change{{Catalogs: []*clusterv1.Catalog{catalog("s", 1, "echo"), catalog("t", 1, "new")}, Routes: kept}}
	w.epoch++
	w.mu.Unlock()
	awaitHeld(second, count/2)

	w.registry.Close() // the takeover needs no registry
	stopFirst()
	w.await("the second has every socket", func() bool { return second.describe().GetSockets() == count/2 })
	for i := 0; i < count; i += 4 {
		must(agents[i].WaitForTool(w.ctx, "echo"))
		must(agents[i+1].WaitForTool(w.ctx, "new"))
		w.expectEcho(agents[i], fmt.Sprint(i))
	}
	if listed, packed := holds(second); listed != count/2 || packed != 0 {
		t.Errorf("%d are listed and %d packed", listed, packed)
	}
}
