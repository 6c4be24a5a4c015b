package servers

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"queqiao/e2e/harness"
	"queqiao/internal/natstest"
	"queqiao/internal/pgtest"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/xiaozhi/simulator"
)

// A household is agents by their endpoints' names. Each has a secret named "token".
type household map[string]*simulator.Agent

func newHousehold(t *testing.T) household {
	xiaozhi, h := harness.Xiaozhi(t), household{}
	for _, name := range []string{"kitchen", "office", "nursery"} {
		h[name] = xiaozhi.NewAgent(simulator.Generic)
	}
	return h
}

func (h household) config(servers object) object {
	endpoints := object{}
	for name, agent := range h {
		endpoints[name] = object{"url": agent.URL(), "secrets": object{"token": "secret-of-" + name}}
	}
	return object{"endpoints": endpoints, "mcpServers": servers}
}

// memoryServer is what the template "memory" makes, without the download.
func memoryServer(t *testing.T) object {
	return object{
		"command": harness.Node(t), "args": []string{harness.NodeFile(t, "@modelcontextprotocol/server-memory/dist/index.js")},
		"env": object{"MEMORY_FILE_PATH": "${endpoint.dir}/memory.jsonl"},
	}
}

func (h household) remember(t *testing.T) {
	t.Helper()
	for name, agent := range h {
		harness.ExpectCall(t, agent, "create_entities", `{"entities":[{"name":"note of `+name+`","entityType":"note","observations":[]}]}`, name)
	}
}

func (h household) expectOwnMemories(t *testing.T) {
	t.Helper()
	for name, agent := range h {
		if graph := harness.ExpectCall(t, agent, "read_graph", `{}`, "note of "+name).Text; strings.Count(graph, "note of ") != 1 {
			t.Errorf("%s reads %s", name, graph)
		}
	}
}

func stop(t *testing.T, processes ...*harness.Process) {
	t.Helper()
	for _, process := range processes {
		if err := process.Stop(t); err != nil {
			t.Fatal(err)
		}
	}
}

func TestMemoriesArePrivateAndOutlastARestartAndARestore(t *testing.T) {
	t.Parallel()
	h := newHousehold(t)
	instance := harness.Serve(t, harness.Options{
		Config: h.config(object{"memory": memoryServer(t)}), PrivateDatabase: true, Args: []string{"--max-children", "2"},
	})
	h.remember(t)
	stop(t, instance.Process)
	instance.Restart(t)
	h.expectOwnMemories(t)

	run := func(args ...string) {
		t.Helper()
		if output, err := harness.Command(t, args...).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", args[0], err, output)
		}
	}
	backup := filepath.Join(t.TempDir(), "backup.zip")
	run("backup", "--data-dir", instance.DataDir, backup)
	stop(t, instance.Process)
	if err := os.RemoveAll(instance.DataDir); err != nil {
		t.Fatal(err)
	}
	run("restore", "--data-dir", instance.DataDir, backup)
	instance.Restart(t)
	h.expectOwnMemories(t)
}

// startCluster returns a cluster and its registry. It gives h the servers once start has started the toolrunners.
func startCluster(t *testing.T, h household, servers object, start func(*harness.Cluster)) (*harness.Cluster, *harness.Role) {
	cluster := harness.NewCluster(t, natstest.NewServer(t).URL(), pgtest.NewDB(t))
	registry := cluster.Start(t, "registry")
	cluster.Start(t, "gateway")
	start(cluster)
	text, err := json.Marshal(h.config(servers))
	if err == nil {
		_, err = v1.NewConfigServiceClient(cluster.Operator).ImportConfig(harness.Context(t), &v1.ImportConfigRequest{
			Source: &v1.ImportConfigRequest_Text{Text: string(text)},
		})
	}
	if err != nil {
		t.Fatal(err)
	}
	return cluster, registry
}

func TestMemoriesStayWithTheToolrunnerThatHasThem(t *testing.T) {
	t.Parallel()
	h, disks := newHousehold(t), []string{t.TempDir(), t.TempDir()}
	var runners []*harness.Process
	startOn := func(cluster *harness.Cluster, disk string) *harness.Process {
		return cluster.Start(t, "toolrunner", "--folders-dir", disk).WaitReady(t).Process
	}
	cluster, _ := startCluster(t, h, object{"memory": memoryServer(t)}, func(cluster *harness.Cluster) {
		runners = []*harness.Process{startOn(cluster, disks[0]), startOn(cluster, disks[1])}
	})
	h.remember(t)
	h.expectOwnMemories(t)
	stop(t, runners...)

	full, empty := disks[0], disks[1]
	if made, _ := os.ReadDir(full); len(made) == 0 {
		full, empty = empty, full
	}
	startOn(cluster, empty)
	answerOf := func(want string) func() error { // until the gateway has heard of the runner
		return func() error {
			result, err := h["office"].Call(harness.Context(t), "read_graph", `{}`)
			if !strings.Contains(result.Text, want) && err == nil && !result.IsError {
				t.Fatalf("the office reads %s", result.Text)
			} else if !strings.Contains(result.Text, want) {
				return fmt.Errorf("read_graph = %q, %w", result.Text, err)
			}
			return nil
		}
	}
	harness.Eventually(t, answerOf("folders are on no running toolrunner"))
	holder := startOn(cluster, full)
	harness.Eventually(t, answerOf("note of office"))
	h.expectOwnMemories(t)
	if made, err := os.ReadDir(empty); err != nil || len(made) > 0 {
		t.Errorf("the other toolrunner has %v, %v", made, err)
	}

	t.Log("a toolrunner that shares the directory takes over")
	startOn(cluster, full)
	stop(t, holder)
	harness.Eventually(t, answerOf("note of office"))
	h.expectOwnMemories(t)
}

func TestSessionsHoldAcrossToolrunnersWithoutTheRegistry(t *testing.T) {
	t.Parallel()
	// Each of these tools answers with what it was reached by, and how often it has been called on this session.
	counting := func(tool string) string {
		var mu sync.Mutex
		counts, server := map[string]int{}, mcp.NewServer(&mcp.Implementation{Name: tool}, nil)
		mcp.AddTool(server, &mcp.Tool{Name: tool}, func(_ context.Context, req *mcp.CallToolRequest, in struct{ Who string }) (*mcp.CallToolResult, any, error) {
			mu.Lock()
			defer mu.Unlock()
			counts[req.Session.ID()+in.Who]++
			owner, _ := strings.CutPrefix(req.Extra.Header.Get("Authorization"), "Bearer secret-of-")
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint(owner, "#", counts[req.Session.ID()+in.Who], ".")}}}, nil, nil
		})
		return harness.ServeHTTP(t, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	}
	h := newHousehold(t)
	_, registry := startCluster(t, h, object{
		"shared": object{"url": counting("shared")},
		"own":    object{"url": counting("own"), "auth": object{"type": "bearer", "token": "${endpoint.secrets.token}"}},
		"once":   object{"command": harness.Node(t), "args": []string{filepath.Join(harness.Root(), "e2e/servers/testdata/tally.mjs")}},
	}, func(cluster *harness.Cluster) {
		cluster.Start(t, "toolrunner").WaitReady(t)
		cluster.Start(t, "toolrunner").WaitReady(t)
	})
	tally := 0
	for round := 1; round <= 6; round++ {
		for name, agent := range h {
			tally++
			harness.ExpectCall(t, agent, "tally", `{}`, fmt.Sprint("#", tally, "."))
			harness.ExpectCall(t, agent, "shared", `{"Who":"`+name+`"}`, fmt.Sprint("#", round, "."))
			harness.ExpectCall(t, agent, "own", `{"Who":"all"}`, fmt.Sprint(name, "#", round, "."))
		}
		if round == 3 {
			registry.Kill()
		}
	}
}
