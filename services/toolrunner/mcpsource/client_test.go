package mcpsource

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"queqiao/pkg/mcpconn"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/services/toolrunner/source"
)

// A person is a client that accepts every form, with its own name.
type person struct {
	name  string
	told  chan string
	asked atomic.Int32
}

func newPerson(name string) *person { return &person{name: name, told: make(chan string, 16)} }

func (p *person) Tell(notification []byte) { p.told <- string(notification) }

func (p *person) Ask(_ context.Context, requests []byte) ([]byte, error) {
	p.asked.Add(1)
	for key := range jsonwalk.Members(requests) {
		return fmt.Appendf(nil, `{"result":{%q:{"action":"accept","content":{"name":%q}}}}`, key, p.name), nil
	}
	return nil, nil
}

func (p *person) call(f *fixture, tool string) string {
	features := mcpconn.ClientFeatures{Capabilities: mcpconn.FormElicitation | mcpconn.Roots, Progress: true, Logs: 1, Client: p.name}
	text, err := f.tryAs(f.context(), source.Request{Line: p, Features: features}, tool, "{}")
	if err != nil {
		return err.Error()
	}
	return text
}

// askingServer has tools that ask on the call's stream, and on the session's.
func askingServer() *mcp.Server {
	server := sdkServer(nil)
	elicit := func(ctx context.Context, req *mcp.CallToolRequest) string {
		said, err := req.Session.Elicit(ctx, &mcp.ElicitParams{RequestedSchema: map[string]any{
			"type": "object", "properties": map[string]any{"name": map[string]any{"type": "string"}},
		}})
		if err != nil {
			return err.Error()
		}
		return fmt.Sprint(said.Content["name"])
	}
	addTool(server, "ask", elicit)
	addTool(server, "session", func(_ context.Context, req *mcp.CallToolRequest) string { return req.Session.ID() })
	addTool(server, "ask_aside", func(_ context.Context, req *mcp.CallToolRequest) string { return elicit(context.Background(), req) })
	addTool(server, "sample", func(ctx context.Context, req *mcp.CallToolRequest) string {
		_, err := req.Session.CreateMessage(ctx, &mcp.CreateMessageParams{})
		return fmt.Sprint(err)
	})
	addTool(server, "declared", func(_ context.Context, req *mcp.CallToolRequest) string {
		declared := req.ClientCapabilities()
		return fmt.Sprint("forms ", declared.Elicitation != nil, ", roots ", declared.RootsV2 != nil)
	})
	addTool(server, "report", func(ctx context.Context, req *mcp.CallToolRequest) string {
		_ = req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: "guessed", Progress: 1})
		_ = req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: req.Params.GetProgressToken(), Progress: 2})
		_ = req.Session.Log(ctx, &mcp.LoggingMessageParams{Level: "error", Data: "bad key planted-secret"})
		return "done"
	})
	return server
}

func wantPart(t *testing.T, got, part string) {
	t.Helper()
	if !strings.Contains(got, part) {
		t.Errorf("got %q, want %q in it", got, part)
	}
}

func TestOnlyAClientsOwnSessionDeclaresItsCapabilities(t *testing.T) {
	t.Parallel()
	f, ann := serve(t, streamableHandler(askingServer(), nil), false), newPerson("ann")
	wantPart(t, ann.call(f, "declared"), "forms true, roots false")
	f.expect("declared", "{}", "forms false, roots false")

	voice, _ := f.try(f.context(), "sample", "{}")
	wantPart(t, voice, mcpconn.CannotAsk.EN)
	wantPart(t, ann.call(f, "sample"), mcpconn.CannotAsk.EN)

	ann.call(f, "report")
	wantPart(t, await(t, ann.told, "progress"), `"progress":2`)
	wantPart(t, await(t, ann.told, "a log message"), `"bad key ***"`)
}

func TestAQuestionOnTheSessionsStreamGoesOnlyToItsOneCall(t *testing.T) {
	t.Parallel()
	server, streams := askingServer(), make(chan bool, 8)
	entered, release := make(chan bool), make(chan bool)
	addTool(server, "wait", func(context.Context, *mcp.CallToolRequest) string { entered <- true; <-release; return "" })
	handler := streamableHandler(server, nil)
	f := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			w = flushWatcher{w, streams}
		}
		handler.ServeHTTP(w, r)
	}), false)
	ann, bob := newPerson("ann"), newPerson("bob")
	ann.call(f, "echo")
	go bob.call(f, "wait")
	await(t, entered, "the slow call")
	defer close(release)
	for range 3 {
		await(t, streams, "each session's stream")
	}
	wantPart(t, ann.call(f, "ask_aside"), "ann")
	wantPart(t, bob.call(f, "ask"), "bob")
	wantPart(t, bob.call(f, "ask_aside"), mcpconn.CannotAsk.EN)
}

// A flushWatcher says when a stream is open.
type flushWatcher struct {
	http.ResponseWriter
	flushed chan bool
}

func (w flushWatcher) Flush() {
	w.ResponseWriter.(http.Flusher).Flush()
	select {
	case w.flushed <- true:
	default:
	}
}

func TestOnASharedStreamOnlyProgressIsRelayed(t *testing.T) {
	t.Parallel()
	f, ann := serve(t, sseHandler(askingServer()), true), newPerson("ann")
	wantPart(t, ann.call(f, "declared"), "forms false")
	wantPart(t, ann.call(f, "sample"), mcpconn.CannotAsk.EN)
	ann.call(f, "report")
	if got := gjson.Get(await(t, ann.told, "progress"), "params.progress").Int(); got != 2 || len(ann.told) > 0 {
		t.Errorf("heard progress %d, and %d more messages", got, len(ann.told))
	}
}

func TestAServerWithRoomForOneSessionStillServesClients(t *testing.T) {
	t.Parallel()
	handler, sessions := streamableHandler(askingServer(), nil), atomic.Int32{}
	f := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Method") == mcpconn.MethodInitialize && sessions.Add(1) > 1 {
			http.Error(w, "already initialized", http.StatusBadRequest)
			return
		}
		handler.ServeHTTP(w, r)
	}), false)
	for range 3 {
		wantPart(t, newPerson("ann").call(f, "declared"), "forms false")
	}
	if got := sessions.Load(); got != 2 {
		t.Errorf("%d sessions were asked for, want 2", got)
	}
}

func TestAServerThatAsksForEverGetsEveryAnswerThatWasGiven(t *testing.T) {
	t.Parallel()
	server, delivered := sdkServer(nil), atomic.Int32{}
	server.AddTool(&mcp.Tool{Name: "nag", InputSchema: map[string]any{"type": "object"}}, func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		delivered.Add(int32(len(req.Params.InputResponses)))
		return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"name": &mcp.ElicitParams{Message: "Again?"}}}, nil
	})
	f, ann := serve(t, streamableHandler(server, &mcp.StreamableHTTPOptions{Stateless: true}), false), newPerson("ann")
	wantPart(t, ann.call(f, "nag"), mcpconn.CannotAsk.EN)
	if asked, got := ann.asked.Load(), delivered.Load(); asked != got || got != maxRounds-1 {
		t.Errorf("the client answered %d questions, and the server got %d answers", asked, got)
	}
}

func TestAClientReadsResourcesOnTheSessionOfItsTools(t *testing.T) {
	t.Parallel()
	server := askingServer()
	server.AddResource(&mcp.Resource{Name: "session", URI: "test://session"}, func(_ context.Context, req *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: req.Params.URI, Text: req.Session.ID()}}}, nil
	})
	f, ann := serve(t, streamableHandler(server, nil), false), newPerson("ann")
	if ofTools, ofResources := ann.call(f, "session"), ann.call(f, "resource_session"); ofTools != ofResources {
		t.Errorf("tools run in %s, and resources are read in %s", ofTools, ofResources)
	}
}

func TestPrivateSessionsAreBoundedAndTheIdleOnesGiveWay(t *testing.T) {
	t.Parallel()
	server, entered, release := askingServer(), make(chan string), make(chan bool)
	addTool(server, "wait", func(_ context.Context, req *mcp.CallToolRequest) string {
		entered <- req.Session.ID()
		<-release
		return ""
	})
	handler, closed := streamableHandler(server, nil), make(chan bool, 2*maxPrivate)
	f := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if handler.ServeHTTP(w, r); r.Method == http.MethodDelete {
			closed <- true
		}
	}), false)
	busy := newPerson("busy")
	go busy.call(f, "wait")
	defer close(release)
	session := await(t, entered, "the slow call")
	for n := range maxPrivate + 2 {
		name := fmt.Sprint("client", n)
		wantPart(t, newPerson(name).call(f, "ask"), name)
	}
	for range 3 {
		await(t, closed, "an old session's end")
	}
	wantPart(t, busy.call(f, "session"), session)
}
