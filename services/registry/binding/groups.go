package binding

import (
	"bytes"
	"cmp"
	"context"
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

// A Revision names one revision of a group.
type Revision struct {
	TenantID, GroupID, GroupName string
	Number                       int64
}

// Proto returns a copy of the settings.
func (s Settings) Proto() *v1.Binding { return s.decode() }

// AdmitToGroup returns a binding that a request gives to a group, as it is to be stored. was is nil for a new one.
func AdmitToGroup(ctx context.Context, tx *store.Store, tenantID, serverID string, was, given *v1.Binding) (*v1.Binding, error) {
	next := proto.CloneOf(given)
	next.ServerId = serverID
	if err := checkAgainstTools(ctx, tx, serverID, was, next); err != nil || was != nil {
		return next, err
	}
	return withDefaultShapes(ctx, tx, tenantID, next)
}

// WriteRevision stores the bindings of a new revision, by server id. Their tools keep the names that they have in
// the revision from. If that one is being restored, a tool whose name has been taken since gets another.
// The tenant must be locked.
func WriteRevision(ctx context.Context, tx *store.Store, r Revision, bindings map[string]Settings, from int64, restored bool) error {
	serverIDs := slices.Sorted(maps.Keys(bindings))
	namer, was, err := newGroupNamer(ctx, tx, r, from, serverIDs)
	if err != nil {
		return err
	}
	var rows []db.AddGroupBindingsParams
	for _, serverID := range serverIDs {
		settings, server := bindings[serverID], namer.servers[serverID]
		if server == nil {
			return store.NotFound.New().On("bindings")
		}
		old, kept := was[serverID]
		given := naming{old.Naming, old.OtherNames}
		if !kept || restored || old.Enabled != settings.enabled || string(old.ShownSettings) != settings.shown {
			next, err := decode(serverID, settings.enabled, []byte(settings.shown), old.Naming)
			if err != nil {
				return err
			}
			if given, err = namer.give(ctx, server, change{next: next, restored: restored}); err != nil {
				return err
			}
		}
		if known := len(server.Tools); !kept && known > 0 {
			old.FirstNewTool = server.Tools[known-1].Number + 1
		}
		id := store.NewID()
		rows = append(rows, db.AddGroupBindingsParams{
			ID: id, GroupID: r.GroupID, Revision: r.Number, ServerID: serverID,
			Enabled: settings.enabled, ShownSettings: []byte(settings.shown), SealedSettings: settings.seal(tx, id),
			Naming: given.encoded, OtherNames: given.otherNames, FirstNewTool: old.FirstNewTool,
		})
	}
	_, err = tx.AddGroupBindings(ctx, rows)
	return err
}

// A groupNamer gives names within one revision. They also differ from those of every
// binding that one of the group's endpoints has from elsewhere.
type groupNamer struct {
	tx       *store.Store
	revision Revision
	servers  map[string]*toolset.Server
	named    map[string]*v1.Binding // by server id
}

// newGroupNamer starts from the bindings that the revision from has to some servers, or with nil to any. It returns their rows.
func newGroupNamer(ctx context.Context, tx *store.Store, r Revision, from int64, serverIDs []string) (*groupNamer, map[string]db.GroupBinding, error) {
	rows, err := tx.GroupBindings(ctx, r.GroupID, from)
	if err != nil {
		return nil, nil, fmt.Errorf("load a group's bindings: %w", err)
	}
	n, byServer := &groupNamer{tx: tx, revision: r, named: map[string]*v1.Binding{}}, map[string]db.GroupBinding{}
	for _, row := range rows {
		if b := row.GroupBinding; serverIDs == nil || slices.Contains(serverIDs, b.ServerID) {
			byServer[b.ServerID] = b
			if n.named[b.ServerID], err = decode(b.ServerID, b.Enabled, b.ShownSettings, b.Naming); err != nil {
				return nil, nil, err
			}
		}
	}
	n.servers, err = tools.Known(ctx, tx, withoutRepeats(slices.AppendSeq(slices.Clone(serverIDs), maps.Keys(byServer)))...)
	return n, byServer, err
}

func (n *groupNamer) give(ctx context.Context, server *toolset.Server, c change) (naming, error) {
	rows, err := n.tx.GroupRivals(ctx, db.GroupRivalsParams{
		TenantID: n.revision.TenantID, GroupName: n.revision.GroupName, ServerID: server.ID,
		Candidates: server.Candidates(slices.Collect(maps.Values(toolset.Renames(c.next)))),
	})
	if err != nil {
		return naming{}, fmt.Errorf("load the names in use: %w", err)
	}
	rivals, rivalIDs := make([]*v1.Binding, len(rows)), make([]string, len(rows))
	for i, row := range rows {
		if rivals[i], err = decode(row.ServerID, row.Enabled, row.ShownSettings, row.Naming); err != nil {
			return naming{}, err
		}
		rivalIDs[i] = row.ServerID
	}
	servers, err := tools.Known(ctx, n.tx, withoutRepeats(rivalIDs)...)
	if err != nil {
		return naming{}, err
	}
	inUse := toolset.Names{}
	for _, b := range slices.AppendSeq(rivals, maps.Values(n.named)) {
		if rival := cmp.Or(servers[b.GetServerId()], n.servers[b.GetServerId()]); rival != nil && rival.ID != server.ID {
			inUse.Add(rival, b)
		}
	}
	given, err := c.give(inUse, server, n.named[server.ID])
	if err != nil {
		return naming{}, err
	}
	n.named[server.ID] = proto.CloneOf(c.next)
	n.named[server.ID].Naming, err = store.Decode[v1.Naming](given.encoded)
	return given, err
}

// nameAgainInGroups is nameAgain for a server's bindings in the revisions that are served.
func nameAgainInGroups(ctx context.Context, tx *store.Store, tenantID string, server *toolset.Server, alsoEmpty bool) error {
	rows, err := tx.ServerGroupNamings(ctx, server.ID, alsoEmpty)
	if err != nil {
		return err
	}
	for _, row := range rows {
		namer, was, err := newGroupNamer(ctx, tx, Revision{tenantID, row.GroupID, row.GroupName, row.Revision}, row.Revision, nil)
		if err != nil {
			return err
		}
		given, err := namer.give(ctx, server, change{next: namer.named[server.ID]})
		if err == nil && !bytes.Equal(given.encoded, was[server.ID].Naming) {
			err = tx.SetGroupNaming(ctx, row.ID, given.encoded, given.otherNames)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
