package cli

import (
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

var notATime = failure("usage",
	"Give a time ago, such as 90m, 2h or 7d, or a local time, such as 2027-01-31 or \"2027-01-31 18:00:00\".",
	"请给出多久之前（如 90m、2h、7d）或本地时间（如 2027-01-31、\"2027-01-31 18:00:00\"）。")

func historyCommand() *cobra.Command {
	return group("history", tr("See the calls that were made", "查看调用记录"), historyList(), historyRunning(), historyStats())
}

type callFlags struct {
	scope
	filter v1.CallFilter
}

// declareTarget declares the flags that suit a call which has not ended too.
func (flags *callFlags) declareTarget(cmd *cobra.Command) {
	flags.scope.declare(cmd, tr("only this endpoint's", "只看此接入点的"), tr("only this server's", "只看此服务的"))
	declareGroup(cmd, &flags.filter.Group, tr("only those of the endpoints now in this `group`", "只看目前在此`分组`中的接入点的调用"))
	cmd.Flags().StringVar(&flags.filter.Tool, "tool", "", tr("only this tool, by its whole name on its server", "只看此工具，填写它在服务上的完整名称"))
	cmd.Flags().StringVar(&flags.filter.Search, "search", "", tr("only tools with these `words` in their name, or in the name that an agent used",
		"只看原名或智能体所用名称中含有此`关键词`的工具"))
}

func (flags *callFlags) declare(cmd *cobra.Command) {
	filter := &flags.filter
	flags.declareTarget(cmd)
	enumFlag(cmd, "outcome", tr("only these `outcomes`", "只看这些调用`结果`"), func(outcome v1.Outcome) { filter.Outcomes = append(filter.Outcomes, outcome) })
	cmd.Flags().Func("since", tr("from this `time`: 2h, or 2027-01-31", "起始`时间`，如 2h 或 2027-01-31"), setTime(&filter.StartTime))
	cmd.Flags().Func("until", tr("up to this `time`", "截止`时间`"), setTime(&filter.EndTime))
}

func (flags *callFlags) read(s *session) (_ *v1.CallFilter, err error) {
	flags.filter.EndpointId, flags.filter.ServerId, err = flags.ids(s)
	return &flags.filter, err
}

func setTime(target **timestamppb.Timestamp) func(string) error {
	return func(text string) error {
		if ago, err := time.ParseDuration(text); err == nil {
			*target = timestamppb.New(time.Now().Add(-ago))
			return nil
		}
		if count, inDays := strings.CutSuffix(text, "d"); inDays {
			if days, err := strconv.Atoi(count); err == nil {
				*target = timestamppb.New(time.Now().AddDate(0, 0, -days))
				return nil
			}
		}
		for _, layout := range []string{time.DateOnly, time.DateTime, time.RFC3339} {
			if at, err := time.ParseInLocation(layout, text, time.Local); err == nil {
				*target = timestamppb.New(at)
				return nil
			}
		}
		return localize(notATime.New())
	}
}

func historyList() *cobra.Command {
	var flags callFlags
	var limit int
	cmd := command("list", tr("List calls, newest first; --json has any recorded payloads",
		"列出调用，最新的在前；加 --json 可看到已保存的参数和结果"), func(s *session, _ []string) error {
		filter, err := flags.read(s)
		if err != nil {
			return err
		}
		calls, err := collectRecent(s, limit, func(size int32, token string) ([]*v1.Call, string, error) {
			page, err := v1.NewHistoryServiceClient(s.conn).ListCalls(s.ctx, &v1.ListCallsRequest{Filter: filter, PageSize: size, PageToken: token})
			return page.GetCalls(), page.GetNextPageToken(), err
		})
		return s.show(&v1.ListCallsResponse{Calls: calls}, err, table(calls, "TIME|ENDPOINT|SERVER|TOOL|REVISION|OUTCOME|QUEUED|IN SERVER|CAUSE", func(c *v1.Call) []any {
			return []any{c.GetTime(), c.GetEndpointName(), c.GetServerName(), calledTool(c) + when(c.GetScheduleId() != "", " (scheduled)"), unlessZero(int32(c.GetGroupRevision())), c.GetOutcome(), c.GetQueued(), c.GetInServer(), cause.Local(c.GetCause())}
		}))
	})
	flags.declare(cmd)
	declareLimit(cmd, &limit, recentLimit)
	return cmd
}

// calledTool names a call's tool, and adds the agent's name for it if that differs.
func calledTool(c *v1.Call) string {
	if c.GetAgentTool() == "" {
		return c.GetTool()
	}
	return c.GetTool() + " (" + c.GetAgentTool() + ")"
}

func historyRunning() *cobra.Command {
	var flags callFlags
	cmd := command("running", tr("List the calls that have run for over a second, oldest first", "列出已运行超过一秒的调用，最早的在前"), func(s *session, _ []string) error {
		filter, err := flags.read(s)
		if err != nil {
			return err
		}
		list, err := v1.NewHistoryServiceClient(s.conn).ListRunningCalls(s.ctx, &v1.ListRunningCallsRequest{
			EndpointId: filter.GetEndpointId(), ServerId: filter.GetServerId(), Tool: filter.GetTool(), Search: filter.GetSearch(), Group: filter.GetGroup(),
		})
		views := []view{table(list.GetCalls(), "TIME|ENDPOINT|SERVER|TOOL|QUEUED|IN SERVER|OVERDUE", func(r *v1.RunningCall) []any {
			c := r.GetCall()
			return []any{c.GetTime(), c.GetEndpointName(), c.GetServerName(), calledTool(c), c.GetQueued(), c.GetInServer(), r.GetOverdue()}
		})}
		if more := int(list.GetTotalSize()) - len(list.GetCalls()); more > 0 {
			views = append(views, line(tr("And %d more.", "另有 %d 个。"), more))
		}
		return s.show(list, err, views...)
	})
	flags.declareTarget(cmd)
	return cmd
}

func historyStats() *cobra.Command {
	var flags callFlags
	request := &v1.GetCallStatsRequest{}
	cmd := command("stats", tr("Show volume, errors and latency; the last 24 hours by default",
		"统计调用量、错误数和延迟，默认为最近 24 小时"), func(s *session, _ []string) (err error) {
		if request.Filter, err = flags.read(s); err != nil {
			return err
		}
		stats, err := v1.NewHistoryServiceClient(s.conn).GetCallStats(s.ctx, request)
		groups := append([]*v1.CallStats_Group{{Name: "(all)", Figures: stats.GetTotal()}}, stats.GetGroups()...)
		views := []view{table(groups, "NAME|CALLS|ERRORS|MEAN|SLOWEST", func(g *v1.CallStats_Group) []any {
			f := g.GetFigures()
			return []any{g.GetName(), f.GetCalls(), f.GetErrors(), f.GetMeanLatency(), f.GetMaxLatency()}
		})}
		if shown := len(stats.GetGroups()); shown < int(stats.GetGroupCount()) {
			views = append(views, line(tr("These are the %d busiest of %d. `queqiao usage --by %s` lists them all.",
				"以上是调用最多的 %d 项，共有 %d 项。用 `queqiao usage --by %s` 可查看全部。"), shown, stats.GetGroupCount(), request.GetGroupBy()))
		}
		return s.show(stats, err, views...)
	})
	flags.declare(cmd)
	cmd.Flags().StringVar(&request.GroupBy, "by", "tool", tr("group by tool, server or endpoint", "按 tool、server 或 endpoint 汇总"))
	cmd.Flags().StringVar(&request.TimeZone, "time-zone", "UTC", tr("the `zone` whose days a span of over 3 days is widened to, such as Asia/Shanghai",
		"跨度超过 3 天时，按此`时区`取整天，如 Asia/Shanghai"))
	completeFlag(cmd, "by", cobra.FixedCompletions([]string{"tool", "server", "endpoint"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}
