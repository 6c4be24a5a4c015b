package server

import (
	"context"
	"errors"
	"sync"
	"time"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/backoff"
	"queqiao/pkg/bus"
	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

const (
	// lease is how long the job of a registry that died stays claimed. A live one renews it.
	lease = 10 * time.Second
	// runnerGrace lets a runner that is starting beside the registry join its pool.
	runnerGrace = 3 * time.Second
)

// When a server is discovered next.
var (
	afterSuccess = backoff.Policy{Min: 10 * time.Minute, Max: 10 * time.Minute}
	afterFailure = backoff.Policy{Min: time.Second, Max: 5 * time.Minute}
	// The server was not even tried, and a runner may come at any moment.
	afterNoRunner = backoff.Policy{Min: 2 * time.Second, Max: 2 * time.Second}
)

var (
	tooManyJobs = &cause.Kind{
		Code: "discovery_busy", Status: codes.ResourceExhausted,
		EN: "Too many servers are being tested or synced at once. Try again shortly.",
		ZH: "同时测试或同步的服务太多，请稍后重试。",
	}
	interrupted = &cause.Kind{
		Code: "discovery_interrupted", Status: codes.Unavailable,
		EN: "The toolrunner stopped answering before it had listed the tools. Try again.",
		ZH: "执行器在列出工具之前失去了响应，请重试。",
	}
)

// Sync discovers one of a tenant's servers or drafts now, and returns once the outcome is stored.
// A server that is disabled or withdrawn is left as it is.
func (s *Scheduler) Sync(ctx context.Context, tenantID, serverID string) error {
	defer s.count(tenantID, 0, -1)
	if !s.count(tenantID, 0, 1) {
		return tooManyJobs.New()
	}
	claim, err := s.store.ClaimServer(ctx, lease.Seconds(), serverID)
	if err != nil {
		return err
	}
	return s.runClaimed(ctx, db.ClaimDueServersRow(claim))
}

// runClaimed runs a job, and then sets the time of the next.
func (s *Scheduler) runClaimed(ctx context.Context, claim db.ClaimDueServersRow) error {
	var renewing sync.WaitGroup
	held, release := context.WithCancel(ctx)
	renewing.Go(func() {
		for backoff.Sleep(held, lease/3) {
			s.postponed(s.store.RenewClaim(held, lease.Seconds(), claim.ID, claim.ClaimID))
		}
	})
	ran, err := s.discover(ctx, claim)
	release()
	renewing.Wait()

	// Also after a stop, so that another replica need not wait for the lease to end.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	s.postponed(s.reschedule(ctx, claim, ran))
	return err
}

// discover reports whether a runner did the job. That the pool has none is stored as the outcome.
func (s *Scheduler) discover(ctx context.Context, claim db.ClaimDueServersRow) (ran bool, err error) {
	target, err := s.store.DiscoveryTarget(ctx, claim.ID)
	if store.IsMissing(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	giveUp := time.Now()
	if v1.ServerHealth(claim.Health) != v1.ServerHealth_SERVER_HEALTH_FAILING {
		giveUp = giveUp.Add(runnerGrace)
	}
	err = s.bus.Discover(ctx, target.Pool, claim.ID)
	for bus.NoRunner.Is(err) && time.Now().Before(giveUp) && backoff.Sleep(ctx, 50*time.Millisecond) {
		err = s.bus.Discover(ctx, target.Pool, claim.ID)
	}
	switch {
	case err == nil:
		return true, nil
	case ctx.Err() != nil:
		return false, ctx.Err()
	case bus.NoRunner.Is(err):
		outcome := &clusterv1.ReportDiscoveryRequest{ServerId: claim.ID, Revision: target.Revision, Status: failing(cause.Of(err))}
		return false, s.record(ctx, outcome)
	}
	return false, errors.Join(interrupted.New(), err)
}

// reschedule relies on each claim having counted an attempt, which a healthy report has reset.
func (s *Scheduler) reschedule(ctx context.Context, claim db.ClaimDueServersRow, ran bool) error {
	next := db.ReleaseClaimParams{ID: claim.ID, ClaimID: claim.ClaimID, ClaimedDueAt: claim.DueAt}
	wait := afterNoRunner.Delay(0)
	if ran {
		var err error
		if next.Attempts, err = s.store.ServerAttempts(ctx, claim.ID); err != nil {
			return err
		}
		if wait = afterSuccess.Delay(0); next.Attempts > 0 {
			wait = afterFailure.Delay(int(next.Attempts) - 1)
		}
	}
	next.WaitSeconds = wait.Seconds()
	return s.store.ReleaseClaim(ctx, next)
}
