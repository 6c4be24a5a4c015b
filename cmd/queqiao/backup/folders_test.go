package backup

import (
	"archive/zip"
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func archiveOf(t *testing.T, fill func(*zip.Writer) error) *zip.Reader {
	var data bytes.Buffer
	w := zip.NewWriter(&data)
	check(t, fill(w), w.Close())
	archive, err := zip.NewReader(bytes.NewReader(data.Bytes()), int64(data.Len()))
	check(t, err)
	return archive
}

func TestFoldersComeBackWholeAndOverwriteNothing(t *testing.T) {
	from, to := t.TempDir(), filepath.Join(t.TempDir(), "folders")
	check(t,
		os.MkdirAll(from+"/server/endpoint", 0o700), os.Mkdir(from+"/unused server", 0o700),
		os.WriteFile(from+"/server/endpoint/笔记", []byte("kept"), 0o600), os.Symlink("笔记", from+"/server/endpoint/link"))
	archive := archiveOf(t, func(w *zip.Writer) error { return addFolders(w, from) })
	_, err := unpackFolders(archive, to)
	check(t, err)

	text, readErr := os.ReadFile(to + "/server/endpoint/link")
	target, linkErr := os.Readlink(to + "/server/endpoint/link")
	_, emptyErr := os.ReadDir(to + "/unused server")
	if check(t, readErr, linkErr, emptyErr); string(text) != "kept" || target != "笔记" {
		t.Errorf("the link leads to %q, which holds %q", target, text)
	}
	if _, err := unpackFolders(archive, to); err == nil || !strings.Contains(err.Error(), "not empty") {
		t.Errorf("a second restore gave %v", err)
	}
}

func TestAnEntryOutsideTheFoldersRestoresNothing(t *testing.T) {
	parent := t.TempDir()
	archive := archiveOf(t, func(w *zip.Writer) error {
		_, good := w.Create(foldersPrefix + "good")
		_, bad := w.Create(foldersPrefix + "../outside")
		return errors.Join(good, bad)
	})
	_, err := unpackFolders(archive, parent+"/folders")
	inside, _ := os.ReadDir(parent + "/folders")
	if _, outside := os.Stat(parent + "/outside"); err == nil || outside == nil || len(inside) > 0 {
		t.Errorf("unpackFolders gave %v, and left %v; outside: %v", err, inside, outside)
	}
}
