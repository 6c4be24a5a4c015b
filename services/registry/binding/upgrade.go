package binding

import (
	"context"
	"fmt"
	"slices"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/toolset"
	"queqiao/services/registry/server/tools"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

// upgradeBatch endpoints are named at a time, which bounds memory.
const upgradeBatch = 1000

// StoreOldNames completes the migration that began to store names, in the part that SQL cannot do.
// Each tool that an endpoint offers keeps the name that 0.1 worked out for it. Replicas may run it at once.
func StoreOldNames(ctx context.Context, st *store.Store) error {
	tenantIDs, err := st.UnnamedTenants(ctx)
	if err != nil {
		return fmt.Errorf("find tenants whose tools have no stored names: %w", err)
	}
	for _, id := range tenantIDs {
		if err := st.Tx(ctx, func(tx *store.Store) error { return storeOldNames(ctx, tx, id) }); err != nil {
			return fmt.Errorf("store the tool names of tenant %s: %w", id, err)
		}
	}
	return nil
}

// An oldServer is a server with the tools that it offers now: none if it is disabled or withdrawn.
type oldServer struct {
	*toolset.Server
	offers []*v1.Tool
}

func storeOldNames(ctx context.Context, tx *store.Store, tenantID string) error {
	if claimed, err := tx.ClaimUnnamedTenant(ctx, tenantID); claimed == 0 || err != nil {
		return err
	}
	servers, err := loadOldServers(ctx, tx, tenantID)
	if err != nil {
		return err
	}
	endpointIDs, err := tx.EndpointIDs(ctx, tenantID)
	if err != nil {
		return err
	}
	for ids := range slices.Chunk(endpointIDs, upgradeBatch) {
		rows, err := tx.OldBindings(ctx, ids)
		if err != nil {
			return err
		}
		byEndpoint, keys := map[string][]db.OldBindingsRow{}, map[string]string{}
		for _, row := range rows {
			byEndpoint[row.EndpointID] = append(byEndpoint[row.EndpointID], row)
			keys[row.EndpointID] += fmt.Sprintf("%s %t %x;", row.ServerID, row.Enabled, row.ShownSettings)
		}
		var changed namings
		alike := map[string][]naming{}
		for id, rows := range byEndpoint {
			if alike[keys[id]] == nil {
				if alike[keys[id]], err = oldNamings(servers, rows); err != nil {
					return err
				}
			}
			for i, given := range alike[keys[id]] {
				if len(given.encoded) > 0 || given.otherNames {
					changed.add(rows[i].ID, given)
				}
			}
		}
		if err := changed.write(ctx, tx); err != nil {
			return err
		}
	}
	return nil
}

// loadOldServers also stores the plain names of their tools.
func loadOldServers(ctx context.Context, tx *store.Store, tenantID string) (map[string]oldServer, error) {
	ids, err := tx.ServerIDs(ctx, tenantID)
	if err != nil {
		return nil, err
	}
	known, err := tools.Known(ctx, tx, ids...)
	if err != nil {
		return nil, err
	}
	listed, err := tools.OfServers(ctx, tx, ids)
	if err != nil {
		return nil, err
	}
	live, err := tx.LiveServerIDs(ctx, ids)
	if err != nil {
		return nil, err
	}
	servers := map[string]oldServer{}
	for id, server := range known {
		plain := make([]string, len(server.Tools))
		for i, tool := range server.Tools {
			plain[i] = toolset.PlainName(tool.Name)
			server.Tools[i].PlainName = plain[i]
		}
		if err := tx.SetPlainNames(ctx, id, plain); err != nil {
			return nil, err
		}
		servers[id] = oldServer{Server: server}
	}
	for _, id := range live {
		servers[id] = oldServer{known[id], listed[id]}
	}
	return servers, nil
}

// oldNamings names an endpoint's bindings, which come oldest first. Tools that are offered now
// go first, in the order that 0.1 followed. A rename that collides gets another name, as it did then.
func oldNamings(servers map[string]oldServer, rows []db.OldBindingsRow) ([]naming, error) {
	inUse := toolset.Names{}
	whole, offering := make([]*v1.Binding, len(rows)), make([]*v1.Binding, len(rows))
	for i, row := range rows {
		binding, err := decode(row.ServerID, row.Enabled, row.ShownSettings, nil)
		if err != nil {
			return nil, err
		}
		server := servers[row.ServerID]
		whole[i], offering[i] = binding, &v1.Binding{Enabled: binding.Enabled, Shapes: binding.GetShapes()}
		for _, place := range toolset.OfferedIndexes(binding, server.offers) {
			offering[i].Tools = append(offering[i].Tools, server.offers[place].GetName())
		}
		offering[i].Naming, _ = inUse.Give(server.Server, nil, offering[i])
		inUse.Add(server.Server, offering[i])
	}
	given := make([]naming, len(rows))
	for i, row := range rows {
		whole[i].Naming, _ = inUse.Give(servers[row.ServerID].Server, offering[i], whole[i])
		given[i] = namingOf(whole[i])
		inUse.Add(servers[row.ServerID].Server, whole[i])
	}
	return given, nil
}
