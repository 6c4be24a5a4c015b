package bus

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"queqiao/internal/natstest"
)

// sized returns size bytes that differ for each name, and whose period divides no part.
func sized(name []byte, size int) []byte {
	return bytes.Repeat(fmt.Appendf(nil, "%7s", name), size/7+1)[:size]
}

// A stallingDialer makes connections that read nothing while it is locked.
type stallingDialer struct{ sync.RWMutex }

func (d *stallingDialer) Dial(network, address string) (net.Conn, error) {
	conn, err := net.Dial(network, address)
	return stallingConn{conn, d}, err
}

type stallingConn struct {
	net.Conn
	dialer *stallingDialer
}

func (c stallingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.dialer.RLock()
	defer c.dialer.RUnlock()
	return n, err
}

// Sent whole, these replies are twice what NATS keeps for a receiver that is behind.
func TestABurstOfLargeRepliesHarmsNoOtherTenant(t *testing.T) {
	t.Parallel()
	const calls, size = 140, 900_000
	server, tool, line := natstest.NewServer(t), newGate(), new(stallingDialer)
	startWorker(t, newBus(t, server), Worker{Handle: func(ctx context.Context, call Call) Reply {
		reply := tool.handle(ctx, call)
		if call.TenantID == "tenant" {
			reply.Result = sized(call.Params, size)
		}
		return reply
	}})
	gateway, err := New(Config{Conn: server.Connect(t, nats.SetCustomDialer(line))})
	if err != nil {
		t.Fatal(err)
	}
	caller := gateway.NewCaller()
	background(t, caller.Run)
	var burst []*Pending
	for i := range calls {
		burst = append(burst, caller.Start(t.Context(), newCall(fmt.Sprint(i))))
	}
	small := newCall("true")
	small.TenantID, small.ServerID = "other", "other-server"
	bystander := caller.Start(t.Context(), small)
	for range calls + 1 {
		receive(t, tool.entered)
	}

	spy := subscribe(t, newBus(t, server), replySubject(caller.id, "*"))
	line.Lock()
	resume := sync.OnceFunc(line.Unlock)
	defer resume()
	close(tool.open)
	for sent := 0; sent < calls+1; {
		if kind := lastToken(next(t, spy).Subject); kind == kindLarge || kind == kindResult {
			sent++
		}
	}
	unsubscribe(spy)
	resume()

	wantResult(t, bystander.Reply(), "true")
	for i, p := range burst {
		if reply := p.Reply(); !bytes.Equal(reply.Result, sized(p.call.Params, size)) {
			t.Fatalf("call %d got %d bytes, %v", i, len(reply.Result), reply.Cause)
		}
	}
	if dropped := gateway.conn.Stats().Reconnects; dropped > 0 {
		t.Errorf("NATS dropped the caller %d times", dropped)
	}
}

func TestFetchesWaitBehindTheirOwnTenantsOnly(t *testing.T) {
	q := newFetchQueue(processCap.bytes)
	ended, end := context.WithCancel(t.Context())
	defer end()
	var turns []func()
	take := func(tenant string) {
		done, err := q.wait(patient(t), tenant, MaxResultBytes)
		if err != nil {
			t.Fatal(err)
		}
		turns = append(turns, done)
	}
	for range maxTenantFetches {
		take("greedy")
	}
	var backlog sync.WaitGroup
	for range 100 {
		backlog.Go(func() {
			if _, err := q.wait(ended, "greedy", MaxResultBytes); err == nil {
				t.Error("a tenant got more than its turns")
			}
		})
	}
	take("other")
	end()
	backlog.Wait()
	for _, done := range turns {
		done()
	}
	if !q.room.TryAcquire(int64(q.bytes)) {
		t.Error("room is still held")
	}
}

// A waitingResult is large, and its caller has no turn to fetch it until release is called.
type waitingResult struct {
	*Pending
	runner  *Bus
	held    context.Context // ends when the runner lets go of it
	parked  chan []byte
	release func()
}

const waitingBytes = 3*partBytes + 1

func newWaitingResult(t *testing.T) waitingResult {
	t.Parallel()
	server, held := natstest.NewServer(t), make(chan context.Context, 1)
	w := waitingResult{runner: newBus(t, server), parked: make(chan []byte, 1)}
	startWorker(t, w.runner, Worker{
		Handle: func(ctx context.Context, call Call) Reply {
			held <- ctx
			return Reply{Result: sized(call.Params, waitingBytes)}
		},
		Park: func(_ context.Context, _ string, _ Call, reply Reply) { w.parked <- reply.Result },
	})
	caller := startCaller(t, server)
	release, err := caller.bus.fetches.wait(t.Context(), "other", caller.bus.fetches.bytes)
	if err != nil {
		t.Fatal(err)
	}
	announced := subscribe(t, newBus(t, server), replySubject(caller.id, kindLarge))
	w.Pending, w.release = caller.Start(t.Context(), newCall("1")), release
	w.held = receive(t, held)
	next(t, announced)
	return w
}

func TestALargeResultIsHeldUntilItIsFetched(t *testing.T) {
	w := newWaitingResult(t)
	if w.held.Err() != nil {
		t.Error("the runner let go of it early")
	}
	w.release()
	if reply := w.Reply(); !bytes.Equal(reply.Result, sized([]byte("1"), waitingBytes)) {
		t.Errorf("got %d bytes, %v", len(reply.Result), reply.Cause)
	}
	receive(t, w.held.Done())
}

func TestCancellingFreesALargeResult(t *testing.T) {
	w := newWaitingResult(t)
	w.Cancel()
	wantCause(t, w.Reply(), Cancelled, true)
	receive(t, w.held.Done())
}

func TestALargeResultLostWithItsRunnerMeansOutcomeUnknown(t *testing.T) {
	w := newWaitingResult(t)
	w.runner.conn.Close()
	w.release()
	wantCause(t, w.Reply(), OutcomeUnknown, true)
}

func TestALargeResultIsParkedAndThenFreedWithoutItsCaller(t *testing.T) {
	w := newWaitingResult(t)
	if !w.Park(t.Context(), "ticket") {
		t.Fatal("it was not parked")
	}
	w.caller.bus.conn.Close()
	if got := receive(t, w.parked); len(got) != waitingBytes {
		t.Errorf("parked %d bytes", len(got))
	}
	if receive(t, w.held.Done()); !errors.Is(w.held.Err(), context.Canceled) {
		t.Error("it was held until the call's deadline")
	}
}
