package toolset

import (
	"fmt"
	"testing"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

func TestAStageOnlyGrows(t *testing.T) {
	const endpoints = 2000
	staged := map[int]bool{}
	for _, percent := range []int32{0, 1, 10, 50, 99, 100} {
		isStaged := Staged("group", &v1.Stage{Percent: percent})
		for i := range endpoints {
			if isStaged(fmt.Sprint(i)) {
				staged[i] = true
			} else if staged[i] {
				t.Fatalf("endpoint %d left the stage at %d%%", i, percent)
			}
		}
		if off := len(staged) - endpoints*int(percent)/100; max(off, -off) > endpoints/40 || percent%100 == 0 && off != 0 {
			t.Errorf("%d%% is %d of %d endpoints", percent, len(staged), endpoints)
		}
	}
}

func TestEachSideOfAGroupSharesOneSet(t *testing.T) {
	catalog := &clusterv1.Catalog{ServerId: "s", Tools: []*v1.Tool{{Name: "old"}, {Name: "new", Number: 1}}}
	side := func(tool string, revision int64) []*v1.Binding {
		return []*v1.Binding{{ServerId: "s", Tools: []string{tool}, GroupId: "g", GroupRevision: revision}}
	}
	group := NewGroup(&clusterv1.RouteGroup{GroupId: "g", Bindings: side("old", 1), StagedBindings: side("new", 2), Stage: &v1.Stage{Percent: 50}})
	var cache Cache
	sets, staged := map[*Set]bool{}, Staged("g", group.GetStage())
	for i := range 100 {
		id := fmt.Sprint(i)
		route := &clusterv1.Route{EndpointId: id, Values: &clusterv1.EndpointValues{Vars: map[string]string{"child": id}}}
		set := cache.Get(route, func(string) *clusterv1.Catalog { return catalog }, group)
		if sets[set] = true; (set.Lookup("new") != nil) != staged(id) || (set.Lookup("old") != nil) == staged(id) {
			t.Errorf("endpoint %s, whose being staged is %v, has %s", id, staged(id), set.List())
		}
	}
	if len(sets) != 2 {
		t.Errorf("there are %d sets", len(sets))
	}
}
