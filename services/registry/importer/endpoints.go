package importer

import (
	"context"
	"maps"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/endpoint"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/secret"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

var (
	keptInDoubt = &cause.Kind{
		Code: "config_endpoint_kept",
		EN:   "The file no longer names this endpoint, but it is kept because an unusable entry may stand for it. Fix or delete that entry.",
		ZH:   "配置文件中已没有此接入点，但某个无法使用的条目可能就是它，因此暂时保留。请修正或删除该条目。",
	}
	agentTaken = &cause.Kind{
		Code: "config_agent_taken",
		EN:   "The endpoint %q already leads to this agent. To use the new token, replace the URL there.",
		ZH:   "接入点 %q 已连接到此智能体。如需使用新令牌，请替换该接入点的地址。",
	}
)

type (
	// An endpointEntry has passed its checks.
	endpointEntry struct {
		endpoint.Settings
		given *v1.Endpoint
	}
	storedEndpoint = candidate[db.Endpoint]
)

// loadEndpoints stores the configuration's endpoints, and notes them as the targets of its servers.
func (l *loader) loadEndpoints(ctx context.Context) error {
	room, err := endpoint.Room(ctx, l.tx, l.tenantID) // its lock keeps new bindings off what is being removed
	if err != nil {
		return err
	}
	if l.Managed {
		room = math.MaxInt
	}
	entries, keys, err := l.usableEndpoints()
	if err != nil {
		return err
	}
	rows, err := l.storedEndpoints(ctx)
	if err != nil {
		return err
	}
	matches := match(keys, rows, l.mayRename())
	twins := l.twins(keys, matches, rows)
	byAgent := map[string]*storedEndpoint{}
	for _, c := range rows {
		if !l.Update && !c.trashed && c.source != "" {
			byAgent[c.source] = c
		}
	}

	batch := &endpoint.Batch{Tx: l.tx, TenantID: l.tenantID, Managed: l.Managed}
	added := map[string]string{} // ids, by URL
	for i, entry := range entries {
		switch c, twin := matches[i], byAgent[keys[i].source]; {
		case twins[i] != nil:
			err = l.skip(endpointKind, entry.Name(), twins[i])
		case c != nil && !c.trashed:
			err = l.loadStoredEndpoint(batch, entry, c)
		case twin != nil: // another entry has its row
			err = l.loadStoredEndpoint(batch, entry, twin)
		case !l.Update && entry.URL() != "" && added[entry.URL()] != "":
			l.report(endpointKind, entry.Name(), added[entry.URL()], unchanged)
		case room <= 0:
			err = l.skip(endpointKind, entry.Name(), endpoint.OverQuota.New())
		default:
			room--
			added[entry.URL()], err = l.addEndpoint(batch, entry, c)
		}
		if err != nil {
			return err
		}
	}
	if err := l.pruneEndpoints(ctx, rows); err != nil {
		return err
	}
	return batch.Send(ctx)
}

// usableEndpoints returns the entries that pass their checks, and reports the others.
func (l *loader) usableEndpoints() (entries []endpointEntry, keys []key, err error) {
	named := map[string]bool{}
	for _, given := range l.config.GetEndpoints() {
		settings, err := endpoint.Check(given)
		if err == nil && named[settings.Name()] {
			err = repeatedName.New()
		}
		if err == nil {
			err = l.admitToGroups(settings)
		}
		if err == nil {
			named[settings.Name()] = true
			entries, keys = append(entries, endpointEntry{settings, given}), append(keys, key{settings.Name(), settings.PeerKey(l.tx)})
		} else if err := l.skip(endpointKind, given.GetName(), err); err != nil {
			return nil, nil, err
		}
	}
	return entries, keys, nil
}

func (l *loader) storedEndpoints(ctx context.Context) (all []*storedEndpoint, err error) {
	rows, err := l.tx.EndpointRows(ctx, l.tenantID)
	if err != nil {
		return nil, err
	}
	trash, err := l.tx.TrashedEndpoints(ctx, l.tenantID)
	broken := l.skippedEntries(endpointKind)
	for _, row := range append(rows, trash...) {
		if trashed := row.RemovedFrom != nil; l.sees(row.Managed) && (!trashed || l.mayRestore(row.PublicOnly)) {
			all = append(all, &storedEndpoint{key: key{row.Name, row.PeerKey}, row: row, trashed: trashed, reserved: broken[row.Name] != nil})
		}
	}
	ownFirst(all, func(row db.Endpoint) bool { return l.mayChange(row.Managed) })
	return all, err
}

// addEndpoint creates an endpoint, or takes its row out of the trash, and returns its id.
func (l *loader) addEndpoint(batch *endpoint.Batch, entry endpointEntry, trashed *storedEndpoint) (id string, err error) {
	report := l.report(endpointKind, entry.Name(), "", created)
	l.targets = append(l.targets, report)
	if trashed == nil {
		report.Id, err = batch.Create(l.inDefaultGroup(entry.Settings))
		return report.Id, err
	}
	stored, err := endpoint.Stored(l.tx, trashed.row)
	if err != nil {
		return "", err
	}
	if entry.Settings, err = l.keepOmitted(stored, entry); err != nil {
		return "", err
	}
	report.Id, report.Cause, l.endpointsRestored = trashed.row.ID, restored.New().Cause, true
	return report.Id, batch.Restore(report.Id, stored, entry.Settings)
}

func (l *loader) loadStoredEndpoint(batch *endpoint.Batch, entry endpointEntry, c *storedEndpoint) error {
	row := c.row
	stored, err := endpoint.Stored(l.tx, row)
	if row.Managed && l.Managed && secret.IsUnreadable(err) { // the file has it all
		stored, err = &v1.Endpoint{}, nil
	}
	switch {
	case err != nil:
		return err
	case l.mayChange(row.Managed):
		if entry.Settings, err = l.keepOmitted(stored, entry); err != nil {
			return l.skip(endpointKind, entry.given.GetName(), err)
		}
		changed, err := batch.Update(row.ID, stored, entry.Settings)
		report := l.report(endpointKind, entry.Name(), row.ID, changedIf(changed))
		if l.targets = append(l.targets, report); changed {
			report.Changes = endpointChanges(stored, entry)
		}
		return err
	case stored.GetUrl() != entry.URL() && c.source == entry.PeerKey(l.tx):
		return l.skip(endpointKind, entry.Name(), agentTaken.New(row.Name))
	}
	// Only what the entry sets counts. Its name does not, since most files give none and one is made up.
	wanted, err := resource.Update(stored, entry.given, nil, nil)
	if err != nil {
		return err
	}
	wanted.Name, wanted.Url = stored.GetName(), entry.URL()
	report := l.keep(endpointKind, entry.Name(), row.ID, row.Name, row.Managed, resource.Diff(stored, wanted))
	if stored.GetUrl() == entry.URL() {
		l.targets = append(l.targets, report)
	} else {
		report.Id = "" // it is another agent, which must not get this one's servers
	}
	return nil
}

// keepOmitted gives an entry the stored variables, secrets and groups that it leaves out, unless Apply prunes.
func (l *loader) keepOmitted(stored *v1.Endpoint, entry endpointEntry) (endpoint.Settings, error) {
	if !l.Apply {
		return entry.Settings, nil
	}
	given, before := entry.Proto(), len(l.kept)
	keeps := func(part, name string) bool { return !l.prunesPart(entry.Name() + "." + part + "." + name) }
	kept := &v1.Endpoint{Vars: map[string]string{}, Secrets: map[string]string{}}
	for _, name := range slices.Sorted(maps.Keys(stored.GetVars())) {
		// An empty value, which Check has dropped, asks for the removal.
		if _, named := entry.given.GetVars()[name]; !named && given.GetVars()[name] == "" && keeps("vars", name) {
			kept.Vars[name] = stored.GetVars()[name]
		}
	}
	for _, name := range slices.Sorted(maps.Keys(stored.GetSecrets())) {
		if given.GetSecrets()[name] == "" && keeps("secrets", name) {
			kept.Secrets[name] = stored.GetSecrets()[name]
		}
	}
	// To name a new group is to move: in its old groups too, the endpoint would keep tools that it was meant to lose.
	// A sheet's cell is the whole list.
	groups := given.GetGroups()
	if moves := slices.ContainsFunc(groups, func(name string) bool { return !slices.Contains(stored.GetGroups(), name) }); !moves && l.sheet == nil {
		named := groups
		groups = nil
		for _, name := range stored.GetGroups() { // the first group wins, so those that stay keep their places
			if slices.Contains(given.GetGroups(), name) {
				groups, named = append(groups, named[0]), named[1:]
			} else if slices.Contains(l.groupNames, name) && keeps("groups", name) {
				groups = append(groups, name)
			}
		}
	}
	if len(l.kept) == before {
		return entry.Settings, nil
	}
	merged := proto.CloneOf(given)
	proto.Merge(merged, kept)
	merged.Groups = groups
	return endpoint.Check(merged)
}

// pruneEndpoints moves to the trash what no entry claims. An endpoint with no name of its own is named
// after its URL, so a broken URL hides which one it was: while such entries could account for all that
// left, nothing is removed.
func (l *loader) pruneEndpoints(ctx context.Context, rows []*storedEndpoint) error {
	unidentified := l.skippedEntries(endpointKind)
	var left []*storedEndpoint
	for _, c := range rows {
		if !c.trashed {
			delete(unidentified, c.name)
		}
		if l.mayChange(c.row.Managed) && c.left() && l.prunes(c.name) {
			left = append(left, c)
		}
	}
	var ids []string
	for _, c := range left {
		if len(left) <= len(unidentified) {
			l.report(endpointKind, c.name, c.row.ID, skipped).Cause = keptInDoubt.New().Cause
		} else {
			l.report(endpointKind, c.name, c.row.ID, removed)
			ids = append(ids, c.row.ID)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	if err := l.tx.TrashBindings(ctx, ids, nil); err != nil {
		return err
	}
	return l.tx.TrashEndpoints(ctx, store.TrashTenant, ids)
}
