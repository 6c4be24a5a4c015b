package serve_test

import (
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
	refuse(t, "another queqiao", "restore", "--data-dir", instance.DataDir, live)
	if err := instance.Stop(t); err != nil {
		t.Fatal(err)
	}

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
