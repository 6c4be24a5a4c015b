// Package tryit has the page that calls a tool by the path that an agent's call takes.
// It is also the last step of the guided flow.
package tryit

import (
	"cmp"
	"context"
	"slices"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/api/console/agentview"
	"queqiao/services/api/console/argform"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

// Mount adds the package's pages to router.
func Mount(router *web.Router) {
	router.Private("GET /try", show)
	router.Private("POST /try", call)
	router.Private("POST /try/keep", keepTicked)
}

func show(ctx context.Context, r *web.Request) error {
	if r.Query("endpoint") != "" {
		return showForEndpoint(ctx, r)
	}
	server, err := r.API.Servers.GetServer(ctx, &v1.GetServerRequest{Id: r.Query("server")})
	if err != nil {
		return err
	}
	tool, err := r.API.Tool(ctx, server.GetId(), r.Query("tool"))
	if err != nil {
		return err
	}
	return r.Page(ctx, ui.Page{
		Title: tool.GetName(), Section: "/servers", Narrow: true,
		Back: ui.Link{Href: "/servers/" + server.GetId(), Label: server.GetName()},
	}, serverPage(server, tool))
}

func showForEndpoint(ctx context.Context, r *web.Request) error {
	w, err := agentview.Load(ctx, r.API, r.Query("endpoint"))
	if err != nil {
		return err
	}
	return r.Page(ctx, ui.Page{
		Title: tr.T(ctx, "Try it", "试一试"), Section: "/endpoints", Step: 4, Narrow: true, Watch: ui.WatchState,
		Back: ui.Link{Href: "/endpoints/" + w.Endpoint.GetId() + "/tools", Label: w.Endpoint.GetName()},
	}, endpointPage(w, chosenTool(w.Preview.GetTools(), r.Query("tool"), r.Query("from"))))
}

// chosenTool returns the named tool, or else the first from the given server, or from any. It may be nil.
func chosenTool(tools []*v1.OfferedTool, name, serverID string) *v1.OfferedTool {
	first := func(matches func(*v1.OfferedTool) bool) *v1.OfferedTool {
		if i := slices.IndexFunc(tools, matches); i >= 0 {
			return tools[i]
		}
		return nil
	}
	return cmp.Or(
		first(func(t *v1.OfferedTool) bool {
			return t.GetServerId() == serverID && t.GetServerTool() == name && name != ""
		}),
		first(func(t *v1.OfferedTool) bool { return t.GetName() == name }),
		first(func(t *v1.OfferedTool) bool { return serverID != "" && t.GetServerId() == serverID }),
		first(func(t *v1.OfferedTool) bool { return t.GetServerId() != "" }),
	)
}

func call(ctx context.Context, r *web.Request) error {
	arguments := r.Form.Text("arguments_json")
	if arguments == "" {
		arguments = string(argform.Read(&r.Form).Encode())
	}
	if err := r.Form.Err(); err != nil {
		return err
	}
	called, err := r.API.Servers.CallTool(ctx, &v1.CallToolRequest{
		ServerId: r.Query("server"), EndpointId: r.Query("endpoint"), Tool: r.Form.Exact("tool"), ArgumentsJson: arguments,
	})
	if err != nil {
		return err
	}
	return r.Show(ctx, result(called, fieldChoiceFor(ctx, r, called)))
}
