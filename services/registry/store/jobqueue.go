package store

import (
	"context"
	"database/sql"
	"log/slog"

	"github.com/jackc/pgx/v5"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

// JobQueueVersion is the version of River's tables. A River that has a later one needs another migration like jobQueueMigration.
const JobQueueVersion = 8

// JobQueue returns River's way to the database.
func (s *Store) JobQueue() riverdriver.Driver[pgx.Tx] { return riverpgxv5.New(s.pool.pool) }

// jobQueueMigration has River make its tables. If it is interrupted, River goes on where it stopped.
func (s *Store) jobQueueMigration() *goose.Migration {
	return goose.NewGoMigration(26, &goose.GoFunc{RunDB: func(ctx context.Context, _ *sql.DB) error {
		migrator, err := rivermigrate.New(s.JobQueue(), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
		if err != nil {
			return err
		}
		_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, &rivermigrate.MigrateOpts{TargetVersion: JobQueueVersion})
		return err
	}}, nil)
}
