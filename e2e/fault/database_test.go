package fault_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"queqiao/e2e/harness"
	"queqiao/internal/pgtest"
	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/xiaozhi/simulator"
)

func connect(t testing.TB, url string) *pgx.Conn {
	conn := must(pgx.Connect(harness.Context(t), url))
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func count(t testing.TB, conn *pgx.Conn, query string) (n int) {
	if err := conn.QueryRow(harness.Context(t), query).Scan(&n); err != nil {
		t.Fatal(err)
	}
	return n
}

// tenantFloodsDatabase has one tenant send more imports than there are connections, while its lock is taken.
func tenantFloodsDatabase(t testing.TB, s size) {
	url := pgtest.NewDB(t)
	r := newRig(t, s, layout{databaseURL: url})
	r.begin(r.Start(t, "gateway"))
	ctx, greedy, observer := harness.Context(t), v1.NewConfigServiceClient(r.addUser("greedy@example.com").Conn), connect(t, url)
	lock := must(connect(t, url).Begin(ctx))
	must(lock.Exec(ctx, "SELECT FROM tenants WHERE owner_email = 'greedy@example.com' FOR NO KEY UPDATE"))
	var imports errgroup.Group
	for range 24 {
		imports.Go(func() error {
			text := &v1.ImportConfigRequest_Text{Text: `{"mcpServers":{"notes":{"url":"` + r.tool.url + `"}}}`}
			_, err := greedy.ImportConfig(ctx, &v1.ImportConfigRequest{Source: text, DryRun: true})
			return err
		})
	}
	const stalled = `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock' AND clock_timestamp() - query_start > '1s'`
	harness.Eventually(t, func() error { return expect(min(count(t, observer, stalled), 1), 1, "imports wait") })

	start := time.Now()
	must(v1.NewEndpointServiceClient(r.Operator).ListEndpoints(ctx, &v1.ListEndpointsRequest{}))
	report(t, time.Since(start).Seconds(), "s/other-tenants-list")
	r.expectEditsFlow()
	const onTheLock = `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock' AND (wait_event = 'advisory' OR query LIKE '%LockTenant%')`
	if err := errors.Join(expect(count(t, observer, onTheLock), 1, "connections wait"), lock.Rollback(ctx), imports.Wait()); err != nil {
		t.Error(err)
	}
	expectNone(r, r.finish())
}

func postgresFrozen(t testing.TB, s size) {
	db := newDatabase(t)
	r := newRig(t, s, layout{databaseURL: db.url})
	r.begin(r.Start(t, "gateway"))
	var thaw func()
	r.outage(func() {
		thaw = db.freeze()
		t.Cleanup(thaw)
		for _, request := range []struct {
			name     string
			promised time.Duration
		}{{"first-503", 7 * time.Second}, {"next-503", time.Second}} {
			start := time.Now()
			_, err := v1.NewEndpointServiceClient(r.Operator).CreateEndpoint(harness.Context(t), &v1.CreateEndpointRequest{Endpoint: &v1.Endpoint{Name: request.name}})
			if code := cause.Of(err).GetCode(); code != "database_unavailable" {
				t.Fatalf("%s: %v", request.name, err)
			}
			r.expectBack(request.name, time.Since(start), request.promised)
		}
	}, func() { thaw() })
}

// postgresRestartedUnderServe expects the lock against a second serve to be taken again.
func postgresRestartedUnderServe(t testing.TB, _ size) {
	db := newDatabase(t)
	first := harness.Serve(t, harness.Options{DatabaseURL: db.url})
	db.stop()
	db.start()
	observer := connect(t, db.url)
	harness.Eventually(t, func() error {
		return expect(count(t, observer, `SELECT count(*) FROM pg_locks WHERE granted AND classid = hashtext('queqiao embedded NATS')::oid`), 1, "locks are held")
	})
	second := harness.Start(t, harness.Command(t, "serve", "--data-dir", t.TempDir(), "--database-url", db.url, "--secret-key", harness.SecretKey,
		"--listen", "127.0.0.1:0", "--grpc-listen", "127.0.0.1:0", "--nats-listen", "127.0.0.1:0"))
	if err := second.Wait(t); err == nil || !strings.Contains(second.Output(), "another queqiao serve") {
		t.Errorf("the second serve ended with %v", err)
	}
	harness.Eventually(t, func() error { return harness.Ready(first.URL) })
}

// secretsDamaged spoils one tenant's endpoint and server, and restarts the roles that load everyone's.
func secretsDamaged(t testing.TB, s size) {
	url := pgtest.NewDB(t)
	r := newRig(t, s, layout{databaseURL: url})
	r.begin(r.Start(t, "gateway"))
	owner := r.addUser("unlucky@example.com").Conn
	r.importConfig(owner, fmt.Sprintf(`{"mcpEndpoint":%q,"mcpServers":{"notes":{"url":%q}}}`, r.xiaozhi.NewAgent(simulator.Cloud).URL(), r.tool.url))
	harness.WaitForServer(t, owner, "notes", "")
	must(connect(t, url).Exec(harness.Context(t), `
		UPDATE endpoints SET sealed_url = sealed_url || 'x' WHERE tenant_id = (SELECT id FROM tenants WHERE owner_email = 'unlucky@example.com');
		UPDATE servers SET sealed_settings = sealed_settings || 'x' WHERE name = 'notes'`))

	r.registry.Kill() // so that the gateway is sent a snapshot
	r.registry = r.Start(t, "registry")
	r.Start(t, "toolrunner").WaitReady(t)
	r.expectEditsFlow()
	harness.WaitForServer(t, owner, "notes", "secret_unreadable")
	expectNone(r, r.finish())
	harness.Eventually(t, func() error {
		listed, err := v1.NewEndpointServiceClient(owner).ListEndpoints(harness.Context(t), &v1.ListEndpointsRequest{})
		if err == nil && listed.GetEndpoints()[0].GetStatus().GetCause().GetCode() != "secret_unreadable" {
			err = fmt.Errorf("the owner is told %v", listed.GetEndpoints()[0].GetStatus())
		}
		return err
	})
}
