package group

import (
	"cmp"
	"context"
	"fmt"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/secret"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

// Served returns, by id, those groups that exist, as gateways get them: with their pinned values.
// A binding whose pins cannot be decrypted is paused. The error then is secret.IsUnreadable, and the groups can be used.
func Served(ctx context.Context, st *store.Store, ids []string) (map[string]*clusterv1.RouteGroup, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	rows, err := st.RouteGroupRows(ctx, ids)
	if err != nil {
		return nil, fmt.Errorf("load groups: %w", err)
	}
	served := map[string]*clusterv1.RouteGroup{}
	var caps []*clusterv1.DailyCap
	var unreadable error
	for _, row := range rows {
		g := served[row.GroupID]
		if g == nil {
			settings, err := store.Decode[v1.Group](row.GroupSettings)
			if err != nil {
				return nil, err
			}
			g = &clusterv1.RouteGroup{GroupId: row.GroupID, Stage: settings.GetStage(), Allow: settings.GetAllow()}
			served[row.GroupID] = g
			if settings.GetDailyCap() > 0 {
				g.DailyCap = &clusterv1.DailyCap{Id: row.GroupID, OfGroup: true, Calls: settings.GetDailyCap(), TimeZone: cmp.Or(settings.GetTimeZone(), st.DefaultZone)}
				caps = append(caps, g.DailyCap)
			}
		}
		if row.ID == nil {
			continue
		}
		b, err := servedBinding(st, row)
		if secret.IsUnreadable(err) {
			unreadable = err
			b, err = paused(*row.ServerID, row.ShownSettings)
		}
		if err != nil {
			return nil, err
		}
		if *row.Revision == row.StagedRevision {
			g.StagedBindings = append(g.StagedBindings, b)
		} else {
			g.Bindings = append(g.Bindings, b)
		}
	}
	return served, cmp.Or(st.CountUsed(ctx, caps), unreadable)
}

func servedBinding(st *store.Store, row db.RouteGroupRowsRow) (*v1.Binding, error) {
	if !*row.Enabled {
		return paused(*row.ServerID, row.ShownSettings)
	}
	b, err := resource.Join[v1.Binding](st.Box, *row.ID, row.ShownSettings, row.SealedSettings)
	if err != nil {
		return nil, err
	}
	b.ServerId, b.FirstNewTool, b.GroupId, b.GroupRevision = *row.ServerID, *row.FirstNewTool, row.GroupID, *row.Revision
	b.Naming, err = store.Decode[v1.Naming](row.Naming)
	return b, err
}
