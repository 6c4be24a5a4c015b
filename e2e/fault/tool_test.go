package fault_test

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"queqiao/e2e/harness"
	"queqiao/pkg/xiaozhi/simulator"
)

// answerPrefix is followed by the call's name in the tool's every answer.
const answerPrefix = "ran "

// A tool is an MCP server whose "count" counts its own executions, by the name that each call carries.
type tool struct {
	server  *mcp.Server
	url     string
	holding atomic.Int64
	takes   atomic.Int64 // how long each call takes
	// release ends the calls that asked to be held.
	release func()

	mu   sync.Mutex
	runs map[string][]time.Time
}

func newTool(t testing.TB) *tool {
	released, release := context.WithCancel(t.Context())
	c := &tool{server: harness.NewMCPServer(), runs: map[string][]time.Time{}, release: release}
	harness.AddTool(c.server, "count", func(_ context.Context, arguments json.RawMessage) string {
		name := gjson.GetBytes(arguments, "call").Str
		c.mu.Lock()
		c.runs[name] = append(c.runs[name], time.Now())
		c.mu.Unlock()
		time.Sleep(time.Duration(c.takes.Load()))
		if gjson.GetBytes(arguments, "hold").Bool() {
			c.holding.Add(1)
			<-released.Done()
		}
		return answerPrefix + name
	})
	c.url = harness.ServeHTTP(t, harness.MCPHandler(c.server))
	return c
}

func (c *tool) ran(name string) int { return len(c.starts(name)) }

func (c *tool) starts(name string) []time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.runs[name]
}

// addTool changes the server's list, which it tells its clients.
func (c *tool) addTool(name string) {
	harness.AddTool(c.server, name, func(context.Context, json.RawMessage) string { return name })
}

func (c *tool) awaitHolding(t testing.TB, calls int) {
	t.Helper()
	harness.Eventually(t, func() error { return expect(int(c.holding.Load()), calls, "calls are held") })
}

// config gives the tool to the agents.
func (c *tool) config(agents []*simulator.Agent) string {
	urls := make([]string, len(agents))
	for i, agent := range agents {
		urls[i] = agent.URL()
	}
	return string(must(json.Marshal(harness.Object{"mcpEndpoint": urls, "mcpServers": harness.Object{"counter": harness.Object{"url": c.url}}})))
}

func expect(got, want int, what string) error {
	if got != want {
		return fmt.Errorf("%d %s, want %d", got, what, want)
	}
	return nil
}
