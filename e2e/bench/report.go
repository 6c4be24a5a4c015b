package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"
)

// A report prints a Markdown table, a workload at a time.
type report struct {
	out    io.Writer
	faults []error
}

func newReport(out io.Writer) *report {
	fmt.Fprintln(out, "| work | bridge | calls/s | Queqiao's rate to it | p50 ms | p99 ms | CPU µs a call | memory MiB | ready s | wrong |")
	fmt.Fprintln(out, "|---|---|--:|--:|--:|--:|--:|--:|--:|--:|")
	return &report{out: out}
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
		speed := fmt.Sprintf("%.0f | %.2f | %.2f | %.2f | %d", m.rate, median(results[0]).rate/m.rate, millis(m.p50), millis(m.p99), m.cpu.Microseconds())
		memory := fmt.Sprintf("%.0f", m.memoryKiB/1024)
		if work.far || work.ownChild {
			speed = m.pausedColumns(work)
		}
		if work.idle {
			speed = "| | | |"
			memory += fmt.Sprintf(" (%.1f KiB an endpoint)", m.kibPerEndpoint)
		}
		fmt.Fprintf(r.out, "| %s | %s | %s | %s | %.1f | %d |\n", work.name, bridges[i].name, speed, memory, m.ready.Seconds(), wrong)
	}
}

// verdict fails if any reply was wrong.
func (r *report) verdict() error { return errors.Join(r.faults...) }

func median(rounds []result) result {
	sorted := slices.SortedFunc(slices.Values(rounds), func(a, b result) int {
		return cmp.Or(cmp.Compare(a.rate, b.rate), cmp.Compare(a.kibPerEndpoint, b.kibPerEndpoint), cmp.Compare(a.p50, b.p50))
	})
	return sorted[len(sorted)/2]
}

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }
