package fault_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"queqiao/e2e/harness"
	"queqiao/pkg/xiaozhi/simulator"
)

func gatewayKilled(t testing.TB, s size) {
	r := newRig(t, s, layout{})
	victim := r.Start(t, "gateway")
	r.begin(victim, r.Start(t, "gateway"))

	start := time.Now()
	victim.Kill()
	r.awaitSpread(1)
	r.sockets()
	if r.stats().Sockets == r.baseline.Sockets {
		t.Error("the killed gateway had no sockets")
	}
	report(t, time.Since(start).Seconds(), "s/all-back")
	report(t, r.stats().LongestAway.Seconds(), "s/longest-away")
	expectNone(t, slices.DeleteFunc(r.finish(), call.cutOff))
}

func gatewayCutFromNATS(t testing.TB, s size) {
	r := newRig(t, s, layout{})
	link := newLink(t, r.nats[0].address)
	victim := r.Start(t, "gateway", "--nats-url", "nats://"+link.address)
	r.begin(victim, r.Start(t, "gateway"))
	r.takeOver(victim, link.cut, func() { link.leadTo(r.nats[0].address) })
}

// takeOver has a gateway go away with its sockets open, and come back once it has been replaced.
func (r *rig) takeOver(victim *harness.Role, leave, comeBack func()) {
	start := time.Now()
	leave()
	harness.Eventually(r, func() error {
		shards, sockets := r.gatewayShares()
		return expect(len(shards)*sockets, len(r.agents), "sockets are the survivor's")
	})
	report(r.TB, time.Since(start).Seconds(), "s/taken-over")
	r.awaitTool(r.agents)
	report(r.TB, time.Since(start).Seconds(), "s/relays-reachable")

	taken, dialled := r.sockets(), r.stats().Sockets
	comeBack()
	victim.WaitReady(r)
	r.forEach(r.agents, func(ctx context.Context, i int, _ *simulator.Agent) (err error) {
		if r.before[i] != taken[i] {
			_, err = r.before[i].CloseCode(ctx)
		}
		return err
	})
	r.load.awaitSuccesses(r, r.size.callsPerSecond)
	if again := r.stats().Sockets - dialled; again > 0 {
		r.Errorf("it fought back: %d more sockets", again)
	}
	r.finish()
}

func rollingRestart(t testing.TB, s size) {
	r := newRig(t, s, layout{})
	roles := map[string][]*harness.Role{
		"gateway":    {r.Start(t, "gateway"), r.Start(t, "gateway")},
		"toolrunner": {r.runner},
		"api":        {r.Start(t, "api")},
	}
	r.begin(roles["gateway"]...)
	stop := func(role *harness.Role) {
		if err := role.Stop(t); err != nil {
			t.Errorf("a role stopped with %v", err)
		}
	}
	stop(r.registry) // its successor needs its port
	r.registry = r.Start(t, "registry").WaitReady(t)
	for name, running := range roles {
		for _, old := range running {
			r.Start(t, name).WaitReady(t)
			stop(old)
		}
	}
	r.awaitSpread(2)

	// A request that crosses the close is turned away, or cut off, and never runs. Any other must have its result.
	failed := r.finish()
	report(t, float64(len(failed)), "calls-not-accepted")
	expectNone(t, slices.DeleteFunc(failed, func(c call) bool {
		return r.tool.ran(c.name) == 0 && (c.cutOff() || strings.Contains(c.text, "being renewed"))
	}))
	stats := r.stats()
	if stats.Overlaps > 0 || stats.Sockets < r.baseline.Sockets+len(r.agents) {
		t.Errorf("want every socket moved, and none overlapping; got %+v", stats)
	}
	report(t, stats.LongestAway.Seconds(), "s/longest-away")
}

// gatewayFrozen also sends calls to the frozen gateway's sockets. Their users will have asked again by the time it wakes.
func gatewayFrozen(t testing.TB, s size) {
	r := newRig(t, s, layout{})
	victim := r.Start(t, "gateway")
	r.begin(victim, r.Start(t, "gateway"))
	t.Cleanup(func() { victim.Signal(syscall.SIGCONT) })
	var old []string
	r.takeOver(victim, func() { victim.Signal(syscall.SIGSTOP) }, func() {
		for i, socket := range r.sockets() {
			if socket != r.before[i] {
				name := fmt.Sprint("old-", i)
				old = append(old, name)
				go func() { _, _ = r.before[i].Call(t.Context(), "count", fmt.Sprintf(`{"call":%q}`, name)) }()
			}
		}
		r.load.awaitSuccesses(t, 20)
		victim.Signal(syscall.SIGCONT)
	})
	report(t, float64(len(old)), "old-calls-sent")
	if ran := slices.DeleteFunc(old, func(name string) bool { return r.tool.ran(name) == 0 }); len(ran) > 0 {
		t.Errorf("calls ran on sockets that had been taken over: %v", ran)
	}
}
