package server

import (
	"context"

	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

// Restore takes a server out of the trash, gives it new settings and has it discovered again.
// No quota applies if it returns as the config file's.
func Restore(ctx context.Context, tx *store.Store, row db.Server, next Settings, managed bool) error {
	row.TenantID = *row.RemovedFrom
	if !managed {
		if _, err := admit(ctx, tx, row.TenantID); err != nil {
			return err
		}
	}
	if err := tx.RestoreServer(ctx, managed, row.ID); err != nil {
		return err
	}
	if _, err := Update(ctx, tx, row, next); err != nil {
		return err
	}
	return tx.ReconnectServer(ctx, row.ID)
}
