package outlet

import (
	"testing"

	"google.golang.org/grpc"

	"queqiao/e2e/harness"
	"queqiao/internal/natstest"
	"queqiao/internal/pgtest"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

func TestAnyReplicaAnswersThroughARegistryOutage(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t, natstest.NewServer(t).URL(), pgtest.NewDB(t))
	registry, runner := cluster.Start(t, "registry"), cluster.Start(t, "toolrunner")
	replicas := []*harness.Role{cluster.Start(t, "api", "--public-url", "http://localhost"), cluster.Start(t, "api", "--public-url", "http://localhost")}
	registry.WaitReady(t)
	runner.WaitReady(t)
	o := addOutlet(t, cluster.Operator, "fixture", harness.MCPHandler(newServer()))
	unused := o.newKey(t)
	echo := func(replica *harness.Role, key *v1.Key) reply {
		return post(t, replica.URL+"/mcp/"+o.endpointID, key.GetSecret(), callTool("echo", `{"text":"hello"}`))
	}
	for _, replica := range replicas {
		echo(replica.WaitReady(t), o.key).want(t, 200, "hello")
	}

	registry.Kill()
	for _, replica := range replicas {
		echo(replica, unused).want(t, 503, "registry")
		echo(replica, o.key).want(t, 200, "hello")
	}

	cluster.Start(t, "registry").WaitReady(t)
	_, err := v1.NewAccountServiceClient(cluster.Operator).RevokeKey(harness.Context(t), &v1.RevokeKeyRequest{Id: o.key.GetId()}, grpc.WaitForReady(true))
	must(t, err)
	for _, replica := range replicas {
		harness.Eventually(t, func() error { return echo(replica, o.key).is(401, "") })
	}
}
