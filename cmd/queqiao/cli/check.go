package cli

import (
	"bufio"
	"cmp"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"queqiao/pkg/cause"
	"queqiao/pkg/configfile"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/sheet"
	"queqiao/services/registry/importer"
)

var (
	atRow       = failure("row", "Row %d: %s", "第 %d 行：%s")
	faultsFound = failure("check_failed", "Entries that cannot be used: %d.", "有 %d 个条目无法使用。")
	noFaults    = failure("check_passed",
		"No fault found. Endpoints: %d. Servers: %d. Groups: %d. None was contacted.", "未发现错误。接入点 %d 个，服务 %d 个，分组 %d 个。此检查不会连接它们。")
)

// FileCommands returns the commands that need nothing running.
func FileCommands() []*cobra.Command { return []*cobra.Command{checkCommand(), schemaCommand()} }

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: tr("Print the config file's JSON Schema, with which editors complete it", "输出配置文件的 JSON Schema，供编辑器自动补全"), Args: cobra.NoArgs,
		Example: "  queqiao schema > queqiao.schema.json",
		RunE:    func(cmd *cobra.Command, _ []string) error { return configfile.WriteSchema(cmd.OutOrStdout()) },
	}
}

func checkCommand() *cobra.Command {
	cmd := command("check FILE", tr("Find the faults in a config file or spreadsheet, with nothing running", "检查配置文件或表格中的错误，无需启动鹊桥"), nil)
	cmd.ValidArgsFunction = nil // the shell completes files
	cmd.Example = "  queqiao check mcp_config.json\n  queqiao check toys.xlsx"
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		check := checkConfig
		if sheet.IsName(args[0]) {
			check = checkSheet
		}
		config, report, err := check(args[0])
		if err != nil {
			return localize(err)
		}
		out := bufio.NewWriter(cmd.OutOrStdout())
		for _, entry := range report.GetEntries() {
			line("%s %.60q: %s", entry.GetKind(), entry.GetName(), cause.Local(entry.GetCause()))(out)
		}
		differences(report)(out) // which here are only the notices
		if faults := len(report.GetEntries()); faults > 0 {
			return cmp.Or(out.Flush(), localize(faultsFound.New(faults)))
		}
		line("%s", cause.Local(noFaults.New(len(config.GetEndpoints()), len(config.GetServers()), len(config.GetGroups())).Cause))(out)
		return out.Flush()
	}
	return cmd
}

func checkConfig(path string) (*v1.Config, *v1.ConfigReport, error) {
	file, err := configfile.Open(path, os.LookupEnv)
	if err != nil {
		return nil, nil, err
	}
	report, err := importer.Check(file.Config)
	if err != nil {
		return nil, nil, err
	}
	for _, fault := range report.GetEntries() {
		file.Place(fault)
	}
	return file.Config, &v1.ConfigReport{
		Entries: slices.Concat(file.Config.GetSkipped(), report.GetEntries()), Notices: slices.Concat(file.Config.GetNotices(), report.GetNotices()),
	}, nil
}

func checkSheet(path string) (*v1.Config, *v1.ConfigReport, error) {
	data, err := readSheet(path)
	if err != nil {
		return nil, nil, err
	}
	rows, err := sheet.Read(data)
	if err != nil {
		return nil, nil, err
	}
	config, report := &v1.Config{}, importer.CheckSheet(rows)
	for _, row := range rows {
		config.Endpoints = append(config.Endpoints, row.Endpoint)
	}
	for _, fault := range report.GetEntries() {
		fault.Cause = atRow.New(fault.GetRow(), cause.Wrap(fault.GetCause())).Cause
	}
	return config, report, nil
}
