package cli

import (
	"math"
	"time"

	"github.com/spf13/cobra"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

func scheduleCommand() *cobra.Command {
	return group("schedule", tr("Manage the calls that endpoints make later", "管理定时任务"),
		scheduleAdd(), scheduleList(),
		command("get ID", tr("Show a schedule", "查看定时任务"), func(s *session, args []string) error {
			return s.showSchedule(s.schedules().GetSchedule(s.ctx, &v1.GetScheduleRequest{Id: args[0]}))
		}),
		command("delete ID", tr("Cancel a schedule, or dismiss one that failed", "取消定时任务，或清除已失败的任务"), func(s *session, args []string) error {
			done, err := s.schedules().DeleteSchedule(s.ctx, &v1.DeleteScheduleRequest{Id: args[0]})
			return s.show(done, err, block(tr("Deleted.", "已删除。")))
		}),
	)
}

func (s *session) schedules() v1.ScheduleServiceClient { return v1.NewScheduleServiceClient(s.conn) }

func scheduleAdd() *cobra.Command {
	request := &v1.CreateScheduleRequest{}
	var after time.Duration
	cmd := command("add ENDPOINT TOOL [ARGUMENT...]", tr("Have an endpoint call a tool later; one that asks first will not ask",
		"让接入点定时调用工具；需要确认的工具届时不再确认"), func(s *session, args []string) (err error) {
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
	cmd.Flags().DurationVar(&after, "after", 0, tr("run it after this `time`, such as 20m", "经过此`时长`后执行，如 20m"))
	cmd.Flags().StringVar(&request.At, "at", "", tr("run it at this `time` in the endpoint's zone: 19:30, 'Monday 19:30' or '2027-03-01 19:30'",
		"执行`时间`，按接入点的时区：19:30、'Monday 19:30' 或 '2027-03-01 19:30'"))
	enumFlag(cmd, "repeat", tr("how `often` to run it", "重复的`周期`"), func(repeat v1.Repeat) { request.Repeat = repeat })
	cmd.Flags().StringVar(&request.Device, "device", "", tr("run it as the device with this `serial` number", "以此`序列号`的设备的身份执行"))
	cmd.MarkFlagsOneRequired("after", "at")
	cmd.MarkFlagsMutuallyExclusive("after", "at")
	return cmd
}

func scheduleList() *cobra.Command {
	var limit int
	cmd := command("list [ENDPOINT]", tr("List schedules, newest first", "列出定时任务，最新的在前"), func(s *session, args []string) (err error) {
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
