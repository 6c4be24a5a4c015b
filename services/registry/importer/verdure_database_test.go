package importer

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"

	"queqiao/internal/pgtest"
)

func TestATableIsReadOnlyUpToItsLimit(t *testing.T) {
	t.Parallel()
	conn, err := pgx.Connect(t.Context(), pgtest.NewDB(t))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	read := func(count int) (int, error) {
		tx, err := conn.Begin(t.Context())
		if err == nil {
			defer func() { _ = tx.Rollback(t.Context()) }()
			_, err = tx.Exec(t.Context(), fmt.Sprintf(`CREATE VIEW many AS SELECT generate_series(1, %d) AS "Id", true AS "On"`, count))
		}
		if err != nil {
			t.Fatal(err)
		}
		rows, err := readTable[struct {
			ID string
			On bool
		}](t.Context(), tx, "many", "On", "Id")
		return len(rows), err
	}
	if got, err := read(100_000); got != 100_000 || err != nil {
		t.Errorf("read %d rows of 100,000: %v", got, err)
	}
	if got, err := read(500_000); !tooManyRows.Is(err) {
		t.Errorf("read %d rows of 500,000: %v", got, err)
	}
}
