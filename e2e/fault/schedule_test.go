package fault_test

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"queqiao/e2e/harness"
	"queqiao/pkg/backoff"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

var (
	scheduleCount = flag.Int("schedules", 10_000, "how many schedules BenchmarkSchedules makes")
	scheduleSpan  = flag.Duration("span", time.Minute, "the time over which they fall due")
	scheduleLead  = flag.Duration("lead", time.Minute, "the time allowed for making them, before the first is due")
)

// BenchmarkSchedules kills one of two registries when half of the schedules have been due.
// Each must then have run once, or be reported as unknown and have run at most once.
func BenchmarkSchedules(b *testing.B) {
	const perEndpoint = 50
	r := newRig(b, size{}, layout{})
	r.tool.takes.Store(int64(100 * time.Millisecond)) // so that the kill finds calls running
	victim := r.Start(b, "registry", "--grpc-listen", harness.FreeAddress(b)).WaitReady(b)
	r.registry.WaitReady(b)
	r.runner.WaitReady(b)
	ctx, schedules := b.Context(), v1.NewScheduleServiceClient(r.Operator)

	server := must(v1.NewServerServiceClient(r.Operator).CreateServer(ctx, &v1.CreateServerRequest{Server: &v1.Server{Name: "counter", Url: r.tool.url}}))
	harness.WaitForServer(b, r.Operator, "counter", "")
	must(v1.NewGroupServiceClient(r.Operator).CreateGroup(ctx, &v1.CreateGroupRequest{Group: &v1.Group{
		Name: "all", IsDefault: true, Bindings: map[string]*v1.Binding{server.GetId(): {AllTools: true}},
	}}))
	endpoints := make([]string, *scheduleCount/perEndpoint+1)
	for i := range endpoints {
		endpoints[i] = must(v1.NewEndpointServiceClient(r.Operator).CreateEndpoint(ctx, &v1.CreateEndpointRequest{Endpoint: &v1.Endpoint{Name: fmt.Sprint("agent ", i)}})).GetId()
	}

	first, ids := time.Now().Add(*scheduleLead), make([]string, *scheduleCount)
	due := func(i int) time.Time { return first.Add(*scheduleSpan / time.Duration(len(ids)) * time.Duration(i)) }
	var making errgroup.Group
	making.SetLimit(4)
	for i := range ids {
		making.Go(func() error {
			made, err := schedules.CreateSchedule(ctx, &v1.CreateScheduleRequest{
				EndpointId: endpoints[i%len(endpoints)], Tool: "count", ArgumentsJson: fmt.Sprintf(`{"call":"%d"}`, i), At: due(i).UTC().Format(time.RFC3339Nano),
			})
			ids[i] = made.GetId()
			return err
		})
	}
	if err := making.Wait(); err != nil || time.Now().After(first) {
		b.Fatalf("the schedules were not made within -lead: %v", err)
	}
	report(b, (*scheduleLead - time.Until(first)).Seconds(), "s-to-make")

	backoff.Sleep(ctx, time.Until(due(len(ids)/2)))
	victim.Kill()
	backoff.Sleep(ctx, time.Until(due(len(ids))))
	left := awaitSchedulesOver(b, schedules)

	var lateness []time.Duration
	for i, id := range ids {
		starts, stayed := r.tool.starts(fmt.Sprint(i)), left[id]
		switch {
		case len(starts) > 1:
			b.Errorf("schedule %d ran %d times", i, len(starts))
		case stayed == nil && len(starts) == 0:
			b.Errorf("schedule %d is gone, and never ran", i)
		case stayed != nil && stayed.GetLastOutcome() != v1.Outcome_OUTCOME_UNKNOWN:
			b.Errorf("schedule %d ended with %v", i, stayed.GetLastCause())
		}
		if len(starts) > 0 {
			lateness = append(lateness, starts[0].Sub(due(i)))
		}
	}
	if slices.Sort(lateness); len(lateness) == 0 || lateness[0] < 0 {
		b.Fatalf("no schedule ran, or one ran early")
	}
	inTime, _ := slices.BinarySearch(lateness, time.Second)
	report(b, float64(len(lateness)), "ran")
	report(b, float64(len(left)), "unknown")
	report(b, float64(len(lateness)-inTime), "over-1s-late")
	report(b, lateness[len(lateness)/2].Seconds()*1000, "ms-late-p50")
	report(b, lateness[len(lateness)*99/100].Seconds()*1000, "ms-late-p99")
	report(b, lateness[len(lateness)-1].Seconds()*1000, "ms-late-max")
	b.ReportMetric(0, "ns/op")
}

// awaitSchedulesOver waits until none is due, and returns by id those that stayed.
func awaitSchedulesOver(b *testing.B, schedules v1.ScheduleServiceClient) map[string]*v1.Schedule {
	const patience = 6 * time.Minute // past the time at which a late one is given up
	left, request := map[string]*v1.Schedule{}, &v1.ListSchedulesRequest{}
	for start := time.Now(); time.Since(start) < patience; {
		page := must(schedules.ListSchedules(b.Context(), request))
		if slices.ContainsFunc(page.GetSchedules(), func(s *v1.Schedule) bool { return s.GetDueTime() != nil }) {
			backoff.Sleep(b.Context(), time.Second)
			continue
		}
		for _, s := range page.GetSchedules() {
			left[s.GetId()] = s
		}
		if request.PageToken = page.GetNextPageToken(); request.PageToken == "" {
			return left
		}
	}
	b.Fatal("some schedules are still due")
	return nil
}
