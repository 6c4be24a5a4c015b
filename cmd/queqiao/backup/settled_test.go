package backup

import (
	"archive/zip"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestAFileThatIsBeingRewrittenIsSavedWhole(t *testing.T) {
	for name, writes := range map[string][]string{
		"emptied and filled": {"", "half", "whole"},
		"never at rest":      slices.Repeat([]string{"whole"}, 10*settleTries),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir := t.TempDir()
				file := filepath.Join(dir, "memory.json")
				var server sync.WaitGroup
				defer server.Wait()
				server.Go(func() {
					for _, text := range writes {
						// The file gets the test's clock. The odd pause keeps a write from falling on a read.
						if err := errors.Join(os.WriteFile(file, []byte(text), 0o600), os.Chtimes(file, time.Now(), time.Now())); err != nil {
							t.Error(err)
						}
						time.Sleep(settleTime/2 + time.Microsecond)
					}
				})
				synctest.Wait()

				archive := archiveOf(t, func(w *zip.Writer) error { return addFolders(w, dir) })

				if saved, err := fs.ReadFile(archive, foldersPrefix+"memory.json"); string(saved) != "whole" {
					t.Errorf("the backup holds %q, %v", saved, err)
				}
			})
		})
	}
}
