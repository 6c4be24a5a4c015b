package ticket

import (
	"bytes"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"queqiao/internal/natstest"
	"queqiao/pkg/bus"
)

// A node is one of three NATS servers, and a store that is connected to it.
type node struct {
	*server.Server
	store *Store
}

func startCluster(t *testing.T) []node {
	var nodes []node
	for _, n := range natstest.NewCluster(t) {
		b, err := bus.New(bus.Config{Conn: n.Conn, Replicas: 3})
		must(t, err)
		nodes = append(nodes, node{n.Server, NewStore(b, slog.New(slog.NewTextHandler(t.Output(), nil)))})
	}
	awaitWrites(t, nodes)
	return nodes
}

func eventually(t *testing.T, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out")
		}
	}
}

func awaitWrites(t *testing.T, nodes []node) {
	t.Helper()
	for _, n := range nodes {
		eventually(t, func() bool { return n.store.Keep(t.Context(), hall, New(), []byte("probe")) == nil })
	}
}

// redeemEverywhere sends one code through every node at once, and returns how often it was taken.
func redeemEverywhere(t *testing.T, nodes []node, code string) int32 {
	var taken atomic.Int32
	var senders sync.WaitGroup
	for _, n := range slices.Repeat(nodes, 2) {
		senders.Go(func() {
			if err := n.store.RedeemCode(t.Context(), kitchen, "erase", code); err == nil {
				taken.Add(1)
			} else if !BadCode.Is(err) {
				t.Error(err)
			}
		})
	}
	senders.Wait()
	return taken.Load()
}

func TestTicketsAndCodesOutliveTheLeaderOfThreeNATSNodes(t *testing.T) {
	t.Parallel()
	nodes, ctx := startCluster(t), t.Context()
	text, call := bytes.Repeat([]byte("鹊桥"), 35_000), callOf(kitchen, time.Hour)
	wantText := func(n node, id Ticket) {
		t.Helper()
		if held, err := n.store.Collect(ctx, kitchen, id, len(text), time.Now()); err != nil || !bytes.Equal(held.Text, text) {
			t.Errorf("%s read %d bytes, %v", n.Name(), len(held.Text), err)
		}
	}
	issue := func(n node) string {
		code, err := n.store.IssueCode(ctx, kitchen, "erase")
		must(t, err)
		return code
	}
	var long Ticket
	var spent string
	for i := range 12 { // what one node has just written, the next reads at once
		long = New()
		must(t, nodes[i%3].store.Keep(ctx, kitchen, long, text))
		wantText(nodes[(i+1)%3], long)
		spent = issue(nodes[i%3])
		if taken := redeemEverywhere(t, nodes, spent); taken != 1 {
			t.Errorf("a code was taken %d times", taken)
		}
	}
	slow, err := nodes[0].store.Open(ctx, call, History{})
	must(t, err)
	unspent := issue(nodes[0])

	leader := slices.IndexFunc(nodes, func(n node) bool { return n.JetStreamIsStreamLeader(server.DEFAULT_GLOBAL_ACCOUNT, bus.Tickets.Name()) })
	nodes[leader].Shutdown()
	nodes = slices.Delete(nodes, leader, leader+1)
	nodes[0].store.Finish(ctx, slow, call, bus.Reply{Result: text}) // waits out the election
	awaitWrites(t, nodes)

	if held, err := nodes[1].store.Collect(ctx, kitchen, slow, 0, time.Now().Add(time.Minute)); err != nil || !bytes.Equal(held.Reply.Result, text) {
		t.Errorf("the slow call has %d bytes, %v", len(held.Reply.Result), err)
	}
	wantText(nodes[1], long)
	if again, first := redeemEverywhere(t, nodes, spent), redeemEverywhere(t, nodes, unspent); again != 0 || first != 1 {
		t.Errorf("a spent code was taken %d times, and a fresh one %d", again, first)
	}
}
