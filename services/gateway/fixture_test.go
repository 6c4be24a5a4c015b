package gateway

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"

	"queqiao/internal/natstest"
	"queqiao/pkg/bus"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/rpc"
	"queqiao/pkg/xiaozhi/simulator"
)

type change = clusterv1.WatchRoutesResponse

// A world surrounds gateways with real NATS, a simulated Xiaozhi, a runner, and a scripted feed of routes.
type world struct {
	*testing.T
	clusterv1.UnimplementedRouteServiceServer
	ctx      context.Context
	nats     *natstest.Server
	xiaozhi  *simulator.Server
	registry *grpc.ClientConn
	timing   timing
	gateways int
	// natsOptions are those of connections that are opened from now on.
	natsOptions []nats.Option
	// held receives the context and the release of each call to the tool "hold".
	held chan heldCall

	mu       sync.Mutex
	history  []*change
	epoch    int // raised to end every watch
	statuses map[string]*clusterv1.EndpointEvent
}

type heldCall struct {
	ctx     context.Context
	release chan struct{}
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	w := &world{
		T: t, ctx: ctx, nats: natstest.NewServer(t), timing: defaultTiming,
		held: make(chan heldCall, 16), statuses: map[string]*clusterv1.EndpointEvent{},
	}
	w.xiaozhi = must(simulator.Start(simulator.Config{InitializeTimeout: time.Minute, CloseTimeout: time.Second}))
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	server := grpc.NewServer()
	clusterv1.RegisterRouteServiceServer(server, w)
	w.registry = must(rpc.Dial(listener.Addr().String(), nil, ""))
	w.history = []*change{{Catalogs: []*clusterv1.Catalog{catalog("s", 1, "echo", "hold")}}}

	b := w.newBus()
	var running sync.WaitGroup
	running.Go(func() { _ = server.Serve(listener) })
	running.Go(func() { _ = b.Work(ctx, bus.Worker{Pool: "default", Handle: w.runTool}) })
	running.Go(func() { _ = b.ConsumeEndpointEvents(ctx, w.storeEvents) })
	t.Cleanup(func() {
		cancel()
		w.registry.Close()
		server.Stop()
		w.xiaozhi.Close()
		running.Wait()
	})
	return w
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (w *world) newBus() *bus.Bus {
	return must(bus.New(bus.Config{Conn: w.nats.Connect(w, w.natsOptions...)}))
}

// startGateway returns the gateway, and a function that stops it and waits for its drain.
func (w *world) startGateway() (*Service, func()) {
	s := must(New(Config{Log: slog.New(slog.DiscardHandler), Bus: w.newBus(), Registry: w.registry, FreshNATS: w.gateways == 0}))
	s.fleet.timing = w.timing
	w.gateways++
	ctx, cancel := context.WithCancel(w.ctx)
	done := make(chan error)
	go func() { done <- s.Run(ctx) }()
	stop := sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			w.Error(err)
		}
	})
	w.Cleanup(stop)
	w.await("the gateway is ready", func() bool { return s.Ready() == nil })
	return s, stop
}

func (w *world) runTool(ctx context.Context, call bus.Call) bus.Reply {
	if gjson.GetBytes(call.Params, "name").Str == "hold" {
		held := heldCall{ctx: ctx, release: make(chan struct{})}
		w.held <- held
		select {
		case <-held.release:
		case <-ctx.Done():
		case <-w.ctx.Done():
		}
	}
	return bus.Reply{Result: fmt.Appendf(nil, `{"content":[{"type":"text","text":"for %s"}]}`, call.EndpointID)}
}

func (w *world) storeEvents(_ context.Context, batch *clusterv1.EndpointEvents) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, event := range batch.GetEvents() {
		if event.GetUnixNanos() >= w.statuses[event.GetEndpointId()].GetUnixNanos() {
			w.statuses[event.GetEndpointId()] = event
		}
	}
	return nil
}

func (w *world) WatchRoutes(_ *clusterv1.WatchRoutesRequest, stream clusterv1.RouteService_WatchRoutesServer) error {
	w.mu.Lock()
	epoch, unsent := w.epoch, append([]*change{}, w.history...)
	w.mu.Unlock()
	sent := len(unsent)
	unsent = append(unsent, &change{SnapshotDone: true})
	for ended := false; !ended; time.Sleep(2 * time.Millisecond) {
		for _, next := range unsent {
			if err := stream.Send(next); err != nil {
				return err
			}
		}
		w.mu.Lock()
		if ended = w.epoch != epoch || stream.Context().Err() != nil; !ended {
			unsent, sent = w.history[sent:], len(w.history)
		}
		w.mu.Unlock()
	}
	return nil
}

func (w *world) send(next *change) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.history = append(w.history, next)
}

func (w *world) put(routes ...*clusterv1.Route) { w.send(&change{Routes: routes}) }

func catalog(id string, revision int64, tools ...string) *clusterv1.Catalog {
	c := &clusterv1.Catalog{ServerId: id, ServerName: id, Pool: "default", Timeout: durationpb.New(time.Hour), Discovered: true, Revision: revision}
	for _, name := range tools {
		c.Tools = append(c.Tools, &v1.Tool{Name: name, Description: "A tool.", InputSchema: `{"type":"object"}`})
	}
	return c
}

// route binds the server "s" and any others named.
func route(id, url string, servers ...string) *clusterv1.Route {
	r := &clusterv1.Route{
		EndpointId: id, TenantId: "tenant", Url: url, Trusted: true,
		Options: &v1.EndpointOptions{Deadline: durationpb.New(2 * time.Minute), DisableTickets: true},
	}
	for _, server := range append([]string{"s"}, servers...) {
		r.Bindings = append(r.Bindings, &v1.Binding{Id: id + server, ServerId: server, AllTools: true})
	}
	return r
}

// connect adds an endpoint with the given id, and waits until it is reported as connected.
func (w *world) connect(id string, profile v1.Profile) (*simulator.Agent, *simulator.Socket) {
	w.Helper()
	agent := w.xiaozhi.NewAgent(profile)
	w.put(route(id, agent.URL()))
	w.awaitState(id, connected, "")
	return agent, must(agent.Socket(w.ctx))
}

// hold starts a call that runs until released. The result gives its text, or its error.
func (w *world) hold(socket *simulator.Socket) (heldCall, <-chan string) {
	w.Helper()
	answer := make(chan string, 1)
	go func() {
		result, err := socket.Call(w.ctx, "hold", `{}`)
		if err != nil {
			result.Text = err.Error()
		}
		answer <- result.Text
	}()
	select {
	case held := <-w.held:
		return held, answer
	case early := <-answer:
		w.Fatalf("the call ended at once: %s", early)
		return heldCall{}, nil
	}
}

func (w *world) expectEcho(agent *simulator.Agent, id string) {
	w.Helper()
	if result, err := agent.Call(w.ctx, "echo", `{}`); err != nil || result.Text != "for "+id {
		w.Fatalf("a call for %s gave %q, %v", id, result.Text, err)
	}
}

func (w *world) expectSockets(agent *simulator.Agent, want int) {
	w.Helper()
	if got := agent.Stats(); got.Sockets != want || got.Overlaps > 0 || got.Strays > 0 {
		w.Errorf("got %+v, want %d sockets, one after another", got, want)
	}
}

func (w *world) await(what string, reached func() bool) {
	w.Helper()
	for !reached() {
		if time.Sleep(5 * time.Millisecond); w.ctx.Err() != nil {
			w.Fatalf("gave up waiting until %s", what)
		}
	}
}

const (
	connecting   = v1.EndpointState_ENDPOINT_STATE_CONNECTING
	connected    = v1.EndpointState_ENDPOINT_STATE_CONNECTED
	retrying     = v1.EndpointState_ENDPOINT_STATE_RETRYING
	tokenRefused = v1.EndpointState_ENDPOINT_STATE_TOKEN_REFUSED
	evicted      = v1.EndpointState_ENDPOINT_STATE_EVICTED
	disabled     = v1.EndpointState_ENDPOINT_STATE_DISABLED
)

func (w *world) status(id string) *v1.EndpointStatus {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.statuses[id].GetStatus()
}

func (w *world) awaitState(id string, state v1.EndpointState, causeCode string) (status *v1.EndpointStatus) {
	w.Helper()
	w.await(fmt.Sprintf("%s is %v (%s)", id, state, causeCode), func() bool {
		status = w.status(id)
		return status.GetState() == state && status.GetCause().GetCode() == causeCode
	})
	return status
}
