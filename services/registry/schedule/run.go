package schedule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"queqiao/pkg/backoff"
	"queqiao/pkg/bus"
	"queqiao/pkg/calendar"
	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/invoke"
	"queqiao/pkg/invoke/callrecord"
	"queqiao/pkg/toolset"
	"queqiao/services/registry/alerts"
	"queqiao/services/registry/endpoint"
	"queqiao/services/registry/secret"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
	"queqiao/services/registry/store/feed"
)

const (
	// maxLateMinutes outlasts a restart. A light that goes off much later than that is a surprise.
	maxLateMinutes = 5
	maxLate        = maxLateMinutes * time.Minute
	// outcomeGrace is how long past its call's timeout a registry has to store the outcome.
	outcomeGrace = 20 * time.Second
	// zoneBatch is how many endpoints' schedules are in memory at once.
	zoneBatch = 100
)

var (
	tooLate = &cause.Kind{
		Code: "schedule_too_late",
		EN:   "The tool was not run, because Queqiao could not start it within %d minutes of its time.",
		ZH:   "工具未执行，因为鹊桥未能在预定时间后的 %d 分钟内启动它。",
	}
	toolFailed = &cause.Kind{
		Code: "scheduled_tool_failed",
		EN:   "The tool reported an error. Its words are in the history if the endpoint records payloads.",
		ZH:   "工具返回了错误。如果接入点开启了记录参数和结果，可在调用记录中查看。",
	}

	// passing are the failures after which a call that did not start is tried again.
	passing = []string{bus.Busy.Code, bus.NoRunner.Code, bus.NotStarted.Code}

	errOvertaken = errors.New("the schedule was cancelled, or another job has it")
)

// A run is one due time of a schedule.
type run struct {
	row          db.Schedule
	endpointName string
	route        *clusterv1.Route
	call         *invoke.Later
}

// attend does what a schedule's job is for: it starts the call, or says why there is none.
//
// The claim, which marks the schedule as running, commits before the call starts. It replaces the job
// by one that reports the outcome as unknown, so a job that River runs twice finds nothing to do.
func (s *Service) attend(ctx context.Context, id string, jobID int64) error {
	found, err := s.store.ScheduleByID(ctx, id)
	if store.IsMissing(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("load a schedule: %w", err)
	}
	row := found.Schedule
	if row.JobID == nil || *row.JobID != jobID {
		return nil
	}
	r := &run{
		row: row, endpointName: found.EndpointName, route: &clusterv1.Route{TenantId: row.TenantID, EndpointId: row.EndpointID},
		call: &invoke.Later{ScheduleID: id, Tool: row.Tool, ServerID: row.ServerID, ServerTool: row.ServerTool, Device: row.Device, Agreed: row.Agreed},
	}
	routed, err := endpoint.LoadRoute(ctx, s.store, row.TenantID, row.EndpointID)
	if err == nil {
		r.route = routed.Route
		r.call.Arguments, err = s.store.Box.Open(id, row.SealedArguments)
	}
	switch {
	case err != nil && !secret.IsUnreadable(err):
		return fmt.Errorf("load a schedule's endpoint: %w", err)
	case row.Running:
		return s.endUncalled(ctx, r, bus.Reply{Cause: bus.OutcomeUnknown.New().Cause, MayHaveRun: true})
	case err != nil:
		return s.endUncalled(ctx, r, bus.Reply{Cause: store.Explain(err).Cause})
	case !routed.Enabled:
		return s.endUncalled(ctx, r, bus.Reply{Cause: endpointOff.New().Cause})
	case time.Since(*row.DueAt) > maxLate:
		return s.endUncalled(ctx, r, bus.Reply{Cause: tooLate.New(maxLateMinutes).Cause})
	}

	set := toolset.Build(routed.Route, routed.Catalog)
	row.Running, row.JobAt = true, new(time.Now().Add(routed.Catalog(row.ServerID).GetTimeout().AsDuration()+outcomeGrace))
	err = s.store.Tx(ctx, func(tx *store.Store) (err error) {
		r.row, err = s.move(ctx, tx, row)
		return err
	})
	if err != nil {
		return unlessOvertaken(err)
	}
	s.calls.Go(func() { s.makeCall(context.WithoutCancel(ctx), r, set) })
	return nil
}

func unlessOvertaken(err error) error {
	if errors.Is(err, errOvertaken) {
		return nil
	}
	return err
}

// makeCall stores the outcome if it can before the schedule's job takes it for unknown.
func (s *Service) makeCall(ctx context.Context, r *run, set *toolset.Set) {
	reply := s.invoker.CallLater(ctx, r.route, set, r.call)
	ctx, done := context.WithTimeout(store.WithShare(ctx, "outcomes of schedules"), outcomeGrace)
	defer done()
	for {
		err := unlessOvertaken(s.store.Tx(ctx, func(tx *store.Store) error {
			// If PostgreSQL loses this in a crash, the outcome is reported as unknown.
			if err := tx.CommitWithoutWaiting(ctx); err != nil {
				return err
			}
			return s.end(ctx, tx, r, reply)
		}))
		if s.report(err); err == nil || !backoff.Sleep(ctx, time.Second) {
			return
		}
	}
}

// endUncalled ends a run for which this registry has made no call, and puts that in the history.
func (s *Service) endUncalled(ctx context.Context, r *run, reply bus.Reply) error {
	err := s.store.Tx(ctx, func(tx *store.Store) error { return s.end(ctx, tx, r, reply) })
	if err == nil && r.row.TenantID != store.TrashTenant {
		s.invoker.RecordLater(r.route, r.call, reply)
	}
	return unlessOvertaken(err)
}

// end stores how a run went, tells the owner of a failure, and queues the next.
func (s *Service) end(ctx context.Context, tx *store.Store, r *run, reply bus.Reply) (err error) {
	row, outcome, why := r.row, callrecord.Outcome(reply), reply.Cause
	row.Running = false
	late := time.Since(*row.DueAt)
	if wait := max(late/2, time.Second); !reply.MayHaveRun && slices.Contains(passing, why.GetCode()) && late+wait < maxLate {
		row.JobAt = new(time.Now().Add(wait))
		_, err := s.move(ctx, tx, row)
		return err
	}
	if outcome == v1.Outcome_OUTCOME_OK && v1.Repeat(row.Repeat) == v1.Repeat_REPEAT_ONCE {
		return tx.DeleteScheduleOfJob(ctx, row.ID, row.JobID)
	}

	if outcome == v1.Outcome_OUTCOME_TOOL_ERROR || why.GetCode() == "server_rejected" { // its words may repeat the arguments
		why = toolFailed.New().Cause
	}
	row.LastDueAt, row.LastOutcome, row.Troubled = row.DueAt, int32(outcome), why != nil && why.GetCode() != endpointOff.Code
	if row.LastCause, err = store.Encode(why); err != nil {
		return err
	}
	row.TimeZone = cmp.Or(r.route.GetTimeZone(), row.TimeZone)
	// Of the times that were missed, one that is not yet too late still runs.
	from := slices.MaxFunc([]time.Time{*row.DueAt, time.Now().Add(-maxLate)}, time.Time.Compare)
	if _, err := s.move(ctx, tx, advance(row, from)); err != nil || !row.Troubled {
		return err
	}
	return alerts.ScheduleFailed(ctx, tx, row.TenantID, row.ID, r.endpointName, row.Tool, why)
}

// advance makes a schedule due at its first time after from, if it repeats.
func advance(row db.Schedule, from time.Time) db.Schedule {
	row.DueAt = nil
	if step := stepOf(v1.Repeat(row.Repeat)); step > 0 {
		row.DueAt = new(series{row.WallClock.UTC(), step, cmp.Or(calendar.Zone(row.TimeZone), time.UTC)}.after(from))
	}
	row.JobAt = row.DueAt
	return row
}

// move stores row with a new job for its JobAt, and returns it. It fails with errOvertaken unless the schedule still has row's job.
func (s *Service) move(ctx context.Context, tx *store.Store, row db.Schedule) (db.Schedule, error) {
	was := row.JobID
	if row.JobID = nil; row.JobAt != nil {
		jobID, err := s.enqueue(ctx, tx, row.TenantID, row.ID, *row.JobAt)
		if err != nil {
			return row, err
		}
		row.JobID = &jobID
	}
	moved, err := tx.MoveSchedule(ctx, db.MoveScheduleParams{
		ID: row.ID, WasJobID: was, JobID: row.JobID, JobAt: row.JobAt, TimeZone: row.TimeZone, DueAt: row.DueAt, Running: row.Running,
		LastDueAt: row.LastDueAt, LastOutcome: row.LastOutcome, LastCause: row.LastCause, Troubled: row.Troubled,
	})
	if err == nil && moved == 0 {
		err = errOvertaken
	}
	return row, err
}

// followZones keeps daily and weekly schedules at their time of day when an endpoint's zone changes.
func (s *Service) followZones(ctx context.Context) error {
	watch, err := s.feed.Watch(ctx, "", feed.Endpoint)
	if err != nil {
		return err
	}
	defer watch.Close()
	ids, err := s.store.EndpointsThatRepeat(ctx)
	for err == nil {
		for batch := range slices.Chunk(ids, zoneBatch) {
			if err := s.moveToZones(ctx, batch); err != nil {
				return err
			}
		}
		var changes feed.Changes
		changes, err = watch.Next(ctx)
		ids = changes.IDs(feed.Endpoint)
	}
	return err
}

func (s *Service) moveToZones(ctx context.Context, endpointIDs []string) error {
	rows, err := s.store.RepeatingSchedules(ctx, endpointIDs)
	if err != nil || len(rows) == 0 {
		return err
	}
	zones, err := endpoint.TimeZones(ctx, s.store, endpointIDs)
	if err != nil {
		return err
	}
	for _, row := range rows {
		zone, now := zones[row.EndpointID], time.Now()
		if zone == "" || zone == row.TimeZone || row.DueAt.Before(now) { // one that is due moves when it ends
			continue
		}
		row.TimeZone = zone
		err := s.store.Tx(ctx, func(tx *store.Store) error {
			_, err := s.move(ctx, tx, advance(row, now))
			return err
		})
		if unlessOvertaken(err) != nil {
			return fmt.Errorf("move a schedule to another time zone: %w", err)
		}
	}
	return nil
}
