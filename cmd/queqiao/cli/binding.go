package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/toolset"
)

var (
	notBound     = failure("not_found", "%q is not bound to %q.", "%q 没有绑定到 %q。")
	alreadyBound = failure("already_bound",
		"The server is bound to %q already. Use `binding update`, or --replace to drop that binding's settings.",
		"该服务已绑定到 %q。请使用 `binding update`，或加上 --replace 以丢弃原绑定的设置。")
	whichEndpoints = failure("usage", "Name some endpoints, or give --all-endpoints, but not both.", "请指定接入点或使用 --all-endpoints，二者只能选其一。")
)

func bindingCommand() *cobra.Command {
	cmd := group("binding", tr("Give endpoints the tools of servers", "把服务的工具绑定给接入点"),
		bindingAdd(), bindingList(), bindingUpdate(), bindingShape(),
		command("get SERVER ENDPOINT", tr("Show a binding", "查看绑定"), onBinding(func(s *session, binding *v1.Binding) error {
			return s.showBinding(binding, nil)
		})),
		command("delete SERVER ENDPOINT", tr("Take a server's tools from an endpoint", "解除服务与接入点的绑定"), onBinding(func(s *session, binding *v1.Binding) error {
			done, err := s.bindings().DeleteBinding(s.ctx, &v1.DeleteBindingRequest{Id: binding.GetId()})
			return s.show(done, err, block(tr("Deleted.", "已删除。")))
		})),
	)
	cmd.AddCommand(switches("SERVER ENDPOINT", tr("Resume a binding", "恢复绑定"), tr("Pause a binding", "暂停绑定"), func(enabled bool) func(*session, []string) error {
		return onBinding(func(s *session, binding *v1.Binding) error {
			binding.Enabled = &enabled
			return s.showBinding(s.bindings().UpdateBinding(s.ctx, &v1.UpdateBindingRequest{Binding: binding, UpdateMask: only("enabled")}))
		})
	})...)
	return cmd
}

func (s *session) bindings() v1.BindingServiceClient { return v1.NewBindingServiceClient(s.conn) }

// onBinding returns a command's body that is given the binding between its first two arguments.
func onBinding(run func(*session, *v1.Binding) error) func(*session, []string) error {
	return func(s *session, args []string) error {
		endpointID, serverID, err := scope{server: args[0], endpoint: args[1]}.ids(s)
		if err != nil {
			return err
		}
		found, err := s.listBindings(&v1.ListBindingsRequest{EndpointId: endpointID, ServerId: serverID}, 1)
		if err != nil {
			return err
		}
		if len(found) == 0 || endpointID == "" || serverID == "" {
			return notBound.New(args[0], args[1])
		}
		return run(s, found[0])
	}
}

// declareChoice lets --tools alone mean "only these", and add to --all-tools when both are given.
func declareChoice(cmd *cobra.Command, binding *v1.Binding) {
	f := fields{cmd.Flags()}
	f.list(&binding.Tools, "tools", "tools", tr("offer these tools by name, and no others unless --all-tools is given too",
		"只提供这些工具；同时加上 --all-tools 则其余工具也提供"))
	f.sets("tools", "tools", "all_tools")
	f.flag(&binding.AllTools, "all-tools", "all_tools", tr("offer every tool that need not be chosen, following new ones",
		"提供全部工具（须手动选择的除外），以后新增的也包括在内"))
	f.list(&binding.ExcludedTools, "exclude", "excluded_tools", tr("leave these out of all tools", "从全部工具中排除这些"))
	f.flag(&binding.Resources, "resources", "resources", tr("also offer the server's resources as tools", "把服务的资源也作为工具提供"))
	f.confirm(&binding.Confirm, "confirm", tr("all its tools ask first", "所有工具执行前都先确认"), tr("the server", "服务"))
}

// confirm declares --confirm, which is true, false or "auto" for unset.
func (f fields) confirm(target **bool, path, help, decider string) {
	help += fmt.Sprintf(tr("; --confirm=false never asks, and --confirm=auto leaves it to %s", "；--confirm=false 从不确认，--confirm=auto 由%s决定"), decider)
	f.BoolFunc("confirm", help, func(text string) error {
		if text == "auto" {
			*target = nil
			return nil
		}
		asks, err := strconv.ParseBool(text)
		if err != nil {
			return errors.New(tr("use true, false or auto", "请填写 true、false 或 auto"))
		}
		*target = &asks
		return nil
	})
	f.sets("confirm", path)
}

func asksFirst(confirm *bool) string {
	switch {
	case confirm == nil:
		return ""
	case *confirm:
		return "yes"
	}
	return "no"
}

func namedTools(b *v1.Binding) []string { return slices.Concat(b.GetTools(), b.GetExcludedTools()) }

func bindingAdd() *cobra.Command {
	binding := &v1.Binding{Enabled: new(true)}
	request := &v1.BindServerRequest{Binding: binding}
	var pins pinFlags
	cmd := command("add SERVER [ENDPOINT...]", tr("Bind a server to endpoints; all its tools by default",
		"把服务绑定到接入点，默认提供其全部工具"), func(s *session, args []string) (err error) {
		if request.AllEndpoints == (len(args) > 1) {
			return whichEndpoints.New()
		}
		if binding.Pin, _, err = pins.read(); err != nil {
			return err
		}
		binding.AllTools = binding.AllTools || !s.given("tools") && !s.given("all-tools")
		if binding.ServerId, err = s.id(serverKind, args[0]); err != nil {
			return err
		}
		if _, err := s.checkTools(&v1.Binding{ServerId: binding.GetServerId()}, namedTools(binding)); err != nil {
			return err
		}
		if err := s.addDefaultChoice(binding); err != nil {
			return err
		}
		if request.EndpointIds, err = s.ids(endpointKind, args[1:]); err != nil {
			return err
		}
		if !request.GetReplacePins() {
			err = s.refuseBound(request)
		}
		if err != nil {
			return err
		}
		bound, err := s.bindings().BindServer(s.ctx, request)
		return s.show(bound, err, line(tr("Bindings: %d created, %d replaced.", "新建 %d 个绑定，替换 %d 个。"), bound.GetCreated(), bound.GetUpdated()))
	})
	declareChoice(cmd, binding)
	pins.declare(cmd)
	cmd.Flags().BoolVar(&request.AllEndpoints, "all-endpoints", false, tr("bind every endpoint that you have now", "绑定到现有的全部接入点"))
	cmd.Flags().BoolVar(&request.ReplacePins, "replace", false, tr("replace bindings that exist, with their pins, rules and other settings",
		"替换已有的绑定，连同其固定参数、规则等设置"))
	return cmd
}

// addDefaultChoice adds what the server's defaults turn on to a binding of all tools.
func (s *session) addDefaultChoice(binding *v1.Binding) error {
	server, err := s.servers().GetServer(s.ctx, &v1.GetServerRequest{Id: binding.GetServerId()})
	if err != nil || !binding.GetAllTools() {
		return err
	}
	for _, name := range server.GetToolDefaults().GetTools() {
		if !slices.Contains(binding.GetExcludedTools(), name) {
			binding.Tools = append(binding.Tools, name)
		}
	}
	if !s.given("resources") {
		binding.Resources = server.GetToolDefaults().GetResources()
	}
	return nil
}

func (s *session) refuseBound(request *v1.BindServerRequest) error {
	endpointIDs := request.GetEndpointIds()
	if request.GetAllEndpoints() {
		endpointIDs = []string{""}
	}
	for _, id := range endpointIDs {
		found, err := s.listBindings(&v1.ListBindingsRequest{ServerId: request.GetBinding().GetServerId(), EndpointId: id}, 1)
		if err != nil {
			return err
		}
		if len(found) > 0 {
			return alreadyBound.New(found[0].GetEndpointName())
		}
	}
	return nil
}

func bindingUpdate() *cobra.Command {
	update := &v1.Binding{}
	var pins pinFlags
	cmd := command("update SERVER ENDPOINT", tr("Change which tools a binding offers, what it pins, and whether they ask first",
		"修改绑定提供哪些工具、固定哪些参数、是否先确认"), onBinding(func(s *session, binding *v1.Binding) error {
		pin, paths, err := pins.read()
		if err = cmp.Or(err, pins.checkUnpin(binding.GetPin())); err != nil {
			return err
		}
		mask, err := s.mask(paths...)
		if err != nil {
			return err
		}
		if _, err := s.checkTools(binding, namedTools(update)); err != nil {
			return err
		}
		update.Id, update.Pin = binding.GetId(), pin
		return s.showBinding(s.bindings().UpdateBinding(s.ctx, &v1.UpdateBindingRequest{Binding: update, UpdateMask: mask}))
	}))
	declareChoice(cmd, update)
	pins.declare(cmd)
	pins.declareUnpin(cmd)
	return cmd
}

func bindingList() *cobra.Command {
	var flags listing
	var within scope
	cmd := command("list", tr("List bindings", "列出绑定"), func(s *session, _ []string) error {
		endpointID, serverID, err := within.ids(s)
		if err != nil {
			return err
		}
		bindings, err := s.listBindings(&v1.ListBindingsRequest{EndpointId: endpointID, ServerId: serverID, Search: flags.search}, flags.limit)
		return s.show(&v1.ListBindingsResponse{Bindings: bindings}, err,
			table(bindings, "SERVER|ENDPOINT|PAUSED|FROM FILE|TOOLS", func(b *v1.Binding) []any {
				return []any{b.GetServerName(), b.GetEndpointName(), !b.GetEnabled(), b.GetManaged(), offered(b)}
			}))
	})
	within.declare(cmd, tr("only this endpoint's", "只看此接入点的"), tr("only this server's", "只看此服务的"))
	return flags.declare(cmd, 0)
}

func offered(b *v1.Binding) string {
	var parts []string
	if b.GetAllTools() {
		parts = append(parts, "all")
	}
	if b.GetResources() {
		parts = append(parts, "resources")
	}
	if parts = append(parts, b.GetTools()...); len(parts) == 0 {
		return "none"
	}
	return strings.Join(parts, ", ") + when(len(b.GetExcludedTools()) > 0, "; not "+cell(b.GetExcludedTools()))
}

func (s *session) showBinding(b *v1.Binding, err error) error {
	if err != nil {
		return err
	}
	return s.show(b, nil,
		details("Server", b.GetServerName(), "Endpoint", b.GetEndpointName(), "Id", b.GetId(),
			"From the config file", b.GetManaged(), "Paused", !b.GetEnabled(), "Tools", offered(b), "Asks first", asksFirst(b.Confirm),
			"Pins", assignments(b.GetPin())),
		section(slices.Sorted(maps.Keys(b.GetShapes())), "TOOL|NAME|ASKS FIRST|FAVORITE|PINS|KEEP|SAY|DESCRIPTION", func(tool string) []any {
			shape := b.GetShapes()[tool]
			return []any{tool, shape.GetName(), asksFirst(shape.Confirm), shape.GetFavorite(), assignments(shape.GetPinned()), shape.GetKeep(), shape.GetSay(), shape.GetDescription()}
		}),
		section(ruleRows(toolset.RulesByTool(b)), ruleHeading, identity))
}
