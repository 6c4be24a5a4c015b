package servers

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"sync/atomic"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"queqiao/e2e/harness"
	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/netguard"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestMCPGoServerRestartedMidTest(t *testing.T) {
	t.Parallel()
	for path, transport := range map[string]func(*server.MCPServer) http.Handler{
		"stateful/mcp": func(s *server.MCPServer) http.Handler {
			return server.NewStreamableHTTPServer(s, server.WithStateful(true))
		},
		"stateless/mcp": func(s *server.MCPServer) http.Handler {
			return server.NewStreamableHTTPServer(s, server.WithStateLess(true))
		},
		"proxied/sse": func(s *server.MCPServer) http.Handler { // it names a message address that lacks the prefix
			return http.StripPrefix("/proxied", server.NewSSEServer(s))
		},
	} {
		t.Run(path, func(t *testing.T) {
			t.Parallel()
			var runs atomic.Int32
			count := func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) { //nolint:unparam // mcp-go fixes the signature
				return mcp.NewToolResultText(fmt.Sprintf("run %d.", runs.Add(1))), nil
			}
			var current atomic.Pointer[http.Handler]
			restart := func() {
				s := server.NewMCPServer("lamp", "1", server.WithTaskCapabilities(true, true, true))
				// mcp-go also marks each tool destructive, unless told otherwise.
				s.AddTool(mcp.NewTool("plain", mcp.WithReadOnlyHintAnnotation(true)), count)
				s.AddTool(mcp.NewTool("task", mcp.WithReadOnlyHintAnnotation(true), mcp.WithTaskSupport(mcp.TaskSupportRequired)), count)
				current.Store(new(transport(s)))
			}
			restart()
			site := harness.ServeHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*current.Load()).ServeHTTP(w, r) }))
			_, agent := bridge(t, object{"lamp": object{"url": site + "/" + path}})

			harness.ExpectCall(t, agent, "plain", `{}`, "run 1.")
			harness.ExpectCall(t, agent, "task", `{}`, "run 2.")
			restart()
			harness.ExpectCall(t, agent, "task", `{}`, "run 3.")
			restart()
			harness.ExpectCall(t, agent, "plain", `{}`, "run 4.")
		})
	}
}

func TestTypeScriptServerThatPollsAndRunsTasks(t *testing.T) {
	t.Parallel()
	address := harness.FreeAddress(t)
	harness.Start(t, exec.Command(harness.Node(t), "testdata/polling.mjs", portOf(address)))
	harness.WaitListening(t, address)
	_, agent := bridge(t, object{"kettle": object{"url": "http://" + address + "/mcp"}})

	harness.ExpectCall(t, agent, "poll", `{}`, "polled in run 1")
	harness.ExpectCall(t, agent, "brew", `{}`, "brewed in run 2")
	harness.ExpectCall(t, agent, "spill", `{}`, "The tool failed: spilled in run 3")
	forgot, err := http.Get("http://" + address + "/forget")
	if err != nil {
		t.Fatal(err)
	}
	forgot.Body.Close()
	harness.ExpectCall(t, agent, "brew", `{}`, "brewed in run 4")
}

func TestPythonServerWithRequiredScopesAndItsOwnAuthority(t *testing.T) {
	t.Parallel()
	address := harness.FreeAddress(t)
	cert, key := harness.Certificate(t)
	process := harness.Start(t, exec.Command(harness.Python(t), "testdata/guarded.py", portOf(address), cert, key))
	defer process.Kill() // uvicorn would wait for our stream
	harness.WaitListening(t, address)
	instance, agent := bridge(t, object{
		"guarded":  object{"url": "https://" + address + "/mcp", "auth": "oauth", "caFile": cert},
		"doubting": object{"url": "https://" + address + "/mcp", "auth": "oauth"},
	})
	ctx, grants := harness.Context(t), v1.NewGrantServiceClient(instance.Operator)
	start := func(name string) (*v1.StartGrantResponse, error) {
		id := harness.WaitForServer(t, instance.Operator, name, cause.SignInNeeded.Code).GetId()
		return grants.StartGrant(ctx, &v1.StartGrantRequest{ServerId: id})
	}

	browser := netguard.WithAuthority(&http.Transport{DisableKeepAlives: true}, string(must(os.ReadFile(cert))))
	approved, err := browser.RoundTrip(must(http.NewRequestWithContext(ctx, http.MethodGet, must(start("guarded")).GetAuthorizationUrl(), nil)))
	if err != nil {
		t.Fatal(err)
	}
	approved.Body.Close()
	callback := must(url.Parse(approved.Header.Get("Location")))
	if _, err := grants.FinishGrant(ctx, &v1.FinishGrantRequest{CallbackQuery: callback.RawQuery}); err != nil {
		t.Fatal(err)
	}
	harness.ExpectCall(t, agent, "scopes", `{}`, "granted notes lamps")

	if _, err := start("doubting"); !netguard.BadCertificate.Is(err) {
		t.Errorf("a sign-in to the same host without its authority: %v", err)
	}
}
