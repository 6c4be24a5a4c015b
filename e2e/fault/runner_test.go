package fault_test

import (
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

func toolrunnerKilled(t testing.TB, s size) {
	const started = 10
	r := newRig(t, s, layout{})
	r.begin(r.Start(t, "gateway"))
	held := make(chan call, started)
	for _, agent := range r.agents[:started] {
		go func() { held <- r.load.call(t, agent, true) }()
	}
	r.tool.awaitHolding(t, started)
	r.Start(t, "toolrunner").WaitReady(t)
	r.load.awaitSuccesses(t, 20)

	// Frozen first, so that it dies with calls that it has taken from the queue and not started.
	start := time.Now()
	r.runner.Signal(syscall.SIGSTOP)
	r.load.awaitSuccesses(t, 10)
	r.runner.Kill()
	killed := time.Now()

	unknown := func(c call) bool { return strings.Contains(c.text, "outcome is unknown") }
	for range started {
		if c := <-held; !unknown(c) {
			t.Errorf("a started call was answered: %v", c)
		}
	}
	report(t, time.Since(start).Seconds(), "s/outcome-unknown")
	// A call that began just as the runner stopped may have had its permit.
	failed := slices.DeleteFunc(r.finish(), func(c call) bool { return unknown(c) && c.start.Before(killed) })
	expectNone(t, failed)
	report(t, slowest(slices.DeleteFunc(r.load.since(start), unknown)).Seconds(), "s/slowest-moved-call")
	r.expectNoSocketDropped()
}

func slowest(calls []call) (longest time.Duration) {
	for _, c := range calls {
		longest = max(longest, c.end.Sub(c.start))
	}
	return longest
}

func serverHangs(t testing.TB, s size) {
	const agents, callsEach = 10, 100
	r := newRig(t, s, layout{})
	r.begin(r.Start(t, "gateway"))
	stuck, hung := r.addAgents(r.addUser("hung@example.com"), agents, nil, nil)
	before := p99(r.load.awaitSuccesses(t, s.sample))

	var waiting sync.WaitGroup
	for i := range agents * callsEach {
		waiting.Go(func() { hung.call(t, stuck[i%agents], true) })
	}
	hung.tool.awaitHolding(t, agents*callsEach)
	during := p99(r.load.awaitSuccesses(t, s.sample))
	if !s.hangPastDeadline {
		hung.tool.release()
	}
	waiting.Wait()
	hung.tool.release()

	report(t, before.Seconds()*1000, "ms/p99-before")
	report(t, during.Seconds()*1000, "ms/p99-during")
	late := hung.finish(t)
	report(t, slowest(late).Seconds(), "s/slowest-ticket")
	expectNone(t, slices.DeleteFunc(late, func(c call) bool { return strings.Contains(c.text, "ticket=") }))
	expectNone(t, r.finish())
}
