package endpoint

import (
	"context"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/variable"
	"queqiao/pkg/xiaozhi"
	"queqiao/services/registry/access"
)

// cleanValues drops empty values, as a spreadsheet's empty cells give, and the spaces around a variable.
func cleanValues(endpoint *v1.Endpoint) {
	for name, value := range endpoint.GetVars() {
		endpoint.Vars[name] = strings.TrimSpace(value)
	}
	for _, values := range []map[string]string{endpoint.GetVars(), endpoint.GetSecrets()} {
		maps.DeleteFunc(values, func(_, value string) bool { return value == "" })
	}
}

// memberValues returns an endpoint's `member_values` after a write. stored is nil for a new endpoint.
// A value is a member's from when one changes it until an admin does, or gives it again.
func memberValues(stored *v1.Endpoint, next Settings, byMember bool) (names []string) {
	if !byMember && len(stored.GetMemberValues()) == 0 {
		return nil
	}
	before, after := chosenValues(stored), chosenValues(next.endpoint)
	for name, value := range after {
		unchanged := before[name] == value
		stays := unchanged && slices.Contains(stored.GetMemberValues(), name) && !slices.Contains(next.vouched, name)
		if stays || byMember && !unchanged {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// chosenValues returns the values that follow from an endpoint's settings.
func chosenValues(settings *v1.Endpoint) map[string]string {
	address, _ := xiaozhi.Parse(settings.GetUrl(), settings.GetProfile()) // with no URL there is no agent
	return variable.Of(&v1.Endpoint{
		Name: settings.GetName(), Vars: settings.GetVars(), Secrets: settings.GetSecrets(), Peer: &v1.EndpointPeer{AgentId: address.AgentID},
	})
}

// vouchedValues returns the member's values that an admin's update names one by one in its mask.
// Sending back a whole endpoint vouches for none.
func vouchedValues(ctx context.Context, stored *v1.Endpoint, req *v1.UpdateEndpointRequest) (names []string) {
	if access.From(ctx).PublicOnly {
		return nil
	}
	given := chosenValues(req.GetEndpoint())
	for _, path := range req.GetUpdateMask().GetPaths() {
		name := "endpoint." + path
		if path == "url" {
			name = variable.AgentID
		}
		if given[name] != "" && slices.Contains(stored.GetMemberValues(), name) {
			names = append(names, name)
		}
	}
	return names
}

// routeValues returns what a gateway may know of an endpoint's values.
func routeValues(settings *v1.Endpoint, agentID string) *clusterv1.EndpointValues {
	return &clusterv1.EndpointValues{
		Name: settings.GetName(), AgentId: agentID, Vars: settings.GetVars(),
		SecretNames: slices.Sorted(maps.Keys(settings.GetSecrets())), MemberValues: settings.GetMemberValues(),
	}
}

// hideValues leaves of a route's variables and pins only what decides which tools are offered. That is for a
// caller with a read-only key, who can call nothing. Bindings and catalogs may be shared, so they are copied.
func (r *Routed) hideValues() {
	for name := range r.Route.GetValues().GetVars() {
		r.Route.Values.Vars[name] = "hidden"
	}
	for i, binding := range r.Route.GetBindings() {
		binding = proto.CloneOf(binding)
		r.Route.Bindings[i] = binding
		hidePins(binding.GetPin())
		for _, shape := range binding.GetShapes() {
			hidePins(shape.GetPinned())
		}
	}
	for _, catalog := range r.Catalogs {
		hidePins(catalog.GetPin())
		hidePins(catalog.GetPublisherPin())
	}
}

// hidePins keeps only the forms in each pin.
func hidePins(pinned map[string]string) {
	for argument, value := range pinned {
		pinned[argument] = ""
		for _, name := range variable.NeedsOf(value) {
			pinned[argument] += "${" + name + "}"
		}
	}
}
