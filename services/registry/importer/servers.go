package importer

import (
	"context"
	"crypto/sha256"

	"google.golang.org/protobuf/proto"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/access"
	"queqiao/services/registry/binding"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/server"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

type (
	// A serverEntry has passed its checks.
	serverEntry struct {
		key
		settings server.Settings
		given    *v1.ConfigServer
	}
	storedServer = candidate[db.Server]
)

// loadServers stores each server with its bindings. Those that leave go first and old bindings return next,
// so that a new server gets the tool names that are free, and only those.
func (l *loader) loadServers(ctx context.Context) error {
	entries, keys, err := l.usableServers()
	if err != nil {
		return err
	}
	rows, err := l.storedServers(ctx)
	if err != nil {
		return err
	}
	l.changedServers = map[string]bool{}
	matches := match(keys, rows, l.mayRename())
	if err := l.pruneServers(ctx, rows); err != nil {
		return err
	}
	if err := l.restoreBindings(ctx); err != nil {
		return err
	}
	for i, entry := range entries {
		// A savepoint, so that all of an entry is stored or none.
		reported := len(l.entries)
		if err := l.tx.Tx(ctx, func(tx *store.Store) error { return l.loadServer(ctx, tx, entry, matches[i]) }); err != nil {
			l.entries = l.entries[:reported]
			if err := l.skip(serverKind, entry.name, err); err != nil {
				return err
			}
		}
		if err := l.keepPlansFit(ctx); err != nil {
			return err
		}
	}
	return l.bindNamedServers(ctx, rows)
}

// usableServers returns the entries that pass their checks, and reports the others.
func (l *loader) usableServers() (entries []serverEntry, keys []key, err error) {
	named := map[string]bool{}
	for _, given := range l.config.GetServers() {
		if given.GetNamedOnly() {
			continue
		}
		settings, err := server.Check(l.withToolDefaults(given))
		if err == nil && named[settings.Name()] {
			err = repeatedName.New()
		}
		if err == nil {
			var digest []byte
			if token := given.GetDialInToken(); token != "" {
				digest = access.Digest(token)
			}
			k := serverKey(settings.Proto(), digest)
			named[k.name], entries, keys = true, append(entries, serverEntry{k, settings, given}), append(keys, k)
		} else if err := l.skip(serverKind, given.GetServer().GetName(), err); err != nil {
			return nil, nil, err
		}
	}
	return entries, keys, nil
}

// withToolDefaults returns an entry's server with its binding's settings, for bindings that are made later.
func (l *loader) withToolDefaults(given *v1.ConfigServer) *v1.Server {
	server, common := proto.CloneOf(given.GetServer()), given.GetBinding()
	if server == nil || common == nil {
		return server
	}
	// An endpoint or a group of the file may ask for "*" in place of the server's list, and then must get them all.
	all := common.GetAllTools()
	for _, own := range given.GetEndpointBindings() {
		all = all || own.GetAllTools()
	}
	for _, group := range l.config.GetGroups() {
		all = all || group.GetBindings()[server.GetName()].GetAllTools()
	}
	server.ToolDefaults = &v1.ToolDefaults{
		OnlyNamed: !all, Tools: common.GetTools(), ExcludedTools: common.GetExcludedTools(),
		Resources: common.GetResources(), Shapes: common.GetShapes(), Allow: common.GetAllow(),
	}
	return server
}

// serverKey takes two servers for the same only if they are reached alike, credentials included,
// since another account at the same address must not inherit bindings. A dial-in server has only its token.
func serverKey(s *v1.Server, tokenDigest []byte) key {
	if s.GetKind() == v1.ServerKind_SERVER_KIND_DIAL_IN {
		return key{s.GetName(), string(tokenDigest)}
	}
	source := proto.CloneOf(s)
	source.Name, source.Description, source.Enabled, source.ToolDefaults, source.Confirm, source.Timeout = "", "", nil, nil, nil, nil
	encoded, _ := store.Encode(source) // fails only on invalid UTF-8, which the server's own storing refuses
	digest := sha256.Sum256(encoded)
	return key{s.GetName(), string(digest[:])}
}

func (l *loader) storedServers(ctx context.Context) (all []*storedServer, err error) {
	rows, err := l.tx.ServerRows(ctx, l.tenantID)
	if err != nil {
		return nil, err
	}
	trash, err := l.tx.TrashedServers(ctx, l.tenantID)
	if err != nil {
		return nil, err
	}
	broken := l.skippedEntries(serverKind)
	for _, row := range append(rows, trash...) {
		trashed := row.RemovedFrom != nil
		if !l.sees(row.Managed) || trashed && !l.mayRestore(row.PublicOnly) {
			continue
		}
		stored, err := server.Stored(l.tx, row)
		if err != nil {
			return nil, err
		}
		var token db.DialInToken
		if stored.GetKind() == v1.ServerKind_SERVER_KIND_DIAL_IN {
			if token, err = l.tx.DialInToken(ctx, row.ID); err != nil && !store.IsMissing(err) {
				return nil, err
			}
		}
		all = append(all, &storedServer{key: serverKey(stored, token.Digest), row: row, trashed: trashed, reserved: broken[row.Name] != nil})
	}
	ownFirst(all, l.mayChangeServer)
	return all, nil
}

// mayChangeServer leaves subscriptions alone, since no entry can describe one.
func (l *loader) mayChangeServer(row db.Server) bool {
	return l.mayChange(row.Managed) && row.ListingID == nil
}

func (l *loader) pruneServers(ctx context.Context, rows []*storedServer) error {
	var ids []string
	for _, c := range rows {
		if l.mayChangeServer(c.row) && c.left() && l.prunes(c.name) {
			l.report(serverKind, c.name, c.row.ID, removed)
			ids = append(ids, c.row.ID)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	if err := l.tx.TrashBindings(ctx, nil, ids); err != nil {
		return err
	}
	return l.tx.TrashServers(ctx, store.TrashTenant, ids)
}

// loadServer stores an entry, whose row c is nil if it has none.
func (l *loader) loadServer(ctx context.Context, tx *store.Store, entry serverEntry, c *storedServer) (err error) {
	if c != nil && !c.trashed && !l.mayChangeServer(c.row) {
		return l.keepServer(ctx, tx, entry, c)
	}
	isNew := c == nil || c.trashed
	report, changed := l.report(serverKind, entry.name, "", createdIf(isNew)), false
	switch {
	case c == nil && l.Managed:
		report.Id, err = server.CreateManaged(ctx, tx, entry.settings)
	case c == nil:
		report.Id, err = server.Create(ctx, tx, l.tenantID, l.withToolDefaults(entry.given))
	case c.trashed:
		report.Id, report.Cause = c.row.ID, restored.New().Cause
		if err = server.Restore(ctx, tx, c.row, entry.settings, l.Managed); err == nil {
			err = binding.Restore(ctx, tx, l.tenantID, c.row.ID)
		}
	default:
		report.Id = c.row.ID
		var stored *v1.Server
		if stored, err = server.Stored(tx, c.row); err != nil {
			return err
		}
		report.Changes = resource.Diff(stored, entry.settings.Proto())
		changed, err = server.Update(ctx, tx, c.row, entry.settings)
	}
	if err != nil {
		return err
	}
	l.changedServers[report.Id] = isNew || entry.source != c.source
	bound, err := l.bind(ctx, tx, report.Id, entry.given, nil, true)
	if err != nil {
		return err
	}
	newToken := false
	if entry.settings.DialsIn() && !l.config.GetExported() {
		newToken, err = server.SetDialInToken(ctx, tx, report.Id, entry.given.GetDialInToken())
	}
	switch {
	case isNew:
	case l.Apply:
		report.Action = changedIf(changed || newToken)
		l.reportBindings(entry.name, bound)
	default:
		report.Action = changedIf(changed || newToken || len(bound.added)+len(bound.differing)+len(bound.removed) > 0)
		report.Changes = append(report.Changes, bound.changes...)
	}
	return err
}

// keepServer leaves a stored server as it is, and binds it to the endpoints that lack it.
func (l *loader) keepServer(ctx context.Context, tx *store.Store, entry serverEntry, c *storedServer) error {
	stored, err := server.Stored(tx, c.row)
	if err != nil {
		return err
	}
	stored.Name = entry.name
	changes := resource.Diff(stored, entry.settings.Proto())
	if entry.given.GetDialInToken() != "" && entry.source != c.source {
		changes = append(changes, &v1.Change{Label: "Token", LabelZh: "令牌"})
	}
	l.keep(serverKind, entry.name, c.row.ID, c.name, c.row.Managed, changes)
	bound, err := l.bind(ctx, tx, c.row.ID, entry.given, stored.GetToolDefaults(), false)
	if len(bound.added) > 0 {
		l.report(bindingKind, bindingsName(c.name, bound.added), "", created)
	}
	if len(bound.differing) > 0 && len(changes) == 0 { // else the server's entry has said so
		l.keep(bindingKind, bindingsName(c.name, bound.differing), "", bindingsName(c.name, bound.differing[:1]), false, bound.changes)
	}
	return err
}
