package serve_test

import (
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"

	"queqiao/e2e/harness"
	"queqiao/pkg/xiaozhi/simulator"
)

func TestNATSCLIShowsACallAndItsReply(t *testing.T) {
	t.Parallel()
	instance, agent := serveEcho(t, harness.Options{})
	printed := instance.WaitOutput(t, `Watch calls: +nats (.+)\n`)[1]
	cli := harness.Program(t, "nats")
	watcher := harness.Start(t, exec.Command("sh", "-c", `exec "$0" `+printed, cli))
	watcher.WaitOutput(t, "Subscribing")
	harness.Eventually(t, func() error {
		checkEcho(t, agent)
		return contains(watcher.Output(), `"method":"tools/call"`, `"arguments":{"text":"你好"}`, `"result":{`)
	})
}

func TestMetricsAreOnTheirOwnListener(t *testing.T) {
	t.Parallel()
	instance, agent := serveEcho(t, harness.Options{Args: []string{"--metrics-listen", "127.0.0.1:0"}})
	checkEcho(t, agent)
	base := "http://" + address(t, instance, "metrics")
	_, metrics := get(t, http.DefaultClient, base+"/metrics")
	if err := contains(metrics, `queqiao_calls_total{cause="",outcome="ok",role="gateway"} 1`, `queqiao_ready{role="registry"} 1`,
		`queqiao_servers{health="healthy",role="registry"} 1`); err != nil {
		t.Error(err)
	}
	if status, _ := get(t, http.DefaultClient, base+"/debug/pprof/heap"); status != http.StatusOK {
		t.Errorf("the heap profile answered %d", status)
	}
	if _, public := get(t, http.DefaultClient, instance.URL+"/metrics"); strings.Contains(public, "queqiao_ready") {
		t.Error("the console's listener serves metrics")
	}

	dashboard := readFile(t, harness.Root(), "deploy/grafana/queqiao.json")
	for _, name := range regexp.MustCompile(`\b(queqiao|process|go)_\w+`).FindAllString(dashboard, -1) {
		if !strings.Contains(metrics, "\n"+name) {
			t.Errorf("the dashboard uses %s, which is not exported", name)
		}
	}
}

func TestACallIsOneTrace(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	traceOf := map[string]string{} // by span name
	collectorURL := harness.ServeHTTP(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var request collector.ExportTraceServiceRequest
		if err := proto.Unmarshal(body, &request); err != nil || r.URL.Path != "/v1/traces" {
			t.Errorf("export to %s: %v", r.URL.Path, err)
		}
		mu.Lock()
		defer mu.Unlock()
		for _, resource := range request.GetResourceSpans() {
			for _, scope := range resource.GetScopeSpans() {
				for _, span := range scope.GetSpans() {
					traceOf[span.GetName()] = hex.EncodeToString(span.GetTraceId())
				}
			}
		}
	}))
	var received atomic.Value
	echo := harness.MCPHandler(harness.NewMCPServer())
	serverURL := harness.ServeHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if parent := r.Header.Get("Traceparent"); parent != "" {
			received.Store(parent)
		}
		echo.ServeHTTP(w, r)
	}))
	agent := harness.Xiaozhi(t).NewAgent(simulator.Generic)
	instance := harness.Serve(t, harness.Options{
		Config: configFor(agent, harness.Object{"url": serverURL}), Args: []string{"--otlp-endpoint", collectorURL},
	})
	checkEcho(t, agent)
	if err := instance.Stop(t); err != nil { // which sends the last spans
		t.Fatal(err)
	}
	mu.Lock()
	defer mu.Unlock()
	id := traceOf["tools/call"]
	if parent, _ := received.Load().(string); id == "" || traceOf["run tool"] != id || !strings.Contains(parent, id) {
		t.Errorf("spans are in traces %v and the server was sent %q; want one trace", traceOf, parent)
	}
}

func contains(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("%s is missing from:\n%s", part, text)
		}
	}
	return nil
}
