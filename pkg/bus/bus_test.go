package bus

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"queqiao/internal/natstest"
	"queqiao/pkg/cause"
)

const patience = time.Minute

func newBus(t testing.TB, server *natstest.Server) *Bus {
	t.Helper()
	b, err := New(Config{Conn: server.Connect(t)})
	if err != nil {
		t.Fatal(err)
	}
	return b
}

// background runs f until stop is called or the test ends. stop waits for f to return.
func background(t testing.TB, f func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := f(ctx); err != nil {
			t.Error(err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

func startCaller(t testing.TB, server *natstest.Server) *Caller {
	caller := newBus(t, server).NewCaller()
	background(t, caller.Run)
	return caller
}

// startWorker returns once the worker has been heard from.
func startWorker(t testing.TB, b *Bus, w Worker) (stop func()) {
	t.Helper()
	w.Pool = DefaultPool
	beats := subscribe(t, b, alivePrefix+w.Pool)
	stop = background(t, func(ctx context.Context) error { return b.Work(ctx, w) })
	next(t, beats)
	return stop
}

func subscribe(t testing.TB, b *Bus, subject string) *nats.Subscription {
	t.Helper()
	sub, err := b.conn.SubscribeSync(subject)
	if err == nil {
		err = b.conn.Flush()
	}
	if err != nil {
		t.Fatal(err)
	}
	return sub
}

func next(t testing.TB, sub *nats.Subscription) *nats.Msg {
	t.Helper()
	msg, err := sub.NextMsg(patience)
	if err != nil {
		t.Fatal(err)
	}
	return msg
}

func receive[T any](t testing.TB, ch <-chan T) T {
	t.Helper()
	select {
	case value := <-ch:
		return value
	case <-time.After(patience):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

func newCall(params string) Call {
	return Call{Pool: DefaultPool, TenantID: "tenant", ServerID: "server", EndpointID: "endpoint", Params: []byte(params), Deadline: time.Now().Add(patience)}
}

func echo(_ context.Context, call Call) Reply { return Reply{Result: call.Params} }

// A gate is a tool that runs until it is opened or cancelled.
type gate struct {
	entered, cancelled chan struct{}
	open               chan struct{}
	runs               atomic.Int64
}

func newGate() *gate {
	const room = 5000
	return &gate{entered: make(chan struct{}, room), cancelled: make(chan struct{}, room), open: make(chan struct{})}
}

func (g *gate) handle(ctx context.Context, call Call) Reply {
	g.runs.Add(1)
	g.entered <- struct{}{}
	select {
	case <-g.open:
		return echo(ctx, call)
	case <-ctx.Done():
		g.cancelled <- struct{}{}
		return failed(TimedOut, true)
	}
}

func wantCause(t *testing.T, reply Reply, kind *cause.Kind, mayHaveRun bool) {
	t.Helper()
	if reply.Cause.GetCode() != kind.Code || reply.MayHaveRun != mayHaveRun || reply.Cause.GetMessageZh() == "" {
		t.Errorf("reply = %v (may have run: %v), want %s (%v)", reply.Cause, reply.MayHaveRun, kind.Code, mayHaveRun)
	}
}

func wantResult(t testing.TB, reply Reply, want string) {
	t.Helper()
	if string(reply.Result) != want {
		t.Errorf("reply = %q, %v; want %s", reply.Result, reply.Cause, want)
	}
}

func TestCallAndReplyAreReadableJSON(t *testing.T) {
	t.Parallel()
	server := natstest.NewServer(t)
	spy := newBus(t, server)
	calls, replies := subscribe(t, spy, "qq.call.default.tenant.server"), subscribe(t, spy, "qq.reply.*.result")
	startWorker(t, newBus(t, server), Worker{Handle: func(_ context.Context, call Call) Reply {
		return Reply{Result: fmt.Appendf(nil, `"%s %s %s"`, call.TenantID, call.ServerID, call.EndpointID)}
	}})

	wantResult(t, startCaller(t, server).Call(t.Context(), newCall(`{"n":9007199254740993}`)), `"tenant server endpoint"`)

	call := next(t, calls).Data
	id, _, _ := decodeFrame(call)
	if want := fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"n":9007199254740993}}`, id); string(call) != want {
		t.Errorf("call = %s, want %s", call, want)
	}
	if got, want := string(next(t, replies).Data), fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"result":"tenant server endpoint"}`, id); got != want {
		t.Errorf("reply = %s, want %s", got, want)
	}
}

func TestCopiesOfACallRunOnce(t *testing.T) {
	t.Parallel()
	const calls = 300
	server := natstest.NewServer(t)
	var runs atomic.Int64
	var stops []func()
	for range 3 {
		stops = append(stops, startWorker(t, newBus(t, server), Worker{Handle: func(ctx context.Context, call Call) Reply {
			runs.Add(1)
			return echo(ctx, call)
		}}))
	}
	caller := startCaller(t, server)
	var pending []*Pending
	for i := range calls {
		p := caller.Start(t.Context(), newCall(fmt.Sprint(i)))
		caller.publish(p)
		pending = append(pending, p)
	}
	for i, p := range pending {
		wantResult(t, p.Reply(), fmt.Sprint(i))
		caller.publish(p)
	}
	wantResult(t, caller.Call(t.Context(), newCall("true")), "true")
	for _, stop := range stops {
		stop()
	}
	if got := runs.Load(); got != calls+1 {
		t.Errorf("%d runs for %d calls", got, calls+1)
	}
}

func TestCancelReachesTheTool(t *testing.T) {
	t.Parallel()
	server, tool := natstest.NewServer(t), newGate()
	startWorker(t, newBus(t, server), Worker{Handle: tool.handle})
	p := startCaller(t, server).Start(t.Context(), newCall("1"))
	receive(t, tool.entered)
	p.Cancel()
	wantCause(t, p.Reply(), Cancelled, true)
	receive(t, tool.cancelled)
}

func TestCallCancelledInTheQueueNeverRuns(t *testing.T) {
	t.Parallel()
	server, tool := natstest.NewServer(t), newGate()
	close(tool.open)
	caller := startCaller(t, server)
	eventually(t, func() bool { _, err := caller.bus.declare(t.Context(), callQueue(DefaultPool)); return err == nil })
	p := caller.Start(t.Context(), newCall("1"))
	p.Cancel()
	wantCause(t, p.Reply(), Cancelled, false)

	stop := startWorker(t, newBus(t, server), Worker{Handle: tool.handle})
	wantResult(t, startCaller(t, server).Call(t.Context(), newCall("2")), "2")
	stop()
	if runs := tool.runs.Load(); runs != 1 {
		t.Errorf("%d runs, want only the second call's", runs)
	}
}

func TestDeadRunnerMeansOutcomeUnknown(t *testing.T) {
	t.Parallel()
	server, tool := natstest.NewServer(t), newGate()
	defer close(tool.open)
	doomed := newBus(t, server)
	startWorker(t, doomed, Worker{Handle: tool.handle})
	caller := startCaller(t, server)
	p := caller.Start(t.Context(), newCall("1"))
	receive(t, tool.entered)
	startWorker(t, newBus(t, server), Worker{Handle: echo})

	doomed.conn.Close()

	wantResult(t, caller.Call(t.Context(), newCall("2")), "2")
	wantCause(t, p.Reply(), OutcomeUnknown, true)
}

func TestCallRunsOnceAfterItsCallerWasFrozen(t *testing.T) {
	t.Parallel()
	server, tool := natstest.NewServer(t), newGate()
	close(tool.open)
	caller := startCaller(t, server)
	p := caller.Start(t.Context(), newCall("1"))
	spy := newBus(t, server)
	requests, returned := subscribe(t, spy, replySubject(caller.id, kindPermit)), subscribe(t, spy, replySubject(caller.id, kindReturn))

	// The caller stays frozen until the runner has given up on its first claim and made another.
	caller.mu.Lock()
	thaw := sync.OnceFunc(caller.mu.Unlock)
	defer thaw()
	eventually(t, func() bool { _, err := spy.declare(t.Context(), callQueue(DefaultPool)); return err == nil })
	startWorker(t, newBus(t, server), Worker{Handle: tool.handle})
	for request := (signal{}); request.Claim < 2; {
		caller.publish(p)
		if msg, err := requests.NextMsg(claimRetry); err == nil {
			request, _ = decodeSignal(msg.Data)
		}
	}
	thaw()

	wantResult(t, p.Reply(), "1")
	next(t, returned)
	if runs := tool.runs.Load(); runs != 1 {
		t.Errorf("%d runs", runs)
	}
}

func TestLostReplyMeansOutcomeUnknown(t *testing.T) {
	t.Parallel()
	server := natstest.NewServer(t)
	// A cause that cannot be encoded stands in for a reply lost on the way.
	unsendable := failed(Busy, true)
	unsendable.Cause.Message = "\xff"
	startWorker(t, newBus(t, server), Worker{Handle: func(context.Context, Call) Reply { return unsendable }})
	wantCause(t, startCaller(t, server).Call(t.Context(), newCall("1")), OutcomeUnknown, true)
}

func TestEmptyPoolFailsAtOnce(t *testing.T) {
	t.Parallel()
	caller := startCaller(t, natstest.NewServer(t))
	wantCause(t, caller.Call(t.Context(), newCall("1")), NoRunner, false)
	select {
	case <-caller.Start(t.Context(), newCall("2")).Done():
	default:
		t.Error("the second call waited")
	}
	if err := caller.bus.Discover(t.Context(), DefaultPool, "server"); !NoRunner.Is(err) {
		t.Errorf("Discover = %v", err)
	}
}

func TestCallsResumeAfterNATSRestartsEmpty(t *testing.T) {
	t.Parallel()
	server := natstest.NewServer(t)
	startWorker(t, newBus(t, server), Worker{Handle: echo})
	caller := startCaller(t, server)
	wantResult(t, caller.Call(t.Context(), newCall("1")), "1")
	server.Stop()
	p := caller.Start(t.Context(), newCall("2"))
	server.Restart(t)
	wantResult(t, p.Reply(), "2")
}

func TestFullServerIsBusyAndOthersAreNot(t *testing.T) {
	t.Parallel()
	server, tool := natstest.NewServer(t), newGate()
	defer close(tool.open)
	startWorker(t, newBus(t, server), Worker{Handle: func(ctx context.Context, call Call) Reply {
		if call.ServerID == "server" {
			return tool.handle(ctx, call)
		}
		return echo(ctx, call)
	}})
	caller := startCaller(t, server)
	for range ordinaryCaps.server.calls {
		caller.Start(t.Context(), newCall("1"))
	}
	for range ordinaryCaps.server.calls {
		receive(t, tool.entered)
	}
	wantCause(t, caller.Call(t.Context(), newCall("1")), Busy, false)
	wantCause(t, startCaller(t, server).Call(t.Context(), newCall("1")), Busy, false) // by the runner
	other := newCall("2")
	other.ServerID = "other"
	wantResult(t, caller.Call(t.Context(), other), "2")
}

func TestDrainFinishesRunningCalls(t *testing.T) {
	t.Parallel()
	server, tool := natstest.NewServer(t), newGate()
	b := newBus(t, server)
	stop := startWorker(t, b, Worker{Handle: tool.handle})
	p := startCaller(t, server).Start(t.Context(), newCall("1"))
	receive(t, tool.entered)
	beats := subscribe(t, b, alivePrefix+DefaultPool)
	go stop()
	for beat := (signal{}); !beat.Draining; {
		beat, _ = decodeSignal(next(t, beats).Data)
	}
	close(tool.open)
	wantResult(t, p.Reply(), "1")
}

func TestParkedReplyOutlivesItsCaller(t *testing.T) {
	t.Parallel()
	server, tool := natstest.NewServer(t), newGate()
	parked := make(chan string, 1)
	startWorker(t, newBus(t, server), Worker{
		Handle: tool.handle,
		Park:   func(_ context.Context, ticket string, _ Call, reply Reply) { parked <- ticket + string(reply.Result) },
	})
	caller := startCaller(t, server)
	p := caller.Start(t.Context(), newCall("1"))
	receive(t, tool.entered)
	if !p.Park(t.Context(), "ticket") {
		t.Fatal("a running call was not parked")
	}
	caller.bus.conn.Close()
	close(tool.open)
	if got := receive(t, parked); got != "ticket1" {
		t.Errorf("parked %q", got)
	}
}

func TestOversizedMessagesAreExplained(t *testing.T) {
	t.Parallel()
	server := natstest.NewServer(t)
	result := make([]byte, MaxResultBytes+1)
	startWorker(t, newBus(t, server), Worker{Handle: func(_ context.Context, call Call) Reply {
		return Reply{Result: result[:len(result)-MaxParamsBytes+len(call.Params)]}
	}})
	caller := startCaller(t, server)
	send := func(size int) Reply { return caller.Call(t.Context(), newCall(string(make([]byte, size)))) }
	if reply := send(MaxParamsBytes - 1); len(reply.Result) != MaxResultBytes {
		t.Errorf("the largest result failed: %v", reply.Cause)
	}
	wantCause(t, send(MaxParamsBytes), ResultTooLarge, true)
	wantCause(t, send(MaxParamsBytes+1), ParamsTooLarge, false)
}

func TestSubjectPartsStayText(t *testing.T) {
	for token, want := range map[string]bool{"home-lan_2": true, "": false, "a.b": false, "*": false, ">": false, "a b": false, "家": false} {
		if got := ValidToken(token); got != want {
			t.Errorf("ValidToken(%q) = %v", token, got)
		}
	}
}

func BenchmarkCall(b *testing.B) {
	server := natstest.NewServer(b)
	inProcess := func() *Bus {
		onBus, err := New(Config{Conn: server.Connect(b, nats.InProcessServer(server))})
		if err != nil {
			b.Fatal(err)
		}
		return onBus
	}
	startWorker(b, inProcess(), Worker{Handle: echo})
	caller := inProcess().NewCaller()
	background(b, caller.Run)
	const params = `{"name":"echo","arguments":{"text":"0123456789012345678901234567890123456789"}}`
	wantResult(b, caller.Call(b.Context(), newCall(params)), params)
	b.SetParallelism(32)
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			wantResult(b, caller.Call(b.Context(), newCall(params)), params)
		}
	})
}

// A gateFunc is a Gate.
type gateFunc func() (now, later bool)

func (f gateFunc) MayStart(time.Time) (now, later bool) { return f() }

func TestAGateDelaysOrRefusesTheStart(t *testing.T) {
	t.Parallel()
	server := natstest.NewServer(t)
	var runs, asked atomic.Int64
	startWorker(t, newBus(t, server), Worker{Handle: func(ctx context.Context, call Call) Reply {
		runs.Add(1)
		return echo(ctx, call)
	}})
	caller, call := startCaller(t, server), newCall(`{}`)

	call.Gate = gateFunc(func() (bool, bool) { return false, false })
	if reply := caller.Call(t.Context(), call); reply.Cause.GetCode() != NotStarted.Code || reply.MayHaveRun {
		t.Errorf("a refused call got %+v", reply)
	}
	call.Gate = gateFunc(func() (bool, bool) { return asked.Add(1) > 1, true })
	if reply := caller.Call(t.Context(), call); reply.Cause != nil || asked.Load() < 2 || runs.Load() != 1 {
		t.Errorf("a delayed call got %+v after %d questions, and %d ran in all", reply, asked.Load(), runs.Load())
	}
}
