package binding

import (
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/variable"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store"
)

// EscapeOldTexts completes the migration that brought variables, in the part that SQL cannot do. Settings and
// pins that were stored before it keep their meaning, even if they look like variables. Replicas may run it at once.
func EscapeOldTexts(ctx context.Context, st *store.Store) error {
	for more := true; more; {
		err := st.Tx(ctx, func(tx *store.Store) error {
			ids, err := tx.ClaimUnescapedSettings(ctx, upgradeBatch)
			if more = len(ids) > 0; err != nil || !more {
				return err
			}
			return escapeRows(ctx, tx, ids)
		})
		if err != nil {
			return fmt.Errorf("escape settings that were stored before variables: %w", err)
		}
	}
	return nil
}

// escapeRows takes the ids of bindings and servers.
func escapeRows(ctx context.Context, tx *store.Store, ids []string) error {
	rows, err := tx.SealedBindingSettings(ctx, ids)
	if err != nil {
		return err
	}
	for _, row := range rows {
		ids = slices.DeleteFunc(ids, func(id string) bool { return id == row.ID })
		stored, err := resource.Open[v1.Binding](tx.Box, row.ID, row.SealedSettings)
		if err != nil {
			return err
		}
		escaped := proto.CloneOf(stored)
		if escapePins(escaped.GetShapes()); proto.Equal(stored, escaped) {
			continue
		}
		_, sealed, err := resource.Seal(tx.Box, row.ID, escaped)
		if err == nil {
			err = tx.SealBindings(ctx, []string{row.ID}, [][]byte{sealed})
		}
		if err != nil {
			return err
		}
	}
	for _, id := range ids {
		if err := escapeServer(ctx, tx, id); err != nil && !store.IsMissing(err) {
			return err
		}
	}
	return nil
}

func escapeServer(ctx context.Context, tx *store.Store, id string) error {
	sealed, err := tx.SealedServerSettings(ctx, id)
	if err != nil {
		return err
	}
	stored, err := resource.Open[v1.Server](tx.Box, id, sealed)
	if err != nil {
		return err
	}
	escaped := proto.CloneOf(stored)
	variable.EscapeServer(escaped)
	if escapePins(escaped.GetToolDefaults().GetShapes()); proto.Equal(stored, escaped) {
		return nil
	}
	shown, sealed, err := resource.Seal(tx.Box, id, escaped)
	if err != nil {
		return err
	}
	return tx.ResealServer(ctx, id, shown, sealed)
}

func escapePins(shapes map[string]*v1.ToolShape) {
	for _, shape := range shapes {
		for argument, value := range shape.GetPinned() {
			shape.Pinned[argument] = variable.Escape(value)
		}
	}
}
