package fault_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"queqiao/e2e/harness"
	"queqiao/pkg/backoff"
	"queqiao/pkg/xiaozhi/simulator"
)

// addQuietAgent binds servers to an agent that the load does not call.
func (r *rig) addQuietAgent(servers harness.Object, tool string) *simulator.Agent {
	agent := r.xiaozhi.NewAgent(simulator.Relay) // whose socket stays when its tools change
	r.importConfig(r.Operator, string(must(json.Marshal(harness.Object{"endpoints": harness.Object{"quiet": harness.Object{"url": agent.URL()}}, "mcpServers": servers}))))
	must(agent.WaitForTool(harness.Context(r), tool))
	return agent
}

// idleServersStop stops an HTTP API. Of three MCP servers that nobody calls, it stops one and freezes another.
func idleServersStop(t testing.TB, s size) {
	r := newRig(t, s, layout{})
	r.Start(t, "toolrunner")
	r.begin(r.Start(t, "gateway"))

	var mu sync.Mutex
	var methods []string
	handler := harness.MCPHandler(harness.NewMCPServer())
	running := harness.ServeHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		if req.Body = io.NopCloser(bytes.NewReader(body)); req.Method == http.MethodPost {
			mu.Lock()
			methods = append(methods, gjson.GetBytes(body, "method").Str)
			mu.Unlock()
		}
		handler.ServeHTTP(w, req)
	}))
	var freeze sync.RWMutex
	freezing := harness.ServeHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		freeze.RLock()
		serve := handler.ServeHTTP
		freeze.RUnlock()
		serve(w, req)
	}))
	var apiRequests atomic.Int64
	api := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		apiRequests.Add(1)
		_, _ = io.WriteString(w, "lit")
	})
	stopping, lamp := &restartable{handler: harness.MCPHandler(harness.NewMCPServer())}, &restartable{handler: api}
	agent := r.addQuietAgent(harness.Object{
		"running":  harness.Object{"url": running},
		"freezing": harness.Object{"url": freezing},
		"stopping": harness.Object{"url": stopping.start(t)},
		"lamp":     harness.Object{"type": "http-tools", "url": lamp.start(t), "httpTools": harness.Object{"light": harness.Object{"description": "Lights it."}}},
	}, "light")
	harness.WaitForServer(t, r.Operator, "running", "")
	harness.WaitForServer(t, r.Operator, "stopping", "")
	harness.WaitForServer(t, r.Operator, "freezing", "")

	start := time.Now()
	freeze.Lock()
	thaw := sync.OnceFunc(freeze.Unlock)
	defer thaw()
	stopping.stop()
	lamp.stop()
	must(must(agent.Socket(harness.Context(t))).Call(harness.Context(t), "light", "{}"))
	harness.WaitForServer(t, r.Operator, "lamp", "calls_cannot_connect")
	harness.WaitForServer(t, r.Operator, "stopping", "unreachable")
	harness.WaitForServer(t, r.Operator, "freezing", "server_silent")
	r.expectBack("truth", time.Since(start), 30*time.Second)
	harness.WaitForServer(t, r.Operator, "lamp", "calls_cannot_connect") // discoveries have come and gone

	thaw()
	harness.WaitForServer(t, r.Operator, "freezing", "")
	stopping.start(t)
	lamp.start(t)
	harness.ExpectCall(t, agent, "light", "{}", "lit")
	harness.WaitForServer(t, r.Operator, "lamp", "")
	harness.WaitForServer(t, r.Operator, "stopping", "")
	if got := apiRequests.Load(); got != 1 {
		t.Errorf("the API got %d requests for one call", got)
	}
	harness.Eventually(t, func() error {
		mu.Lock()
		defer mu.Unlock()
		// A probe that is slow on a loaded machine brings a discovery, so a list cannot be ruled out.
		if !slices.Contains(methods, "ping") || slices.Contains(methods, "tools/call") {
			return fmt.Errorf("an idle server got %v", methods)
		}
		return nil
	})
	expectNone(r, r.finish())
}

// A restartable is an HTTP server whose port refuses connections while it is stopped.
type restartable struct {
	handler http.Handler
	address string
	stop    func()
}

func (s *restartable) start(t testing.TB) (url string) {
	if s.address == "" {
		s.address = harness.FreeAddress(t)
	}
	server := &http.Server{Addr: s.address, Handler: s.handler, ReadHeaderTimeout: harness.Patience}
	go func() { _ = server.ListenAndServe() }() // a failure shows in the wait below
	s.stop = func() { _ = server.Close() }
	t.Cleanup(s.stop)
	harness.WaitListening(t, s.address)
	return "http://" + s.address
}

// BenchmarkChildDeadlocks is no test, because it must sit through a discovery's 30 s. Package mcpsource tests the rule.
func BenchmarkChildDeadlocks(b *testing.B) {
	r := newRig(b, short, layout{})
	r.begin(r.Start(b, "gateway"))
	agent := r.addQuietAgent(harness.Object{"child": harness.Object{"command": os.Args[0], "env": harness.Object{childVariable: "1"}, "timeout": "3s"}}, "deadlock")
	socket := must(agent.Socket(harness.Context(b)))
	must(socket.Call(harness.Context(b), "deadlock", "{}"))

	start := time.Now()
	ctx, answered := context.WithCancel(harness.Context(b))
	var calls sync.WaitGroup
	for backoff.Sleep(ctx, time.Second) { // so that some call is always waiting
		calls.Go(func() {
			if result, _ := socket.Call(ctx, "echo", "{}"); result.Text == "{}" {
				answered()
			}
		})
	}
	answered()
	calls.Wait()
	r.expectBack("child", time.Since(start), 35*time.Second)
	expectNone(r, r.finish())
}
