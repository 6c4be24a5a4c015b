package lease

import (
	"fmt"
	"testing"
	"time"
)

func newMembers(ids ...string) *members {
	ms := &members{self: ids[0], timing: DefaultTiming, byID: map[string]*member{}}
	for _, id := range ids {
		ms.hear(id, heartbeat{}, 1, 0)
	}
	return ms
}

// beatUntil has the gateway itself, and the others named, beat until the given time.
func (ms *members) beatUntil(end time.Duration, others ...string) {
	for now := ms.clock + ms.timing.Beat; now <= end; now += ms.timing.Beat {
		for _, id := range append(others, ms.self) {
			ms.hear(id, heartbeat{}, 1, now)
		}
		ms.advance(now)
	}
}

func TestShardsSpreadEvenlyAndAJoinMovesOnlyItsOwn(t *testing.T) {
	ms := newMembers("gateway-0")
	for n := 2; n <= 10; n++ {
		var before [Shards]string
		for i := range before {
			before[i] = ms.choose(i)
		}
		joiner := fmt.Sprint("gateway-", n-1)
		ms.hear(joiner, heartbeat{}, 1, 0)
		share := map[string]int{}
		for i := range before {
			after := ms.choose(i)
			share[after]++
			if after != before[i] && after != joiner {
				t.Fatalf("shard %d moved from %s to %s when %s joined", i, before[i], after, joiner)
			}
		}
		for id := range ms.byID {
			if fair := Shards / n; share[id] < fair*6/10 || share[id] > fair*14/10 {
				t.Errorf("of %d gateways, %s has %d shards", n, id, share[id])
			}
		}
	}
}

func TestSilentGatewayDiesAfterOneTermUnlessItIsStillConnected(t *testing.T) {
	for disconnected, limit := range map[bool]time.Duration{true: DefaultTiming.Term, false: DefaultTiming.Stall} {
		ms := newMembers("a", "b")
		ms.byID["b"].disconnected.Store(disconnected)
		ms.beatUntil(limit)
		if !ms.alive("b") {
			t.Errorf("it died before %v", limit)
		}
		ms.beatUntil(limit + DefaultTiming.Beat)
		if ms.alive("b") || ms.alive("never heard") {
			t.Errorf("it outlived %v", limit)
		}
	}
}

func TestNobodyDiesOfOurOwnOutage(t *testing.T) {
	ms := newMembers("a", "b")
	ms.beatUntil(time.Second, "b")
	ms.byID["b"].disconnected.Store(true)
	const back = 10 * time.Second
	ms.hear("a", heartbeat{}, 1, back)
	ms.advance(back)
	ms.beatUntil(back + DefaultTiming.Term)
	if !ms.alive("b") {
		t.Error("it had no time to reconnect")
	}
	ms.beatUntil(back + 2*DefaultTiming.Term)
	if ms.alive("b") {
		t.Error("it is excused for ever")
	}
}

func TestGatewayThatWasDeadRestsBeforeItGetsShards(t *testing.T) {
	ms := newMembers("a", "b")
	given := func() (n int) {
		for i := range Shards {
			if ms.heir(i, false) == "b" {
				n++
			}
		}
		return n
	}
	ms.beatUntil(DefaultTiming.Stall + time.Second)
	ms.beatUntil(DefaultTiming.Rest, "b")
	if n := given(); n > 0 || !ms.alive("b") {
		t.Errorf("it was given %d shards while resting", n)
	}
	ms.beatUntil(DefaultTiming.Rest+10*time.Second, "b")
	if given() == 0 {
		t.Error("it rests for ever")
	}
}

func TestOurOwnPausesOnlyDelayATakeover(t *testing.T) {
	ms := newMembers("a", "b")
	for range 2 {
		ms.beatUntil(ms.clock + DefaultTiming.Stall*2/3)
		if !ms.alive("b") {
			return
		}
		ms.advance(ms.clock + DefaultTiming.Term)
	}
	t.Error("each pause gave it a new start")
}

func TestASilentGatewayInheritsOnlyWhatNoOtherCan(t *testing.T) {
	ms := newMembers("a", "b", "c")
	ms.beatUntil(2*DefaultTiming.Term, "c")
	for _, want := range [][2]string{{"a", "c"}, {"c", "b"}} {
		ms.byID[want[0]].leaving = true
		for i := range Shards {
			if heir := ms.heir(i, true); heir != want[1] {
				t.Fatalf("with %s leaving, shard %d goes to %q", want[0], i, heir)
			}
		}
	}
}
