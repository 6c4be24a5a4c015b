//go:build unix

package privatepg

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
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
	if err == nil || !strings.Contains(err.Error(), "PostgreSQL 9.6") {
		t.Errorf("Start = %v, want an error that names the version to install", err)
	}
	if entries, _ := os.ReadDir(filepath.Dir(version)); len(entries) != 1 {
		t.Errorf("the data directory now holds %v", entries)
	}
}

// Under a Chinese user name, Windows gives initdb its own path in GBK. A folder with those bytes
// in its name does the same here. The programs are copied because they look behind links.
func TestProgramsUnderAPathThatIsNotUTF8(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("needs Linux, where a name may hold any bytes")
	}
	installed := &cluster{dir: t.TempDir()}
	check(t, installed.findPrograms(t.Context(), Config{}.withDefaults(), versions{oldest: oldestMajor}))
	binDir, err := filepath.EvalSymlinks(installed.binDir)
	check(t, err)
	top, err := os.MkdirTemp("", "queqiao-gbk-") // unlike t.TempDir, in a folder that the account can enter
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(top) })
	moved := filepath.Join(top, "\xd5\xc5\xc8\xfd", binDir) // 张三
	check(t, os.MkdirAll(moved, 0o755))
	for _, name := range []string{"initdb", "pg_ctl", "postgres"} {
		program, err := os.ReadFile(filepath.Join(binDir, name))
		check(t, err)
		check(t, os.WriteFile(filepath.Join(moved, name), program, 0o755))
	}
	// All else is where they expect it: beside each folder above them.
	for from, to := binDir, moved; from != "/"; from, to = filepath.Dir(from), filepath.Dir(to) {
		entries, _ := os.ReadDir(filepath.Dir(from))
		for _, entry := range entries {
			if entry.Name() != filepath.Base(from) {
				check(t, os.Symlink(filepath.Join(filepath.Dir(from), entry.Name()), filepath.Join(filepath.Dir(to), entry.Name())))
			}
		}
	}
	check(t, makeReadable(top))

	server, err := Start(t.Context(), Config{Dir: t.TempDir(), BinDir: moved, Throwaway: true})
	check(t, err)
	defer func() { check(t, server.Stop()) }()
	conn, err := pgx.Connect(t.Context(), server.URL(Database))
	check(t, err)
	defer conn.Close(t.Context())
	var characters int
	check(t, conn.QueryRow(t.Context(), "SELECT length('鹊桥')").Scan(&characters))
	if characters != 2 {
		t.Errorf("the database counts %d characters in 鹊桥, so it is not in UTF-8", characters)
	}
}

func TestABundleCountsUnlessAnotherUserPutItThere(t *testing.T) {
	t.Parallel()
	program, bundle := filepath.Join(t.TempDir(), "queqiao"), t.TempDir()
	check(t, os.WriteFile(program, nil, 0o700))
	if !cameWith(program, bundle) || cameWith(program, filepath.Join(bundle, "missing")) {
		t.Error("want this user's folder to count, and a missing one not to")
	}
	if os.Geteuid() != 0 {
		return // only root can give files away
	}
	const builder, stranger = 1001, 1002
	check(t, os.Chown(program, builder, builder))
	for owner, want := range map[int]bool{0: true, builder: true, stranger: false} {
		check(t, os.Chown(bundle, owner, owner))
		if got := cameWith(program, bundle); got != want {
			t.Errorf("a folder of user %d beside a program of user %d counts: %t", owner, builder, got)
		}
	}
}

func TestCopyOfABundleIsWholeAndReadable(t *testing.T) {
	t.Parallel()
	bundle, cache := t.TempDir(), filepath.Join(t.TempDir(), "cache")
	check(t, os.Mkdir(filepath.Join(bundle, "bin"), 0o700))
	for _, build := range []string{"a build", "a later build"} {
		check(t, os.WriteFile(filepath.Join(bundle, "bin", "postgres"), []byte(build), 0o700))
		for range 2 {
			copied, err := copyBundle(bundle, cache)
			check(t, err)
			program := filepath.Join(copied, "bin", "postgres")
			if got, _ := os.ReadFile(program); string(got) != build {
				t.Errorf("the copy holds %q, want %q", got, build)
			}
			for _, path := range []string{cache, copied, program} {
				if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o755 {
					t.Errorf("%s: %v, %v; want the mode 755", path, info, err)
				}
			}
		}
	}
	if entries, _ := os.ReadDir(cache); len(entries) != 2 {
		t.Errorf("the cache holds %v, want one copy of each build", entries)
	}
}
