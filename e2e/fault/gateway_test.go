package fault_test

import (
	"context"
	"slices"
	"strings"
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

// gatewayFrozen also sends calls to the frozen gateway's sockets. Their users will have asked again by the time it wakes.
func gatewayFrozen(t testing.TB, s size) {
	r := newRig(t, s, layout{})
	victim := r.Start(t, "gateway")
	r.begin(victim, r.Start(t, "gateway"))
	old := r.load.apart()
	var thaw func()
	r.takeOver(victim, func() { thaw = freeze(t, victim.Process) }, func() {
		for i, socket := range r.sockets() {
			if socket != r.before[i] {
				old.running.Go(func() { old.callOnSocket(t, r.before[i]) })
			}
		}
		r.load.awaitSuccesses(t, 20)
		thaw()
	})
	expectNoneRan(t, old)
}

// loneGatewayFrozen has no one to take over, so the gateway wakes with its leases, and with calls past their deadline.
func loneGatewayFrozen(t testing.TB, s size) {
	const deadline = 3 * time.Second
	r := newRig(t, s, layout{})
	gateway := r.Start(t, "gateway")
	r.begin(gateway)
	agents, old := r.addAgents(r.addUser("hasty@example.com"), 5, harness.Object{"deadline": deadline.String()}, nil)

	thaw := freeze(t, gateway.Process)
	time.Sleep(deadline / 3) // the signal does not stop every thread at once
	for _, agent := range agents {
		old.running.Go(func() { old.call(t, agent, false) })
	}
	time.Sleep(deadline)
	thaw()
	expectNoneRan(t, old)
	r.finish()
}

func expectNoneRan(t testing.TB, old *load) {
	t.Helper()
	old.finish(t)
	report(t, float64(len(old.calls)), "old-calls-sent")
	if len(old.calls) == 0 {
		t.Error("no call was sent")
	}
	for _, c := range old.calls {
		if old.tool.ran(c.name) > 0 {
			t.Errorf("an old call ran: %v", c)
		}
	}
}

// toolsChange gives a new tool to every agent, and to a few whose sockets are never idle.
func toolsChange(t testing.TB, s size) {
	r := newRig(t, s, layout{})
	r.begin(r.Start(t, "gateway"))
	agents, busy := r.addAgents(r.addUser("busy@example.com"), 2, nil, nil)
	busy.tool.takes.Store(int64(400 * time.Millisecond))
	busy.start(t, agents, 40)
	busy.awaitSuccesses(t, 10)
	awaitNewTool := func(agents []*simulator.Agent) {
		r.forEach(agents, func(ctx context.Context, _ int, agent *simulator.Agent) error {
			_, err := agent.WaitForTool(ctx, "new")
			return err
		})
	}

	start := time.Now()
	busy.tool.addTool("new")
	r.tool.addTool("new")
	awaitNewTool(r.agents)
	report(t, time.Since(start).Seconds(), "s/all-have-it")
	report(t, r.stats().LongestAway.Seconds(), "s/longest-away")
	busy.awaitSuccesses(t, 160) // for longer than a moving socket would take calls
	expectNone(t, slices.DeleteFunc(busy.finish(t), call.cutOff))
	failed := r.finish()
	awaitNewTool(agents)

	report(t, float64(len(failed)), "calls-crossed-a-close")
	expectNone(t, slices.DeleteFunc(failed, r.crossedAClose))
}

// crossedAClose reports whether a request was on its way when its socket closed, and so did not run.
// It is refused if it arrives just before the close frame leaves.
func (r *rig) crossedAClose(c call) bool {
	return r.tool.ran(c.name) == 0 && (c.cutOff() || strings.Contains(c.text, "being renewed"))
}

func gatewayCutFromNATS(t testing.TB, s size) {
	r := newRig(t, s, layout{})
	link := newLink(t, r.nats[0].address)
	victim := r.Start(t, "gateway", "--nats-url", natsURL("gateway", &natsNode{address: link.address}))
	r.begin(victim, r.Start(t, "gateway"))
	r.takeOver(victim, link.cut, func() { link.leadTo(r.nats[0].address) })
}

// takeOver has a gateway go away with its sockets open, and come back once it has been replaced.
func (r *rig) takeOver(victim *harness.Role, leave, comeBack func()) {
	start := time.Now()
	leave()
	harness.Eventually(r, func() error {
		shards, sockets := harness.GatewayShares(r, r.Operator)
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

	failed := r.finish()
	report(t, float64(len(failed)), "calls-not-accepted")
	expectNone(t, slices.DeleteFunc(failed, r.crossedAClose))
	stats := r.stats()
	if stats.Overlaps > 0 || stats.Sockets < r.baseline.Sockets+len(r.agents) {
		t.Errorf("want every socket moved, and none overlapping; got %+v", stats)
	}
	report(t, stats.LongestAway.Seconds(), "s/longest-away")
}
