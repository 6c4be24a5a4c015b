package bindings

import (
	"context"
	"slices"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/api/console/agentview"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

// builtinAmong returns the first enabled built-in server that can be bound to an endpoint here, or nil.
func builtinAmong(sources []agentview.Source, endpoint *v1.Endpoint) *v1.Server {
	at := slices.IndexFunc(sources, func(source agentview.Source) bool {
		return ui.IsBuiltin(source.Server) && source.Server.GetEnabled() && (source.Binding != nil || !fileBinds(endpoint, source.Server))
	})
	if at < 0 {
		return nil
	}
	return sources[at].Server
}

// useBuiltin is the guided flow's second and third steps in one. It adds and binds only what is lacking.
func useBuiltin(ctx context.Context, r *web.Request) error {
	w, err := agentview.Load(ctx, r.API, ui.Guided(ctx))
	if err != nil {
		return err
	}
	server := builtinAmong(w.Bound, w.Endpoint)
	if server == nil {
		if server = builtinAmong(w.Unbound, w.Endpoint); server == nil {
			if server, err = r.API.Servers.CreateServer(ctx, &v1.CreateServerRequest{Server: ui.NewBuiltin(ctx)}); err != nil {
				return err
			}
		}
		binding := &v1.Binding{EndpointId: w.Endpoint.GetId(), ServerId: server.GetId(), AllTools: true}
		if _, err := r.API.Bindings.CreateBinding(ctx, &v1.CreateBindingRequest{Binding: binding}); err != nil {
			return err
		}
	}
	return r.Redirect(ui.Onward(ctx, "/try", "endpoint", w.Endpoint.GetId(), "from", server.GetId()))
}
