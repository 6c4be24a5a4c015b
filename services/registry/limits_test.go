package registry_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry"
	"queqiao/services/registry/registrytest"
	"queqiao/services/registry/store"
)

// These limits take days, or many password hashes, to reach. So the tests set the stored time or count.

func TestAttemptsRunOut(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t, withAPIRole, func(cfg *registry.Config) { cfg.Accounts.OpenSignUp = true })
	owner := addOwner(t, r)
	for name, limit := range map[string]struct {
		attempts int
		window   string
		// attempt number i has only one limit in common with the others.
		attempt func(i int) error
	}{
		"from an address": {100, "15 min", func(i int) error {
			return signInAs(forwardedFor(t, "192.0.2.1", apiToken), owner, fmt.Sprint(i, "@example.com"), "a guess").err
		}},
		"on an account": {50, "60 min", func(i int) error {
			return signInAs(forwardedFor(t, fmt.Sprint("192.0.2.", i+1), apiToken), owner, "owner@example.com", "a guess").err
		}},
		"sign-ups": {60, "60 min", func(i int) error {
			return try(owner.SignUp(t.Context(), &v1.SignUpRequest{Email: fmt.Sprint("new", i, "@example.com"), Password: goodPassword})).err
		}},
		"password changes": {10, "15 min", func(int) error {
			return try(owner.ChangePassword(t.Context(), &v1.ChangePasswordRequest{OldPassword: "a guess", NewPassword: goodPassword})).err
		}},
	} {
		r.Exec(t, "DELETE FROM attempts")
		_ = limit.attempt(0) // makes the row
		r.Exec(t, "UPDATE attempts SET count = $1", limit.attempts-1)
		if err := limit.attempt(1); cause.Of(err).GetCode() == "too_many_attempts" {
			t.Errorf("%s: the last attempt got %v", name, err)
		}
		same(t, name, cause.Of(limit.attempt(2)).GetCode(), "too_many_attempts")
		same(t, name+": its reset", countRows(t, r, "attempts WHERE count > "+fmt.Sprint(limit.attempts)+
			" AND resets_at - interval '"+limit.window+"' BETWEEN now() - interval '5 min' AND now()"), 1)
	}
}

func TestLinksAndSessionsHaveTheirLifetimesAndTheOldestSessionEnds(t *testing.T) {
	t.Parallel()
	const day = 24 * time.Hour
	r := registrytest.Start(t)
	lasts := func(what string, expiry time.Time, want time.Duration) {
		same(t, what, time.Until(expiry).Round(10*time.Minute), want)
	}
	lasts("setup", recoveryLink(t, r, "").GetExpireTime().AsTime(), day)
	owner, operator := addOwner(t, r), holding(t, r, registrytest.OperatorToken)
	lasts("invitation", owner.invite(t, "new@example.com", false).GetExpireTime().AsTime(), 7*day)
	lasts("recovery", recoveryLink(t, r, "owner@example.com").GetExpireTime().AsTime(), time.Hour)
	for sessions := 1; sessions <= 50; sessions++ {
		owner.me(t).ok(t)
		link := try(operator.CreateSignInLink(t.Context(), &v1.CreateSignInLinkRequest{})).ok(t)
		lasts("sign-in", link.GetExpireTime().AsTime(), time.Hour)
		session := try(operator.RedeemLink(t.Context(), &v1.RedeemLinkRequest{Token: link.GetToken()})).ok(t)
		lasts("session", session.GetExpireTime().AsTime(), 30*day)
	}
	owner.me(t).fails(t, "unauthenticated")
}

func TestOldRecordsAreDeleted(t *testing.T) {
	t.Parallel()
	const day = 24 * time.Hour
	r := registrytest.Start(t)
	operator, hook := r.Operator(t), newReceiver(t)
	hook.status.Store(502)
	setWebhook(t, operator, &v1.Webhook{Url: hook.url}).ok(t)
	for _, past := range []time.Duration{-1, 1} {
		r.Exec(t, "INSERT INTO audit_events (id, actor, action, target_id, target_name, fields, folded_text, created_at) VALUES ($1, '', 'old', '', '', '{}', '', $2)",
			store.NewID(), time.Now().Add(-400*day-past*day))
		r.Exec(t, "INSERT INTO alerts (id, channel_id, body, created_at) SELECT $1, id, '{}', $2 FROM channels",
			store.NewID(), time.Now().Add(-day-past*time.Hour))
		recordCalls(t, r, 1, &callRecord{TenantId: operator.ID, StartUnixMicros: ago(30*day + 2*past*day)})
	}
	r.Replica(t) // which sweeps as it starts
	registrytest.Eventually(t, func() error {
		calls := len(listCalls(t, operator, nil, 0))
		if events, alerts := countRows(t, r, "audit_events WHERE action = 'old'"), countRows(t, r, "alerts"); calls != 1 || events != 1 || alerts != 1 {
			return fmt.Errorf("%d calls, %d audit events and %d alerts are left, want one of each", calls, events, alerts)
		}
		return nil
	})
}

func TestListsKeepToTheirLengths(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	runner, operator := startRunner(t, r, "first"), r.Operator(t)
	server := awaitHealth(t, operator, addServer(t, operator, remote("busy")).GetId(), healthy).GetId()
	var tools []*v1.Tool
	var records []*callRecord
	for i := range 1100 {
		tools = append(tools, tool(fmt.Sprint("tool", i), ""))
		records = append(records, &callRecord{TenantId: operator.ID, ServerId: server, Tool: fmt.Sprint("tool", i), StartUnixMicros: ago(time.Second)})
	}
	tools[299].Description = strings.Repeat("鹊", 1<<18)
	runner.script(nil, tools[:300]...)
	try(operator.SyncServer(t.Context(), &v1.SyncServerRequest{Id: server})).ok(t)
	changes := try(operator.ListToolChanges(t.Context(), &v1.ListToolChangesRequest{ServerId: server})).ok(t).GetChanges()
	same(t, "tool changes", len(changes), 200)
	same(t, "KiB of a long text", len(changes[1].GetAfter().GetDescription())>>10, 16)

	runner.script(nil, tool("huge", strings.Repeat("x", 32<<20)))
	synced := try(operator.SyncServer(t.Context(), &v1.SyncServerRequest{Id: server})).ok(t)
	same(t, "too many bytes of tools", synced.GetStatus().GetCause().GetCode(), "catalog_too_large")
	runner.script(nil)

	recordCalls(t, r, 1, records...)
	same(t, "groups in a chart", len(callStats(t, operator, nil, "tool").GetGroups()), 20)
	for asked, want := range map[int32]int{0: 50, 1000: 1000, 1 << 30: 1000} {
		page := try(v1.NewHistoryServiceClient(operator.Conn).ListCalls(t.Context(), &v1.ListCallsRequest{PageSize: asked})).ok(t)
		same(t, fmt.Sprint("a page of ", asked), len(page.GetCalls()), want)
	}
}

func TestATenantsDiscoveriesAreCapped(t *testing.T) {
	t.Parallel()
	const most = 256
	r := registrytest.Start(t)
	runner, user, other := startRunner(t, r, "a"), r.AddTenant(t, "user@example.com"), r.AddTenant(t, "other@example.com")
	var tests sync.WaitGroup
	defer tests.Wait()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for range most {
		tests.Go(func() { _, _ = user.TestServer(ctx, &v1.TestServerRequest{Server: remote("mute")}) }) // until it is cancelled
	}
	registrytest.Eventually(t, func() error {
		if jobs := runner.jobsFor("mute"); jobs < most {
			return fmt.Errorf("%d jobs have started", jobs)
		}
		return nil
	})
	try(user.TestServer(ctx, &v1.TestServerRequest{Server: remote("late")})).fails(t, "discovery_busy")
	same(t, "another tenant's tools", names(try(other.TestServer(ctx, &v1.TestServerRequest{Server: remote("late")})).ok(t).GetTools()), "a")
}
