package importer

import (
	"context"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/binding"
	"queqiao/services/registry/endpoint"
	"queqiao/services/registry/group"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

var (
	unknownServer = &cause.Kind{
		Code: "config_unknown_server",
		EN:   "No server is named %q.",
		ZH:   "没有名为 %q 的服务。",
	}
	groupEmptied = &cause.Kind{
		Code: "config_group_emptied",
		EN:   "The file no longer names this group, so it gives no tools. It stays for as long as it has endpoints or notes.",
		ZH:   "配置文件中已没有此分组，因此它不再提供任何工具。只要其中还有接入点或笔记，它就会保留。",
	}
)

// A groupEntry has passed its checks, and has a row.
type groupEntry struct {
	given *v1.Group
	id    string
}

func withoutGroups(config *v1.Config) (endpoints int) {
	if config.GetExported() { // it lists each binding, so its size bounds them
		return 0
	}
	for _, given := range config.GetEndpoints() {
		if len(given.GetGroups()) == 0 {
			endpoints++
		}
	}
	return endpoints
}

// addGroups makes the groups that are new, so that endpoints can join them. loadGroups fills them.
func (l *loader) addGroups(ctx context.Context) error {
	if _, err := l.tx.LockTenant(ctx, l.tenantID); err != nil {
		return err
	}
	rows, err := l.tx.GroupRows(ctx, l.tenantID)
	if err != nil {
		return err
	}
	ids, named := map[string]string{}, map[string]bool{}
	for _, row := range rows {
		ids[row.Name], l.groupNames = row.ID, append(l.groupNames, row.Name)
		if row.IsDefault {
			l.defaultGroup = row.Name
		}
	}
	for _, given := range l.config.GetGroups() {
		settings, err := group.Check(given)
		name := settings.Name()
		if err == nil && named[name] {
			err = repeatedName.New()
		}
		if err == nil && ids[name] == "" {
			err = l.tx.Tx(ctx, func(tx *store.Store) error {
				row, err := group.Add(ctx, tx, l.tenantID, name, l.Managed)
				if err == nil {
					ids[name], l.groupNames = row.ID, append(l.groupNames, name)
				}
				return err
			})
		}
		if err == nil {
			named[name], l.groups = true, append(l.groups, groupEntry{given, ids[name]})
		} else if err := l.skip(groupKind, given.GetName(), err); err != nil {
			return err
		}
	}
	return nil
}

// admitToGroups fails unless an endpoint's groups exist.
func (l *loader) admitToGroups(settings endpoint.Settings) error {
	if len(settings.Groups()) > 0 || l.config.GetExported() {
		if l.grouped == nil {
			l.grouped = map[string]bool{}
		}
		l.grouped[settings.Name()] = true
	}
	return group.Among(l.groupNames, settings.Groups()...)
}

// inDefaultGroup is for a new endpoint. A file that the tenant is made to match says itself which groups each has.
func (l *loader) inDefaultGroup(settings endpoint.Settings) endpoint.Settings {
	if l.Update && l.sheet == nil || l.defaultGroup == "" || len(settings.Groups()) > 0 {
		return settings
	}
	return settings.InGroups(l.defaultGroup)
}

// loadGroups comes after the servers that groups bind, and the endpoints that their stages name.
func (l *loader) loadGroups(ctx context.Context) error {
	serverIDs, err := l.serverIDs(ctx)
	if err != nil {
		return err
	}
	if err := l.holdOwnBindings(ctx, serverIDs); err != nil {
		return err
	}
	for _, entry := range l.groups {
		row, err := l.tx.GroupRow(ctx, l.tenantID, entry.id)
		if err != nil {
			return err
		}
		reported := len(l.entries)
		if err = l.tx.Tx(ctx, func(tx *store.Store) error { return l.loadGroup(ctx, tx, row, entry.given, serverIDs) }); err == nil {
			continue
		}
		l.entries = l.entries[:reported]
		if err := l.skip(groupKind, row.Name, err); err != nil {
			return err
		}
		if row.Revision == 0 { // endpoints may have joined it, so it stays
			if _, err := l.emptyGroup(ctx, row); err != nil {
				return err
			}
		}
	}
	return l.pruneGroups(ctx)
}

// holdOwnBindings gives a paused binding to each endpoint whose own could not be stored, because its server's
// entry was skipped. Otherwise its group's binding, which may offer more, would take that one's place.
func (l *loader) holdOwnBindings(ctx context.Context, serverIDs map[string]string) error {
	paused, err := binding.Check(&v1.Binding{Enabled: new(false)})
	if err != nil {
		return err
	}
	broken := l.skippedEntries(serverKind)
	for _, given := range l.config.GetServers() {
		name := given.GetServer().GetName()
		if broken[name] == nil || serverIDs[name] == "" || len(given.GetEndpointBindings()) == 0 {
			continue
		}
		rows, err := l.tx.ServerBindings(ctx, serverIDs[name])
		if err != nil {
			return err
		}
		bound := map[string]bool{}
		for _, row := range rows {
			bound[row.EndpointID] = true
		}
		var ids []string
		for _, target := range l.targets {
			if l.grouped[target.GetName()] && given.GetEndpointBindings()[target.GetName()] != nil && !bound[target.GetId()] {
				ids = append(ids, target.GetId())
			}
		}
		if _, err := binding.Put(ctx, l.tx, l.tenantID, serverIDs[name], ids, paused); err != nil {
			return err
		}
	}
	return nil
}

// serverIDs returns the tenant's servers by name. Those that the configuration's entries stand for come first.
func (l *loader) serverIDs(ctx context.Context) (map[string]string, error) {
	if len(l.groups)+len(l.grouped) == 0 {
		return nil, nil
	}
	rows, err := l.tx.ServerRows(ctx, l.tenantID)
	ids := map[string]string{}
	for _, row := range rows {
		if l.sees(row.Managed) {
			ids[row.Name] = row.ID
		}
	}
	for _, entry := range l.entries {
		if entry.GetKind() == serverKind && entry.GetId() != "" && entry.GetAction() != removed {
			ids[entry.GetName()] = entry.GetId()
		}
	}
	return ids, err
}

// byServerID returns an entry's bindings by server id. What is stored for a server that was skipped stays.
func (l *loader) byServerID(given, stored map[string]*v1.Binding, serverIDs map[string]string) (map[string]*v1.Binding, error) {
	bindings, broken := map[string]*v1.Binding{}, l.skippedEntries(serverKind)
	for name, b := range given {
		switch id := serverIDs[name]; {
		case broken[name] != nil && broken[name].GetId() == "":
			if stored[id] != nil {
				bindings[id] = stored[id]
			}
		case id == "":
			return nil, unknownServer.New(name)
		default:
			bindings[id] = b
		}
	}
	return bindings, nil
}

func (l *loader) loadGroup(ctx context.Context, tx *store.Store, row db.Group, given *v1.Group, serverIDs map[string]string) error {
	// The file takes over a group of its name that was made by hand. Its revisions keep what that had.
	adopted, isNew := l.Managed && !row.Managed, row.Revision == 0
	if adopted {
		if err := tx.SetGroupManaged(ctx, row.ID, true); err != nil {
			return err
		}
		row.Managed = true
	}
	stored, err := group.Stored(ctx, tx, row)
	if err != nil {
		return err
	}
	storedStable, err := group.Stored(ctx, tx, withoutStaged(row))
	if err != nil {
		return err
	}
	was := groupBindings{newest: stored.Proto().GetBindings(), stable: storedStable.Proto().GetBindings()}
	var bindings groupBindings
	if bindings.newest, err = l.byServerID(given.GetBindings(), was.newest, serverIDs); err != nil {
		return err
	}
	if stable := l.stableGroup(given.GetName()); stable != nil {
		if bindings.stable, err = l.byServerID(stable.GetBindings(), was.stable, serverIDs); err != nil {
			return err
		}
	}
	if l.Apply && l.mayChange(row.Managed) {
		l.keepGroupBindings(row.Name, was, bindings, given.GetStage() != nil, serverIDs)
	}
	var stableChanges []*v1.Change
	if bindings.stable != nil && (isNew || l.mayChange(row.Managed)) {
		if row, stableChanges, err = l.saveStable(ctx, tx, row, storedStable, bindings.stable); err != nil {
			return err
		}
	}
	wanted := proto.CloneOf(given)
	wanted.Bindings = bindings.newest
	if stage := wanted.GetStage(); len(stage.GetEndpointIds()) > 0 {
		if stage.EndpointIds, err = group.MemberIDs(ctx, tx, row, stage.GetEndpointIds()); err != nil {
			return err
		}
	}
	if stage := wanted.GetStage(); stage != nil && l.config.GetExported() && stableChanges == nil {
		// An export cannot name those who have left. A stage of nobody would end, and give its revision to all.
		_, gone, err := stageNames(ctx, tx, row, stored.Proto().GetStage())
		if err != nil {
			return err
		}
		stage.EndpointIds = append(stage.EndpointIds, gone...)
	}
	if bindings.stable != nil && proto.Size(wanted.GetStage()) == 0 { // all whom it chose have left
		wanted.Bindings = bindings.stable
	}
	next, err := group.Check(wanted)
	if err != nil {
		return err
	}
	if !isNew && !l.mayChange(row.Managed) {
		changes, err := group.Diff(ctx, tx, stored, next)
		l.keep(groupKind, row.Name, row.ID, row.Name, row.Managed, changes)
		return err
	}
	if next, err = keepRules(l, next, stored, row.Name); err != nil {
		return err
	}
	if err := l.fitGroupRules(ctx, tx, stored, next); err != nil {
		return err
	}
	changed, err := group.Save(ctx, tx, row, next)
	if report := l.report(groupKind, row.Name, row.ID, createdIf(isNew)); !isNew {
		if report.Action = changedIf(changed || adopted || stableChanges != nil); err == nil && report.Action == updated {
			report.Changes, err = group.Diff(ctx, tx, stored, next)
			report.Changes = append(report.Changes, stableChanges...)
		}
	}
	return err
}

// groupBindings are by server id. In an entry, stable is nil unless it comes from an export of a staged group.
type groupBindings struct{ newest, stable map[string]*v1.Binding }

func withoutStaged(row db.Group) db.Group {
	row.StagedRevision = 0
	return row
}

// stableGroup returns nil unless the configuration says what a group has outside its stage.
func (l *loader) stableGroup(name string) *v1.Group {
	for _, stable := range l.config.GetStableGroups() {
		if stable.GetName() == name {
			return stable
		}
	}
	return nil
}

// saveStable makes bindings a group's stable revision, unless they are, and returns its row and what changed.
func (l *loader) saveStable(ctx context.Context, tx *store.Store, row db.Group, was group.Settings, bindings map[string]*v1.Binding) (db.Group, []*v1.Change, error) {
	wanted := was.Proto()
	wanted.Bindings = bindings
	next, err := group.Check(wanted)
	if err == nil {
		next, err = keepRules(l, next, was, row.Name)
	}
	if err != nil {
		return row, nil, err
	}
	changes, err := group.Diff(ctx, tx, was, next)
	if err != nil || len(changes) == 0 && row.Revision != 0 {
		return row, nil, err
	}
	for _, change := range changes {
		change.Field, change.Label, change.LabelZh = "stable."+change.Field, "Stable revision: "+change.Label, "稳定版本："+change.LabelZh
	}
	wanted = next.Proto()
	wanted.Stage = nil
	if next, err = group.Check(wanted); err != nil {
		return row, nil, err
	}
	if _, err := group.Save(ctx, tx, row, next); err != nil {
		return row, nil, err
	}
	row, err = tx.GroupRow(ctx, row.TenantID, row.ID)
	return row, changes, err
}

// keepGroupBindings gives wanted the stable bindings that it leaves out, unless Apply prunes.
// One that is only on trial goes, since keeping it could promote it.
func (l *loader) keepGroupBindings(groupName string, was, wanted groupBindings, staged bool, serverIDs map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(serverIDs)) {
		id := serverIDs[name]
		fromNewest, fromStable := wanted.newest[id] == nil && was.newest[id] != nil, wanted.stable != nil && wanted.stable[id] == nil
		if was.stable[id] == nil || !fromNewest && !fromStable || l.prunesPart(bindingsName(name, []string{groupName})) {
			continue
		}
		if fromStable {
			wanted.stable[id] = was.stable[id]
		}
		if fromNewest && staged {
			wanted.newest[id] = was.newest[id]
		} else if fromNewest {
			wanted.newest[id] = was.stable[id]
		}
	}
}

// pruneGroups keeps a group that still has endpoints or notes, so that a slip in the file loses neither.
func (l *loader) pruneGroups(ctx context.Context) error {
	rows, err := l.tx.GroupRows(ctx, l.tenantID)
	if err != nil {
		return err
	}
	broken := l.skippedEntries(groupKind)
	for _, row := range rows {
		if !l.mayChange(row.Managed) || broken[row.Name] != nil || slices.ContainsFunc(l.groups, func(entry groupEntry) bool { return entry.id == row.ID }) {
			continue
		}
		if !l.prunes(row.Name) {
			continue
		}
		members, err := l.tx.GroupMembers(ctx, l.tenantID, row.Name)
		if err != nil {
			return err
		}
		notebook, err := l.tx.Notebook(ctx, row.ID)
		if err != nil && !store.IsMissing(err) {
			return err
		}
		report := l.report(groupKind, row.Name, row.ID, removed)
		if len(members) == 0 && notebook.Notes == 0 {
			err = l.tx.DeleteGroup(ctx, row.ID)
		} else {
			var changed bool
			changed, err = l.emptyGroup(ctx, row)
			report.Action, report.Cause = changedIf(changed), groupEmptied.New().Cause
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) emptyGroup(ctx context.Context, row db.Group) (changed bool, err error) {
	empty, err := group.Check(&v1.Group{Name: row.Name})
	if err != nil {
		return false, err
	}
	return group.Save(ctx, l.tx, row, empty)
}
