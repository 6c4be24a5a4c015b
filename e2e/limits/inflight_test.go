package limits_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"queqiao/e2e/harness"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/xiaozhi/simulator"
)

// caps say how many calls with arguments of one size fit. A tenant's cap is twice a server's.
type caps struct {
	size, socket, server int
	// process is set for trusted tenants, since a few of them can fill one.
	process int
}

func TestCallsInFlight(t *testing.T) {
	t.Parallel()
	b := startBridge(t, 1024*mib)
	t.Run("by number", func(t *testing.T) { b.fill(t, caps{size: 10, socket: 256, server: 1024}) })
	t.Run("by bytes", func(t *testing.T) { b.fill(t, caps{size: 1_000_000, socket: 8, server: 8}) })
}

func TestCallsInFlightOfTrustedTenantsAndAProcess(t *testing.T) {
	onlyIfHeavy(t)
	t.Run("by number", func(t *testing.T) {
		startBridge(t, 6144*mib).fill(t, caps{size: 10, socket: 256, server: 8192, process: 50_000})
	})
	t.Run("by bytes", func(t *testing.T) {
		startBridge(t, 6144*mib).fill(t, caps{size: 1_000_000, socket: 8, server: 67, process: 536})
	})
}

// A pod of 1 GiB must survive the caps that its limit gives.
func TestCallsInFlightUnderAMemoryLimit(t *testing.T) {
	onlyIfHeavy(t)
	for name, c := range map[string]caps{
		"by number": {size: 10, socket: 256, server: 2734, process: 10_937},
		"by bytes":  {size: 1_000_000, socket: 8, server: 29, process: 117},
	} {
		t.Run(name, func(t *testing.T) {
			b := startBridgeWith(t, setup{growth: 2048 * mib, memoryLimit: "896MiB"})
			b.fill(t, c)
			peak := b.memory.read(t, "VmHWM")
			if t.Logf("at most %d MiB were resident", peak/mib); peak > 1024*mib && !harness.Race() {
				t.Error("the pod would have been killed")
			}
		})
	}
}

// fill brings calls to each cap in turn. More must be refused at once, and every held call answered in the end.
func (b *bridge) fill(t *testing.T, c caps) {
	const busy = "Too many calls are running"
	upstream, held := startServer(t), map[*simulator.Agent]int{}
	upstream.dialsIn = c.process > 0 // over HTTP, each call would take a file descriptor
	frame := `{"jsonrpc":"2.0","id":"held","method":"tools/call","params":{"name":"hold","arguments":` + padded(c.size) + `}}`
	send := func(agent *simulator.Agent, calls int) {
		for socket := must(agent.Socket(harness.Context(t))); calls > 0; calls-- {
			_ = socket.Send(frame) // a failure shows as a missing reply
		}
	}
	refuse := func(agent *simulator.Agent, why string) {
		t.Helper()
		send(agent, c.socket)
		expectReplies(t, agent, c.socket, why)
	}
	tenant := func() *harness.User { return b.addTenant(t, c.process > 0) }

	var stranger *simulator.Agent // of a tenant that holds nothing
	left := 2 * c.server
	if c.process > 0 {
		left, stranger = c.process, b.addAgents(t, tenant(), upstream, 1)[0]
	}
	for total := 0; left > 0; {
		user := tenant()
		third := b.addAgents(t, user, upstream, 1)[0]
		for range 2 {
			calls := min(left, c.server)
			if left -= calls; calls == 0 {
				break
			}
			agents := b.addAgents(t, user, upstream, (calls+c.socket-1)/c.socket+1)
			for i, agent := range agents[1:] {
				held[agent] = min(c.socket, calls-i*c.socket)
				send(agent, held[agent])
				total += held[agent]
				upstream.waitForHeld(t, total)
			}
			if calls >= c.socket {
				refuse(agents[1], "This agent already has too many calls")
			}
			refuse(agents[0], busy)
		}
		refuse(third, busy)
	}
	if stranger != nil {
		refuse(stranger, busy)
	} else {
		expectServed(t, b.bystander)
	}

	upstream.release()
	for agent, calls := range held {
		expectReplies(t, agent, calls, "released")
	}
	b.expectUnharmed(t)
}

// addTenant adds a user with no quota.
func (b *bridge) addTenant(t *testing.T, trusted bool) *harness.User {
	user := b.AddUser(t, rand.Text()+"@example.com")
	must(v1.NewUserServiceClient(b.Operator).UpdateUser(t.Context(), &v1.UpdateUserRequest{
		User: &v1.User{Id: user.GetId(), Admin: trusted}, UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"admin", "quota"}},
	}))
	return user
}

// addAgents gives a user one more server with upstream's tools, and agents that see them.
// They have made no call, since one goes on counting against the caps for a moment after its reply.
func (b *bridge) addAgents(t *testing.T, user *harness.User, upstream *server, count int) []*simulator.Agent {
	agents, urls := make([]*simulator.Agent, count), make([]string, count)
	for i := range agents {
		agents[i] = b.xiaozhi.NewAgent(simulator.Cloud)
		urls[i] = agents[i].URL()
	}
	token := rand.Text()
	settings := harness.Object{"url": upstream.url + "?" + token} // or an import would find that it has this one
	if upstream.dialsIn {
		settings = harness.Object{"type": "dial-in", "token": token}
	}
	if err := importAll(t, user.Conn, string(must(json.Marshal(config(settings, urls))))); err != nil {
		t.Fatal(err)
	}
	if upstream.dialsIn {
		go upstream.serveSocket(must(dial(t, "ws"+strings.TrimPrefix(b.URL, "http")+"/dial-in/?token="+token)), usualList)
	}
	for _, agent := range agents {
		must(agent.WaitForTool(harness.Context(t), "hold"))
	}
	return agents
}

func (s *server) waitForHeld(t *testing.T, calls int) {
	t.Helper()
	harness.Eventually(t, func() error {
		if held := s.holding.Load(); held != int64(calls) {
			return fmt.Errorf("%d calls of %d have reached the server", held, calls)
		}
		return nil
	})
}

func expectReplies(t *testing.T, agent *simulator.Agent, count int, want string) {
	t.Helper()
	ctx := harness.Context(t)
	socket := must(agent.Socket(ctx))
	for range count {
		if got, err := socket.Next(ctx); !strings.Contains(got, want) {
			t.Fatalf("got %.300s, %v; want %q", got, err, want)
		}
	}
}
