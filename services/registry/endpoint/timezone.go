package endpoint

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

// TimeZone returns the name of the zone in force for an endpoint, as its route has it.
func TimeZone(ctx context.Context, st *store.Store, endpointID string) (string, error) {
	zones, err := TimeZones(ctx, st, []string{endpointID})
	if err == nil && len(zones) == 0 {
		err = store.NotFound.New()
	}
	return zones[endpointID], err
}

// TimeZones is TimeZone for those of some endpoints that exist, by id.
func TimeZones(ctx context.Context, st *store.Store, endpointIDs []string) (map[string]string, error) {
	rows, err := st.RouteRows(ctx, endpointIDs)
	if err != nil {
		return nil, err
	}
	ofGroups, err := groupZones(ctx, st, rows)
	if err != nil {
		return nil, err
	}
	zones := make(map[string]string, len(rows))
	for _, row := range rows {
		settings, err := store.Decode[v1.Endpoint](row.ShownSettings)
		if err != nil {
			return nil, err
		}
		zones[row.ID] = zoneInForce(st, settings, row.GroupIds, ofGroups)
	}
	return zones, nil
}

// zoneInForce is the endpoint's own zone, or that of its first group that has one, or the service's.
func zoneInForce(st *store.Store, settings *v1.Endpoint, groupIDs []string, groupZones map[string]string) string {
	zone := settings.GetOptions().GetTimeZone()
	for _, id := range groupIDs {
		zone = cmp.Or(zone, groupZones[id])
	}
	return cmp.Or(zone, st.DefaultZone)
}

// groupZones returns, by id, the zones that the groups of some endpoints name.
func groupZones(ctx context.Context, st *store.Store, rows []db.RouteRowsRow) (map[string]string, error) {
	var ids []string
	for _, row := range rows {
		ids = append(ids, row.GroupIds...)
	}
	if len(ids) == 0 {
		return nil, nil
	}
	slices.Sort(ids)
	groups, err := st.GroupsByID(ctx, slices.Compact(ids))
	if err != nil {
		return nil, fmt.Errorf("load groups' time zones: %w", err)
	}
	zones := make(map[string]string, len(groups))
	for _, g := range groups {
		settings, err := store.Decode[v1.Group](g.ShownSettings)
		if err != nil {
			return nil, err
		}
		zones[g.ID] = settings.GetTimeZone()
	}
	return zones, nil
}
