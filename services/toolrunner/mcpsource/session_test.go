package mcpsource

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"queqiao/pkg/cause"
	"queqiao/pkg/mcpconn"
	"queqiao/services/toolrunner/source"
)

func TestAnExpiredSessionIsReplacedOnceAndUnnoticed(t *testing.T) {
	t.Parallel()
	for _, expired := range []struct {
		status int
		body   string
	}{
		{404, ""},
		{404, `{"jsonrpc":"2.0","id":"server-error","error":{"code":-32600,"message":"Session not found"}}`},
		{400, "Bad Request: No valid session ID provided"},
		{400, `{"jsonrpc":"2.0","error":{"code":-32000,"message":"Bad Request: Server not initialized"},"id":null}`},
		{400, `{"jsonrpc":"2.0","id":ID,"error":{"code":-32600,"message":"Session not found"}}`},
		{403, `{"jsonrpc":"2.0","id":ID,"error":{"code":7,"message":"会话已过期"}}`},
		{401, `{"Code":"SessionExpired"}`},
	} {
		var runs atomic.Int32
		f := serve(t, scripted(func(w http.ResponseWriter, r *http.Request, request gjson.Result) {
			if r.Header.Get(sessionHeader) == "1" {
				http.Error(w, strings.Replace(expired.body, ":ID", ":"+request.Get("id").Raw, 1), expired.status)
				return
			}
			runs.Add(1)
			respond(w, request, textResult(r.Header.Get(sessionHeader)+" "+r.Header.Get(versionHeader)+" "+r.Header.Get("Content-Type")))
		}), false)
		var calls sync.WaitGroup
		for range 8 {
			calls.Go(func() { f.expect("t", "{}", "2 2025-06-18 application/json") })
		}
		if calls.Wait(); runs.Load() != 8 {
			t.Errorf("after %v, 8 calls ran %d times", expired, runs.Load())
		}
	}
}

func TestACallThatEndedItsSessionIsNotSentAgain(t *testing.T) {
	t.Parallel()
	var runs atomic.Int32
	f := serve(t, scripted(func(w http.ResponseWriter, r *http.Request, request gjson.Result) {
		switch session := r.Header.Get(sessionHeader); {
		case session == "1" && runs.Load() > 0:
			http.NotFound(w, r)
		case request.Get("params.name").Str == "quit":
			runs.Add(1)
			http.Error(w, `{"id":`+request.Get("id").Raw+`,"error":{"code":1,"message":"Session closed"}}`, http.StatusNotFound)
		default:
			respond(w, request, textResult(session))
		}
	}), false)
	if _, err := f.try(f.context(), "quit", "{}"); !Rejected.Is(err) || runs.Load() != 1 {
		t.Errorf("the tool ran %d times, and err = %v", runs.Load(), err)
	}
	f.expect("t", "{}", "2")
}

func TestAFailedDiscoveryDropsItsSession(t *testing.T) {
	t.Parallel()
	var lostUpTo atomic.Int64
	f := serve(t, scripted(func(w http.ResponseWriter, r *http.Request, request gjson.Result) {
		if session := r.Header.Get(sessionHeader); gjson.Parse(session).Int() > lostUpTo.Load() {
			respond(w, request, `{"tools":[{"name":"of`+session+`"}]}`)
			return
		}
		fmt.Fprintf(w, `{"id":%s,"error":{"code":-32603,"message":"no"}}`, request.Get("id").Raw) // with status 200
	}), false)
	expect := func(want string) {
		t.Helper()
		if got := fmt.Sprint(f.names()); got != want {
			t.Errorf("tools = %s, want %s", got, want)
		}
	}
	lostUpTo.Store(1)
	if _, err := f.ListTools(f.context(), source.Caller{}); !Rejected.Is(err) {
		t.Errorf("on a new session: %v", err)
	}
	f.closing.Wait()
	if len(f.stale) != 0 {
		t.Error("a failed discovery asked for another")
	}
	expect("[of2]")
	lostUpTo.Store(2)
	expect("[of3]")
}

// balancer sends each request to the machine that its cookie names, and any other to the next in turn.
func balancer(machines ...http.Handler) http.Handler {
	var turn atomic.Int64
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if cookie, err := r.Cookie("machine"); err == nil {
			machines[gjson.Parse(cookie.Value).Int()].ServeHTTP(w, r)
			return
		}
		next := turn.Add(1) % int64(len(machines))
		http.SetCookie(w, &http.Cookie{Name: "machine", Value: fmt.Sprint(next)})
		machines[next].ServeHTTP(w, r)
	})
}

func TestASessionSticksToItsMachine(t *testing.T) {
	t.Parallel()
	for sse, handler := range map[bool]func(*mcp.Server) http.Handler{true: sseHandler, false: transports()[0].handler} {
		f := serve(t, balancer(handler(sdkServer(nil)), handler(sdkServer(nil))), sse)
		for range 3 {
			f.expect("echo", "{}", "{}")
		}
	}
}

func TestANewSessionHasNoCookiesOfTheLast(t *testing.T) {
	t.Parallel()
	var lost atomic.Bool
	server := scripted(func(w http.ResponseWriter, r *http.Request, request gjson.Result) {
		if r.Header.Get(sessionHeader) == "1" {
			lost.Store(true)
			http.NotFound(w, r)
			return
		}
		respond(w, request, textResult("cookies: "+r.Header.Get("Cookie")))
	})
	serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !lost.Load() {
			w.Header().Set("Set-Cookie", "machine=dead")
		}
		server.ServeHTTP(w, r)
	}), false).expect("t", "{}", "cookies: ")
}

func TestAStreamIsResumedUntilItsAnswerAndTheCallNotResent(t *testing.T) {
	t.Parallel()
	requests := make(chan gjson.Result, 1)
	var polls atomic.Int32
	f := serve(t, scripted(func(w http.ResponseWriter, r *http.Request, request gjson.Result) {
		w.Header().Set("Content-Type", "text/event-stream")
		if r.Method == http.MethodPost {
			requests <- request
			_, _ = io.WriteString(w, "id: e1\nretry: 1\ndata:\n\n")
			return
		}
		switch polls.Add(1) {
		case 1, 2: // nothing new
		case 3:
			w.WriteHeader(http.StatusConflict)
		case 4:
			w.WriteHeader(http.StatusBadGateway)
		default:
			_, _ = io.WriteString(w, "data: ")
			respond(w, <-requests, textResult(r.Header.Get("Last-Event-ID")))
			_, _ = io.WriteString(w, "\n\n")
			w.(http.Flusher).Flush()
			<-r.Context().Done() // a stream that stays open must not hold up the answer
		}
	}), false)
	f.expect("t", "{}", "e1")
}

func TestAStreamThatCannotBeResumedLeavesTheOutcomeUnknown(t *testing.T) {
	t.Parallel()
	for status, wantPolls := range map[int]int32{http.StatusNotFound: 1, http.StatusBadGateway: maxResumeFailures} {
		var runs, polls atomic.Int32
		f := serve(t, scripted(func(w http.ResponseWriter, r *http.Request, _ gjson.Result) {
			if r.Method == http.MethodGet {
				polls.Add(1)
				w.WriteHeader(status)
				return
			}
			runs.Add(1)
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = io.WriteString(w, "id: e1\nretry: 1\ndata:\n\n")
		}), false)
		if _, err := f.try(f.context(), "t", "{}"); !source.MayHaveRun(err) || runs.Load() != 1 || polls.Load() != wantPolls {
			t.Errorf("HTTP %d: %d runs and %d polls; err = %v", status, runs.Load(), polls.Load(), err)
		}
	}
}

func TestAFailureAfterTheFirstAnswerDoesNotBlameTheURL(t *testing.T) {
	t.Parallel()
	for want, handler := range map[string]http.Handler{
		"notifications/initialized, failed": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if request := gjson.ParseBytes(body); request.Get("method").Str == mcpconn.MethodInitialize {
				respond(w, request, `{"protocolVersion":"2025-06-18"}`)
				return
			}
			http.NotFound(w, r)
		}),
		"the message address that it gave": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodGet {
				http.NotFound(w, r)
				return
			}
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = io.WriteString(w, "event: endpoint\ndata: /messages\n\n")
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}),
		"The server answered with": scripted(func(w http.ResponseWriter, r *http.Request, _ gjson.Result) { http.NotFound(w, r) }),
	} {
		for _, sse := range []bool{false, true} {
			f := serve(t, handler, sse)
			_, err := f.ListTools(f.context(), source.Caller{})
			if got := cause.Of(err).GetMessage(); !strings.Contains(got, want) || !strings.Contains(got, "404") || strings.Contains(got, "URL") {
				t.Errorf("got %q, want it to say %q", got, want)
			}
		}
	}
}

func TestAStatelessServerThatWantsCredentialsSaysSo(t *testing.T) {
	t.Parallel()
	f := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get(versionHeader) == "" {
			http.Error(w, `{"error":{"code":-32600,"message":"no version"}}`, http.StatusBadRequest)
			return
		}
		w.WriteHeader(http.StatusUnauthorized)
	}), false)
	if _, err := f.ListTools(f.context(), source.Caller{}); !source.CredentialsRefused.Is(err) {
		t.Errorf("err = %v", err)
	}
}

func TestAnSSEServerWorksUnderAProxysPath(t *testing.T) {
	t.Parallel()
	f := serve(t, http.StripPrefix("/lamp", sseHandler(sdkServer(nil))), false)
	f.dialer.(*Remote).URL += "/lamp/sse"
	f.expect("echo", "{}", "{}")
}

func TestAProxysPathIsFoundFromTheStream(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ stream, named, want string }{
		{"/lamp/sse?key=k", "/messages/?s=1", "http://a.test/lamp/messages/?s=1"},
		{"/a/b/sse/", "/messages", "http://a.test/a/b/messages"},
		{"/lamp/mcp/sse", "/mcp/messages", "http://a.test/lamp/mcp/messages"},
		{"/sse", "/messages", "<nil>"},
		{"/lamp/sse", "/lamp/messages", "<nil>"},
		{"/lamp/sse", "http://b.test/messages", "<nil>"},
	} {
		stream, _ := url.Parse("http://a.test" + c.stream)
		named, _ := stream.Parse(c.named)
		if got := fmt.Sprint(withPrefix(stream, named)); got != c.want {
			t.Errorf("withPrefix(%s, %s) = %s, want %s", c.stream, c.named, got, c.want)
		}
	}
}
