package lease

import (
	"testing"
	"time"
)

func TestNoShardIsStartedWhileHeartbeatsWaitToBeRead(t *testing.T) {
	g := &gateway{cluster: &cluster{T: t}, terms: map[int]Terms{}}
	w := &watch{current: true, Keeper: &Keeper{
		Config: Config{Holder: g, Timing: Timing{Term: time.Hour}}, id: "a", origin: time.Now().Add(-40 * time.Minute), members: *newMembers("a"),
	}}
	w.members.clock = 0
	w.validUntil.Store(int64(time.Hour))
	w.shards[0].record, w.shards[0].revision = record{Owner: "a"}, 1
	if w.step(0); len(g.terms) != 0 {
		t.Fatal("it was started two thirds of a term after the last heartbeat that was read")
	}
	w.members.clock = w.now()
	if w.step(0); len(g.terms) != 1 {
		t.Error("it was not started after a heartbeat")
	}
}
