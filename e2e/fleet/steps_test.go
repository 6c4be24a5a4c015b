package fleet_test

import (
	"errors"
	"time"

	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"queqiao/e2e/harness"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

// startCold starts every role at once.
func (f *fleet) startCold() {
	start, before := time.Now(), f.processorTimes()
	for _, name := range []string{"registry", "toolrunner", "api"} {
		f.start(name)
	}
	for range f.gateways {
		f.start("gateway")
	}
	f.profile("start", 40*time.Second)
	f.awaitTool(calledTool)
	f.report("start: all list their tools after %.1f s", time.Since(start).Seconds())
	f.awaitSettled()
	f.awaitTool(calledTool)
	f.report("start: all show as connected after %.1f s and %d dials; processor seconds: %s",
		time.Since(start).Seconds(), f.stats.Sockets, f.processorTimes().minus(before).format(1))
}

// measureCalls first measures what the sockets cost with no calls, so it must be the first step.
func (f *fleet) measureCalls() {
	cores := func(period time.Duration) amounts {
		start, before := time.Now(), f.processorTimes()
		time.Sleep(period)
		return f.processorTimes().minus(before).times(1 / time.Since(start).Seconds())
	}
	time.Sleep(f.callsFor / 2) // until sockets are pinged at their steady rate
	idle := cores(f.callsFor / 2)
	f.report("idle: cores in use: %s", idle.format(2))

	f.startCalls()
	time.Sleep(f.callsFor / 4)
	f.tally("warm-up", never)
	f.profile("calls", f.callsFor)
	busy := cores(f.callsFor)
	perSecond := float64(f.tally("calls", never)) / f.callsFor.Seconds()
	f.report("calls: %.0f a second; cores in use: %s", perSecond, busy.format(2))
	f.report("calls: µs of processor time for each, above idle: %s", busy.minus(idle).times(1e6/perSecond).format(0))
	f.report("calls: MiB of memory: %s", f.memoryMiB().format(0))
	f.saveProfiles("heap", "heap")
}

func (f *fleet) killGateway() {
	f.startCalls()
	victim := f.takeOldest("gateway")
	f.profile("kill", 6*time.Second)
	start := time.Now()
	victim.Kill()
	dialled := 0
	f.await(func() error { // a simulator may not have seen its sockets end yet
		if dialled += f.awaitTool(calledTool); dialled == 0 {
			return errors.New("no socket is new")
		}
		return nil
	})
	dialled += f.awaitTool(calledTool)
	f.report("kill: its %d endpoints work again after %.1f s", dialled, time.Since(start).Seconds())
	f.awaitSettled()
	f.tally("kill", func(failure Failure) bool { return failure.Closing })
	f.start("gateway").WaitReady(f)
	f.awaitSettled()
	f.report("join: a new gateway has taken %d endpoints", f.awaitTool(calledTool))
	f.tally("join", f.crossedAClose)
}

// editGroup gives every agent a new tool, which the cloud sees only on a new socket.
func (f *fleet) editGroup() {
	f.startCalls()
	f.profile("edit", 15*time.Second)
	start := time.Now()
	must(v1.NewGroupServiceClient(f.cluster.Operator).UpdateGroup(harness.Context(f), &v1.UpdateGroupRequest{
		Group: &v1.Group{Id: f.groupID, Bindings: f.bindingsWithout()}, UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"bindings"}},
	}))
	committed := time.Since(start)
	defer f.tally("edit", f.crossedAClose) // even if patience runs out
	dialled := f.awaitTool(newTool)
	f.report("edit: committed in %d ms; all list the new tool after %.1f s and %d dials", committed.Milliseconds(), time.Since(start).Seconds(), dialled)
}

// restartInTurn replaces every role's process, one at a time.
func (f *fleet) restartInTurn() {
	f.startCalls()
	start := time.Now()
	f.stopOldest("registry") // its successor needs its port
	f.start("registry").WaitReady(f)
	for _, name := range []string{"toolrunner", "api", "gateway"} {
		for range len(f.roles[name]) {
			f.start(name).WaitReady(f)
			f.stopOldest(name)
			f.report("restart: replaced one %s", name)
		}
	}
	dialled := f.awaitTool(calledTool)
	f.report("restart: done after %.1f s and %d dials", time.Since(start).Seconds(), dialled)
	f.tally("restart", f.crossedAClose)
	f.awaitSettled()
	if dialled += f.awaitTool(calledTool); dialled < f.endpoints {
		f.Errorf("only %d sockets moved", dialled)
	}
	f.report("restart: all show as connected after %.1f s; MiB of memory: %s", time.Since(start).Seconds(), f.memoryMiB().format(0))
}
