package harness

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"google.golang.org/grpc"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/xiaozhi/simulator"
)

// ExpectCall waits until an agent sees a tool, and calls it once. The text must contain want.
func ExpectCall(t testing.TB, agent *simulator.Agent, tool, arguments, want string) simulator.Result {
	t.Helper()
	ctx := Context(t)
	if _, err := agent.WaitForTool(ctx, tool); err != nil {
		t.Fatalf("wait for the tool %s: %v", tool, err)
	}
	result, err := agent.Call(ctx, tool, arguments)
	// On a busy machine any call can outlast the agent's wait.
	for err == nil && !strings.Contains(result.Text, want) {
		ticket := stillRunning.FindStringSubmatch(result.Text)
		if ticket == nil {
			break
		}
		result, err = agent.Call(ctx, "queqiao_result", `{"ticket":"`+ticket[1]+`"}`)
	}
	if err != nil || !strings.Contains(result.Text, want) {
		t.Fatalf("%s(%.80s) = %.300q, %v; want it to contain %.80q", tool, arguments, result.Text, err, want)
	}
	return result
}

var stillRunning = regexp.MustCompile(`^The tool is still running.* ticket=(\w+)`)

// WaitForServer waits until the caller's server of that name has the given cause code, or is healthy when that is empty.
func WaitForServer(t testing.TB, conn grpc.ClientConnInterface, name, code string) (found *v1.Server) {
	t.Helper()
	ctx := Context(t)
	Eventually(t, func() error {
		listed, err := v1.NewServerServiceClient(conn).ListServers(ctx, &v1.ListServersRequest{Search: name})
		for _, found = range listed.GetServers() {
			status := found.GetStatus()
			if healthy := status.GetHealth() == v1.ServerHealth_SERVER_HEALTH_HEALTHY; found.GetName() == name &&
				status.GetCause().GetCode() == code && healthy == (code == "") {
				return nil
			}
		}
		return fmt.Errorf("no server %s with the cause %q in %v (%w)", name, code, listed, err)
	})
	return found
}

// GatewayShares returns the shards of each gateway that answers, and their sockets in all.
func GatewayShares(t testing.TB, operator grpc.ClientConnInterface) (shards []int32, sockets int) {
	nodes, _ := v1.NewNodeServiceClient(operator).ListNodes(Context(t), &v1.ListNodesRequest{}) // none, if it fails
	for _, node := range nodes.GetNodes() {
		if node.GetRole() == "gateway" {
			shards, sockets = append(shards, node.GetShards()), sockets+int(node.GetSockets())
		}
	}
	return shards, sockets
}
