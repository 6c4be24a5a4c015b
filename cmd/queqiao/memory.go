package main

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"queqiao/pkg/backoff"
)

const (
	// ballastBytes is never touched, so it takes no memory, but it counts as live heap. A small heap
	// is then collected after this much garbage instead of every few megabytes.
	ballastBytes = 24 << 20
	// A process that allocates less than quietBytes in quietInterval makes a few dozen calls a second at most.
	quietInterval = 2 * time.Second
	quietBytes    = 1 << 20
)

// manageMemory trades memory for speed while the process is busy, and gives the memory back to
// the system once it is quiet. It never returns.
func manageMemory() {
	ballast := make([]byte, ballastBytes)
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	var atLastTick, atLastRelease uint64
	for backoff.Tick(context.Background(), quietInterval) {
		metrics.Read(samples)
		allocated, live := samples[0].Value.Uint64(), max(samples[1].Value.Uint64(), ballastBytes)-ballastBytes
		// A release costs in proportion to the live heap, so it waits for garbage in proportion too.
		if allocated-atLastTick < quietBytes && allocated-atLastRelease > live/4 {
			debug.FreeOSMemory()
			atLastRelease = allocated
		}
		atLastTick = allocated
		runtime.KeepAlive(ballast)
	}
}
