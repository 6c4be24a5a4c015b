package httptools_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/netguard"
	"queqiao/services/toolrunner/httptools"
	"queqiao/services/toolrunner/source"
)

// echo answers with the request's method, target and body.
func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	fmt.Fprint(w, strings.TrimSpace(r.Method+" "+r.RequestURI+" "+string(body)))
}

func serve(t testing.TB, handler http.HandlerFunc) string {
	api := httptest.NewServer(handler)
	t.Cleanup(api.Close)
	return api.URL
}

func newSource(base string, trusted bool, tool *v1.HttpTool) *httptools.Source {
	tool.Name = "t"
	return open(&v1.Server{Url: base, HttpTools: &v1.HttpToolsSource{Tools: []*v1.HttpTool{tool}, UnreachableMessage: "It is off."}}, trusted)
}

func open(server *v1.Server, trusted bool) *httptools.Source {
	return httptools.New(server, source.NewClient(&clusterv1.Spec{Server: server}, source.NewTransport(netguard.Guard{}, trusted), nil))
}

// call returns the result's text, led by "!" for a tool's error and "refused: " for the source's.
func call(t testing.TB, s *httptools.Source, arguments string) string {
	result, err := s.Call(t.Context(), source.Request{Params: []byte(`{"name":"t","arguments":` + arguments + `}`)})
	if err != nil {
		return "refused: " + err.Error()
	}
	if text := gjson.GetBytes(result, "content.0.text").Str; !gjson.GetBytes(result, "isError").Bool() {
		return text
	}
	return "!" + gjson.GetBytes(result, "content.0.text").Str
}

func TestArgumentsAreEncodedForWhereTheyLand(t *testing.T) {
	t.Parallel()
	base := serve(t, echo) + "/api/?key=k"
	const schema = `{"properties":{"a":{},"b":{"default":7}}}`
	for _, c := range []struct {
		tool            *v1.HttpTool
		arguments, want string
	}{
		{&v1.HttpTool{}, `{}`, "GET /api/?key=k"},
		{&v1.HttpTool{Path: "/灯/{a}/on"}, `{"a":"x/y?z#@ 好"}`, "GET /api/%E7%81%AF/x%2Fy%3Fz%23%40%20%E5%A5%BD/on?key=k"},
		{&v1.HttpTool{Path: "{a}"}, `{"a":"//other.test"}`, "GET /api/%2F%2Fother.test?key=k"},
		{&v1.HttpTool{Path: "/x/{a}"}, `{"a":".."}`, `refused: The value of "a" cannot be sent`},
		{&v1.HttpTool{Path: "/x/{a}"}, `{"a":"1/../../admin"}`, `refused: The value of "a" cannot be sent`},
		{&v1.HttpTool{Path: "/x/{a}"}, `{"a":""}`, `refused: The value of "a" cannot be sent`},
		{&v1.HttpTool{Path: "/x/{a}"}, `{"a":null}`, `refused: The argument "a" is required`},
		{&v1.HttpTool{Path: "/x/{a}"}, `{"a":1,"A":2}`, `refused: The tool has no argument "A"`},
		{&v1.HttpTool{Path: "/x?q={a}&n={b}&all", InputSchema: schema}, `{"a":"1&key=2{b}"}`, "GET /api/x?key=k&q=1%26key%3D2%7Bb%7D&n=7&all"},
		{&v1.HttpTool{Path: "/x?q={a}&n={b}", InputSchema: schema, Method: "delete"}, `{}`, "DELETE /api/x?key=k&n=7"},
		{&v1.HttpTool{Body: `{"a": "{a}", "in": ["<{a}>", "{b}", true]}`}, `{"a":"\",\"admin\":\"{b}","b":9007199254740993}`,
			`POST /api/?key=k {"a":"\",\"admin\":\"{b}","in":["<\",\"admin\":\"{b}>",9007199254740993,true]}`},
		{&v1.HttpTool{Body: `{"a": "{a}", "b": "{b}", "query": "{viewer{login}}"}`, InputSchema: schema}, `{}`,
			`POST /api/?key=k {"b":7,"query":"{viewer{login}}"}`},
		{&v1.HttpTool{Path: "/x?id={a}", Method: "DELETE"}, `{"a":null}`, `refused: The argument "a" is required`},
		{&v1.HttpTool{Body: `{"a":"{a}"}`, InputSchema: `{"properties":{"a":{}},"required":["a"]}`}, `{"a":null}`, `refused: The argument "a" is required`},
		{&v1.HttpTool{Path: "/x?id={a}", InputSchema: `{"properties":{"a":{"type":["string","null"]}},"required":["a"]}`}, `{"a":null}`, "GET /api/x?key=k"},
		{&v1.HttpTool{Body: `["x{a}"]`}, `{}`, `refused: The argument "a" is required`},
		{&v1.HttpTool{Body: `["` + strings.Repeat("{a}", 5000) + `"]`}, `{"a":"` + strings.Repeat("x", 1000) + `"}`, "refused: The request would be larger"},
	} {
		got := call(t, newSource(base, true, c.tool), c.arguments)
		if got != c.want && (!strings.HasPrefix(c.want, "refused") || !strings.HasPrefix(got, c.want)) {
			t.Errorf("%.80v with %.80s\n got %s\nwant %s", c.tool, c.arguments, got, c.want)
		}
	}
}

func TestTheReplyIsReadByItsPaths(t *testing.T) {
	t.Parallel()
	flagged := &v1.HttpTool{SuccessPath: "ok", ResultPath: "data.items.1", ErrorPath: "why"}
	for _, c := range []struct {
		tool        *v1.HttpTool
		reply, want string
	}{
		{flagged, `{"ok":true,"why":"fine","data":{"items":[0,{"a": 1}]}}`, `{"a":1}`},
		{flagged, `{"ok":false,"why":"No such node."}`, "!The API reported a failure. No such node."},
		{flagged, `{"ok":true,"data":{}}`, `!The request was carried out, but the API's reply has no "data.items.1". The tool's definition may be wrong.`},
		{flagged, `<html>`, `!The request was carried out, but the API's reply has no "ok". The tool's definition may be wrong.`},
		{&v1.HttpTool{SuccessPath: "code=0", ResultPath: "v"}, `{"code":0,"v":"好"}`, "好"},
		{&v1.HttpTool{SuccessPath: `$.status == "ok"`, ResultPath: "$.v[0].$id"}, `{"status":"ok","v":[{"$id":7}]}`, "7"},
		{&v1.HttpTool{ResultPath: "daily[*].x"}, `{"daily":[{"x":1.50},{"y":2},{"x":"晴"}]}`, `[1.50,"晴"]`},
		{&v1.HttpTool{ResultPath: "daily[*].x"}, `{"daily":[]}`, `[]`},
		{&v1.HttpTool{ResultPath: "daily[?@.x > 2].x"}, `{"daily":[{"x":1}]}`, `[]`},
		{&v1.HttpTool{ResultPath: "daily[*].y"}, `{"daily":[{"x":1}]}`, `!The request was carried out, but the API's reply has no "daily[*].y". The tool's definition may be wrong.`},
		{&v1.HttpTool{ResultPath: "$"}, `<html><p>Hello`, "<html><p>Hello"},
		{&v1.HttpTool{}, `<html><p>Hello`, "Hello"},
		{&v1.HttpTool{ErrorPath: "[0].error"}, `[{"error":"no"}]`, "!The API reported a failure. no"},
		{&v1.HttpTool{SuccessPath: "code=0"}, `{"code":3,"msg":"余额不足"}`, "!The API reported a failure. 余额不足"},
		{&v1.HttpTool{ErrorPath: "error"}, `{"error":null,"v":1}`, `{"error":null,"v":1}`},
		{&v1.HttpTool{ErrorPath: "error"}, `{"error":{"message":"no"}}`, "!The API reported a failure. no"},
	} {
		base := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, c.reply) })
		if got := call(t, newSource(base, true, c.tool), `{}`); got != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.reply, got, c.want)
		}
	}
}

func TestListsASchemaAndHints(t *testing.T) {
	tools, err := newSource("http://api.test", true, &v1.HttpTool{Method: "DELETE", Path: "/{id}?again={id}"}).ListTools(t.Context(), source.Caller{})
	if err != nil {
		t.Fatal(err)
	}
	const schema = `{"type":"object","properties":{"id":{"type":"string"}},"required":["id"]}`
	if tool := tools[0]; tool.GetInputSchema() != schema || tool.GetAnnotations() != `{"destructiveHint":true}` || tool.GetOptIn() {
		t.Errorf("listed %v", tool)
	}
}

func TestAFormIsSentWhenTheContentTypeSaysSo(t *testing.T) {
	t.Parallel()
	base := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_ = r.ParseMultipartForm(1 << 20) // which reads a plain form too
		label, _, _ := strings.Cut(r.Header.Get("Content-Type"), "; boundary")
		fmt.Fprint(w, label, " ", r.PostForm)
	})
	const form, schema = "application/x-www-form-urlencoded", `{"properties":{"a":{},"b":{}}}`
	for _, c := range []struct{ contentType, body, arguments, want string }{
		{form, `{"a":"{a}","b":"{b}","n":1,"none":null}`, `{"a":"好 &n=2"}`, form + " map[a:[好 &n=2] n:[1]]"},
		{form, `{"a":"{a}","data":{"b":"{b}"}}`, `{"a":[1,2],"b":true}`, form + ` map[a:[1 2] data:[{"b":true}]]`},
		{form + ";charset=utf-8", `a=to+{a}&b={b}&c=%26`, `{"a":"+"}`, form + "; charset=UTF-8 map[a:[to +] c:[&]]"},
		{"multipart/form-data", `{"a":"{a}","b":"{b}"}`, `{"a":"好","b":{"c":1}}`, `multipart/form-data map[a:[好] b:[{"c":1}]]`},
		{"application/vnd.api+json", `{"a":"{a}","b":"{b}"}`, `{}`, "application/vnd.api+json map[]"},
	} {
		s := open(&v1.Server{
			Url: base, Headers: map[string]string{"content-type": c.contentType},
			HttpTools: &v1.HttpToolsSource{Tools: []*v1.HttpTool{{Name: "t", Body: c.body, InputSchema: schema}}},
		}, true)
		if got := call(t, s, c.arguments); got != c.want {
			t.Errorf("%s with %s\n got %s\nwant %s", c.body, c.arguments, got, c.want)
		}
	}
}

func TestAStoredFaultLeavesTheOtherToolsWorking(t *testing.T) {
	t.Parallel()
	tools := []*v1.HttpTool{{Name: "bad", Method: "GOT"}, {Name: "twice"}, {Name: "t", Path: "/x"}, {Name: "twice"}, {}}
	s := open(&v1.Server{Url: serve(t, echo), HttpTools: &v1.HttpToolsSource{Tools: tools}}, true)
	listed, err := s.ListTools(t.Context(), source.Caller{})
	var got []string
	for _, tool := range listed {
		got = append(got, fmt.Sprintf("%s %t %.47s", tool.GetName(), tool.GetOptIn(), tool.GetDescription()))
	}
	want := []string{`bad true This cannot be called. Tool "bad": Its method m`, "t false ", `twice true This cannot be called. Tool "twice": Another to`}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("listed %q, %v", got, err)
	}
	if got := call(t, s, `{}`); got != "GET /x" {
		t.Errorf("the sound tool gave %s", got)
	}
	for _, name := range []string{"bad", "twice"} {
		if _, err := s.Call(t.Context(), source.Request{Params: []byte(`{"name":"` + name + `"}`)}); cause.Of(err).GetCode() != "bad_http_tool" {
			t.Errorf("%s gave %v", name, err)
		}
	}
	if _, err := newSource("http://api.test", true, &v1.HttpTool{Method: "GOT"}).ListTools(t.Context(), source.Caller{}); err == nil {
		t.Error("a server with no sound tool is healthy")
	}
}

func TestAnAPIThatCannotBeReached(t *testing.T) {
	t.Parallel()
	api := httptest.NewServer(http.HandlerFunc(echo))
	if got := call(t, newSource(api.URL, false, &v1.HttpTool{}), `{}`); got != "refused: "+netguard.PrivateAddress.EN {
		t.Errorf("an untrusted tenant got %s", got)
	}
	api.Close()
	if got := call(t, newSource(api.URL, true, &v1.HttpTool{}), `{}`); got != "refused: It is off." {
		t.Errorf("with nothing listening, got %s", got)
	}
}

func FuzzArgumentKeepsTheRequestsShape(f *testing.F) {
	f.Add(`a/../b?c#"}`)
	f.Add("%2e%2e 好\n")
	s := newSource(serve(f, echo), true, &v1.HttpTool{Path: "/路/{a}/z?q={a}", Body: `{"a":"{a}","b":"({a})"}`})
	f.Fuzz(func(t *testing.T, value string) {
		value = fmt.Sprintf("%.1000s", strings.ToValidUTF8(value, ""))
		arguments, _ := json.Marshal(map[string]string{"a": value})
		got := call(t, s, string(arguments))
		if strings.HasPrefix(got, `refused: The value of "a"`) {
			return
		}
		target, body, _ := strings.Cut(strings.TrimPrefix(got, "POST "), " ")
		address, err := url.Parse(target)
		var sent map[string]string
		if err != nil || json.Unmarshal([]byte(body), &sent) != nil {
			t.Fatalf("sent %s", got)
		}
		if strings.Count(address.EscapedPath(), "/") != 3 || address.Path != "/路/"+value+"/z" || len(address.Query()) != 1 ||
			address.Query().Get("q") != value || len(sent) != 2 || sent["a"] != value || sent["b"] != "("+value+")" {
			t.Fatalf("%q was sent as %s", value, got)
		}
	})
}

func FuzzDefinition(f *testing.F) {
	f.Add("/{a}?b={b}", `{"a":["{a}","x{b}"]}`, `{"properties":{"a":{"default":1},"b":{}}}`)
	f.Fuzz(func(t *testing.T, path, body, schema string) {
		tools, err := newSource("http://api.test", true, &v1.HttpTool{Path: path, Body: body, InputSchema: schema}).ListTools(t.Context(), source.Caller{})
		if err == nil && !json.Valid([]byte(tools[0].GetInputSchema())) {
			t.Fatalf("listed %v", tools)
		}
	})
}
