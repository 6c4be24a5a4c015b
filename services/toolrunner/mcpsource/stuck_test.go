package mcpsource

import (
	"bytes"
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"queqiao/pkg/mcpconn"
	"queqiao/pkg/redact"
	"queqiao/services/toolrunner/source"
)

// A serialChild does one thing at a time, in memory. A tool's name is how long it takes.
type serialChild struct{ starts int }

func (c *serialChild) Dial(ctx context.Context, events Events) (*Session, error) {
	c.starts++
	ctx, stop := context.WithCancel(ctx)
	input := make(chan []byte, 1000)
	mux := mcpconn.NewMux(func(_ context.Context, _ mcpconn.Caller, message []byte) error {
		input <- message
		return nil
	}, events.Notified)
	watch := &watched{Requester: mux, stop: stop, waiting: map[uint64]struct{}{}}
	go func() {
		defer mux.End(gone{exited.New("killed")})
		for {
			var request gjson.Result
			select {
			case message := <-input:
				request = gjson.ParseBytes(message)
			case <-ctx.Done():
				return
			}
			takes, _ := time.ParseDuration(request.Get("params.name").Str)
			select {
			case <-time.After(takes):
			case <-ctx.Done():
				return
			}
			if request.Get("id").Exists() {
				var answer bytes.Buffer
				respond(&answer, request, `{"tools":[]}`)
				watch.hear()
				mux.Receive(answer.Bytes())
			}
		}
	}()
	return &Session{Requester: watch, child: watch, Close: stop}, nil
}

func TestAStuckChildIsReplacedAndABusyOneIsNot(t *testing.T) {
	t.Parallel()
	const timeout = 5 * time.Minute
	for takes, wantStarts := range map[string]int{"4m50s": 1, "1000h": 2} {
		synctest.Test(t, func(t *testing.T) {
			child := &serialChild{}
			f := newFixture(t, child, redact.ForOwner(nil))
			var calls sync.WaitGroup
			call := func(tool string) error {
				ctx, cancel := context.WithTimeout(t.Context(), timeout)
				defer cancel()
				_, err := f.try(ctx, tool, "{}")
				return err
			}
			calls.Go(func() {
				if err := call(takes); (err == nil) != (wantStarts == 1) {
					t.Errorf("a call of %s: %v", takes, err)
				}
			})
			for range 4 {
				time.Sleep(time.Minute - pageTimeout)
				calls.Go(func() { _ = call("0s") })
				if _, err := f.ListTools(t.Context(), source.Caller{}); !noAnswer.Is(err) || child.starts != 1 {
					t.Fatalf("within the first call's time: %v, after %d starts", err, child.starts)
				}
			}
			time.Sleep(time.Minute + time.Second)
			if stale := len(f.stale) > 0; stale != (wantStarts == 2) {
				t.Errorf("a call of %s: stale is %v", takes, stale)
			}
			if _, err := f.ListTools(t.Context(), source.Caller{}); err != nil || child.starts != wantStarts || call("0s") != nil {
				t.Errorf("after a call of %s: %v, and %d starts; want %d", takes, err, child.starts, wantStarts)
			}
			calls.Wait()
		})
	}
}
