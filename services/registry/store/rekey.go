package store

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// rekeyPageRows bounds memory, since one value can be an API document of many megabytes.
const rekeyPageRows = 32

// A column named sealed_* is bound to its row's id, so a new table is covered with no code here.
// The keyring comes last. Start-up checks the key against it, so until all else is done,
// a registry that lacks the previous key refuses to start.
const sealedColumns = `
SELECT table_name::text, column_name::text FROM information_schema.columns
JOIN information_schema.tables USING (table_schema, table_name)
WHERE table_schema = current_schema() AND table_type = 'BASE TABLE' AND column_name LIKE 'sealed\_%'
ORDER BY table_name = 'keyring', table_name, column_name`

type sealedColumn struct{ Table, Name string }

type sealedValue struct {
	ID     string
	Sealed []byte
}

// Rekey finishes a rotation of the secret key. It seals with the current key whatever another key sealed, and returns how many values
// that was. It is safe beside edits and beside other replicas' runs. A value that cannot be
// decrypted does not stop the others, and is the error in the end.
func (s *Store) Rekey(ctx context.Context) (int, error) {
	rows, _ := s.Conn.Query(ctx, sealedColumns)
	columns, err := pgx.CollectRows(rows, pgx.RowToStructByPos[sealedColumn])
	if err != nil {
		return 0, fmt.Errorf("find the sealed columns: %w", err)
	}
	total := 0
	var unreadable error
	for _, c := range columns {
		n, err := s.reseal(ctx, c, &unreadable)
		if total += n; err != nil {
			return total, fmt.Errorf("seal %s.%s again: %w", c.Table, c.Name, err)
		}
	}
	return total, unreadable
}

func (s *Store) reseal(ctx context.Context, c sealedColumn, unreadable *error) (int, error) {
	table, name := pgx.Identifier{c.Table}.Sanitize(), pgx.Identifier{c.Name}.Sanitize()
	find := fmt.Sprintf(`SELECT id::text AS key, %[2]s FROM %[1]s WHERE id > $1 AND substring(%[2]s for length($2::bytea)) <> $2 ORDER BY id LIMIT %[3]d`, table, name, rekeyPageRows)
	replace := fmt.Sprintf(`UPDATE %[1]s SET %[2]s = $3 WHERE id = $1 AND %[2]s = $2`, table, name)

	done := 0
	for after := "00000000-0000-0000-0000-000000000000"; ; {
		rows, _ := s.Conn.Query(ctx, find, after, s.Box.KeyID())
		secrets, err := pgx.CollectRows(rows, pgx.RowToStructByPos[sealedValue])
		if err != nil || len(secrets) == 0 {
			return done, err
		}
		// One transaction for the page spares a disk flush for each value.
		var resealed int
		err = s.Tx(ctx, func(tx *Store) error {
			resealed = 0
			for _, value := range secrets {
				fresh, err := tx.Box.Reseal(value.ID, value.Sealed)
				if err != nil {
					*unreadable = err
					continue
				}
				resealed++
				if _, err := tx.Conn.Exec(ctx, replace, value.ID, value.Sealed, fresh); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return done, err
		}
		done, after = done+resealed, secrets[len(secrets)-1].ID
	}
}
