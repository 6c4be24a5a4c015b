//go:build unix

package privatepg

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
)

func start(t *testing.T, dir string) *Server {
	t.Helper()
	server, err := Start(t.Context(), Config{Dir: dir, Throwaway: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := server.Stop(); err != nil {
			t.Error(err)
		}
	})
	return server
}

func execute(t *testing.T, server *Server, statement string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), server.URL(Database))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	if _, err := conn.Exec(t.Context(), statement); err != nil {
		t.Fatal(err)
	}
}

// The steps share one directory because creating it is the slow part.
func TestDataOutlivesItsServer(t *testing.T) {
	t.Parallel()
	// Longer than a Unix socket's path may be, and under a folder that only its owner can enter.
	home := filepath.Join(t.TempDir(), "home 家")
	dir := filepath.Join(home, strings.Repeat("long", 40), "postgres")
	if err := os.MkdirAll(filepath.Join(dir, stagingDir, "left by an interrupted initdb"), 0o700); err != nil {
		t.Fatal(err)
	}
	first := start(t, dir)
	execute(t, first, "CREATE TABLE kept (id int)")

	guess, _ := url.Parse(first.URL(Database))
	guess.User = url.UserPassword(superuser, "guess")
	if _, err := pgx.Connect(t.Context(), guess.String()); err == nil {
		t.Error("a wrong password was accepted")
	}

	t.Log("a server that was left running is stopped")
	second := start(t, dir)
	<-first.Exited()
	execute(t, second, "SELECT FROM kept")

	t.Log("a stale process id that now belongs to another program is ignored")
	stale, err := os.ReadFile(second.cluster.pidPath())
	if err != nil {
		t.Fatal(err)
	}
	if err := second.Stop(); err != nil {
		t.Fatal(err)
	}
	_, rest, _ := strings.Cut(string(stale), "\n")
	if err := os.WriteFile(second.cluster.pidPath(), fmt.Appendf(nil, "%d\n%s", os.Getppid(), rest), 0o600); err != nil {
		t.Fatal(err)
	}
	third := start(t, dir)
	execute(t, third, "SELECT FROM kept")

	t.Log("an exit is explained by the log, or else by a disk that takes no log")
	if err := third.Stop(); err != nil {
		t.Fatal(err)
	}
	if err := third.Err(); !strings.Contains(err.Error(), "database system is shut down") {
		t.Errorf("Err = %v, want the end of the log", err)
	}
	if err := os.RemoveAll(dir); err != nil {
		t.Fatal(err)
	}
	if err := third.Err(); !strings.Contains(err.Error(), "nothing can be written to "+dir) {
		t.Errorf("Err = %v, want it to blame the disk", err)
	}
}

func TestDataOfAnotherVersionIsNotTouched(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	version := filepath.Join(dir, dataDir, "PG_VERSION")
	if err := os.Mkdir(filepath.Dir(version), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(version, []byte("9.6\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := Start(t.Context(), Config{Dir: dir})
	if err == nil || !strings.Contains(err.Error(), "PostgreSQL 9.6, which made the data") {
		t.Errorf("Start = %v, want an error that names the version to install", err)
	}
	if entries, _ := os.ReadDir(filepath.Dir(version)); len(entries) != 1 {
		t.Errorf("the data directory now holds %v", entries)
	}
}

func TestDownloadWithAWrongChecksumIsRefused(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	var asked atomic.Value
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Store(r.URL.Path)
		fmt.Fprint(w, "not the published archive")
	}))
	defer mirror.Close()

	_, err := new(cluster).download(t.Context(), Config{Mirror: mirror.URL}.withDefaults(), "17")
	if err == nil || !strings.Contains(err.Error(), "SHA-256 mismatch") {
		t.Errorf("download = %v, want a checksum error", err)
	}
	if path, _ := asked.Load().(string); !strings.HasPrefix(path, "/17.") {
		t.Errorf("the mirror was asked for %q, want the data's major version", path)
	}
}
