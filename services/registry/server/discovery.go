package server

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"queqiao/pkg/backoff"
	"queqiao/pkg/bus"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	"queqiao/services/registry/server/tools"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
	"queqiao/services/registry/store/feed"
)

const (
	// Jobs start at most maxStarting at a time. One that outlasts patience gives its place up and
	// runs on, so mute servers slow the queue by that much at most.
	maxStarting = 32
	patience    = 250 * time.Millisecond
	// maxJobs bounds a replica's goroutines, and maxTenantJobs keeps one tenant from taking them all.
	maxJobs       = 4096
	maxTenantJobs = 256

	// pollInterval finds jobs that fall due with time. Edits wake the scheduler at once.
	pollInterval = 500 * time.Millisecond
	// After quietAfter with no job and no edit, only slow retries and routine discoveries are left, which can be later.
	quietAfter, quietPollInterval = 10 * time.Second, 2 * time.Second
	// minGap keeps a server that reports changes without end from being listed without pause.
	minGap = 500 * time.Millisecond
	// A draft that outlives any discovery was left by a registry that died.
	draftLifetime = 2 * bus.DiscoveryTimeout
)

// NameTools gives the tools that a server gained their names on its endpoints, in the transaction that stores them.
type NameTools func(ctx context.Context, tx *store.Store, tenantID, serverID string, gained tools.Gained) error

// A Scheduler decides when each server's tools are listed, gives that job to a toolrunner
// and stores the outcome. Replicas share the work through claims in the database.
type Scheduler struct {
	store     *store.Store
	feed      *feed.Feed
	bus       *bus.Bus
	log       *slog.Logger
	nameTools NameTools
	wake      chan struct{}

	mu       sync.Mutex
	starting int
	jobs     int
	byTenant map[string]int
}

// NewScheduler returns a scheduler that starts nothing until Run.
func NewScheduler(st *store.Store, changes *feed.Feed, b *bus.Bus, nameTools NameTools, log *slog.Logger) *Scheduler {
	return &Scheduler{store: st, feed: changes, bus: b, nameTools: nameTools, log: log, wake: make(chan struct{}, 1), byTenant: map[string]int{}}
}

// Run starts the discoveries that are due until ctx ends.
func (s *Scheduler) Run(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() {
		backoff.Policy{Min: 100 * time.Millisecond, Max: time.Second}.Loop(ctx, s.followEdits, s.postponed)
	})
	running.Go(func() { s.probeServers(ctx) })
	for woken := time.Now(); ; {
		claims, err := s.claimDue(ctx)
		s.postponed(err)
		for _, claim := range claims {
			s.start(ctx, &running, claim)
		}
		interval := pollInterval
		if len(claims) == 0 && time.Since(woken) > quietAfter {
			interval = quietPollInterval
		}
		select {
		case <-ctx.Done():
			return nil
		case <-s.wake: // each job also wakes it
			woken = time.Now()
		case <-time.After(backoff.UntilTick(interval)):
		}
	}
}

// SweepDrafts deletes the drafts, and so the secrets, of tests that never ended.
func (s *Scheduler) SweepDrafts(ctx context.Context) error {
	return s.store.DeleteAbandonedDrafts(ctx, draftLifetime.Seconds())
}

// Hasten has servers discovered soon, because a runner saw their tools or health change.
func (s *Scheduler) Hasten(ctx context.Context, stale *clusterv1.StaleServers) error {
	// A malformed id would fail its batch again for ever.
	ids := slices.DeleteFunc(stale.GetServerIds(), func(id string) bool { return !store.IsID(id) })
	return s.store.HastenServers(ctx, minGap.Seconds(), ids)
}

func (s *Scheduler) followEdits(ctx context.Context) error {
	watch, err := s.feed.Watch(ctx, "", feed.Server, feed.DiscoveryDue)
	if err != nil {
		return err
	}
	defer watch.Close()
	for err == nil {
		s.poke()
		_, err = watch.Next(ctx)
	}
	return err
}

func (s *Scheduler) poke() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// postponed notes a failure that a later attempt makes good. The feed warns of a lost database.
func (s *Scheduler) postponed(err error) {
	if err != nil {
		s.log.Debug("discovery postponed", "err", err)
	}
}

func (s *Scheduler) claimDue(ctx context.Context) ([]db.ClaimDueServersRow, error) {
	s.mu.Lock()
	room := min(maxStarting-s.starting, maxJobs-s.jobs)
	busy := []string{}
	for tenantID, jobs := range s.byTenant {
		if jobs >= maxTenantJobs {
			busy = append(busy, tenantID)
		}
	}
	s.mu.Unlock()
	if room < maxStarting/2 { // a claim costs the same for one job as for many
		return nil, nil
	}
	return s.store.ClaimDueServers(ctx, lease.Seconds(), busy, int32(room))
}

func (s *Scheduler) start(ctx context.Context, running *sync.WaitGroup, claim db.ClaimDueServersRow) {
	s.count(claim.TenantID, 1, 1)
	started := sync.OnceFunc(func() {
		s.count(claim.TenantID, -1, 0)
		s.poke()
	})
	running.Go(func() {
		defer s.count(claim.TenantID, 0, -1)
		defer started()
		defer time.AfterFunc(patience, started).Stop()
		s.postponed(s.runClaimed(ctx, claim))
	})
}

// count adjusts the numbers of jobs, and reports whether they are within their limits.
func (s *Scheduler) count(tenantID string, starting, jobs int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.starting += starting
	s.jobs += jobs
	if s.byTenant[tenantID] += jobs; s.byTenant[tenantID] == 0 {
		delete(s.byTenant, tenantID)
	}
	return s.jobs <= maxJobs && s.byTenant[tenantID] <= maxTenantJobs
}
