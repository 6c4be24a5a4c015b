package store

import (
	"context"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"queqiao/pkg/limit"
)

// OpenPool returns a pool that suits the store's queries.
func OpenPool(ctx context.Context, config *pgxpool.Config) (*pgxpool.Pool, error) {
	config.AfterConnect = func(_ context.Context, conn *pgx.Conn) error {
		// Ids are strings. pgx would first try to send a list of them in binary, and word an error that quotes them all.
		ids, _ := conn.TypeMap().TypeForOID(pgtype.UUIDArrayOID)
		conn.TypeMap().RegisterType(&pgtype.Type{Name: ids.Name, OID: ids.OID, Codec: &pgtype.TextFormatOnlyCodec{Codec: ids.Codec}})
		return nil
	}
	return pgxpool.NewWithConfig(ctx, config)
}

type shareKey struct{}

// WithShare makes the statements of ctx wait within one holder's share of the connections, such as a tenant's:
// one transaction, and a quarter of the pool for statements outside any. A tenant's transactions mostly
// lock the same rows, so a second would only hold a connection while it waited for the first.
func WithShare(ctx context.Context, holder string) context.Context {
	return context.WithValue(ctx, shareKey{}, holder)
}

// A sharedPool is a Conn that keeps each holder to its share, and does not wait for a database that has gone silent.
type sharedPool struct {
	pool                     *pgxpool.Pool
	statementsAtOnce         int
	transactions, statements limit.Queue

	mu        sync.Mutex
	answering context.Context // ends when the database goes silent
	giveUp    context.CancelFunc
}

func newSharedPool(pool *pgxpool.Pool) *sharedPool {
	p := &sharedPool{pool: pool, statementsAtOnce: max(int(pool.Config().MaxConns)/4, 1)}
	p.answering, p.giveUp = context.WithCancel(context.Background())
	return p
}

// SetSilent says whether the database has stopped answering while its connections stay open.
// For as long as it has, statements fail as Unavailable, including those under way.
func (s *Store) SetSilent(silent bool) {
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if silent {
		p.giveUp()
	} else if p.answering.Err() != nil {
		p.answering, p.giveUp = context.WithCancel(context.Background())
	}
}

// acquire waits in queue, and then for a connection. release may be called more than once.
func (p *sharedPool) acquire(ctx context.Context, queue *limit.Queue, atOnce int) (conn *pgxpool.Conn, release func(), err error) {
	p.mu.Lock()
	answering := p.answering
	p.mu.Unlock()
	if answering.Err() != nil {
		return nil, nil, Unavailable.New()
	}
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(answering, cancel)()

	done := func() {}
	if holder, _ := ctx.Value(shareKey{}).(string); holder != "" {
		done, err = queue.Wait(waiting, holder, atOnce)
	}
	if err == nil {
		if conn, err = p.pool.Acquire(waiting); err != nil {
			done()
		}
	}
	if err != nil {
		if answering.Err() != nil {
			err = Unavailable.New()
		}
		return nil, nil, err
	}

	socket := conn.Conn().PgConn().Conn()
	spare := context.AfterFunc(answering, func() { _ = socket.Close() })
	return conn, sync.OnceFunc(func() {
		if !spare() {
			_ = conn.Conn().Close(answering) // so that the pool drops it
		}
		conn.Release()
		done()
	}), nil
}

func (p *sharedPool) acquireForStatement(ctx context.Context) (*pgxpool.Conn, func(), error) {
	return p.acquire(ctx, &p.statements, p.statementsAtOnce)
}

func (p *sharedPool) Begin(ctx context.Context) (pgx.Tx, error) {
	conn, release, err := p.acquire(ctx, &p.transactions, 1)
	if err != nil {
		return nil, err
	}
	tx, err := conn.Begin(ctx)
	if err != nil {
		release()
		return nil, err
	}
	return heldTx{tx, release}, nil
}

func (p *sharedPool) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	conn, release, err := p.acquireForStatement(ctx)
	if err != nil {
		return pgconn.CommandTag{}, err
	}
	defer release()
	return conn.Exec(ctx, sql, args...)
}

func (p *sharedPool) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	conn, release, err := p.acquireForStatement(ctx)
	if err != nil {
		return failedRows{err: err}, err
	}
	rows, err := conn.Query(ctx, sql, args...)
	if err != nil {
		rows.Close()
		release()
		return failedRows{err: err}, err
	}
	return heldRows{rows, release}, nil
}

// QueryRow holds no connection until the row is scanned.
func (p *sharedPool) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	return scanFunc(func(into ...any) error {
		conn, release, err := p.acquireForStatement(ctx)
		if err != nil {
			return err
		}
		defer release()
		return conn.QueryRow(ctx, sql, args...).Scan(into...)
	})
}

func (p *sharedPool) CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, rows pgx.CopyFromSource) (int64, error) {
	conn, release, err := p.acquireForStatement(ctx)
	if err != nil {
		return 0, err
	}
	defer release()
	return conn.CopyFrom(ctx, table, columns, rows)
}

// SendBatch is the pool's own, since the registry sends batches only in transactions.
func (p *sharedPool) SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults {
	return p.pool.SendBatch(ctx, batch)
}

type scanFunc func(into ...any) error

func (f scanFunc) Scan(into ...any) error { return f(into...) }

type heldTx struct {
	pgx.Tx
	release func()
}

func (t heldTx) Commit(ctx context.Context) error {
	defer t.release()
	return t.Tx.Commit(ctx)
}

func (t heldTx) Rollback(ctx context.Context) error {
	defer t.release()
	return t.Tx.Rollback(ctx)
}

type heldRows struct {
	pgx.Rows
	release func()
}

func (r heldRows) Close() {
	r.Rows.Close()
	r.release()
}

// failedRows serves a caller that leaves the error of Query to pgx.CollectRows, as pgx allows.
type failedRows struct {
	pgx.Rows
	err error
}

func (failedRows) Close()       {}
func (failedRows) Next() bool   { return false }
func (r failedRows) Err() error { return r.err }
