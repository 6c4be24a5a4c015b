package bus

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"queqiao/internal/natstest"
)

// A keeper is a runner with a session for each endpoint. Its calls answer with its name.
type keeper struct {
	name       string
	handicap   int
	open       sync.Map // of Session
	discovered chan string
}

func (*keeper) SessionOf(serverID, endpointID string) (Session, bool) {
	return Session{serverID, endpointID}, true
}

func (*keeper) Learn(context.Context, string) {}

func (k *keeper) Standing(s Session) (open bool, handicap int) {
	_, open = k.open.Load(s)
	return open, k.handicap
}

func (k *keeper) Yield(s Session) { k.open.Delete(s) }

func (k *keeper) start(t *testing.T, server *natstest.Server) (stop func()) {
	b := newBus(t, server)
	pulls := subscribe(t, b, "$JS.API.CONSUMER.MSG.NEXT.>")
	stop = background(t, func(ctx context.Context) error {
		return b.Work(ctx, Worker{
			Pool: DefaultPool, Sessions: k,
			Handle: func(_ context.Context, call Call) Reply {
				k.open.Store(Session{call.ServerID, call.EndpointID}, nil)
				return Reply{Result: fmt.Appendf(nil, `["%s",%s]`, k.name, call.Params)}
			},
			Discover: func(context.Context, string) { k.discovered <- k.name },
			Prepare:  func(context.Context, string, string) { k.discovered <- k.name },
		})
	})
	next(t, pulls)
	unsubscribe(pulls)
	return stop
}

// whoAnswers calls many times at once for each endpoint, and fails unless one runner answers all of an endpoint's calls.
func whoAnswers(t *testing.T, caller *Caller, endpoints int) []string {
	t.Helper()
	const each = 8
	var calls []*Pending
	for i := range endpoints * each {
		call := newCall(fmt.Sprint(i))
		call.EndpointID, call.Trusted = fmt.Sprint(i/each), true
		calls = append(calls, caller.Start(t.Context(), call))
	}
	names := make([]string, endpoints)
	for i, p := range calls {
		reply := p.Reply()
		if reply.Cause != nil {
			t.Fatal(reply.Cause)
		}
		if i%each == 0 {
			names[i/each] = string(reply.Result[2:3])
		}
		if want := fmt.Sprintf(`["%s",%d]`, names[i/each], i); string(reply.Result) != want {
			t.Fatalf("endpoint %d got %s, want %s", i/each, reply.Result, want)
		}
	}
	return names
}

func TestSessionsStayWhileTheirRunnerLives(t *testing.T) {
	t.Parallel()
	server := natstest.NewServer(t)
	caller := startCaller(t, server)
	stopA := (&keeper{name: "a"}).start(t, server)
	whoAnswers(t, caller, 5)
	(&keeper{name: "b"}).start(t, server)
	(&keeper{name: "c"}).start(t, server)

	before := whoAnswers(t, caller, 25)
	if got := fmt.Sprint(before[:5]); got != "[a a a a a]" {
		t.Errorf("when others joined, the first runner's sessions went to %s", got)
	}
	stopA()
	for i, now := range whoAnswers(t, caller, 25) {
		if now == "a" || before[i] != "a" && now != before[i] {
			t.Errorf("when a stopped, endpoint %d went from %s to %s", i, before[i], now)
		}
	}
}

func TestOfTwoCopiesOfASessionOneEnds(t *testing.T) {
	t.Parallel()
	server := natstest.NewServer(t)
	session, keepers := Session{"server", "0"}, map[string]*keeper{"a": {name: "a"}, "b": {name: "b"}}
	for _, k := range keepers {
		k.open.Store(session, nil)
		k.start(t, server)
	}
	caller := startCaller(t, server)
	for deadline := time.Now().Add(patience); ; { // the first runner may not yet have heard of the second
		winner := whoAnswers(t, caller, 1)[0]
		if open, _ := keepers[map[string]string{"a": "b", "b": "a"}[winner]].Standing(session); !open {
			return
		} else if time.Now().After(deadline) {
			t.Fatal("both copies are still open")
		}
	}
}

func TestWorkGoesToTheRunnerWithoutAHandicap(t *testing.T) {
	t.Parallel()
	server := natstest.NewServer(t)
	caller, discovered := startCaller(t, server), make(chan string, 1)
	(&keeper{name: "a", discovered: discovered}).start(t, server)
	lacking := &keeper{name: "b", handicap: 1, discovered: discovered}
	lacking.open.Store(Session{"server", "0"}, nil)
	lacking.start(t, server)
	if got := fmt.Sprint(whoAnswers(t, caller, 4)); got != "[a a a a]" {
		t.Errorf("calls went to %s", got)
	}
	for range 20 {
		if err := caller.bus.Discover(t.Context(), DefaultPool, "server"); err != nil {
			t.Fatal(err)
		}
		if name := receive(t, discovered); name != "a" {
			t.Fatalf("a discovery went to %s", name)
		}
		caller.bus.Conversation(DefaultPool, "0", []string{"server"})
		if name := receive(t, discovered); name != "a" {
			t.Fatalf("a conversation went to %s", name)
		}
	}
}
