package cli

import (
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

var (
	endpointsOrGroup = failure("usage", "Name some endpoints, or give --group, but not both.", "请指定接入点或使用 --group，二者只能选其一。")
	deleteNeedsYes   = failure("usage",
		"This would delete every endpoint in the group %q. Add --yes to do that.", "这会删除分组 %q 中的所有接入点。确定的话请加上 --yes。")
)

func endpointCommand() *cobra.Command {
	return group("endpoint", tr("Manage Xiaozhi endpoints", "管理小智接入点"),
		endpointAdd(), endpointList(), endpointUpdate(),
		command("get ENDPOINT", tr("Show an endpoint and its state", "查看接入点及其状态"), on(endpointKind, func(s *session, id string) error {
			return s.showEndpoint(s.endpoints().GetEndpoint(s.ctx, &v1.GetEndpointRequest{Id: id}))
		})),
		endpointVerb("delete", tr("Delete endpoints and their bindings",
			"删除接入点及其绑定"), doing(v1.EndpointAction_ENDPOINT_ACTION_DELETE), func(s *session, id string) error {
			done, err := s.endpoints().DeleteEndpoint(s.ctx, &v1.DeleteEndpointRequest{Id: id})
			return s.show(done, err, block(tr("Deleted.", "已删除。")))
		}),
		endpointVerb("reconnect", tr("Dial again now", "立即重新连接"), doing(v1.EndpointAction_ENDPOINT_ACTION_RECONNECT), func(s *session, id string) error {
			done, err := s.endpoints().ReconnectEndpoint(s.ctx, &v1.ReconnectEndpointRequest{Id: id})
			return s.show(done, err, block(tr("Reconnecting.", "正在重新连接。")))
		}),
		endpointVerb("enable", tr("Dial endpoints again", "启用接入点，恢复连接"), doing(v1.EndpointAction_ENDPOINT_ACTION_ENABLE), switchEndpoint(true)),
		endpointVerb("disable", tr("Close endpoints' sockets and keep them closed",
			"停用接入点，断开后不再连接"), doing(v1.EndpointAction_ENDPOINT_ACTION_DISABLE), switchEndpoint(false)),
		endpointMove(),
		command("tools ENDPOINT", tr("List the tools that the agent sees, with advice", "列出智能体看到的工具，并给出建议"), on(endpointKind, previewEndpoint)),
	)
}

// endpointVerb returns a command that acts on the endpoints that are named, or on a whole group.
// one, if it is not nil, serves a single endpoint.
func endpointVerb(verb, short string, request *v1.ChangeEndpointsRequest, one func(s *session, id string) error) *cobra.Command {
	var yes bool
	deletes := request.GetAction() == v1.EndpointAction_ENDPOINT_ACTION_DELETE
	cmd := command(verb+" [ENDPOINT...]", short, func(s *session, args []string) (err error) {
		switch {
		case (len(args) == 0) == (request.GetGroup() == ""):
			return endpointsOrGroup.New()
		case deletes && len(args) == 0 && !yes:
			return deleteNeedsYes.New(request.GetGroup())
		}
		if request.Ids, err = s.ids(endpointKind, args); err != nil {
			return err
		}
		if len(args) == 1 && one != nil {
			return one(s, request.Ids[0])
		}
		done, err := s.endpoints().ChangeEndpoints(s.ctx, request)
		return s.show(done, err, line(tr("Endpoints: %d matched, %d changed.", "匹配到 %d 个接入点，修改了 %d 个。"), done.GetMatched(), done.GetChanged()))
	})
	declareGroup(cmd, &request.Group, tr("every endpoint in this `group`", "对此`分组`中的全部接入点操作"))
	if deletes {
		cmd.Flags().BoolVar(&yes, "yes", false, tr("confirm the deletion of a whole group's endpoints", "确认删除整个分组的接入点"))
	}
	return cmd
}

func endpointMove() *cobra.Command {
	request := &v1.ChangeEndpointsRequest{Action: v1.EndpointAction_ENDPOINT_ACTION_MOVE}
	cmd := endpointVerb("move", tr("Replace endpoints' groups", "更换接入点所在的分组"), request, nil)
	cmd.Example = "  queqiao endpoint move bear-17 bear-18 --to toys\n  queqiao endpoint move --group trial --to \"\""
	cmd.Flags().StringSliceVar(&request.ToGroups, "to", nil, tr("their new `groups`, or \"\" for none", "新的`分组`；填 \"\" 则不属于任何分组"))
	completeFlag(cmd, "to", groupKind.complete)
	_ = cmd.MarkFlagRequired("to") // it has just been declared
	return cmd
}

func doing(action v1.EndpointAction) *v1.ChangeEndpointsRequest {
	return &v1.ChangeEndpointsRequest{Action: action}
}

func switchEndpoint(enabled bool) func(*session, string) error {
	return func(s *session, id string) error {
		return s.showEndpoint(s.endpoints().UpdateEndpoint(s.ctx, &v1.UpdateEndpointRequest{
			Endpoint: &v1.Endpoint{Id: id, Enabled: &enabled}, UpdateMask: only("enabled"),
		}))
	}
}

func (s *session) endpoints() v1.EndpointServiceClient { return v1.NewEndpointServiceClient(s.conn) }

func only(path string) *fieldmaskpb.FieldMask { return &fieldmaskpb.FieldMask{Paths: []string{path}} }

func endpointAdd() *cobra.Command {
	endpoint := &v1.Endpoint{}
	var values valueFlags
	cmd := command("add NAME", tr("Add an endpoint, which is dialled at once", "添加接入点，并立即连接"), func(s *session, args []string) error {
		if _, err := values.read(s, endpoint); err != nil {
			return err
		}
		endpoint.Name = args[0]
		return s.showEndpoint(s.endpoints().CreateEndpoint(s.ctx, &v1.CreateEndpointRequest{Endpoint: endpoint, SkipDefaultGroup: s.given("group")}))
	})
	cmd.Example = "  queqiao endpoint add kitchen --url - < url.txt\n  queqiao endpoint add editor --outlet-only"
	declareEndpoint(cmd, endpoint)
	values.declare(cmd, false)
	cmd.Flags().Bool("outlet-only", false, tr("serve its tools at the MCP outlet alone, with no Xiaozhi URL", "不连接小智，只通过 MCP 出口提供工具"))
	cmd.MarkFlagsOneRequired("url", "outlet-only")
	cmd.MarkFlagsMutuallyExclusive("url", "outlet-only")
	return cmd
}

func endpointUpdate() *cobra.Command {
	endpoint := &v1.Endpoint{}
	var values valueFlags
	cmd := command("update ENDPOINT", tr("Change the settings that are given", "修改设置，未指定的保持不变"), on(endpointKind, func(s *session, id string) error {
		endpoint.Id = id
		paths, err := values.read(s, endpoint)
		if err != nil {
			return err
		}
		mask, err := s.mask(paths...)
		if err != nil {
			return err
		}
		return s.showEndpoint(s.endpoints().UpdateEndpoint(s.ctx, &v1.UpdateEndpointRequest{Endpoint: endpoint, UpdateMask: mask}))
	}))
	declareEndpoint(cmd, endpoint).text(&endpoint.Name, "name", "name", tr("new name", "新名称"))
	values.declare(cmd, true)
	return cmd
}

func declareEndpoint(cmd *cobra.Command, endpoint *v1.Endpoint) fields {
	f, options := fields{cmd.Flags()}, &v1.EndpointOptions{}
	endpoint.Options = options
	f.secret(&endpoint.Url, "url", "url", tr("the wss:// address from the Xiaozhi console", "小智控制台给出的 wss:// 地址"))
	f.text(&endpoint.Description, "description", "description", tr("a note for yourself", "给自己看的备注"))
	f.list(&endpoint.Groups, "group", "groups", tr("its `groups`, of which the first wins, or \"\" for none", "所在的`分组`，靠前的优先；填 \"\" 则不属于任何分组"))
	completeFlag(cmd, "group", groupKind.complete)
	enumFlag(cmd, "profile", tr("kind of peer, if the URL does not tell", "对端类型，无法从地址判断时填写"), func(profile v1.Profile) { endpoint.Profile = profile })
	f.sets("profile", "profile")
	f.duration(&options.Deadline, "deadline", "options.deadline", tr("answer the agent within this `time` (default 25s)", "在此`时长`内答复智能体（默认 25s）"))
	f.count(&options.MaxResultBytes, "max-result-bytes", "options.max_result_bytes", tr("largest frame for a result (default 8192 on the cloud, else 65536)",
		"单个结果帧的最大字节数（官方云默认 8192，其他默认 65536）"))
	f.flag(&options.DisableTickets, "no-tickets", "options.disable_tickets", tr("cancel slow calls and cut long results, in place of queqiao_result",
		"不提供 queqiao_result：太慢的调用直接取消，太长的结果直接截断"))
	f.flag(&options.SearchTools, "search-tools", "options.search_tools", tr("list favourites only, with queqiao_find and queqiao_call",
		"只列出常用工具，其余通过 queqiao_find 和 queqiao_call 使用"))
	f.count(&options.ListBudgetBytes, "list-budget-bytes", "options.list_budget_bytes", tr("tool list size above which advice is given (default 16384)",
		"工具列表超过这个字节数时给出建议（默认 16384）"))
	f.flag(&options.RecordPayloads, "record-payloads", "options.record_payloads", tr("keep arguments and results in the history", "在调用记录中保存参数和结果"))
	f.capAndZone(&options.DailyCap, &options.TimeZone, "options.")
	return f
}

func endpointList() *cobra.Command {
	var flags listing
	request := &v1.ListEndpointsRequest{}
	cmd := command("list", tr("List endpoints and their states", "列出接入点及其状态"), func(s *session, _ []string) error {
		request.Search, request.OrderBy = flags.search, flags.order
		endpoints, err := s.listEndpoints(request, flags.limit)
		return s.show(&v1.ListEndpointsResponse{Endpoints: endpoints}, err,
			table(endpoints, "NAME|STATE|GROUPS|TOOLS|HOST|AGENT|FROM FILE|CAUSE", func(e *v1.Endpoint) []any {
				status, peer := e.GetStatus(), e.GetPeer()
				return []any{e.GetName(), status.GetState(), e.GetGroups(), toolCount(status), peer.GetHost(), peer.GetAgentId(), e.GetManaged(), cause.Local(status.GetCause())}
			}))
	})
	enumFlag(cmd, "state", tr("only those in these `states`", "只看处于这些`状态`的"), func(state v1.EndpointState) { request.States = append(request.States, state) })
	declareGroup(cmd, &request.Group, tr("only those in this `group`", "只看此`分组`中的"))
	return flags.declareSorted(cmd)
}

func (s *session) showEndpoint(e *v1.Endpoint, err error) error {
	status, peer, options := e.GetStatus(), e.GetPeer(), e.GetOptions()
	return s.show(e, err, details(
		"Name", e.GetName(), "Id", e.GetId(), "Description", e.GetDescription(), "From the config file", e.GetManaged(),
		"State", status.GetState(), "Cause", cause.Local(status.GetCause()), "Next retry", status.GetNextRetryTime(),
		"Connected", status.GetLastConnectedTime(), "Disconnected", status.GetLastDisconnectedTime(),
		"Tools", toolCount(status), "Tools fetched", status.GetLastListTime(), "Bindings", e.GetBindingCount(), "Groups", e.GetGroups(),
		"Host", peer.GetHost(), "Profile", peer.GetProfile(), "Agent", peer.GetAgentId(),
		"Token expires", peer.GetTokenExpireTime(), "Same agent as", peer.GetDuplicateEndpointId(),
		"Variables", assignments(e.GetVars()), "Secrets", slices.Sorted(maps.Keys(e.GetSecrets())), "Set by a member", e.GetMemberValues(),
		"Deadline", options.GetDeadline(), "Max result bytes", unlessZero(options.GetMaxResultBytes()),
		"No tickets", options.GetDisableTickets(), "Search tools", options.GetSearchTools(),
		"List budget bytes", unlessZero(options.GetListBudgetBytes()), "Record payloads", options.GetRecordPayloads(),
		"Daily cap", unlessZero(options.GetDailyCap()), "Time zone", options.GetTimeZone(),
	))
}

// toolCount is empty without a socket, since only a gateway counts an endpoint's tools.
func toolCount(status *v1.EndpointStatus) string {
	return when(status.GetState() == v1.EndpointState_ENDPOINT_STATE_CONNECTED, cell(status.GetToolCount()))
}

func previewEndpoint(s *session, id string) error {
	preview, err := s.endpoints().PreviewEndpoint(s.ctx, &v1.PreviewEndpointRequest{Id: id})
	fetched := when(preview.GetChangedSinceFetch(), tr(" It has changed since the agent last fetched it.", "智能体上次获取之后，列表有过变化。"))
	return s.show(preview, err,
		table(preview.GetTools(), "TOOL|ON ITS SERVER|FROM GROUP|ASKS FIRST|BY SEARCH|DESCRIPTION", func(tool *v1.OfferedTool) []any {
			original := when(tool.GetServerTool() != tool.GetName(), tool.GetServerTool())
			origin := when(tool.GetGroupId() != "", fmt.Sprintf("%s, revision %d", tool.GetGroupName(), tool.GetGroupRevision()))
			return []any{tool.GetName(), original, origin, tool.GetConfirm(), !tool.GetListed(), shorten(oneLine(tool.GetDescription()))}
		}),
		block(""), line(tr("The list takes %d bytes of a budget of %d.%s",
			"工具列表共 %d 字节，预算为 %d 字节。%s"), preview.GetListBytes(), preview.GetBudgetBytes(), fetched),
		adviceSection(preview.GetAdvice()))
}

func adviceSection(advice []*v1.Advice) view {
	return section(advice, "TOOL|ADVICE", func(a *v1.Advice) []any { return []any{a.GetTool(), cause.Local(a.GetCause())} })
}
