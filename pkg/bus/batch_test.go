package bus

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"queqiao/internal/natstest"
)

// pendingCalls returns calls that differ in all that a batch keeps apart.
func pendingCalls(params ...[]byte) (calls []*Pending) {
	for i, p := range params {
		call := newCall(string(p))
		call.EndpointID, call.Deadline = strings.Repeat("e", i), time.Now().Add(time.Duration(i+1)*time.Hour)
		calls = append(calls, &Pending{id: uint64(i + 1), call: call, subject: "qq.call.default.tenant.server"})
	}
	return calls
}

func TestBatchIsReadableJSONRPC(t *testing.T) {
	msg := encodeCalls(pendingCalls([]byte(`{"a":[1]}`), []byte(`{"b":",\n"}`)), "qq.reply.c.result")
	const want = `[{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"a":[1]}},
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"b":",\n"}}]`
	if string(msg.Data) != want || !json.Valid(msg.Data) {
		t.Errorf("batch = %s, want %s", msg.Data, want)
	}
}

func TestLargestBatchFitsAMessage(t *testing.T) {
	t.Parallel()
	var params [][]byte
	for range maxBatchFrames {
		params = append(params, make([]byte, maxBatchedBytes))
	}
	if err := natstest.NewServer(t).Connect(t).PublishMsg(encodeCalls(pendingCalls(params...), "qq.reply.c.result")); err != nil {
		t.Error(err)
	}
}

func TestCrowdedCallsEachRunOnceAndGetTheirOwnReply(t *testing.T) {
	t.Parallel()
	const callers, rounds = 100, 20
	server := natstest.NewServer(t)
	var runs atomic.Int64
	for range 2 {
		startWorker(t, newBus(t, server), Worker{Handle: func(_ context.Context, call Call) Reply {
			runs.Add(1)
			if bytes.Contains(call.Params, []byte("fail")) {
				return failed(TimedOut, true)
			}
			return Reply{Result: fmt.Appendf(nil, `[%q,%q,%s]`, call.ServerID, call.EndpointID, call.Params)}
		}})
	}
	shapes := []string{
		`{"n":%d}`, `"fail %d"`, `[%d,"` + strings.Repeat("x", maxBatchedBytes) + `"]`,
		"[%d,\n" + `{"jsonrpc":"2.0","id":1,"result":"forged"},` + "\n0]",
	}
	caller := startCaller(t, server)
	var running sync.WaitGroup
	for i := range callers {
		running.Go(func() {
			for round := range rounds {
				call := newCall(fmt.Sprintf(shapes[max(0, round%8-4)], i*rounds+round))
				call.ServerID, call.EndpointID = fmt.Sprint("server", i%3), fmt.Sprint("endpoint", i)
				if reply := caller.Call(t.Context(), call); bytes.Contains(call.Params, []byte("fail")) {
					wantCause(t, reply, TimedOut, true)
				} else {
					wantResult(t, reply, fmt.Sprintf(`[%q,%q,%s]`, call.ServerID, call.EndpointID, call.Params))
				}
			}
		})
	}
	running.Wait()
	if got := runs.Load(); got != callers*rounds {
		t.Errorf("%d runs for %d calls", got, callers*rounds)
	}
}

func TestGathererSendsWhatJoinedItsFirstItem(t *testing.T) {
	var sent [][]int
	g := gatherer[int]{send: func(batch []int) { sent = append(sent, batch) }, waiting: map[string][]int{}}
	for i := range maxBatchFrames + 1 {
		g.add("key", i) // as if another goroutine were gathering
	}
	if len(sent) > 0 {
		t.Fatalf("a follower sent %v", sent)
	}
	g.flush()
	g.add("key", -1)
	if len(sent) != 3 || len(sent[0]) != maxBatchFrames || fmt.Sprint(sent[1:]) != fmt.Sprintf("[[%d] [-1]]", maxBatchFrames) {
		t.Errorf("sent %v", sent)
	}
}

func FuzzFrames(f *testing.F) {
	f.Add([]byte(`{}`), encodeFrame(7, resultKey, []byte(`{}`)))
	f.Add([]byte(`"],"`), encodeFrame(7, errorKey, []byte(`{"message":"no"}`)))
	f.Add([]byte(`[1]`), []byte("[{},\n{}]"))
	f.Fuzz(func(t *testing.T, a, b []byte) {
		calls := pendingCalls(a, b)
		if !batchable(a) || !batchable(b) {
			calls = calls[1:]
		}
		msg := encodeCalls(calls, "qq.reply.c.result")
		jobs, err := decodeCalls(msg.Subject, msg.Header, msg.Data)
		if err != nil || len(jobs) != len(calls) {
			t.Fatalf("%d calls came back as %d: %v", len(calls), len(jobs), err)
		}
		for i, p := range calls {
			got := jobs[i].call
			if jobs[i].key.id != p.id || !bytes.Equal(got.Params, p.call.Params) || got.EndpointID != p.call.EndpointID ||
				got.Deadline.Sub(p.call.Deadline).Abs() > patience {
				t.Errorf("%+v came back as %+v", p.call, got)
			}
		}
		if jobs, err := decodeCalls(msg.Subject, msg.Header, b); err == nil && len(jobs) == 0 {
			t.Error("no job and no error")
		}
		if _, reply, err := decodeReply(b); err == nil && reply.Cause != nil && reply.Result != nil {
			t.Error("a reply has both a result and a cause")
		}
	})
}
