package outlet_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/api/outlet"
	"queqiao/services/registry/registrytest"
)

const rawSchema = `{"type":"object","properties":{"z":{"maximum":9007199254740993},"region":{"type":"string","x-mcp-header":"Region"}}}`

// rawServer has one tool, whose result is the text of its argument "result". It uses no JSON encoder.
func rawServer(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	request := gjson.ParseBytes(body)
	result, known := map[string]string{
		"initialize": `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"raw","version":"1"}}`,
		"tools/list": `{"tools":[{"name":"raw","inputSchema":` + rawSchema + `}]}`,
		"tools/call": cmp.Or(request.Get("params.arguments.result").Str, `{}`),
	}[request.Get("method").Str]
	if r.Method != http.MethodPost {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	} else if !known {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, request.Get("id").Raw, result)
}

func TestResultsPassExactly(t *testing.T) {
	c := start(t, http.HandlerFunc(rawServer)).first
	for name, result := range map[string]string{
		"key order":       `{"z":1,"_meta":{"b":1,"a":2},"structuredContent":{"b":1,"a":2},"content":[{"text":"x","type":"text"}]}`,
		"numbers":         `{"content":[],"structuredContent":{"n":[9007199254740993,1.10,-0,1E400,123456789012345678901234567890]}}`,
		"unknown content": `{"content":[{"type":"hologram","depth":3}],"isError":false,"future":null}`,
		"escapes":         `{"content":[{"type":"text","text":"<a>&\u003c\/\ud83d\ude00\ud800 鹊` + "\u2028" + `"}]}`,
		"fetched":         `{"content":[{"type":"text","text":"` + strings.Repeat("鹊<", 50_000) + `"}]}`,
	} {
		arguments := `{"result":` + strconv.Quote(result) + `}`
		if got := c.post(callTool("raw", arguments)).text(); got != `{"jsonrpc":"2.0","id":1,"result":`+result+`}` {
			t.Errorf("%s: got %.300s", name, got)
		}
		got := gjson.Get(c.callStateless("raw", `"arguments":`+arguments+`,`).text(), "result")
		for key, value := range gjson.Parse(result).Map() {
			if key != "_meta" && got.Get(key).Raw != value.Raw {
				t.Errorf("%s, on 2026-07-28: got %.300s", name, got.Raw)
			}
		}
	}
	c.post(callTool("raw", `{}`)).want(200, `"result":{"content":[]}`)
	c.callStateless("raw", "").want(200, `"resultType":"complete"`)
	c.post(listTools).want(200, `{"maximum":9007199254740993}`)
	c.post(`{"jsonrpc":"2.0","id":9007199254740993,"method":"ping"}`).want(200, `"id":9007199254740993`)
}

func TestAHeaderMustRepeatItsArgument(t *testing.T) {
	c := start(t, http.HandlerFunc(rawServer)).first
	const arguments = `"arguments":{"region":"east"},`
	c.with("Mcp-Param-Region", "east").callStateless("raw", arguments).want(200, "content")
	c.with("Mcp-Param-Region", "west").callStateless("raw", arguments).want(400, "must repeat")
	c.callStateless("raw", arguments).want(400, "must repeat")
	c.post(callTool("raw", `{"region":"east"}`)).want(200, "content")
}

func TestBadRequestsAreRefused(t *testing.T) {
	c := start(t, sdkServer(tools{})).first
	echo := callTool("echo", `{"text":"鹊"}`)
	c.post("["+echo+"]").want(200, "鹊")
	c.post(callTool("nothing", `{}`)).want(200, `"code":-32602`)
	c.post(`{"jsonrpc":"2.0","id":1,"method":"tools/call"}`).want(400, "params")
	c.with("Mcp-Protocol-Version", "2020-01-01").post(echo).want(400, "version")
	c.with("Content-Type", "text/plain").post(echo).want(415, "")
	c.send(http.MethodGet, "").want(405, "")
	c.post(echo[1:]).want(400, "must be JSON")

	c.post(callTool("echo", `{"text":"`+strings.Repeat("x", 1<<20)+`"}`)).want(200, "over 1 MB")
	c.post(callTool("echo", `{"text":"`+strings.Repeat("x", 2<<20)+`"}`)).want(413, "2 MiB")
	c.post(callTool("echo", `{"a":`+strings.Repeat("[", 300)+strings.Repeat("]", 300)+`}`)).want(400, "nested")
	c.post("["+strings.Repeat(listTools+",", 16)+listTools+"]").want(400, "at most 16")
}

func TestAKeyOpensOnlyWhatItMay(t *testing.T) {
	f := start(t, sdkServer(tools{}))
	c := f.first
	for _, header := range []string{"", "Bearer 密钥", "Bearer qq_wrong", "Basic " + f.key.GetSecret()} {
		c.with("Authorization", header).post(listTools).want(401, "")
	}
	stranger, err := v1.NewAccountServiceClient(f.registry.AddTenant(t, "stranger@example.com").Conn).CreateKey(t.Context(), &v1.CreateKeyRequest{Name: "k"})
	must(t, err)
	c.as(stranger).post(listTools).want(404, "")

	readOnly := c.as(f.newKey(&v1.CreateKeyRequest{ReadOnly: true}))
	readOnly.post(listTools).want(200, `"name":"echo"`)
	readOnly.post(callTool("echo", `{}`)).want(200, "read-only")
	readOnly.post("["+callTool("echo", `{}`)+"]").want(200, "read-only")
	readOnly.callStateless("echo", "").want(200, "read-only")

	c.url += "/"
	c.post(listTools).want(200, "echo")
	c.url += "%ff"
	c.post(listTools).want(404, "")
}

func TestOnlyListedPagesAreAdmitted(t *testing.T) {
	f := start(t, sdkServer(tools{}))
	c := f.first
	c.with("Origin", "https://other.example.com").post(listTools).want(403, "--outlet-origin")
	page := c.with("Origin", allowedPage)
	for _, r := range []*reply{page.with("Authorization", "").send(http.MethodOptions, ""), page.post(listTools)} {
		if r.status >= 300 || r.header.Get("Access-Control-Allow-Origin") != allowedPage {
			t.Errorf("the allowed page got %d %v", r.status, r.header)
		}
	}
	for _, origin := range []string{"*", "https://*.example.com", "example.com", "https://example.com/app"} {
		if _, err := outlet.New(outlet.Config{Bus: f.registry.Bus(t), Origins: []string{origin}}); err == nil {
			t.Errorf("the origin %q was accepted", origin)
		}
	}
}

func TestEditsReachAKeyInUse(t *testing.T) {
	f := start(t, sdkServer(tools{}))
	other := f.first.as(f.newKey(&v1.CreateKeyRequest{}))
	comesTo := func(c client, status int, part string) {
		t.Helper()
		registrytest.Eventually(t, func() error { return c.post(callTool("echo", `{"user":"bob"}`)).is(status, part) })
	}
	comesTo(f.first, 200, "bob")
	comesTo(other, 200, "bob")

	f.shape("echo", &v1.ToolShape{Pinned: map[string]string{"user": `"alice"`}})
	comesTo(f.first, 200, "alice")

	f.revoke(f.key)
	comesTo(f.first, 401, "")
	comesTo(other, 200, "alice")

	_, err := f.operator.UpdateEndpoint(t.Context(), &v1.UpdateEndpointRequest{
		Endpoint: &v1.Endpoint{Id: f.binding.GetEndpointId(), Enabled: new(false)}, UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"enabled"}},
	})
	must(t, err)
	comesTo(other, 403, "disabled")
}

func TestSpellingsOfAnIDShareOneWatch(t *testing.T) {
	f := start(t, sdkServer(tools{}))
	id := f.binding.GetEndpointId()
	for _, spelling := range []string{id, strings.ToUpper(id), strings.ReplaceAll(id, "-", "")} {
		c := f.first
		c.url = strings.TrimSuffix(c.url, id) + spelling
		c.initialize()
	}
	if got := f.watches.Load(); got != 1 {
		t.Errorf("%d watches were opened", got)
	}
}

func TestListenersHearOfChangesUntilTheirKeyIsRevokedOrTheReplicaStops(t *testing.T) {
	f := start(t, sdkServer(tools{}))
	listen := func(c client) []*reply {
		subscription := c.stateless("subscriptions/listen", `"notifications":{"toolsListChanged":true},`)
		if first := subscription.next(); first.Get("method").Str != "notifications/subscriptions/acknowledged" {
			t.Fatalf("the subscription began with %s", first)
		}
		return []*reply{subscription, c.in(c.initialize()).send(http.MethodGet, "")}
	}
	revoked, drained := listen(f.first), listen(f.first.as(f.newKey(&v1.CreateKeyRequest{})))

	f.shape("echo", &v1.ToolShape{Name: "repeat"})
	for _, stream := range append(revoked, drained...) {
		if got := stream.next(); got.Get("method").Str != "notifications/tools/list_changed" {
			t.Errorf("after a change came %s", got)
		}
	}
	wantEnd := func(streams []*reply) {
		for _, stream := range streams {
			if rest := stream.text(); strings.Contains(rest, "list_changed") {
				t.Errorf("with no change came %s", rest)
			}
		}
	}
	f.revoke(f.key)
	wantEnd(revoked)
	f.drain()
	wantEnd(drained)
}
