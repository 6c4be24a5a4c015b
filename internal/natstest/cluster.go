package natstest

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// A Node is one server of a cluster, and a connection to it that never moves to another.
type Node struct {
	*server.Server
	Conn *nats.Conn
}

// NewCluster starts three nodes, and returns once they have a leader. They stop when the test ends.
func NewCluster(t testing.TB) []Node {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("start a NATS cluster: %v", err)
		}
	}
	nodes, held, routes := make([]Node, 3), []net.Listener{}, []string{}
	for range nodes {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		check(err)
		held, routes = append(held, listener), append(routes, "nats://"+listener.Addr().String())
	}
	for i := range nodes {
		started, err := server.NewServer(&server.Options{
			ServerName: fmt.Sprint("node-", i), Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true,
			JetStream: true, JetStreamMaxMemory: 1 << 30, StoreDir: t.TempDir(),
			Cluster: server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: held[i].Addr().(*net.TCPAddr).Port},
			Routes:  server.RoutesFromStr(strings.Join(routes, ",")),
		})
		check(err)
		check(held[i].Close())
		started.Start()
		t.Cleanup(func() { started.Shutdown(); started.WaitForShutdown() })
		if !started.ReadyForConnections(time.Minute) {
			t.Fatal("NATS did not start")
		}
		conn, err := nats.Connect(started.ClientURL(), nats.Timeout(time.Minute), nats.NoReconnect())
		check(err)
		t.Cleanup(conn.Close)
		nodes[i] = Node{started, conn}
	}
	leadsAll := func(n Node) bool { return len(n.JetStreamClusterPeers()) == len(nodes) }
	for deadline := time.Now().Add(time.Minute); !slices.ContainsFunc(nodes, leadsAll); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("NATS elected no leader")
		}
	}
	return nodes
}
