package fault_test

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"queqiao/e2e/harness"
	"queqiao/internal/privatepg"
)

// A database is a PostgreSQL of the test's own, behind a link that keeps its address the same across restarts.
type database struct {
	*link
	t      testing.TB
	dir    string
	url    string
	server *privatepg.Server
}

func newDatabase(t testing.TB) *database {
	d := &database{t: t, link: newLink(t, ""), dir: must(os.MkdirTemp("", "queqiao-fault-"))} // PostgreSQL's account cannot enter a test's own
	t.Cleanup(func() { _ = os.RemoveAll(d.dir) })
	d.start()
	t.Cleanup(func() { _ = d.server.Stop() })
	return d
}

func (d *database) start() {
	d.server = must(privatepg.Start(harness.Context(d.t), privatepg.Config{Dir: d.dir, Throwaway: true}))
	address := must(url.Parse(d.server.URL(privatepg.Database)))
	d.leadTo(address.Host)
	address.Host = d.address
	d.url = address.String()
}

func (d *database) stop() {
	d.cut()
	if err := d.server.Stop(); err != nil {
		d.t.Fatal(err)
	}
}

func postgresDown(t testing.TB, s size) {
	db := newDatabase(t)
	r := newRig(t, s, layout{databaseURL: db.url})
	r.begin(r.Start(t, "gateway"))
	r.outage(db.stop, db.start)
}

func registryDown(t testing.TB, s size) {
	r := newRig(t, s, layout{})
	r.begin(r.Start(t, "gateway"))
	r.outage(r.registry.Kill, func() { r.registry = r.Start(t, "registry") })
}

// outage takes away something that calls do not need.
func (r *rig) outage(begin, end func()) {
	begin()
	for start := time.Now(); time.Since(start) < r.size.outage; {
		r.load.awaitSuccesses(r, 20)
	}
	back := time.Now()
	end()
	r.expectEditsFlow()
	report(r.TB, time.Since(back).Seconds(), "s/edits-flow-again")
	failed := r.finish()
	report(r.TB, float64(len(failed)), "calls-failed")
	expectNone(r, failed)
	r.expectNoSocketDropped()
}

func natsNodeKilled(t testing.TB, s size) {
	r := newRig(t, s, layout{natsNodes: 3})
	r.begin(r.Start(t, "gateway"), r.Start(t, "gateway"))
	victim := r.worstNode()

	start := time.Now()
	victim.Kill()
	r.awaitLeaders()
	r.recover(start)
}

// natsNodeSilent freezes a node, whose connections then stay open.
func natsNodeSilent(t testing.TB, s size) {
	r := newRig(t, s, layout{natsNodes: 3})
	r.begin(r.Start(t, "gateway"))
	confirmations := r.startConfirming()
	victim := r.worstNode()

	start := time.Now()
	freeze(t, victim.Process)
	r.expectBack("confirmations", confirmations.awaitUnbroken(t, 20).Sub(start), 10*time.Second)
	report(t, float64(len(confirmations.finish(t))), "confirmations-failed")
	report(t, float64(len(r.finish())), "calls-failed")
	report(t, r.load.longestWait(start).Seconds(), "s/without-calls")
}

// natsNodeKilledAndAnotherRestarted leaves two nodes of three, of which one has lost its memory.
func natsNodeKilledAndAnotherRestarted(t testing.TB, s size) {
	r := newRig(t, s, layout{natsNodes: 3})
	r.begin(r.Start(t, "gateway"))
	confirmations := r.startConfirming()
	dead := r.worstNode()
	restarted := r.nats[(slices.Index(r.nats, dead)+1)%len(r.nats)]

	restarted.Kill()
	dead.Kill()
	restarted.start(t)
	start := time.Now()
	harness.Eventually(t, func() error {
		if err := harness.Ready(r.runner.URL); err == nil {
			return errors.New("the toolrunner has been ready throughout")
		}
		return nil
	})
	r.expectBack("calls", r.load.awaitUnbroken(t, 20).Sub(start), 15*time.Second)
	r.expectBack("confirmations", confirmations.awaitUnbroken(t, 20).Sub(start), 25*time.Second)
	r.runner.WaitReady(t)
	r.expectEditsFlow()

	dead.start(t) // with the streams that it knew, which are gone
	confirmations.awaitUnbroken(t, 20)
	confirmations.finish(t)
	report(t, float64(len(r.finish())), "calls-failed")
}

// natsTooSmall starts a gateway on a NATS that cannot hold the largest stream.
// One that holds each but not all may admit them, when they are created at the same moment.
func natsTooSmall(t testing.TB, _ size) {
	var gateways []*harness.Role
	for _, nats := range []struct {
		nodes       int
		memoryStore string
	}{{1, "0"}, {1, "256MB"}, {3, "256MB"}} {
		cluster := harness.NewCluster(t, natsURL("gateway", startNATS(t, nats.nodes, nats.memoryStore)...), "", "--stream-replicas", fmt.Sprint(nats.nodes))
		gateways = append(gateways, cluster.Start(t, "gateway"))
	}
	for _, gateway := range gateways {
		if err := gateway.Wait(t); err == nil || !strings.Contains(gateway.Output(), "reserve 820 MiB") {
			t.Errorf("the gateway ended with %v, and did not say what it needs", err)
		}
	}
}

// startConfirming starts a second load, whose every call reads and writes the bucket of tickets.
func (r *rig) startConfirming() *load {
	agents, l := r.addAgents(r.addUser("careful@example.com"), 4, nil, harness.Object{"confirm": true})
	l.start(r, agents, r.size.confirmationsPerSecond)
	l.awaitUnbroken(r, 3)
	return l
}

// expectBack reports how long something was away, and compares that with what the manual promises.
func (r *rig) expectBack(what string, took, promised time.Duration) {
	r.Helper()
	report(r.TB, took.Seconds(), "s/"+what+"-back")
	if took > promised+r.size.slack {
		r.Errorf("%s came back after %v, want %v", what, took, promised)
	}
}

// neededStreams are those that a call with a confirmation goes through.
var neededStreams = []string{"qq_calls", "KV_qq_leases", "KV_qq_tickets"}

func (r *rig) connectAdmin() *nats.Conn {
	return must(nats.Connect(natsURL("admin", r.nats...), nats.Timeout(harness.Patience), nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond)))
}

// worstNode makes one node the leader of all the needed streams, and returns it.
func (r *rig) worstNode() *natsNode {
	conn := r.connectAdmin()
	defer conn.Close()
	worst := r.leaderOf(conn, neededStreams[0])
	for _, stream := range neededStreams[1:] {
		harness.Eventually(r, func() error {
			if r.leaderOf(conn, stream) == worst {
				return nil
			}
			_, err := conn.Request("$JS.API.STREAM.LEADER.STEPDOWN."+stream, fmt.Appendf(nil, `{"placement":{"preferred":%q}}`, worst.name), time.Second)
			return errors.Join(err, errors.New("another node leads "+stream))
		})
	}
	return worst
}

func (r *rig) awaitLeaders() {
	conn := r.connectAdmin()
	defer conn.Close()
	for _, stream := range neededStreams {
		r.leaderOf(conn, stream)
	}
}

// leaderOf waits until a running node leads the stream.
func (r *rig) leaderOf(conn *nats.Conn, stream string) (leader *natsNode) {
	js := must(jetstream.New(conn, jetstream.WithDefaultTimeout(time.Second)))
	harness.Eventually(r, func() error {
		found, err := js.Stream(r.Context(), stream)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(r.nats, func(node *natsNode) bool { return node.name == found.CachedInfo().Cluster.Leader })
		if i < 0 {
			return errors.New("no leader")
		}
		leader = r.nats[i]
		select {
		case <-leader.Exited():
			return errors.New("its leader is dead")
		default:
			return nil
		}
	})
	return leader
}

func natsRestartedEmpty(t testing.TB, s size) {
	r := newRig(t, s, layout{})
	r.begin(r.Start(t, "gateway"), r.Start(t, "gateway"))

	start := time.Now()
	r.nats[0].Kill()
	r.nats[0].startEmpty(t)
	r.recover(start)
}

// recover expects calls, leases, discovery and events to come back by themselves, with no socket lost.
func (r *rig) recover(start time.Time) {
	r.load.awaitSuccesses(r, 20)
	r.awaitSpread(2)
	r.expectEditsFlow()
	report(r.TB, float64(len(r.finish())), "calls-failed")
	report(r.TB, r.load.longestWait(start).Seconds(), "s/without-calls")
	r.expectNoSocketDropped()
}
