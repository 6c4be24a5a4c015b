package privatepg

import (
	"context"
	"strings"
	"unicode"

	"github.com/jackc/pgx/v5"
)

// anyBytes is the encoding in which PostgreSQL checks no text.
const anyBytes = "SQL_ASCII"

// firstEncoding returns the encoding for initdb, which quotes its own path in a statement. On Windows
// that path is in the system's code page, so a database in UTF-8 refuses it under a Chinese user name.
func firstEncoding(binDir string) string {
	if isASCII(binDir) {
		return "UTF8"
	}
	return anyBytes
}

// finishEncoding turns databases that initdb made in anyBytes into UTF-8, for later connections.
// A new label is all that it takes, since they hold only ASCII yet and their locale is C.
func finishEncoding(ctx context.Context, conn *pgx.Conn) error {
	if conn.PgConn().ParameterStatus("server_encoding") != anyBytes {
		return nil
	}
	_, err := conn.Exec(ctx, "UPDATE pg_database SET encoding = pg_char_to_encoding('UTF8')")
	return err
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r > unicode.MaxASCII })
}
