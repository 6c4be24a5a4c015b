package mcpsource

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/netguard"
	"queqiao/pkg/redact"
	"queqiao/services/toolrunner/source"
)

const patience = time.Minute

// A fixture is a source, and its notices that the server is stale.
type fixture struct {
	*Source
	t     testing.TB
	stale chan struct{}
}

func newFixture(t testing.TB, dialer Dialer, masker *redact.Masker) *fixture {
	f := &fixture{t: t, stale: make(chan struct{}, 1)}
	f.Source = New(dialer, masker, func() {
		select {
		case f.stale <- struct{}{}:
		default:
		}
	})
	t.Cleanup(f.Close)
	return f
}

// serve returns a source for handler, declared as Streamable HTTP unless sse is set.
func serve(t testing.TB, handler http.Handler, sse bool) *fixture {
	listener := httptest.NewServer(handler)
	t.Cleanup(listener.Close)
	settings := &v1.Server{Url: listener.URL, Headers: map[string]string{"X-Key": "planted-secret"}}
	client := source.NewClient(&clusterv1.Spec{Server: settings}, source.NewTransport(netguard.Guard{}, true), nil)
	return newFixture(t, &Remote{Client: client, URL: listener.URL, SSE: sse}, redact.ForOwner(settings))
}

func (f *fixture) context() context.Context {
	ctx, cancel := context.WithTimeout(f.t.Context(), patience)
	f.t.Cleanup(cancel)
	return ctx
}

// try returns the text of a call's result.
func (f *fixture) try(ctx context.Context, tool, arguments string) (string, error) {
	return f.tryAs(ctx, source.Request{}, tool, arguments)
}

func (f *fixture) tryAs(ctx context.Context, req source.Request, tool, arguments string) (string, error) {
	req.Params = fmt.Appendf(nil, `{"name":%q,"arguments":%s}`, tool, arguments)
	result, err := f.Call(ctx, req)
	return gjson.GetBytes(result, "content.0.text").Str, err
}

func (f *fixture) expect(tool, arguments, want string) {
	f.t.Helper()
	if got, err := f.try(f.context(), tool, arguments); got != want || err != nil {
		f.t.Errorf("%s(%.80s) = %.80q, %v; want %.80q", tool, arguments, got, err, want)
	}
}

func (f *fixture) names() []string {
	f.t.Helper()
	tools, err := f.ListTools(f.context(), source.Caller{})
	if err != nil {
		f.t.Fatal(err)
	}
	var names []string
	for _, tool := range tools {
		names = append(names, tool.GetName())
	}
	slices.Sort(names)
	return names
}

func await[T any](t testing.TB, event <-chan T, what string) T {
	t.Helper()
	select {
	case value := <-event:
		return value
	case <-time.After(patience):
		t.Fatalf("gave up waiting for %s", what)
		panic("unreachable")
	}
}

func addTool(server *mcp.Server, name string, run func(ctx context.Context, req *mcp.CallToolRequest) string) {
	server.AddTool(&mcp.Tool{Name: name, InputSchema: map[string]any{"type": "object"}},
		func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: run(ctx, req)}}}, nil
		})
}

// sdkServer returns a server whose tool "echo" answers with its arguments.
func sdkServer(options *mcp.ServerOptions) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, options)
	addTool(server, "echo", func(_ context.Context, req *mcp.CallToolRequest) string { return string(req.Params.Arguments) })
	return server
}

func streamableHandler(server *mcp.Server, options *mcp.StreamableHTTPOptions) http.Handler {
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options)
}

func sseHandler(server *mcp.Server) http.Handler {
	return mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return server }, nil)
}

// scripted is a Streamable HTTP server that numbers its sessions from 1, and leaves each request
// after the handshake to answer.
func scripted(answer func(w http.ResponseWriter, r *http.Request, request gjson.Result)) http.Handler {
	return scriptedWith("", answer)
}

// scriptedWith is scripted with further capabilities, each after a comma.
func scriptedWith(capabilities string, answer func(w http.ResponseWriter, r *http.Request, request gjson.Result)) http.Handler {
	sessions := make(chan int, 1)
	sessions <- 1
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch request := gjson.ParseBytes(body); {
		case request.Get("method").Str == "initialize":
			n := <-sessions
			sessions <- n + 1
			w.Header().Set(sessionHeader, fmt.Sprint(n))
			respond(w, request, `{"protocolVersion":"2025-06-18","capabilities":{"tools":{}`+capabilities+`}}`)
		case request.Get("id").Exists() || r.Method == http.MethodGet:
			answer(w, r, request)
		default:
			w.WriteHeader(http.StatusAccepted)
		}
	})
}

func respond(w io.Writer, request gjson.Result, result string) {
	fmt.Fprintf(w, `{"result":%s,"jsonrpc":"2.0","id":%s}`, result, request.Get("id").Raw)
}

func textResult(text string) string { return string(source.TextResult(text, false)) }
