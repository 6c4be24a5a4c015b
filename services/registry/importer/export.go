package importer

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	"queqiao/pkg/cause"
	"queqiao/pkg/configfile"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/alerts"
	"queqiao/services/registry/endpoint"
	"queqiao/services/registry/group"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/server"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

var noSuchServer = &cause.Kind{
	Code: "config_unknown_server",
	EN:   "A binding names this server, but it is not in the file, nor a subscription, nor in serve's config file.",
	ZH:   "有绑定用到了此服务，但它不在文件中，也不是订阅的服务或 serve 配置文件中的服务。",
}

// export returns what a file can change of a tenant, secrets included.
func export(ctx context.Context, tx *store.Store, tenantID string) (*v1.Config, error) {
	if err := tx.LockConfig(ctx, tenantID); err != nil { // so that it holds no half of another load
		return nil, err
	}
	e := &exporter{tx: tx, tenantID: tenantID, config: &v1.Config{Exported: true}, endpointNames: map[string]string{}, serverNames: map[string]string{}}
	for _, step := range []func(context.Context) error{e.addEndpoints, e.addServers, e.addGroups, e.addChannels} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	return e.config, nil
}

type exporter struct {
	tx       *store.Store
	tenantID string
	config   *v1.Config

	endpointNames, serverNames map[string]string // by id
}

func (e *exporter) addEndpoints(ctx context.Context) error {
	rows, err := e.tx.EndpointRows(ctx, e.tenantID)
	if err != nil {
		return err
	}
	taken := map[string]bool{}
	for _, row := range slices.DeleteFunc(rows, func(row db.Endpoint) bool { return row.Managed }) {
		if taken[row.Name] {
			return sharedName.New(row.Name)
		}
		stored, err := endpoint.Stored(e.tx, row)
		if err != nil {
			return err
		}
		taken[row.Name], e.endpointNames[row.ID] = true, row.Name
		e.config.Endpoints = append(e.config.Endpoints, stored)
	}
	return nil
}

func (e *exporter) addServers(ctx context.Context) error {
	rows, err := e.tx.ServerRows(ctx, e.tenantID)
	if err != nil {
		return err
	}
	taken := map[string]bool{}
	for _, row := range rows {
		entry := &v1.ConfigServer{Server: &v1.Server{Name: row.Name}, NamedOnly: row.Managed || row.ListingID != nil}
		if !entry.NamedOnly {
			if entry.Server, err = server.Stored(e.tx, row); err != nil {
				return err
			}
		}
		if entry.EndpointBindings, err = storedBindings(ctx, e.tx, row.ID, e.endpointNames); err != nil {
			return err
		}
		if taken[row.Name] {
			return sharedName.New(row.Name)
		}
		taken[row.Name] = true
		e.serverNames[row.ID] = row.Name
		e.config.Servers = append(e.config.Servers, entry)
	}
	return nil
}

// storedBindings returns a server's bindings to the endpoints in names, which is by id. The result is by name.
func storedBindings(ctx context.Context, tx *store.Store, serverID string, names map[string]string) (map[string]*v1.Binding, error) {
	rows, err := tx.ServerBindings(ctx, serverID)
	bindings := map[string]*v1.Binding{}
	for _, row := range rows {
		if name := names[row.EndpointID]; name != "" {
			b, err := resource.Join[v1.Binding](tx.Box, row.ID, row.ShownSettings, row.SealedSettings)
			if err != nil {
				return nil, err
			}
			b.Enabled, bindings[name] = &row.Enabled, b
		}
	}
	return bindings, err
}

func (e *exporter) addGroups(ctx context.Context) error {
	rows, err := e.tx.GroupRows(ctx, e.tenantID)
	for _, row := range slices.DeleteFunc(rows, func(row db.Group) bool { return row.Managed }) {
		stored, err := storedGroup(ctx, e.tx, row, e.serverNames)
		if err != nil {
			return err
		}
		if stage := stored.GetStage(); stage != nil {
			if stage.EndpointIds, _, err = stageNames(ctx, e.tx, row, stage); err != nil {
				return err
			}
			stable, err := storedGroup(ctx, e.tx, withoutStaged(row), e.serverNames)
			if err != nil {
				return err
			}
			e.config.StableGroups = append(e.config.StableGroups, &v1.Group{Name: row.Name, Bindings: stable.GetBindings()})
		}
		e.config.Groups = append(e.config.Groups, stored)
	}
	return err
}

// storedGroup returns a group with its bindings by server name. serverNames is by id.
func storedGroup(ctx context.Context, tx *store.Store, row db.Group, serverNames map[string]string) (*v1.Group, error) {
	settings, err := group.Stored(ctx, tx, row)
	if err != nil {
		return nil, err
	}
	stored, byName := settings.Proto(), map[string]*v1.Binding{}
	for id, b := range stored.GetBindings() {
		byName[serverNames[id]] = b
	}
	stored.Bindings = byName
	return stored, nil
}

// stageNames returns the names of the members that a stage chooses, and the ids of those that have left the group.
func stageNames(ctx context.Context, tx *store.Store, row db.Group, stage *v1.Stage) (names, gone []string, err error) {
	gone = slices.Clone(stage.GetEndpointIds())
	found, err := tx.EndpointViews(ctx, row.TenantID, gone)
	for _, e := range found {
		if slices.Contains(e.Groups, row.Name) {
			names, gone = append(names, e.Name), slices.DeleteFunc(gone, func(id string) bool { return id == e.ID })
		}
	}
	slices.Sort(names)
	return names, gone, err
}

func (e *exporter) addChannels(ctx context.Context) error {
	rows, err := e.tx.Channels(ctx, e.tenantID)
	for _, row := range slices.DeleteFunc(rows, func(row db.Channel) bool { return row.Managed }) {
		stored, err := alerts.Stored(e.tx, row)
		if err != nil {
			return err
		}
		e.config.Channels = append(e.config.Channels, stored)
	}
	return err
}

// fillExport gives the entries of an export the secrets that it withholds, and skips those that have none stored.
func (l *loader) fillExport(ctx context.Context) error {
	if !l.config.GetExported() {
		return nil
	}
	l.config = proto.CloneOf(l.config)
	for _, step := range []func(context.Context) error{l.fillEndpoints, l.fillServers, l.fillGroups, l.fillChannels} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// fillEach returns the entries that fill accepts, and skips the others.
func fillEach[Entry any](l *loader, kind string, entries []Entry, name func(Entry) string, fill func(Entry) error) (filled []Entry, _ error) {
	for _, entry := range entries {
		if err := fill(entry); err == nil {
			filled = append(filled, entry)
		} else if err := l.skip(kind, name(entry), err); err != nil {
			return nil, err
		}
	}
	return filled, nil
}

// keepSecrets gives next what it withholds. stored may be nil.
func keepSecrets[M proto.Message](next, stored M) error {
	if err := configfile.Unmark(next, stored); err != nil {
		return err
	}
	return resource.KeepSecrets(next, stored)
}

func (l *loader) fillEndpoints(ctx context.Context) error {
	storedNamed, err := l.endpointsByName(ctx)
	if err != nil {
		return err
	}
	l.config.Endpoints, err = fillEach(l, endpointKind, l.config.GetEndpoints(), (*v1.Endpoint).GetName, func(given *v1.Endpoint) error {
		stored, err := storedNamed(given.GetName())
		if err != nil {
			return err
		}
		return keepSecrets(given, stored)
	})
	return err
}

func (l *loader) fillServers(ctx context.Context) error {
	endpoints, err := l.storedEndpoints(ctx)
	if err != nil {
		return err
	}
	endpointNames := map[string]string{}
	named := byName(endpoints, func(*storedEndpoint) bool { return false })
	for _, given := range l.config.GetEndpoints() {
		if c, _ := named(given.GetName()); c != nil {
			endpointNames[c.row.ID] = c.name
		}
	}
	rows, err := l.storedServers(ctx)
	if err != nil {
		return err
	}
	storedNamed := byName(rows, func(*storedServer) bool { return true })
	name := func(given *v1.ConfigServer) string { return given.GetServer().GetName() }
	l.config.Servers, err = fillEach(l, serverKind, l.config.GetServers(), name, func(given *v1.ConfigServer) error {
		c, err := storedNamed(name(given))
		if err != nil {
			return err
		}
		return l.fillServer(ctx, given, c, endpointNames)
	})
	return err
}

// fillServer fills an entry and its bindings from c, which may be nil.
func (l *loader) fillServer(ctx context.Context, given *v1.ConfigServer, c *storedServer, endpointNames map[string]string) (err error) {
	var stored *v1.Server
	var bindings map[string]*v1.Binding
	if c != nil {
		if stored, err = server.Stored(l.tx, c.row); err != nil {
			return err
		}
		if bindings, err = storedBindings(ctx, l.tx, c.row.ID, endpointNames); err != nil {
			return err
		}
	}
	for name, b := range given.GetEndpointBindings() {
		if err := keepSecrets(b, bindings[name]); err != nil {
			return err
		}
	}
	if given.GetNamedOnly() {
		if c == nil || c.trashed || l.mayChangeServer(c.row) {
			return noSuchServer.New()
		}
		return nil
	}
	if err := configfile.Unmark(given.GetServer(), stored); err != nil || stored == nil {
		return err
	}
	settings, err := server.Replace(stored, given.GetServer())
	if err == nil {
		given.Server = settings.Proto()
	}
	return err
}

func (l *loader) fillGroups(ctx context.Context) error {
	servers, err := l.tx.ServerRows(ctx, l.tenantID)
	if err != nil {
		return err
	}
	serverNames := map[string]string{}
	for _, row := range servers {
		serverNames[row.ID] = row.Name
	}
	rows, err := l.tx.GroupRows(ctx, l.tenantID)
	if err != nil {
		return err
	}
	l.config.Groups, err = fillEach(l, groupKind, l.config.GetGroups(), (*v1.Group).GetName, func(given *v1.Group) (err error) {
		var stored, storedStable *v1.Group
		if i := slices.IndexFunc(rows, func(row db.Group) bool { return row.Name == given.GetName() }); i >= 0 {
			if stored, err = storedGroup(ctx, l.tx, rows[i], serverNames); err != nil {
				return err
			}
			if storedStable, err = storedGroup(ctx, l.tx, withoutStaged(rows[i]), serverNames); err != nil {
				return err
			}
		}
		if stable := l.stableGroup(given.GetName()); stable != nil {
			if err := keepSecrets(stable, storedStable); err != nil {
				return err
			}
		}
		stage := given.GetStage() // even an empty one, which would be dropped, says that the revision stays staged
		err = keepSecrets(given, stored)
		given.Stage = stage
		return err
	})
	return err
}

// fillChannels only checks, since a channel keeps its secrets as it is stored.
func (l *loader) fillChannels(ctx context.Context) error {
	rows, err := l.tx.Channels(ctx, l.tenantID)
	if err != nil {
		return err
	}
	l.config.Channels, err = fillEach(l, channelKind, l.config.GetChannels(), (*v1.Channel).GetName, func(given *v1.Channel) (err error) {
		var stored *v1.Channel
		if i := slices.IndexFunc(rows, func(row db.Channel) bool { return row.Name == given.GetName() }); i >= 0 {
			if stored, err = alerts.Stored(l.tx, rows[i]); err != nil {
				return err
			}
		}
		return configfile.Unmark(given, stored)
	})
	return err
}

// bindNamedServers sets the bindings from an export's endpoints to the servers that it cannot describe.
func (l *loader) bindNamedServers(ctx context.Context, rows []*storedServer) error {
	if !l.config.GetExported() {
		return nil
	}
	for _, c := range rows {
		if !c.left() || l.mayChangeServer(c.row) {
			continue
		}
		given := &v1.ConfigServer{Server: &v1.Server{Name: c.name}}
		if i := slices.IndexFunc(l.config.GetServers(), func(s *v1.ConfigServer) bool { return s.GetNamedOnly() && s.GetServer().GetName() == c.name }); i >= 0 {
			given = l.config.GetServers()[i]
			l.report(serverKind, c.name, c.row.ID, unchanged)
		}
		var bound bindResult
		err := l.tx.Tx(ctx, func(tx *store.Store) (err error) {
			bound, err = l.bind(ctx, tx, c.row.ID, given, nil, l.Update)
			return err
		})
		if err == nil {
			l.reportBindings(c.name, bound)
		} else if err := l.skip(serverKind, c.name, err); err != nil {
			return err
		}
	}
	return nil
}
