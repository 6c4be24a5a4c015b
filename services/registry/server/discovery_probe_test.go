package server

import (
	"slices"
	"testing"

	"queqiao/pkg/bus"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/store/db"
)

func TestOnlyAContradictionBringsADiscoveryAndEverMoreRarely(t *testing.T) {
	p := &prober{}
	discoveredAt := func(healthy bool, found bus.Probed) (rounds []int) {
		for round := 1; round <= 10; round++ {
			before := p.doubts
			p.doubts = map[string]doubt{}
			if p.contradicted([]db.ProbedServersRow{{ID: "id", Healthy: healthy}}, found, before) != nil {
				rounds = append(rounds, round)
			}
		}
		return rounds
	}
	for _, test := range []struct {
		healthy bool
		found   bus.Probed
		want    []int
	}{
		{true, bus.ProbedUp, nil},
		{true, bus.ProbedDown, []int{1, 2, 4, 8}},
		{false, bus.ProbedUp, []int{1, 2, 4, 8}},
		{false, bus.ProbedDown, nil},
		{true, "", nil},
	} {
		if got := discoveredAt(test.healthy, test.found); !slices.Equal(got, test.want) {
			t.Errorf("healthy=%v, probed %q: discovered in rounds %v, want %v", test.healthy, test.found, got, test.want)
		}
	}
}

func TestOneReadyRegistryProbes(t *testing.T) {
	nodes := []*v1.Node{
		{Id: "gateway", Role: "gateway", Ready: true}, {Id: "unready", Role: "registry"},
		{Id: "older", Role: "registry", Ready: true}, {Id: "younger", Role: "registry", Ready: true},
	}
	for _, node := range nodes {
		if got := leads(nodes, node.GetId()); got != (node.GetId() == "older") || leads(nil, node.GetId()) {
			t.Errorf("%s leads: %v", node.GetId(), got)
		}
	}
}
