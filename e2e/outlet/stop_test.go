package outlet

import (
	"context"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"queqiao/e2e/harness"
	"queqiao/internal/natstest"
	"queqiao/internal/pgtest"
)

// startReplicas starts a cluster with two api replicas and no gateway.
func startReplicas(t *testing.T) (cluster *harness.Cluster, first, second *harness.Role) {
	cluster = harness.NewCluster(t, natstest.NewServer(t).URL(), pgtest.NewDB(t))
	first, second = cluster.Start(t, "api", "--public-url", "http://localhost"), cluster.Start(t, "api", "--public-url", "http://localhost")
	for _, role := range []*harness.Role{first, second, cluster.Start(t, "registry"), cluster.Start(t, "toolrunner")} {
		role.WaitReady(t)
	}
	return cluster, first, second
}

func TestAStoppingReplicaCancelsQuestionsAndFinishesAnsweredCalls(t *testing.T) {
	t.Parallel()
	cluster, stopping, staying := startReplicas(t)
	server := newServer()
	asked, finish := make(chan error, 3), make(chan bool)
	addHandler(server, "ask", func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		said, err := req.Session.Elicit(ctx, form("Your name?", nameForm))
		if asked <- err; err == nil {
			await(t, finish)
		}
		return quote(said, err)
	})
	o := addOutlet(t, cluster.Operator, "fixture", harness.MCPHandler(server))
	key, path := o.key.GetSecret(), "/mcp/"+o.endpointID
	o.url = stopping.URL + path

	retry := stateOf(askStateless(t, o.url, key, "")) + `"inputResponses":{"input":` + named("answered") + `},`
	answered := make(chan reply, 1)
	go func() { answered <- askStateless(t, staying.URL+path, key, retry) }()
	must(t, await(t, asked))
	held := stateOf(askStateless(t, o.url, key, ""))
	next, _ := o.events(t, o.initialize(t), callTool("ask", `{}`))
	question := next()

	stopping.Signal(syscall.SIGTERM)
	wantError(t, await(t, asked), "")
	wantError(t, await(t, asked), "")
	if withdrawal := next(); withdrawal.Get("params.requestId").Raw != question.Get("id").Raw {
		t.Errorf("after %s came %s", question, withdrawal)
	}
	if got := next().Get("result.content.0.text").Str; !strings.Contains(got, "Queqiao is stopping") {
		t.Errorf("the client in a session was told %q", got)
	}
	askStateless(t, staying.URL+path, key, held).want(t, 400, "No call is waiting")

	close(finish)
	await(t, answered).want(t, 200, "answered")
	must(t, stopping.Wait(t))
}
