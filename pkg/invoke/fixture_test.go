package invoke

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"queqiao/internal/natstest"
	"queqiao/pkg/bus"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/invoke/result"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/ticket"
	"queqiao/pkg/toolset"
)

// longText repeats nowhere, so a part that is lost, doubled or misplaced shows.
var longText = func() string {
	var text strings.Builder
	for i := 0; text.Len() < 200_000; i++ {
		fmt.Fprintf(&text, "第%d行：鹊桥\"相会\"\t😀\n", i)
	}
	return text.String()
}()

// A fixture is a real bus with one runner, whose tools are:
// echo and erase (which return their params), long, fail, and slow (which returns longText once released).
type fixture struct {
	nats    *natstest.Server
	catalog *clusterv1.Catalog
	runs    atomic.Int32
	// stopRunner returns once the runner has stored and recorded all that it will.
	stopRunner func()
	// started and stopped get a value when slow begins, and when it is cancelled.
	started, stopped, release chan struct{}
}

func newFixture(t testing.TB) *fixture {
	f := &fixture{
		nats:    natstest.NewServer(t),
		started: make(chan struct{}, 8), stopped: make(chan struct{}, 8), release: make(chan struct{}),
		catalog: &clusterv1.Catalog{ServerId: "server", Pool: bus.DefaultPool, Timeout: durationpb.New(time.Minute), Tools: []*v1.Tool{
			{Name: "echo", Description: "Repeats words.", InputSchema: `{"properties":{"n":{"type":"integer","maximum":1e20},"user":{}}}`},
			{Name: "erase", InputSchema: `{"properties":{"n":{"type":"integer"}}}`, Annotations: `{"destructiveHint":true}`},
			{Name: "long"}, {Name: "fail"}, {Name: "slow"},
		}},
	}
	b := f.bus(t)
	worker := bus.Worker{Pool: bus.DefaultPool, Handle: f.handle, Park: ticket.NewStore(b, slog.New(slog.DiscardHandler)).Park}
	f.stopRunner = background(t, func(ctx context.Context) error { return b.Work(ctx, worker) })
	return f
}

func (f *fixture) handle(ctx context.Context, call bus.Call) bus.Reply {
	f.runs.Add(1)
	switch string(jsonwalk.Get(call.Params, "name")) {
	case `"slow"`:
		f.started <- struct{}{}
		select {
		case <-f.release:
		case <-ctx.Done():
			f.stopped <- struct{}{}
			return bus.Reply{Cause: bus.TimedOut.New().Cause, MayHaveRun: true}
		}
		fallthrough
	case `"long"`:
		return bus.Reply{Result: result.Encode(longText, false)}
	case `"fail"`:
		return bus.Reply{Result: result.Encode("no such lamp", true)}
	}
	return bus.Reply{Result: result.Encode(string(call.Params), false)}
}

func (f *fixture) bus(t testing.TB) *bus.Bus {
	b, err := bus.New(bus.Config{Conn: f.nats.Connect(t)})
	if err != nil {
		t.Fatal(err)
	}
	return b
}

// history returns the call records, as the registry gets them.
func (f *fixture) history(t testing.TB) <-chan *clusterv1.CallRecord {
	records, registry := make(chan *clusterv1.CallRecord, 16), f.bus(t)
	background(t, func(ctx context.Context) error {
		return registry.ConsumeCallRecords(ctx, func(_ context.Context, batches ...*clusterv1.CallRecords) error {
			for _, batch := range batches {
				for _, record := range batch.GetRecords() {
					records <- record
				}
			}
			return nil
		})
	})
	return records
}

// background runs a loop until the test ends, or until stop is called.
func background(t testing.TB, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(stop)
	return stop
}

// An agent is a cloud endpoint on a gateway of its own. Tests may edit its route.
type agent struct {
	t       testing.TB
	invoker *Invoker
	stop    func()
	route   *clusterv1.Route
	catalog *clusterv1.Catalog
}

// agent returns once a call has crossed the bus, which f.runs does not count.
func (f *fixture) agent(t testing.TB, endpointID string) *agent {
	invoker, err := New(Config{Bus: f.bus(t)})
	if err != nil {
		t.Fatal(err)
	}
	a := &agent{t: t, invoker: invoker, stop: background(t, invoker.Run), catalog: f.catalog, route: &clusterv1.Route{
		TenantId: "tenant", EndpointId: endpointID, Profile: v1.Profile_PROFILE_CLOUD, Options: &v1.EndpointOptions{},
		Bindings: []*v1.Binding{{ServerId: "server", AllTools: true}},
	}}
	warmUp := bus.Call{Pool: bus.DefaultPool, TenantID: "tenant", ServerID: "server", Params: []byte("{}"), Deadline: time.Now().Add(time.Minute)}
	eventually(t, func() bool { return invoker.caller.Call(t.Context(), warmUp).Cause == nil })
	f.runs.Add(-1)
	return a
}

func eventually(t testing.TB, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out")
		}
	}
}

func (a *agent) set() *toolset.Set {
	return toolset.Build(a.route, func(string) *clusterv1.Catalog { return a.catalog })
}

type answer struct {
	text   string
	failed bool
}

func (a *agent) call(tool, arguments string) answer {
	a.t.Helper()
	return a.send(a.t.Context(), `{"name":"`+tool+`","arguments":`+arguments+`}`)
}

func (a *agent) send(ctx context.Context, params string) answer {
	a.t.Helper()
	return a.read(a.invoker.Answer(ctx, a.route, a.set(), []byte("7"), []byte(params), nil))
}

func (a *agent) read(frame []byte) answer {
	a.t.Helper()
	var reply struct {
		Result struct {
			Content []struct{ Text string }
			IsError bool
		}
	}
	if err := json.Unmarshal(frame, &reply); err != nil || len(frame) > resultLimit(a.route) {
		a.t.Errorf("bad frame of %d bytes, %v: %.100s", len(frame), err, frame)
		return answer{}
	}
	return answer{reply.Result.Content[0].Text, reply.Result.IsError}
}

var lastValue = regexp.MustCompile(`(?:ticket|queqiao_confirm)=(\w+)$`)

// value returns the ticket or code that ends an answer.
func (a *agent) value(of answer) string {
	a.t.Helper()
	match := lastValue.FindStringSubmatch(of.text)
	if match == nil || of.failed {
		a.t.Fatalf("no ticket or code in %.300q", of.text)
	}
	return match[1]
}

func (a *agent) collect(ticket string) answer {
	a.t.Helper()
	return a.call(toolset.ResultTool, `{"ticket":"`+ticket+`"}`)
}

// gather follows tickets from an answer to the end of its text.
func (a *agent) gather(next answer) string {
	a.t.Helper()
	var text strings.Builder
	for {
		part, _, more := strings.Cut(next.text, moreFollows)
		if !strings.HasPrefix(part, stillRunning) {
			if text.WriteString(part); !more {
				return text.String()
			}
		}
		next = a.collect(a.value(next))
	}
}

func (a answer) want(t testing.TB, failed bool, part string) {
	t.Helper()
	if a.failed != failed || !strings.Contains(a.text, part) {
		t.Errorf("got %.300q (failed: %v), want %q (failed: %v)", a.text, a.failed, part, failed)
	}
}
