package binding

import (
	"context"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/audit"
	"queqiao/services/registry/secret"
	"queqiao/services/registry/store"
)

// auditBulk tells the audit log what giving next to the endpoints is about to change.
func auditBulk(ctx context.Context, tx *store.Store, serverID string, endpointIDs []string, next Settings, keepsPauses bool) error {
	rows, err := tx.EndpointsWithBinding(ctx, serverID, endpointIDs)
	if err != nil {
		return err
	}
	var many audit.Many
	for _, row := range rows {
		if row.BindingID == nil {
			many.Add("binding", row.Name, audit.Added, func() []*v1.Change { return nil })
			continue
		}
		was, err := Stored(tx, *row.BindingID, row.Enabled, row.ShownSettings, row.SealedSettings)
		if err != nil && !secret.IsUnreadable(err) { // damaged pins may be replaced
			return err
		}
		if keepsPauses {
			next = next.WithPauseOf(was)
		}
		if was != next {
			many.Add("binding", row.Name, audit.Changed, func() []*v1.Change { return was.Diff(next) })
		}
	}
	many.Annotate(ctx)
	return nil
}
