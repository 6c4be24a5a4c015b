package backup

import (
	"archive/zip"
	"bytes"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"queqiao/cmd/queqiao/datadir"
	"queqiao/internal/pgtest"
	"queqiao/internal/privatepg"
)

const note = "鹊桥 'quoted'\n"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantError(t *testing.T, part string) func(bool, error) {
	return func(_ bool, err error) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("err = %v, want %q in it", err, part)
		}
	}
}

func private(t *testing.T) Target {
	dir := datadir.Dir(t.TempDir())
	return Target{DataDir: dir, Postgres: privatepg.Config{Dir: dir.Postgres(), Throwaway: true, Log: slog.New(slog.DiscardHandler)}}
}

// external returns a new database on the tests' server, after running sql in it.
func external(t *testing.T, sql string) Target {
	target := private(t)
	target.DatabaseURL = pgtest.NewDB(t)
	target.Postgres.BinDir = filepath.Dir(pgtest.Program(t, "pg_dump"))
	must(connect(t, target).Exec(t.Context(), sql))
	return target
}

func connect(t *testing.T, to Target) *pgx.Conn {
	conn := must(pgx.Connect(t.Context(), to.DatabaseURL))
	t.Cleanup(func() { conn.Close(t.Context()) })
	return conn
}

// notesBackup returns the path of a backup that holds note, after running sql.
func notesBackup(t *testing.T, sql string) string {
	path := filepath.Join(t.TempDir(), "notes.zip")
	must(Create(t.Context(), external(t, "CREATE TABLE notes AS SELECT $$"+note+"$$ AS text;"+sql), path, true))
	return path
}

func wantNote(t *testing.T, in Target) {
	t.Helper()
	var got string
	if err := connect(t, in).QueryRow(t.Context(), "SELECT text FROM notes").Scan(&got); got != note {
		t.Errorf("the database holds %q, %v", got, err)
	}
}

func TestDataAndKeysSurviveAMoveThroughPrivateDatabases(t *testing.T) {
	t.Parallel()
	first, second, last := private(t), private(t), external(t, "")
	if must(Restore(t.Context(), first, notesBackup(t, ""))) {
		t.Error("a key was reported in the backup of an external database")
	}
	must(0, first.DataDir.SetSecretKeys([]string{strings.Repeat("k", 43) + "="}))
	must(0, first.DataDir.RotateSecretKey())
	keys := must(first.DataDir.SecretKeys())

	whole, keyless := filepath.Join(t.TempDir(), "whole.zip"), filepath.Join(t.TempDir(), "keyless.zip")
	if !must(Create(t.Context(), first, whole, true)) || !must(Restore(t.Context(), second, whole)) {
		t.Error("the key was not reported")
	}
	if got := must(second.DataDir.SecretKeys()); len(keys) != 2 || !slices.Equal(got, keys) {
		t.Errorf("the keys %v came back as %v", keys, got)
	}
	if mode := must(os.Stat(whole)).Mode(); mode != 0o600 {
		t.Errorf("a backup with the key has the mode %v", mode)
	}
	if must(Create(t.Context(), second, keyless, false)) || bytes.Contains(must(os.ReadFile(keyless)), []byte(keys[0])) {
		t.Error("the key was saved unasked")
	}
	must(Restore(t.Context(), last, keyless))
	wantNote(t, last)

	// A refused restore must not replace the keys of the data that is there.
	must(0, second.DataDir.RotateSecretKey())
	keys = must(second.DataDir.SecretKeys())
	wantError(t, "already holds data")(Restore(t.Context(), second, whole))
	if !slices.Equal(must(second.DataDir.SecretKeys()), keys) {
		t.Error("a refused restore changed the keys")
	}
}

func TestAFailedBackupLeavesNoFileAndSparesAnOldOne(t *testing.T) {
	t.Parallel()
	target, old, path := external(t, ""), notesBackup(t, ""), filepath.Join(t.TempDir(), "new.zip")
	before := must(os.ReadFile(old))
	wantError(t, "exists")(Create(t.Context(), target, old, true))
	if !bytes.Equal(must(os.ReadFile(old)), before) {
		t.Error("an existing file was changed")
	}

	wantError(t, "there is no database")(Create(t.Context(), private(t), path, true))
	target.DatabaseURL += "&dbname=missing"
	wantError(t, `"missing" does not exist`)(Create(t.Context(), target, path, true))
	target.DatabaseURL = "host=127.0.0.1 password=hunter2"
	wantError(t, "must be a URL")(Create(t.Context(), target, path, true))
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a file was left: %v", err)
	}
}

func TestMissingProgramsAreExplained(t *testing.T) {
	t.Parallel()
	target := external(t, "")
	target.Postgres.BinDir = t.TempDir()
	wantError(t, "--postgres-bin-dir")(Create(t.Context(), target, filepath.Join(t.TempDir(), "new.zip"), true))
}

func TestABadFileIsRefusedBeforeAnythingIsMade(t *testing.T) {
	t.Parallel()
	archive := func(entry, comment string) []byte {
		var data bytes.Buffer
		w := zip.NewWriter(&data)
		must(w.Create(entry))
		must(0, errors.Join(w.SetComment(comment), w.Close()))
		return data.Bytes()
	}
	good := must(os.ReadFile(notesBackup(t, "")))
	flipped := slices.Clone(good)
	flipped[len(good)/2]++
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"empty":       {nil, "not a valid zip"},
		"cut short":   {good[:len(good)/2], "not a valid zip"},
		"one bit":     {flipped, "damaged"},
		"another zip": {archive("photo.jpg", ""), "not a Queqiao backup"},
		"no comment":  {archive(dumpEntry, ""), "not a Queqiao backup"},
		"too new":     {archive(dumpEntry, "Queqiao backup, by PostgreSQL 99"), "99 or later"},
	} {
		t.Run(name, func(t *testing.T) {
			target, path := private(t), filepath.Join(t.TempDir(), "bad.zip")
			must(0, os.WriteFile(path, c.data, 0o600))
			wantError(t, c.want)(Restore(t.Context(), external(t, ""), path))
			wantError(t, c.want)(Restore(t.Context(), target, path))
			if privatepg.Exists(target.DataDir.Postgres()) {
				t.Error("a database was made")
			}
		})
	}
}

func TestARestoreThatFailsLateCanBeTriedAgain(t *testing.T) {
	t.Parallel()
	// Indexes are restored after the data, and this one's name is taken.
	path, target := notesBackup(t, "CREATE INDEX taken ON notes (text)"), external(t, "CREATE SEQUENCE taken")
	wantError(t, "already exists")(Restore(t.Context(), target, path))
	must(connect(t, target).Exec(t.Context(), "DROP SEQUENCE taken"))
	must(Restore(t.Context(), target, path))
	wantNote(t, target)
}

func TestTheURLGivenToProgramsHasNoPasswordAndNoDriverSettings(t *testing.T) {
	for address, want := range map[string]string{
		"postgres://ann:p%40ss@db.test/qq?pool_max_conns=8&sslmode=require":                        "postgres://ann@db.test/qq?sslmode=require",
		"postgresql://db.test/qq?password=p%40ss&options=-c%20a%3Db":                               "postgresql://db.test/qq?options=-c%20a%3Db",
		"postgres://ann:p%40ss@db.test/qq?default_query_exec_mode=exec":                            "postgres://ann@db.test/qq",
		"postgres://ann:p%40ss@db.test/qq?statement_cache_capacity=0&description_cache_capacity=0": "postgres://ann@db.test/qq",
	} {
		if db := must(newDatabase(address, "", nil)); db.url.String() != want || db.password != "p@ss" {
			t.Errorf("%s gave %s and %q", address, db.url, db.password)
		}
	}
}
