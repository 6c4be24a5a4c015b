package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/usagereport"
)

var csvOrJSON = failure("usage", "Choose either --csv or --json.", "--csv 和 --json 只能选一个。")

func usageCommand() *cobra.Command {
	var only scope
	var asCSV bool
	request := &v1.ListUsageRequest{}
	cmd := command("usage", tr("Count calls and errors over the last 400 days; this month's by default",
		"统计最近 400 天内的调用量和错误数，默认为本月"), func(s *session, _ []string) (err error) {
		if asCSV && s.wantsJSON() {
			return csvOrJSON.New()
		}
		if request.EndpointId, request.ServerId, err = only.ids(s); err != nil {
			return err
		}
		if request.GetServerId() != "" && !s.cmd.Flags().Changed("by") {
			request.By = "server"
		}
		report, err := usagereport.Open(s.ctx, v1.NewUsageServiceClient(s.conn), request)
		if err != nil {
			return err
		}
		if asCSV {
			return report.WriteCSV(s.ctx, s.cmd.OutOrStdout())
		}
		all, err := report.All(s.ctx)
		return s.show(all, err, usageTable(all.GetRows(), request.GetBy()), block(""),
			line(tr("In all, from %s to %s (%s): calls %d, errors %d.", "%s 至 %s（%s）合计：调用 %d 次，错误 %d 次。"),
				all.GetStartDate(), all.GetEndDate(), cmp.Or(request.GetTimeZone(), "UTC"), all.GetTotalCalls(), all.GetTotalErrors()))
	})
	cmd.Example = "  queqiao usage --group toys --per day --time-zone Asia/Shanghai\n" +
		"  queqiao usage --by tool --per month --since 2027-01 --until 2027-06 --csv > usage.csv"
	f := cmd.Flags()
	f.StringVar(&request.By, "by", "endpoint", tr("a row for each endpoint, group, server or tool", "按 endpoint、group、server 或 tool 汇总"))
	f.StringVar(&request.Per, "per", "", tr("and for each day or month", "再按 day 或 month 细分"))
	f.StringVar(&request.StartDate, "since", "", tr("the first `day` or month: 2027-01-31, or 2027-01", "起始`日期`或月份，如 2027-01-31 或 2027-01"))
	f.StringVar(&request.EndDate, "until", "", tr("the last `day` or month, which is counted too", "截止`日期`或月份，包含在内"))
	f.StringVar(&request.TimeZone, "time-zone", "UTC", tr("the `zone` in which days begin, such as Asia/Shanghai", "按此`时区`划分日期，如 Asia/Shanghai"))
	declareGroup(cmd, &request.Group, tr("only the calls of endpoints that were then in this group", "只统计调用时属于此分组的接入点"))
	f.StringVar(&request.Search, "search", "", tr("only rows whose name holds this text", "只看名称中含有这段文字的行"))
	f.BoolVar(&asCSV, "csv", false, tr("print CSV, for a spreadsheet", "输出 CSV，便于用表格软件打开"))
	only.declare(cmd, tr("only this endpoint's", "只看此接入点的"), tr("only this server's", "只看此服务的"))
	completeFlag(cmd, "by", cobra.FixedCompletions([]string{"endpoint", "group", "server", "tool"}, cobra.ShellCompDirectiveNoFileComp))
	completeFlag(cmd, "per", cobra.FixedCompletions([]string{"day", "month"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func usageTable(rows []*v1.Usage, by string) view {
	if by == "tool" {
		by = "server"
	}
	heading := strings.ToUpper(by) + "|TOOL|PERIOD|CALLS|ERRORS|DELETED"
	if len(rows) == 0 {
		return block(tr("No calls.", "没有调用。"))
	}
	return table(rows, heading, func(row *v1.Usage) []any {
		return []any{cmp.Or(row.GetName(), row.GetId(), "(none)"), row.GetTool(), row.GetPeriod(), row.GetCalls(), row.GetErrors(), row.GetDeleted()}
	})
}

// capAndZone declares the daily cap and the time zone of an endpoint or a group, whose fields' paths begin with prefix.
func (f fields) capAndZone(calls *int32, zone *string, prefix string) {
	f.count(calls, "daily-cap", prefix+"daily_cap", tr("most calls in a day; 0 means no cap", "每日调用上限，0 表示不限"))
	f.text(zone, "time-zone", prefix+"time_zone", tr("the `zone` of the clock, schedules, rules and daily cap, such as Asia/Shanghai",
		"时钟、定时任务、规则和每日上限所用的`时区`，如 Asia/Shanghai"))
}
