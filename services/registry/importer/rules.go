package importer

import (
	"context"
	"maps"
	"slices"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/binding"
	"queqiao/services/registry/group"
	"queqiao/services/registry/store"
)

// keepRules gives the settings of a binding or a group the stored rules wherever they have none, unless Apply prunes.
func keepRules[S interface{ WithRulesOf(S) (S, bool, error) }](l *loader, wanted, stored S, name string) (S, error) {
	kept, differs, err := wanted.WithRulesOf(stored)
	if !differs || l.prunes(name+": allow") {
		return wanted, nil
	}
	return kept, err
}

// knowsTools reports whether new rules are checked against these servers' stored tools. Those of a server that has
// just changed may be out of date. The watched file is not checked, since skipping its entry would leave no rule at all.
func (l *loader) knowsTools(serverIDs ...string) bool {
	return !l.Managed && !slices.ContainsFunc(serverIDs, func(id string) bool { return l.changedServers[id] })
}

// fitGroupRules refuses a rule that next adds and that does not fit the tools of the group's servers.
func (l *loader) fitGroupRules(ctx context.Context, tx *store.Store, stored, wanted group.Settings) error {
	was, next := stored.Proto(), wanted.Proto()
	serverIDs := slices.Sorted(maps.Keys(next.GetBindings()))
	for _, id := range serverIDs {
		if !l.knowsTools(id) {
			continue
		}
		if err := binding.CheckRules(ctx, tx, was.GetBindings()[id], next.GetBindings()[id], id); err != nil {
			return err
		}
	}
	if !l.knowsTools(serverIDs...) {
		return nil
	}
	return binding.CheckRules(ctx, tx, &v1.Binding{Allow: was.GetAllow()}, &v1.Binding{Allow: next.GetAllow()}, serverIDs...)
}
