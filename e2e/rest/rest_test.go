package rest

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi2"
	"github.com/getkin/kin-openapi/openapi2conv"
	"github.com/tidwall/gjson"

	"queqiao/e2e/harness"
	"queqiao/pkg/xiaozhi/simulator"
)

type client struct {
	t          testing.TB
	url, token string
	// edit changes each request before it is sent.
	edit func(*http.Request)
}

func (c client) open(method, path string, body io.Reader) *http.Response {
	c.t.Helper()
	request, err := http.NewRequestWithContext(harness.Context(c.t), method, c.url+"/api/v1/"+path, body)
	if err != nil {
		c.t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded") // as curl -d sends
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	if c.edit != nil {
		c.edit(request)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		c.t.Fatal(err)
	}
	return response
}

// do checks the status, and the cause's code unless that is empty.
func (c client) do(method, path, body string, status int, code string) gjson.Result {
	c.t.Helper()
	response := c.open(method, path, strings.NewReader(body))
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	reply := gjson.ParseBytes(data)
	if err != nil || response.StatusCode != status || code != "" && reply.Get("details.0.code").Str != code {
		c.t.Errorf("%s %s: got %d %.300s, %v; want %d %s", method, path, response.StatusCode, data, err, status, code)
	}
	return reply
}

func TestREST(t *testing.T) {
	t.Parallel()
	app := harness.Serve(t, harness.Options{})
	for name, test := range map[string]func(*testing.T, client){
		"resources": testResources, "errors": testErrors, "limits": testLimits, "hosts": testHosts, "document": testDocument,
	} {
		t.Run(name, func(t *testing.T) { test(t, client{t: t, url: app.URL, token: app.OperatorToken}) })
	}
}

func testResources(t *testing.T, c client) {
	if empty := c.do("GET", "bindings", "", 200, ""); !empty.Get("bindings").IsArray() {
		t.Errorf("an empty list is %s", empty)
	}
	agent := harness.Xiaozhi(t).NewAgent(simulator.Generic)
	created := c.do("POST", "endpoints", `{"name":"kitchen","url":"`+agent.URL()+`","options":{"search_tools":true}}`, 200, "")
	path := "endpoints/" + created.Get("id").Str

	patched := c.do("PATCH", path, `{"description":"by the stove","options":{"deadline":"9s"}}`, 200, "")
	if got := patched.Get("[name,description,options.deadline,options.searchTools]").Raw; got != `["kitchen","by the stove","9s",true]` {
		t.Errorf("after a patch: %s", got)
	}
	if cleared := c.do("PATCH", path, `{"options":{"searchTools":false}}`, 200, ""); cleared.Get("options.searchTools").Bool() {
		t.Errorf("false was not applied: %s", cleared)
	}
	c.do("PATCH", path, patched.Raw, 409, "")
	if echoed := c.do("PATCH", path, c.do("GET", path, "", 200, "").Raw, 200, ""); echoed.Get("peer.host").Str == "" {
		t.Errorf("sending a resource back cleared its URL: %s", echoed)
	}
	if found := c.do("GET", "endpoints?search=stove&page_size=1", "", 200, ""); found.Get("endpoints.#").Int() != 1 {
		t.Errorf("found %s", found)
	}
	c.do("POST", path+":reconnect", "", 200, "")
	c.do("DELETE", path, "", 200, "")
	c.do("GET", path, "", 404, "not_found")
}

func testErrors(t *testing.T, c client) {
	refusal := c.do("POST", "endpoints", `{"name":"x","options":{"maxResultBytes":1}}`, 400, "field_out_of_range")
	if refusal.Get("details.0.field").Str != "options.max_result_bytes" || refusal.Get("details.0.messageZh").Str == "" {
		t.Errorf("got %s", refusal)
	}
	for body, want := range map[string]string{`{"nick":"x"}`: "nick", `{"enabled":"planted-secret"}`: "enabled", `{"options":"planted-secret"}`: "token", `{`: "EOF"} {
		if got := c.do("POST", "endpoints", body, 400, "unreadable_request").Raw; !strings.Contains(got, want) || strings.Contains(got, "planted") {
			t.Errorf("%s: got %s", body, got)
		}
	}
	c.do("GET", "endpoints?pageSize=many", "", 400, "unreadable_request")
	c.do("GET", "endpoints?search=%ff", "", 400, "address_not_utf8")
	c.do("GET", "endpoints/%ff", "", 400, "address_not_utf8")
	c.do("GET", "nothing", "", 404, "no_route")
	c.do("PUT", "endpoints", "{}", 405, "no_route")

	token := c.token
	c.token, c.edit = "", func(r *http.Request) {
		r.AddCookie(&http.Cookie{Name: "queqiao_session", Value: token})
		r.Header.Set("Grpc-Metadata-Authorization", "Bearer "+token)
	}
	c.do("GET", "endpoints", "", 401, "unauthenticated")
	c.do("POST", "endpoints", "{", 401, "unauthenticated")
	c.do("GET", "state:watch", "", 401, "")
	c.do("POST", "auth:signIn", "{", 400, "unreadable_request")
	c.do("GET", "auth/options", "", 200, "")
}

func testLimits(_ *testing.T, c client) {
	config := `{"dryRun":true,"text":"{\"mcpServers\":{\"a\":{\"command\":\"true\"}}}"` + strings.Repeat(" ", 1<<20) + `}`
	c.do("POST", "config:import", config, 200, "")
	c.do("POST", "endpoints", strings.Repeat("[", 1<<20), 400, "unreadable_request")

	c.edit = func(r *http.Request) { r.Header.Set("Expect", "100-continue") } // so that the refusal is heard
	c.do("POST", "config:import", strings.Repeat(" ", 49<<20), 413, "body_too_large")
	c.token, c.edit = "", nil
	c.do("POST", "auth:signIn", config, 401, "unauthenticated")
}

func testHosts(_ *testing.T, c client) {
	for host, status := range map[string]int{"localhost:1": 200, "[::1]": 200, "rebound.example.com": 403, "localhost.example.com": 403} {
		c.edit = func(r *http.Request) { r.Host = host }
		c.do("GET", "endpoints", "", status, "")
	}
}

func testDocument(t *testing.T, c client) {
	c.token = ""
	var document openapi2.T
	if err := document.UnmarshalJSON([]byte(c.do("GET", "openapi.json", "", 200, "").Raw)); err != nil {
		t.Fatal(err)
	}
	converted, err := openapi2conv.ToV3(&document)
	if err == nil {
		err = converted.Validate(t.Context())
	}
	if err != nil || document.Paths["/api/v1/endpoints"] == nil {
		t.Errorf("the document has %d paths: %v", len(document.Paths), err)
	}
}

func TestStateStreamsUntilShutdown(t *testing.T) {
	t.Parallel()
	app := harness.Serve(t, harness.Options{})
	c := client{t: t, url: app.URL, token: app.OperatorToken}
	stream := c.open("GET", "state:watch", nil)
	defer stream.Body.Close()
	agent := harness.Xiaozhi(t).NewAgent(simulator.Generic)
	c.do("POST", "endpoints", `{"name":"kitchen","url":"`+agent.URL()+`"}`, 200, "")

	lines := bufio.NewScanner(stream.Body)
	for !strings.Contains(lines.Text(), "ENDPOINT_STATE_CONNECTED") {
		if !lines.Scan() || !gjson.Get(lines.Text(), "result").IsObject() {
			t.Fatalf("read %q, %v", lines.Text(), lines.Err())
		}
	}
	if err := app.Stop(t); err != nil {
		t.Error(err)
	}
	if _, err := io.ReadAll(stream.Body); err != nil {
		t.Errorf("the stream was cut, not ended: %v", err)
	}
}
