package fault_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"queqiao/e2e/harness"
	"queqiao/pkg/xiaozhi/simulator"
)

// agentTimeout is when a self-hosted Xiaozhi gives up on a call.
const agentTimeout = 30 * time.Second

// A call is one tools/call, as the agent saw it.
type call struct {
	number int64
	name   string
	// start is when the agent wanted to call, and sent when it had a socket.
	start, sent, end time.Time
	text             string
	err              error
}

func (c call) succeeded() bool { return c.err == nil && c.text == answerPrefix+c.name }

// cutOff reports whether the socket closed before any reply.
func (c call) cutOff() bool { return errors.Is(c.err, simulator.ErrClosed) }

func (c call) String() string { return fmt.Sprintf("%s: %q, %v", c.name, c.text, c.err) }

// A load makes calls, and remembers each.
type load struct {
	tool *tool
	// confirm is for a tool that asks first. Each call then gets a code, and brings it back.
	confirm bool
	names   atomic.Int64
	running sync.WaitGroup
	stop    context.CancelFunc // nil unless it was started

	mu    sync.Mutex
	calls []call // in order of their end
}

// apart returns a second load on the same tool, whose calls have other names.
func (l *load) apart() *load {
	other := &load{tool: l.tool}
	other.names.Store(1 << 32)
	return other
}

// start calls the agents in turn at a steady rate, whether or not earlier calls have ended.
func (l *load) start(t testing.TB, agents []*simulator.Agent, perSecond int) {
	ctx, stop := context.WithCancel(t.Context())
	l.stop = stop
	l.running.Go(func() {
		tick := time.Tick(time.Second / time.Duration(perSecond))
		for i := 0; ctx.Err() == nil; i++ {
			l.running.Go(func() { l.call(t, agents[i%len(agents)], false) })
			<-tick
		}
	})
}

func (l *load) call(t testing.TB, agent *simulator.Agent, hold bool) call {
	return l.callOn(t, agent.Socket, hold)
}

// callOnSocket uses a socket whether or not it is still its agent's newest.
func (l *load) callOnSocket(t testing.TB, socket *simulator.Socket) {
	l.callOn(t, func(context.Context) (*simulator.Socket, error) { return socket, nil }, false)
}

func (l *load) callOn(t testing.TB, await func(context.Context) (*simulator.Socket, error), hold bool) call {
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	c := call{number: l.names.Add(1), start: time.Now()}
	c.name = fmt.Sprint("call-", c.number)
	socket, err := await(ctx)
	send := func(more string) {
		var result simulator.Result
		c.sent = time.Now()
		result, err = socket.Call(ctx, "count", fmt.Sprintf(`{"call":%q,"hold":%v%s}`, c.name, hold, more))
		c.text = result.Text
	}
	if err == nil {
		send("")
	}
	if _, code, asked := strings.Cut(c.text, "queqiao_confirm="); asked && l.confirm {
		send(fmt.Sprintf(`,"queqiao_confirm":%q`, code))
	}
	c.end, c.err = time.Now(), err
	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls = append(l.calls, c)
	return c
}

// since returns the calls that started after the given time and have ended.
func (l *load) since(start time.Time) []call {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.calls), func(c call) bool { return c.start.Before(start) })
}

// awaitSuccesses waits until that many new calls in a row have succeeded, and returns them.
func (l *load) awaitSuccesses(t testing.TB, count int) (latest []call) {
	t.Helper()
	start := time.Now()
	harness.Eventually(t, func() error {
		calls := l.since(start)
		latest = calls[max(0, len(calls)-count):]
		if i := slices.IndexFunc(latest, func(c call) bool { return !c.succeeded() }); i >= 0 {
			return fmt.Errorf("calls still fail: %v", latest[i])
		}
		return expect(len(latest), count, "calls have ended")
	})
	return latest
}

// awaitUnbroken is awaitSuccesses in the order of the calls' starts, so that one that hangs breaks the row.
// It returns when the row began.
func (l *load) awaitUnbroken(t testing.TB, count int) (began time.Time) {
	t.Helper()
	start := time.Now()
	harness.Eventually(t, func() error {
		calls := slices.DeleteFunc(l.since(start), func(c call) bool { return !c.succeeded() })
		slices.SortFunc(calls, func(a, b call) int { return cmp.Compare(a.number, b.number) })
		for i := 0; i+count <= len(calls); i++ {
			if calls[i+count-1].number-calls[i].number == int64(count-1) {
				began = calls[i].start
				return nil
			}
		}
		return fmt.Errorf("no %d calls in a row have succeeded", count)
	})
	return began
}

// finish stops the load, checks what must hold under any fault, and returns the calls that did not succeed.
func (l *load) finish(t testing.TB) (failed []call) {
	t.Helper()
	if l.stop != nil {
		l.stop()
	}
	l.running.Wait()
	reasons := map[string]int{}
	for _, c := range l.calls {
		switch runs := l.tool.ran(c.name); {
		case runs > 1:
			t.Errorf("ran %d times: %v", runs, c)
		case runs == 1 && l.tool.starts(c.name)[0].Sub(c.sent) > agentTimeout:
			t.Errorf("started after its agent had given up: %v", c)
		case c.succeeded():
			continue
		case strings.HasPrefix(c.text, answerPrefix):
			t.Errorf("got another call's reply: %v", c)
		case c.err != nil && !c.cutOff():
			t.Errorf("got no reply on an open socket: %v", c)
		case runs > 0 && strings.Contains(c.text, "not run"):
			t.Errorf("ran, but was told otherwise: %v", c)
		}
		failed = append(failed, c)
		reasons[fmt.Sprintf("%.40s", cmp.Or(c.text, fmt.Sprint(c.err)))]++
	}
	if len(failed) > 0 {
		t.Logf("calls that failed, by answer: %v", reasons)
	}
	return failed
}

// longestWait returns the longest time for which no call succeeded.
func (l *load) longestWait(since time.Time) (longest time.Duration) {
	last := since
	for _, c := range l.since(since) {
		if c.succeeded() {
			longest, last = max(longest, c.end.Sub(last)), c.end
		}
	}
	return longest
}

func p99(calls []call) time.Duration {
	times := make([]time.Duration, len(calls))
	for i, c := range calls {
		times[i] = c.end.Sub(c.start)
	}
	slices.Sort(times)
	return times[len(times)*99/100]
}

func expectNone(t testing.TB, failed []call) {
	t.Helper()
	if len(failed) > 0 {
		t.Errorf("%d calls failed, the first being %v", len(failed), failed[0])
	}
}
