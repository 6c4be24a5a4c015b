package serve_test

import (
	"archive/zip"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"queqiao/e2e/harness"
	"queqiao/internal/pgtest"
	"queqiao/pkg/xiaozhi/simulator"
)

// checkServes starts an instance with no config file, calls through it, and stops it.
func checkServes(t *testing.T, agent *simulator.Agent, args []string) {
	t.Helper()
	process := harness.Start(t, harness.Command(t, args...))
	process.WaitOutput(t, "is ready")
	checkEcho(t, agent)
	if err := process.Stop(t); err != nil {
		t.Fatal(err)
	}
}

func TestBackupMovesAnInstance(t *testing.T) {
	t.Parallel()
	instance, agent := serveEcho(t, harness.Options{PrivateDatabase: true})
	checkEcho(t, agent)
	scratch := t.TempDir()
	live, moved := filepath.Join(scratch, "live.zip"), filepath.Join(scratch, "moved")
	succeed(t, "backup", "--data-dir", instance.DataDir, live)
	refuse(t, "file exists", "backup", "--data-dir", instance.DataDir, live)
	refuse(t, "another queqiao", "restore", "--data-dir", instance.DataDir, live)
	if err := instance.Stop(t); err != nil {
		t.Fatal(err)
	}
	refuse(t, "already holds data", "restore", "--data-dir", instance.DataDir, live)

	damaged := []byte(readFile(t, live))
	damaged[len(damaged)/2]++
	if err := os.WriteFile(live+".damaged", damaged, 0o600); err != nil {
		t.Fatal(err)
	}
	refuse(t, "damaged", "restore", "--data-dir", moved, live+".damaged")

	t.Log("into a new data directory, with its key")
	succeed(t, "restore", "--data-dir", moved, live)
	checkServes(t, agent, serveArgs(moved))

	t.Log("from a stopped instance into an external database, with the key kept apart")
	stopped, database := filepath.Join(scratch, "stopped.zip"), pgtest.NewDB(t)+"&pool_max_conns=8"
	key := readFile(t, moved, "secrets/secret-key")
	succeed(t, "backup", "--data-dir", moved, "--without-key", stopped)
	if strings.Contains(readFile(t, stopped), key) {
		t.Error("--without-key saved the key")
	}
	succeed(t, "restore", "--database-url", database, stopped)
	refuse(t, "secret key is not the one", serveArgs(t.TempDir(), "--database-url", database, "--secret-key", harness.SecretKey)...)
	checkServes(t, agent, serveArgs(t.TempDir(), "--database-url", database, "--secret-key", key))
}

func TestGeneratedKeyRotates(t *testing.T) {
	t.Parallel()
	instance, agent := serveEcho(t, harness.Options{PrivateDatabase: true})
	checkEcho(t, agent)
	if err := instance.Stop(t); err != nil {
		t.Fatal(err)
	}
	keyFile := filepath.Join(instance.DataDir, "secrets", "secret-key")
	old := readFile(t, keyFile)
	succeed(t, "rotate-key", "--data-dir", instance.DataDir)
	instance.Restart(t)
	instance.WaitOutput(t, "every secret is sealed with the current key")
	if err := instance.Stop(t); err != nil {
		t.Fatal(err)
	}
	current := strings.Fields(readFile(t, keyFile))[0]
	refuse(t, "secret key is not the one", serveArgs(instance.DataDir, "--secret-key", old)...)

	if err := os.Remove(keyFile); err != nil {
		t.Fatal(err)
	}
	refuse(t, "put that file back", serveArgs(instance.DataDir)...)
	checkServes(t, agent, serveArgs(instance.DataDir, "--secret-key", current))
}

func TestRestoreThatNeedsANewerPostgresLeavesTheDirectoryNew(t *testing.T) {
	t.Parallel()
	path, dir := filepath.Join(t.TempDir(), "future.zip"), t.TempDir()
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	archive := zip.NewWriter(file)
	_, err = archive.Create("database.dump")
	if err := errors.Join(err, archive.SetComment("Queqiao backup, by PostgreSQL 99"), archive.Close(), file.Close()); err != nil {
		t.Fatal(err)
	}
	refuse(t, "needs PostgreSQL 99", "restore", "--database-url", pgtest.NewDB(t), path)
	refuse(t, "99 or later", "restore", "--data-dir", dir, path)

	refuse(t, "there is no database", "backup", "--data-dir", dir, path+".again")
	harness.Start(t, harness.Command(t, serveArgs(dir)...)).WaitOutput(t, "is ready")
}
