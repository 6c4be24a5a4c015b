package schedule

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"queqiao/pkg/backoff"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
	"queqiao/services/registry/store/feed"
)

const (
	// startAhead is how long before a job's time the queue starts, and stopUnless how near the next job must be to keep it going.
	startAhead, stopUnless = 3 * time.Second, 10 * time.Second
	// clockCheck is how soon a sleeping registry notices that the clock was set, as on a board with no battery.
	clockCheck = time.Second
	// workers leaves half of a registry's connections to requests. A worker only claims a call, and does not wait for it.
	workers = 8
	// jobTimeout is far above what a claim takes.
	jobTimeout = 15 * time.Second
	// A job that a registry has held for stalledAfter is taken over at the next stallCheck, so its call is still under a second late.
	stalledAfter, stallCheck = 500 * time.Millisecond, 200 * time.Millisecond
	// crowd is how many of a tenant's calls at about one time go before other tenants' are looked at.
	crowd = 100
)

// A job has a schedule looked at. It holds no argument of the call.
type job struct {
	ScheduleID string `json:"schedule_id"`
}

func (job) Kind() string { return "schedule" }

func (s *Service) newQueue() (*river.Client[pgx.Tx], error) {
	kinds := river.NewWorkers()
	river.AddWorker(kinds, river.WorkFunc(func(ctx context.Context, j *river.Job[job]) error {
		err := s.attend(ctx, j.Args.ScheduleID, j.ID)
		s.report(err)
		return err
	}))
	return river.NewClient(s.store.JobQueue(), &river.Config{
		Workers: kinds, Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: workers}},
		PollOnly: true, FetchPollInterval: 100 * time.Millisecond, FetchCooldown: 5 * time.Millisecond,
		JobTimeout: jobTimeout, RescueStuckJobsAfter: jobTimeout,
		// A job never runs a call twice, so it is tried until it works.
		MaxAttempts: math.MaxInt16, RetryPolicy: retrySoon{},
		Middleware:        []rivertype.Middleware{river.JobInsertMiddlewareFunc(insertAvailable)},
		ReindexerSchedule: river.NeverSchedule(),
		Logger:            slog.New(slog.DiscardHandler), // it would log each poll of an outage, which the feed reports once
	})
}

// insertAvailable lets any registry fetch a job once its time has come. River would have its elected leader
// release the job first, and an election takes up to 15 s after a leader dies.
func insertAvailable(ctx context.Context, jobs []*rivertype.JobInsertParams, insert func(context.Context) ([]*rivertype.JobInsertResult, error)) ([]*rivertype.JobInsertResult, error) {
	for _, j := range jobs {
		j.State = rivertype.JobStateAvailable
	}
	return insert(ctx)
}

type retrySoon struct{}

func (retrySoon) NextRetry(j *rivertype.JobRow) time.Time {
	return time.Now().Add(time.Duration(min(j.Attempt, 60)) * time.Second)
}

// enqueue adds a schedule's next job. Storing its id in the schedule deletes the one before.
func (s *Service) enqueue(ctx context.Context, tx *store.Store, tenantID, scheduleID string, at time.Time) (jobID int64, err error) {
	options := &river.InsertOpts{ScheduledAt: at}
	around := db.HasScheduleCrowdParams{TenantID: tenantID, Since: new(at.Add(-time.Minute)), Until: new(at.Add(time.Minute)), Crowd: crowd}
	if crowded, err := tx.HasScheduleCrowd(ctx, around); err != nil {
		return 0, fmt.Errorf("count a tenant's jobs: %w", err)
	} else if crowded {
		options.Priority = river.PriorityDefault + 1
	}
	added, err := s.queue.InsertTx(ctx, tx.Conn.(pgx.Tx), job{scheduleID}, options)
	if err != nil {
		return 0, fmt.Errorf("queue a schedule: %w", err)
	}
	return added.Job.ID, nil
}

// Run makes the calls that fall due until ctx ends, and then waits for those that have started.
func (s *Service) Run(ctx context.Context) {
	retry := backoff.Policy{Min: 100 * time.Millisecond, Max: 2 * time.Second}
	var loops sync.WaitGroup
	loops.Go(func() { retry.Loop(ctx, s.followZones, s.report) })
	retry.Loop(ctx, s.runQueueWhenDue, s.report)
	loops.Wait()
	s.calls.Wait()
}

// report leaves out an outage of the database, which is logged elsewhere.
func (s *Service) report(err error) {
	if err != nil && store.Explain(err) == nil && !errors.Is(err, context.Canceled) {
		s.log.Warn("cannot run schedules", "err", err)
	}
}

// runQueueWhenDue runs the queue only around the times of its jobs, because River polls and writes the database for as long as it runs.
func (s *Service) runQueueWhenDue(ctx context.Context) error {
	watch, err := s.feed.Watch(ctx, "", feed.Schedule)
	if err != nil {
		return err
	}
	defer watch.Close()
	for err == nil {
		var next time.Time
		if next, err = s.nextJob(ctx); err != nil {
			break
		}
		if time.Until(next) <= startAhead {
			err = s.runQueue(ctx)
		} else {
			err = awaitChangeOrTime(ctx, watch, next.Add(-startAhead))
		}
	}
	return err
}

// nextJob returns the time of the earliest job, or a distant one if there is none.
func (s *Service) nextJob(ctx context.Context) (time.Time, error) {
	at, err := s.store.NextScheduleJob(ctx)
	if store.IsMissing(err) {
		return time.Now().Add(maxDaysAhead * day), nil
	} else if err != nil {
		return time.Time{}, fmt.Errorf("find the next schedule: %w", err)
	}
	return *at, nil
}

// awaitChangeOrTime does not touch the database.
func awaitChangeOrTime(ctx context.Context, watch *feed.Watch, until time.Time) error {
	for time.Until(until) > 0 {
		waiting, cancel := context.WithTimeout(ctx, min(time.Until(until), clockCheck))
		_, err := watch.Next(waiting)
		cancel()
		if err == nil {
			backoff.Sleep(ctx, 20*time.Millisecond) // gathers a burst of changes into few queries
		}
		if !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
	}
	return nil
}

// runQueue returns when no job is near.
func (s *Service) runQueue(ctx context.Context) error {
	// Stop, unlike the end of this context, lets the workers finish their claims.
	lasting := context.WithoutCancel(ctx)
	if err := s.queue.Start(lasting); err != nil {
		return fmt.Errorf("start the job queue: %w", err)
	}
	defer func() { s.report(s.queue.Stop(lasting)) }()
	for backoff.Sleep(ctx, stallCheck) {
		next, err := s.nextJob(ctx)
		if err != nil || time.Until(next) > stopUnless {
			return err
		}
		if time.Since(next) > stalledAfter {
			s.report(s.takeOverStalled(lasting))
		}
	}
	return ctx.Err()
}

// takeOverStalled does the jobs that a killed registry had taken, which River would leave for up to a minute.
// If their registry is only slow, one of the two claims fails.
func (s *Service) takeOverStalled(ctx context.Context) error {
	ctx, done := context.WithTimeout(ctx, jobTimeout)
	defer done()
	taken, err := s.queue.JobList(ctx, river.NewJobListParams().States(rivertype.JobStateRunning))
	if err != nil {
		return fmt.Errorf("list the jobs that are taken: %w", err)
	}
	for _, row := range taken.Jobs {
		if row.AttemptedAt != nil && time.Since(*row.AttemptedAt) > stalledAfter {
			err = errors.Join(err, s.attend(ctx, jsonwalk.String(row.EncodedArgs, "schedule_id"), row.ID))
		}
	}
	return err
}
