package gateway

import (
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"queqiao/pkg/backoff"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/netguard"
	"queqiao/pkg/xiaozhi/simulator"
	"queqiao/services/gateway/socket"
)

var (
	profiles = []v1.Profile{simulator.Cloud, simulator.Relay, simulator.Generic}
	never    = backoff.Policy{Min: time.Hour, Max: time.Hour}
)

func TestEachProfileListsCallsAndIsReported(t *testing.T) {
	w := newWorld(t)
	w.startGateway()
	for _, profile := range profiles {
		id := profile.String()
		agent, _ := w.connect(id, profile)
		must(agent.WaitForTool(w.ctx, "echo"))
		w.expectEcho(agent, id)
		w.await("the list is reported", func() bool { return w.status(id).GetLastListTime() != nil })
		if got := w.status(id); got.GetToolCount() != 2 || got.GetLastConnectedTime() == nil || got.GetLastDisconnectedTime() != nil {
			t.Errorf("status = %v", got)
		}
	}
}

func TestRelayTokenWithABarePlusConnects(t *testing.T) {
	w := newWorld(t)
	w.startGateway()
	agent := w.xiaozhi.NewAgent(simulator.Relay)
	w.put(route("e", strings.ReplaceAll(agent.URL(), "%2B", "+")))
	w.expectEcho(agent, "e")
}

func TestBadTokenIsReportedAndRetriedSlowlyUntilTheUserReconnects(t *testing.T) {
	w := newWorld(t)
	w.startGateway()
	for _, profile := range profiles {
		id, agent := profile.String(), w.xiaozhi.NewAgent(profile)
		agent.RefuseToken(true)
		w.put(route(id, agent.URL()))
		status := w.awaitState(id, tokenRefused, "token_refused")
		if time.Until(status.GetNextRetryTime().AsTime()) < 20*time.Second || agent.Stats().Refusals != 1 {
			t.Errorf("after %d refusals, status = %v", agent.Stats().Refusals, status)
		}
		agent.RefuseToken(false)
		again := route(id, agent.URL())
		again.DialEpoch = 1
		w.put(again)
		w.awaitState(id, connected, "")
	}
}

func TestCloseCode4004IsRedialledAtOnce(t *testing.T) {
	w := newWorld(t)
	w.timing.lost = never
	w.startGateway()
	agent, first := w.connect("e", simulator.Cloud)
	first.Close(4004, "")
	second := must(agent.SocketAfter(w.ctx, first))
	w.expectSockets(agent, 2)

	second.Close(4004, "") // but not in a tight loop
	w.awaitState("e", retrying, "closed_idle")
}

func TestEvictionIsReportedAndNotFought(t *testing.T) {
	w := newWorld(t)
	w.startGateway()
	agent, _ := w.connect("e", simulator.Relay)
	rival, response, err := websocket.DefaultDialer.Dial(agent.URL(), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	defer rival.Close()
	if status := w.awaitState("e", evicted, "evicted"); time.Until(status.GetNextRetryTime().AsTime()) < 2*time.Minute {
		t.Errorf("status = %v", status)
	}
}

func TestRelayIsRedialledOnceMoreAfterAnUncleanLoss(t *testing.T) {
	w := newWorld(t)
	w.startGateway()
	agent, first := w.connect("e", simulator.Relay)
	first.Drop()
	second := must(agent.SocketAfter(w.ctx, first))
	if code := must(second.CloseCode(w.ctx)); code != websocket.CloseNormalClosure {
		t.Errorf("close code = %d", code)
	}
	w.expectEcho(agent, "e")
	w.expectSockets(agent, 3)
}

func TestRelayThatHeldADeadSocketEndsUpReachable(t *testing.T) {
	w := newWorld(t)
	w.timing.lateRedial = 3 * time.Second // the simulated relay waits one second
	w.startGateway()
	agent := w.xiaozhi.NewAgent(simulator.Relay)
	dead, response, err := websocket.DefaultDialer.Dial(agent.URL(), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	defer dead.Close()
	stale := must(agent.Socket(w.ctx))
	w.put(route("e", agent.URL()))
	must(agent.SocketAfter(w.ctx, stale))
	w.expectEcho(agent, "e")
}

func TestUntrustedTenantCannotDialAPrivateAddress(t *testing.T) {
	w := newWorld(t)
	w.startGateway()
	agent := w.xiaozhi.NewAgent(simulator.Cloud)
	untrusted := route("e", agent.URL())
	untrusted.Trusted = false
	w.put(untrusted)
	w.awaitState("e", retrying, "private_address")
	w.expectSockets(agent, 0)
}

func TestBackoffStartsOverAfterAStableSocket(t *testing.T) {
	w := newWorld(t)
	w.timing.lost, w.timing.stable = backoff.Policy{Min: 50 * time.Millisecond, Max: time.Hour}, 0
	w.startGateway()
	agent, current := w.connect("e", simulator.Cloud)
	for range 14 { // doubling each time would take a quarter of an hour
		current.Drop()
		current = must(agent.SocketAfter(w.ctx, current))
	}
}

func TestRetriesBackOffWithJitterAndNeverGiveUp(t *testing.T) {
	lost, waits := netguard.ConnectionLost.New(), map[time.Duration]bool{}
	for failures := range 1000 {
		wait := defaultTiming.retryDelay(lost, failures)
		if wait <= 0 || wait > 30*time.Second || failures > 10 && wait < 20*time.Second {
			t.Fatalf("after %d failures: %v", failures, wait)
		}
		waits[wait] = true
	}
	if len(waits) < 900 {
		t.Errorf("only %d different waits", len(waits))
	}
}

func TestHangingUpCancelsCalls(t *testing.T) {
	w := newWorld(t)
	w.startGateway()
	_, current := w.connect("e", simulator.Cloud)
	held, _ := w.hold(current)
	current.Drop()
	w.await("the runner's call is cancelled", func() bool { return held.ctx.Err() != nil })
}

func TestRemovedEndpointIsClosedDespiteASlowCall(t *testing.T) {
	w := newWorld(t)
	s, _ := w.startGateway()
	_, current := w.connect("e", simulator.Cloud)
	_, answer := w.hold(current)
	w.send(&change{RemovedEndpointIds: []string{"e"}})
	if got := <-answer; !strings.Contains(got, socket.Interrupted.EN) {
		t.Errorf("the call was answered %q", got)
	}
	if code := must(current.CloseCode(w.ctx)); code != websocket.CloseNormalClosure {
		t.Errorf("close code = %d", code)
	}
	if status := w.awaitState("e", disabled, ""); status.GetLastDisconnectedTime() == nil {
		t.Errorf("status = %v", status)
	}
	w.await("nothing of it is kept", func() bool {
		s.fleet.mu.Lock()
		defer s.fleet.mu.Unlock()
		return len(s.fleet.endpoints)+len(s.fleet.byToken)+len(s.fleet.byServer) == 0
	})
}

func TestAnotherTenantCannotReserveAURL(t *testing.T) {
	w := newWorld(t)
	w.startGateway()
	agent := w.xiaozhi.NewAgent(simulator.Cloud)
	squatter := route("a", agent.URL())
	squatter.TenantId, squatter.Trusted = "other", false
	w.put(squatter, route("b", agent.URL()))
	w.expectEcho(agent, "b")
}

func TestSocketsNeverOverlapWhenTheURLOrTheIDChanges(t *testing.T) {
	w := newWorld(t)
	w.startGateway()
	for _, profile := range profiles {
		a, b, c := "a"+profile.String(), "b"+profile.String(), "c"+profile.String()
		agent, current := w.connect(a, profile)
		url := agent.NewURL()
		for _, step := range []struct {
			change *change
			id     string
		}{
			{&change{Routes: []*clusterv1.Route{route(a, url)}}, a},
			{&change{Routes: []*clusterv1.Route{route(b, url)}, RemovedEndpointIds: []string{a}}, b},
		} {
			w.hold(current) // keeps the old socket open a little longer
			w.send(step.change)
			current = must(agent.SocketAfter(w.ctx, current))
			w.expectEcho(agent, step.id)
		}
		w.put(route(c, url))
		w.awaitState(c, retrying, "same_url")
		w.send(&change{RemovedEndpointIds: []string{b}})
		must(agent.SocketAfter(w.ctx, current))
		w.expectEcho(agent, c)
		w.expectSockets(agent, 4)
	}
}
