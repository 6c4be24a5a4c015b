package importer

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/paste"
	"queqiao/pkg/toolset"
	"queqiao/services/registry/binding"
	"queqiao/services/registry/secret"
	"queqiao/services/registry/store"
)

// A bindResult names the endpoints whose binding to a server is new, differed from the entry's, or is removed.
type bindResult struct {
	added, differing, removed []string
	changes                   []*v1.Change // of the first that differed
}

// bind gives a server to the endpoints of the configuration that get it. A new binding starts from the shapes in defaults.
// One that exists is changed or pruned only with replace.
func (l *loader) bind(ctx context.Context, tx *store.Store, serverID string, given *v1.ConfigServer, defaults *v1.ToolDefaults, replace bool) (result bindResult, err error) {
	common := cmp.Or(given.GetBinding(), &v1.Binding{AllTools: true})
	checked := map[*v1.Binding]binding.Settings{}
	check := func(b *v1.Binding) (settings binding.Settings, err error) {
		settings, done := checked[b]
		if !done {
			settings, err = binding.Check(toolset.WithDefaultShapes(defaults, b))
			checked[b] = settings
		}
		return settings, err
	}
	if _, err := check(common); err != nil { // even with no endpoint, since the server keeps it
		return result, err
	}
	rows, err := tx.ServerBindings(ctx, serverID)
	if err != nil {
		return result, err
	}
	stored := make(map[string]binding.Settings, len(rows))
	for _, row := range rows {
		stored[row.EndpointID], err = binding.Stored(tx, row.ID, row.Enabled, row.ShownSettings, row.SealedSettings)
		if l.Managed && secret.IsUnreadable(err) { // it now differs from the file's, which replaces it
			err = nil
		}
		if err != nil {
			return result, err
		}
	}
	writes := map[binding.Settings][]string{} // endpoint ids
	unbound, prunedIDs := l.withoutCommonBinding(given), []string{}
	for _, target := range l.targets {
		own := given.GetEndpointBindings()[target.GetName()]
		if own == nil && unbound[target.GetName()] {
			if _, bound := stored[target.GetId()]; bound && replace && l.prunes(bindingsName(given.GetServer().GetName(), []string{target.GetName()})) {
				result.removed, prunedIDs = append(result.removed, target.GetName()), append(prunedIDs, target.GetId())
			}
			continue
		}
		own = cmp.Or(own, common)
		wanted, err := check(own)
		if err != nil {
			return result, err
		}
		was, bound := stored[target.GetId()]
		if bound && !replace && own.Enabled == nil {
			wanted = wanted.WithPauseOf(was)
		}
		if bound && replace {
			if wanted, err = keepRules(l, wanted, was, bindingsName(given.GetServer().GetName(), []string{target.GetName()})); err != nil {
				return result, err
			}
		}
		switch {
		case !bound:
			result.added = append(result.added, target.GetName())
		case was == wanted:
			continue
		default:
			result.differing = append(result.differing, target.GetName())
			if result.changes == nil {
				result.changes = was.Diff(wanted)
			}
		}
		if !bound || replace {
			if writes[wanted] == nil && l.knowsTools(serverID) {
				if err := binding.CheckRules(ctx, tx, was.Proto(), wanted.Proto(), serverID); err != nil {
					return result, err
				}
			}
			stored[target.GetId()] = wanted
			writes[wanted] = append(writes[wanted], target.GetId())
		}
	}
	if err := tx.UnbindEndpoints(ctx, serverID, prunedIDs); err != nil {
		return result, err
	}
	for settings, endpointIDs := range writes {
		added, err := binding.Put(ctx, tx, l.tenantID, serverID, endpointIDs, settings)
		if err != nil {
			return result, err
		}
		l.rows += added
	}
	return result, nil
}

// withoutCommonBinding returns the names of the endpoints that get a server only by a binding of their own.
func (l *loader) withoutCommonBinding(given *v1.ConfigServer) map[string]bool {
	names := make(map[string]bool, len(l.grouped))
	maps.Copy(names, l.grouped)
	for _, name := range given.GetUnboundEndpoints() {
		names[paste.Line(name)] = true
	}
	return names
}

// reportBindings gives a line to each way in which a server's bindings changed.
func (l *loader) reportBindings(server string, bound bindResult) {
	if len(bound.added) > 0 {
		l.report(bindingKind, bindingsName(server, bound.added), "", created)
	}
	if len(bound.differing) > 0 {
		l.report(bindingKind, bindingsName(server, bound.differing), "", updated).Changes = bound.changes
	}
	if len(bound.removed) > 0 {
		l.report(bindingKind, bindingsName(server, bound.removed), "", removed)
		l.removedParts += len(bound.removed)
	}
}

// bindingsName is how one line of a report names a server's bindings to some endpoints.
func bindingsName(server string, endpoints []string) string {
	return server + " → " + shortList(endpoints)
}

func shortList(names []string) string {
	const shown = 3
	list := strings.Join(names[:min(len(names), shown)], ", ")
	if len(names) > shown {
		list += fmt.Sprintf(" (+%d)", len(names)-shown)
	}
	return list
}

// restoreBindings brings back the bindings of restored endpoints, to the file's servers and to any others.
func (l *loader) restoreBindings(ctx context.Context) error {
	if !l.endpointsRestored {
		return nil
	}
	serverIDs, err := l.tx.ServersOfTrashedBindings(ctx, l.tenantID)
	if err != nil {
		return err
	}
	for _, id := range serverIDs {
		if err := binding.Restore(ctx, l.tx, l.tenantID, id); err != nil {
			return err
		}
	}
	return nil
}
