package endpoints

import (
	"context"
	"strings"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

const (
	// toGroup leads a group's name among the choices of where to move, so that no name is taken for toNoGroup.
	toGroup, toNoGroup = "group:", "none"
	// maxNamed is as many names as anyone reads before confirming.
	maxNamed = 20
)

var noDestination = &cause.Kind{
	Code: "form_no_group", Status: codes.InvalidArgument,
	EN: "Choose the group to move them to.",
	ZH: "请选择要移动到的分组。",
}

// ticked returns a request for the endpoints that the list's form names.
func ticked(r *web.Request) (*v1.ChangeEndpointsRequest, error) {
	if group := r.Form.Text("whole_group"); group != "" {
		return &v1.ChangeEndpointsRequest{Group: group}, nil
	}
	if !r.Form.Bool("endpoint_ids") {
		return nil, web.NoEndpoint.New()
	}
	return &v1.ChangeEndpointsRequest{Ids: r.Form.List("endpoint_ids")}, nil
}

func changeTicked(action v1.EndpointAction) web.Handler {
	return func(ctx context.Context, r *web.Request) error {
		request, err := ticked(r)
		if err != nil {
			return err
		}
		request.Action = action
		if to := r.Form.Text("to_groups"); action == v1.EndpointAction_ENDPOINT_ACTION_MOVE && to != toNoGroup {
			name, chosen := strings.CutPrefix(to, toGroup)
			if !chosen {
				return noDestination.New().On("to_groups")
			}
			request.ToGroups = []string{name}
		}
		done, err := r.API.Endpoints.ChangeEndpoints(ctx, request)
		if err != nil {
			return err
		}
		if done.GetChanged() == 0 {
			return r.SavedIf(ctx, false, r.Next(section))
		}
		return r.Done(r.Next(section), tr.N(ctx, done.GetChanged(), "%s endpoint was changed.", "%s endpoints were changed.", "已修改 %s 个接入点。"))
	}
}

// askToDeleteTicked leads to the question, whose address holds what was ticked.
func askToDeleteTicked(_ context.Context, r *web.Request) error {
	request, err := ticked(r)
	if err != nil {
		return err
	}
	return r.Redirect(ui.Href(section+"/delete", "group", request.GetGroup(), "ids", strings.Join(request.GetIds(), " "), "next", r.Query("next")))
}

func deletion(r *web.Request) *v1.ChangeEndpointsRequest {
	return &v1.ChangeEndpointsRequest{Action: v1.EndpointAction_ENDPOINT_ACTION_DELETE, Group: r.Query("group"), Ids: strings.Fields(r.Query("ids"))}
}

func confirmDeleteTicked(ctx context.Context, r *web.Request) error {
	request := deletion(r)
	count, which := len(request.GetIds()), ""
	if count == 0 {
		group, err := r.API.GroupNamed(ctx, request.GetGroup())
		if err == nil {
			group, err = r.API.Groups.GetGroup(ctx, &v1.GetGroupRequest{Id: group.GetId()})
		}
		if err != nil {
			return err
		}
		count, which = int(group.GetStatus().GetEndpointCount()), wholeGroup(ctx, group.GetName())
	} else {
		var names []string
		for _, id := range request.GetIds()[:min(count, maxNamed)] {
			endpoint, err := r.API.Endpoints.GetEndpoint(ctx, &v1.GetEndpointRequest{Id: id})
			if err != nil {
				return err
			}
			names = append(names, endpoint.GetName())
		}
		if which = tr.List(ctx, names); count > maxNamed {
			which += "…"
		}
	}
	return r.ConfirmRemoval(ctx, section, ui.Removal{
		Question: tr.N(ctx, count, "Delete %s endpoint?", "Delete %s endpoints?", "删除 %s 个接入点？"),
		Effects: []string{
			which, tr.T(ctx, "Their agents lose their tools at once. Their URLs, variables, notes, schedules and own bindings are erased.", "它们的智能体会立即失去工具，地址、变量、笔记、定时任务和各自的绑定都会清除。"),
		},
		Button: tr.T(ctx, "Delete", "删除"), Cancel: r.Next(section),
	})
}

func wholeGroup(ctx context.Context, name string) string {
	return tr.T(ctx, "Every endpoint in the group “%s”", "分组“%s”中的全部接入点", name)
}

func deleteTicked(ctx context.Context, r *web.Request) error {
	done, err := r.API.Endpoints.ChangeEndpoints(ctx, deletion(r))
	if err != nil {
		return err
	}
	return r.Done(r.Next(section), tr.N(ctx, done.GetChanged(), "%s endpoint was deleted.", "%s endpoints were deleted.", "已删除 %s 个接入点。"))
}
