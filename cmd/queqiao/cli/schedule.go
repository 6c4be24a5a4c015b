package cli

import (
	"math"
	"time"

	"github.com/spf13/cobra"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

func scheduleCommand() *cobra.Command {
	return group("schedule", "Manage the calls that endpoints make later",
		scheduleAdd(), scheduleList(),
		command("get ID", "Show a schedule", func(s *session, args []string) error {
			return s.showSchedule(s.schedules().GetSchedule(s.ctx, &v1.GetScheduleRequest{Id: args[0]}))
		}),
		command("delete ID", "Cancel a schedule, or dismiss one that failed", func(s *session, args []string) error {
			done, err := s.schedules().DeleteSchedule(s.ctx, &v1.DeleteScheduleRequest{Id: args[0]})
			return s.show(done, err, line("Deleted."))
		}),
	)
}

func (s *session) schedules() v1.ScheduleServiceClient { return v1.NewScheduleServiceClient(s.conn) }

func scheduleAdd() *cobra.Command {
	request := &v1.CreateScheduleRequest{}
	var after time.Duration
	cmd := command("add ENDPOINT TOOL [ARGUMENT...]", "Have an endpoint call a tool later; one that asks first will not ask", func(s *session, args []string) (err error) {
		request.Tool, request.AfterSeconds = args[1], int32(min(max(math.Ceil(after.Seconds()), -1), math.MaxInt32))
		if request.ArgumentsJson, err = s.callArguments(args[2:]); err != nil {
			return err
		}
		if request.EndpointId, err = s.id(endpointKind, args[0]); err != nil {
			return err
		}
		return s.showSchedule(s.schedules().CreateSchedule(s.ctx, request))
	})
	cmd.Example = "  queqiao schedule add kitchen turn_off name=lamp --after 20m\n  queqiao schedule add kitchen notify text=Bins --at 'Monday 19:30' --repeat weekly"
	cmd.Flags().DurationVar(&after, "after", 0, "run it after this `time`, such as 20m")
	cmd.Flags().StringVar(&request.At, "at", "", "run it at this `time` in the endpoint's zone: 19:30, 'Monday 19:30' or '2027-03-01 19:30'")
	enumFlag(cmd, "repeat", "how `often` to run it", func(repeat v1.Repeat) { request.Repeat = repeat })
	cmd.Flags().StringVar(&request.Device, "device", "", "run it as the device with this `serial` number")
	cmd.MarkFlagsOneRequired("after", "at")
	cmd.MarkFlagsMutuallyExclusive("after", "at")
	return cmd
}

func scheduleList() *cobra.Command {
	var limit int
	cmd := command("list [ENDPOINT]", "List schedules, newest first", func(s *session, args []string) (err error) {
		request := &v1.ListSchedulesRequest{}
		if len(args) > 0 {
			if request.EndpointId, err = s.id(endpointKind, args[0]); err != nil {
				return err
			}
		}
		all, err := collect(limit, func(size int32, token string) ([]*v1.Schedule, string, error) {
			request.PageSize, request.PageToken = size, token
			page, err := s.schedules().ListSchedules(s.ctx, request)
			return page.GetSchedules(), page.GetNextPageToken(), err
		})
		return s.show(&v1.ListSchedulesResponse{Schedules: all}, err, table(all, "ID|ENDPOINT|DEVICE|TOOL|REPEAT|DUE|LAST OUTCOME|CAUSE", func(c *v1.Schedule) []any {
			return []any{c.GetId(), c.GetEndpointName(), c.GetDevice(), c.GetTool(), c.GetRepeat(), c.GetDueTime(), lastOutcome(c), cause.Local(c.GetLastCause())}
		}))
	})
	declareLimit(cmd, &limit, 0)
	return cmd
}

func lastOutcome(c *v1.Schedule) string {
	return when(c.GetLastDueTime() != nil, cell(c.GetLastOutcome()))
}

func (s *session) showSchedule(c *v1.Schedule, err error) error {
	return s.show(c, err, details(
		"Id", c.GetId(), "Endpoint", c.GetEndpointName(), "Device", c.GetDevice(), "Tool", c.GetTool(), "Arguments", c.GetArgumentsJson(),
		"Repeat", c.GetRepeat(), "Time zone", c.GetTimeZone(), "Due", c.GetDueTime(), "Running", c.GetRunning(),
		"Last due", c.GetLastDueTime(), "Last outcome", lastOutcome(c), "Cause", cause.Local(c.GetLastCause()),
	))
}
