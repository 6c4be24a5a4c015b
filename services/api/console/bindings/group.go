package bindings

import (
	"context"
	"slices"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

// showGroupChoice offers the servers that the group lacks.
func showGroupChoice(ctx context.Context, r *web.Request) error {
	o, err := loadGroup(ctx, r)
	if err != nil {
		return err
	}
	servers, err := r.API.AllServers(ctx)
	if err != nil {
		return err
	}
	servers = slices.DeleteFunc(servers, func(server *v1.Server) bool { return o.group.GetBindings()[server.GetId()] != nil })
	title := tr.T(ctx, "Choose a server", "选择服务")
	return r.Page(ctx, ui.Page{Title: title, Section: o.section(), Narrow: true, Watch: ui.WatchState, Back: o.Link},
		serverChoicePage(title, o, servers, func(serverID string) string { return o.Href + "/servers/" + serverID + "/new" }))
}

func showNewInGroup(ctx context.Context, r *web.Request) error {
	o, err := loadGroup(ctx, r)
	if err != nil {
		return err
	}
	binding := &v1.Binding{GroupId: o.group.GetId(), ServerId: r.Path("server")}
	if o.group.GetBindings()[binding.GetServerId()] != nil { // as after the browser's Back button
		return r.Redirect(ui.BindingPath(binding))
	}
	p, err := newPicker(ctx, r.API, binding)
	if err != nil {
		return err
	}
	var whyNot string
	if o.group.GetManaged() {
		whyNot = tr.T(ctx, "The config file manages this group, so give it servers there.", "此分组由配置文件管理，请在配置文件中为它添加服务。")
	}
	return r.Page(ctx, ui.Page{
		Title: tr.T(ctx, "Choose tools", "选择工具"), Section: o.section(), Narrow: true, Watch: ui.WatchState, Back: o.Link,
	}, newPage(o, p, nil, whyNot))
}

func createInGroup(ctx context.Context, r *web.Request) error {
	o, err := loadGroup(ctx, r)
	if err != nil {
		return err
	}
	binding := &v1.Binding{ServerId: r.Path("server")}
	if err := readSelection(ctx, r, binding); err != nil {
		return err
	}
	if err := o.revise(ctx, r, binding.GetServerId(), binding); err != nil {
		return err
	}
	return r.Saved(ctx, o.Href)
}
