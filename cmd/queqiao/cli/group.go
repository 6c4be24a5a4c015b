package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

var (
	notInGroup = failure("not_found", "The group %q does not have the server %q.", "分组 %q 中没有服务 %q。")
	oneServer  = failure("usage",
		"--tools, --all-tools, --exclude, --resources, --confirm, --pin and --unpin need exactly one --server.",
		"--tools、--all-tools、--exclude、--resources、--confirm、--pin 和 --unpin 需要恰好一个 --server。")
)

func groupCommand() *cobra.Command {
	return group("group", tr("Give many endpoints the same tools, and change them together", "管理分组：让多个接入点使用同一套工具，统一修改"),
		groupAdd(), groupList(), groupUpdate(), groupShape(), groupDelete(), groupHistory(), groupCompare(), groupRollback(),
		command("get GROUP", tr("Show a group, and how a staged revision is doing", "查看分组及其灰度版本的表现"), on(groupKind, func(s *session, id string) error {
			return s.showGroup(s.groups().GetGroup(s.ctx, &v1.GetGroupRequest{Id: id}))
		})),
		command("promote GROUP", tr("Give the staged revision to the whole group", "把灰度版本全量发布到整个分组"), on(groupKind, func(s *session, id string) error {
			return s.showGroup(s.groups().PromoteGroup(s.ctx, &v1.PromoteGroupRequest{Id: id}))
		})),
	)
}

func (s *session) groups() v1.GroupServiceClient { return v1.NewGroupServiceClient(s.conn) }

func (s *session) listGroups(request *v1.ListGroupsRequest, limit int) ([]*v1.Group, error) {
	return collect(limit, func(size int32, token string) ([]*v1.Group, string, error) {
		request.PageSize, request.PageToken = size, token
		page, err := s.groups().ListGroups(s.ctx, request)
		return page.GetGroups(), page.GetNextPageToken(), err
	})
}

// groupFlags hold a group's settings, and those of the bindings that --server names.
type groupFlags struct {
	group   v1.Group
	binding v1.Binding
	servers []string
	pins    pinFlags
}

func (flags *groupFlags) declare(cmd *cobra.Command) fields {
	f := fields{cmd.Flags()}
	f.text(&flags.group.Description, "description", "description", tr("a note for yourself", "给自己看的备注"))
	f.flag(&flags.group.IsDefault, "default", "is_default", tr("endpoints that are added later, with no group named, join it",
		"设为默认分组：以后添加的接入点未指定分组时自动加入"))
	f.capAndZone(&flags.group.DailyCap, &flags.group.TimeZone, "")
	f.list(&flags.servers, "server", "bindings", tr("bind these `servers`; a new one gives all its tools unless other flags choose",
		"绑定这些`服务`；新绑定的服务默认提供全部工具"))
	completeFlag(cmd, "server", serverKind.complete)
	declareChoice(cmd, &flags.binding)
	flags.pins.declare(cmd)
	f.sets("pin", "pin")
	return f
}

// bind lays the flags over a group's bindings. It returns the rest of paths, which are the group's own.
func (flags *groupFlags) bind(s *session, bindings map[string]*v1.Binding, paths []string) (rest []string, err error) {
	fields := flags.binding.ProtoReflect().Descriptor().Fields()
	var chosen []string
	for _, path := range paths {
		if fields.ByTextName(path) != nil {
			chosen = append(chosen, path)
		} else {
			rest = append(rest, path)
		}
	}
	if len(chosen) > 0 && len(flags.servers) != 1 {
		return nil, oneServer.New()
	}
	for _, ref := range flags.servers {
		id, err := s.id(serverKind, ref)
		if err != nil {
			return nil, err
		}
		b, isNew := cmp.Or(bindings[id], &v1.Binding{ServerId: id, AllTools: true}), bindings[id] == nil
		if _, err := s.checkTools(b, namedTools(&flags.binding)); err != nil {
			return nil, err
		}
		pins, _, err := flags.pins.read()
		if err = cmp.Or(err, flags.pins.checkUnpin(b.GetPin())); err != nil {
			return nil, err
		}
		for _, path := range chosen {
			if path == "pin" { // its entries are changed one by one
				continue
			}
			field, given := fields.ByTextName(path), proto.Clone(&flags.binding).ProtoReflect()
			if b.ProtoReflect().Clear(field); given.Has(field) {
				b.ProtoReflect().Set(field, given.Get(field))
			}
		}
		maps.DeleteFunc(b.Pin, func(name, _ string) bool { return slices.Contains(flags.pins.unpin, name) })
		proto.Merge(b, &v1.Binding{Pin: pins})
		if isNew {
			err = s.addDefaultChoice(b)
		}
		if bindings[id] = b; err != nil {
			return nil, err
		}
	}
	return rest, nil
}

func groupAdd() *cobra.Command {
	var flags groupFlags
	cmd := command("add NAME", tr("Add a group", "添加分组"), func(s *session, args []string) error {
		flags.group.Name, flags.group.Bindings = args[0], map[string]*v1.Binding{}
		mask, _ := s.mask() // it fails only when no flag is given
		if _, err := flags.bind(s, flags.group.Bindings, mask.GetPaths()); err != nil {
			return err
		}
		return s.showGroup(s.groups().CreateGroup(s.ctx, &v1.CreateGroupRequest{Group: &flags.group}))
	})
	cmd.Example = "  queqiao group add toys --server stories,memory --default"
	flags.declare(cmd)
	return cmd
}

// stageFlags say who gets an edit first.
type stageFlags struct {
	percent int32
	chosen  []string
}

func (flags *stageFlags) declare(cmd *cobra.Command) {
	f := fields{cmd.Flags()}
	f.count(&flags.percent, "stage", "stage.percent", tr("give the change to this `percentage` of the group first", "先按此`百分比`灰度发布"))
	f.list(&flags.chosen, "stage-to", "stage.endpoint_ids", tr("give the change to these `endpoints` first", "先灰度发布给这些`接入点`"))
	completeFlag(cmd, "stage-to", endpointKind.complete)
}

// edit reads a group, lets change work on update and the mask, and sends them with the version
// that it read, so an edit made meanwhile is not overwritten.
func (flags *stageFlags) edit(s *session, ref string, update *v1.Group, change func(*fieldmaskpb.FieldMask) error) (err error) {
	mask, err := s.mask()
	if err != nil {
		return err
	}
	if update.Id, err = s.id(groupKind, ref); err != nil {
		return err
	}
	stored, err := s.groups().GetGroup(s.ctx, &v1.GetGroupRequest{Id: update.Id})
	if err != nil {
		return err
	}
	update.Version, update.Bindings = stored.GetVersion(), map[string]*v1.Binding{}
	maps.Copy(update.Bindings, stored.GetBindings())
	if err := change(mask); err != nil {
		return err
	}
	if s.given("stage") || s.given("stage-to") {
		update.Stage = &v1.Stage{Percent: flags.percent}
		if update.Stage.EndpointIds, err = s.ids(endpointKind, flags.chosen); err != nil {
			return err
		}
	}
	return s.showGroup(s.groups().UpdateGroup(s.ctx, &v1.UpdateGroupRequest{Group: update, UpdateMask: mask}))
}

// boundServer returns the id of a server that a group binds.
func (s *session) boundServer(g *v1.Group, groupRef, ref string) (string, error) {
	id, err := s.id(serverKind, ref)
	if err == nil && g.GetBindings()[id] == nil {
		err = notInGroup.New(groupRef, ref)
	}
	return id, err
}

func groupUpdate() *cobra.Command {
	var flags groupFlags
	var stage stageFlags
	var dropped []string
	cmd := command("update GROUP", tr("Change a group, for all its endpoints or first for some", "修改分组，可全量生效，也可先灰度"), func(s *session, args []string) error {
		return stage.edit(s, args[0], &flags.group, func(mask *fieldmaskpb.FieldMask) (err error) {
			for _, ref := range dropped {
				id, err := s.boundServer(&flags.group, args[0], ref)
				if err != nil {
					return err
				}
				delete(flags.group.Bindings, id)
			}
			mask.Paths, err = flags.bind(s, flags.group.Bindings, mask.GetPaths())
			return err
		})
	})
	cmd.Example = "  queqiao group update toys --server stories --exclude sing --stage 5\n  queqiao group update toys --stage 50\n  queqiao group promote toys"
	f := flags.declare(cmd)
	flags.pins.declareUnpin(cmd)
	f.sets("unpin", "pin")
	f.text(&flags.group.Name, "name", "name", tr("new name", "新名称"))
	f.list(&dropped, "remove-server", "bindings", tr("take these `servers` from the group", "从分组中移除这些`服务`"))
	completeFlag(cmd, "remove-server", serverKind.complete)
	stage.declare(cmd)
	return cmd
}

func groupShape() *cobra.Command {
	var flags shapeFlags
	var stage stageFlags
	cmd := command("shape GROUP SERVER TOOL", tr("Rename, describe, pin or guard one tool of a group",
		"调整分组中的一个工具：改名、改描述、固定参数或先确认"), func(s *session, args []string) error {
		update := &v1.Group{}
		return stage.edit(s, args[0], update, func(*fieldmaskpb.FieldMask) error {
			id, err := s.boundServer(update, args[0], args[1])
			if err != nil {
				return err
			}
			return flags.reshape(s, update.Bindings[id], args[2])
		})
	})
	cmd.Example = "  queqiao group shape toys stories tell --name tell_story --stage 5"
	flags.declare(cmd, "bindings")
	stage.declare(cmd)
	return cmd
}

func groupList() *cobra.Command {
	var flags listing
	return flags.declareSorted(command("list", tr("List groups", "列出分组"), func(s *session, _ []string) error {
		groups, err := s.listGroups(&v1.ListGroupsRequest{Search: flags.search, OrderBy: flags.order}, flags.limit)
		return s.show(&v1.ListGroupsResponse{Groups: groups}, err,
			table(groups, "NAME|ENDPOINTS|CONNECTED|REVISION|STAGED|DEFAULT|FROM FILE|SERVERS", func(g *v1.Group) []any {
				var servers []string
				for _, b := range byServerName(g.GetBindings()) {
					servers = append(servers, b.GetServerName())
				}
				status := g.GetStatus()
				return []any{g.GetName(), status.GetEndpointCount(), status.GetConnectedCount(), g.GetRevision(), staged(g), g.GetIsDefault(), g.GetManaged(), servers}
			}))
	}))
}

func groupDelete() *cobra.Command {
	request := &v1.DeleteGroupRequest{}
	cmd := command("delete GROUP", tr("Delete a group and its revisions", "删除分组及其全部版本"), on(groupKind, func(s *session, id string) error {
		request.Id = id
		done, err := s.groups().DeleteGroup(s.ctx, request)
		return s.show(done, err, block(tr("Deleted.", "已删除。")))
	}))
	cmd.Flags().BoolVar(&request.Force, "force", false, tr("even if it has endpoints, which stay but lose its tools",
		"分组中还有接入点也删除；接入点会保留，但失去分组的工具"))
	return cmd
}

func groupHistory() *cobra.Command {
	var limit int
	cmd := command("history GROUP", tr("List a group's revisions, newest first", "列出分组的版本，最新的在前"), on(groupKind, func(s *session, id string) error {
		revisions, err := collectRecent(s, limit, func(size int32, token string) ([]*v1.GroupRevision, string, error) {
			page, err := s.groups().ListGroupRevisions(s.ctx, &v1.ListGroupRevisionsRequest{Id: id, PageSize: size, PageToken: token})
			return page.GetRevisions(), page.GetNextPageToken(), err
		})
		return s.show(&v1.ListGroupRevisionsResponse{Revisions: revisions}, err,
			table(revisions, "REVISION|STATE|TIME|BY|RESTORES|CHANGES", func(r *v1.GroupRevision) []any {
				var changes []string
				for _, d := range r.GetDifferences() {
					changes = append(changes, d.GetServerName()+": "+describeDifference(d))
				}
				state := when(r.GetStable(), "stable") + when(r.GetStaged(), "staged")
				return []any{r.GetNumber(), state, r.GetCreateTime(), r.GetActor(), unlessZero(int32(r.GetRestoredFrom())), strings.Join(changes, ". ")}
			}))
	}))
	declareLimit(cmd, &limit, recentLimit)
	return cmd
}

func groupCompare() *cobra.Command {
	request := &v1.CompareGroupRevisionsRequest{}
	cmd := command("compare GROUP", tr("Show how two revisions differ, and their calls, errors and latency",
		"对比两个版本的内容、调用量、错误数和延迟"), on(groupKind, func(s *session, id string) error {
		request.Id = id
		comparison, err := s.groups().CompareGroupRevisions(s.ctx, request)
		return s.show(comparison, err, table(sidesOf(comparison), sideHeading, sideRow), differenceSection(comparison))
	}))
	cmd.Flags().Int64Var(&request.FromRevision, "from", 0, tr("the first `revision` (default: the one that was stable when the second was made)",
		"作为基准的`版本`（默认为 --to 创建时的稳定版本）"))
	cmd.Flags().Int64Var(&request.ToRevision, "to", 0, tr("the second `revision` (default: the staged one, or else the stable one)",
		"要对比的`版本`（默认为灰度版本，没有则为稳定版本）"))
	return cmd
}

func groupRollback() *cobra.Command {
	request := &v1.RollBackGroupRequest{}
	cmd := command("rollback GROUP", tr("Withdraw the staged revision, or with none go back to the one before",
		"撤回灰度版本；没有灰度时回滚到上一个版本"), on(groupKind, func(s *session, id string) error {
		request.Id = id
		return s.showGroup(s.groups().RollBackGroup(s.ctx, request))
	}))
	cmd.Flags().Int64Var(&request.Revision, "to", 0, tr("restore this `revision` for the whole group", "把整个分组还原到此`版本`"))
	return cmd
}

func (s *session) showGroup(g *v1.Group, err error) error {
	var comparison *v1.GroupComparison
	if err == nil && g.GetStagedRevision() != 0 && !s.wantsJSON() {
		comparison, err = s.groups().CompareGroupRevisions(s.ctx, &v1.CompareGroupRevisionsRequest{Id: g.GetId()})
	}
	status := g.GetStatus()
	return s.show(g, err,
		details("Name", g.GetName(), "Id", g.GetId(), "Description", g.GetDescription(), "From the config file", g.GetManaged(),
			"Default", g.GetIsDefault(), "Revision", g.GetRevision(), "Staged", staged(g),
			"Daily cap", unlessZero(g.GetDailyCap()), "Time zone", g.GetTimeZone(),
			"Endpoints", when(status != nil, fmt.Sprintf("%d, with %d of %d connected", status.GetEndpointCount(), status.GetConnectedCount(), status.GetDialledCount()))),
		section(byServerName(g.GetBindings()), "SERVER|PAUSED|ASKS FIRST|PINS|SHAPED|TOOLS", func(b *v1.Binding) []any {
			return []any{b.GetServerName(), !b.GetEnabled(), asksFirst(b.Confirm), assignments(b.GetPin()), slices.Sorted(maps.Keys(b.GetShapes())), offered(b)}
		}),
		section(groupRuleRows(g), ruleHeading, identity),
		section(sidesOf(comparison), sideHeading, sideRow), differenceSection(comparison))
}

func byServerName(bindings map[string]*v1.Binding) []*v1.Binding {
	return slices.SortedFunc(maps.Values(bindings), func(a, b *v1.Binding) int { return cmp.Compare(a.GetServerName(), b.GetServerName()) })
}

func staged(g *v1.Group) string {
	var to []string
	if percent := g.GetStage().GetPercent(); percent > 0 {
		to = append(to, fmt.Sprintf("%d%%", percent))
	}
	if chosen := len(g.GetStage().GetEndpointIds()); chosen > 0 {
		to = append(to, fmt.Sprintf("%d chosen", chosen))
	}
	return when(g.GetStagedRevision() != 0, fmt.Sprintf("revision %d, to %s", g.GetStagedRevision(), strings.Join(to, " and ")))
}

const sideHeading = "REVISION|ENDPOINTS|CALLS|ERRORS|MEAN|SLOWEST"

func sidesOf(comparison *v1.GroupComparison) []*v1.GroupComparison_Side {
	return slices.DeleteFunc([]*v1.GroupComparison_Side{comparison.GetFrom(), comparison.GetTo()},
		func(side *v1.GroupComparison_Side) bool { return side.GetRevision() == 0 })
}

func sideRow(side *v1.GroupComparison_Side) []any {
	f := side.GetFigures()
	errors := cell(f.GetErrors()) + when(f.GetErrors() > 0, fmt.Sprintf(" (%.1f%%)", 100*float64(f.GetErrors())/float64(f.GetCalls())))
	return []any{side.GetRevision(), side.GetEndpointCount(), f.GetCalls(), errors, f.GetMeanLatency(), f.GetMaxLatency()}
}

func differenceSection(comparison *v1.GroupComparison) view {
	return section(comparison.GetDifferences(), "SERVER|TOOLS ADDED|TOOLS REMOVED|CHANGES", func(d *v1.BindingDifference) []any {
		return []any{d.GetServerName(), d.GetAddedTools(), d.GetRemovedTools(), describeDifference(d)}
	})
}

func describeDifference(d *v1.BindingDifference) string {
	var said []string
	for _, change := range d.GetChanges() {
		from := when(!change.GetHidden(), cmp.Or(change.GetFrom(), "none")+" → ")
		said = append(said, change.GetLabel()+" "+from+cmp.Or(change.GetTo(), "none"))
	}
	return when(d.GetAdded(), "added") + when(d.GetRemoved(), "removed") + strings.Join(said, "; ")
}

func declareGroup(cmd *cobra.Command, name *string, help string) {
	cmd.Flags().StringVar(name, "group", "", help)
	completeFlag(cmd, "group", groupKind.complete)
}
