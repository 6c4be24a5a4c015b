package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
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
	const samples = 10 // memory rises and falls with collection, and with database connections
	for range samples {
		backoff.Sleep(ctx, duration/samples)
		r.memoryKiB += running.memoryKiB() / samples
		r.filesKiB += running.sum("smaps_rollup", "Pss_File") / samples
	}
	elapsed := time.Since(start)
	r.coreShare = (running.cpu() - cpu).Seconds() / elapsed.Seconds()
	r.writtenKiBAnHour = (running.writtenBytes() - written) / 1024 / elapsed.Hours()
}

// evictProgram has a bridge's program read from the disk again, as after a reboot. Linux may
// otherwise map all of a file that was just written, whether or not it is used.
func (b bridge) evictProgram() error {
	path, err := exec.LookPath(b.command[0])
	if err != nil {
		return err
	}
	return errors.Join(exec.Command("sync", path).Run(), exec.Command("dd", "if="+path, "iflag=nocache", "count=0").Run())
}

const idleHeading = `| work | bridge | memory MiB | of it, program files | KiB for each further endpoint | % of a core | KiB written an hour | ready s | wrong |
|---|---|--:|--:|--:|--:|--:|--:|--:|`

func (r result) printIdle(out io.Writer, work workload, name string, wrong int64) {
	each := ""
	if work.endpoints > 1 {
		each = fmt.Sprintf("%.1f", r.kibPerEndpoint)
	}
	fmt.Fprintf(out, "| %s | %s | %.0f | %.0f | %s | %.2f | %.0f | %.1f | %d |\n",
		work.name, name, r.memoryKiB/1024, r.filesKiB/1024, each, 100*r.coreShare, r.writtenKiBAnHour, r.ready.Seconds(), wrong)
}
