package bindings

import (
	"context"

	"google.golang.org/protobuf/types/known/fieldmaskpb"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

// An owner is what a binding belongs to: an endpoint or a group. The pages are the same for both.
type owner struct {
	ui.Link             // to its page
	group   *v1.Group   // nil for an endpoint
	members []ui.Option // those that an edit of the group can be staged to, when a form is to be shown
}

func loadGroup(ctx context.Context, r *web.Request) (owner, error) {
	group, err := r.API.Groups.GetGroup(ctx, &v1.GetGroupRequest{Id: r.ID()})
	if err != nil {
		return owner{}, err
	}
	o := owner{Link: ui.Link{Href: ui.GroupPath(group.GetId()), Label: group.GetName()}, group: group}
	if o.canStage() && !r.Posted() {
		o.members, err = r.API.MemberOptions(ctx, group, "")
	}
	return o, err
}

// canStage reports whether an edit can begin a stage.
func (o owner) canStage() bool {
	return o.group.GetStatus().GetEndpointCount() > 0 && o.group.GetStagedRevision() == 0 && !o.group.GetManaged()
}

func (o owner) section() string {
	if o.group != nil {
		return ui.GroupsPath
	}
	return section
}

// A handler answers a request about one stored binding.
type handler func(ctx context.Context, r *web.Request, o owner, binding *v1.Binding) error

// ofEndpoint serves the binding that the route's {id} names.
func ofEndpoint(handle handler) web.Handler {
	return func(ctx context.Context, r *web.Request) error {
		binding, err := r.API.Bindings.GetBinding(ctx, &v1.GetBindingRequest{Id: r.ID()})
		if err != nil {
			return err
		}
		return handle(ctx, r, owner{Link: ui.Link{Href: endpointPath(binding), Label: binding.GetEndpointName()}}, binding)
	}
}

// ofGroup serves the group {id}'s binding to {server}, which takes the group's version for its own.
func ofGroup(handle handler) web.Handler {
	return func(ctx context.Context, r *web.Request) error {
		o, err := loadGroup(ctx, r)
		if err != nil {
			return err
		}
		binding := o.group.GetBindings()[r.Path("server")]
		switch {
		case binding == nil && r.Posted():
			return web.NotFound.New()
		case binding == nil: // endpoints outside a stage may still have it, and their pages lead here
			return r.Done(o.Href, tr.T(ctx, "The group’s newest revision does not have that server.", "分组的最新版本中没有该服务。"))
		}
		binding.GroupId, binding.Version, binding.UpdateTime = o.group.GetId(), o.group.GetVersion(), o.group.GetUpdateTime()
		return handle(ctx, r, o, binding)
	}
}

// sender returns the function that sends an edited binding.
func (o owner) sender(ctx context.Context, r *web.Request, edited *v1.Binding) func(*fieldmaskpb.FieldMask) error {
	return func(mask *fieldmaskpb.FieldMask) error {
		if o.group != nil {
			return o.revise(ctx, r, edited.GetServerId(), edited, mask.GetPaths()...)
		}
		_, err := r.API.Bindings.UpdateBinding(ctx, &v1.UpdateBindingRequest{Binding: edited, UpdateMask: mask})
		return err
	}
}

// revise changes some fields of the group's binding to a server, for those whom the posted rollout names.
// With no fields it adds the binding or, if that is nil, removes it.
func (o owner) revise(ctx context.Context, r *web.Request, serverID string, binding *v1.Binding, fields ...string) error {
	update := &v1.Group{Id: o.group.GetId(), Version: r.Form.RequiredVersion()}
	if binding != nil {
		update.Bindings = map[string]*v1.Binding{serverID: binding}
	}
	mask := web.Mask()
	for _, field := range fields {
		mask.Paths = append(mask.Paths, "bindings."+serverID+"."+field)
	}
	if len(fields) == 0 {
		mask = web.Mask("bindings." + serverID)
	}
	if r.Form.Text("stage") != "" {
		update.Stage, mask.Paths = r.Form.Stage(), append(mask.Paths, "stage")
	}
	if err := r.Form.Err(); err != nil {
		return err
	}
	_, err := r.API.Groups.UpdateGroup(ctx, &v1.UpdateGroupRequest{Group: update, UpdateMask: mask})
	return err
}
