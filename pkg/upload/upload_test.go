package intake

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
)

func tabOf(budget *Budget, sender string) *Tab {
	return &Tab{Budget: budget, Identify: func() (string, error) { return sender, nil }}
}

// fill opens requests of one sender until one is refused.
func fill(t *testing.T, budget *Budget, sender string) (tabs []*Tab) {
	for {
		tab := tabOf(budget, sender)
		if err := tab.Add(FreeBytes + 1<<20); err != nil {
			if !Busy.Is(err) {
				t.Fatal(err)
			}
			return tabs
		}
		tabs = append(tabs, tab)
	}
}

func TestEachGreedySenderTakesHalfOfWhatRemains(t *testing.T) {
	t.Parallel()
	var budget Budget
	var open []*Tab
	for i, wantMiB := range []int{96, 48, 24, 12, 6, 3, 1} {
		tabs := fill(t, &budget, strconv.Itoa(i))
		if open = append(open, tabs...); len(tabs) != wantMiB {
			t.Errorf("sender %d got %d MiB, want %d", i, len(tabs), wantMiB)
		}
	}
	if err := tabOf(&budget, "0").Add(FreeBytes); err != nil {
		t.Errorf("an ordinary request of a greedy sender: %v", err)
	}
	for _, tab := range open {
		tab.Clear()
	}
	if budget.total != 0 || len(budget.held) != 0 {
		t.Errorf("%d bytes of %d senders are still held", budget.total, len(budget.held))
	}
	if err := tabOf(&budget, "0").Add(budgetBytes); !TooLarge.Is(err) {
		t.Errorf("a request that can never fit: %v", err)
	}
}

func TestABodyNeedsAKnownSenderOnlyPastTheFreeBytes(t *testing.T) {
	t.Parallel()
	var budget Budget
	post := func(size int, sender string) (held int, err error) {
		budget.Meter(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if sender != "" {
				BodyOf(r).Vouch(func() (string, error) { return sender, nil })
			}
			_, err = io.Copy(io.Discard, r.Body)
			held = budget.total
		})).ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", strings.NewReader(strings.Repeat("x", size))))
		return held, err
	}
	if held, err := post(FreeBytes, ""); held != 0 || err != nil {
		t.Errorf("a small anonymous body held %d bytes: %v", held, err)
	}
	if held, err := post(FreeBytes+1, ""); held != 0 || !anonymous.Is(err) {
		t.Errorf("a large anonymous body held %d bytes: %v", held, err)
	}
	if held, err := post(FreeBytes+1000, "ann"); held != 1000 || err != nil || budget.total != 0 {
		t.Errorf("a user's body held %d bytes, and %d afterwards: %v", held, budget.total, err)
	}
}
