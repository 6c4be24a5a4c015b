package gateway

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	"queqiao/pkg/xiaozhi/simulator"
)

func catalogs(c ...*clusterv1.Catalog) *change { return &change{Catalogs: c} }

func TestChangedToolsAreAnnouncedAndRedialledOnceAfterCalls(t *testing.T) {
	w := newWorld(t)
	w.startGateway()
	cloud, cloudSocket := w.connect("cloud", simulator.Cloud)
	generic, genericSocket := w.connect("generic", simulator.Generic)
	relay, relaySocket := w.connect("relay", simulator.Relay)
	must(relay.Tools(w.ctx))
	held, answer := w.hold(cloudSocket)

	w.send(catalogs(catalog("s", 2, "echo", "hold", "new")))
	for _, socket := range []*simulator.Socket{cloudSocket, genericSocket, relaySocket} {
		if frame := must(socket.Next(w.ctx)); !strings.Contains(frame, "notifications/tools/list_changed") {
			t.Errorf("got %s", frame)
		}
	}
	must(generic.SocketAfter(w.ctx, genericSocket))
	w.send(catalogs(catalog("s", 3, "echo", "hold", "new", "newer")))
	must(cloudSocket.Next(w.ctx))
	w.expectSockets(cloud, 1)

	close(held.release)
	if got := <-answer; got != "for cloud" {
		t.Errorf("the call in flight was answered %q", got)
	}
	must(cloud.WaitForTool(w.ctx, "newer"))
	must(relay.WaitForTool(w.ctx, "newer"))
	w.await("the count is reported", func() bool { return w.status("relay").GetToolCount() == 4 })
	w.expectSockets(cloud, 2)
	w.expectSockets(relay, 1)
}

func TestInvisibleChangesAndNewSnapshotsLeaveSocketsAlone(t *testing.T) {
	w := newWorld(t)
	w.timing.gather = 0
	w.startGateway()
	kept, _ := w.connect("kept", simulator.Cloud)
	_, goneSocket := w.connect("gone", simulator.Cloud)

	limited := route("kept", kept.URL())
	limited.CallsPerMinute = 1000
	w.mu.Lock()
	w.history = []*change{catalogs(catalog("s", 2, "echo", "hold")), {Routes: []*clusterv1.Route{limited}}}
	w.epoch++
	clear(w.statuses)
	w.mu.Unlock()

	must(goneSocket.CloseCode(w.ctx))
	w.awaitState("kept", connected, "") // said again, in case the registry lost it
	w.expectEcho(kept, "kept")
	w.expectSockets(kept, 1)
}

func TestDiallingWaitsForFirstDiscovery(t *testing.T) {
	w := newWorld(t)
	w.timing.discovery = time.Hour
	w.startGateway()
	pending := catalog("slow", 1)
	pending.Discovered = false
	agent := w.xiaozhi.NewAgent(simulator.Cloud)
	w.send(catalogs(pending))
	w.put(route("e", agent.URL(), "slow", "disabled"))
	w.connect("other", simulator.Cloud)
	w.awaitState("e", connecting, "")

	w.send(catalogs(catalog("slow", 2, "late")))
	if names := simulator.Names(must(agent.Tools(w.ctx))); !slices.Contains(names, "late") {
		t.Errorf("the first list is %v", names)
	}
}

func TestMuteServerDelaysDiallingOnlyForAWhile(t *testing.T) {
	w := newWorld(t)
	w.timing.discovery = 100 * time.Millisecond
	w.startGateway()
	mute := catalog("mute", 1)
	mute.Discovered = false
	agent := w.xiaozhi.NewAgent(simulator.Cloud)
	w.send(catalogs(mute))
	w.put(route("e", agent.URL(), "mute"))
	w.expectEcho(agent, "e")
}

func TestToolsThatChangeWhileTheyAreCountedAreCountedAgain(t *testing.T) {
	w := newWorld(t)
	s, _ := w.startGateway()
	_, current := w.connect("e", simulator.Relay)
	f := s.fleet
	f.mu.Lock()
	e := f.endpoints["e"]
	f.mu.Unlock()

	old := e.current.Load()
	slow := &routeTools{route: old.route}
	counting, counted := make(chan struct{}), make(chan struct{})
	go slow.once.Do(func() {
		slow.set = e.tools(old)
		close(counting)
		<-counted
	})
	<-counting
	f.mu.Lock()
	e.current.Store(slow)
	e.markChanged()
	f.mu.Unlock()
	w.await("the count has begun", func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		return len(f.toReport) == 0
	})

	w.send(catalogs(catalog("s", 2, "echo", "hold", "new")))
	must(current.Next(w.ctx)) // list_changed
	close(counted)
	w.await("the new count is reported", func() bool { return w.status("e").GetToolCount() == 3 })
}

func TestRedialForNewToolsRefusesNoCall(t *testing.T) {
	w := newWorld(t)
	w.startGateway()
	agent, current := w.connect("e", simulator.Cloud)
	running, answer := w.hold(current)
	w.send(catalogs(catalog("s", 2, "echo", "hold", "new")))
	must(current.Next(w.ctx)) // list_changed

	// Calls overlap for longer than a moving socket would take them.
	for start := time.Now(); time.Since(start) < 3*time.Second; {
		next, nextAnswer := w.hold(current)
		close(running.release)
		if got := <-answer; got != "for e" {
			t.Fatalf("a call was answered %q", got)
		}
		running, answer = next, nextAnswer
	}
	close(running.release)
	must(agent.WaitForTool(w.ctx, "new"))
	w.expectSockets(agent, 2)
}

func TestRedialsForOneEditAreSpreadOutWithinTheirTenant(t *testing.T) {
	w := newWorld(t)
	w.timing.redialGap = time.Hour
	w.startGateway()
	agents := make([]*simulator.Agent, 3)
	for i := range agents {
		agents[i], _ = w.connect(fmt.Sprint(i), simulator.Cloud)
	}
	neighbour := w.xiaozhi.NewAgent(simulator.Cloud)
	other := route("neighbour", neighbour.URL())
	other.TenantId = "other"
	w.put(other)
	must(neighbour.Socket(w.ctx))
	redials := func() int {
		return agents[0].Stats().Sockets + agents[1].Stats().Sockets + agents[2].Stats().Sockets - len(agents)
	}

	w.send(catalogs(catalog("s", 2, "echo", "hold", "new")))
	w.await("the first has redialled", func() bool { return redials() > 0 })
	must(neighbour.WaitForTool(w.ctx, "new"))
	for i, agent := range agents {
		w.expectEcho(agent, fmt.Sprint(i))
	}
	if got := redials(); got != 1 {
		t.Errorf("%d of the tenant's sockets were redialled at once", got)
	}
}

func TestEditThatIsUndoneInTimeCostsNoRedial(t *testing.T) {
	w := newWorld(t)
	w.timing.gather = time.Hour
	s, _ := w.startGateway()
	_, current := w.connect("e", simulator.Cloud)
	w.send(catalogs(catalog("s", 2, "echo", "hold", "new")))
	must(current.Next(w.ctx))
	w.send(catalogs(catalog("s", 3, "echo", "hold")))
	must(current.Next(w.ctx))

	f := s.fleet
	f.mu.Lock()
	f.timing.redialGap, f.endpoints["e"].refreshAt = time.Hour, time.Now()
	f.mu.Unlock()
	f.refreshNext("tenant")
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, redialled := f.toRefresh["tenant"]; redialled {
		t.Error("it was redialled")
	}
}
