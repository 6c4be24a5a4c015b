package server

import (
	"slices"
	"testing"

	"queqiao/pkg/bus"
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
