package node

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"queqiao/pkg/backoff"
	"queqiao/services/registry/store"
)

// poolSize leaves room for five registries under PostgreSQL's default of 100 connections.
// pgx's own default is as low as four, which a few slow queries would use up.
const poolSize = 16

const (
	// lockPatience is how long the connection that holds the lock may take to open, or to answer.
	lockPatience = 30 * time.Second
	// relockPause is short, so that after an outage the running serve is ahead of one that is starting.
	relockPause = 100 * time.Millisecond
)

// claimSQL ends any earlier connection of ours that the database still believes in. It waits a moment
// for an instance that has just been killed. The keepalives free the lock of one whose machine has gone
// in about 20 seconds, where the system would take hours.
const claimSQL = `
SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 3; SET tcp_keepalives_count = 3; SET lock_timeout = '3s';
SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = current_setting('application_name') AND pid <> pg_backend_pid();
SELECT pg_advisory_lock(hashtext('queqiao embedded NATS'), 0)`

// lockNotAvailable is PostgreSQL's error code for a lock_timeout.
const lockNotAvailable = "55P03"

func (n *node) openDatabase() error {
	config, err := pgxpool.ParseConfig(n.DatabaseURL)
	if err != nil {
		return explainDatabaseURL(err)
	}
	if !strings.Contains(n.DatabaseURL, "pool_max_conns") {
		config.MaxConns = poolSize
	}
	pool, err := store.OpenPool(context.WithoutCancel(n.ctx), config)
	if err != nil {
		return fmt.Errorf("open the database: %w", err)
	}
	n.onStop(pool.Close)
	n.database = pool
	return nil
}

// explainDatabaseURL does not quote err, which repeats a URL that it could not fully mask.
func explainDatabaseURL(err error) error {
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("--database-url: %w", file)
	}
	return errors.New(tr("--database-url is not a URL such as postgres://user:password@host/queqiao?sslmode=verify-full; percent-encode any symbols in the password",
		"--database-url 应形如 postgres://user:password@host/queqiao?sslmode=verify-full；密码中的符号须做百分号编码"))
}

var errDatabaseTaken = errors.New(tr("another queqiao serve uses this database with a NATS of its own; stop it, or give every replica the same --nats-url",
	"另一个 queqiao serve 正通过它自己的 NATS 使用此数据库；请先停止它，或让所有副本使用相同的 --nats-url"))

// claimDatabase fails if another serve with an embedded NATS uses the database. The two
// could not hear each other, so both would dial every endpoint. The lock ends with its connection,
// so it is taken again after an outage, and the node stops if another was quicker.
func (n *node) claimDatabase() error {
	config := n.database.Config().ConnConfig
	config.RuntimeParams["application_name"] = "queqiao lock " + rand.Text()
	conn, err := lockDatabase(n.ctx, config)
	if err != nil {
		return err
	}
	n.spawn(func(ctx context.Context) error {
		for {
			holdLock(ctx, conn)
			for conn = nil; conn == nil; {
				if !backoff.Sleep(ctx, relockPause) {
					return nil
				}
				if conn, err = lockDatabase(ctx, config); errors.Is(err, errDatabaseTaken) {
					return err
				}
			}
		}
	})
	return nil
}

func lockDatabase(ctx context.Context, config *pgx.ConnConfig) (*pgx.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("connect to the database: %w", err)
	}
	if _, err = conn.Exec(ctx, claimSQL); err == nil {
		return conn, nil
	}
	_ = conn.Close(ctx)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == lockNotAvailable {
		return nil, errDatabaseTaken
	}
	return nil, fmt.Errorf("lock the database: %w", err)
}

// holdLock closes conn when it fails or ctx ends.
func holdLock(ctx context.Context, conn *pgx.Conn) {
	defer conn.Close(ctx)
	for {
		quiet, cancel := context.WithTimeout(ctx, time.Second)
		_, err := conn.WaitForNotification(quiet) // none comes, but this sees a closed connection at once
		cancel()
		if !pgconn.Timeout(err) {
			return
		}
		pinging, cancel := context.WithTimeout(ctx, lockPatience)
		err = conn.Ping(pinging)
		if cancel(); err != nil {
			return
		}
	}
}
