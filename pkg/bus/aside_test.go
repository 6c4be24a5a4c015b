package bus

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"queqiao/internal/natstest"
)

// converse starts a worker that runs tool, and returns a caller for it.
func converse(t *testing.T, tool func(ctx context.Context, line *Line, call Call) []byte) *Caller {
	server := natstest.NewServer(t)
	startWorker(t, newBus(t, server), Worker{Handle: func(ctx context.Context, call Call) Reply {
		var line *Line
		if call.Client != nil {
			line = call.Client.Line
		}
		return Reply{Result: tool(ctx, line, call)}
	}})
	return startCaller(t, server)
}

func withClient(params string, hear func(Aside)) Call {
	call := newCall(params)
	call.Client = &Client{Features: "offer", Hear: hear}
	return call
}

func TestEachCallHearsOnlyItsOwnAsides(t *testing.T) {
	t.Parallel()
	caller := converse(t, func(ctx context.Context, line *Line, call Call) []byte {
		if line == nil {
			return []byte(`"no line"`)
		}
		line.Tell([]byte(call.Client.Features))
		answer, _ := line.Ask(ctx, call.Params)
		line.Tell([]byte("last"))
		return answer
	})
	wantResult(t, caller.Call(t.Context(), newCall(`{}`)), `"no line"`)
	var calls sync.WaitGroup
	for n := range 50 {
		calls.Go(func() {
			var heard []string
			reply := caller.Call(t.Context(), withClient(fmt.Sprint(n), func(a Aside) {
				if heard = append(heard, string(a.Body)); a.IsQuestion() {
					a.Answer(fmt.Appendf(nil, "[%d]", n))
					a.Answer([]byte(`"second"`))
				}
			}))
			wantResult(t, reply, fmt.Sprintf("[%d]", n))
			if got, want := fmt.Sprint(heard), fmt.Sprintf("[offer %d last]", n); got != want {
				t.Errorf("heard %s, want %s", got, want)
			}
		})
	}
	calls.Wait()
}

func TestALateAnswerIsNotTakenForTheNextQuestion(t *testing.T) {
	t.Parallel()
	first, withdraw := context.WithCancel(t.Context())
	caller := converse(t, func(ctx context.Context, line *Line, _ Call) []byte {
		_, _ = line.Ask(first, []byte("first"))
		answer, _ := line.Ask(ctx, []byte("second"))
		return answer
	})
	asides := make(chan Aside, 2)
	pending := caller.Start(t.Context(), withClient(`{}`, func(a Aside) { asides <- a }))
	withdrawn := receive(t, asides)
	withdraw()
	open := receive(t, asides)
	withdrawn.Answer([]byte("1"))
	open.Answer([]byte("2"))
	wantResult(t, pending.Reply(), "2")
}

func TestAsidesAreBounded(t *testing.T) {
	t.Parallel()
	const flood = 100_000
	caller := converse(t, func(ctx context.Context, line *Line, _ Call) []byte {
		line.Tell(make([]byte, MaxNoticeBytes+1))
		for range flood {
			line.Tell([]byte("notice"))
		}
		if _, err := line.Ask(ctx, make([]byte, MaxAsideBytes+1)); !AskedTooMuch.Is(err) {
			return []byte(`"a large question was sent"`)
		}
		for {
			if _, err := line.Ask(ctx, []byte("question")); err != nil {
				return fmt.Append(nil, AskedTooMuch.Is(err))
			}
		}
	})
	heard := map[string]int{}
	wantResult(t, caller.Call(t.Context(), withClient(`{}`, func(a Aside) {
		if heard[string(a.Body)]++; a.IsQuestion() {
			a.Answer(nil)
		}
	})), "true")
	if len(heard) != 2 || heard["question"] != maxQuestions-1 || heard["notice"] < noticeBurstBytes/minNoticeBytes || heard["notice"] > flood/10 {
		t.Errorf("heard %d kinds, %d questions and %d notices", len(heard), heard["question"], heard["notice"])
	}
}
