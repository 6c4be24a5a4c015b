package fleet_test

import (
	"fmt"
	"net/rpc"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"queqiao/e2e/harness"
	"queqiao/internal/pgtest"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/xiaozhi/simulator"
)

const ownerEmail = "owner@example.com"

// A fleet is a cluster, the simulators that it dials and the server that it calls.
type fleet struct {
	testing.TB
	size
	cluster    *harness.Cluster
	began      time.Time
	server     *toolServer
	simulators []*rpc.Client
	roles      map[string][]*role
	// others are the running processes that are no role, by what they are.
	others map[string][]*harness.Process

	serverID, groupID string
	startCalls        func()
	// stats are the agents' counts at the last awaitTool.
	stats simulator.Stats
	// aborted is set when the machine has run short of memory.
	aborted atomic.Bool
}

type role struct {
	*harness.Role
	debugAddress string
}

// newFleet stores the fleet's configuration, and leaves no role running.
func newFleet(t testing.TB, s size) *fleet {
	harness.Binary(t)
	f := &fleet{
		TB: t, size: s, began: time.Now(), server: &toolServer{runs: map[string]int{}},
		roles: map[string][]*role{}, others: map[string][]*harness.Process{},
	}
	f.guardMemory()
	natsAddress := f.startOther("nats", t.TempDir())
	f.cluster = harness.NewCluster(t, "nats://queqiao:"+natsPassword+"@"+natsAddress, pgtest.NewDB(t), "--log-level", "warn")
	f.startCalls = sync.OnceFunc(func() { ask[bool](f, "StartCalls", s.callsPerSecond/float64(s.simulators)) })
	f.start("toolrunner")
	f.start("registry").WaitReady(t)
	instance := harness.Instance{GRPCAddress: f.cluster.GRPCAddress, Operator: f.cluster.Operator}
	instance.AddOwner(f, ownerEmail)
	f.createGroup()
	f.createEndpoints()
	f.stopOldest("toolrunner")
	f.stopOldest("registry")
	return f
}

func (f *fleet) createGroup() {
	server := &v1.Server{Name: "toys", Url: harness.ServeHTTP(f, f.server)}
	must(v1.NewServerServiceClient(f.cluster.Operator).CreateServer(harness.Context(f), &v1.CreateServerRequest{Server: server}))
	f.serverID = harness.WaitForServer(f, f.cluster.Operator, "toys", "").GetId()
	group := &v1.Group{Name: "toys", Bindings: f.bindingsWithout(newTool)}
	f.groupID = must(v1.NewGroupServiceClient(f.cluster.Operator).CreateGroup(harness.Context(f), &v1.CreateGroupRequest{Group: group})).GetId()
}

func (f *fleet) bindingsWithout(excluded ...string) map[string]*v1.Binding {
	pinned := &v1.ToolShape{Pinned: map[string]string{"child": `"${endpoint.vars.child}"`}}
	return map[string]*v1.Binding{f.serverID: {AllTools: true, ExcludedTools: excluded, Shapes: map[string]*v1.ToolShape{calledTool: pinned}}}
}

// createEndpoints starts the simulators, and imports each one's agents.
func (f *fleet) createEndpoints() {
	var importing time.Duration
	for i := range f.size.simulators {
		client := must(rpc.Dial("tcp", f.startOther("simulator")))
		f.Cleanup(func() { _ = client.Close() })
		f.simulators = append(f.simulators, client)
		first := i * f.endpoints / f.size.simulators
		var urls []string
		if err := client.Call("Agents.Create", Share{first, (i+1)*f.endpoints/f.size.simulators - first}, &urls); err != nil {
			f.Fatal(err)
		}
		config := &v1.Config{}
		for j, url := range urls {
			config.Endpoints = append(config.Endpoints, &v1.Endpoint{
				Name: fmt.Sprint("toy-", first+j), Url: url, Groups: []string{"toys"}, Vars: map[string]string{"child": childOf(first + j)},
			})
		}
		start := time.Now()
		must(v1.NewConfigServiceClient(f.cluster.Operator).ImportConfig(harness.Context(f), &v1.ImportConfigRequest{Source: &v1.ImportConfigRequest_Config{Config: config}}))
		importing += time.Since(start)
	}
	f.report("imported %d endpoints in %.1f s", f.endpoints, importing.Seconds())
}

func (f *fleet) startOther(part string, args ...string) (address string) {
	process, address := startPart(f, part, args...)
	f.others[part] = append(f.others[part], process)
	return address
}

func (f *fleet) start(name string) *role {
	address := harness.FreeAddress(f)
	r := &role{Role: f.cluster.Start(f, name, "--metrics-listen", address), debugAddress: address}
	f.Cleanup(r.Kill) // a drain would hand every socket on, again and again
	f.roles[name] = append(f.roles[name], r)
	return r
}

func (f *fleet) takeOldest(name string) *role {
	oldest := f.roles[name][0]
	f.roles[name] = f.roles[name][1:]
	return oldest
}

func (f *fleet) stopOldest(name string) {
	if err := f.takeOldest(name).Stop(f); err != nil {
		f.Errorf("a %s stopped with %v", name, err)
	}
}

// report prints at once, so that a run which is cut short has still said what it measured.
func (f *fleet) report(format string, args ...any) {
	line := fmt.Sprintf("%4.0f s  ", time.Since(f.began).Seconds()) + fmt.Sprintf(format, args...)
	if _, isBenchmark := f.TB.(*testing.B); isBenchmark {
		fmt.Println(line)
	} else {
		f.Log(line)
	}
}

// fail lets the run go on, to measure the rest.
func (f *fleet) fail(format string, args ...any) {
	f.report("FAILED: "+format, args...)
	f.Fail()
}

// ask calls a method of Agents on every simulator at once.
func ask[Reply any](f *fleet, method string, argument any) []Reply {
	f.Helper()
	replies := make([]Reply, len(f.simulators))
	var asking errgroup.Group
	for i, client := range f.simulators {
		asking.Go(func() error { return client.Call("Agents."+method, argument, &replies[i]) })
	}
	if err := asking.Wait(); err != nil {
		f.Fatalf("%s: %v", method, err)
	}
	return replies
}

// awaitTool waits until every agent lists a tool, and returns how many sockets have opened since the last such wait.
func (f *fleet) awaitTool(tool string) (dialled int) {
	f.Helper()
	var total simulator.Stats
	lacking := 0
	for _, awaited := range ask[Awaited](f, "Await", Wait{tool, *patienceFlag}) {
		total.Add(awaited.Stats)
		lacking += awaited.Lacking
	}
	if lacking > 0 {
		f.Fatalf("after %v, %d agents do not list %s", *patienceFlag, lacking, tool)
	}
	if total.Overlaps > f.stats.Overlaps || total.Strays > f.stats.Strays {
		f.fail("sockets overlapped, or replies went astray: %+v", total)
	}
	dialled, f.stats = total.Sockets-f.stats.Sockets, total
	return dialled
}

// await is harness.Eventually for checks that are too costly to make ten times a second on a large fleet.
func (f *fleet) await(check func() error) {
	f.Helper()
	deadline := time.Now().Add(*patienceFlag)
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) || f.aborted.Load() {
			f.Fatalf("gave up waiting: %v", err)
		}
		time.Sleep(pause)
	}
}

// awaitSettled waits until the gateways hold every socket, no more are moving, and the registry shows them all as connected.
func (f *fleet) awaitSettled() {
	f.Helper()
	var last []int32
	f.await(func() error {
		shares, sockets := harness.GatewayShares(f, f.cluster.Operator)
		shares = slices.DeleteFunc(shares, func(shards int32) bool { return shards == 0 })
		still := slices.Equal(shares, last)
		if last = shares; !still || len(shares) != len(f.roles["gateway"]) || sockets != f.endpoints {
			return fmt.Errorf("the gateways have the shards %v, and %d sockets", shares, sockets)
		}
		overview, err := v1.NewStateServiceClient(f.cluster.Operator).GetOverview(harness.Context(f), &v1.GetOverviewRequest{})
		if err == nil && int(overview.GetConnectedCount()) != f.endpoints {
			return fmt.Errorf("%d endpoints show as connected", overview.GetConnectedCount())
		}
		return err
	})
}

// tally reports the calls since the last tally, checks what must always hold, and returns their number.
// A call may fail only if excused says so.
func (f *fleet) tally(step string, excused func(Failure) bool) (calls int) {
	f.Helper()
	var all Tally
	for _, tally := range ask[Tally](f, "Tally", true) {
		all.Latencies, all.Failures = append(all.Latencies, tally.Latencies...), append(all.Failures, tally.Failures...)
	}
	slices.Sort(all.Latencies)
	percentile := func(p int) float64 {
		if len(all.Latencies) == 0 {
			return 0
		}
		return all.Latencies[(len(all.Latencies)-1)*p/100].Seconds() * 1000
	}
	answers := map[string]int{}
	var unexcused []Failure
	for _, failure := range all.Failures {
		kind, _, _ := strings.Cut(failure.Answer, " (so far ") // the simulator's counts follow
		answers[fmt.Sprintf("%.70s", kind)]++
		if strings.HasPrefix(failure.Answer, answerPrefix) || !excused(failure) {
			unexcused = append(unexcused, failure)
		}
	}
	f.report("%s: %d right replies, p50 %.1f ms, p99 %.1f ms, longest %.0f ms; %d failed",
		step, len(all.Latencies), percentile(50), percentile(99), percentile(100), len(all.Failures))
	for answer, count := range answers {
		f.report("%s: %d got %q", step, count, answer)
	}
	if len(unexcused) > 0 {
		f.fail("%s: %d calls failed or got a wrong reply, the first being %+v", step, len(unexcused), unexcused[0])
	}
	if repeats := f.server.repeated(); repeats > 0 {
		f.fail("%s: %d calls ran twice", step, repeats)
	}
	return len(all.Latencies) + len(all.Failures)
}

func never(Failure) bool { return false }

// crossedAClose reports whether a request was on its way when its socket closed, and so did not run.
func (f *fleet) crossedAClose(failure Failure) bool {
	return failure.Closing && !f.server.ran(failure.Call)
}
