package fault_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"queqiao/e2e/harness"
	"queqiao/pkg/backoff"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/xiaozhi/simulator"
)

var (
	mixedFor = flag.Duration("for", 20*time.Minute, "how long BenchmarkMixed goes on starting faults")
	seed     = flag.Uint64("seed", 1, "decides BenchmarkMixed's faults, their victims and their lengths")
)

// recovery is how soon after a round's last fault every endpoint must work.
const recovery = 15 * time.Second

var light = size{
	endpoints: 40, callsPerSecond: 20, confirmationsPerSecond: 2, editEvery: 500 * time.Millisecond, relayStall: 100 * time.Millisecond,
}

// A mix is a split cluster with two of most things.
type mix struct {
	*rig
	db                *database
	api               *harness.Role
	gateways, runners [2]*harness.Role
	// childAgent has the tools of a stdio child.
	childAgent *simulator.Agent
	old        *load // calls on the sockets of a frozen gateway
	tools      int
}

// A mixedFault begins when it is called, and returns what ends it. pick chooses among its possible victims.
type mixedFault struct {
	name string
	// longest is how long it may last.
	longest time.Duration
	begin   func(m *mix, pick int) (end func())
}

// mixedFaults has a list for each part of the cluster. A round takes at most one from each.
var mixedFaults = [][]mixedFault{
	{
		{"gateway killed", 10 * time.Second, func(m *mix, pick int) func() { return m.kill(&m.gateways[pick%2], "gateway") }},
		{"gateway frozen", 45 * time.Second, (*mix).freezeGateway},
		{"gateway replaced", time.Second, (*mix).replaceGateway},
	},
	{
		{"NATS node killed", 15 * time.Second, func(m *mix, pick int) func() {
			node := m.nats[pick%3]
			node.Kill()
			return func() { node.start(m) }
		}},
		{"NATS node silent", 30 * time.Second, func(m *mix, pick int) func() { return freeze(m, m.nats[pick%3].Process) }},
		{"NATS node killed and another restarted", 30 * time.Second, func(m *mix, pick int) func() {
			dead, restarted := m.nats[pick%3], m.nats[(pick+1)%3]
			dead.Kill()
			restarted.Kill()
			restarted.start(m)
			return func() { dead.start(m) }
		}},
	},
	{
		{"PostgreSQL frozen", 20 * time.Second, func(m *mix, _ int) func() {
			thaw := m.db.freeze()
			m.Cleanup(thaw)
			return thaw
		}},
		{"PostgreSQL restarted", 10 * time.Second, func(m *mix, _ int) func() { m.db.stop(); return m.db.start }},
		{"registry killed", 10 * time.Second, func(m *mix, _ int) func() { return m.kill(&m.registry, "registry") }},
	},
	{
		{"toolrunner killed", 10 * time.Second, func(m *mix, pick int) func() { return m.kill(&m.runners[pick%2], "toolrunner") }},
		{"stdio child deadlocked", time.Second, (*mix).deadlockChild},
		{"tools changed", time.Second, func(m *mix, _ int) func() {
			m.tools++
			m.tool.addTool(fmt.Sprint("new", m.tools))
			return func() {}
		}},
	},
	{
		{"imports at once", 5 * time.Second, (*mix).importAtOnce},
		{"idle connections", 15 * time.Second, (*mix).holdConnections},
	},
}

// BenchmarkMixed runs rounds of one to three faults at once, under a light load. After each round every
// endpoint must work again within 15 s, and at the end the ledger of every other fault must hold.
//
//	go test ./e2e/fault -run '^$' -bench Mixed -benchtime 1x -timeout 30m -v -for 20m -seed 1
func BenchmarkMixed(b *testing.B) {
	m := newMix(b)
	confirmations := m.startConfirming()
	random := rand.New(rand.NewPCG(*seed, 0))
	var rounds int
	var slowest, slowestChild time.Duration
	for start := time.Now(); time.Since(start) < *mixedFor; rounds++ {
		names := m.round(random)
		ended := time.Now()
		took := m.awaitEveryEndpoint().Sub(ended)
		b.Logf("round %d: %s; all worked %.1f s later", rounds+1, names, took.Seconds())
		if took > recovery {
			b.Errorf("after round %d, an endpoint did not work for %v", rounds+1, took)
		}
		m.awaitWhole()
		confirmations.awaitUnbroken(b, 2)
		slowest, slowestChild = max(slowest, took), max(slowestChild, m.awaitChild().Sub(ended))
	}
	confirmations.finish(b)
	m.old.finish(b)
	failed := m.finish()
	report(b, 0, "ns/op")
	report(b, float64(rounds), "rounds")
	report(b, float64(len(m.load.calls)), "calls")
	report(b, float64(len(failed)), "calls-failed")
	report(b, slowest.Seconds(), "s/slowest-recovery")
	report(b, slowestChild.Seconds(), "s/slowest-child")
}

func newMix(t testing.TB) *mix {
	db := newDatabase(t)
	m := &mix{db: db, rig: newRig(t, light, layout{natsNodes: 3, databaseURL: db.url})}
	m.api = m.Start(t, "api", "--public-url", "http://localhost")
	m.runners = [2]*harness.Role{m.runner, m.Start(t, "toolrunner")}
	m.gateways = [2]*harness.Role{m.Start(t, "gateway"), m.Start(t, "gateway")}
	m.old = m.load.apart()
	m.begin(m.gateways[:]...)

	// Only the operator may run a command, and an import gives its servers to its own endpoints alone.
	m.childAgent = m.xiaozhi.NewAgent(simulator.Cloud)
	m.importConfig(m.Operator, string(must(json.Marshal(harness.Object{
		"mcpEndpoint": m.childAgent.URL(),
		"mcpServers":  harness.Object{"child": harness.Object{"command": must(os.Executable()), "env": harness.Object{childVariable: "1"}, "timeout": "3s"}},
	}))))
	must(m.childAgent.WaitForTool(harness.Context(t), "deadlock"))
	return m
}

// round begins some faults together, ends each after its own time, and returns their names when all have ended.
func (m *mix) round(random *rand.Rand) string {
	var names []string
	var running sync.WaitGroup
	for _, part := range random.Perm(len(mixedFaults))[:1+random.IntN(3)] {
		fault := mixedFaults[part][random.IntN(len(mixedFaults[part]))]
		pick, length := random.IntN(6), time.Duration(random.Int64N(int64(fault.longest))).Round(100*time.Millisecond)
		names = append(names, fmt.Sprintf("%s (%v)", fault.name, length))
		running.Go(func() {
			end := fault.begin(m, pick)
			time.Sleep(length)
			end()
		})
	}
	running.Wait()
	return strings.Join(names, ", ")
}

// awaitEveryEndpoint returns when the last agent had a new call succeed. A call that hangs does not delay the next try.
func (m *mix) awaitEveryEndpoint() time.Time {
	var waiting sync.WaitGroup
	ctx := harness.Context(m)
	for i, agent := range m.agents {
		waiting.Go(func() {
			worked, done := context.WithCancel(ctx)
			defer done()
			for again := true; again; again = backoff.Sleep(worked, time.Second) {
				m.load.running.Go(func() {
					if m.load.call(m, agent, false).succeeded() {
						done()
					}
				})
			}
			if ctx.Err() != nil {
				m.Errorf("agent %d still cannot call: %+v", i, agent.Stats())
			}
		})
	}
	waiting.Wait()
	return time.Now()
}

// awaitWhole waits until every role is ready, so that one round's faults do not add to the next's.
func (m *mix) awaitWhole() {
	for _, role := range []*harness.Role{m.registry, m.api, m.gateways[0], m.gateways[1], m.runners[0], m.runners[1]} {
		role.WaitReady(m)
	}
}

// awaitChild returns when the child had answered several calls in a row, which may go to either toolrunner.
func (m *mix) awaitChild() time.Time {
	inARow := 0
	harness.Eventually(m, func() error {
		result, err := m.childAgent.Call(harness.Context(m), "echo", `{}`)
		if inARow++; err != nil || result.Text != "{}" {
			inARow = 0
		}
		if inARow < 10 {
			return fmt.Errorf("the stdio child still answers %q, %w", result.Text, err)
		}
		return nil
	})
	return time.Now()
}

func (m *mix) kill(role **harness.Role, name string) func() {
	(*role).Kill()
	return func() { *role = m.Start(m, name) }
}

// freezeGateway also sends a call on every socket, of which those of the frozen gateway wait for it.
func (m *mix) freezeGateway(pick int) func() {
	sockets := m.sockets()
	thaw := freeze(m, m.gateways[pick%2].Process)
	for _, socket := range sockets {
		m.old.running.Go(func() { m.old.callOnSocket(m, socket) })
	}
	return thaw
}

func (m *mix) replaceGateway(pick int) func() {
	old := m.gateways[pick%2]
	m.gateways[pick%2] = m.Start(m, "gateway")
	return func() {
		if err := old.Stop(m); err != nil {
			m.Errorf("a gateway stopped with %v", err)
		}
	}
}

func (m *mix) deadlockChild(int) func() {
	_, _ = m.childAgent.Call(harness.Context(m), "deadlock", `{}`) // it gets no answer
	return func() {}
}

// importAtOnce has one tenant keep more imports under way than the registry has connections to PostgreSQL.
func (m *mix) importAtOnce(int) func() {
	var stopped atomic.Bool
	var importing sync.WaitGroup
	request := &v1.ImportConfigRequest{DryRun: true, Source: &v1.ImportConfigRequest_Text{Text: m.tool.config(m.agents)}}
	for range 24 {
		importing.Go(func() {
			for ; !stopped.Load(); time.Sleep(time.Second) {
				_, _ = v1.NewConfigServiceClient(m.Operator).ImportConfig(m.Context(), request) // it may well be turned away
			}
		})
	}
	return func() {
		stopped.Store(true)
		m.load.running.Go(importing.Wait) // with PostgreSQL frozen, they end when that does
	}
}

// holdConnections opens connections to the api and the registry, and says nothing on them.
func (m *mix) holdConnections(int) func() {
	var held []net.Conn
	for range 100 {
		for _, address := range []string{strings.TrimPrefix(m.api.URL, "http://"), m.GRPCAddress} {
			if conn, err := net.Dial("tcp", address); err == nil { // the registry may be down
				held = append(held, conn)
			}
		}
	}
	return func() {
		for _, conn := range held {
			conn.Close()
		}
	}
}
