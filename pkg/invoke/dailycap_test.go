package invoke

import (
	"testing"
	"testing/synctest"
	"time"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
)

func TestDailyCapsHoldAcrossReplicas(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	a, sibling := f.agent(t, "e"), f.agent(t, "e2")
	for _, member := range []*agent{a, sibling} {
		member.route.GroupIds = []string{"free", "g"}
		member.invoker.CapGroup("g", &clusterv1.DailyCap{Id: "g", OfGroup: true, Calls: 3})
	}
	a.route.DailyCaps = []*clusterv1.DailyCap{{Id: "e", Calls: 2}}

	a.call("echo", `{"n":"no number"}`) // never sent
	confirmed := `{"queqiao_confirm":"` + a.value(a.call("erase", `{}`)) + `"}`
	a.call("erase", confirmed).want(t, false, `"name":"erase"`)
	a.call("echo", `{}`).want(t, false, "echo")
	a.call("echo", `{}`).want(t, true, "This agent may make 2 calls a day")
	a.call("erase", `{}`).want(t, true, "This agent may make 2 calls a day")
	eventually(t, func() bool {
		return sibling.invoker.quota.takeDaily([]*clusterv1.DailyCap{{Id: "g", Calls: 2}}, 0) != nil
	})
	sibling.call("echo", `{}`).want(t, false, "echo")
	sibling.call("echo", `{}`).want(t, true, "group may make 3 calls a day")
	sibling.invoker.CapGroup("g", nil)
	sibling.call("echo", `{}`).want(t, false, "echo")
}

func TestADailyCapStartsFromWhatIsStoredAndReturnsAtMidnight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // which begins at midnight in UTC
		const untilMidnight = 18*time.Hour + 30*time.Minute
		q := newQuota(nil, nil)
		caps := []*clusterv1.DailyCap{{Id: "e", Calls: 10, TimeZone: "Asia/Kolkata", Used: 7, DayEndUnix: time.Now().Add(untilMidnight).Unix()}}
		for _, step := range []struct {
			wait time.Duration
			want int
		}{{0, 3}, {untilMidnight - time.Second, 0}, {time.Second, 10}} {
			time.Sleep(step.wait)
			taken := 0
			for q.takeDaily(caps, 1) == nil {
				taken++
			}
			if taken != step.want {
				t.Errorf("after %v, %d calls passed, want %d", step.wait, taken, step.want)
			}
		}
	})
}

func TestAnAnnouncementMakesUpForThoseThatWereMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQuota(nil, nil)
		q.receive([]byte(`{"e": {"Calls": 1, "Total": 9, "DayEnd": 946771200}}`))
		caps := []*clusterv1.DailyCap{{Id: "e", Calls: 10}}
		if first, second := q.takeDaily(caps, 1), q.takeDaily(caps, 1); first != nil || second == nil {
			t.Errorf("the tenth call got %v, and the eleventh %v", first, second)
		}
	})
}

func TestCallsWithoutACapAllocateNothingForIt(t *testing.T) {
	q, route := newQuota(nil, nil), &clusterv1.Route{GroupIds: []string{"g"}}
	if allocs := testing.AllocsPerRun(100, func() { _ = q.takeDaily(q.capsOf(route), 1) }); allocs > 0 {
		t.Errorf("%v allocations", allocs)
	}
}
