package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"queqiao/pkg/backoff"
)

// settleTime lets start-up work, its garbage and its spare database connections pass before an idle bridge is measured.
const settleTime = 40 * time.Second

// whileIdle watches a bridge that gets no request, for duration.
func (r *result) whileIdle(ctx context.Context, x *xiaozhi, running *runningBridge, duration time.Duration) {
	if x.work.tls { // TLS buffers grow with traffic, and stay
		x.load(ctx, 0)
	}
	backoff.Sleep(ctx, settleTime)
	start, cpu, written := time.Now(), running.cpu(), running.writtenBytes()
	backoff.Sleep(ctx, duration)
	elapsed := time.Since(start)
	r.coreShare = (running.cpu() - cpu).Seconds() / elapsed.Seconds()
	r.writtenKiBAnHour = (running.writtenBytes() - written) / 1024 / elapsed.Hours()
}

const idleHeading = `| work | bridge | memory MiB | KiB for each further endpoint | % of a core | KiB written an hour | ready s | wrong |
|---|---|--:|--:|--:|--:|--:|--:|`

func (r result) printIdle(out io.Writer, work workload, name string, wrong int64) {
	each := ""
	if work.endpoints > 1 {
		each = fmt.Sprintf("%.1f", r.kibPerEndpoint)
	}
	fmt.Fprintf(out, "| %s | %s | %.0f | %s | %.2f | %.0f | %.1f | %d |\n",
		work.name, name, r.memoryKiB/1024, each, 100*r.coreShare, r.writtenKiBAnHour, r.ready.Seconds(), wrong)
}
