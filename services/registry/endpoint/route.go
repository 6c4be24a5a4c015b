package endpoint

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/toolset"
	"queqiao/services/registry/access"
	"queqiao/services/registry/group"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/server"
	"queqiao/services/registry/server/tools"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

// A Routed is one endpoint as it is served, for the registry's own use.
type Routed struct {
	// Route has no URL, and has its groups' bindings and daily caps after its own.
	Route *clusterv1.Route
	// GroupIDs are the groups that it is in.
	GroupIDs []string
	// Catalogs are those that its bindings name, by server id.
	Catalogs map[string]*clusterv1.Catalog
	// Enabled is false when the endpoint or its tenant is disabled, and it must not be served.
	Enabled bool
}

// Catalog returns a bound server's catalog, or nil.
func (r Routed) Catalog(serverID string) *clusterv1.Catalog { return r.Catalogs[serverID] }

// LoadRoute returns one of a tenant's endpoints. A caller with a read-only key gets no pinned values or variables.
func LoadRoute(ctx context.Context, st *store.Store, tenantID, endpointID string) (Routed, error) {
	rows, err := st.RouteRows(ctx, []string{endpointID})
	if err != nil {
		return Routed{}, err
	}
	if len(rows) == 0 || rows[0].TenantID != tenantID {
		return Routed{}, store.NotFound.New()
	}
	all, err := loadRoutes(ctx, st, rows)
	if err != nil {
		return Routed{}, err
	}
	if access.From(ctx).ReadOnly {
		all[0].hideValues()
	}
	return all[0], nil
}

// loadRoutes returns a Routed for each row. They share one map of catalogs.
func loadRoutes(ctx context.Context, st *store.Store, rows []db.RouteRowsRow) ([]Routed, error) {
	built, err := BuildRoutes(ctx, st, rows)
	if err != nil {
		return nil, err
	}
	byID := map[string]*toolset.Group{}
	for _, row := range rows {
		for _, id := range row.GroupIds {
			byID[id] = nil
		}
	}
	served, err := group.Served(ctx, st, slices.Collect(maps.Keys(byID)))
	if err != nil {
		return nil, err
	}
	for id := range byID {
		byID[id] = toolset.NewGroup(cmp.Or(served[id], &clusterv1.RouteGroup{})) // it may have just been deleted
	}
	for _, route := range built {
		groups := make([]*toolset.Group, len(route.GroupIds))
		for i, id := range route.GroupIds {
			groups[i] = byID[id]
			if limit := served[id].GetDailyCap(); limit != nil {
				route.DailyCaps = append(route.DailyCaps, limit)
			}
		}
		route.MergedGroupIds = route.GroupIds
		route.Bindings, route.GroupRules, route.GroupIds = toolset.Bindings(route, groups...), toolset.GroupRules(route, groups...), nil
	}
	catalogs, err := Catalogs(ctx, st, BoundServers(built))
	all := make([]Routed, len(rows))
	for i, row := range rows {
		all[i] = Routed{Route: built[i], GroupIDs: row.GroupIds, Catalogs: catalogs, Enabled: row.Enabled}
	}
	return all, err
}

// BuildRoutes returns the route of each row, in the same order, without its URL.
func BuildRoutes(ctx context.Context, st *store.Store, rows []db.RouteRowsRow) ([]*clusterv1.Route, error) {
	built := make([]*clusterv1.Route, len(rows))
	byID := make(map[string]*clusterv1.Route, len(rows))
	var caps []*clusterv1.DailyCap
	zones, err := groupZones(ctx, st, rows)
	if err != nil {
		return nil, err
	}
	for i, row := range rows {
		settings, err := resource.Join[v1.Endpoint](st.Box, row.ID, row.ShownSettings, row.SealedSettings)
		if err != nil {
			return nil, err
		}
		built[i] = &clusterv1.Route{
			EndpointId: row.ID, TenantId: row.TenantID, Profile: v1.Profile(row.PeerProfile), Options: settings.GetOptions(),
			GroupIds: row.GroupIds, Trusted: row.Trusted, DialEpoch: row.DialEpoch, CallsPerMinute: row.CallsPerMinute, Values: routeValues(settings, row.AgentID),
		}
		built[i].TimeZone = zoneInForce(st, settings, row.GroupIds, zones)
		if calls := settings.GetOptions().GetDailyCap(); calls > 0 {
			built[i].DailyCaps = []*clusterv1.DailyCap{{Id: row.ID, Calls: calls, TimeZone: built[i].TimeZone}}
		}
		byID[row.ID], caps = built[i], append(caps, built[i].DailyCaps...)
	}
	if err := st.CountUsed(ctx, caps); err != nil {
		return nil, err
	}
	bound, err := st.RouteBindings(ctx, slices.Collect(maps.Keys(byID)))
	if err != nil {
		return nil, fmt.Errorf("load bindings: %w", err)
	}
	for _, row := range bound {
		if route := byID[row.EndpointID]; !row.Enabled || len(row.ShownSettings) == 0 {
			if len(route.GroupIds) > 0 { // it offers nothing, but still takes the place of theirs
				route.Bindings = append(route.Bindings, &v1.Binding{ServerId: row.ServerID, Enabled: new(false)})
			}
			continue
		}
		b, err := resource.Join[v1.Binding](st.Box, row.ID, row.ShownSettings, row.SealedSettings)
		if err != nil {
			return nil, err
		}
		b.ServerId, b.FirstNewTool = row.ServerID, row.FirstNewTool
		if b.Naming, err = store.Decode[v1.Naming](row.Naming); err != nil {
			return nil, err
		}
		byID[row.EndpointID].Bindings = append(byID[row.EndpointID].Bindings, b)
	}
	return built, nil
}

// BoundServers returns the ids of the servers that routes name.
func BoundServers(built []*clusterv1.Route) []string {
	ids := map[string]bool{}
	for _, route := range built {
		for _, binding := range route.GetBindings() {
			ids[binding.GetServerId()] = true
		}
	}
	return slices.Collect(maps.Keys(ids))
}

// Catalogs returns, by id, the catalogs of those servers that can be called now.
func Catalogs(ctx context.Context, st *store.Store, serverIDs []string) (map[string]*clusterv1.Catalog, error) {
	// Rows are read first, so that a catalog that says "discovered" has the tools that were.
	rows, err := st.CatalogRows(ctx, serverIDs)
	if err != nil {
		return nil, fmt.Errorf("load catalogs: %w", err)
	}
	found, err := tools.Bindable(ctx, st, serverIDs...)
	if err != nil {
		return nil, err
	}
	catalogs := make(map[string]*clusterv1.Catalog, len(rows))
	for _, row := range rows {
		catalog := &clusterv1.Catalog{
			ServerId: row.ID, ServerName: row.Name, Pool: row.Pool, Timeout: server.Timeout(row.TimeoutMillis),
			Discovered: row.ToolsRevision > 0, Tools: found[row.ID], Confirm: row.Confirm,
			Builtin: v1.ServerKind(row.Kind) == v1.ServerKind_SERVER_KIND_BUILTIN,
		}
		if row.ShapesCatalog {
			if callable, err := server.ShapeCatalog(ctx, st, catalog); err != nil {
				return nil, err
			} else if !callable {
				continue
			}
		}
		for _, tool := range catalog.GetTools() {
			if tool.GetContested() {
				catalog.ContestedBelow = max(catalog.ContestedBelow, tool.GetNumber()+1)
			}
		}
		encoded, err := store.Encode(catalog)
		if err != nil {
			return nil, fmt.Errorf("encode the catalog of %s: %w", row.ID, err)
		}
		// A digest, unlike a counter, stays true when a backup is restored under running gateways.
		digest := sha256.Sum256(encoded)
		catalog.Revision = int64(binary.BigEndian.Uint64(digest[:]) >> 1)
		catalogs[row.ID] = catalog
	}
	return catalogs, nil
}
