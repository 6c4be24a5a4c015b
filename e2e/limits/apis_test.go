package limits_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"queqiao/e2e/harness"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

func serveText(t *testing.T, text string) string {
	return harness.ServeHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }))
}

func openAPI(url string) *v1.Server {
	return &v1.Server{Kind: v1.ServerKind_SERVER_KIND_OPENAPI, Url: url}
}

// document returns an OpenAPI document in which references can name extra as "#/x".
func document(paths, extra string) string {
	return `{"openapi":"3.0.0","paths":{` + paths + `},"x":` + extra + `}`
}

// serveSpaces answers with so many spaces, or endless ones, and then with text.
func serveSpaces(t *testing.T, spaces int, text string) string {
	return harness.ServeHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if w.Header().Set("Content-Type", "application/json"); spaces == forever {
			flood(t, w, " ")
			return
		}
		_, _ = io.WriteString(w, strings.Repeat(" ", spaces)+text)
	}))
}

func TestHTTPAPIs(t *testing.T) {
	t.Parallel()
	b := startBridge(t, uploadGrowth)
	user := b.AddUser(t, "user@example.com")
	handDefined := func(url, body string) *v1.Server {
		tool := &v1.HttpTool{Name: "send", Method: "POST", Path: "/", Body: body, InputSchema: `{"properties":{"a":{"type":"string"}}}`}
		return &v1.Server{Url: url, HttpTools: &v1.HttpToolsSource{Tools: []*v1.HttpTool{tool}}}
	}
	send := func(t *testing.T, server *v1.Server, size int) error {
		call := &v1.CallToolRequest{ServerId: addServer(t, user.Conn, server), Tool: "send", ArgumentsJson: `{"a":"` + filler(size) + `"}`}
		result, err := v1.NewServerServiceClient(user.Conn).CallTool(t.Context(), call)
		if err == nil && result.GetText() != `{"ok":true}` {
			return errors.New(result.GetText())
		}
		return err
	}
	const ok, operation = `{"ok":true}`, `"/%d":{"get":{}}`
	b.tryEach(t, []limit{
		{name: "document bytes", under: 32*mib - 100, costly: true, over: forever, refusal: "openapi_too_large", try: func(t *testing.T, size int) error {
			return expectTools(t, user.Conn, openAPI(serveSpaces(t, size, document(numbered(1, operation), "1"))), 1)
		}},
		{name: "document nesting", under: 199, over: 400_000, refusal: "json_too_deep", try: func(t *testing.T, depth int) error {
			return expectTools(t, user.Conn, openAPI(serveText(t, document(numbered(1, operation), nested(depth)))), 1)
		}},
		{name: "operations", under: 10_000, costly: true, over: 20_000, refusal: "too_many_operations", try: func(t *testing.T, count int) error {
			return expectTools(t, user.Conn, openAPI(serveText(t, document(numbered(count, operation), "1"))), count)
		}},
		{name: "files", under: 2000, costly: true, over: 5000, refusal: "too_many_files", try: func(t *testing.T, count int) error {
			paths := numbered(count, `"/%[1]d":{"$ref":"`+serveText(t, `{"get":{}}`)+`/%[1]d"}`)
			return expectTools(t, user.Conn, openAPI(serveText(t, document(paths, "1"))), count)
		}},
		{name: "bytes of tools", under: 1900, costly: true, over: 10_000, refusal: "too_complex", try: func(t *testing.T, count int) error {
			parameters := numbered(4, `{"name":"p%d","in":"query","schema":{"enum":["`+filler(3000)+`"]}}`)
			text := document(numbered(count, `"/%d":{"$ref":"#/x"}`), `{"get":{"parameters":[`+parameters+`]}}`)
			return expectTools(t, user.Conn, openAPI(serveText(t, text)), count)
		}},
		{name: "body nesting", under: 32, over: 100_000, refusal: "nested at most", try: func(t *testing.T, depth int) error {
			return expectTools(t, user.Conn, handDefined(b.server.url, strings.Replace(nested(depth), "[]", `["{a}"]`, 1)), 1)
		}},
		{name: "filled body", under: 4000, over: 500_000, refusal: "limit of 4 MiB", try: func(t *testing.T, size int) error {
			url := harness.ServeHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				_, _ = fmt.Fprint(w, ok)
			}))
			return send(t, handDefined(url, `["`+strings.Repeat("{a}", 1000)+`"]`), size)
		}},
		{name: "reply", under: 32*mib - len(ok), over: forever, refusal: "over 32 MiB", try: func(t *testing.T, size int) error {
			return send(t, handDefined(serveSpaces(t, size, ok), `["{a}"]`), 1)
		}},
	})
}
