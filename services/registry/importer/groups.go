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
		EN:   "The file no longer names this group, so it gives no tools. It stays until its last endpoint has left.",
		ZH:   "配置文件中已没有此分组，因此它不再提供任何工具。最后一个接入点移出后，它才会被删除。",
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

func (l *loader) loadGroup(ctx context.Context, tx *store.Store, row db.Group, given *v1.Group, serverIDs map[string]string) error {
	stored, err := group.Stored(ctx, tx, row)
	if err != nil {
		return err
	}
	wanted, was, broken := proto.CloneOf(given), stored.Proto().GetBindings(), l.skippedEntries(serverKind)
	wanted.Bindings = map[string]*v1.Binding{}
	for name, b := range given.GetBindings() {
		switch id := serverIDs[name]; {
		case broken[name] != nil && broken[name].GetId() == "": // what is stored for it stays
			if was[id] != nil {
				wanted.Bindings[id] = was[id]
			}
		case id == "":
			return unknownServer.New(name)
		default:
			wanted.Bindings[id] = b
		}
	}
	if err := l.keepGroupBindings(ctx, tx, row, was, wanted, serverIDs); err != nil {
		return err
	}
	if stage := wanted.GetStage(); len(stage.GetEndpointIds()) > 0 {
		if stage.EndpointIds, err = group.MemberIDs(ctx, tx, row, stage.GetEndpointIds()); err != nil {
			return err
		}
	}
	if stage := wanted.GetStage(); stage != nil && l.config.GetExported() {
		// An export cannot name those who have left. A stage of nobody would end, and give its revision to all.
		_, gone, err := stageNames(ctx, tx, row, stored.Proto().GetStage())
		if err != nil {
			return err
		}
		stage.EndpointIds = append(stage.EndpointIds, gone...)
	}
	next, err := group.Check(wanted)
	if err != nil {
		return err
	}
	// The file takes over a group of its name that was made by hand. Its revisions keep what that had.
	adopted, isNew := l.Managed && !row.Managed, row.Revision == 0
	if adopted {
		if err := tx.SetGroupManaged(ctx, row.ID, true); err != nil {
			return err
		}
		row.Managed = true
	}
	if !isNew && !l.mayChange(row.Managed) {
		changes, err := group.Diff(ctx, tx, stored, next)
		l.keep(groupKind, row.Name, row.ID, row.Name, row.Managed, changes)
		return err
	}
	changed, err := group.Save(ctx, tx, row, next)
	if report := l.report(groupKind, row.Name, row.ID, createdIf(isNew)); !isNew {
		if report.Action = changedIf(changed || adopted); err == nil && changed && l.Apply {
			report.Changes, err = group.Diff(ctx, tx, stored, next)
		}
	}
	return err
}

// keepGroupBindings gives wanted those of the newest bindings that it leaves out, unless Apply prunes.
// One that is only on trial goes, since keeping it could promote it.
func (l *loader) keepGroupBindings(ctx context.Context, tx *store.Store, row db.Group, newest map[string]*v1.Binding, wanted *v1.Group, serverIDs map[string]string) error {
	if !l.Apply || !l.mayChange(row.Managed) {
		return nil
	}
	row.StagedRevision = 0
	stored, err := group.Stored(ctx, tx, row)
	if err != nil {
		return err
	}
	stable := stored.Proto().GetBindings()
	for _, name := range slices.Sorted(maps.Keys(serverIDs)) {
		switch id := serverIDs[name]; {
		case wanted.Bindings[id] != nil || stable[id] == nil || newest[id] == nil:
		case l.prunes(bindingsName(name, []string{row.Name})):
			l.removedParts++
		case wanted.GetStage() != nil:
			wanted.Bindings[id] = newest[id]
		default:
			wanted.Bindings[id] = stable[id]
		}
	}
	return nil
}

// pruneGroups keeps a group that still has endpoints, so that a slip in the file does not lose who they are.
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
		report := l.report(groupKind, row.Name, row.ID, removed)
		if len(members) == 0 {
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
