package registry

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/schedule"
)

// wireSchedules adds schedules: their API, their built-in tools, and the loop that runs them and the invoker.
func (s *Service) wireSchedules() error {
	schedules, err := schedule.New(s.store, s.feed, s.invoker, s.cfg.Log)
	if err != nil {
		return err
	}
	v1.RegisterScheduleServiceServer(s.grpc, schedules)
	s.builtin.Add(schedules.Tools()...)
	s.loops = append(s.loops, func(ctx context.Context) error {
		// The invoker outlasts the scheduled calls that are running, for as long as a stop waits.
		calling, stopCalling := context.WithCancel(context.WithoutCancel(ctx))
		defer context.AfterFunc(ctx, func() { time.AfterFunc(drainLimit, stopCalling) })()
		g, ctx := errgroup.WithContext(ctx)
		g.Go(func() error { return s.invoker.Run(calling) })
		if s.cfg.ConfigApplied != nil {
			select {
			case <-s.cfg.ConfigApplied:
			case <-ctx.Done():
			}
		}
		schedules.Run(ctx)
		stopCalling()
		return g.Wait()
	})
	return nil
}
