// Package bindings has the pages that choose which of a server's tools an endpoint or a group gets, and in what shape.
package bindings

import (
	"context"
	"slices"

	"github.com/a-h/templ"
	"google.golang.org/protobuf/proto"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/api/console/agentview"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

const section = "/endpoints"

// Mount adds the package's pages to router.
func Mount(router *web.Router) {
	router.Private("GET /bindings/choose", showServerChoice)
	router.Private("POST /bindings/builtin", useBuiltin)
	router.Private("GET /bindings/new", showNew)
	router.Private("POST /bindings/new", create)
	router.Private("POST /bindings/{id}/pause", setEnabled(false))
	router.Private("POST /bindings/{id}/resume", setEnabled(true))
	router.Private("GET /bindings/{id}/apply", ofEndpoint(showApply))
	router.Private("POST /bindings/{id}/apply", ofEndpoint(apply))
	router.Private("GET /groups/{id}/servers", showGroupChoice)
	router.Private("GET /groups/{id}/servers/{server}/new", showNewInGroup)
	router.Private("POST /groups/{id}/servers/{server}/new", createInGroup)
	router.Private("GET /groups/{id}/rules", groupRules)
	router.Private("POST /groups/{id}/rules", groupRules)
	for path, of := range map[string]func(handler) web.Handler{"/bindings/{id}": ofEndpoint, "/groups/{id}/servers/{server}": ofGroup} {
		router.Private("GET "+path, of(showBinding))
		router.Private("POST "+path, of(saveSelection))
		router.Private("GET "+path+"/shape", of(showShape))
		router.Private("POST "+path+"/shape", of(saveShape))
		router.Private("GET "+path+"/rules", of(bindingRules))
		router.Private("POST "+path+"/rules", of(bindingRules))
		router.Private("GET "+path+"/delete", of(confirmDelete))
		router.Private("POST "+path+"/delete", of(remove))
	}
}

func shapePath(binding *v1.Binding, tool string, pairs ...string) string {
	return ui.Href(ui.BindingPath(binding)+"/shape", append(pairs, "tool", tool)...)
}

func endpointPath(binding *v1.Binding) string { return section + "/" + binding.GetEndpointId() }

// showServerChoice offers the servers that the endpoint does not bind itself. With none, it goes on to add one.
func showServerChoice(ctx context.Context, r *web.Request) error {
	w, err := agentview.Load(ctx, r.API, ui.Guided(ctx))
	if err != nil {
		return err
	}
	var servers []*v1.Server
	for _, source := range slices.Concat(w.Unbound, w.Bound) {
		if source.Binding == nil || source.Group != nil {
			servers = append(servers, source.Server)
		}
	}
	if len(servers) == 0 {
		return r.Redirect(ui.Onward(ctx, "/servers/new/mcp"))
	}
	title := tr.T(ctx, "Choose a server", "选择服务")
	o := owner{Link: ui.Link{Href: section + "/" + w.Endpoint.GetId(), Label: w.Endpoint.GetName()}}
	return r.Page(ctx, ui.Page{Title: title, Section: section, Step: 2, Narrow: true, Watch: ui.WatchState},
		serverChoicePage(title, o, servers, func(serverID string) string { return ui.AfterAdding(ctx, serverID) }))
}

func showNew(ctx context.Context, r *web.Request) error {
	p, err := newPicker(ctx, r.API, &v1.Binding{ServerId: r.Query("server"), EndpointId: r.Query("endpoint")})
	if err != nil {
		return err
	}
	var targets *v1.ListEndpointsResponse
	var whyNot string
	if endpointID := p.binding.GetEndpointId(); endpointID == "" {
		if targets, err = listTargets(ctx, r); err != nil {
			return err
		}
		whyNot = whyNoTargets(ctx, targets, p.server, "")
	} else {
		bound, err := r.API.Bindings.ListBindings(ctx, &v1.ListBindingsRequest{EndpointId: endpointID, ServerId: p.server.GetId()})
		if err != nil {
			return err
		}
		if len(bound.GetBindings()) > 0 { // as after the browser's Back button
			return r.Redirect(ui.BindingPath(bound.GetBindings()[0]))
		}
		endpoint, err := r.API.Endpoints.GetEndpoint(ctx, &v1.GetEndpointRequest{Id: endpointID})
		if err != nil {
			return err
		}
		if fileBinds(endpoint, p.server) {
			whyNot = tr.T(ctx, "The config file manages both this endpoint and this server, so bind them there.", "此接入点和此服务都由配置文件管理，请在配置文件中绑定。")
		}
	}
	return r.Page(ctx, ui.Page{
		Title: tr.T(ctx, "Choose tools", "选择工具"), Section: section, Step: 3, Narrow: true, Watch: ui.WatchState,
		Back: ui.Link{Href: "/servers/" + p.server.GetId(), Label: p.server.GetName()},
	}, newPage(owner{}, p, targets, whyNot))
}

func create(ctx context.Context, r *web.Request) error {
	binding := &v1.Binding{ServerId: r.Query("server"), EndpointId: r.Query("endpoint")}
	if err := readSelection(ctx, r, binding); err != nil {
		return err
	}
	if binding.GetEndpointId() == "" {
		return bindTargets(ctx, r, binding)
	}
	if _, err := r.API.Bindings.CreateBinding(ctx, &v1.CreateBindingRequest{Binding: binding}); err != nil {
		return err
	}
	if ui.Guided(ctx) == "" {
		return r.Saved(ctx, endpointPath(binding))
	}
	return r.Redirect(ui.Onward(ctx, "/try", "endpoint", binding.GetEndpointId(), "from", binding.GetServerId()))
}

func showBinding(ctx context.Context, r *web.Request, o owner, binding *v1.Binding) error {
	p, err := loadPicker(ctx, r.API, binding)
	if err != nil {
		return err
	}
	return r.Page(ctx, ui.Page{
		Title: binding.GetServerName(), Section: o.section(), Narrow: true, Watch: ui.WatchState, Back: o.Link,
	}, bindingPage(o, p))
}

// saveSelection also serves the Shape buttons, so that leaving for a shape loses no tick.
func saveSelection(ctx context.Context, r *web.Request, o owner, stored *v1.Binding) error {
	edited := proto.CloneOf(stored)
	if err := readSelection(ctx, r, edited); err != nil {
		return err
	}
	if !r.Form.Bool("shape") {
		return r.Save(ctx, stored, edited, o.Href, o.sender(ctx, r, edited))
	}
	changed, err := r.Form.Update(stored, edited, o.sender(ctx, r, edited))
	switch {
	case err != nil:
		return err
	case changed:
		return r.Done(shapePath(stored, r.Form.Exact("shape")), tr.T(ctx, "Your choice of tools is saved.", "所选的工具已保存。"))
	default:
		// A stage that was chosen has not begun, and the shape must not reach the whole group by a slip.
		return r.Redirect(shapePath(stored, r.Form.Exact("shape"), "stage", r.Form.Text("stage")))
	}
}

func setEnabled(enabled bool) web.Handler {
	return func(ctx context.Context, r *web.Request) error {
		binding := &v1.Binding{Id: r.ID(), Enabled: &enabled}
		if _, err := r.API.Bindings.UpdateBinding(ctx, &v1.UpdateBindingRequest{Binding: binding, UpdateMask: web.Mask("enabled")}); err != nil {
			return err
		}
		return r.Saved(ctx, r.Next(ui.BindingPath(binding)))
	}
}

func confirmDelete(ctx context.Context, r *web.Request, o owner, binding *v1.Binding) error {
	removal := ui.Removal{
		Question: tr.T(ctx, "Unbind “%s” from “%s”?", "解除“%s”与“%s”的绑定？", binding.GetServerName(), o.Label),
		Effects: []string{
			tr.T(ctx, "The agent loses these tools at once. The server and its other bindings stay.", "智能体会立即失去这些工具，服务本身和它的其他绑定不受影响。"),
			tr.T(ctx, "Your choice of tools, with any new names and pinned arguments, is erased. Pausing would keep it.", "已选的工具、改过的名称和固定参数都会清除。想保留的话，可以改为暂停。"),
		},
		Button: tr.T(ctx, "Unbind", "解除绑定"), Cancel: ui.BindingPath(binding),
	}
	if o.group != nil {
		removal.Effects = []string{tr.T(ctx, "Endpoints that get this change lose these tools at once. Restoring an earlier revision brings them back.", "此修改生效的接入点会立即失去这些工具。还原到更早的版本即可找回。")}
		removal.Fields = templ.Join(ui.Version(binding.GetVersion()), rollout(o))
	}
	return r.ConfirmRemoval(ctx, o.section(), removal)
}

func remove(ctx context.Context, r *web.Request, o owner, binding *v1.Binding) (err error) {
	if o.group != nil {
		err = o.revise(ctx, r, binding.GetServerId(), nil)
	} else {
		_, err = r.API.Bindings.DeleteBinding(ctx, &v1.DeleteBindingRequest{Id: binding.GetId()})
	}
	if err != nil {
		return err
	}
	return r.Done(o.Href, tr.T(ctx, "Unbound.", "已解除绑定。"))
}
