package importer

import (
	"context"
	"slices"

	"queqiao/pkg/cause"
	"queqiao/services/registry/endpoint"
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

// usableEndpoints returns the endpoints that pass their checks, and reports the others.
func (l *loader) usableEndpoints() ([]endpoint.Settings, error) {
	var usable []endpoint.Settings
	named := map[string]bool{}
	for _, given := range l.config.GetEndpoints() {
		settings, err := endpoint.Check(given)
		if err == nil && l.managed && named[settings.Name()] {
			err = repeatedName.New()
		}
		if err == nil {
			named[settings.Name()] = true
			usable = append(usable, settings)
		} else if err := l.skip(endpointKind, given.GetName(), err); err != nil {
			return nil, err
		}
	}
	return usable, nil
}

// applyEndpoints makes the managed endpoints equal to the file's.
func (l *loader) applyEndpoints(ctx context.Context) error {
	wanted, err := l.usableEndpoints()
	if err != nil {
		return err
	}
	rows, err := l.tx.EndpointRows(ctx, l.tenantID)
	if err != nil {
		return err
	}
	rows = slices.DeleteFunc(rows, func(row db.Endpoint) bool { return !row.Managed })
	matches, left := l.match(wanted, rows)

	batch := endpoint.Batch{Tx: l.tx, TenantID: l.tenantID, Managed: true}
	for i, settings := range wanted {
		if matches[i] == nil {
			err = l.createEndpoint(&batch, settings)
		} else {
			err = l.updateEndpoint(&batch, *matches[i], settings)
		}
		if err != nil {
			return err
		}
	}
	if err := l.removeEndpoints(ctx, left, rows); err != nil {
		return err
	}
	return batch.Send(ctx)
}

// match finds each wanted endpoint's row by name, or else by agent, so that a renamed one keeps
// its id, socket and history. It also returns the rows that the file does not mention.
func (l *loader) match(wanted []endpoint.Settings, rows []db.Endpoint) (matches []*db.Endpoint, left []db.Endpoint) {
	unclaimed := map[string]*db.Endpoint{}
	for i := range rows {
		unclaimed[rows[i].Name] = &rows[i]
	}
	matches = make([]*db.Endpoint, len(wanted))
	for i, settings := range wanted {
		matches[i] = unclaimed[settings.Name()]
		delete(unclaimed, settings.Name())
	}
	for name := range l.skippedEntries(endpointKind) {
		delete(unclaimed, name)
	}
	byPeer := map[string]*db.Endpoint{}
	for _, row := range unclaimed {
		byPeer[row.PeerKey] = row
	}
	delete(byPeer, "")
	for i, settings := range wanted {
		if matches[i] != nil {
			continue
		}
		if row := byPeer[settings.PeerKey(l.tx)]; row != nil {
			matches[i] = row
			delete(byPeer, row.PeerKey)
			delete(unclaimed, row.Name)
		}
	}
	return matches, slices.DeleteFunc(slices.Clone(rows), func(row db.Endpoint) bool { return unclaimed[row.Name] == nil })
}

func (l *loader) createEndpoint(batch *endpoint.Batch, settings endpoint.Settings) error {
	id, err := batch.Create(settings)
	l.targets = append(l.targets, l.report(endpointKind, settings.Name(), id, created))
	return err
}

func (l *loader) updateEndpoint(batch *endpoint.Batch, row db.Endpoint, settings endpoint.Settings) error {
	stored, err := endpoint.Stored(l.tx, row)
	if err != nil {
		return err
	}
	changed, err := batch.Update(row.ID, stored, settings)
	l.targets = append(l.targets, l.report(endpointKind, settings.Name(), row.ID, changedIf(changed)))
	return err
}

// removeEndpoints deletes what left the file. An endpoint with no name of its own is named after
// its URL, so a broken URL hides which one it was: while such entries could account for all that
// left, nothing is deleted.
func (l *loader) removeEndpoints(ctx context.Context, left, all []db.Endpoint) error {
	if len(left) == 0 {
		return nil
	}
	unidentified := l.skippedEntries(endpointKind)
	for _, row := range all {
		delete(unidentified, row.Name)
	}
	var ids []string
	for _, row := range left {
		if len(left) <= len(unidentified) {
			l.report(endpointKind, row.Name, row.ID, skipped).Cause = keptInDoubt.New().Cause
		} else {
			l.report(endpointKind, row.Name, row.ID, removed)
			ids = append(ids, row.ID)
		}
	}
	return l.tx.DeleteEndpoints(ctx, l.tenantID, ids)
}

// importEndpoints adds the endpoints that the tenant lacks, as far as its quota goes.
func (l *loader) importEndpoints(ctx context.Context) error {
	wanted, err := l.usableEndpoints()
	if err != nil {
		return err
	}
	room, err := endpoint.Room(ctx, l.tx, l.tenantID)
	if err != nil {
		return err
	}
	same, agents, err := l.storedEndpoints(ctx)
	if err != nil {
		return err
	}
	batch := endpoint.Batch{Tx: l.tx, TenantID: l.tenantID}
	for _, settings := range wanted {
		identity := endpointIdentity(settings.Name(), settings.URL())
		if id := same[identity]; id != "" {
			l.targets = append(l.targets, l.report(endpointKind, settings.Name(), id, unchanged))
		} else if other, taken := agents[settings.PeerKey(l.tx)]; taken {
			err = l.skip(endpointKind, settings.Name(), agentTaken.New(other))
		} else if room <= 0 {
			err = l.skip(endpointKind, settings.Name(), endpoint.OverQuota.New())
		} else {
			room--
			err = l.createEndpoint(&batch, settings)
			same[identity] = l.targets[len(l.targets)-1].GetId()
		}
		if err != nil {
			return err
		}
	}
	return batch.Send(ctx)
}

// storedEndpoints returns the tenant's endpoint ids by identity, and their names by peer key.
func (l *loader) storedEndpoints(ctx context.Context) (ids, names map[string]string, err error) {
	rows, err := l.tx.EndpointRows(ctx, l.tenantID)
	if err != nil {
		return nil, nil, err
	}
	ids, names = map[string]string{}, map[string]string{}
	for _, row := range rows {
		stored, err := endpoint.Stored(l.tx, row)
		if err != nil {
			return nil, nil, err
		}
		ids[endpointIdentity(row.Name, stored.GetUrl())], names[row.PeerKey] = row.ID, row.Name
		l.fromFile[row.ID] = row.Managed
	}
	delete(names, "")
	return ids, names, nil
}

// endpointIdentity is equal for an imported endpoint and the stored one that it repeats.
func endpointIdentity(name, url string) string {
	if url == "" {
		return "outlet " + name
	}
	return url
}
