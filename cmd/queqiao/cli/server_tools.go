package cli

import (
	"bufio"
	"cmp"

	"github.com/spf13/cobra"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

var someFailed = failure("sync_failed", "%d of the servers could not be synced.", "有 %d 个服务同步失败。")

func serverTest() *cobra.Command {
	var flags serverFlags
	cmd := command("test [SERVER] [-- COMMAND...]", tr("Try settings, or changes to a server, without saving them",
		"测试一组设置或对服务的修改，不保存"), func(s *session, args []string) error {
		server, paths, err := flags.read(s, args)
		if err != nil {
			return err
		}
		request := &v1.TestServerRequest{Server: server}
		if len(args) == 0 || s.cmd.ArgsLenAtDash() == 0 {
			server.Name = "test"
		} else if server.Id, err = s.id(serverKind, args[0]); err == nil {
			request.UpdateMask, err = s.mask(append(paths, "id")...)
			request.Clear = replaced(s, request.UpdateMask.GetPaths())
		}
		if err != nil {
			return err
		}
		outcome, err := s.servers().TestServer(s.ctx, request)
		if failure := outcome.GetStatus().GetCause(); failure != nil {
			return cmp.Or[error](s.show(outcome, err, stderrTail(outcome.GetStatus())), cause.Wrap(failure))
		}
		return s.show(outcome, err, toolTable(outcome.GetTools()))
	})
	flags.declare(cmd)
	return cmd
}

func serverSync() *cobra.Command {
	return command("sync [SERVER]", tr("Discover one server's tools now, or all servers'", "立即同步一个或全部服务的工具"), func(s *session, args []string) error {
		synced, err := s.sync(args)
		failed := 0
		err = s.show(synced, err, table(synced.GetReports(), "SERVER|HEALTH|TOOLS|ADDED|CHANGED|REMOVED|CAUSE", func(r *v1.SyncReport) []any {
			status := r.GetStatus()
			return []any{r.GetServerName(), status.GetHealth(), status.GetToolCount(), r.GetAdded(), r.GetChanged(), r.GetRemoved(), cause.Local(status.GetCause())}
		}))
		for _, report := range synced.GetReports() {
			if report.GetStatus().GetCause() != nil {
				failed++
			}
		}
		if err == nil && failed > 0 {
			return someFailed.New(failed)
		}
		return err
	})
}

func (s *session) sync(args []string) (*v1.SyncServersResponse, error) {
	if len(args) == 0 {
		return s.servers().SyncServers(s.ctx, &v1.SyncServersRequest{})
	}
	id, err := s.id(serverKind, args[0])
	if err != nil {
		return nil, err
	}
	report, err := s.servers().SyncServer(s.ctx, &v1.SyncServerRequest{Id: id})
	return &v1.SyncServersResponse{Reports: []*v1.SyncReport{report}}, err
}

func serverTools() *cobra.Command {
	var search string
	cmd := command("tools SERVER", tr("List a server's tools, with advice; --json has their schemas",
		"列出服务的工具并给出建议；加 --json 可看到参数定义"), on(serverKind, func(s *session, id string) error {
		list, err := s.servers().ListTools(s.ctx, &v1.ListToolsRequest{ServerId: id, Search: search})
		return s.show(list, err, toolTable(list.GetTools()), adviceSection(list.GetAdvice()))
	}))
	cmd.Flags().StringVar(&search, "search", "", tr("only those that hold this text", "只看含有这段文字的"))
	return cmd
}

func toolTable(tools []*v1.Tool) view {
	return table(tools, "TOOL|RESOURCE|MUST BE CHOSEN|DESCRIPTION", func(tool *v1.Tool) []any {
		return []any{tool.GetName(), tool.GetResource(), tool.GetOptIn(), shorten(oneLine(tool.GetDescription()))}
	})
}

func serverChanges() *cobra.Command {
	return command("changes SERVER", tr("Show how a server has changed its tools", "查看服务的工具变更记录"), on(serverKind, func(s *session, id string) error {
		list, err := s.servers().ListToolChanges(s.ctx, &v1.ListToolChangesRequest{ServerId: id})
		views := []view{line(tr("%d changes, newest first.", "共 %d 次变更，最新的在前。"), len(list.GetChanges()))}
		for _, change := range list.GetChanges() {
			views = append(views, block(""), difference(change))
		}
		return s.show(list, err, views...)
	}))
}

func difference(change *v1.ToolChange) view {
	return func(out *bufio.Writer) {
		before, after, at := change.GetBefore(), change.GetAfter(), cell(change.GetChangeTime())
		switch {
		case before == nil:
			line(tr("%s %s was added", "%s 新增了 %s"), at, after.GetName())(out)
		case after == nil:
			line(tr("%s %s was removed", "%s 移除了 %s"), at, before.GetName())(out)
		default:
			line(tr("%s %s was changed", "%s 修改了 %s"), at, after.GetName())(out)
			for _, part := range []func(*v1.Tool) string{
				(*v1.Tool).GetTitle, (*v1.Tool).GetDescription, (*v1.Tool).GetInputSchema, (*v1.Tool).GetOutputSchema, (*v1.Tool).GetAnnotations,
			} {
				if part(before) != part(after) {
					line("- %s", part(before))(out)
					line("+ %s", part(after))(out)
				}
			}
		}
	}
}
