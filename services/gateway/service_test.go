package gateway

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"queqiao/pkg/xiaozhi"
	"queqiao/pkg/xiaozhi/simulator"
	"queqiao/services/gateway/lease"
)

// shardMates returns two agents that hash into one shard.
func (w *world) shardMates() (a, b *simulator.Agent) {
	byShard := map[int]*simulator.Agent{}
	for {
		agent := w.xiaozhi.NewAgent(simulator.Cloud)
		shard := lease.ShardOf(must(xiaozhi.Parse(agent.URL(), simulator.Cloud)).AgentKey())
		if mate := byShard[shard]; mate != nil {
			return mate, agent
		}
		byShard[shard] = agent
	}
}

func TestSlowCallKeepsOnlyItsOwnSocketFromMoving(t *testing.T) {
	w := newWorld(t)
	_, stopFirst := w.startGateway()
	slow, mate := w.shardMates()
	w.put(route("slow", slow.URL()), route("mate", mate.URL()))
	slowSocket, mateSocket := must(slow.Socket(w.ctx)), must(mate.Socket(w.ctx))
	held, answer := w.hold(slowSocket)

	w.startGateway()
	go stopFirst()
	must(mate.SocketAfter(w.ctx, mateSocket))
	w.expectEcho(mate, "mate")
	w.expectEcho(slow, "slow")
	w.expectSockets(slow, 1)

	close(held.release)
	if got := <-answer; got != "for slow" {
		t.Errorf("the call in flight was answered %q", got)
	}
	must(slow.SocketAfter(w.ctx, slowSocket))
	stopFirst()
	w.expectEcho(slow, "slow")
	w.expectSockets(slow, 2)
	w.expectSockets(mate, 2)
	w.awaitState("slow", connected, "")
}

func TestJoiningGatewayTakesItsShareAndNoMore(t *testing.T) {
	w := newWorld(t)
	first, _ := w.startGateway()
	agents := make([]*simulator.Agent, 200)
	for i := range agents {
		agents[i] = w.xiaozhi.NewAgent(simulator.Cloud)
		w.put(route(fmt.Sprint(i), agents[i].URL()))
	}
	w.await("all are connected", func() bool { return first.describe().GetSockets() == 200 })

	second, _ := w.startGateway()
	w.await("they share the sockets", func() bool {
		a, b := first.describe(), second.describe()
		sockets, overlaps := 0, 0
		for _, agent := range agents {
			sockets, overlaps = sockets+agent.Stats().Sockets, overlaps+agent.Stats().Overlaps
		}
		return overlaps == 0 && sockets == 200+int(b.GetSockets()) && a.GetSockets()+b.GetSockets() == 200 &&
			a.GetShards()+b.GetShards() == lease.Shards && min(a.GetSockets(), b.GetSockets()) > 60
	})
}

func TestDrainHasADeadlineAndLeavesATrueState(t *testing.T) {
	w := newWorld(t)
	w.timing.drain = 500 * time.Millisecond
	s, stop := w.startGateway()
	_, current := w.connect("e", simulator.Cloud)
	_, answer := w.hold(current)
	stop()
	if got := <-answer; !strings.Contains(got, "outcome is unknown") {
		t.Errorf("the call was answered %q", got)
	}
	if s.Ready() == nil {
		t.Error("a stopped gateway is ready")
	}
	w.awaitState("e", retrying, "no_gateway")
}

func TestSocketsAndStatesSurviveNATSRestartingEmpty(t *testing.T) {
	w := newWorld(t)
	s, _ := w.startGateway()
	agent, _ := w.connect("e", simulator.Cloud)
	w.nats.Stop()
	w.await("the lease is in doubt", func() bool { return !s.fleet.leases.Valid() })
	late := w.xiaozhi.NewAgent(simulator.Cloud)
	w.put(route("late", late.URL()))
	w.await("the route has arrived", func() bool { return s.fleet.countServed() == 2 })
	w.mu.Lock()
	clear(w.statuses)
	w.mu.Unlock()
	w.expectSockets(late, 0)

	w.nats.Restart(t)
	w.awaitState("e", connected, "")
	w.awaitState("late", connected, "")
	w.expectSockets(agent, 1)
}

func TestCallWaitsForTheLeaseAndDoesNotStartOnceThatIsLost(t *testing.T) {
	w := newWorld(t)
	s, _ := w.startGateway()
	w.connect("e", simulator.Cloud)
	s.fleet.mu.Lock()
	e := s.fleet.endpoints["e"]
	s.fleet.mu.Unlock()
	awaitVerdict := func(what string, now, later bool) {
		w.await(what, func() bool {
			gotNow, gotLater := e.MayStart(time.Now())
			return gotNow == now && gotLater == later
		})
	}
	w.nats.Stop()
	awaitVerdict("calls wait", false, true)
	w.nats.Restart(t)
	awaitVerdict("calls start", true, false)
	s.fleet.closeAll()
	awaitVerdict("calls are refused", false, false)
}
