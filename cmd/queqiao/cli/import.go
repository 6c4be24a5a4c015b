package cli

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/spf13/cobra"

	"queqiao/pkg/cause"
	"queqiao/pkg/configfile"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/toolset"
)

// switchCheckTime lets commands start, and keeps a silent server from holding up an import.
const switchCheckTime = 10 * time.Second

var (
	whatToImport = failure("usage", "Give a config file or --verdure, but not both.", "请提供配置文件或 --verdure，二者只能选其一。")
	someSkipped  = failure("import_skipped", "Entries skipped: %d. The others are not affected.", "有 %d 个条目被跳过，其余不受影响。")
)

func importCommand() *cobra.Command {
	verdure := &v1.ImportVerdureRequest{TablePrefix: new(string)}
	cmd := command("import [FILE]", tr("Add the entries of a config file, or of Verdure's database",
		"从配置文件或 Verdure 的数据库导入"), func(s *session, args []string) error {
		var report *v1.ConfigReport
		var err error
		switch {
		case (len(args) == 1) == (verdure.DatabaseUrl != ""):
			return whatToImport.New()
		case len(args) == 1:
			report, err = s.importFile(args[0], verdure.DryRun)
		default:
			report, err = v1.NewVerdureServiceClient(s.conn).ImportVerdure(s.ctx, verdure)
		}
		views := []view{table(report.GetEntries(), "KIND|NAME|ACTION|CAUSE", func(entry *v1.ConfigEntry) []any {
			return []any{entry.GetKind(), entry.GetName(), entry.GetAction(), cause.Local(entry.GetCause())}
		})}
		views = append(views, section(report.GetNotices(), "KIND|NAME|NOTICE", func(notice *v1.ConfigEntry) []any {
			return []any{notice.GetKind(), notice.GetName(), cause.Local(notice.GetCause())}
		}))
		if verdure.DryRun {
			views = append(views, block(tr("\nThis was a dry run: nothing was saved.", "\n这只是试运行，没有保存任何内容。")))
		}
		return cmp.Or(s.show(report, err, views...), checkNoneSkipped(report))
	})
	cmd.Example = "  queqiao import xiaozhi.config.json --dry-run\n  queqiao import ~/.codex/config.toml\n  queqiao import --verdure @database-url.txt"
	f := fields{cmd.Flags()}
	f.BoolVar(&verdure.DryRun, "dry-run", false, tr("report what would happen, and save nothing", "只报告将要做什么，不保存"))
	f.secret(&verdure.DatabaseUrl, "verdure", "", tr("PostgreSQL URL of a Verdure database that the registry can reach (admins)",
		"Verdure 的 PostgreSQL 地址，注册中心须能访问（限管理员）"))
	f.StringVar(verdure.TablePrefix, "table-prefix", "verdure_", tr("prefix of Verdure's tables", "Verdure 的表名前缀"))
	f.StringVar(&verdure.Issuer, "issuer", "", tr("OIDC issuer of Verdure's users (default Queqiao's own)", "Verdure 用户的 OIDC 签发方（默认与鹊桥的相同）"))
	return cmd
}

// checkNoneSkipped lets a script tell by the exit status whether all of a file can be used.
func checkNoneSkipped(report *v1.ConfigReport) error {
	skipped := 0
	for _, entry := range report.GetEntries() {
		if entry.GetAction() == v1.ConfigAction_CONFIG_ACTION_SKIPPED {
			skipped++
		}
	}
	if skipped > 0 {
		return someSkipped.New(skipped)
	}
	return nil
}

// importFile reads the file here, so that its variables and relative paths are the user's.
func (s *session) importFile(path string, dryRun bool) (*v1.ConfigReport, error) {
	config, err := s.readConfig(path)
	if err != nil {
		return nil, err
	}
	report, err := v1.NewConfigServiceClient(s.conn).ImportConfig(s.ctx, &v1.ImportConfigRequest{
		Source: &v1.ImportConfigRequest_Config{Config: config}, DryRun: dryRun,
	})
	if err == nil && !dryRun {
		s.checkSwitches(config, report)
	}
	return report, err
}

// checkSwitches waits for the tools of each new server that has some turned off, so that a mistyped name
// shows in the report. A server that cannot be reached now gets that warning in its status later.
func (s *session) checkSwitches(config *v1.Config, report *v1.ConfigReport) {
	switched := map[string]bool{}
	for _, given := range config.GetServers() {
		switched[given.GetServer().GetName()] = len(given.GetBinding().GetExcludedTools()) > 0
	}
	ctx, cancel := context.WithTimeout(s.ctx, switchCheckTime)
	defer cancel()
	for _, entry := range report.GetEntries() {
		if entry.GetKind() != "server" || entry.GetAction() != v1.ConfigAction_CONFIG_ACTION_CREATED || !switched[entry.GetName()] {
			continue
		}
		synced, _ := s.servers().SyncServer(ctx, &v1.SyncServerRequest{Id: entry.GetId()})
		if why := synced.GetStatus().GetCause(); why.GetCode() == toolset.StraySwitches.Code {
			report.Notices = append(report.Notices, &v1.ConfigEntry{Kind: entry.GetKind(), Name: entry.GetName(), Cause: why})
		}
	}
}

func (s *session) readConfig(path string) (*v1.Config, error) {
	if path != "-" {
		return configfile.Load(path, os.LookupEnv)
	}
	data, err := s.readFile(path)
	if err != nil {
		return nil, err
	}
	return configfile.Read(data, configfile.Options{LookupEnv: os.LookupEnv})
}
