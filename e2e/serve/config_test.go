package serve_test

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"queqiao/e2e/harness"
	"queqiao/internal/natstest"
	"queqiao/pkg/xiaozhi/simulator"
)

func TestEditsApplyWhileRunning(t *testing.T) {
	t.Parallel()
	agent := harness.Xiaozhi(t).NewAgent(simulator.Generic)
	instance := harness.Serve(t, harness.Options{Config: `{"mcpServers": {}}`, Env: []string{"MCP_ENDPOINT=" + agent.URL()}})
	if _, err := agent.Socket(harness.Context(t)); err != nil {
		t.Fatal(err)
	}

	t.Log("saved in place, as Notepad does")
	good, _ := json.MarshalIndent(harness.Object{"mcpServers": harness.Object{"tools": harness.Object{"url": echoURL(t)}}}, "", " ")
	if err := os.WriteFile(instance.ConfigPath, []byte("\uFEFF"+strings.ReplaceAll(string(good), "\n", "\r\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	checkEcho(t, agent)

	for _, broken := range []string{`{"mcpServers": {`, ""} {
		warnings := strings.Count(instance.Output(), "config not applied")
		instance.WriteConfig(t, broken)
		instance.WaitOutput(t, `(?s)`+strings.Repeat("config not applied.*", warnings+1))
		checkEcho(t, agent)
		applied := strings.Count(instance.Output(), "config applied")
		instance.WriteConfig(t, string(good))
		instance.WaitOutput(t, `(?s)`+strings.Repeat("config applied.*", applied+1))
	}

	t.Log("replaced by a rename, with the server gone and a bad entry added")
	instance.WriteConfig(t, `{"mcpServers": {"unusable": {"url": "${NOT_SET_ANYWHERE}"}}}`)
	gone := func(tools []simulator.Tool) bool { return !slices.Contains(simulator.Names(tools), "echo") }
	if _, err := agent.WaitForTools(harness.Context(t), gone); err != nil {
		t.Fatal(err)
	}
	instance.WaitOutput(t, `skipped server=unusable .*NOT_SET_ANYWHERE`)
}

func TestReplicasApplyOneFileOnce(t *testing.T) {
	t.Parallel()
	agent := harness.Xiaozhi(t).NewAgent(simulator.Generic)
	options := harness.Options{
		Config: configFor(agent, harness.Object{"url": echoURL(t)}),
		Args:   []string{"--nats-url", natstest.NewServer(t).URL()},
	}
	first := harness.Serve(t, options)
	options.DatabaseURL = first.DatabaseURL
	second := harness.Serve(t, options)
	second.WaitOutput(t, `config applied file=\S+ unchanged=\d+\n`)
	if err := first.Stop(t); err != nil {
		t.Error(err)
	}
	checkEcho(t, agent)
	if stats := agent.Stats(); stats.Overlaps > 0 {
		t.Errorf("the replicas' sockets overlapped: %+v", stats)
	}
}
