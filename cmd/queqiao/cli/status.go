package cli

import (
	"bufio"
	"time"

	"github.com/spf13/cobra"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

func statusCommand() *cobra.Command {
	return command("status", tr("Count what you have, and list what needs attention", "查看概况，以及需要处理的问题"), func(s *session, _ []string) error {
		overview, err := v1.NewStateServiceClient(s.conn).GetOverview(s.ctx, &v1.GetOverviewRequest{})
		return s.show(overview, err,
			line(tr("%d of %d endpoints connected, %d of %d servers healthy, %d tools, %d bindings", "接入点已连接 %d/%d，服务正常 %d/%d，工具 %d 个，绑定 %d 个"),
				overview.GetConnectedCount(), overview.GetDialledCount(), overview.GetHealthyCount(),
				overview.GetServerCount(), overview.GetToolCount(), overview.GetBindingCount()),
			section(overview.GetTroubledEndpoints(), "ENDPOINT|STATE|TOOLS|TOKEN EXPIRES|CAUSE", func(e *v1.Endpoint) []any {
				status := e.GetStatus()
				return []any{e.GetName(), status.GetState(), status.GetToolCount(), e.GetPeer().GetTokenExpireTime(), cause.Local(status.GetCause())}
			}),
			section(overview.GetTroubledServers(), "SERVER|HEALTH|CAUSE", func(server *v1.Server) []any {
				return []any{server.GetName(), server.GetStatus().GetHealth(), cause.Local(server.GetStatus().GetCause())}
			}),
			section(overview.GetTroubledSchedules(), "SCHEDULE|ENDPOINT|TOOL|WAS DUE|CAUSE", func(c *v1.Schedule) []any {
				return []any{c.GetId(), c.GetEndpointName(), c.GetTool(), c.GetLastDueTime(), cause.Local(c.GetLastCause())}
			}),
			section(overview.GetTroubledChannels(), "CHANNEL|FAILURES|CAUSE", func(channel *v1.Channel) []any {
				return []any{channel.GetName(), channel.GetStatus().GetFailureCount(), cause.Local(channel.GetStatus().GetLastFailure())}
			}))
	})
}

func watchCommand() *cobra.Command {
	return command("watch", tr("Print the state of each endpoint and server, then each change",
		"显示各接入点和服务的状态，并持续输出变化"), func(s *session, _ []string) error {
		stream, err := v1.NewStateServiceClient(s.conn).WatchState(s.ctx, &v1.WatchStateRequest{Snapshot: true})
		labels := map[string]string{} // by id, for when one is deleted
		for err == nil {
			var change *v1.WatchStateResponse
			if change, err = stream.Recv(); err == nil {
				err = s.showChange(change, labels)
			}
		}
		if s.ctx.Err() != nil {
			return nil
		}
		return err
	})
}

// showChange prints JSON as one message a line, so that it can be read as it comes.
func (s *session) showChange(change *v1.WatchStateResponse, labels map[string]string) error {
	out := bufio.NewWriter(s.cmd.OutOrStdout())
	if s.wantsJSON() {
		encoded, err := encodeJSON(change)
		if err != nil {
			return err
		}
		block(string(encoded))(out)
		return out.Flush()
	}
	now := time.Now().Format(time.TimeOnly)
	for _, endpoint := range change.GetEndpoints() {
		status := endpoint.GetStatus()
		labels[endpoint.GetId()] = "endpoint " + endpoint.GetName()
		line("%s %s: %s, %d tools. %s", now, labels[endpoint.GetId()], cell(status.GetState()), status.GetToolCount(), cause.Local(status.GetCause()))(out)
	}
	for _, server := range change.GetServers() {
		status := server.GetStatus()
		labels[server.GetId()] = "server " + server.GetName()
		line("%s %s: %s, %d tools. %s", now, labels[server.GetId()], cell(status.GetHealth()), status.GetToolCount(), cause.Local(status.GetCause()))(out)
	}
	for _, id := range change.GetDeletedIds() {
		if label, known := labels[id]; known {
			line("%s %s: deleted.", now, label)(out)
			delete(labels, id)
		}
	}
	return out.Flush()
}

func nodeCommand() *cobra.Command {
	return group("node", tr("See the running cluster (admins)", "查看集群节点（限管理员）"),
		command("list", tr("List each running role", "列出正在运行的各个角色"), func(s *session, _ []string) error {
			list, err := v1.NewNodeServiceClient(s.conn).ListNodes(s.ctx, &v1.ListNodesRequest{})
			return s.show(list, err, table(list.GetNodes(), "ROLE|HOST|VERSION|READY|POOL|SHARDS|SOCKETS|SESSIONS|CALLS|STARTED|ID", func(n *v1.Node) []any {
				return []any{
					n.GetRole(), n.GetHostname(), n.GetVersion(), n.GetReady(), n.GetPool(), unlessZero(n.GetShards()),
					unlessZero(n.GetSockets()), unlessZero(n.GetSessions()), n.GetCallsInFlight(), n.GetStartTime(), n.GetId(),
				}
			}))
		}))
}
