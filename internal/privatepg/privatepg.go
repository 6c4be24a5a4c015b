// Package privatepg runs a PostgreSQL server that belongs to this process. It listens on a
// free loopback port with a generated password, which works on every system and with a
// directory of any length, unlike a Unix socket.
package privatepg

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"queqiao/pkg/backoff"
)

// Database is the one that a new server has.
const Database = "postgres"

const (
	superuser = "queqiao"
	// pollInterval is short because it adds to every start.
	pollInterval = 5 * time.Millisecond
	// portAttempts covers a free port that is taken before PostgreSQL binds it.
	portAttempts = 3
)

// Config describes a server. Only Dir is required.
type Config struct {
	// Dir holds the data, password and log. The caller must keep other users of it away.
	Dir string
	// BinDir names the folder of the PostgreSQL programs, instead of searching for them.
	BinDir string
	// Mirror replaces the place from which PostgreSQL is downloaded when none is installed.
	Mirror string
	// OldestMajor rules out earlier versions of PostgreSQL for a new database.
	OldestMajor int
	// Throwaway trades crash safety for speed.
	Throwaway bool
	// Settings are further server parameters, each as "name=value".
	Settings []string
	Log      *slog.Logger
}

func (cfg Config) withDefaults() Config {
	cfg.Log = cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	cfg.OldestMajor = max(cfg.OldestMajor, oldestMajor)
	return cfg
}

// A Server is a running PostgreSQL.
type Server struct {
	cluster *cluster
	port    int
	process *process
}

// Start creates the database if need be, and returns once it accepts connections.
// It first stops a server that a killed process left running in the same directory.
func Start(ctx context.Context, cfg Config) (*Server, error) {
	c, err := openCluster(ctx, cfg)
	if err != nil {
		return nil, fmt.Errorf("prepare PostgreSQL: %w", err)
	}
	if err := c.stopLeftover(ctx); err != nil {
		return nil, fmt.Errorf("stop the PostgreSQL of an earlier run: %w", err)
	}
	for attempt := 1; ; attempt++ {
		s, err := c.start(ctx, cfg)
		if err == nil {
			return s, nil
		}
		if attempt == portAttempts || !strings.Contains(err.Error(), "could not bind") {
			return nil, fmt.Errorf("start PostgreSQL: %w", err)
		}
	}
}

func (c *cluster) start(ctx context.Context, cfg Config) (*Server, error) {
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	var args []string
	for _, setting := range c.settings(cfg, port) {
		args = append(args, "-c", setting)
	}
	proc, err := c.launch(args)
	if err != nil {
		return nil, err
	}
	s := &Server{cluster: c, port: port, process: proc}
	for {
		if running, _ := c.readPIDFile(); running.ready && running.port == port {
			return s.ifUsable(ctx)
		}
		select {
		case <-proc.exited:
			return nil, s.Err()
		default:
		}
		if !backoff.Sleep(ctx, pollInterval) {
			_ = s.Stop()
			return nil, ctx.Err()
		}
	}
}

// ifUsable connects once, because on a full disk PostgreSQL can be ready and yet refuse every session.
func (s *Server) ifUsable(ctx context.Context) (*Server, error) {
	conn, err := pgx.Connect(ctx, s.URL(Database))
	if err == nil {
		err = finishEncoding(ctx, conn)
		_ = conn.Close(ctx)
	}
	if err != nil {
		_ = s.Stop()
		return nil, cmp.Or(s.cluster.checkDisk(), err)
	}
	return s, nil
}

// URL returns the address of one of the server's databases, with its password.
func (s *Server) URL(database string) string { return s.cluster.url(s.port, database) }

// BinDir returns the folder of the server's programs, such as pg_dump.
func (s *Server) BinDir() string { return s.cluster.binDir }

// Prepare does what Start does short of starting a server, and returns what BinDir would.
func Prepare(ctx context.Context, cfg Config) (string, error) {
	c, err := openCluster(ctx, cfg)
	if err != nil {
		return "", err
	}
	return c.binDir, nil
}

// Exited is closed when the server has stopped, for any reason.
func (s *Server) Exited() <-chan struct{} { return s.process.exited }

// Err explains an exit that Stop did not ask for.
func (s *Server) Err() error {
	if err := s.cluster.checkDisk(); err != nil {
		return fmt.Errorf("PostgreSQL stopped: %w", err)
	}
	return fmt.Errorf("PostgreSQL stopped; %s ends with: %s", s.cluster.logPath(), tail(s.cluster.logPath()))
}

// Stop shuts the server down cleanly and waits for it.
func (s *Server) Stop() error {
	if err := s.process.stop(); err != nil {
		return fmt.Errorf("stop PostgreSQL: %w", err)
	}
	<-s.process.exited
	return nil
}

// A process is a launched postmaster.
type process struct {
	stop   func() error
	exited chan struct{}
}

func (c *cluster) url(port int, database string) string {
	u := url.URL{
		Scheme: "postgres", User: url.UserPassword(superuser, c.password),
		Host: "127.0.0.1:" + strconv.Itoa(port), Path: database, RawQuery: "sslmode=disable",
	}
	return u.String()
}

// name tells this cluster from a copy of its directory, which has the same password.
func (c *cluster) name() string {
	sum := sha256.Sum256([]byte(c.dir))
	return fmt.Sprintf("queqiao-%x", sum[:8])
}

func (c *cluster) logPath() string { return filepath.Join(c.dir, logFile) }

func freePort() (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, fmt.Errorf("find a free port: %w", err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port, nil
}
