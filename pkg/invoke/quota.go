package invoke

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/grpc/codes"

	"queqiao/pkg/backoff"
	"queqiao/pkg/bus"
	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
)

const (
	// usageInterval is for how long the replicas of a cluster may each spend the same allowance.
	usageInterval = 250 * time.Millisecond
	// maxUsages keeps an announcement well within a NATS message.
	maxUsages = 4000
)

var overQuota = &cause.Kind{
	Code: "over_call_quota", Status: codes.ResourceExhausted,
	EN: "This account may make %d calls a minute and has used them up, so the tool was not run. Try again shortly.",
	ZH: "此账户每分钟最多调用 %d 次，现已用完，工具未执行，请稍后重试。",
}

// A quota holds tenants to their calls a minute, and endpoints and groups to their daily caps, across the cluster
// and without a round trip on the call path: each process counts for itself, and adds what the others announce.
type quota struct {
	bus *bus.Bus
	log *slog.Logger

	groupCaps sync.Map // *clusterv1.DailyCap, by the id of a group that has one

	mu      sync.Mutex
	buckets map[string]*bucket // by tenant, while it has called lately
	// days holds the calls of capped endpoints and groups: by the end of their day in Unix time, and then by id.
	days   map[int64]map[string]int64
	unsent map[string]usage // by the id of a tenant, an endpoint or a group
}

// A bucket fills by one for each call and leaks its limit each minute.
type bucket struct {
	level, limit float64
	at           time.Time
}

// A usage is the calls that a process has counted since it last announced any.
type usage struct {
	Calls, Limit int32
	// For a daily cap: its day, and all of that day's calls that the process knows of, which makes up for lost announcements.
	DayEnd, Total int64 `json:",omitzero"`
}

func newQuota(b *bus.Bus, log *slog.Logger) *quota {
	return &quota{bus: b, log: log, buckets: map[string]*bucket{}, days: map[int64]map[string]int64{}, unsent: map[string]usage{}}
}

func (b *bucket) leak(now time.Time) {
	b.level, b.at = max(0, b.level-now.Sub(b.at).Minutes()*b.limit), now
}

// bucket returns a tenant's bucket as it is now. q.mu is held.
func (q *quota) bucket(tenant string, limit int32) *bucket {
	b := q.buckets[tenant]
	if b == nil {
		b = &bucket{}
		q.buckets[tenant] = b
	}
	b.leak(time.Now())
	// What replicas overspent together is paid back, but not what a higher limit once allowed.
	if float64(limit) != b.limit {
		b.level, b.limit = min(b.level, float64(limit)), float64(limit)
	}
	return b
}

func (q *quota) take(route *clusterv1.Route) error {
	tenant, limit := route.GetTenantId(), route.GetCallsPerMinute()
	if limit <= 0 {
		return nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	b := q.bucket(tenant, limit)
	if b.level+1 > b.limit {
		return overQuota.New(limit)
	}
	b.level++
	q.unsent[tenant] = usage{Calls: q.unsent[tenant].Calls + 1, Limit: limit}
	return nil
}

func (q *quota) run(ctx context.Context) error {
	own := bus.UsageSubject(q.bus.ID())
	others, err := q.bus.Conn().Subscribe(bus.UsageSubject("*"), func(msg *nats.Msg) {
		if msg.Subject != own {
			q.receive(msg.Data)
		}
	})
	if err != nil {
		return fmt.Errorf("subscribe to quota usage: %w", err)
	}
	defer func() { _ = others.Unsubscribe() }() // fails only when the connection has closed
	for backoff.Tick(ctx, usageInterval) {
		if err := q.announce(own); err != nil {
			q.log.Debug("quota usage not announced", "err", err)
		}
	}
	return nil
}

// announce also forgets tenants whose buckets have run dry, and days that have ended.
func (q *quota) announce(subject string) error {
	q.mu.Lock()
	now, used := time.Now(), q.unsent
	q.unsent = map[string]usage{}
	for tenant, b := range q.buckets {
		if b.leak(now); b.level == 0 {
			delete(q.buckets, tenant)
		}
	}
	maps.DeleteFunc(q.days, func(end int64, _ map[string]int64) bool { return end <= now.Unix() })
	q.mu.Unlock()
	if len(used) == 0 || !q.bus.Conn().IsConnected() { // old news, sent all at once after an outage, would lock tenants out
		return nil
	}
	for ids := range slices.Chunk(slices.Collect(maps.Keys(used)), maxUsages) {
		part := make(map[string]usage, len(ids))
		for _, id := range ids {
			part[id] = used[id]
		}
		data, err := json.Marshal(part)
		if err != nil {
			return err
		}
		if err := q.bus.Conn().Publish(subject, data); err != nil {
			return err
		}
	}
	return nil
}

func (q *quota) receive(data []byte) {
	var used map[string]usage
	if err := json.Unmarshal(data, &used); err != nil {
		q.log.Warn("unreadable quota usage dropped", "err", err)
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	for id, u := range used {
		if u.DayEnd == 0 {
			q.bucket(id, u.Limit).level += float64(u.Calls)
			continue
		}
		counts := q.day(u.DayEnd)
		counts[id] = max(counts[id]+int64(u.Calls), u.Total)
	}
}
