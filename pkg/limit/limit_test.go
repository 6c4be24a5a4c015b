package limit

import (
	"context"
	"strconv"
	"testing"
	"testing/synctest"
)

func TestEachGreedyKeyTakesHalfOfWhatRemains(t *testing.T) {
	var c Counter
	var open []*Hold
	for i, wantMiB := range []int{96, 48, 24, 12, 6, 3, 1} {
		h, got := c.Hold(strconv.Itoa(i), Large), 0
		for h.Add(Large.Free); h.Add(1 << 20); {
			got++
		}
		if open = append(open, h); got != wantMiB {
			t.Errorf("key %d got %d MiB, want %d", i, got, wantMiB)
		}
	}
	if !c.Hold("0", Large).Add(Large.Free) {
		t.Error("a greedy key's small request was refused")
	}
	for _, h := range open {
		h.Close()
		h.Add(1 << 20)
	}
	if c.Total() != 0 || len(c.held) != 0 {
		t.Errorf("%d bytes of %d keys are still held", c.Total(), len(c.held))
	}
}

func TestAKeyIsCappedUntilItsContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c Counter
		ten := Cap{PerKey: 10}
		ctx, end := context.WithCancel(t.Context())
		if !c.TakeUntil(ctx, "a", 10, ten) || c.TakeUntil(ctx, "a", 1, ten) || !c.TakeUntil(ctx, "b", 10, ten) {
			t.Error("the cap is not 10 for each key")
		}
		end()
		if synctest.Wait(); c.Total() != 0 {
			t.Errorf("%d is still held", c.Total())
		}
	})
}

func TestCallersWaitOnlyBehindTheirOwnKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q Queue
		first, _ := q.Wait(t.Context(), "a", 1)
		other, _ := q.Wait(t.Context(), "b", 1)
		other()
		impatient, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := q.Wait(impatient, "a", 1); err == nil {
			t.Error("two callers run at once")
		}
		go func() {
			second, _ := q.Wait(t.Context(), "a", 1)
			second()
		}()
		synctest.Wait()
		first()
		if synctest.Wait(); len(q.lines) != 0 {
			t.Errorf("%d keys are left", len(q.lines))
		}
	})
}
