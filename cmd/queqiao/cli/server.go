package cli

import (
	"cmp"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

func serverCommand() *cobra.Command {
	cmd := group("server", tr("Manage sources of tools: MCP servers and HTTP APIs", "管理服务，即提供工具的 MCP 服务和 HTTP 接口"),
		serverAdd(), serverList(), serverUpdate(), serverTest(), serverSync(), serverTools(), serverChanges(),
		serverSignIn(), serverSignOut(), serverIssueURL(), serverRevokeURL(),
		command("get SERVER", tr("Show a server and its health", "查看服务及其健康状况"), on(serverKind, func(s *session, id string) error {
			return s.showServer(s.servers().GetServer(s.ctx, &v1.GetServerRequest{Id: id}))
		})),
		command("delete SERVER", tr("Delete a server and its bindings", "删除服务及其绑定"), on(serverKind, func(s *session, id string) error {
			done, err := s.servers().DeleteServer(s.ctx, &v1.DeleteServerRequest{Id: id})
			return s.show(done, err, block(tr("Deleted.", "已删除。")))
		})),
	)
	cmd.AddCommand(switches("SERVER", tr("Offer a server's tools again", "启用服务，恢复提供其工具"), tr("Withdraw a server's tools from every endpoint",
		"停用服务，从所有接入点撤下其工具"), func(enabled bool) func(*session, []string) error {
		return on(serverKind, func(s *session, id string) error {
			return s.showServer(s.servers().UpdateServer(s.ctx, &v1.UpdateServerRequest{
				Server: &v1.Server{Id: id, Enabled: &enabled}, UpdateMask: only("enabled"),
			}))
		})
	})...)
	return cmd
}

func (s *session) servers() v1.ServerServiceClient { return v1.NewServerServiceClient(s.conn) }

func serverAdd() *cobra.Command {
	var flags serverFlags
	cmd := command("add NAME [-- COMMAND...]", tr("Add a server, and discover its tools", "添加服务，并获取其工具"), func(s *session, args []string) error {
		server, _, err := flags.read(s, args)
		if err != nil {
			return err
		}
		server.Name = args[0]
		return s.showDiscovered(s.servers().CreateServer(s.ctx, &v1.CreateServerRequest{Server: server}))
	})
	cmd.Example = `  queqiao server add home --url http://homeassistant.local:8123/api/mcp --auth bearer --secret @token.txt
  queqiao server add notes --env NOTES_DIR=/srv/notes -- node /srv/notes/server.js
  queqiao server add shop --kind openapi --url http://127.0.0.1:5000/swagger/v1/swagger.json
  queqiao server add attic --kind dial-in`
	flags.declare(cmd)
	return cmd
}

func serverUpdate() *cobra.Command {
	var flags serverFlags
	cmd := command("update SERVER [-- COMMAND...]", tr("Change the settings that are given", "修改设置，未指定的保持不变"), func(s *session, args []string) error {
		server, paths, err := flags.read(s, args)
		if err != nil {
			return err
		}
		request := &v1.UpdateServerRequest{Server: server}
		if request.UpdateMask, err = s.mask(paths...); err != nil {
			return err
		}
		if server.Id, err = s.id(serverKind, args[0]); err != nil {
			return err
		}
		if len(flags.pins.unpin) > 0 {
			stored, err := s.servers().GetServer(s.ctx, &v1.GetServerRequest{Id: server.GetId()})
			if err = cmp.Or(err, flags.pins.checkUnpin(stored.GetPin())); err != nil {
				return err
			}
		}
		request.Clear = replaced(s, request.UpdateMask.GetPaths())
		return s.showDiscovered(s.servers().UpdateServer(s.ctx, request))
	})
	f := flags.declare(cmd)
	f.text(&flags.server.Name, "name", "name", tr("new name", "新名称"))
	f.StringSliceVar(&flags.removeHeaders, "remove-header", nil, tr("stop sending this header", "移除此请求头"))
	f.StringSliceVar(&flags.removeEnv, "remove-env", nil, tr("stop setting this variable", "移除此环境变量"))
	flags.pins.declareUnpin(cmd)
	return cmd
}

func serverList() *cobra.Command {
	var flags listing
	request := &v1.ListServersRequest{}
	cmd := command("list", tr("List servers and their health", "列出服务及其健康状况"), func(s *session, _ []string) error {
		request.Search, request.OrderBy = flags.search, flags.order
		servers, err := s.listServers(request, flags.limit)
		return s.show(&v1.ListServersResponse{Servers: servers}, err,
			table(servers, "NAME|KIND|HEALTH|TOOLS|BINDINGS|HOST|FROM FILE|CAUSE", func(server *v1.Server) []any {
				status := server.GetStatus()
				return []any{
					server.GetName(), server.GetKind(), status.GetHealth(), status.GetToolCount(), server.GetBindingCount(),
					server.GetHost(), server.GetManaged(), cause.Local(status.GetCause()),
				}
			}))
	})
	enumFlag(cmd, "health", tr("only those in these `states`", "只看处于这些`状态`的"), func(health v1.ServerHealth) { request.Healths = append(request.Healths, health) })
	return flags.declareSorted(cmd)
}

// showDiscovered waits for a new or changed server's discovery, so that a mistake shows at once.
func (s *session) showDiscovered(server *v1.Server, err error) error {
	newSwitches := err == nil && (s.given("tools") || s.given("exclude")) // whose names discovery checks
	if newSwitches || server.GetStatus().GetHealth() == v1.ServerHealth_SERVER_HEALTH_DISCOVERING {
		// The server is saved whatever becomes of this, and then shows as still discovering.
		if report, err := s.servers().SyncServer(s.ctx, &v1.SyncServerRequest{Id: server.GetId()}); err == nil {
			server.Status = report.GetStatus()
		}
	}
	return s.showServer(server, err)
}

func (s *session) showServer(server *v1.Server, err error) error {
	if err != nil {
		return err
	}
	status, publication := server.GetStatus(), server.GetPublication()
	return s.show(server, nil, details(
		"Name", server.GetName(), "Id", server.GetId(), "Description", server.GetDescription(),
		"From the config file", server.GetManaged(), "Kind", server.GetKind(), "Host", server.GetHost(), "Public addresses only", server.GetPublicOnly(),
		"Health", status.GetHealth(), "Cause", cause.Local(status.GetCause()), "Tools", status.GetToolCount(),
		"Bindings", server.GetBindingCount(), "Synced", status.GetLastSyncTime(), "Tools changed", status.GetLastChangeTime(),
		"MCP revision", status.GetProtocolVersion(), "Auth", authName(server.GetAuth()),
		"Headers", slices.Sorted(maps.Keys(server.GetHeaders())), "Variables", slices.Sorted(maps.Keys(server.GetStdio().GetEnv())),
		"Pins", assignments(server.GetPin()), "Has its own CA", server.GetCaCertificate() != "",
		"Asks first", asksFirst(server.Confirm), "Forwards identity", server.GetForwardIdentity(), "Timeout", server.GetTimeout(), "Pool", server.GetPool(),
		"Allows copies", server.GetStdio().GetAllowCopies(), "Notify channel", server.GetBuiltin().GetNotifyChannel(),
		"Tools on", server.GetToolDefaults().GetTools(), "Tools off", server.GetToolDefaults().GetExcludedTools(),
		"Other tools off", server.GetToolDefaults().GetOnlyNamed(),
		"Subscribed to", server.GetListingId(), "Offered", publication.GetOffered(), "Published", publication.GetPublished(),
		"Subscribers", unlessZero(publication.GetSubscriberCount()),
	), stderrTail(status))
}

func stderrTail(status *v1.ServerStatus) view {
	if status.GetStderrTail() == "" {
		return details()
	}
	return block(tr("\nIts standard error ends with:\n", "\n它最后的标准错误输出：\n") + status.GetStderrTail())
}
