package bindings

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/invoke/result"
	"queqiao/services/api/console/argform"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

func hasPins(binding *v1.Binding) bool {
	return len(binding.GetPin()) > 0 || slices.ContainsFunc(slices.Collect(maps.Values(binding.GetShapes())), func(shape *v1.ToolShape) bool {
		return len(shape.GetPinned()) > 0
	})
}

func showShape(ctx context.Context, r *web.Request, o owner, binding *v1.Binding) error {
	name := r.Query("tool")
	tool, err := r.API.Tool(ctx, binding.GetServerId(), name)
	gone := web.NotFound.Is(err) && binding.GetShapes()[name] != nil
	if gone {
		tool = &v1.Tool{Name: name}
	} else if err != nil {
		return err
	}
	shape := proto.CloneOf(cmp.Or(binding.GetShapes()[name], &v1.ToolShape{}))
	if ticked := r.Query("ticked"); ticked != "" && !binding.GetManaged() {
		shape.Keep = strings.FieldsFunc(ticked, func(r rune) bool { return r == '\n' })
	}
	return r.Page(ctx, ui.Page{
		Title: tool.GetName(), Section: o.section(), Narrow: true, Back: ui.Link{Href: ui.BindingPath(binding), Label: binding.GetServerName()},
	}, shapePage(o, binding, tool, shape, gone))
}

// readShape returns stored as shapePage leaves it. To remove a shape leaves its rules, which have their own page.
func readShape(form *web.Form, stored *v1.ToolShape) *v1.ToolShape {
	if form.Bool("remove") {
		return rulesOnly(stored)
	}
	shape := web.Edited(form, cmp.Or(stored, &v1.ToolShape{}))
	shape.Pinned = map[string]string{}
	for _, pin := range argform.Read(form) {
		shape.Pinned[pin.Key] = string(pin.Value)
	}
	return shape
}

func rulesOnly(shape *v1.ToolShape) *v1.ToolShape { return &v1.ToolShape{Allow: shape.GetAllow()} }

// isShaped reports whether a shape has more than rules.
func isShaped(shape *v1.ToolShape) bool { return proto.Size(shape) > proto.Size(rulesOnly(shape)) }

func saveShape(ctx context.Context, r *web.Request, o owner, stored *v1.Binding) error {
	edited, tool := proto.CloneOf(stored), r.Query("tool")
	if edited.Shapes == nil {
		edited.Shapes = map[string]*v1.ToolShape{}
	}
	edited.Shapes[tool] = readShape(&r.Form, stored.GetShapes()[tool])
	if problem := result.CheckShape(edited.Shapes[tool]); problem != nil { // the API would blame all the shapes
		return problem
	}
	if proto.Size(edited.Shapes[tool]) == 0 {
		delete(edited.Shapes, tool)
	}
	return r.Save(ctx, stored, edited, ui.BindingPath(stored), o.sender(ctx, r, edited))
}
