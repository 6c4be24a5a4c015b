package store

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// A unit is one Atomically.
type unit struct {
	tx    pgx.Tx // nil until it has begun
	after []func(context.Context)
}

type unitKey struct{}

// Atomically commits together all that fn writes with its context, or nothing if fn fails.
// One goroutine at a time may use that context.
//
// The transaction begins at the first Tx, or the first Exec. So fn holds no connection while it
// hashes a password or asks a provider. Any other statement that comes before that stands
// alone, as the count of an attempt must.
func Atomically(ctx context.Context, fn func(context.Context) error) error {
	u := &unit{}
	defer func() {
		if u.tx != nil {
			_ = u.tx.Rollback(ctx) // does nothing after a commit, and closes the connection if it fails
		}
	}()
	if err := fn(context.WithValue(ctx, unitKey{}, u)); err != nil {
		return err
	}
	if u.tx != nil {
		if err := u.tx.Commit(ctx); err != nil {
			return err
		}
	}
	for _, fn := range u.after {
		fn(ctx)
	}
	return nil
}

// AfterCommit runs fn once others can see what was written with ctx, and not if that is rolled back.
func AfterCommit(ctx context.Context, fn func(context.Context)) {
	if u, ok := ctx.Value(unitKey{}).(*unit); ok {
		u.after = append(u.after, fn)
	} else {
		fn(ctx)
	}
}

// A unitPool sends each statement to its context's unit, or else to the pool.
type unitPool struct{ pool *sharedPool }

func (p unitPool) joined(ctx context.Context) Conn {
	if u, ok := ctx.Value(unitKey{}).(*unit); ok && u.tx != nil {
		return u.tx
	}
	return p.pool
}

func (p unitPool) begun(ctx context.Context) (_ Conn, err error) {
	if u, ok := ctx.Value(unitKey{}).(*unit); ok && u.tx == nil {
		u.tx, err = p.pool.Begin(ctx)
	}
	return p.joined(ctx), err
}

func (p unitPool) Begin(ctx context.Context) (pgx.Tx, error) {
	conn, err := p.begun(ctx)
	if err != nil {
		return nil, err
	}
	return conn.Begin(ctx)
}

func (p unitPool) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	conn, err := p.begun(ctx)
	if err != nil {
		return pgconn.CommandTag{}, err
	}
	return conn.Exec(ctx, sql, args...)
}

func (p unitPool) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	return p.joined(ctx).Query(ctx, sql, args...)
}

func (p unitPool) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	return p.joined(ctx).QueryRow(ctx, sql, args...)
}

func (p unitPool) CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, rows pgx.CopyFromSource) (int64, error) {
	return p.joined(ctx).CopyFrom(ctx, table, columns, rows)
}

func (p unitPool) SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults {
	return p.joined(ctx).SendBatch(ctx, batch)
}
