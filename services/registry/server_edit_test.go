package registry_test

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/registrytest"
	"queqiao/services/registry/resource"
)

// Package resource shows this of messages. Here it holds through the columns, and for what a runner is sent.
func TestAServersUpdateStoresItsMaskAndNothingElse(t *testing.T) {
	t.Parallel()
	r, random := registrytest.Start(t), rand.New(rand.NewPCG(1, 2))
	operator := r.Operator(t)
	version := func(n int) *v1.Server {
		mark := strconv.Itoa(n)
		return &v1.Server{
			Name: "s" + mark, Description: mark, Kind: v1.ServerKind_SERVER_KIND_HTTP_TOOLS, Enabled: new(true), Confirm: new(n%2 == 0),
			Url: "https://a.test/" + mark, Headers: map[string]string{"X-" + mark: mark}, Auth: bearer(mark),
			HttpTools:       &v1.HttpToolsSource{Tools: []*v1.HttpTool{{Name: "t" + mark, Path: "/" + mark}}},
			ToolDefaults:    &v1.ToolDefaults{Shapes: pinning(mark)},
			ForwardIdentity: n%2 == 0, Timeout: &durationpb.Duration{Seconds: int64(n)}, Pool: "p" + mark,
		}
	}
	want := version(1)
	id, fields := addServer(t, operator, want).GetId(), want.ProtoReflect().Descriptor().Fields()
	var set []protoreflect.FieldDescriptor
	for i := range fields.Len() {
		if version(2).ProtoReflect().Has(fields.Get(i)) {
			set = append(set, fields.Get(i))
		}
	}
	for n := 2; n < 40; n++ {
		update, field := version(n), set[random.IntN(len(set))]
		want.ProtoReflect().Set(field, update.ProtoReflect().Get(field))
		update.Id = id
		shown := try(operator.UpdateServer(t.Context(), &v1.UpdateServerRequest{Server: update, UpdateMask: paths(string(field.Name()))})).ok(t)
		same(t, "what is shown after "+string(field.Name()), resource.Clean(shown), resource.Redact(want))

		reached := proto.CloneOf(want)
		reached.Id, reached.Description, reached.Enabled, reached.Confirm, reached.ToolDefaults = id, "", nil, nil, nil
		same(t, "what a runner gets after "+string(field.Name()), specOf(t, r, id).ok(t).GetServer(), reached)
	}
}

func TestTheAuditLogSaysWhatBecameOfAServer(t *testing.T) {
	t.Parallel()
	r, ctx := registrytest.Start(t), t.Context()
	ann := r.AddTenant(t, "ann@example.com")
	id := addServer(t, ann, &v1.Server{Name: "notes", Url: "https://a.test", Auth: bearer("old")}).GetId()
	says := func(search, want, wantZH string) {
		t.Helper()
		events := try(v1.NewTenantServiceClient(ann.Conn).ListTenantAuditEvents(ctx, &v1.ListAuditEventsRequest{Search: search})).ok(t).GetEvents()
		if len(events) != 1 {
			t.Fatalf("searching for %q found %v", search, events)
		}
		same(t, "the event", []string{events[0].GetSummary(), events[0].GetSummaryZh()}, []string{want, wantZH})
	}

	update := &v1.Server{Id: id, Name: "diary", Auth: bearer("new"), Headers: map[string]string{"X-Key": "new"}, Timeout: &durationpb.Duration{Seconds: 9}}
	try(ann.UpdateServer(ctx, &v1.UpdateServerRequest{Server: update})).ok(t)
	says("token replaced", "Changed a server: Name notes → diary; Extra headers: X-Key set; Token replaced; Call timeout 5m0s → 9s",
		"修改服务：名称 notes → diary；额外的请求头：X-Key 已设置；令牌 已更换；调用超时 5m0s → 9s")

	publish(t, r, ann, id, shared)
	try(ann.UpdateServer(ctx, &v1.UpdateServerRequest{Server: &v1.Server{Id: id, Enabled: new(false)}})).ok(t)
	says("停用", "Changed a server: disabled", "修改服务：停用")

	found := try(r.Operator(t).ListAllServers(ctx, &v1.ListAllServersRequest{ServerId: id})).ok(t).GetEntries()
	same(t, "a disabled server is published", found[0].GetServer().GetPublication().GetPublished(), true)
	try(ann.OfferServer(ctx, &v1.OfferServerRequest{ServerId: id})).ok(t)
	says("stopped sharing", "Changed a server’s sharing: stopped sharing; unpublished", "修改服务的共享设置：停止共享；已下架")
}

func TestAServerOfTheFirstReleaseKeepsItsListingHealthAndJob(t *testing.T) {
	t.Parallel()
	r := startOn(t, "testdata/releases/0.1.sql")
	notes := try(r.Operator(t).ListAllServers(t.Context(), &v1.ListAllServersRequest{Offered: true})).ok(t).GetEntries()[0].GetServer()
	same(t, "publication", notes.GetPublication(), &v1.Publication{Offered: true, Published: true, Sharing: shared, SubscriberCount: 1})
	same(t, "tools", notes.GetStatus().GetToolCount(), 1)
	var servers, queued int
	try(0, r.DB.QueryRow(t.Context(), "SELECT count(*), (SELECT count(*) FROM server_jobs WHERE queued) FROM servers").Scan(&servers, &queued)).ok(t)
	same(t, "queued", queued, servers)
}
