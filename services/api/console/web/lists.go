package web

import (
	"context"
	"slices"

	"google.golang.org/grpc"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
)

const (
	// fullPage is the most that the registry lists at once.
	fullPage = 1000
	// maxOptions is as long as a drop-down can usefully be. Anything else is reached from its own page.
	maxOptions = 200
)

// AllServers returns every server of the user, by name.
func (a *API) AllServers(ctx context.Context) ([]*v1.Server, error) {
	return everyPage(func(token string) ([]*v1.Server, string, error) {
		list, err := a.Servers.ListServers(ctx, &v1.ListServersRequest{OrderBy: "name", PageSize: fullPage, PageToken: token})
		return list.GetServers(), list.GetNextPageToken(), err
	})
}

// AllBindings returns every binding of an endpoint.
func (a *API) AllBindings(ctx context.Context, endpointID string) ([]*v1.Binding, error) {
	return everyPage(func(token string) ([]*v1.Binding, string, error) {
		list, err := a.Bindings.ListBindings(ctx, &v1.ListBindingsRequest{EndpointId: endpointID, PageSize: fullPage, PageToken: token})
		return list.GetBindings(), list.GetNextPageToken(), err
	})
}

// AllTenants returns every tenant of the user.
func (a *API) AllTenants(ctx context.Context) ([]*v1.Tenant, error) {
	return everyPage(func(token string) ([]*v1.Tenant, string, error) {
		list, err := a.Tenants.ListTenants(ctx, &v1.ListTenantsRequest{PageSize: fullPage, PageToken: token})
		return list.GetTenants(), list.GetNextPageToken(), err
	})
}

// TenantInvitations returns every pending invitation to join the tenant.
func (a *API) TenantInvitations(ctx context.Context) ([]*v1.Invitation, error) {
	return everyInvitation(ctx, a.Tenants.ListInvitations)
}

// UserInvitations returns every pending invitation that admins have made.
func (a *API) UserInvitations(ctx context.Context) ([]*v1.Invitation, error) {
	return everyInvitation(ctx, a.Users.ListUserInvitations)
}

type invitationLister func(context.Context, *v1.ListInvitationsRequest, ...grpc.CallOption) (*v1.ListInvitationsResponse, error)

func everyInvitation(ctx context.Context, list invitationLister) ([]*v1.Invitation, error) {
	return everyPage(func(token string) ([]*v1.Invitation, string, error) {
		page, err := list(ctx, &v1.ListInvitationsRequest{PageSize: fullPage, PageToken: token})
		return page.GetInvitations(), page.GetNextPageToken(), err
	})
}

func everyPage[T any](list func(token string) (items []T, next string, err error)) ([]T, error) {
	var all []T
	for token := ""; ; {
		items, next, err := list(token)
		if all, token = append(all, items...), next; err != nil || next == "" {
			return all, err
		}
	}
}

// EndpointOptions returns the choices for a drop-down of endpoints, with chosen among them unless empty.
func (a *API) EndpointOptions(ctx context.Context, chosen string) ([]ui.Option, error) {
	list, err := a.Endpoints.ListEndpoints(ctx, &v1.ListEndpointsRequest{OrderBy: "name", PageSize: maxOptions})
	if err != nil {
		return nil, err
	}
	return options(ctx, list.GetEndpoints(), list.GetNextPageToken() != "", chosen, func() (*v1.Endpoint, error) {
		return a.Endpoints.GetEndpoint(ctx, &v1.GetEndpointRequest{Id: chosen})
	})
}

// ServerOptions is EndpointOptions for servers.
func (a *API) ServerOptions(ctx context.Context, chosen string) ([]ui.Option, error) {
	list, err := a.Servers.ListServers(ctx, &v1.ListServersRequest{OrderBy: "name", PageSize: maxOptions})
	if err != nil {
		return nil, err
	}
	return options(ctx, list.GetServers(), list.GetNextPageToken() != "", chosen, func() (*v1.Server, error) {
		return a.Servers.GetServer(ctx, &v1.GetServerRequest{Id: chosen})
	})
}

type named interface {
	GetId() string
	GetName() string
}

func options[T named](ctx context.Context, items []T, more bool, chosen string, getChosen func() (T, error)) ([]ui.Option, error) {
	if chosen != "" && !slices.ContainsFunc(items, func(item T) bool { return item.GetId() == chosen }) {
		item, err := getChosen()
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	choices := make([]ui.Option, len(items))
	for i, item := range items {
		choices[i] = ui.Option{Value: item.GetId(), Label: item.GetName()}
	}
	if more {
		choices = append(choices, ui.Option{Value: ui.NoteOption, Label: tr.T(ctx,
			"Only the first %d are listed. Reach the others from their own pages.", "只列出了前 %d 个，其余的请从各自的页面进入。", maxOptions)})
	}
	return choices, nil
}

// Tool returns the named tool of a server.
func (a *API) Tool(ctx context.Context, serverID, name string) (*v1.Tool, error) {
	list, err := a.Servers.ListTools(ctx, &v1.ListToolsRequest{ServerId: serverID, Search: name, OmitAdvice: true})
	if err != nil {
		return nil, err
	}
	for _, tool := range list.GetTools() {
		if tool.GetName() == name {
			return tool, nil
		}
	}
	return nil, NotFound.New()
}
