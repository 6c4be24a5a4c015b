package registry_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/registrytest"
)

func TestEndpointEdits(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	ann, ctx := r.AddTenant(t, "ann@example.com"), t.Context()
	first := addEndpoint(t, ann, "", agentURL(7, "one"))
	same(t, "default name", first.GetName(), "agent-7")
	same(t, "URL", first.GetUrl(), "")
	same(t, "expiry", first.GetPeer().GetTokenExpireTime().GetSeconds(), 4102444800)
	same(t, "duplicate", addEndpoint(t, ann, "again", agentURL(7, "two")).GetPeer().GetDuplicateEndpointId(), first.GetId())
	same(t, "another tenant's duplicate", addEndpoint(t, r.Operator(t), "", agentURL(7, "one")).GetPeer().GetDuplicateEndpointId(), "")
	same(t, "state with no URL", addEndpoint(t, ann, "outlet", "").GetStatus().GetState(), v1.EndpointState_ENDPOINT_STATE_OUTLET_ONLY)

	update := func(e *v1.Endpoint, fields ...string) result[*v1.Endpoint] {
		e.Id = first.GetId()
		return try(ann.UpdateEndpoint(ctx, &v1.UpdateEndpointRequest{Endpoint: e, UpdateMask: paths(fields...)}))
	}
	update(&v1.Endpoint{Options: &v1.EndpointOptions{SearchTools: true}}).ok(t)
	edited := update(&v1.Endpoint{Name: "ignored", Options: &v1.EndpointOptions{Deadline: durationpb.New(time.Second)}}, "options.deadline").ok(t)
	same(t, "options", edited.GetOptions(), &v1.EndpointOptions{SearchTools: true, Deadline: durationpb.New(time.Second)})
	same(t, "name", edited.GetName(), "agent-7")
	same(t, "version", edited.GetVersion(), 3)

	// What was read can be sent back whole, though it lacks the URL and has output-only fields.
	same(t, "after sending it back", update(edited, "*").ok(t), edited)
	same(t, "after a PATCH of all of it", update(edited, "id", "url", "managed", "status.state", "createTime").ok(t), edited)
	same(t, "routed URL", watchRoutes(t, r).routes[first.GetId()].GetUrl(), agentURL(7, "one"))

	update(&v1.Endpoint{Name: "late", Version: 2}, "name").fails(t, "stale_version")
	update(&v1.Endpoint{}, "title").fails(t, "unknown_mask_path")
	same(t, "field", update(&v1.Endpoint{Url: "https://x.test"}).fails(t, "endpoint_url_scheme").GetField(), "url")
	update(&v1.Endpoint{Name: "a\nb"}).fails(t, "field_bad_character")
	update(&v1.Endpoint{Name: strings.Repeat("名", 201)}).fails(t, "field_too_large")
	update(&v1.Endpoint{Profile: 99}).fails(t, "field_unknown_value")
	update(&v1.Endpoint{Options: &v1.EndpointOptions{MaxResultBytes: -1}}).fails(t, "field_out_of_range")
	for _, id := range []string{"", "nonsense", first.GetId()} {
		try(r.Operator(t).GetEndpoint(ctx, &v1.GetEndpointRequest{Id: id})).fails(t, "not_found")
	}
}

func TestEndpointLists(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	ann := r.AddTenant(t, "ann@example.com")
	addEndpoint(t, r.Operator(t), "b", "")
	for i, name := range []string{"c", "Ärger", "B", "100%", "b", "客厅"} {
		addEndpoint(t, ann, name, agentURL(500+i, "s"))
	}
	addEndpoint(t, ann, "a", "")
	list := func(req *v1.ListEndpointsRequest) string {
		var all []*v1.Endpoint
		for req.PageSize = 2; ; {
			resp := try(ann.ListEndpoints(t.Context(), req)).ok(t)
			if all, req.PageToken = append(all, resp.GetEndpoints()...), resp.GetNextPageToken(); req.PageToken == "" {
				return names(all)
			}
		}
	}
	for req, want := range map[*v1.ListEndpointsRequest]string{
		{}:                            "c Ärger B 100% b 客厅 a",
		{OrderBy: "create_time desc"}: "a 客厅 b 100% B Ärger c",
		{OrderBy: "name"}:             "100% a B b c Ärger 客厅",
		{OrderBy: "name desc"}:        "客厅 Ärger c b B a 100%",
		{Search: " äR"}:               "Ärger",
		{Search: "%"}:                 "100%",
		{Search: "厅"}:                 "客厅",
		{Search: "502"}:               "B",
		{States: []v1.EndpointState{v1.EndpointState_ENDPOINT_STATE_OUTLET_ONLY}}: "a",
	} {
		same(t, req.String(), list(req), want)
	}
	token := try(ann.ListEndpoints(t.Context(), &v1.ListEndpointsRequest{PageSize: 1})).ok(t).GetNextPageToken()
	for req, code := range map[*v1.ListEndpointsRequest]string{
		{OrderBy: "host"}: "bad_order", {PageSize: -1}: "bad_page_size", {Search: "a\x00"}: "nul_in_text",
		{PageToken: "junk"}: "bad_page_token", {PageToken: token, OrderBy: "name"}: "bad_page_token",
	} {
		try(ann.ListEndpoints(t.Context(), req)).fails(t, code)
	}
}

func TestQuotasHoldUnderConcurrentCreates(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	ann := r.AddTenant(t, "ann@example.com")
	r.Exec(t, "UPDATE tenants SET max_endpoints = 3, max_servers = 2 WHERE id = $1", ann.ID)
	var endpoints, servers atomic.Int32
	var creating sync.WaitGroup
	for range 10 {
		creating.Go(func() {
			if got := try(ann.CreateEndpoint(t.Context(), &v1.CreateEndpointRequest{Endpoint: &v1.Endpoint{Name: "e"}})); got.err == nil {
				endpoints.Add(1)
			} else {
				got.fails(t, "endpoint_quota")
			}
			if got := try(ann.CreateServer(t.Context(), &v1.CreateServerRequest{Server: remote("s")})); got.err == nil {
				servers.Add(1)
			} else {
				got.fails(t, "server_quota")
			}
		})
	}
	creating.Wait()
	same(t, "endpoints and servers", []int32{endpoints.Load(), servers.Load()}, []int32{3, 2})
}

func TestReportedStatesAreStoredStreamedAndLogged(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	ann := r.AddTenant(t, "ann@example.com")
	id := addEndpoint(t, ann, "kitchen", agentURL(1, "s")).GetId()
	states := try(ann.WatchState(patient(t), &v1.WatchStateRequest{Snapshot: true})).ok(t)
	same(t, "first message", try(states.Recv()).ok(t), &v1.WatchStateResponse{})
	await := func(want v1.EndpointState) *v1.EndpointStatus {
		for {
			for _, endpoint := range try(states.Recv()).ok(t).GetEndpoints() {
				if same(t, "streamed id", endpoint.GetId(), id); endpoint.GetStatus().GetState() == want {
					return endpoint.GetStatus()
				}
			}
		}
	}
	await(v1.EndpointState_ENDPOINT_STATE_CONNECTING)
	routes := watchRoutes(t, r)
	other := addEndpoint(t, r.Operator(t), "not ann's", "").GetId()
	routes.until(func() bool { return routes.routes[other] != nil })

	outbox := r.Bus(t).EndpointEventOutbox()
	registrytest.Run(t, outbox.Run)
	report := func(id string, nanos int64, status *v1.EndpointStatus) {
		outbox.Add(&clusterv1.EndpointEvent{EndpointId: id, UnixNanos: nanos, Status: status})
	}
	when := timestamppb.New(time.UnixMicro(1_700_000_000_123_456))
	connected := &v1.EndpointStatus{State: v1.EndpointState_ENDPOINT_STATE_CONNECTED, ToolCount: 12, LastConnectedTime: when}
	report("not an id", 1, connected)
	report(ann.ID, 1, connected) // no endpoint has this id
	report(id, 10, connected)
	same(t, "status", await(connected.State), connected)

	refused := &v1.EndpointStatus{State: v1.EndpointState_ENDPOINT_STATE_TOKEN_REFUSED, Cause: &v1.Cause{Code: "c", Message: "No."}, NextRetryTime: when}
	report(id, 30, refused)
	report(id, 31, refused)
	report(id, 5, &v1.EndpointStatus{State: v1.EndpointState_ENDPOINT_STATE_EVICTED})
	refused.LastConnectedTime = when
	same(t, "status", await(refused.State), refused)
	overview := try(ann.GetOverview(t.Context(), &v1.GetOverviewRequest{})).ok(t)
	same(t, "troubled", names(overview.GetTroubledEndpoints()), "kitchen")
	registrytest.Eventually(t, func() error {
		log := r.Log.String()
		if strings.Count(log, `"endpoint connected" name=kitchen tools=12`) != 1 || strings.Count(log, `"endpoint token refused" name=kitchen cause=No.`) != 1 || strings.Contains(log, "evicted") {
			return fmt.Errorf("want one line for each change, got:\n%s", log)
		}
		return nil
	})

	// No report reached the gateway: the next thing that it hears of is this.
	try(ann.ReconnectEndpoint(t.Context(), &v1.ReconnectEndpointRequest{Id: id})).ok(t)
	same(t, "dial epoch", routes.next().GetRoutes()[0].GetDialEpoch(), 1)
	same(t, "cause after a reconnect", await(v1.EndpointState_ENDPOINT_STATE_CONNECTING).GetCause(), nil)

	try(ann.DeleteEndpoint(t.Context(), &v1.DeleteEndpointRequest{Id: id})).ok(t)
	for !slices.Contains(try(states.Recv()).ok(t).GetDeletedIds(), id) {
	}
}

func TestClearingAnEndpointsURLLeavesItsOutlet(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	ann := r.AddTenant(t, "ann@example.com")
	endpoint, v := addEndpoint(t, ann, "kitchen", agentURL(1, "s")), watchRoutes(t, r)
	update := func(clear string) result[*v1.Endpoint] {
		return try(ann.UpdateEndpoint(t.Context(), &v1.UpdateEndpointRequest{Endpoint: endpoint, Clear: []string{clear}}))
	}
	update("name").fails(t, "not_clearable")
	cleared := update("url").ok(t)
	same(t, "state", cleared.GetStatus().GetState(), v1.EndpointState_ENDPOINT_STATE_OUTLET_ONLY)
	same(t, "agent", cleared.GetPeer().GetAgentId(), "")
	v.until(func() bool { return v.routes[endpoint.GetId()].GetUrl() == "" })
}

func TestTheOverviewExpectsOnlyDialledEndpointsToConnect(t *testing.T) {
	t.Parallel()
	operator := registrytest.Start(t).Operator(t)
	addEndpoint(t, operator, "kitchen", agentURL(1, "s"))
	addEndpoint(t, operator, "editor", "")
	off := &v1.Endpoint{Name: "attic", Url: agentURL(2, "s"), Enabled: new(false)}
	try(operator.CreateEndpoint(t.Context(), &v1.CreateEndpointRequest{Endpoint: off})).ok(t)
	overview := try(operator.GetOverview(t.Context(), &v1.GetOverviewRequest{})).ok(t)
	same(t, "all, and dialled", []int32{overview.GetEndpointCount(), overview.GetDialledCount()}, []int32{3, 1})
}

func TestEditsOfEndpointsAndBindingsReadTrulyInTheAuditLog(t *testing.T) {
	t.Parallel()
	operator, ctx := registrytest.Start(t).Operator(t), t.Context()
	id := addEndpoint(t, operator, "kitchen", agentURL(1, "s")).GetId()
	binding := bindPinned(t, operator, id, addServer(t, operator, remote("a")).GetId(), "old key")
	edit := &v1.Endpoint{Id: id, Name: "hall", Url: agentURL(1, "new"), Options: &v1.EndpointOptions{SearchTools: true}}
	try(operator.UpdateEndpoint(ctx, &v1.UpdateEndpointRequest{Endpoint: edit})).ok(t)
	binding.Enabled, binding.Shapes = new(false), pinning("new key")
	try(operator.UpdateBinding(ctx, &v1.UpdateBindingRequest{Binding: binding})).ok(t)

	var got []string
	for _, event := range try(v1.NewUserServiceClient(operator.Conn).ListAuditEvents(ctx, &v1.ListAuditEventsRequest{PageSize: 2})).ok(t).GetEvents() {
		for _, change := range event.GetChanges() {
			got = append(got, change.GetField()[strings.LastIndex(change.GetField(), ".")+1:]+":"+change.GetFrom()+">"+change.GetTo())
		}
	}
	same(t, "changes", strings.Join(got, " "), "enabled:true>false z:>replaced name:kitchen>hall url:>replaced search_tools:false>true")
}

func TestATenantsNewOwnerResendsNoRoute(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	ann := r.AddTenant(t, "ann@example.com")
	addEndpoint(t, ann, "kitchen", agentURL(1, "s"))
	hall := addEndpoint(t, ann, "hall", agentURL(2, "s")).GetId()
	routes := watchRoutes(t, r)
	try(r.DB.Exec(t.Context(), "UPDATE tenants SET owner_email = 'bob@example.com' WHERE id = $1", ann.ID)).ok(t)
	try(ann.ReconnectEndpoint(t.Context(), &v1.ReconnectEndpointRequest{Id: hall})).ok(t)
	sent := routes.next().GetRoutes()
	same(t, "routes sent", len(sent), 1)
	same(t, "the route", sent[0].GetEndpointId(), hall)
}

func TestTheOverviewShowsEndpointsThatAreDownFirst(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	ann, outbox := r.AddTenant(t, "ann@example.com"), r.Bus(t).EndpointEventOutbox()
	registrytest.Run(t, outbox.Run)
	addEndpoint(t, ann, "unbound", "")
	addEndpoint(t, ann, "connecting", agentURL(1, "s"))
	down := addEndpoint(t, ann, "down", agentURL(2, "s")).GetId()
	outbox.Add(&clusterv1.EndpointEvent{EndpointId: down, UnixNanos: 1, Status: &v1.EndpointStatus{State: v1.EndpointState_ENDPOINT_STATE_RETRYING}})
	var troubled []*v1.Endpoint
	registrytest.Eventually(t, func() error {
		if troubled = try(ann.GetOverview(t.Context(), &v1.GetOverviewRequest{})).ok(t).GetTroubledEndpoints(); len(troubled) < 2 {
			return fmt.Errorf("only %v", names(troubled))
		}
		return nil
	})
	same(t, "first", troubled[0].GetName(), "down")
	same(t, "the rest", names(troubled[1:]), "unbound")
}
