package mcpsource

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"queqiao/pkg/cause"
	"queqiao/pkg/mcpconn"
	"queqiao/pkg/netguard"
	"queqiao/services/toolrunner/source"
)

type transport struct {
	name, version string
	only          bool // the server speaks no other revision
	handler       func(*mcp.Server) http.Handler
	declaredSSE   bool
}

func transports() []transport {
	with := func(options mcp.StreamableHTTPOptions) func(*mcp.Server) http.Handler {
		return func(server *mcp.Server) http.Handler { return streamableHandler(server, &options) }
	}
	stateful, stateless := with(mcp.StreamableHTTPOptions{}), with(mcp.StreamableHTTPOptions{Stateless: true, PropagateRequestCancellation: true})
	return []transport{
		{name: "streams", version: "2025-11-25", handler: stateful},
		{name: "json", version: "2025-11-25", handler: with(mcp.StreamableHTTPOptions{JSONResponse: true})},
		{name: "2025-06-18", version: "2025-06-18", only: true, handler: stateful},
		{name: "2025-03-26", version: "2025-03-26", only: true, handler: stateful},
		{name: "stateless", version: "2026-07-28", handler: stateless},
		{name: "stateless only", version: "2026-07-28", only: true, handler: stateless},
		{name: "sse", version: "2024-11-05", only: true, handler: sseHandler, declaredSSE: true},
		{name: "sse declared as http", version: "2025-11-25", handler: sseHandler},
		{name: "http declared as sse", version: "2025-11-25", handler: stateful, declaredSSE: true},
	}
}

func eachTransport(t *testing.T, test func(*testing.T, transport, *mcp.Server, *fixture)) {
	t.Parallel()
	for _, tr := range transports() {
		t.Run(tr.name, func(t *testing.T) {
			t.Parallel()
			options := &mcp.ServerOptions{PageSize: 2}
			if tr.only {
				options.SupportedProtocolVersions = []string{tr.version}
			}
			server := sdkServer(options)
			test(t, tr, server, serve(t, tr.handler(server), tr.declaredSSE))
		})
	}
}

func TestListsEveryPageAndCallsConcurrently(t *testing.T) {
	eachTransport(t, func(t *testing.T, tr transport, server *mcp.Server, f *fixture) {
		for _, name := range []string{"a", "b", "c", "天气"} {
			addTool(server, name, func(context.Context, *mcp.CallToolRequest) string { return name })
		}
		var calls sync.WaitGroup
		for i := range 16 {
			calls.Go(func() {
				arguments := fmt.Sprintf(`{"z":9007199254740993,"a":"鹊桥%d"}`, i)
				f.expect("echo", arguments, arguments)
			})
		}
		calls.Wait()
		f.expect("天气", "{}", "天气")
		if got, want := f.names(), []string{"a", "b", "c", "echo", "天气"}; !slices.Equal(got, want) {
			t.Errorf("tools = %v, want %v", got, want)
		}
		if got := f.Details().ProtocolVersion; got != tr.version {
			t.Errorf("revision = %s, want %s", got, tr.version)
		}
		if _, err := f.try(f.context(), "absent", "{}"); !Rejected.Is(err) || source.MayHaveRun(err) {
			t.Errorf("an unknown tool: %v", err)
		}
	})
}

func TestCancellationReachesTheServer(t *testing.T) {
	eachTransport(t, func(t *testing.T, _ transport, server *mcp.Server, f *fixture) {
		ctx, cancel := context.WithCancel(f.context())
		stopped := make(chan struct{})
		addTool(server, "hang", func(ctx context.Context, _ *mcp.CallToolRequest) string {
			cancel()
			select {
			case <-ctx.Done():
				close(stopped)
			case <-t.Context().Done():
			}
			return ""
		})
		if _, err := f.try(ctx, "hang", "{}"); !source.MayHaveRun(err) {
			t.Errorf("err = %v, want one that may have run", err)
		}
		await(t, stopped, "the tool to be cancelled")
		f.expect("echo", "{}", "{}")
	})
}

func TestAChangedListMakesTheServerStale(t *testing.T) {
	eachTransport(t, func(t *testing.T, _ transport, server *mcp.Server, f *fixture) {
		f.names()
		// The stream for changes opens in the background, so the server keeps changing until one is heard.
		for ctx := f.context(); ctx.Err() == nil; {
			addTool(server, "new", nil)
			select {
			case <-f.stale:
				return
			case <-time.After(50 * time.Millisecond):
			}
		}
		t.Error("no change was heard")
	})
}

func TestALargeResultIsReadOnEachTransport(t *testing.T) {
	t.Parallel()
	server, text := sdkServer(nil), strings.Repeat("x", 17<<20)
	addTool(server, "large", func(context.Context, *mcp.CallToolRequest) string { return text })
	serve(t, streamableHandler(server, nil), false).expect("large", "{}", text)
	serve(t, sseHandler(server), true).expect("large", "{}", text)
}

func TestAnOversizedResultFailsOnlyItsCall(t *testing.T) {
	t.Parallel()
	for _, options := range []mcp.StreamableHTTPOptions{{}, {JSONResponse: true}} {
		server := sdkServer(nil)
		addTool(server, "huge", func(context.Context, *mcp.CallToolRequest) string {
			return strings.Repeat("x", mcpconn.MaxMessageBytes)
		})
		f := serve(t, streamableHandler(server, &options), false)
		if _, err := f.try(f.context(), "huge", "{}"); !source.TooLarge.Is(err) || !source.MayHaveRun(err) {
			t.Errorf("err = %v", err)
		}
		f.expect("echo", "{}", "{}")
	}
}

func TestAFailedCallRunsOnceAndSparesItsNeighbour(t *testing.T) {
	t.Parallel()
	status := func(code int, body string) func(http.ResponseWriter, string) {
		return func(w http.ResponseWriter, id string) { http.Error(w, strings.ReplaceAll(body, "ID", id), code) }
	}
	for name, test := range map[string]struct {
		fail   func(w http.ResponseWriter, id string)
		want   *cause.Kind
		unsure bool
	}{
		"dropped":      {func(http.ResponseWriter, string) { panic(http.ErrAbortHandler) }, netguard.ConnectionLost, true},
		"500":          {status(500, "oops"), badStatus, true},
		"400":          {status(400, "oops"), badStatus, false},
		"429":          {status(429, ""), rateLimited, false},
		"403":          {status(403, ""), source.CredentialsRefused, false},
		"tool's 404":   {status(404, `{"id":ID,"error":{"code":1,"message":"no such lamp for planted-secret"}}`), Rejected, false},
		"tool's 401":   {status(401, `{"id":ID,"error":{"code":1,"message":"the lamp refused its key"}}`), source.CredentialsRefused, false},
		"bare 404":     {status(404, ""), badStatus, false},
		"tool's words": {status(400, `{"id":ID,"error":{"code":1,"message":"no game with that session id"}}`), Rejected, false},
		"broken JSON":  {status(200, `{"id":ID,"result":{"content":[`), mcpconn.NotMCP, true},
		"bare result":  {status(200, `{"id":ID,"result":"text"}`), mcpconn.NotMCP, true},
		"wrong id":     {status(200, `{"id":999,"result":{"content":[]}}`), mcpconn.NotMCP, true},
		"empty stream": {func(w http.ResponseWriter, _ string) {
			w.Header().Set("Content-Type", "text/event-stream")
		}, netguard.ConnectionLost, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var runs atomic.Int32
			waiting, failed := make(chan struct{}), make(chan struct{})
			f := serve(t, scripted(func(w http.ResponseWriter, r *http.Request, request gjson.Result) {
				if request.Get("params.name").Str == "bad" {
					runs.Add(1)
					test.fail(w, request.Get("id").Raw)
					return
				}
				if request.Get("method").Str == mcpconn.MethodListTools {
					respond(w, request, `{"tools":[]}`)
					return
				}
				close(waiting)
				<-failed
				respond(w, request, textResult(r.Header.Get(sessionHeader)))
			}), false)
			var neighbour sync.WaitGroup
			neighbour.Go(func() { f.expect("slow", "{}", "1") })
			await(t, waiting, "the neighbour to start")
			_, err := f.try(f.context(), "bad", "{}")
			close(failed)
			neighbour.Wait()
			if !test.want.Is(err) || source.MayHaveRun(err) != test.unsure || runs.Load() != 1 || strings.Contains(err.Error(), "planted") {
				t.Errorf("err = %v, may have run = %v, runs = %d", err, source.MayHaveRun(err), runs.Load())
			}
		})
	}
}

func TestAMissingPageAfterARedirectIsNoExpiredSession(t *testing.T) {
	t.Parallel()
	var runs atomic.Int32
	f := serve(t, scripted(func(w http.ResponseWriter, r *http.Request, _ gjson.Result) {
		if r.Method == http.MethodGet {
			http.NotFound(w, r)
			return
		}
		runs.Add(1)
		http.Redirect(w, r, "/result", http.StatusSeeOther)
	}), false)
	if _, err := f.try(f.context(), "t", "{}"); !source.MayHaveRun(err) || runs.Load() != 1 {
		t.Errorf("the tool ran %d times, and MayHaveRun(%v) = %v", runs.Load(), err, source.MayHaveRun(err))
	}
}

func TestAServersPingIsAnsweredDuringACall(t *testing.T) {
	t.Parallel()
	for _, handler := range []func(*mcp.Server) http.Handler{sseHandler, transports()[0].handler} {
		server := sdkServer(nil)
		addTool(server, "ping", func(ctx context.Context, req *mcp.CallToolRequest) string {
			return fmt.Sprint(req.Session.Ping(ctx, nil))
		})
		serve(t, handler(server), false).expect("ping", "{}", "<nil>")
	}
}

func TestExplainsAURLThatIsNoMCPServer(t *testing.T) {
	t.Parallel()
	for want, handler := range map[*cause.Kind]http.HandlerFunc{
		wrongPath:      http.NotFound,
		mcpconn.NotMCP: func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") },
		badStatus:      func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) },
		source.OAuthNeeded: func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="/meta"`)
			w.WriteHeader(http.StatusUnauthorized)
		},
	} {
		for _, sse := range []bool{false, true} {
			f := serve(t, handler, sse)
			if _, err := f.try(f.context(), "t", "{}"); !want.Is(err) || source.MayHaveRun(err) {
				t.Errorf("err = %v (may have run: %v), want %s", err, source.MayHaveRun(err), want.Code)
			}
		}
	}
}

func TestAnSSEEndpointElsewhereGetsNoCredentials(t *testing.T) {
	t.Parallel()
	keys := make(chan string, 2)
	elsewhere := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		keys <- r.Header.Get("X-Key")
		w.WriteHeader(http.StatusForbidden)
	}), false).dialer.(*Remote).URL
	f := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		keys <- r.Header.Get("X-Key")
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "event: endpoint\r\ndata: %s/messages\r\n\r\n", elsewhere)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}), true)
	_, err := f.ListTools(f.context(), source.Caller{})
	if own, other := <-keys, <-keys; own == "" || other != "" || err == nil {
		t.Errorf("the configured origin got %q and the other %q; err = %v", own, other, err)
	}
}

func BenchmarkCallOverHTTP(b *testing.B) {
	result := textResult(strings.Repeat("x", 64))
	benchmarkCalls(b, serve(b, scripted(func(w http.ResponseWriter, _ *http.Request, request gjson.Result) { respond(w, request, result) }), false))
}

func benchmarkCalls(b *testing.B, f *fixture) {
	params := []byte(`{"name":"echo","arguments":{"text":"` + strings.Repeat("x", 64) + `"}}`)
	b.ReportAllocs()
	b.SetParallelism(32)
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if _, err := f.Call(b.Context(), source.Request{Params: params}); err != nil {
				b.Error(err)
			}
		}
	})
}

func TestASessionThatOneCallLostFinishesTheOthers(t *testing.T) {
	t.Parallel()
	server := sdkServer(nil)
	waiting, refused := make(chan struct{}), make(chan struct{})
	addTool(server, "slow", func(ctx context.Context, _ *mcp.CallToolRequest) string {
		close(waiting)
		<-refused
		return fmt.Sprint(ctx.Err())
	})
	handler, refusals := sseHandler(server), new(atomic.Int32)
	f := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if refusals.Add(-1) >= 0 {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}), true)
	var neighbour sync.WaitGroup
	neighbour.Go(func() { f.expect("slow", "{}", "<nil>") })
	await(t, waiting, "the neighbour to start")
	refusals.Store(2) // the call, and the request that checks its session
	f.expect("echo", "{}", "{}")
	close(refused)
	neighbour.Wait()
}
