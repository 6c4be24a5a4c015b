// Package store is the registry's PostgreSQL database: its migrations, the queries that
// sqlc generates from them, transactions, and the box that seals secret columns.
package store

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"queqiao/pkg/calendar"
	"queqiao/services/registry/secret"
	"queqiao/services/registry/store/db"
)

// OperatorTenant is the id of the tenant that the config file fills and the first admin owns.
const OperatorTenant = "00000000-0000-7000-8000-000000000001"

// TrashTenant is the id of the disabled tenant that holds removed endpoints and servers until they return or expire.
const TrashTenant = "00000000-0000-7000-8000-000000000000"

// txAttempts lets a transaction lose a deadlock twice. Bulk edits can lock rows in opposite orders.
const txAttempts = 3

// A Conn is the pool or a transaction.
type Conn interface {
	db.DBTX
	Begin(context.Context) (pgx.Tx, error)
}

// A Store runs queries on the pool or, inside Tx, in one transaction.
type Store struct {
	*db.Queries
	// Conn serves the few statements that sqlc cannot express.
	Conn Conn
	Box  *secret.Box
	// DefaultZone is the time zone of endpoints and groups that name none.
	DefaultZone string

	pool           *sharedPool
	fingerprintKey []byte // set by Prepare
}

// New returns a store that is usable once Prepare has returned.
func New(pool *pgxpool.Pool, box *secret.Box) *Store {
	shared := newSharedPool(pool)
	return &Store{Queries: db.New(unitPool{shared}), Conn: unitPool{shared}, Box: box, DefaultZone: calendar.DefaultZone, pool: shared}
}

// Tx runs fn in a transaction, or in a savepoint when s is in one already or ctx is from Atomically.
// After a deadlock it runs fn again, so fn must change nothing but tx and its own results.
func (s *Store) Tx(ctx context.Context, fn func(tx *Store) error) error {
	_, nested := s.Conn.(pgx.Tx)
	for attempt := 1; ; attempt++ {
		err := pgx.BeginFunc(ctx, s.Conn, func(tx pgx.Tx) error {
			inside := *s
			inside.Queries, inside.Conn = db.New(tx), tx
			return fn(&inside)
		})
		if nested || attempt == txAttempts || sqlState(err) != deadlockDetected {
			return err
		}
	}
}

// Fingerprint lets secrets be compared in SQL without revealing them. It survives key rotation.
func (s *Store) Fingerprint(text string) string {
	mac := hmac.New(sha256.New, s.fingerprintKey)
	mac.Write([]byte(text))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:16])
}

// NewID returns a UUIDv7, so that ids sort by creation time.
func NewID() string { return uuid.Must(uuid.NewV7()).String() }

// IsID reports whether text is an id in the form that NewID returns.
func IsID(text string) bool {
	parsed, err := uuid.Parse(text)
	return err == nil && parsed.String() == text
}

func sqlState(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code
	}
	return ""
}
