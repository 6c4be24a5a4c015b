package registry_test

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry"
	"queqiao/services/registry/registrytest"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

type alert struct {
	Type string
	Data struct{ Name, Cause string }
	id   string
}

// A receiver is a webhook that answers with the status that it is given.
type receiver struct {
	url    string
	status atomic.Int32
	alerts chan alert
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{alerts: make(chan alert, 1000)}
	r.status.Store(http.StatusNoContent)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		got := alert{id: req.Header.Get("Webhook-Id")}
		if body, _ := io.ReadAll(req.Body); json.Unmarshal(body, &got) != nil {
			t.Errorf("an alert is not JSON: %s", body)
		}
		w.WriteHeader(int(r.status.Load()))
		r.alerts <- got
	}))
	t.Cleanup(site.Close)
	r.url = site.URL
	return r
}

func (r *receiver) next(t *testing.T) alert {
	t.Helper()
	select {
	case got := <-r.alerts:
		return got
	case <-patient(t).Done():
		t.Fatal("no alert came")
		return alert{}
	}
}

func (r *receiver) expect(t *testing.T, want string) alert {
	t.Helper()
	got := r.next(t)
	same(t, "alert", got.Type+" "+got.Data.Name+" "+got.Data.Cause, want)
	return got
}

func setWebhook(t *testing.T, tenant *registrytest.Tenant, hook *v1.Webhook) result[*v1.Webhook] {
	return try(v1.NewAlertServiceClient(tenant.Conn).SetWebhook(t.Context(), &v1.SetWebhookRequest{Webhook: hook}))
}

func testWebhook(t *testing.T, tenant *registrytest.Tenant) result[*v1.Webhook] {
	return try(v1.NewAlertServiceClient(tenant.Conn).TestWebhook(t.Context(), &v1.TestWebhookRequest{}))
}

func alertAtOnce(cfg *registry.Config) { cfg.Accounts.AlertAfter = time.Millisecond }

// Alerts arrive in order, so each one that is expected also shows that no other came before it.
func TestEachAlertIsSentOnceForTheCluster(t *testing.T) {
	t.Parallel()
	r, hook := registrytest.Start(t, alertAtOnce), newReceiver(t)
	r.Replica(t, alertAtOnce)
	operator, runner := r.Operator(t), startRunner(t, r)
	setWebhook(t, operator, &v1.Webhook{Url: hook.url}).ok(t)

	runner.script(&v1.ServerStatus{Health: failing, Cause: &v1.Cause{Code: "unreachable"}})
	addServer(t, r.AddTenant(t, "other@example.com"), remote("others"))
	server := addServer(t, operator, remote("weather"))
	hook.expect(t, "server.down weather unreachable")
	runner.script(nil)
	try(operator.SyncServer(t.Context(), &v1.SyncServerRequest{Id: server.GetId()})).ok(t)
	hook.expect(t, "server.recovered weather ")

	endpoint := addEndpoint(t, operator, "kitchen", agentURL(1, "a"))
	r.Exec(t, "INSERT INTO endpoint_states (endpoint_id, state, tool_count, event_nanos, down_since) VALUES ($1, 3, 0, 0, now() + '1 hour')", endpoint.GetId())
	r.Exec(t, "UPDATE endpoints SET token_expires_at = now() + '6 days'")
	hook.expect(t, "endpoint.token_expiring kitchen ") // and it has not been down for long enough
	r.Exec(t, "UPDATE endpoint_states SET down_since = now()")
	hook.expect(t, "endpoint.down kitchen ")
	r.Exec(t, "UPDATE endpoint_states SET state = 2, down_since = NULL")
	hook.expect(t, "endpoint.recovered kitchen ")
	r.Exec(t, "UPDATE endpoints SET token_expires_at = now() + '5 days'")
	hook.expect(t, "endpoint.token_expiring kitchen ")
}

func TestAnAlertSaysThatARefusedTokenHasExpired(t *testing.T) {
	t.Parallel()
	r, hook := registrytest.Start(t, alertAtOnce), newReceiver(t)
	id := addEndpoint(t, r.Operator(t), "kitchen", agentURL(1, "a")).GetId()
	r.Exec(t, "INSERT INTO endpoint_states (endpoint_id, state, cause, tool_count, event_nanos, down_since) VALUES ($1, $2, $3, 0, 0, now() + '1 hour')",
		id, int32(v1.EndpointState_ENDPOINT_STATE_TOKEN_REFUSED), try(store.Encode(&v1.Cause{Code: "token_refused"})).ok(t))
	r.Exec(t, "UPDATE endpoints SET token_expires_at = now()")
	setWebhook(t, r.Operator(t), &v1.Webhook{Url: hook.url}).ok(t)
	hook.expect(t, "endpoint.token_expiring kitchen ")
	r.Exec(t, "UPDATE endpoint_states SET down_since = now()")
	hook.expect(t, "endpoint.down kitchen token_expired")
}

func TestAWithdrawnSubscriptionRaisesAnAlert(t *testing.T) {
	t.Parallel()
	r, hook := registrytest.Start(t, alertAtOnce), newReceiver(t)
	startRunner(t, r, "read")
	operator, ann := r.Operator(t), r.AddTenant(t, "ann@example.com")
	id := addServer(t, ann, remote("notes")).GetId()
	publish(t, r, ann, id, shared)
	awaitHealth(t, operator, try(operator.Subscribe(t.Context(), &v1.SubscribeRequest{ListingId: id})).ok(t).GetId(), healthy)
	setWebhook(t, operator, &v1.Webhook{Url: hook.url}).ok(t)

	try(operator.UnpublishServer(t.Context(), &v1.UnpublishServerRequest{ServerId: id})).ok(t)
	hook.expect(t, "server.down notes listing_withdrawn")
	publish(t, r, ann, id, shared)
	hook.expect(t, "server.recovered notes ")
}

func TestEndpointsAreDownWhileNoGatewayAnswers(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t, alertAtOnce, func(cfg *registry.Config) { cfg.GatewayPatience = 200 * time.Millisecond })
	operator, hook := r.Operator(t), newReceiver(t)
	id := addEndpoint(t, operator, "kitchen", agentURL(1, "a")).GetId()
	addEndpoint(t, operator, "outlet only", "")
	r.Exec(t, "INSERT INTO endpoint_states (endpoint_id, state, tool_count, event_nanos) VALUES ($1, 2, 0, 0)", id)
	setWebhook(t, operator, &v1.Webhook{Url: hook.url}).ok(t)
	hook.expect(t, "endpoint.down kitchen gateway_unreachable")

	states := try(operator.WatchState(patient(t), &v1.WatchStateRequest{Snapshot: true})).ok(t)
	await := func(want v1.EndpointState) {
		for {
			for _, endpoint := range try(states.Recv()).ok(t).GetEndpoints() {
				if endpoint.GetId() == id && endpoint.GetStatus().GetState() == want {
					return
				}
			}
		}
	}
	await(v1.EndpointState_ENDPOINT_STATE_RETRYING)
	b := r.Bus(t)
	kill := registrytest.Run(t, func(ctx context.Context) error {
		return b.Announce(ctx, func() *v1.Node { return &v1.Node{Role: "gateway", Shards: 1} })
	})
	await(v1.EndpointState_ENDPOINT_STATE_CONNECTED)
	hook.expect(t, "endpoint.recovered kitchen ")
	kill()
	await(v1.EndpointState_ENDPOINT_STATE_RETRYING)
}

func TestSeeingAGatewayAgainWritesNothing(t *testing.T) {
	t.Parallel()
	tx := try(registrytest.Start(t).DB.Begin(t.Context())).ok(t)
	defer func() { _ = tx.Rollback(t.Context()) }()
	var rows [2]string // an update moves the row
	for i := range rows {
		if err := cmp.Or(db.New(tx).NoteGatewaySeen(t.Context()), tx.QueryRow(t.Context(), "SELECT ctid::text FROM gateway_presence").Scan(&rows[i])); err != nil {
			t.Fatal(err)
		}
	}
	if rows[0] != rows[1] {
		t.Error("the row was written again, which an idle service would do every two seconds")
	}
}

func TestARefusedAlertIsSentAgainWithTheSameID(t *testing.T) {
	t.Parallel()
	r, hook := registrytest.Start(t, alertAtOnce), newReceiver(t)
	hook.status.Store(http.StatusBadGateway)
	setWebhook(t, r.Operator(t), &v1.Webhook{Url: hook.url}).ok(t)
	addEndpoint(t, r.Operator(t), "kitchen", agentURL(1, "a"))
	r.Exec(t, "UPDATE endpoints SET token_expires_at = now()")

	first := hook.expect(t, "endpoint.token_expiring kitchen ")
	same(t, "id", hook.expect(t, "endpoint.token_expiring kitchen ").id, first.id)
}

func TestWebhookSettings(t *testing.T) {
	t.Parallel()
	r, hook := registrytest.Start(t), newReceiver(t)
	operator, user := r.Operator(t), r.AddTenant(t, "user@example.com")
	testWebhook(t, user).fails(t, "no_webhook")
	setWebhook(t, user, &v1.Webhook{Url: "file:///etc"}).fails(t, "bad_webhook_url")
	setWebhook(t, user, &v1.Webhook{Url: hook.url, Secret: "short"}).fails(t, "bad_webhook_secret")
	if made := setWebhook(t, user, &v1.Webhook{Url: hook.url}).ok(t); made.GetSecret() == "" || made.GetUrl() != "" {
		t.Errorf("new webhook = %v, want a secret and no URL", made)
	}
	same(t, "a user's test on loopback", testWebhook(t, user).ok(t).GetLastFailure().GetCode(), "private_address")

	apply := func(hook *v1.Webhook) v1.ConfigAction {
		return try(operator.ApplyConfig(t.Context(), &v1.ApplyConfigRequest{Config: &v1.Config{Webhook: hook}})).ok(t).GetEntries()[0].GetAction()
	}
	same(t, "first apply", apply(&v1.Webhook{Url: hook.url}), v1.ConfigAction_CONFIG_ACTION_CREATED)
	same(t, "second apply", apply(&v1.Webhook{Url: hook.url}), v1.ConfigAction_CONFIG_ACTION_UNCHANGED)
	same(t, "a broken edit", apply(&v1.Webhook{Url: "nowhere"}), v1.ConfigAction_CONFIG_ACTION_SKIPPED)
	setWebhook(t, operator, &v1.Webhook{Url: hook.url}).fails(t, "managed")
	if tested := testWebhook(t, operator).ok(t); tested.GetLastDeliveryTime() == nil || tested.GetSecret() != "" {
		t.Errorf("tested webhook = %v, want a delivery and no secret", tested)
	}
	hook.expect(t, "test  ")
	hook.status.Store(http.StatusFound)
	same(t, "a redirect", testWebhook(t, operator).ok(t).GetLastFailure().GetCode(), "webhook_refused")
	same(t, "an apply without it", apply(nil), v1.ConfigAction_CONFIG_ACTION_REMOVED)
}
