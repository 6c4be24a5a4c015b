// Package dialin tests dial-in servers through the built binary.
package dialin

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gorilla/websocket"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"queqiao/e2e/harness"
	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/xiaozhi/simulator"
)

func TestASecondQueqiaoDialsInAndComesBackAfterACut(t *testing.T) {
	t.Parallel()
	hosted, agent := host(t)
	harness.WaitForServer(t, hosted.Operator, "home", "dial_in_offline")
	line := newLine(t, hosted)
	server := harness.NewMCPServer()
	long := strings.Repeat("鹊桥", 20000) // over the limit of an ordinary endpoint at home
	harness.AddTool(server, "long", func(context.Context, json.RawMessage) string { return long })
	harness.Serve(t, harness.Options{Config: object{
		"mcpEndpoint": dialURL(line.url),
		"mcpServers":  object{"lan": object{"url": harness.ServeHTTP(t, harness.MCPHandler(server))}},
	}})

	harness.ExpectCall(t, agent, "echo", `{"n":9007199254740993}`, `{"n":9007199254740993}`)
	home := harness.WaitForServer(t, hosted.Operator, "home", "")
	whole, err := v1.NewServerServiceClient(hosted.Operator).CallTool(harness.Context(t), &v1.CallToolRequest{ServerId: home.GetId(), Tool: "long"})
	if whole.GetText() != long || home.GetStatus().GetToolCount() != 2 {
		t.Errorf("%d tools, and %d of %d bytes of a long result (%v)", home.GetStatus().GetToolCount(), len(whole.GetText()), len(long), err)
	}

	line.cut()
	harness.WaitForServer(t, hosted.Operator, "home", "dial_in_offline")
	harness.ExpectCall(t, agent, "echo", `{}`, "not connected")
	line.mend()
	harness.WaitForServer(t, hosted.Operator, "home", "")
	harness.ExpectCall(t, agent, "echo", `{"again":true}`, `{"again":true}`)
}

// named returns a server whose tools answer with its name.
func named(name string, tools ...string) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: name}, nil)
	for _, tool := range tools {
		harness.AddTool(server, tool, func(context.Context, json.RawMessage) string { return "from " + name })
	}
	return server
}

func TestSocketsOnAnyReplicaMergeTheirTools(t *testing.T) {
	t.Parallel()
	first := harness.Serve(t, harness.Options{Config: object{"mcpServers": homeServer}})
	second := replica(t, first)
	agent := harness.Xiaozhi(t).NewAgent(simulator.Relay) // only now, since a call that crosses a move gets no reply
	first.WriteConfig(t, object{"mcpEndpoint": agent.URL(), "mcpServers": homeServer})
	lamps := named("lamps", "switch", "status")
	pipe(t, dialURL(first.URL), lamps)
	pipe(t, dialURL(second.URL), named("music", "play", "status"))

	// Both replicas run toolrunners, so these calls take every pairing.
	var calls sync.WaitGroup
	harness.ExpectCall(t, agent, "status_music", "{}", "from music")
	for tool, want := range map[string]string{"switch": "from lamps", "status": "from lamps", "play": "from music", "status_music": "from music"} {
		for range 10 {
			calls.Go(func() {
				if result, err := agent.Call(harness.Context(t), tool, "{}"); result.Text != want {
					t.Errorf("%s = %q, %v; want %q", tool, result.Text, err, want)
				}
			})
		}
	}
	calls.Wait()

	harness.AddTool(lamps, "dim", func(context.Context, json.RawMessage) string { return "dimmed" })
	harness.ExpectCall(t, agent, "dim", "{}", "dimmed")
}

func TestACallThatLosesItsSocketOrReplicaIsNotRepeated(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"socket", "replica"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			hosted, agent := host(t)
			holder := replica(t, hosted, "--pool", "unused") // so that the call's runner survives
			var runs atomic.Int32
			started := make(chan struct{}, 2)
			server := named("slow", "quick")
			harness.AddTool(server, "hang", func(ctx context.Context, _ json.RawMessage) string {
				runs.Add(1)
				started <- struct{}{}
				<-ctx.Done()
				return ""
			})
			socket := pipe(t, dialURL(holder.URL), server)
			id := harness.WaitForServer(t, hosted.Operator, "home", "").GetId()

			answered := make(chan *v1.CallToolResponse)
			go func() {
				resp, _ := v1.NewServerServiceClient(hosted.Operator).CallTool(harness.Context(t), &v1.CallToolRequest{ServerId: id, Tool: "hang"})
				answered <- resp
			}()
			<-started
			pipe(t, dialURL(hosted.URL), server) // a repeat would have somewhere to go
			if fault == "socket" {
				socket.conn.Close()
			} else {
				holder.Kill()
			}
			if resp := <-answered; resp.GetCause().GetCode() != "outcome_unknown" || runs.Load() != 1 {
				t.Errorf("the tool ran %d times, and the answer was %v", runs.Load(), resp)
			}
			harness.Eventually(t, func() error { // the agent's socket may be moving too
				if result, err := agent.Call(harness.Context(t), "quick", "{}"); result.Text != "from slow" {
					return fmt.Errorf("quick = %q, %w", result.Text, err)
				}
				return nil
			})
		})
	}
}

func TestATokenThatLeavesTheConfigFileIsRevoked(t *testing.T) {
	t.Parallel()
	hosted, _ := host(t)
	home := harness.WaitForServer(t, hosted.Operator, "home", "dial_in_offline")
	_, err := v1.NewDialInServiceClient(hosted.Operator).IssueDialInUrl(harness.Context(t), &v1.IssueDialInUrlRequest{ServerId: home.GetId()})
	if cause.Of(err).GetCode() != "managed" {
		t.Errorf("replacing the config file's token: %v", err)
	}
	url := dialURL(hosted.URL)
	socket := pipe(t, url, named("s", "t"))
	hosted.WriteConfig(t, object{"mcpServers": object{"home": object{"type": "dial-in"}}})
	if err := socket.wait(t); !websocket.IsCloseError(err, websocket.ClosePolicyViolation) {
		t.Errorf("the socket ended with %v", err)
	}
	if got := refusal(url); got != http.StatusUnauthorized {
		t.Errorf("a new socket got status %d", got)
	}
	if strings.Contains(hosted.Output(), token) {
		t.Error("the log holds the token")
	}
}

func TestALoopOfBridgesIsCut(t *testing.T) {
	t.Parallel()
	first, agent := host(t)
	second, _ := host(t)
	dial := func(from, to *harness.Instance, tool string, endpoints ...string) {
		from.WriteConfig(t, object{
			"mcpEndpoint": append(endpoints, dialURL(to.URL)),
			"mcpServers": object{
				"home":  object{"type": "dial-in", "token": token},
				"local": object{"url": harness.ServeHTTP(t, harness.MCPHandler(named(tool, tool)))},
			},
		})
	}
	dial(first, second, "a", agent.URL())
	dial(second, first, "b")

	// Each gets the other's tool, and its own back once. However often they look, nothing more comes round.
	toolsOf := func(i *harness.Instance) int32 {
		id := harness.WaitForServer(t, i.Operator, "home", "").GetId()
		report, err := v1.NewServerServiceClient(i.Operator).SyncServer(harness.Context(t), &v1.SyncServerRequest{Id: id})
		if err != nil {
			t.Fatal(err)
		}
		return report.GetStatus().GetToolCount()
	}
	settled := 0
	harness.Eventually(t, func() error {
		counts := []int32{toolsOf(first), toolsOf(second)}
		if slices.Max(counts) > 2 {
			t.Fatalf("the lists grew to %v", counts)
		}
		if slices.Min(counts) == 2 {
			settled++
		}
		if settled < 4 {
			return fmt.Errorf("the lists have %v tools", counts)
		}
		return nil
	})
	harness.Eventually(t, func() error {
		if result, err := agent.Call(harness.Context(t), "b", "{}"); result.Text != "from b" {
			return fmt.Errorf("b = %q, %w", result.Text, err)
		}
		return nil
	})

	// A call that says that it has crossed this server already is stopped.
	socket, err := agent.Socket(harness.Context(t))
	if err != nil {
		t.Fatal(err)
	}
	id := harness.WaitForServer(t, first.Operator, "home", "").GetId()
	frame, err := socket.Request(harness.Context(t), "tools/call", `{"name":"b","_meta":{"queqiao/via":["`+id+`"]}}`)
	if !strings.Contains(string(frame), "already crossed") {
		t.Errorf("a looping call got %s, %v", frame, err)
	}
}

func TestALargeResultWaitsBehindATicket(t *testing.T) {
	t.Parallel()
	hosted, agent := host(t)
	server := named("s")
	harness.AddTool(server, "large", func(context.Context, json.RawMessage) string { return strings.Repeat("x", 3<<19) })
	pipe(t, dialURL(hosted.URL), server)
	harness.ExpectCall(t, agent, "large", "{}", "ticket=")
}
