package notes_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/services/registry"
	"queqiao/services/registry/notes"
	"queqiao/services/registry/registrytest"
)

// A home is a tenant with a built-in server.
type home struct {
	*registrytest.Tenant
	v1.NoteServiceClient
	t        testing.TB
	runner   clusterv1.BuiltinServiceClient
	serverID string
}

func newHome(t testing.TB, r *registrytest.Registry, tenant *registrytest.Tenant) *home {
	h := &home{Tenant: tenant, NoteServiceClient: v1.NewNoteServiceClient(tenant.Conn), t: t, runner: clusterv1.NewBuiltinServiceClient(r.Dial(t, registrytest.ToolrunnerToken))}
	h.serverID = must(h.CreateServer(t.Context(), &v1.CreateServerRequest{Server: &v1.Server{Name: "own", Kind: v1.ServerKind_SERVER_KIND_BUILTIN}})).in(t).GetId()
	return h
}

type outcome[T any] struct {
	value T
	err   error
}

func must[T any](value T, err error) outcome[T] { return outcome[T]{value, err} }

func (o outcome[T]) in(t testing.TB) T {
	t.Helper()
	if o.err != nil {
		t.Fatal(o.err)
	}
	return o.value
}

func (o outcome[T]) fails(t testing.TB, code string) {
	t.Helper()
	if cause.Of(o.err).GetCode() != code {
		t.Errorf("got %v, want %s", o.err, code)
	}
}

// An agent calls tools as one device of an endpoint.
type agent struct {
	*home
	id, device string
}

func (h *home) agent(name string, groups ...string) agent {
	return agent{home: h, id: must(h.CreateEndpoint(h.t.Context(), &v1.CreateEndpointRequest{Endpoint: &v1.Endpoint{Name: name, Groups: groups}})).in(h.t).GetId()}
}

func (a agent) on(device string) agent { return agent{a.home, a.id, device} }

// call returns the result's text, after "error: " if it is one.
func (a agent) call(tool, text string) string {
	a.t.Helper()
	name := "text"
	if tool == "recall" {
		name = "query"
	}
	params := must(json.Marshal(map[string]any{"name": tool, "serialNumber": a.device, "arguments": map[string]string{name: text}})).in(a.t)
	resp := must(a.runner.CallBuiltinTool(a.t.Context(), &clusterv1.CallBuiltinToolRequest{ServerId: a.serverID, EndpointId: a.id, Params: params})).in(a.t)
	if resp.GetRefusal() != nil {
		return "error: " + resp.GetRefusal().GetCode()
	}
	var result struct{ Content []struct{ Text string } }
	must(0, json.Unmarshal(resp.GetResult(), &result)).in(a.t)
	if string(jsonwalk.Get(resp.GetResult(), "isError")) == "true" {
		return "error: " + result.Content[0].Text
	}
	return result.Content[0].Text
}

func (a agent) hears(tool, text, want string, unwanted ...string) {
	a.t.Helper()
	got := a.call(tool, text)
	if !strings.Contains(got, want) {
		a.t.Errorf("%s(%.50q) = %q, want %q", tool, text, got, want)
	}
	for _, part := range unwanted {
		if strings.Contains(got, part) {
			a.t.Errorf("%s(%q) = %q, which has %q", tool, text, got, part)
		}
	}
}

func (a agent) upload(file string, content []byte) outcome[*v1.UploadNotesResponse] {
	return must(a.UploadNotes(a.t.Context(), &v1.UploadNotesRequest{EndpointId: a.id, File: file, Content: content}))
}

func (a agent) list() *v1.ListNotesResponse {
	return must(a.ListNotes(a.t.Context(), &v1.ListNotesRequest{EndpointId: a.id})).in(a.t)
}

func TestNotes(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	for name, test := range map[string]func(*testing.T, *registrytest.Registry, *home){
		"private": testPrivacy, "forget": testForget, "upload": testUpload, "limits": testLimits, "replicas": testReplicas, "pages": testPages,
	} {
		t.Run(name, func(t *testing.T) { test(t, r, newHome(t, r, r.AddTenant(t, name+"@example.com"))) })
	}
	t.Run("config file", func(t *testing.T) { testConfigFile(t, r, newHome(t, r, r.Operator(t))) })
}

func testPrivacy(t *testing.T, r *registrytest.Registry, h *home) {
	ctx := t.Context()
	group := must(h.CreateGroup(ctx, &v1.CreateGroupRequest{Group: &v1.Group{Name: "toys"}})).in(t)
	bear, hall := h.agent("bear", "toys"), h.agent("hall")
	bear.hears("remember", "钥匙在抽屉里", "Remembered.")
	bear.on("SN1").hears("remember", "钥匙在书包里", "Remembered.")
	must(h.CreateNote(ctx, &v1.CreateNoteRequest{EndpointId: bear.id, Text: "钥匙不能给陌生人"})).in(t)
	must(h.CreateNote(ctx, &v1.CreateNoteRequest{GroupId: group.GetId(), Text: "发条钥匙在背后"})).in(t)

	bear.hears("recall", "我的钥匙呢", "抽屉", "书包")
	bear.on("SN1").hears("recall", "我的钥匙呢", "书包", "抽屉")
	bear.on("SN2").hears("recall", "我的钥匙呢", "陌生人", "抽屉", "书包")
	bear.on("SN2").hears("recall", "我的钥匙呢", "发条")
	bear.on("SN2").hears("recall", "zebra", "The newest are:\n- 发条", "抽屉", "书包")
	bear.on("SN2").hears("forget", "钥匙在书包里", "error: Nothing was forgotten", "书包")
	bear.hears("forget", "钥匙不能给陌生人", "error: Nothing was forgotten")
	hall.hears("recall", "我的钥匙呢", "No note matches.", "钥匙")
	agent{home: h}.hears("recall", "钥匙", "error: builtin_needs_endpoint")

	stranger := newHome(t, r, r.AddTenant(t, "stranger@example.com"))
	agent{home: stranger, id: bear.id}.hears("recall", "钥匙", "error: not_found")
	must(stranger.ListNotes(ctx, &v1.ListNotesRequest{EndpointId: bear.id})).fails(t, "not_found")
	must(stranger.DeleteNotes(ctx, &v1.DeleteNotesRequest{GroupId: group.GetId(), All: true})).fails(t, "not_found")
	must(stranger.DeleteNotes(ctx, &v1.DeleteNotesRequest{EndpointId: stranger.agent("own").id, NoteId: bear.list().GetNotes()[0].GetId()})).fails(t, "no_such_notes")
	must(h.OfferServer(ctx, &v1.OfferServerRequest{ServerId: h.serverID, Offered: true, Sharing: v1.CredentialSharing_CREDENTIAL_SHARING_SHARED})).fails(t, "builtin_not_shared")
	for _, reader := range []*registrytest.Tenant{
		r.AddMember(t, h.Tenant, "viewer@example.com", v1.Role_ROLE_VIEWER), r.WithKey(t, h.Tenant, &v1.CreateKeyRequest{Name: "look", ReadOnly: true}),
	} {
		if _, err := v1.NewNoteServiceClient(reader.Conn).ListNotes(ctx, &v1.ListNotesRequest{EndpointId: bear.id}); status.Code(err) != codes.PermissionDenied {
			t.Errorf("one who may only look got %v", err)
		}
	}

	var stored string
	must(0, r.DB.QueryRow(ctx, `SELECT (SELECT string_agg(n::text, '') FROM notes n) || (SELECT string_agg(a::text, '') FROM audit_events a)`).Scan(&stored)).in(t)
	for _, plain := range []string{"钥匙", fmt.Sprintf("%x", "钥匙")} {
		if strings.Contains(stored, plain) {
			t.Errorf("the database holds %q", plain)
		}
	}
	must(h.DeleteNotes(ctx, &v1.DeleteNotesRequest{EndpointId: bear.id, Device: "SN1"})).in(t)
	bear.on("SN1").hears("recall", "钥匙", "陌生人", "书包")
	bear.hears("recall", "钥匙", "抽屉")

	must(h.DeleteEndpoint(ctx, &v1.DeleteEndpointRequest{Id: bear.id})).in(t)
	must(h.DeleteGroup(ctx, &v1.DeleteGroupRequest{Id: group.GetId()})).in(t)
	var left int
	if must(0, r.DB.QueryRow(ctx, `SELECT count(*) FROM notes WHERE notebook_id IN ($1, $2)`, bear.id, group.GetId()).Scan(&left)).in(t); left != 0 {
		t.Errorf("%d notes outlived their endpoint and group", left)
	}
}

func testForget(t *testing.T, _ *registrytest.Registry, h *home) {
	a := h.agent("hall")
	for _, text := range []string{"车停在二层", "车停在二层 B 区", "门的密码是 1234", "门的密码是 1234", "WiFi 密码是 abcd"} {
		a.hears("remember", text, "Remembered.")
	}
	if got := a.list().GetTotalCount(); got != 4 {
		t.Errorf("there are %d notes, want the repeated one once", got)
	}
	a.hears("forget", "密码", "error: Nothing was forgotten. If one of these is meant, call again with its exact text:\n- WiFi 密码是 abcd\n- 门的密码是 1234")
	a.hears("forget", "银行卡的密码", "error: Nothing was forgotten")
	a.hears("forget", "。", "error: Nothing was forgotten")
	a.hears("forget", "wifi密码。", "Forgot: WiFi 密码是 abcd")
	a.hears("forget", "车停在二层", "Forgot: 车停在二层", "B 区")
	a.hears("recall", "密码是多少", "1234", "abcd")
	a.hears("remember", "车停在三层 C 区", "Remembered.")
	a.hears("recall", "车停哪儿了", "first:\n- 车停在三层 C 区 (2")
	a.hears("forget", strings.Split(a.call("recall", "三层"), "\n")[1], "Forgot: 车停在三层 C 区")
}

func testUpload(t *testing.T, _ *registrytest.Registry, h *home) {
	const manual = "# 小熊手册\r\n## 保修\r\n整机两年。\r\n## 清洗\r\n只能用湿布擦。\r\n"
	a := h.agent("bear")
	gbk := must(simplifiedchinese.GBK.NewEncoder().Bytes([]byte(manual))).in(t)
	utf16 := must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes([]byte(manual))).in(t)
	for i, content := range [][]byte{[]byte("\uFEFF" + manual), gbk, utf16} {
		if got := a.upload("手册.md", content).in(t); got.GetNoteCount() != 2 || got.GetReplacedCount() != int32(min(i, 1)*2) {
			t.Errorf("upload %d = %v", i, got)
		}
		a.on("SN").hears("recall", "保修多久", "first:\n- 小熊手册 > 保修 整机两年。 (手册.md)")
	}
	a.upload("手册.md", []byte("PK\x03\x04\x00\x00")).fails(t, "notes_not_text")
	a.upload("手册.md", []byte("%PDF-1.4\n")).fails(t, "notes_not_text")
	a.upload("手册.md", []byte(" \n")).fails(t, "notes_file_empty")
	if got := a.list(); len(got.GetFiles()) != 1 || got.GetFiles()[0].GetNoteCount() != 2 || !strings.Contains(got.GetNotes()[0].GetText(), "保修") {
		t.Errorf("the refused files left %v", got)
	}
	must(h.DeleteNotes(t.Context(), &v1.DeleteNotesRequest{EndpointId: a.id})).fails(t, "notes_to_delete")
	must(h.DeleteNotes(t.Context(), &v1.DeleteNotesRequest{EndpointId: a.id, File: "手册.md"})).in(t)
	a.hears("recall", "保修多久", "No note matches.", "两年")
}

func testLimits(t *testing.T, r *registrytest.Registry, h *home) {
	a := h.agent("hall")
	a.hears("remember", strings.Repeat("长", 1000), "Remembered.")
	a.hears("remember", strings.Repeat("长", 1001), "error: A note holds at most 1000")
	a.hears("remember", " ", "error: The note has no text")
	a.on(strings.Repeat("7", 201)).hears("remember", "x", "error: device_too_long")
	a.upload("many.md", bytes.Repeat([]byte("# a\n"), 20_001)).fails(t, "notes_full")

	r.Exec(t, `UPDATE notebooks SET notes = 19999 WHERE id = $1`, a.id)
	a.hears("remember", "the last", "Remembered.")
	a.hears("remember", "one more", "error: Nothing was stored")
	a.hears("forget", "the last", "Forgot")
	r.Exec(t, `UPDATE notebooks SET notes = 1, bytes = (4 << 20) - 3 WHERE id = $1`, a.id)
	a.hears("remember", "four", "error: Nothing was stored")
	a.hears("remember", "two", "Remembered.")

	group := must(h.CreateGroup(t.Context(), &v1.CreateGroupRequest{Group: &v1.Group{Name: "library"}})).in(t).GetId()
	must(h.CreateNote(t.Context(), &v1.CreateNoteRequest{GroupId: group, Text: "a book"})).in(t)
	reader := h.agent("reader", "library")
	r.Exec(t, `UPDATE notebooks SET bytes = 12 << 20 WHERE id = $1`, group)
	reader.hears("recall", "book", "a book")
	reader.hears("remember", "x", "Remembered.")
	reader.hears("recall", "book", "error: The notes were not searched")

	r.Exec(t, `UPDATE tenants SET max_endpoints = 100 WHERE id = $1`, h.ID)
	r.Exec(t, `UPDATE notebooks SET bytes = 128 << 20 WHERE id = $1`, a.id)
	h.agent("other").hears("remember", "x", "this tenant's notes would take over 128 MiB")
}

func testReplicas(t *testing.T, r *registrytest.Registry, h *home) {
	second := *h
	second.runner = clusterv1.NewBuiltinServiceClient(r.Replica(t).Dial(t, registrytest.ToolrunnerToken))
	here := h.agent("hall")
	there := agent{home: &second, id: here.id}
	here.hears("remember", "the cat is called Miso", "Remembered.")
	for i := range 4 { // enough for the index to be built anew
		there.hears("remember", fmt.Sprint("parked on level ", i), "Remembered.")
		here.hears("recall", "where did I park", fmt.Sprint("level ", i), fmt.Sprint("level ", i-1))
		there.hears("forget", "parked", "Forgot")
	}
	here.hears("recall", "cat", "Miso", "parked")
}

func testPages(t *testing.T, _ *registrytest.Registry, h *home) {
	a := h.agent("hall")
	for _, text := range []string{"Tea 1", "coffee", "tea 2", "tea 3"} {
		a.hears("remember", text, "Remembered.")
	}
	var got []string
	for req := (&v1.ListNotesRequest{EndpointId: a.id, Search: "TEA", PageSize: 2}); len(got) == 0 || req.PageToken != ""; {
		page := must(h.ListNotes(t.Context(), req)).in(t)
		for _, note := range page.GetNotes() {
			got = append(got, note.GetText())
		}
		got, req.PageToken = append(got, "|"), page.GetNextPageToken()
	}
	if got := strings.Join(got, " "); got != "tea 3 tea 2 | Tea 1 |" {
		t.Errorf("the pages are %q", got)
	}
}

func testConfigFile(t *testing.T, _ *registrytest.Registry, h *home) {
	apply := func(config *v1.Config) map[string]string {
		ids := map[string]string{}
		for _, entry := range must(h.ApplyConfig(t.Context(), &v1.ApplyConfigRequest{Config: config})).in(t).GetEntries() {
			ids[entry.GetName()] = entry.GetId()
		}
		return ids
	}
	whole := &v1.Config{Endpoints: []*v1.Endpoint{{Name: "bear", Groups: []string{"toys"}}}, Groups: []*v1.Group{{Name: "toys"}}}
	ids := apply(whole)
	a := agent{home: h, id: ids["bear"]}
	a.hears("remember", "honey is in the jar", "Remembered.")
	must(h.CreateNote(t.Context(), &v1.CreateNoteRequest{GroupId: ids["toys"], Text: "bears like honey"})).in(t)

	apply(&v1.Config{})
	a.hears("recall", "honey", "error: not_found")
	a.id = apply(whole)["bear"]
	a.hears("recall", "honey", "in the jar")
	a.hears("recall", "honey", "bears like honey")

	must(h.DeleteNotes(t.Context(), &v1.DeleteNotesRequest{GroupId: ids["toys"], All: true})).in(t)
	apply(&v1.Config{})
	must(h.GetGroup(t.Context(), &v1.GetGroupRequest{Id: ids["toys"]})).fails(t, "not_found")
}

func TestNotesOutlastARotationOfTheKey(t *testing.T) {
	t.Parallel()
	r := registrytest.Start(t)
	a := newHome(t, r, r.Operator(t)).agent("hall").on("SN1")
	a.hears("remember", "the key is under the mat", "Remembered.")
	oldKey, newKey := r.Config(t).SecretKey, bytes.Repeat([]byte("n"), 32)
	r.Stop()

	rotating := r.Replica(t, func(cfg *registry.Config) { cfg.SecretKey, cfg.Accounts.PreviousSecretKeys = newKey, [][]byte{oldKey} })
	registrytest.Eventually(t, func() error {
		if !strings.Contains(rotating.Log.String(), "every secret is sealed with the current key") {
			return errors.New("the rotation has not ended")
		}
		return nil
	})
	rotating.Stop()

	rotated := r.Replica(t, func(cfg *registry.Config) { cfg.SecretKey = newKey })
	a.runner = clusterv1.NewBuiltinServiceClient(rotated.Dial(t, registrytest.ToolrunnerToken))
	a.hears("recall", "key", "under the mat")
	a.hears("remember", "the key is under the mat", "Remembered.")
	if got := a.call("recall", "key"); strings.Count(got, "under the mat") != 1 {
		t.Errorf("a repeated note was not recognised: %q", got)
	}
}

// BenchmarkRecall times the registry's RPC, with its queries, for an endpoint that has 10,000 notes.
func BenchmarkRecall(b *testing.B) {
	r := registrytest.Start(b)
	a := newHome(b, r, r.AddTenant(b, "ann@example.com")).agent("hall")
	if got := a.upload("diary.md", []byte("# "+strings.Join(notes.Diary(10_000), "\n# "))).in(b).GetNoteCount(); got != 10_000 {
		b.Fatalf("there are %d notes", got)
	}
	recall := func() { a.hears("recall", "我女儿那天下午在公园买的风筝放哪儿了", "风筝") }
	start := time.Now()
	recall()
	first := time.Since(start)
	b.Run("unchanged", func(b *testing.B) {
		for b.Loop() {
			recall()
		}
		b.ReportMetric(float64(first.Milliseconds()), "ms-to-index")
	})
	b.Run("after remember", func(b *testing.B) {
		for b.Loop() {
			b.StopTimer()
			a.hears("remember", time.Now().String(), "Remembered.")
			b.StartTimer()
			recall()
		}
	})
}
