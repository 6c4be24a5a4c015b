package voice

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"queqiao/e2e/harness"
	"queqiao/internal/natstest"
	"queqiao/internal/pgtest"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/xiaozhi/simulator"
)

var members = flag.Int("members", 10_000, "how many endpoints the group of BenchmarkGroupEdit has")

// BenchmarkGroupEdit times an edit of a large group, and its rollback: until the RPC returns, and until
// agents on each of two gateways list the new tools. Every endpoint has a variable that the group pins.
// Only the witnesses hold sockets, since loopback has too few ports for all. The others are refused
// their tokens, so the gateways hold them and go on redialling meanwhile.
func BenchmarkGroupEdit(b *testing.B) {
	const witnessCount = 16
	ctx := b.Context()
	cluster := harness.NewCluster(b, natstest.NewServer(b).URL(), pgtest.NewDB(b), "--log-level", "error")
	cluster.Start(b, "registry").WaitReady(b)
	cluster.Start(b, "toolrunner").WaitReady(b)
	gateways := []string{harness.FreeAddress(b), harness.FreeAddress(b)} // where their metrics are
	for _, address := range gateways {
		cluster.Start(b, "gateway", "--metrics-listen", address).WaitReady(b)
	}
	check := func(_ any, err error) {
		b.Helper()
		if err != nil {
			b.Fatal(err)
		}
	}

	tools := harness.NewMCPServer()
	for i := range 30 {
		harness.AddTool(tools, fmt.Sprint("tool_", i), func(context.Context, json.RawMessage) string { return "done" })
	}
	stories := &v1.Server{Name: "stories", Url: harness.ServeHTTP(b, harness.MCPHandler(tools))}
	check(v1.NewServerServiceClient(cluster.Operator).CreateServer(ctx, &v1.CreateServerRequest{Server: stories}))
	serverID := harness.WaitForServer(b, cluster.Operator, "stories", "").GetId()
	without := func(excluded ...string) map[string]*v1.Binding {
		pinned := &v1.ToolShape{Pinned: map[string]string{"child_id": `"${endpoint.vars.child}"`}}
		return map[string]*v1.Binding{serverID: {AllTools: true, ExcludedTools: excluded, Shapes: map[string]*v1.ToolShape{"tool_0": pinned}}}
	}
	groups := v1.NewGroupServiceClient(cluster.Operator)
	group, err := groups.CreateGroup(ctx, &v1.CreateGroupRequest{Group: &v1.Group{Name: "toys", Bindings: without()}})
	check(group, err)

	xiaozhi, config := harness.Xiaozhi(b), &v1.Config{}
	var witnesses []*simulator.Agent
	var dialled sync.Map
	var dialledCount atomic.Int64
	refuser := harness.ServeHTTP(b, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, again := dialled.LoadOrStore(r.URL.RawQuery, true); !again {
			dialledCount.Add(1)
		}
		w.WriteHeader(http.StatusUnauthorized)
	}))
	for i := range max(*members, witnessCount) {
		url := fmt.Sprintf("ws%s/mcp/?token=%d", strings.TrimPrefix(refuser, "http"), i)
		if i < witnessCount {
			witnesses = append(witnesses, xiaozhi.NewAgent(simulator.Relay)) // which lists the tools anew when asked
			url = witnesses[i].URL()
		}
		name := fmt.Sprint("toy-", i)
		config.Endpoints = append(config.Endpoints, &v1.Endpoint{Name: name, Url: url, Groups: []string{"toys"}, Vars: map[string]string{"child": name}})
	}
	check(v1.NewConfigServiceClient(cluster.Operator).ImportConfig(ctx, &v1.ImportConfigRequest{Source: &v1.ImportConfigRequest_Config{Config: config}}))
	for deadline := time.Now().Add(10 * time.Minute); int(dialledCount.Load()) < *members-witnessCount || slices.ContainsFunc(gateways, hasNoSocket); {
		if time.Sleep(200 * time.Millisecond); time.Now().After(deadline) {
			b.Fatalf("%d endpoints were dialled, or a gateway has no witness", dialledCount.Load())
		}
	}

	await := func(offered bool) {
		for _, witness := range witnesses {
			check(witness.WaitForTools(harness.Context(b), func(list []simulator.Tool) bool {
				return slices.ContainsFunc(list, func(tool simulator.Tool) bool { return tool.Name == "tool_0" }) == offered
			}))
		}
	}
	await(true)
	times := map[string][]time.Duration{}
	measure := func(name string, offered bool, change func() (*v1.Group, error)) {
		start := time.Now()
		check(change())
		times[name+"-commit"] = append(times[name+"-commit"], time.Since(start))
		await(offered)
		times[name+"-served"] = append(times[name+"-served"], time.Since(start))
	}
	for b.Loop() {
		measure("edit", false, func() (*v1.Group, error) {
			return groups.UpdateGroup(ctx, &v1.UpdateGroupRequest{
				Group: &v1.Group{Id: group.GetId(), Bindings: without("tool_0")}, UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"bindings"}},
			})
		})
		measure("rollback", true, func() (*v1.Group, error) {
			return groups.RollBackGroup(ctx, &v1.RollBackGroupRequest{Id: group.GetId()})
		})
	}
	for name, all := range times {
		slices.Sort(all)
		b.ReportMetric(all[len(all)/2].Seconds()*1000, name+"-ms")
		b.ReportMetric(all[len(all)-1].Seconds()*1000, name+"-max-ms")
	}
}

var someSockets = regexp.MustCompile(`(?m)^queqiao_gateway_sockets\S* [1-9]`)

func hasNoSocket(metricsAddress string) bool {
	resp, err := http.Get("http://" + metricsAddress + "/metrics")
	if err != nil {
		return true
	}
	defer resp.Body.Close()
	metrics, err := io.ReadAll(resp.Body)
	return err != nil || !someSockets.Match(metrics)
}
