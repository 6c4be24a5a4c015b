// Package bindings has the pages that choose which of a server's tools an endpoint gets, and in what shape.
package bindings

import (
	"context"
	"math"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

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
	router.Private("GET /bindings/new", showNew)
	router.Private("POST /bindings/new", create)
	router.Private("GET /bindings/{id}", showBinding)
	router.Private("POST /bindings/{id}", saveSelection)
	router.Private("POST /bindings/{id}/pause", setEnabled(false))
	router.Private("POST /bindings/{id}/resume", setEnabled(true))
	router.Private("GET /bindings/{id}/shape", showShape)
	router.Private("POST /bindings/{id}/shape", saveShape)
	router.Private("GET /bindings/{id}/apply", showApply)
	router.Private("POST /bindings/{id}/apply", apply)
	router.Private("GET /bindings/{id}/delete", confirmDelete)
	router.Private("POST /bindings/{id}/delete", remove)
}

func pathOf(binding *v1.Binding) string { return "/bindings/" + binding.GetId() }

func shapePath(binding *v1.Binding, tool string) string {
	return ui.Href(pathOf(binding)+"/shape", "tool", tool)
}

func endpointPath(binding *v1.Binding) string { return section + "/" + binding.GetEndpointId() }

func load(ctx context.Context, r *web.Request) (*v1.Binding, error) {
	return r.API.Bindings.GetBinding(ctx, &v1.GetBindingRequest{Id: r.ID()})
}

// showServerChoice offers the servers that the endpoint lacks. With none, it goes on to add one.
func showServerChoice(ctx context.Context, r *web.Request) error {
	w, err := agentview.Load(ctx, r.API, ui.Guided(ctx))
	if err != nil {
		return err
	}
	if len(w.Unbound) == 0 {
		return r.Redirect(ui.Onward(ctx, "/servers/new/mcp"))
	}
	title := tr.T(ctx, "Choose a server", "选择服务")
	return r.Page(ctx, ui.Page{Title: title, Section: section, Step: 2, Narrow: true, Watch: ui.WatchState}, serverChoicePage(title, w))
}

func showNew(ctx context.Context, r *web.Request) error {
	p, err := loadPicker(ctx, r.API, &v1.Binding{ServerId: r.Query("server"), EndpointId: r.Query("endpoint"), AllTools: true, FirstNewTool: math.MaxInt64})
	if err != nil {
		return err
	}
	defaults := p.server.GetToolDefaults()
	p.binding.Tools, p.binding.Resources, p.binding.Shapes = defaults.GetTools(), defaults.GetResources(), defaults.GetShapes()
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
			return r.Redirect(pathOf(bound.GetBindings()[0]))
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
	}, newPage(p, targets, whyNot))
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

func showBinding(ctx context.Context, r *web.Request) error {
	binding, err := load(ctx, r)
	if err != nil {
		return err
	}
	p, err := loadPicker(ctx, r.API, binding)
	if err != nil {
		return err
	}
	return r.Page(ctx, ui.Page{
		Title: binding.GetServerName(), Section: section, Narrow: true, Watch: ui.WatchState,
		Back: ui.Link{Href: endpointPath(binding), Label: binding.GetEndpointName()},
	}, bindingPage(p))
}

// sender returns the function that sends an edited binding.
func sender(ctx context.Context, r *web.Request, edited *v1.Binding) func(*fieldmaskpb.FieldMask) error {
	return func(mask *fieldmaskpb.FieldMask) error {
		_, err := r.API.Bindings.UpdateBinding(ctx, &v1.UpdateBindingRequest{Binding: edited, UpdateMask: mask})
		return err
	}
}

// saveSelection also serves the Shape buttons, so that leaving for a shape loses no tick.
func saveSelection(ctx context.Context, r *web.Request) error {
	stored, err := load(ctx, r)
	if err != nil {
		return err
	}
	edited := proto.CloneOf(stored)
	if err := readSelection(ctx, r, edited); err != nil {
		return err
	}
	if !r.Form.Bool("shape") {
		return r.Save(ctx, stored, edited, endpointPath(stored), sender(ctx, r, edited))
	}
	changed, err := r.Form.Update(stored, edited, sender(ctx, r, edited))
	switch next := shapePath(stored, r.Form.Exact("shape")); {
	case err != nil:
		return err
	case changed:
		return r.Done(next, tr.T(ctx, "Your choice of tools is saved.", "所选的工具已保存。"))
	default:
		return r.Redirect(next)
	}
}

func setEnabled(enabled bool) web.Handler {
	return func(ctx context.Context, r *web.Request) error {
		binding := &v1.Binding{Id: r.ID(), Enabled: &enabled}
		if err := sender(ctx, r, binding)(web.Mask("enabled")); err != nil {
			return err
		}
		return r.Saved(ctx, r.Next(pathOf(binding)))
	}
}

func confirmDelete(ctx context.Context, r *web.Request) error {
	binding, err := load(ctx, r)
	if err != nil {
		return err
	}
	return r.ConfirmRemoval(ctx, section, ui.Removal{
		Question: tr.T(ctx, "Unbind “%s” from “%s”?", "解除“%s”与“%s”的绑定？", binding.GetServerName(), binding.GetEndpointName()),
		Effects: []string{
			tr.T(ctx, "The agent loses these tools at once. The server and its other bindings stay.", "智能体会立即失去这些工具，服务本身和它的其他绑定不受影响。"),
			tr.T(ctx, "Your choice of tools, with any new names and pinned arguments, is erased. Pausing would keep it.", "已选的工具、改过的名称和固定参数都会清除。想保留的话，可以改为暂停。"),
		},
		Button: tr.T(ctx, "Unbind", "解除绑定"), Cancel: pathOf(binding),
	})
}

func remove(ctx context.Context, r *web.Request) error {
	binding, err := load(ctx, r)
	if err != nil {
		return err
	}
	if _, err := r.API.Bindings.DeleteBinding(ctx, &v1.DeleteBindingRequest{Id: r.ID()}); err != nil {
		return err
	}
	return r.Done(endpointPath(binding), tr.T(ctx, "Unbound.", "已解除绑定。"))
}
