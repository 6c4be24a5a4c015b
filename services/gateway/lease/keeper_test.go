package lease

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"queqiao/internal/natstest"
	"queqiao/pkg/bus"
)

// A cluster is gateways without sockets. It fails the test if two ever serve one shard unannounced.
type cluster struct {
	*testing.T
	nats   *natstest.Server
	timing Timing

	mu             sync.Mutex
	gateways       []*gateway
	socketsEach    int // in every shard
	diallingStalls bool
}

type gateway struct {
	*Keeper
	cluster *cluster
	conn    *nats.Conn
	done    chan struct{}

	// Guarded by cluster.mu.
	terms    map[int]Terms // of the shards served
	closing  map[int][]string
	released map[Reason]int
}

func newCluster(t *testing.T) *cluster {
	t.Parallel()
	return &cluster{T: t, nats: natstest.NewServer(t), timing: DefaultTiming}
}

func (c *cluster) join() *gateway {
	g := &gateway{
		cluster: c, conn: c.nats.Connect(c), done: make(chan struct{}),
		terms: map[int]Terms{}, closing: map[int][]string{}, released: map[Reason]int{},
	}
	b, err := bus.New(bus.Config{Conn: g.conn})
	if err != nil {
		c.Fatal(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	g.Keeper = New(Config{Bus: b, Log: slog.New(slog.DiscardHandler), Holder: g, Timing: c.timing, FreshNATS: len(c.gateways) == 0})
	c.gateways = append(c.gateways, g)
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer close(g.done)
		g.Run(ctx)
	}()
	c.Cleanup(func() {
		cancel()
		<-g.done
	})
	return g
}

// balanced starts two gateways and waits until they share the shards.
func (c *cluster) balanced() (a, b *gateway) {
	a = c.join()
	c.await("the first gateway has every shard", func() bool { return len(a.terms) == Shards })
	b = c.join()
	ms := newMembers(a.id, b.id)
	c.await("each shard is with its rightful owner", func() bool {
		for i := range Shards {
			if _, has := b.terms[i]; has != (ms.choose(i) == b.id) {
				return false
			}
		}
		return len(a.terms)+len(b.terms) == Shards
	})
	return a, b
}

// await runs reached with c.mu held.
func (c *cluster) await(what string, reached func() bool) {
	c.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		c.mu.Lock()
		done := reached()
		c.mu.Unlock()
		if done {
			return
		}
		if time.Now().After(deadline) {
			c.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (c *cluster) expectReleased(g *gateway, want map[Reason]int) {
	c.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	if fmt.Sprint(g.released) != fmt.Sprint(want) {
		c.Errorf("shards released, by reason: %v, want %v", g.released, want)
	}
}

func (g *gateway) Serve(shard int, terms Terms) {
	g.cluster.mu.Lock()
	defer g.cluster.mu.Unlock()
	for _, other := range g.cluster.gateways {
		if _, serves := other.terms[shard]; other != g && serves && other.Valid() {
			g.cluster.Errorf("shard %d is served twice", shard)
		}
	}
	g.terms[shard] = terms
}

func (g *gateway) Release(shard int, reason Reason) int {
	g.cluster.mu.Lock()
	defer g.cluster.mu.Unlock()
	delete(g.terms, shard)
	g.released[reason]++
	return g.cluster.socketsEach
}

func (g *gateway) Dialled(int) bool {
	g.cluster.mu.Lock()
	defer g.cluster.mu.Unlock()
	return !g.cluster.diallingStalls
}

func (g *gateway) Closing(shard int) []string {
	g.cluster.mu.Lock()
	defer g.cluster.mu.Unlock()
	if _, serves := g.terms[shard]; serves {
		return nil
	}
	return g.closing[shard]
}

func TestLeavingGatewayHandsBusySocketsOverOneByOne(t *testing.T) {
	c := newCluster(t)
	a := c.join()
	c.await("it has every shard", func() bool { return len(a.terms) == Shards })
	b := c.join()
	c.await("the second has some", func() bool { return len(b.terms) > 0 })
	slow := 0
	for newMembers(a.id, b.id).choose(slow) != a.id {
		slow++
	}
	for _, busy := range [][]string{{"x", "y"}, {"y"}, nil} {
		c.await("the sockets close", func() bool { a.closing[slow] = busy; return true })
		a.Leave()
		c.await(fmt.Sprint("all is served but ", busy), func() bool {
			return len(b.terms) == Shards && slices.Equal(b.terms[slow].Busy, busy) && !b.terms[slow].Seized
		})
	}
	<-a.done
	c.expectReleased(a, map[Reason]int{Moving: Shards})
}

func TestMoveGoesNoFasterThanTheHeirDials(t *testing.T) {
	c := newCluster(t)
	c.socketsEach, c.diallingStalls = maxInTransit/4, true
	a := c.join()
	c.await("it has every shard", func() bool { return len(a.terms) == Shards })
	start := time.Now()
	b := c.join()
	c.await("a few shards have moved", func() bool {
		if allowed := 4 * (1 + int(time.Since(start)/transitTimeout)); a.released[Moving] > allowed {
			t.Errorf("%d shards were released, want at most %d", a.released[Moving], allowed)
		}
		c.diallingStalls = len(b.terms) <= 4
		return !c.diallingStalls
	})
	a.Leave()
	a.leftAt.Add(int64(time.Hour))                                            // so that no shard falls due
	c.await("the rest follow", func() bool { return len(b.terms) == Shards }) // by timeouts, in ten minutes
}

func TestALeavingGatewayKeepsToItsTimeThoughNoHeirDials(t *testing.T) {
	c := newCluster(t)
	c.socketsEach = maxInTransit
	a := c.join()
	c.await("it has every shard", func() bool { return len(a.terms) == Shards })
	b := c.join()
	c.await("a move has begun", func() bool {
		c.diallingStalls = len(b.terms) > 0
		return c.diallingStalls
	})
	a.Leave()
	a.leftAt.Add(-int64(LeaveWithin))
	c.await("all have moved", func() bool { return len(b.terms) == Shards }) // by timeouts, in 40 minutes
}

func TestALeavingGatewaysShardsFallDueInTurn(t *testing.T) {
	k := &Keeper{origin: time.Now().Add(-time.Hour)}
	if k.overdue(0) {
		t.Error("a gateway that stays has a shard due")
	}
	k.Leave()
	if k.leftAt.Add(-int64(LeaveWithin / 4)); !k.overdue(Shards/4-2) || k.overdue(Shards-1) {
		t.Error("after a quarter of the time, it is not the first shards that are due")
	}
}

func TestLastGatewayFreesItsShardsForTheNext(t *testing.T) {
	c := newCluster(t)
	a := c.join()
	c.await("it has every shard", func() bool { return len(a.terms) == Shards })
	a.Leave()
	<-a.done
	c.expectReleased(a, map[Reason]int{Stopping: Shards})
	b := c.join()
	c.await("the next has them, not by force", func() bool { return len(b.terms) == Shards && !b.terms[0].Seized })
}

func TestSlowGatewayKeepsItsShards(t *testing.T) {
	c := newCluster(t)
	c.timing.Stall, c.timing.Grace = time.Hour, time.Hour
	a, b := c.balanced()
	had := b.Serving()
	b.silenced.Store(true)
	until := a.now() + 3*c.timing.Term
	c.await("the other has outlived it by a term", func() bool { return time.Duration(a.validUntil.Load()) > until && !b.Valid() })
	b.silenced.Store(false)
	c.await("it may dial again", b.Valid)
	c.expectReleased(a, map[Reason]int{Moving: had})
	c.expectReleased(b, map[Reason]int{})
}

func TestCutOffGatewayIsReplacedAndLetsGoAfterItsGrace(t *testing.T) {
	c := newCluster(t)
	c.timing.Stall, c.timing.Grace = time.Hour, 4*time.Second
	a, b := c.balanced()
	had := b.Serving()
	b.conn.Close()
	c.await("the other has seized its shards", func() bool {
		seized := 0
		for _, terms := range a.terms {
			if terms.Seized {
				seized++
			}
		}
		return seized == had && len(a.terms) == Shards
	})
	c.await("it lets go", func() bool { return len(b.terms) == 0 })
	c.expectReleased(b, map[Reason]int{Lost: had})
}

func TestLeasesSurviveNATSRestartingEmpty(t *testing.T) {
	c := newCluster(t)
	a, b := c.balanced()
	moved, watches := b.Serving(), a.Watches()
	c.nats.Stop()
	c.await("neither may dial", func() bool { return !a.Valid() && !b.Valid() })
	c.nats.Restart(t)
	c.await("both may dial", func() bool { return a.Valid() && b.Valid() && a.Watches() > watches })
	c.await("the leases are back", func() bool {
		stream, err := a.Bus.JetStream().Stream(t.Context(), "KV_"+bucketName)
		return err == nil && stream.CachedInfo().State.NumSubjects == Shards+2
	})
	c.expectReleased(a, map[Reason]int{Moving: moved})
	c.expectReleased(b, map[Reason]int{})
}

func TestWhatIsReadAfterAPauseMayBeAsOldAsThePause(t *testing.T) {
	k := &Keeper{Config: Config{Timing: DefaultTiming}}
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	expect := func(read, want int64, wantPaused bool) {
		t.Helper()
		if sent, paused := k.EarliestSent(at(read)); sent.Unix() != want || paused != wantPaused {
			t.Errorf("read at %d: sent at %d, %v; want %d, %v", read, sent.Unix(), paused, want, wantPaused)
		}
	}
	k.notePause(at(9), at(10))
	expect(10, 10, false)
	k.notePause(at(10), at(50))
	expect(8, 8, true)
	expect(51, 10, true)
	expect(53, 53, false)
	k.notePause(at(51), at(55))
	expect(56, 10, true)
}
