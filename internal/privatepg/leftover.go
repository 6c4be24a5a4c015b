package privatepg

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"queqiao/pkg/backoff"
)

const (
	// cannotConnectNow is the SQLSTATE of a server that is starting or stopping.
	cannotConnectNow = "57P03"
	// probeTimeout bounds the wait for whatever else has taken the old port.
	probeTimeout = 5 * time.Second
)

// A pidFile is what a postmaster records about itself.
type pidFile struct {
	pid, port int
	ready     bool
}

func (c *cluster) pidPath() string { return filepath.Join(c.dir, dataDir, "postmaster.pid") }

func (c *cluster) readPIDFile() (pidFile, error) {
	const portLine, statusLine = 3, 7
	text, err := os.ReadFile(c.pidPath())
	lines := strings.Split(string(text), "\n")
	if len(lines) <= statusLine {
		return pidFile{}, err
	}
	pid, _ := strconv.Atoi(strings.TrimSpace(lines[0]))
	port, _ := strconv.Atoi(strings.TrimSpace(lines[portLine]))
	return pidFile{pid: pid, port: port, ready: strings.TrimSpace(lines[statusLine]) == "ready"}, nil
}

// stopLeftover clears the way after a crash. The recorded process id may since have gone to
// another program, so a server is signalled only after it has said that it is this cluster.
// Removing a stale file is safe: PostgreSQL also refuses to start while an earlier server
// still holds the directory's shared memory.
func (c *cluster) stopLeftover(ctx context.Context) error {
	for {
		leftover, err := c.readPIDFile()
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		name, err := c.nameOfServerAt(ctx, leftover.port)
		refusal, _ := errors.AsType[*pgconn.PgError](err)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case name == c.name():
			if err := c.stopByPIDFile(ctx); err != nil && exists(c.pidPath()) {
				return err
			}
		case refusal != nil && refusal.Code == cannotConnectNow:
			backoff.Sleep(ctx, pollInterval)
		default:
			return os.RemoveAll(c.pidPath())
		}
	}
}

func (c *cluster) nameOfServerAt(ctx context.Context, port int) (name string, err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	conn, err := pgx.Connect(ctx, c.url(port, Database))
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	err = conn.QueryRow(ctx, "SHOW cluster_name").Scan(&name)
	return name, err
}

func (c *cluster) stopByPIDFile(ctx context.Context) error {
	_, err := c.run(ctx, filepath.Join(c.binDir, "pg_ctl"), "stop", "--wait", "--mode", "fast", "--pgdata", c.pathForChild(dataDir))
	return err
}
