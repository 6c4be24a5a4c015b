// Package backup saves and restores Queqiao's database. A backup is a zip file that holds a
// dump in pg_dump's custom format, endpoints' folders and, for a private database, the generated secret keys.
package backup

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"queqiao/cmd/queqiao/datadir"
	"queqiao/internal/privatepg"
	"queqiao/pkg/cause"
)

const (
	dumpEntry = "database.dump"
	keysEntry = "secret-key"
	// commentFormat is the zip file's comment. An older PostgreSQL than this cannot read the dump.
	commentFormat = "Queqiao backup, by PostgreSQL %d"
	// maxKeysBytes holds over a thousand keys.
	maxKeysBytes = 64 << 10
)

// A Target is a database: the one at DatabaseURL, or else the private one in DataDir.
type Target struct {
	DatabaseURL string
	DataDir     datadir.Dir
	Postgres    privatepg.Config
	// FoldersDir holds endpoints' folders. Default: those in DataDir.
	FoldersDir string
}

func (t Target) isPrivate() bool { return t.DatabaseURL == "" }

func (t Target) folders() string { return cmp.Or(t.FoldersDir, t.DataDir.Folders()) }

// Create writes a consistent backup to a file that must not exist yet, and reports whether
// it holds the secret key.
func Create(ctx context.Context, t Target, path string, includeKey bool) (hasKey bool, err error) {
	var keys []string
	if t.isPrivate() {
		if !privatepg.Exists(t.DataDir.Postgres()) {
			return false, fmt.Errorf(cause.Translate("there is no database in %s; name one with --data-dir or --database-url",
				"%s 中没有数据库，请用 --data-dir 或 --database-url 指定"), t.DataDir)
		}
		if keys, err = t.DataDir.SecretKeys(); err != nil {
			return false, err
		}
	}
	if !includeKey {
		keys = nil
	}
	db, err := t.openForReading(ctx)
	if err != nil {
		return false, err
	}
	defer db.close()

	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return false, err
	}
	if err := errors.Join(writeArchive(ctx, file, db, keys, t.folders()), file.Sync(), file.Close()); err != nil {
		return false, errors.Join(err, os.Remove(path))
	}
	return len(keys) > 0, nil
}

func writeArchive(ctx context.Context, w io.Writer, db *database, keys []string, folders string) error {
	major, err := db.majorOf(ctx, "pg_dump")
	if err != nil {
		return err
	}
	archive := zip.NewWriter(w)
	if err := archive.SetComment(fmt.Sprintf(commentFormat, major)); err != nil {
		return err
	}
	// Entries are stored as they are, since pg_dump compresses its output.
	add := func(name string) (io.Writer, error) {
		header := &zip.FileHeader{Name: name, Method: zip.Store, Modified: time.Now()}
		header.SetMode(0o600)
		return archive.CreateHeader(header)
	}
	dump, err := add(dumpEntry)
	if err != nil {
		return err
	}
	if err := db.run(ctx, nil, dump, "pg_dump", "--format=custom"); err != nil {
		return cmp.Or(archive.Flush(), err) // to pg_dump, a full disk is only a broken pipe
	}
	if len(keys) > 0 {
		entry, err := add(keysEntry)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintln(entry, strings.Join(keys, "\n")); err != nil {
			return err
		}
	}
	if err := addFolders(archive, folders); err != nil {
		return err
	}
	return archive.Close()
}

// Restore loads a backup into an empty database, wholly or not at all. It reports whether it
// put the backup's secret key in the data directory.
func Restore(ctx context.Context, t Target, path string) (hasKey bool, err error) {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return false, fmt.Errorf("read the backup %s: %w", path, err)
	}
	defer archive.Close()
	keys, err := checkArchive(archive)
	if err == nil {
		_, err = fmt.Sscanf(archive.Comment, commentFormat, &t.Postgres.OldestMajor)
	}
	if err != nil {
		return false, fmt.Errorf(cause.Translate("%s is damaged, or is not a Queqiao backup: %w", "%s 已损坏，或不是鹊桥的备份：%w"), path, err)
	}
	if t.isPrivate() {
		if err := t.DataDir.RequireOwner(); err != nil {
			return false, err
		}
	}
	db, err := t.open(ctx)
	if err != nil {
		return false, err
	}
	defer db.close()
	if err := db.requireEmpty(ctx); err != nil {
		return false, err
	}
	if major, err := db.majorOf(ctx, "pg_restore"); err != nil {
		return false, err
	} else if major < t.Postgres.OldestMajor {
		return false, fmt.Errorf(cause.Translate("%s needs PostgreSQL %d or later, but pg_restore is version %d; see --postgres-bin-dir",
			"%s 需要 PostgreSQL %d 或更高版本，但 pg_restore 的版本是 %d；参见 --postgres-bin-dir"), path, t.Postgres.OldestMajor, major)
	}
	undo, err := unpackFolders(&archive.Reader, t.folders())
	if err != nil {
		return false, err
	}
	defer func() {
		if err != nil {
			undo()
		}
	}()
	// The key goes first: a key without its data does no harm, but data without its key is lost.
	if hasKey = t.isPrivate() && len(keys) > 0; hasKey {
		if err := t.DataDir.SetSecretKeys(keys); err != nil {
			return false, err
		}
	}
	dump, err := archive.Open(dumpEntry)
	if err != nil {
		return false, err
	}
	defer dump.Close()
	return hasKey, db.run(ctx, dump, nil, "pg_restore", "--single-transaction", "--no-owner", "--no-privileges")
}

// checkArchive reads the dump to its end, which tests its checksum, and returns the keys.
func checkArchive(archive fs.FS) ([]string, error) {
	dump, err := archive.Open(dumpEntry)
	if err != nil {
		return nil, err
	}
	defer dump.Close()
	if _, err := io.Copy(io.Discard, dump); err != nil {
		return nil, err
	}
	entry, err := archive.Open(keysEntry)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer entry.Close()
	keys, err := io.ReadAll(io.LimitReader(entry, maxKeysBytes))
	return strings.Fields(string(keys)), err
}
