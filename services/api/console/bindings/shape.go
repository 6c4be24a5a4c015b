package bindings

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/api/console/argform"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

func hasPins(binding *v1.Binding) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(binding.GetShapes())), func(shape *v1.ToolShape) bool {
		return len(shape.GetPinned()) > 0
	})
}

func showShape(ctx context.Context, r *web.Request) error {
	binding, err := load(ctx, r)
	if err != nil {
		return err
	}
	name := r.Query("tool")
	tool, err := r.API.Tool(ctx, binding.GetServerId(), name)
	gone := web.NotFound.Is(err) && binding.GetShapes()[name] != nil
	if gone {
		tool = &v1.Tool{Name: name}
	} else if err != nil {
		return err
	}
	return r.Page(ctx, ui.Page{
		Title: tool.GetName(), Section: section, Narrow: true, Back: ui.Link{Href: pathOf(binding), Label: binding.GetServerName()},
	}, shapePage(binding, tool, cmp.Or(binding.GetShapes()[name], &v1.ToolShape{}), gone))
}

// readShape returns what shapePage posted, or nil if the shape is to be removed.
func readShape(form *web.Form) *v1.ToolShape {
	if form.Bool("remove") {
		return nil
	}
	shape := &v1.ToolShape{
		Name: form.Text("name"), Description: form.Text("description"), Pinned: map[string]string{},
		Confirm: form.Confirm(), Favorite: form.Bool("favorite"),
	}
	for _, pin := range argform.Read(form) {
		shape.Pinned[pin.Key] = string(pin.Value)
	}
	return shape
}

func saveShape(ctx context.Context, r *web.Request) error {
	form := &r.Form
	shape := readShape(form)
	binding, err := load(ctx, r)
	if err != nil {
		return err
	}
	shapes := map[string]*v1.ToolShape{}
	maps.Copy(shapes, binding.GetShapes())
	if shapes[r.Query("tool")] = shape; proto.Size(shape) == 0 {
		delete(shapes, r.Query("tool"))
	}
	binding.Shapes, binding.Version = shapes, form.Version()
	if err := form.Err(); err != nil {
		return err
	}
	if _, err := update(ctx, r, binding, "shapes"); err != nil {
		return err
	}
	return r.Saved(ctx, pathOf(binding))
}
