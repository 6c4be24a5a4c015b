// Package backoff spaces out retries and periodic work.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

// A Policy doubles its wait from Min to Max, and never gives up.
type Policy struct {
	Min, Max time.Duration
}

// Delay returns the wait after the given number of earlier failures, counted from 0.
// Jitter takes up to a quarter off, so that peers that failed together retry apart.
func (p Policy) Delay(failures int) time.Duration {
	wait := p.Min
	for ; failures > 0 && wait < p.Max; failures-- {
		wait *= 2
	}
	wait = min(wait, p.Max)
	return wait - rand.N(wait/4+1)
}

// Sleep waits for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

var started = time.Now()

// Tick is Sleep until the process has run for the next multiple of interval. Loops whose intervals
// divide each other then wake it together, and waking is most of what an idle process spends.
func Tick(ctx context.Context, interval time.Duration) bool {
	return Sleep(ctx, UntilTick(interval))
}

// UntilTick returns how long Tick would wait.
func UntilTick(interval time.Duration) time.Duration { return interval - time.Since(started)%interval }

// Loop runs attempt again and again until ctx ends, and passes each error to failed.
// An attempt that outlasts Max was stable, so the wait after it starts over.
func (p Policy) Loop(ctx context.Context, attempt func(context.Context) error, failed func(error)) {
	for failures := 0; ; failures++ {
		start := time.Now()
		err := attempt(ctx)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			failed(err)
		}
		if time.Since(start) > p.Max {
			failures = 0
		}
		if !Sleep(ctx, p.Delay(failures)) {
			return
		}
	}
}
