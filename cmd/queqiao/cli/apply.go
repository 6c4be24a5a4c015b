package cli

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/sheet"
)

// progressInterval is the wait after which a person wonders whether anything is happening.
const progressInterval = 2 * time.Second

var (
	whatToApply  = failure("usage", "Give the file with -f.", "请用 -f 指定文件。")
	askRemovals  = failure("confirm", "This removes %d things. Type yes to go on:", "这将移除 %d 项内容。输入 yes 继续：")
	notConfirmed = failure("not_confirmed",
		"Nothing was changed. To remove these without being asked, add --yes.", "未做任何修改。如需不经询问直接移除，请加上 --yes。")
	stillApplying = failure("progress", "Applying %s: %s so far. Ctrl-C stops it.", "正在应用 %s：已用时 %s。按 Ctrl-C 可中止。")
)

func applyCommand() *cobra.Command {
	request := &v1.ApplyFileRequest{}
	var path string
	var yes bool
	cmd := command("apply", tr("Make this tenant match a config file, an export or a spreadsheet",
		"让本租户与配置文件、导出文件或表格保持一致"), func(s *session, _ []string) error {
		if err := s.readSource(request, path); err != nil {
			return err
		}
		if yes {
			request.ConfirmedRemovals = math.MaxInt32
		}
		report, err := s.apply(request, path)
		if cause.Of(err).GetCode() == "apply_removes_much" {
			if err = s.confirmRemovals(request, path); err == nil {
				report, err = s.apply(request, path)
			}
		}
		return s.show(report, err, differences(report), summary(report, request.GetDryRun()))
	})
	cmd.Example = "  queqiao apply -f queqiao.json --dry-run\n  queqiao apply -f toys.xlsx\n  queqiao apply -f queqiao.json --prune"
	f := cmd.Flags()
	f.StringVarP(&path, "file", "f", "", tr("JSON, TOML, CSV or xlsx file; - reads JSON or TOML from standard input",
		"JSON、TOML、CSV 或 xlsx 文件；写 - 则从标准输入读取 JSON 或 TOML"))
	f.BoolVar(&request.DryRun, "dry-run", false, tr("print the differences, and save nothing", "只显示差异，不保存"))
	f.BoolVar(&request.Prune, "prune", false, tr("remove what the file does not name", "移除文件中没有的条目"))
	f.BoolVarP(&yes, "yes", "y", false, tr("do not ask before --prune removes much", "--prune 要移除大量条目时不再询问"))
	return cmd
}

func exportCommand() *cobra.Command {
	cmd := command("export", tr("Print this tenant's settings, without secrets, as a file for apply",
		"导出本租户的配置（不含机密），可供 apply 使用"), func(s *session, _ []string) error {
		exported, err := v1.NewConfigServiceClient(s.conn).ExportConfig(s.ctx, &v1.ExportConfigRequest{})
		if err != nil {
			return err
		}
		// It is JSON already, in which harmless changes no meaning.
		_, err = io.WriteString(s.cmd.OutOrStdout(), harmless(exported.GetText()))
		return err
	})
	cmd.Example = "  queqiao export > queqiao.json"
	return cmd
}

// readSource reads a config file here, so that its variables and relative paths are the user's.
func (s *session) readSource(request *v1.ApplyFileRequest, path string) error {
	if path == "" {
		return whatToApply.New()
	}
	if !sheet.IsName(path) {
		config, err := s.readConfig(path)
		request.Source = &v1.ApplyFileRequest_Config{Config: config}
		return err
	}
	data, err := readSheet(path)
	request.Source = &v1.ApplyFileRequest_Sheet{Sheet: data}
	return err
}

func readSheet(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, cannotRead.New(path, err.Error())
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, sheet.MaxBytes+1)) // which sheet.Read refuses
	if err != nil {
		return nil, cannotRead.New(path, err.Error())
	}
	return data, nil
}

// apply tells standard error that it is still at work.
func (s *session) apply(request *v1.ApplyFileRequest, path string) (*v1.ConfigReport, error) {
	var telling sync.WaitGroup
	done := make(chan struct{})
	defer telling.Wait()
	defer close(done)
	telling.Go(func() {
		for start, ticks := time.Now(), time.Tick(progressInterval); ; {
			select {
			case <-done:
				return
			case <-ticks:
				fmt.Fprintln(s.cmd.ErrOrStderr(), harmless(cause.Local(stillApplying.New(path, time.Since(start).Round(time.Second)).Cause)))
			}
		}
	})
	return v1.NewConfigServiceClient(s.conn).ApplyFile(s.ctx, request)
}

// confirmRemovals shows what would go, and on a "yes" allows request that many removals.
func (s *session) confirmRemovals(request *v1.ApplyFileRequest, path string) error {
	report, err := s.apply(&v1.ApplyFileRequest{Source: request.Source, Prune: true, DryRun: true}, path)
	if err != nil {
		return err
	}
	report.Entries = slices.DeleteFunc(report.Entries, func(entry *v1.ConfigEntry) bool { return entry.GetAction() != v1.ConfigAction_CONFIG_ACTION_REMOVED })
	out := bufio.NewWriter(s.cmd.ErrOrStderr())
	differences(report)(out)
	fmt.Fprintln(out, cause.Local(askRemovals.New(report.GetRemovalsToConfirm()).Cause))
	if err := out.Flush(); err != nil {
		return err
	}
	answer, _ := bufio.NewReader(s.cmd.InOrStdin()).ReadString('\n') // no answer is no
	if !slices.Contains([]string{"yes", "y", "是"}, strings.ToLower(strings.TrimSpace(answer))) {
		return notConfirmed.New()
	}
	request.ConfirmedRemovals = report.GetRemovalsToConfirm()
	return nil
}

var actionSigns = map[v1.ConfigAction]string{
	v1.ConfigAction_CONFIG_ACTION_CREATED: "+", v1.ConfigAction_CONFIG_ACTION_UPDATED: "~", v1.ConfigAction_CONFIG_ACTION_REMOVED: "-",
}

// differences shows each entry that changes, and then the notices.
func differences(report *v1.ConfigReport) view {
	return func(out *bufio.Writer) {
		for _, entry := range report.GetEntries() {
			sign := actionSigns[entry.GetAction()]
			if sign == "" {
				continue
			}
			line("%s %s %s %s", sign, entry.GetKind(), entry.GetName(), cause.Local(entry.GetCause()))(out)
			for _, change := range entry.GetChanges() {
				values := change.GetTo()
				if !change.GetHidden() {
					values = fmt.Sprintf("%q → %q", change.GetFrom(), change.GetTo())
				}
				block("    " + oneLine(cause.Local(&v1.Cause{Message: change.GetLabel(), MessageZh: change.GetLabelZh()})) + ": " + values)(out)
			}
		}
		for _, notice := range report.GetNotices() {
			line("! %s %s", notice.GetName(), cause.Local(notice.GetCause()))(out)
		}
	}
}

func summary(report *v1.ConfigReport, dryRun bool) view {
	counts := map[string]int{}
	for _, entry := range report.GetEntries() {
		counts[actionSigns[entry.GetAction()]]++
	}
	return line(tr("%d added, %d changed, %d removed, %d unchanged. %s",
		"新增 %d 项，修改 %d 项，移除 %d 项，%d 项未变。%s"), counts["+"], counts["~"], counts["-"], counts[""],
		when(dryRun, tr("This was a dry run: nothing was saved.", "这只是试运行，没有保存任何内容。")))
}
