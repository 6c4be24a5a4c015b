package fault_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"queqiao/e2e/harness"
	"queqiao/internal/pgtest"
	"queqiao/pkg/backoff"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/xiaozhi/simulator"
)

// relayEvery makes one agent in so many a relay's. The rest are the cloud's.
const relayEvery = 8

// A rig is a cluster with agents, which a fault then breaks.
type rig struct {
	testing.TB
	*harness.Cluster
	size    size
	nats    []*natsNode
	xiaozhi *simulator.Server
	agents  []*simulator.Agent
	tool    *tool

	registry, runner *harness.Role
	load             *load
	// before is each agent's socket when the load began, and baseline its counts.
	before   []*simulator.Socket
	baseline simulator.Stats
	// stopEditing returns the ids of the endpoints whose creation was acknowledged.
	stopEditing func() []string
}

type layout struct {
	natsNodes   int    // default 1
	databaseURL string // default a fresh database
}

// newRig starts NATS, a registry and a toolrunner. Gateways are the fault's to start.
func newRig(t testing.TB, s size, l layout) *rig {
	r := &rig{TB: t, size: s, tool: newTool(t)}
	r.load = &load{tool: r.tool}
	r.xiaozhi = must(simulator.Start(simulator.Config{InitializeTimeout: harness.Patience, CloseTimeout: s.relayStall}))
	t.Cleanup(r.xiaozhi.Close)
	for i := range s.endpoints {
		profile := simulator.Cloud
		if i%relayEvery == 0 {
			profile = simulator.Relay
		}
		r.agents = append(r.agents, r.xiaozhi.NewAgent(profile))
	}
	if l.databaseURL == "" {
		l.databaseURL = pgtest.NewDB(t)
	}
	r.nats = startNATS(t, max(l.natsNodes, 1), "1GB")
	r.Cluster = harness.NewCluster(t, natsURL("admin", r.nats...), l.databaseURL, "--stream-replicas", fmt.Sprint(len(r.nats)),
		"--allow-range", "127.0.0.1/32", "--log-level", "warn")
	r.runner, r.registry = r.Start(t, "toolrunner"), r.Start(t, "registry")
	return r
}

// Start is the cluster's, with each role as its own NATS user.
func (r *rig) Start(t testing.TB, role string, args ...string) *harness.Role {
	return r.Cluster.Start(t, role, append([]string{"--nats-url", natsURL(role, r.nats...)}, args...)...)
}

// begin waits until the gateways share the agents, and starts the calls and the edits.
func (r *rig) begin(gateways ...*harness.Role) {
	r.Helper()
	r.registry.WaitReady(r)
	r.importConfig(r.Operator, r.tool.config(r.agents))
	r.awaitTool(r.agents)
	r.awaitSpread(len(gateways))
	r.awaitTool(r.agents)
	r.before, r.baseline = r.sockets(), r.stats()
	r.load.start(r, r.agents, r.size.callsPerSecond)
	r.startEditing()
	r.load.awaitSuccesses(r, 20)
}

func (r *rig) importConfig(conn grpc.ClientConnInterface, config string) {
	must(v1.NewConfigServiceClient(conn).ImportConfig(harness.Context(r), &v1.ImportConfigRequest{Source: &v1.ImportConfigRequest_Text{Text: config}}))
}

func (r *rig) forEach(agents []*simulator.Agent, do func(ctx context.Context, i int, agent *simulator.Agent) error) {
	r.Helper()
	g, ctx := errgroup.WithContext(harness.Context(r))
	g.SetLimit(32)
	for i, agent := range agents {
		g.Go(func() error { return do(ctx, i, agent) })
	}
	if err := g.Wait(); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) awaitTool(agents []*simulator.Agent) {
	r.Helper()
	r.forEach(agents, func(ctx context.Context, _ int, agent *simulator.Agent) error {
		_, err := agent.WaitForTool(ctx, "count")
		return err
	})
}

func (r *rig) sockets() []*simulator.Socket {
	sockets := make([]*simulator.Socket, len(r.agents))
	r.forEach(r.agents, func(ctx context.Context, i int, agent *simulator.Agent) (err error) {
		sockets[i], err = agent.Socket(ctx)
		return err
	})
	return sockets
}

// awaitSpread waits until that many gateways each hold a fair share of the sockets, and no more are moving.
func (r *rig) awaitSpread(gateways int) {
	r.Helper()
	var last string
	harness.Eventually(r, func() error {
		var err error
		shards, sockets := harness.GatewayShares(r, r.Operator)
		if now := fmt.Sprint(shards, r.stats()); now != last || len(shards) > 0 && slices.Min(shards) < slices.Max(shards)*2/3 {
			last, err = now, errors.New("shards are moving")
		}
		return errors.Join(err, expect(len(shards), gateways, "gateways run"), expect(sockets, len(r.agents), "sockets are open"))
	})
}

func (r *rig) stats() (total simulator.Stats) {
	for _, agent := range r.agents {
		total.Add(agent.Stats())
	}
	return total
}

// startEditing creates an endpoint now and then, through whatever fault comes.
func (r *rig) startEditing() {
	ctx, cancel := context.WithCancel(r.Context())
	var acknowledged []string
	var editing sync.WaitGroup
	editing.Go(func() {
		for i := 0; backoff.Sleep(ctx, r.size.editEvery); i++ {
			request := &v1.CreateEndpointRequest{Endpoint: &v1.Endpoint{Name: fmt.Sprint("edit ", i)}}
			if created, err := v1.NewEndpointServiceClient(r.Operator).CreateEndpoint(ctx, request); err == nil {
				acknowledged = append(acknowledged, created.GetId())
			}
		}
	})
	r.stopEditing = func() []string {
		cancel()
		editing.Wait()
		return acknowledged
	}
}

// finish waits until all works again, checks what must hold after any fault, and returns the calls that failed.
func (r *rig) finish() []call {
	r.Helper()
	r.load.awaitSuccesses(r, 20)
	r.forEach(r.agents, func(ctx context.Context, _ int, agent *simulator.Agent) error {
		for c := r.load.call(r, agent, false); !c.succeeded(); c = r.load.call(r, agent, false) {
			if !backoff.Sleep(ctx, 100*time.Millisecond) {
				return fmt.Errorf("an agent still cannot call: %v", c)
			}
		}
		return nil
	})
	failed := r.load.finish(r)
	if strays := r.stats().Strays; strays > 0 {
		r.Errorf("%d replies were repeated, or reached the wrong socket", strays)
	}
	endpoints := v1.NewEndpointServiceClient(r.Operator)
	harness.Eventually(r, func() error {
		state, err := endpoints.ListEndpoints(harness.Context(r), &v1.ListEndpointsRequest{PageSize: 1, States: []v1.EndpointState{
			v1.EndpointState_ENDPOINT_STATE_CONNECTING, v1.EndpointState_ENDPOINT_STATE_RETRYING, v1.EndpointState_ENDPOINT_STATE_EVICTED,
		}})
		if len(state.GetEndpoints()) > 0 {
			return fmt.Errorf("a working endpoint shows as %v", state.GetEndpoints()[0].GetStatus())
		}
		return err
	})
	acknowledged := r.stopEditing()
	if len(acknowledged) == 0 {
		r.Error("no edit was acknowledged")
	}
	for _, id := range acknowledged {
		if _, err := endpoints.GetEndpoint(harness.Context(r), &v1.GetEndpointRequest{Id: id}); err != nil {
			r.Errorf("an acknowledged endpoint is lost: %v", err)
		}
	}
	return failed
}

func (r *rig) expectNoSocketDropped() {
	r.Helper()
	if redials := r.stats().Sockets - r.baseline.Sockets; redials > 0 {
		r.Errorf("%d sockets dropped", redials)
	}
}

// expectEditsFlow shows that a new endpoint and a new server still get through to an agent.
func (r *rig) expectEditsFlow() {
	r.Helper()
	r.registry.WaitReady(r)
	harness.Eventually(r, func() error {
		_, err := v1.NewEndpointServiceClient(r.Operator).ListEndpoints(harness.Context(r), &v1.ListEndpointsRequest{PageSize: 1})
		return err
	})
	r.addAgents(r.addUser("newcomer@example.com"), 1, nil, nil)
}

// addAgents gives a user new agents with a tool of their own, and returns a load that has not started.
func (r *rig) addAgents(user *harness.User, count int, endpoint, server harness.Object) ([]*simulator.Agent, *load) {
	r.Helper()
	l, agents, endpoints := &load{tool: newTool(r), confirm: server["confirm"] == true}, []*simulator.Agent{}, harness.Object{}
	for i := range count {
		agents = append(agents, r.xiaozhi.NewAgent(simulator.Cloud))
		endpoints[fmt.Sprint("agent", i)] = withURL(endpoint, agents[i].URL())
	}
	config := harness.Object{"endpoints": endpoints, "mcpServers": harness.Object{"counter": withURL(server, l.tool.url)}}
	r.importConfig(user.Conn, string(must(json.Marshal(config))))
	r.awaitTool(agents)
	return agents, l
}

func withURL(settings harness.Object, url string) harness.Object {
	all := harness.Object{"url": url}
	maps.Copy(all, settings)
	return all
}

func (r *rig) addUser(email string) *harness.User {
	instance := harness.Instance{GRPCAddress: r.GRPCAddress, Operator: r.Operator}
	return instance.AddUser(r, email)
}
