package binding

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/toolset"
	"queqiao/services/registry/server/tools"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

// Names are given with the tenant's row locked, so that two writers never give the same one.
// That lock comes after any on a server, and before any on a binding.

// A naming is what a binding's row holds about its names.
type naming struct {
	encoded    []byte
	otherNames bool
}

// A change is what happens to the bindings whose names are planned.
type change struct {
	// next is their new settings. With nil, each keeps its own.
	next *v1.Binding
	// everyRival is for when they have renames other than those of next.
	everyRival bool
	// restored bindings have held no names for a while.
	restored bool
}

// give names the tools of a binding, which is nil if it is new.
func (c change) give(inUse toolset.Names, server *toolset.Server, was *v1.Binding) (_ naming, clash error) {
	next := proto.CloneOf(cmp.Or(c.next, was))
	if c.restored {
		next.Naming = inUse.GiveBack(server, was)
	} else {
		next.Naming, clash = inUse.Give(server, was, next)
	}
	return namingOf(next), clash
}

func namingOf(b *v1.Binding) naming {
	encoded, _ := store.Encode(b.GetNaming()) // fails only on invalid UTF-8, and a prefix is ASCII
	return naming{encoded, toolset.HasOtherNames(b)}
}

// decode returns a binding, without the values of its pins, from its row's columns.
func decode(serverID string, enabled bool, shown, encodedNaming []byte) (*v1.Binding, error) {
	binding, err := store.Decode[v1.Binding](shown)
	if err != nil {
		return nil, err
	}
	binding = cmp.Or(binding, &v1.Binding{})
	binding.ServerId, binding.Enabled = serverID, &enabled
	binding.Naming, err = store.Decode[v1.Naming](encodedNaming)
	return binding, err
}

// plan returns, by endpoint, the naming of a server's binding after a change.
// Endpoints whose bindings are alike are worked out once.
func plan(ctx context.Context, tx *store.Store, server *toolset.Server, endpointIDs []string, c change) (map[string]naming, error) {
	candidates := server.Candidates(slices.Collect(maps.Values(toolset.Renames(c.next))))
	rows, err := tx.RivalBindings(ctx, db.RivalBindingsParams{
		ServerID: server.ID, EndpointIds: endpointIDs, Candidates: candidates, EveryServer: c.everyRival,
	})
	if err != nil {
		return nil, fmt.Errorf("load the names in use: %w", err)
	}
	bound, onEndpoint := make([]*v1.Binding, len(rows)), map[string][]int{}
	var rivalIDs []string
	for i, row := range rows {
		if bound[i], err = decode(row.ServerID, row.Enabled, row.ShownSettings, row.Naming); err != nil {
			return nil, err
		}
		for _, id := range row.EndpointIds {
			onEndpoint[id] = append(onEndpoint[id], i)
		}
		if row.ServerID != server.ID {
			rivalIDs = append(rivalIDs, row.ServerID)
		}
	}
	rivals, err := tools.Known(ctx, tx, withoutRepeats(rivalIDs)...)
	if err != nil {
		return nil, err
	}
	planned, alike := make(map[string]naming, len(endpointIDs)), map[string]naming{}
	for _, id := range endpointIDs {
		var key []byte
		for _, i := range onEndpoint[id] {
			key = binary.AppendUvarint(key, uint64(i))
		}
		if _, done := alike[string(key)]; !done {
			var was *v1.Binding
			inUse := toolset.Names{}
			for _, i := range onEndpoint[id] {
				if rows[i].ServerID == server.ID {
					was = bound[i]
				} else if rival := rivals[rows[i].ServerID]; rival != nil { // else it has just been deleted
					inUse.Add(rival, bound[i])
				}
			}
			if was == nil && c.next == nil { // likewise
				continue
			}
			if alike[string(key)], err = c.give(inUse, server, was); err != nil {
				return nil, err
			}
		}
		planned[id] = alike[string(key)]
	}
	return planned, nil
}

func knownServer(ctx context.Context, tx *store.Store, tenantID, serverID string) (*toolset.Server, error) {
	if _, err := tx.LockTenant(ctx, tenantID); err != nil {
		return nil, err
	}
	known, err := tools.Known(ctx, tx, serverID)
	if err == nil && known[serverID] == nil {
		err = store.NotFound.New().On("server_id")
	}
	return known[serverID], err
}

// NameNewTools names the tools that a discovery has just added or brought back. As a rule nothing
// is written, since a new tool has its plain name in every binding that takes it. If that name
// may be in use, the tool is marked as contested, and gateways offer it only through a binding
// that has been named since. So it does not matter whether a catalog or a route reaches them first.
func NameNewTools(ctx context.Context, tx *store.Store, tenantID, serverID string, gained tools.Gained) error {
	if gained == (tools.Gained{}) {
		return nil
	}
	server, err := knownServer(ctx, tx, tenantID, serverID)
	if err != nil {
		return err
	}
	contested := false
	if gained.New > 0 {
		added := server.Tools[len(server.Tools)-gained.New:]
		if contested, err = mayBeInUse(ctx, tx, tenantID, server, added); err != nil {
			return err
		}
		if contested {
			for i := range added {
				added[i].Contested = true
			}
			if err := tx.ContestTools(ctx, serverID, added[0].Number); err != nil {
				return err
			}
		}
	}
	if !contested && !gained.Returned {
		return nil
	}
	// A binding with no naming holds the plain names of all that it takes, also of tools that were away.
	rows, err := tx.ServerNamings(ctx, serverID, contested)
	if err != nil {
		return err
	}
	if err := nameAgain(ctx, tx, server, rows, false); err != nil {
		return err
	}
	return nameAgainInGroups(ctx, tx, tenantID, server, contested)
}

// nameAgain plans the names of bindings whose settings stay, and stores those that differ.
func nameAgain(ctx context.Context, tx *store.Store, server *toolset.Server, rows []db.ServerNamingsRow, restored bool) error {
	if len(rows) == 0 {
		return nil
	}
	endpointIDs := make([]string, len(rows))
	for i, row := range rows {
		endpointIDs[i] = row.EndpointID
	}
	renamed := slices.ContainsFunc(rows, func(row db.ServerNamingsRow) bool { return row.OtherNames })
	planned, err := plan(ctx, tx, server, endpointIDs, change{everyRival: renamed, restored: restored})
	if err != nil {
		return err
	}
	var changed namings
	for _, row := range rows {
		if next, found := planned[row.EndpointID]; found && !bytes.Equal(next.encoded, row.Naming) {
			changed.add(row.ID, next)
		}
	}
	return changed.write(ctx, tx)
}

// mayBeInUse looks at the whole tenant, not only at the server's endpoints, because
// a gateway may still hold a route from before the latest edits.
func mayBeInUse(ctx context.Context, tx *store.Store, tenantID string, server *toolset.Server, added []toolset.KnownTool) (bool, error) {
	names, distinct := server.NewNames(added[0].Number)
	if !distinct {
		return true, nil
	}
	if shared, err := tx.PlainNameIsShared(ctx, tenantID, server.ID, slices.Collect(maps.Keys(names))); shared || err != nil {
		return shared, err
	}
	rows, err := tx.BindingsWithOtherNames(ctx, tenantID)
	if err != nil {
		return false, err
	}
	serverIDs := make([]string, len(rows))
	for i, row := range rows {
		serverIDs[i] = row.ServerID
	}
	known, err := tools.Known(ctx, tx, withoutRepeats(serverIDs)...)
	if err != nil {
		return false, err
	}
	isNew := map[string]bool{}
	for _, tool := range added {
		isNew[tool.Name] = true
	}
	for _, row := range rows {
		binding, err := decode(row.ServerID, row.Enabled, row.ShownSettings, row.Naming)
		if err != nil {
			return false, err
		}
		for name, tool := range cmp.Or(known[row.ServerID], &toolset.Server{}).Held(binding) {
			ofNewTool := row.ServerID == server.ID && isNew[tool]
			// A new tool's rename is looked at too, since 0.1 stored renames that collide.
			if ofNewTool && binding.GetShapes()[tool].GetName() != "" || !ofNewTool && names[name] {
				return true, nil
			}
		}
	}
	return false, nil
}

// namings gathers the rows of one write.
type namings struct {
	ids        []string
	encoded    [][]byte
	otherNames []bool
}

func (n *namings) add(bindingID string, given naming) {
	n.ids, n.encoded, n.otherNames = append(n.ids, bindingID), append(n.encoded, given.encoded), append(n.otherNames, given.otherNames)
}

func (n *namings) write(ctx context.Context, tx *store.Store) error {
	if len(n.ids) == 0 {
		return nil
	}
	return tx.SetNamings(ctx, n.ids, n.encoded, n.otherNames)
}
