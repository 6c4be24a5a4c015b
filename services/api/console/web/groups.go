package web

import (
	"context"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/api/console/ui"
)

// AllGroups returns the user's groups by name: all of them, without bindings or counts, or with serverID
// those that bind that server, whole.
func (a *API) AllGroups(ctx context.Context, serverID string) ([]*v1.Group, error) {
	list, err := a.Groups.ListGroups(ctx, &v1.ListGroupsRequest{ServerId: serverID, Brief: serverID == "", OrderBy: "name", PageSize: fullPage}) // a tenant has no more
	return list.GetGroups(), err
}

// GroupNamed returns the group that an endpoint or an address names, without its status.
func (a *API) GroupNamed(ctx context.Context, name string) (*v1.Group, error) {
	list, err := a.Groups.ListGroups(ctx, &v1.ListGroupsRequest{Name: name, WithoutStatus: true})
	if err != nil {
		return nil, err
	}
	for _, group := range list.GetGroups() {
		if group.GetName() == name {
			return group, nil
		}
	}
	return nil, NotFound.New()
}

// MemberOptions returns the endpoints of a group that match search, and all that its stage has chosen.
func (a *API) MemberOptions(ctx context.Context, group *v1.Group, search string) ([]ui.Option, error) {
	list, err := a.Endpoints.ListEndpoints(ctx, &v1.ListEndpointsRequest{Group: group.GetName(), Search: search, OrderBy: "name", PageSize: maxOptions})
	if err != nil {
		return nil, err
	}
	members := list.GetEndpoints()
	for _, id := range group.GetStage().GetEndpointIds() {
		if slices.ContainsFunc(members, func(member *v1.Endpoint) bool { return member.GetId() == id }) {
			continue
		}
		chosen, err := a.Endpoints.GetEndpoint(ctx, &v1.GetEndpointRequest{Id: id})
		if err == nil {
			members = append(members, chosen)
		} else if status.Code(err) != codes.NotFound {
			return nil, err
		}
	}
	return options(ctx, members, false, "", nil)
}

// Stage returns what ui.StageFields posted.
func (f *Form) Stage() *v1.Stage {
	return &v1.Stage{Percent: f.Number("stage.percent"), EndpointIds: slices.Sorted(slices.Values(f.List("stage.endpoint_ids")))}
}
