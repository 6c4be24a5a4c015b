package importer

import (
	"cmp"
	"context"

	"google.golang.org/protobuf/proto"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/binding"
	"queqiao/services/registry/server"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

var (
	nameTaken = &cause.Kind{
		Code: "config_name_taken",
		EN:   "You already have a server of this name, with other settings. Rename one of them, or edit the one you have.",
		ZH:   "你已有一个同名但设置不同的服务。请重命名其中一个，或直接修改已有的服务。",
	}
	ownSwitchesKept = &cause.Kind{
		Code: "config_switches_kept",
		EN:   "The server that you have keeps its own tool settings. Those in this file apply only to the bindings that it adds.",
		ZH:   "已有的服务保留它自己的工具设置，此文件中的工具设置只用于本次新增的绑定。",
	}
)

// loadServers stores each server with its bindings. A file also removes those that left it.
func (l *loader) loadServers(ctx context.Context) error {
	rows, err := l.tx.ServerRows(ctx, l.tenantID)
	if err != nil {
		return err
	}
	stored := map[string]*db.Server{}
	for i, row := range rows {
		if row.Managed || !l.managed {
			stored[row.Name] = &rows[i]
		}
	}
	named := map[string]bool{}
	for _, given := range l.config.GetServers() {
		settings, err := server.Check(withToolDefaults(given))
		if err == nil && named[settings.Name()] {
			err = repeatedName.New()
		}
		if err == nil {
			named[settings.Name()] = true
			err = l.loadServer(ctx, given, settings, stored[settings.Name()])
		}
		if err := l.skip(serverKind, given.GetServer().GetName(), err); err != nil {
			return err
		}
		if err := l.keepPlansFit(ctx); err != nil {
			return err
		}
	}
	if !l.managed {
		return nil
	}
	var left []string
	kept := l.skippedEntries(serverKind)
	for _, row := range rows {
		if row.Managed && !named[row.Name] && kept[row.Name] == nil {
			l.report(serverKind, row.Name, row.ID, removed)
			left = append(left, row.ID)
		}
	}
	if len(left) == 0 {
		return nil
	}
	return l.tx.DeleteServers(ctx, l.tenantID, left)
}

// withToolDefaults returns an entry's server with its binding's settings, for bindings that are made later.
func withToolDefaults(given *v1.ConfigServer) *v1.Server {
	server, common := proto.CloneOf(given.GetServer()), given.GetBinding()
	if server == nil || common == nil {
		return server
	}
	// An endpoint of the file may ask for "*" in place of the server's list, and then must get them all.
	all := common.GetAllTools()
	for _, own := range given.GetEndpointBindings() {
		all = all || own.GetAllTools()
	}
	server.ToolDefaults = &v1.ToolDefaults{
		OnlyNamed: !all, Tools: common.GetTools(), ExcludedTools: common.GetExcludedTools(),
		Resources: common.GetResources(), Shapes: common.GetShapes(),
	}
	return server
}

// loadServer stores all of an entry or, when it returns a cause, none of it.
func (l *loader) loadServer(ctx context.Context, given *v1.ConfigServer, settings server.Settings, row *db.Server) error {
	return l.tx.Tx(ctx, func(tx *store.Store) error {
		id, action, err := l.putServer(ctx, tx, given, settings, row)
		if err != nil {
			return err
		}
		rebound, err := l.bind(ctx, tx, id, given)
		if err != nil {
			return err
		}
		newToken := false
		if settings.DialsIn() && (l.managed || action == created) {
			if newToken, err = server.SetDialInToken(ctx, tx, id, given.GetDialInToken()); err != nil {
				return err
			}
		}
		if action == unchanged {
			action = changedIf(rebound || newToken)
		}
		l.report(serverKind, settings.Name(), id, action)
		return nil
	})
}

func (l *loader) putServer(ctx context.Context, tx *store.Store, given *v1.ConfigServer, settings server.Settings, row *db.Server) (string, v1.ConfigAction, error) {
	switch {
	case row == nil && l.managed:
		id, err := server.CreateManaged(ctx, tx, settings)
		return id, created, err
	case row == nil:
		id, err := server.Create(ctx, tx, l.tenantID, withToolDefaults(given))
		return id, created, err
	case l.managed:
		changed, err := server.Update(ctx, tx, *row, settings)
		return row.ID, changedIf(changed), err
	}
	l.fromFile[row.ID] = row.Managed
	stored, err := server.Stored(tx, *row)
	switch {
	case err != nil, settings.Equal(stored):
	case settings.SameSource(stored):
		l.notices = append(l.notices, &v1.ConfigEntry{Kind: serverKind, Name: row.Name, Cause: ownSwitchesKept.New().Cause})
	default:
		err = nameTaken.New()
	}
	return row.ID, unchanged, err
}

// bind gives a server to every endpoint of the configuration, and reports whether that changed anything.
func (l *loader) bind(ctx context.Context, tx *store.Store, serverID string, given *v1.ConfigServer) (changed bool, err error) {
	common, err := binding.Check(cmp.Or(given.GetBinding(), &v1.Binding{AllTools: true}))
	if err != nil {
		return false, err
	}
	rows, err := tx.ServerBindings(ctx, serverID)
	if err != nil {
		return false, err
	}
	stored := make(map[string]binding.Settings, len(rows))
	for _, row := range rows {
		if stored[row.EndpointID], err = binding.Stored(tx, row.ID, row.Enabled, row.ShownSettings, row.SealedSettings); err != nil {
			return false, err
		}
	}
	writes := map[binding.Settings][]string{} // endpoint ids
	for _, target := range l.targets {
		wanted := common
		if own := given.GetEndpointBindings()[target.GetName()]; own != nil {
			if wanted, err = binding.Check(own); err != nil {
				return false, err
			}
		}
		if was, bound := stored[target.GetId()]; !bound || l.managed && was != wanted {
			stored[target.GetId()] = wanted
			writes[wanted] = append(writes[wanted], target.GetId())
		}
	}
	for settings, endpointIDs := range writes {
		added, err := binding.Put(ctx, tx, l.tenantID, serverID, endpointIDs, settings)
		if err != nil {
			return false, err
		}
		l.rows += added
	}
	return len(writes) > 0, nil
}
