package backoff

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"
)

func TestLoopDoublesUpToMaxAndStartsOverWhenStable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		want := []time.Duration{1, 2, 4, 5, 5, 1, 2}
		const stableAttempt = 5
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var failedAt time.Time
		attempt := 0
		Policy{Min: time.Second, Max: 5 * time.Second}.Loop(ctx, func(context.Context) error {
			if attempt > 0 {
				if got, most := time.Since(failedAt), want[attempt-1]*time.Second; got > most || got < most*3/4 {
					t.Errorf("wait %d = %v, want up to a quarter under %v", attempt, got, most)
				}
			}
			switch attempt {
			case stableAttempt:
				time.Sleep(time.Minute)
			case len(want):
				cancel()
			}
			attempt++
			return io.EOF
		}, func(error) { failedAt = time.Now() })
	})
}

func TestTicksFallTogetherWheneverTheirLoopsBegan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		defer func(was time.Time) { started = was }(started)
		started = time.Now()
		time.Sleep(70 * time.Millisecond)
		for _, step := range []struct{ interval, want time.Duration }{{250, 250}, {250, 500}, {1000, 1000}, {500, 1500}} {
			Tick(t.Context(), step.interval*time.Millisecond)
			if got := time.Since(started); got != step.want*time.Millisecond {
				t.Errorf("a tick of %d ms came at %v, want %d ms", step.interval, got, step.want)
			}
		}
	})
}
