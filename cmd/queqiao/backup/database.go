package backup

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5"

	"queqiao/cmd/queqiao/datadir"
	"queqiao/internal/privatepg"
	"queqiao/pkg/cause"
)

// A database is a target that can be connected to, and the programs to do it with.
type database struct {
	// url has neither a password nor the settings of the Go driver, which libpq refuses.
	url      *url.URL
	password string
	// binDir is empty to use PATH.
	binDir string
	close  func()
}

func newDatabase(address, binDir string, close func()) (*database, error) {
	u, err := url.Parse(address)
	if err != nil || !strings.HasPrefix(u.Scheme, "postgres") {
		close()
		return nil, errors.New(cause.Translate("--database-url must be a URL such as postgres://user:password@host/queqiao",
			"--database-url 应形如 postgres://user:password@host/queqiao"))
	}
	db := &database{url: u, binDir: binDir, close: close}
	if u.User != nil {
		db.password, _ = u.User.Password()
		u.User = url.User(u.User.Username())
	}
	query := u.Query()
	if query.Has("password") {
		db.password = query.Get("password")
	}
	for name := range query {
		if name == "password" || strings.HasPrefix(name, "pool_") || strings.HasSuffix(name, "_cache_capacity") || name == "default_query_exec_mode" {
			query.Del(name)
		}
	}
	u.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")
	return db, nil
}

// open starts a private database, for which `serve` must not be running.
func (t Target) open(ctx context.Context) (*database, error) {
	if !t.isPrivate() {
		return newDatabase(t.DatabaseURL, cmp.Or(t.Postgres.BinDir, privatepg.ClientDir(ctx)), func() {})
	}
	unlock, err := t.DataDir.Lock()
	if err != nil {
		return nil, err
	}
	server, err := privatepg.Start(ctx, t.Postgres)
	if err != nil {
		unlock()
		return nil, err
	}
	return newDatabase(server.URL(privatepg.Database), server.BinDir(), func() {
		if err := server.Stop(); err != nil {
			t.Postgres.Log.Warn("the private database did not stop", "err", err)
		}
		unlock()
	})
}

// openForReading is like open, but joins a private database that `serve` is running.
func (t Target) openForReading(ctx context.Context) (*database, error) {
	db, err := t.open(ctx)
	if !errors.Is(err, datadir.ErrInUse) {
		return db, err
	}
	running, err := t.DataDir.Addresses()
	if err != nil {
		return nil, fmt.Errorf(cause.Translate("the queqiao in %s is starting or stopping; try again shortly", "%s 中的 queqiao 正在启动或停止，请稍后重试"), t.DataDir)
	}
	if running.DatabaseURL == "" {
		return nil, fmt.Errorf(cause.Translate("the queqiao in %s does not use its private database; give the same --database-url",
			"%s 中的 queqiao 没有使用自带数据库，请提供相同的 --database-url"), t.DataDir)
	}
	binDir, err := privatepg.Prepare(ctx, t.Postgres)
	if err != nil {
		return nil, err
	}
	return newDatabase(running.DatabaseURL, binDir, func() {})
}

// run runs one of PostgreSQL's client programs. The password stays off its command line.
func (db *database) run(ctx context.Context, stdin io.Reader, stdout io.Writer, program string, args ...string) error {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, filepath.Join(db.binDir, program), append(args, "--no-password", "--dbname", db.url.String())...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, &stderr
	if db.password != "" {
		cmd.Env = append(os.Environ(), "PGPASSWORD="+db.password)
	}
	err := cmd.Run()
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf(cause.Translate("%s is not installed; install PostgreSQL's client programs, or name their folder with --postgres-bin-dir",
			"未安装 %s；请安装 PostgreSQL 客户端程序，或用 --postgres-bin-dir 指定其目录"), program)
	} else if err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return nil
}

func (db *database) majorOf(ctx context.Context, program string) (int, error) {
	var version strings.Builder
	if err := db.run(ctx, nil, &version, program, "--version"); err != nil {
		return 0, err
	}
	return privatepg.Major(version.String()), nil
}

func (db *database) requireEmpty(ctx context.Context) error {
	config, err := pgx.ParseConfig(db.url.String())
	if err != nil {
		return err
	}
	config.Password = cmp.Or(db.password, config.Password)
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	var used bool
	if err := conn.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema())").Scan(&used); err != nil {
		return err
	}
	if used {
		return errors.New(cause.Translate("the database already holds data, which a restore never overwrites; use a new --data-dir or an empty database",
			"数据库中已有数据，恢复时不会覆盖；请使用新的 --data-dir 或空数据库"))
	}
	return nil
}
