package endpoint

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/toolset"
	"queqiao/pkg/variable"
	"queqiao/pkg/xiaozhi"
	"queqiao/services/registry/access"
	"queqiao/services/registry/secret"
	"queqiao/services/registry/store"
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

// discoveryWait bounds how long a saved edit's answer waits for a server.
const discoveryWait = 5 * time.Second

// discoverWithValues lists the tools of an endpoint's servers that have none and use a value in given, so that
// they can be called once the edit is answered. If that fails, the server's status says why and it is tried again.
func (s *Service) discoverWithValues(ctx context.Context, endpointID string, given *v1.Endpoint) {
	values := variable.Of(&v1.Endpoint{Vars: given.GetVars(), Secrets: given.GetSecrets()})
	if len(values) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, discoveryWait)
	defer cancel()
	tenantID := access.From(ctx).TenantID
	routed, err := LoadRoute(ctx, s.Store, tenantID, endpointID)
	if err != nil {
		return
	}
	var syncing sync.WaitGroup
	defer syncing.Wait()
	for id, catalog := range routed.Catalogs {
		if len(catalog.GetTools()) == 0 && slices.ContainsFunc(catalog.GetNeeds(), func(name string) bool { return values[name] != "" }) {
			syncing.Go(func() { _ = s.Discovery.Sync(ctx, tenantID, id) })
		}
	}
}

// maxOutletsChecked bounds the work of one overview.
const maxOutletsChecked = 500

// LackingOutlets returns up to most of a tenant's outlet-only endpoints that a missing value keeps tools from,
// with that as their cause. No gateway serves them, so none reports it.
func LackingOutlets(ctx context.Context, st *store.Store, tenantID string, most int) (lacking []*v1.Endpoint, err error) {
	ids, err := st.BoundOutletIDs(ctx, tenantID, maxOutletsChecked)
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	rows, err := st.RouteRows(ctx, ids)
	if err != nil {
		return nil, err
	}
	all, err := loadRoutes(ctx, st, rows)
	if secret.IsUnreadable(err) { // the rest of the overview must still be shown
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var sets toolset.Cache
	lacks := map[string]*toolset.Set{}
	for _, routed := range all {
		if set := sets.Get(routed.Route, routed.Catalog); set.Lack() != nil && len(lacks) < most {
			lacks[routed.Route.GetEndpointId()] = set
		}
	}
	views, err := st.EndpointViews(ctx, tenantID, slices.Collect(maps.Keys(lacks)))
	if err != nil {
		return nil, err
	}
	lacking, err = Show(ctx, st, views)
	for _, e := range lacking {
		set := lacks[e.GetId()]
		e.Status.Cause, e.Status.ToolCount = set.Lack(), int32(set.Len())
	}
	return lacking, err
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
