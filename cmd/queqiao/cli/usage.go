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
	cmd := command("usage", "Count calls and errors over the last 400 days; this month's by default", func(s *session, _ []string) (err error) {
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
			line("In all, from %s to %s (%s): calls %d, errors %d.",
				all.GetStartDate(), all.GetEndDate(), cmp.Or(request.GetTimeZone(), "UTC"), all.GetTotalCalls(), all.GetTotalErrors()))
	})
	cmd.Example = "  queqiao usage --group toys --per day --time-zone Asia/Shanghai\n" +
		"  queqiao usage --by tool --per month --since 2027-01 --until 2027-06 --csv > usage.csv"
	f := cmd.Flags()
	f.StringVar(&request.By, "by", "endpoint", "a row for each endpoint, group, server or tool")
	f.StringVar(&request.Per, "per", "", "and for each day or month")
	f.StringVar(&request.StartDate, "since", "", "the first `day` or month: 2027-01-31, or 2027-01")
	f.StringVar(&request.EndDate, "until", "", "the last `day` or month, which is counted too")
	f.StringVar(&request.TimeZone, "time-zone", "UTC", "the `zone` in which days begin, such as Asia/Shanghai")
	declareGroup(cmd, &request.Group, "only the calls of endpoints that were then in this group")
	f.StringVar(&request.Search, "search", "", "only rows whose name holds this text")
	f.BoolVar(&asCSV, "csv", false, "print CSV, for a spreadsheet")
	only.declare(cmd, "only this endpoint's", "only this server's")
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
		return line("No calls.")
	}
	return table(rows, heading, func(row *v1.Usage) []any {
		return []any{cmp.Or(row.GetName(), row.GetId(), "(none)"), row.GetTool(), row.GetPeriod(), row.GetCalls(), row.GetErrors(), row.GetDeleted()}
	})
}

// capAndZone declares the daily cap and the time zone of an endpoint or a group, whose fields' paths begin with prefix.
func (f fields) capAndZone(calls *int32, zone *string, prefix string) {
	f.count(calls, "daily-cap", prefix+"daily_cap", "most calls in a day; 0 means no cap")
	f.text(zone, "time-zone", prefix+"time_zone", "the `zone` of the clock, schedules, rules and daily cap, such as Asia/Shanghai")
}
