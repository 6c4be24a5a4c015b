package bindings

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

func TestABindingOffersExactlyWhatWasTicked(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	coin := func() bool { return random.IntN(2) == 0 }
	for range 500 {
		var (
			tools         []*v1.Tool
			shown, ticked []string
		)
		binding := &v1.Binding{AllTools: coin(), Resources: coin(), Tools: []string{"t0", "chosen"}, ExcludedTools: []string{"t1", "away"}}
		for i := range random.IntN(8) {
			tools = append(tools, &v1.Tool{Name: fmt.Sprint("t", i), Resource: coin(), OptIn: coin()})
			shown = append(shown, tools[i].GetName())
			if coin() {
				ticked = append(ticked, tools[i].GetName())
			}
		}

		choose(binding, append(slices.Clone(tools), &v1.Tool{Name: "new"}), append(shown, "just left"), ticked)

		if got := slices.Sorted(maps.Keys(offered(binding, tools))); !slices.Equal(got, ticked) {
			t.Fatalf("%v of %v offers %q, want %q", binding, tools, got, ticked)
		}
		later := offered(binding, []*v1.Tool{{Name: "away"}, {Name: "new"}, {Name: "just left"}, {Name: "chosen"}})
		if later["away"] || later["just left"] || !later["chosen"] || later["new"] != binding.GetAllTools() {
			t.Fatalf("%v later offers %v", binding, later)
		}
	}
}
