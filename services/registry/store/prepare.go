package store

import (
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"queqiao/pkg/backoff"
	"queqiao/services/registry/secret"
)

//go:embed migrations/*.sql
var migrations embed.FS

// ErrWrongKey stops a registry from starting on secrets that it cannot read.
var ErrWrongKey = errors.New("the secret key is not the one that this database was encrypted with: set --secret-key to the original")

// Prepare waits for PostgreSQL, migrates it and checks the secret key. Replicas may run it at once.
func (s *Store) Prepare(ctx context.Context, log *slog.Logger) error {
	if err := s.awaitDatabase(ctx, log); err != nil {
		return fmt.Errorf("connect to the database: %w", err)
	}
	if err := s.migrate(ctx); err != nil {
		return fmt.Errorf("migrate the database: %w", err)
	}
	return s.loadFingerprintKey(ctx)
}

// awaitDatabase lets roles start in any order. A refusal, such as a wrong password, is final.
func (s *Store) awaitDatabase(ctx context.Context, log *slog.Logger) error {
	retry := backoff.Policy{Min: 100 * time.Millisecond, Max: 3 * time.Second}
	for failures := 0; ; failures++ {
		err := s.pool.pool.Ping(ctx)
		if state := sqlState(err); err == nil || state != "" && !strings.HasPrefix(state, serverGoingAway) {
			return err
		}
		if failures == 0 {
			log.Warn("waiting for the database", "err", err)
		}
		if !backoff.Sleep(ctx, retry.Delay(failures)) {
			return ctx.Err()
		}
	}
}

func (s *Store) migrate(ctx context.Context) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	// A replica waits for another's migration for ten minutes, looking once a second.
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 600))
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(s.pool.pool), files,
		goose.WithSessionLocker(locker), goose.WithGoMigrations(s.jobQueueMigration()))
	if err != nil {
		return err
	}
	defer provider.Close()
	_, err = provider.Up(ctx)
	return err
}

// loadFingerprintKey doubles as the check of the secret key, since the first start seals it.
func (s *Store) loadFingerprintKey(ctx context.Context) error {
	const id = "fingerprint"
	if err := s.AddKeyringKey(ctx, id, s.Box.Seal(id, []byte(rand.Text()))); err != nil {
		return fmt.Errorf("store the fingerprint key: %w", err)
	}
	sealed, err := s.KeyringKey(ctx, id)
	if err != nil {
		return fmt.Errorf("load the fingerprint key: %w", err)
	}
	s.fingerprintKey, err = s.Box.Open(id, sealed)
	if errors.Is(err, secret.ErrUnknownKey) {
		return ErrWrongKey
	}
	return err
}
