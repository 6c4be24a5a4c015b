package voice

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"queqiao/e2e/harness"
	"queqiao/internal/natstest"
	"queqiao/internal/pgtest"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/xiaozhi/simulator"
)

var realTime = flag.Bool("real-time", false, "let the slow tool take 40 s against the default deadline")

const cloudFrameBytes = 8192

// novel is 200 kB of Chinese that repeats nowhere, so a part that is lost, doubled or misplaced shows.
var novel = func() string {
	var text strings.Builder
	for i := 0; text.Len() < 200_000; i++ {
		fmt.Fprintf(&text, "第%d回：金风玉露一相逢，便胜却人间无数。<\"😀\">\n", i)
	}
	return text.String()
}()

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func call(t *testing.T, agent *simulator.Agent, tool, arguments string) simulator.Result {
	t.Helper()
	result, err := agent.Call(harness.Context(t), tool, arguments)
	must(t, err)
	if len(result.Frame) > cloudFrameBytes {
		t.Fatalf("a frame has %d bytes", len(result.Frame))
	}
	return result
}

var (
	runningNote = regexp.MustCompile(`^The tool is still running.* ticket=(\w+)$`)
	partNote    = regexp.MustCompile(`\n\n\[The result is cut here.* ticket=(\w+)$`)
)

// split returns the part of the result that a reply holds, and its ticket if it has one.
func split(result simulator.Result) (part, ticket string) {
	for _, note := range []*regexp.Regexp{runningNote, partNote} {
		if match := note.FindStringSubmatch(result.Text); match != nil {
			return strings.TrimSuffix(result.Text, match[0]), match[1]
		}
	}
	return result.Text, ""
}

func collect(t *testing.T, agent *simulator.Agent, ticket string) simulator.Result {
	t.Helper()
	return call(t, agent, "queqiao_result", `{"ticket":"`+ticket+`"}`)
}

func TestASlowLongResultSurvivesItsGateways(t *testing.T) {
	t.Parallel()
	var runs atomic.Int32
	release, server := make(chan struct{}), harness.NewMCPServer()
	harness.AddTool(server, "write_novel", func(ctx context.Context, _ json.RawMessage) string {
		runs.Add(1)
		var timeUp <-chan time.Time
		if *realTime {
			timeUp = time.After(40 * time.Second)
		}
		select {
		case <-release:
		case <-timeUp:
		case <-ctx.Done():
			return "cancelled"
		}
		return novel
	})
	cluster := harness.NewCluster(t, natstest.NewServer(t).URL(), pgtest.NewDB(t))
	registry, runner, gateway := cluster.Start(t, "registry"), cluster.Start(t, "toolrunner"), cluster.Start(t, "gateway")
	registry.WaitReady(t)
	runner.WaitReady(t)
	sim := harness.Xiaozhi(t)
	agent, neighbour := sim.NewAgent(simulator.Cloud), sim.NewAgent(simulator.Cloud)
	bindAll(t, cluster, harness.ServeHTTP(t, harness.MCPHandler(server)), agent, neighbour)
	killGateway := func() {
		old, err := agent.Socket(harness.Context(t))
		must(t, err)
		gateway.Kill()
		gateway = cluster.Start(t, "gateway")
		_, err = agent.SocketAfter(harness.Context(t), old)
		must(t, err)
	}

	_, err := agent.WaitForTool(harness.Context(t), "write_novel")
	must(t, err)
	_, ticket := split(call(t, agent, "write_novel", `{}`))
	if stolen := collect(t, neighbour, ticket); !stolen.IsError || !strings.Contains(stolen.Text, "no such ticket") {
		t.Errorf("another endpoint got %.100q", stolen.Text)
	}
	killGateway() // while the tool runs
	if !*realTime {
		close(release)
	}

	var parts []string
	for ticket != "" {
		var part string
		if part, ticket = split(collect(t, agent, ticket)); part == "" {
			continue
		}
		if parts = append(parts, part); len(parts) == 10 {
			killGateway() // between two parts
		}
	}
	if got := strings.Join(parts, ""); got != novel || runs.Load() != 1 {
		t.Errorf("got %d of %d bytes after %d runs: %.100q", len(got), len(novel), runs.Load(), got)
	}
	harness.Eventually(t, func() error {
		history, err := v1.NewHistoryServiceClient(cluster.Operator).ListCalls(harness.Context(t), &v1.ListCallsRequest{Filter: &v1.CallFilter{Tool: "write_novel"}})
		if calls := history.GetCalls(); err == nil && (len(calls) != 1 || calls[0].GetOutcome() != v1.Outcome_OUTCOME_OK) {
			return fmt.Errorf("the history has %v", calls)
		}
		return err
	})
	t.Logf("%d bytes came in %d parts", len(novel), len(parts))
}

func bindAll(t *testing.T, cluster *harness.Cluster, serverURL string, agents ...*simulator.Agent) {
	ctx, options := harness.Context(t), &v1.EndpointOptions{}
	if !*realTime {
		options.Deadline = durationpb.New(2 * time.Second)
	}
	server, err := v1.NewServerServiceClient(cluster.Operator).CreateServer(ctx, &v1.CreateServerRequest{Server: &v1.Server{Name: "writer", Url: serverURL}})
	must(t, err)
	harness.WaitForServer(t, cluster.Operator, "writer", "")
	// Endpoints are enabled once they are bound, so that no change of their lists makes them redial mid-test.
	for i, agent := range agents {
		endpoints := v1.NewEndpointServiceClient(cluster.Operator)
		endpoint, err := endpoints.CreateEndpoint(ctx, &v1.CreateEndpointRequest{
			Endpoint: &v1.Endpoint{Name: fmt.Sprint("agent ", i), Url: agent.URL(), Options: options, Enabled: new(false)},
		})
		must(t, err)
		_, err = v1.NewBindingServiceClient(cluster.Operator).CreateBinding(ctx, &v1.CreateBindingRequest{
			Binding: &v1.Binding{EndpointId: endpoint.GetId(), ServerId: server.GetId(), AllTools: true},
		})
		must(t, err)
		_, err = endpoints.UpdateEndpoint(ctx, &v1.UpdateEndpointRequest{Endpoint: &v1.Endpoint{Id: endpoint.GetId(), Enabled: new(true)}})
		must(t, err)
	}
}
