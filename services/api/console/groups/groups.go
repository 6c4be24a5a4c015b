// Package groups has the pages that list, add, show and change groups, and that stage, promote and
// restore their revisions. Package bindings has those that choose a group's tools.
package groups

import (
	"cmp"
	"context"
	"strconv"

	"github.com/a-h/templ"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/toolset"
	"queqiao/services/api/console/agentview"
	"queqiao/services/api/console/notes"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

const (
	// parallelLists leaves most of the registry's database connections to others.
	parallelLists = 4
	// revisionsPerPage is small, since each comes with all its bindings.
	revisionsPerPage = 20
)

// Mount adds the package's pages to router.
func Mount(router *web.Router) {
	router.Private("GET /groups", showList)
	router.Private("GET /groups/new", showNew)
	router.Private("POST /groups/new", create)
	router.Private("GET /groups/{id}", withGroup(showTools))
	router.Private("GET /groups/{id}/endpoints", withGroup(showMembers))
	router.Private("GET /groups/{id}/notes", withGroup(showNotes))
	router.Private("GET /groups/{id}/revisions", withGroup(showRevisions))
	router.Private("GET /groups/{id}/settings", withGroup(showSettings))
	router.Private("POST /groups/{id}/settings", withGroup(saveSettings))
	router.Private("GET /groups/{id}/stage", withGroup(showStage))
	router.Private("POST /groups/{id}/stage", withGroup(saveStage))
	router.Private("POST /groups/{id}/promote", promote)
	router.Private("POST /groups/{id}/rollback", rollBack)
	router.Private("GET /groups/{id}/delete", withGroup(confirmDelete))
	router.Private("POST /groups/{id}/delete", remove)
}

func withGroup(handle func(context.Context, *web.Request, *v1.Group) error) web.Handler {
	return func(ctx context.Context, r *web.Request) error {
		group, err := r.API.Groups.GetGroup(ctx, &v1.GetGroupRequest{Id: r.ID()})
		if err != nil {
			return err
		}
		return handle(ctx, r, group)
	}
}

func pathOf(group *v1.Group) string { return ui.GroupPath(group.GetId()) }

func listLink(ctx context.Context) ui.Link {
	return ui.Link{Href: ui.GroupsPath, Label: tr.T(ctx, "Groups", "分组")}
}

func showList(ctx context.Context, r *web.Request) error {
	list, err := r.API.Groups.ListGroups(ctx, &v1.ListGroupsRequest{Search: r.Query("q"), OrderBy: ui.OrderBy(ctx), PageToken: r.Query("page")})
	if err != nil {
		return err
	}
	return r.Page(ctx, ui.Page{Title: listLink(ctx).Label, Section: ui.GroupsPath, Watch: ui.WatchState}, listPage(list))
}

func showNew(ctx context.Context, r *web.Request) error {
	return r.Page(ctx, ui.Page{Title: addLink(ctx).Label, Section: ui.GroupsPath, Narrow: true, Back: listLink(ctx)}, newPage())
}

func create(ctx context.Context, r *web.Request) error {
	posted := web.Edited(&r.Form, &v1.Group{})
	if err := r.Form.Err(); err != nil {
		return err
	}
	group, err := r.API.Groups.CreateGroup(ctx, &v1.CreateGroupRequest{Group: posted})
	if err != nil {
		return err
	}
	return r.Saved(ctx, pathOf(group))
}

// tabPage answers with one of a group's views, under the heading that they share.
func tabPage(ctx context.Context, r *web.Request, group *v1.Group, watch ui.Topic, tab templ.Component) error {
	return r.Page(ctx, ui.Page{Title: group.GetName(), Section: ui.GroupsPath, Watch: watch, Back: listLink(ctx)}, templ.Join(heading(group), tab))
}

func showNotes(ctx context.Context, r *web.Request, group *v1.Group) error {
	tab, err := notes.Tab(ctx, r, notes.Owner{GroupID: group.GetId()})
	if err != nil {
		return err
	}
	return tabPage(ctx, r, group, ui.WatchState, tab)
}

// A source is one of a group's servers, with the tools that the group takes from it.
type source struct {
	agentview.Source
	tools []string
}

func loadSources(ctx context.Context, api *web.API, group *v1.Group) ([]*source, error) {
	servers, err := api.AllServers(ctx)
	if err != nil {
		return nil, err
	}
	var sources []*source
	loading, ctx := errgroup.WithContext(ctx)
	loading.SetLimit(parallelLists)
	for _, server := range servers {
		binding := group.GetBindings()[server.GetId()]
		if binding == nil {
			continue
		}
		binding.GroupId = group.GetId()
		s := &source{Source: agentview.Source{Server: server, Binding: binding}}
		sources = append(sources, s)
		loading.Go(func() error {
			list, err := api.Servers.ListTools(ctx, &v1.ListToolsRequest{ServerId: server.GetId(), OmitAdvice: true})
			for _, i := range toolset.OfferedIndexes(binding, list.GetTools()) {
				name := list.GetTools()[i].GetName()
				s.tools = append(s.tools, cmp.Or(binding.GetShapes()[name].GetName(), name))
			}
			s.Offered = len(s.tools)
			return err
		})
	}
	return sources, loading.Wait()
}

func showTools(ctx context.Context, r *web.Request, group *v1.Group) error {
	sources, err := loadSources(ctx, r.API, group)
	if err != nil {
		return err
	}
	var comparison *v1.GroupComparison
	if staged := group.GetStagedRevision(); staged != 0 {
		request := &v1.CompareGroupRevisionsRequest{Id: group.GetId(), FromRevision: group.GetRevision(), ToRevision: staged}
		if comparison, err = r.API.Groups.CompareGroupRevisions(ctx, request); err != nil {
			return err
		}
	}
	return tabPage(ctx, r, group, ui.WatchStateAndCalls, toolsTab(group, sources, comparison))
}

func showMembers(ctx context.Context, r *web.Request, group *v1.Group) error {
	list, err := r.API.Endpoints.ListEndpoints(ctx, &v1.ListEndpointsRequest{Group: group.GetName(), OrderBy: "name", PageToken: r.Query("page")})
	if err != nil {
		return err
	}
	return tabPage(ctx, r, group, ui.WatchState, membersTab(group, list))
}

func showRevisions(ctx context.Context, r *web.Request, group *v1.Group) error {
	list, err := r.API.Groups.ListGroupRevisions(ctx, &v1.ListGroupRevisionsRequest{Id: group.GetId(), PageSize: revisionsPerPage, PageToken: r.Query("page")})
	if err != nil {
		return err
	}
	return tabPage(ctx, r, group, ui.WatchState, revisionsTab(group, list))
}

func showSettings(ctx context.Context, r *web.Request, group *v1.Group) error {
	return tabPage(ctx, r, group, "", settingsTab(group))
}

func save(ctx context.Context, r *web.Request, stored, edited *v1.Group) error {
	return r.Save(ctx, stored, edited, pathOf(stored), func(mask *fieldmaskpb.FieldMask) error {
		_, err := r.API.Groups.UpdateGroup(ctx, &v1.UpdateGroupRequest{Group: edited, UpdateMask: mask})
		return err
	})
}

func saveSettings(ctx context.Context, r *web.Request, group *v1.Group) error {
	return save(ctx, r, group, web.Edited(&r.Form, group))
}

func showStage(ctx context.Context, r *web.Request, group *v1.Group) error {
	if group.GetStagedRevision() == 0 { // as after the browser's Back button
		return r.Redirect(pathOf(group))
	}
	members, err := r.API.MemberOptions(ctx, group, r.Query("q"))
	if err != nil {
		return err
	}
	title := tr.T(ctx, "Who gets revision %d", "版本 %d 的灰度范围", group.GetStagedRevision())
	return r.Page(ctx, ui.Page{Title: title, Section: ui.GroupsPath, Narrow: true, Back: ui.Link{Href: pathOf(group), Label: group.GetName()}},
		stagePage(title, group, members))
}

func saveStage(ctx context.Context, r *web.Request, group *v1.Group) error {
	edited := proto.CloneOf(group)
	edited.Stage = r.Form.Stage()
	return save(ctx, r, group, edited)
}

// actionPath is the address of a button, which must act on the group only as its page shows it.
// revision is the one to restore, or 0.
func actionPath(group *v1.Group, action string, revision int64) string {
	return ui.Href(pathOf(group)+"/"+action, "version", strconv.FormatInt(group.GetVersion(), 10), "revision", strconv.FormatInt(revision, 10))
}

// readAction reads back what actionPath wrote.
func readAction(r *web.Request) (version, revision int64, err error) {
	version, badVersion := strconv.ParseInt(r.Query("version"), 10, 64)
	revision, badRevision := strconv.ParseInt(r.Query("revision"), 10, 64)
	if badVersion != nil || badRevision != nil {
		return 0, 0, web.NotFound.New()
	}
	return version, revision, nil
}

func promote(ctx context.Context, r *web.Request) error {
	version, _, err := readAction(r)
	if err != nil {
		return err
	}
	group, err := r.API.Groups.PromoteGroup(ctx, &v1.PromoteGroupRequest{Id: r.ID(), Version: version})
	if err != nil {
		return err
	}
	return settled(ctx, r, group)
}

func rollBack(ctx context.Context, r *web.Request) error {
	version, revision, err := readAction(r)
	if err != nil {
		return err
	}
	group, err := r.API.Groups.RollBackGroup(ctx, &v1.RollBackGroupRequest{Id: r.ID(), Version: version, Revision: revision})
	if err != nil {
		return err
	}
	return settled(ctx, r, group)
}

func settled(ctx context.Context, r *web.Request, group *v1.Group) error {
	return r.Done(pathOf(group), tr.T(ctx, "The whole group now has revision %d.", "整个分组现在使用版本 %d。", group.GetRevision()))
}

func confirmDelete(ctx context.Context, r *web.Request, group *v1.Group) error {
	removal := ui.Removal{
		Question: tr.T(ctx, "Delete the group “%s”?", "删除分组“%s”？", group.GetName()),
		Effects:  []string{tr.T(ctx, "Its choice of tools, its notes and all its revisions are erased. The servers stay.", "它所选的工具、笔记和全部版本都会清除，服务本身保留。")},
		Button:   tr.T(ctx, "Delete", "删除"), Cancel: pathOf(group) + "/settings",
	}
	if n := group.GetStatus().GetEndpointCount(); n > 0 {
		removal.Effects = append(removal.Effects, tr.N(ctx, n, "%s endpoint loses its tools at once.", "%s endpoints lose its tools at once.", "%s 个接入点会立即失去它的工具。"))
		removal.Fields = forceField()
	}
	return r.ConfirmRemoval(ctx, ui.GroupsPath, removal)
}

func remove(ctx context.Context, r *web.Request) error {
	if _, err := r.API.Groups.DeleteGroup(ctx, &v1.DeleteGroupRequest{Id: r.ID(), Force: r.Form.Bool("force")}); err != nil {
		return err
	}
	return r.Done(ui.GroupsPath, tr.T(ctx, "Group deleted.", "分组已删除。"))
}
