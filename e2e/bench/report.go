package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"
)

const speedHeading = `| work | bridge | calls/s | Queqiao's rate to it | p50 ms | p99 ms | CPU µs a call | the far ends' µs | memory MiB | ready s | wrong |
|---|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|`

// A report prints Markdown tables, a workload at a time.
type report struct {
	out     io.Writer
	heading string // of the table so far
	faults  []error
}

func (r *report) beginTable(heading string) {
	if r.heading != heading {
		r.heading = heading
		fmt.Fprintf(r.out, "\n%s\n", heading)
	}
}

// add prints each bridge's median round. Queqiao is the first bridge.
func (r *report) add(work workload, bridges []bridge, results [][]result) {
	for i, rounds := range results {
		if len(rounds) == 0 {
			continue
		}
		var wrong int64
		for _, round := range rounds {
			if wrong += round.wrong; round.wrong > 0 {
				r.faults = append(r.faults, fmt.Errorf("%s on %s: wrong reply, %s", bridges[i].name, work.name, round.example))
			}
		}
		m := median(rounds)
		if work.idle {
			r.beginTable(idleHeading)
			m.printIdle(r.out, work, bridges[i].name, wrong)
			continue
		}
		r.beginTable(speedHeading)
		speed := fmt.Sprintf("%.0f | %.2f | %.2f | %.2f | %.1f | %.1f",
			m.rate, median(results[0]).rate/m.rate, millis(m.p50), millis(m.p99), 1000*millis(m.cpu), 1000*millis(m.farCPU))
		if work.far || work.ownChild {
			speed = m.pausedColumns(work)
		}
		fmt.Fprintf(r.out, "| %s | %s | %s | %.0f | %.1f | %d |\n", work.name, bridges[i].name, speed, m.memoryKiB/1024, m.ready.Seconds(), wrong)
	}
}

// verdict fails if any reply was wrong.
func (r *report) verdict() error { return errors.Join(r.faults...) }

func median(rounds []result) result {
	sorted := slices.SortedFunc(slices.Values(rounds), func(a, b result) int {
		return cmp.Or(cmp.Compare(a.rate, b.rate), cmp.Compare(a.kibPerEndpoint, b.kibPerEndpoint), cmp.Compare(a.p50, b.p50), cmp.Compare(a.memoryKiB, b.memoryKiB))
	})
	return sorted[len(sorted)/2]
}

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }
