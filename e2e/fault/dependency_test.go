package fault_test

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"queqiao/e2e/harness"
	"queqiao/internal/privatepg"
)

func postgresDown(t testing.TB, s size) {
	dir := must(os.MkdirTemp("", "queqiao-fault-")) // PostgreSQL's account cannot enter a test's own
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	var database *privatepg.Server
	start := func() *url.URL {
		database = must(privatepg.Start(harness.Context(t), privatepg.Config{Dir: dir, Throwaway: true}))
		return must(url.Parse(database.URL(privatepg.Database)))
	}
	address := start()
	t.Cleanup(func() { _ = database.Stop() })
	link := newLink(t, address.Host) // keeps the address the same across the restart
	address.Host = link.address

	r := newRig(t, s, layout{databaseURL: address.String()})
	r.begin(r.Start(t, "gateway"))
	r.outage(func() {
		link.cut()
		if err := database.Stop(); err != nil {
			t.Fatal(err)
		}
	}, func() { link.leadTo(start().Host) })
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
	conn := must(nats.Connect(r.natsURL, nats.Timeout(harness.Patience), nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond)))
	defer conn.Close()

	// The worst node to lose is one that leads both the calls and the leases.
	const leases = "KV_qq_leases"
	victim := r.leaderOf(conn, "qq_calls")
	harness.Eventually(t, func() error {
		if r.leaderOf(conn, leases) == victim {
			return nil
		}
		_, err := conn.Request("$JS.API.STREAM.LEADER.STEPDOWN."+leases, fmt.Appendf(nil, `{"placement":{"preferred":%q}}`, victim.name), time.Second)
		return errors.Join(err, errors.New("another node leads the leases"))
	})

	start := time.Now()
	victim.Kill()
	r.leaderOf(conn, leases)
	r.recover(start)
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
