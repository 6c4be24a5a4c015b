// Package pgtest gives each test an empty database on a real PostgreSQL.
// A test binary starts one server, which is removed when the binary exits.
package pgtest

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"queqiao/internal/privatepg"
)

// janitor removes the directory $1 when its input closes, which is when the test binary ends,
// however it ends. Tests therefore need no TestMain.
const janitor = `trap '' INT TERM HUP
read -r _
pidfile="$1/data/postmaster.pid"
kill -QUIT "$(head -n 1 "$pidfile")"
tries=0
while [ -e "$pidfile" ] && [ $((tries += 1)) -lt 300 ]; do sleep 0.1; done
rm -rf "$1"`

var (
	sharedServer = sync.OnceValues(startServer)
	databases    atomic.Int64
	// janitorInput is held so that the garbage collector does not close it.
	janitorInput io.Closer
)

// NewDB returns the URL of a new, empty database, which is dropped when the test ends.
func NewDB(t testing.TB) string {
	t.Helper()
	server, err := sharedServer()
	if err != nil {
		t.Fatalf("start the test database: %v", err)
	}
	name := fmt.Sprintf("test_%d", databases.Add(1))
	if err := execute(server, "CREATE DATABASE "+name+" TEMPLATE template0"); err != nil {
		t.Fatalf("create a test database: %v", err)
	}
	t.Cleanup(func() {
		if err := execute(server, "DROP DATABASE "+name+" WITH (FORCE)"); err != nil {
			t.Errorf("drop the test database: %v", err)
		}
	})
	return server.URL(name)
}

// Program returns the path of a program of the tests' PostgreSQL, such as pg_dump, which need not be on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	server, err := sharedServer()
	if err != nil {
		t.Fatalf("start the test database: %v", err)
	}
	return filepath.Join(server.BinDir(), name)
}

func startServer() (*privatepg.Server, error) {
	dir, err := os.MkdirTemp("", "queqiao-pgtest-")
	if err != nil {
		return nil, err
	}
	cmd := exec.Command("/bin/sh", "-c", janitor, "janitor", dir)
	if janitorInput, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	server, err := privatepg.Start(context.Background(), privatepg.Config{
		Dir: dir, Throwaway: true,
		// Parallel tests each hold a pool.
		Settings: []string{"max_connections=500", "shared_buffers=128MB"},
	})
	if err != nil {
		_ = janitorInput.Close()
	}
	return server, err
}

func execute(server *privatepg.Server, statement string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, server.URL(privatepg.Database))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	return err
}
