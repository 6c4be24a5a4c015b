package limits_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"

	"queqiao/e2e/harness"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

func (b *bridge) connectDatabase(t *testing.T) *pgx.Conn {
	conn := must(pgx.Connect(harness.Context(t), b.DatabaseURL))
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// A lock stalls every query of the chosen table, so the pool fills.
func TestQueriesWaitForADatabaseConnection(t *testing.T) {
	onlyIfHeavy(t) // it holds the registry up for as long as a busy machine takes
	const requests, share = 300, 4
	b := startBridge(t, usualGrowth)
	ctx, observer := harness.Context(t), b.connectDatabase(t)
	lock := must(b.connectDatabase(t).Begin(ctx))
	must(lock.Exec(ctx, "LOCK endpoints"))
	outcomes := make(chan error, requests)
	for range requests {
		go func() {
			outcomes <- errOf(v1.NewEndpointServiceClient(b.Operator).ListEndpoints(ctx, &v1.ListEndpointsRequest{}))
		}()
	}
	expectFullShare := func() (err error) {
		var stalled int
		err = observer.QueryRow(ctx, "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock' AND query LIKE '%endpoint_views%' AND query NOT LIKE '-- name%'").Scan(&stalled)
		if err == nil && stalled != share {
			err = fmt.Errorf("%d queries are running", stalled)
		}
		return err
	}
	harness.Eventually(t, expectFullShare)
	expectServed(t, b.agent)
	pause(ctx, 1)
	if err := errors.Join(expectFullShare(), lock.Rollback(ctx)); err != nil {
		t.Fatal(err)
	}
	for range requests {
		if err := <-outcomes; err != nil {
			t.Fatal(err)
		}
	}
	b.expectUnharmed(t)
}
