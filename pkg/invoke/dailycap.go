package invoke

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/calendar"
	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

var (
	overEndpointCap = &cause.Kind{
		Code: "over_daily_cap", Status: codes.ResourceExhausted,
		EN: "This agent may make %d calls a day and has used them up, so its tools are not run. They return at midnight (%s).",
		ZH: "此智能体每天最多调用 %d 次，现已用完，工具不会执行，将于零点（%s）恢复。",
	}
	overGroupCap = &cause.Kind{
		Code: "over_group_daily_cap", Status: codes.ResourceExhausted,
		EN: "This agent's group may make %d calls a day and has used them up, so its tools are not run. They return at midnight (%s).",
		ZH: "此智能体所在的分组每天最多调用 %d 次，现已用完，工具不会执行，将于零点（%s）恢复。",
	}
)

// CapGroup sets the daily cap of the routes that name a group, or with nil removes it.
func (v *Invoker) CapGroup(groupID string, limit *clusterv1.DailyCap) {
	if limit == nil {
		v.quota.groupCaps.Delete(groupID)
		return
	}
	v.quota.groupCaps.Store(groupID, limit)
}

// capsOf returns the daily caps that a route's calls count against.
func (q *quota) capsOf(route *clusterv1.Route) []*clusterv1.DailyCap {
	caps := slices.Clip(route.GetDailyCaps())
	for _, id := range route.GetGroupIds() {
		if limit, capped := q.groupCaps.Load(id); capped {
			caps = append(caps, limit.(*clusterv1.DailyCap))
		}
	}
	return caps
}

// takeDaily counts calls against every cap, or against none if one is used up. With no calls it only looks.
func (q *quota) takeDaily(caps []*clusterv1.DailyCap, calls int32) error {
	if len(caps) == 0 {
		return nil
	}
	now, ends := time.Now(), make([]int64, 0, 4)
	for _, c := range caps {
		zone := calendar.Zone(c.GetTimeZone())
		if zone == nil {
			return calendar.BadZone.New()
		}
		_, end := calendar.Day(now, zone)
		ends = append(ends, end.Unix())
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	for i, c := range caps {
		counts := q.day(ends[i])
		if c.GetDayEndUnix() == ends[i] {
			counts[c.GetId()] = max(counts[c.GetId()], c.GetUsed())
		}
		if counts[c.GetId()] >= int64(c.GetCalls()) {
			return overCap(c)
		}
	}
	if calls == 0 {
		return nil
	}
	for i, c := range caps {
		counts, news := q.days[ends[i]], q.unsent[c.GetId()]
		if news.DayEnd != ends[i] {
			news = usage{DayEnd: ends[i]}
		}
		counts[c.GetId()] += int64(calls)
		news.Calls, news.Total = news.Calls+calls, counts[c.GetId()]
		q.unsent[c.GetId()] = news
	}
	return nil
}

// day returns the counts of the day with this end. q.mu is held.
func (q *quota) day(end int64) map[string]int64 {
	if q.days[end] == nil {
		q.days[end] = map[string]int64{}
	}
	return q.days[end]
}

// UsedUp returns the refusal of the first cap that the stored calls have used up, or nil.
func UsedUp(caps []*clusterv1.DailyCap) error {
	for _, c := range caps {
		if c.GetUsed() >= int64(c.GetCalls()) {
			return overCap(c)
		}
	}
	return nil
}

// IsOverCap reports whether why is a daily cap's refusal.
func IsOverCap(why *v1.Cause) bool {
	return why.GetCode() == overEndpointCap.Code || why.GetCode() == overGroupCap.Code
}

func overCap(c *clusterv1.DailyCap) error {
	kind := overEndpointCap
	if c.GetOfGroup() {
		kind = overGroupCap
	}
	return kind.New(c.GetCalls(), cmp.Or(c.GetTimeZone(), "UTC"))
}
