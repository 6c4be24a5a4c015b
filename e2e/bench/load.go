package main

import (
	"bytes"
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/tidwall/gjson"
)

const (
	// serialDigits start each call's text, so that no two calls have the same right answer.
	serialDigits = 13
	firstSerial  = 1_000_000_000_000
	// replyTimeout is how long Xiaozhi itself waits.
	replyTimeout = 30 * time.Second
)

// A caller has one request in flight at a time. Its ids leave its index when divided by the number of callers.
type caller struct {
	answered chan struct{}
	sent     int64 // requests so far

	mu     sync.Mutex
	id     int64 // zero when nothing is awaited
	socket link
	text   []byte
}

// receive checks a frame against what its caller awaits.
func (x *xiaozhi) receive(from link, frame []byte) {
	id := gjson.GetBytes(frame, "id")
	if !id.Exists() {
		return // a notification
	}
	c := x.callers[id.Uint()%uint64(len(x.callers))]
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.id == 0 || c.id != id.Int() || c.socket != from {
		x.countWrong("nobody awaits it on this socket", frame)
		return
	}
	if !x.isRight(frame, c.text) {
		x.countWrong("not what was asked for", frame)
	}
	c.id = 0
	c.answered <- struct{}{}
}

func (x *xiaozhi) isRight(frame, text []byte) bool {
	if x.work.list {
		return bytes.Count(frame, []byte(`"inputSchema"`)) >= x.work.tools
	}
	return gjson.GetBytes(frame, "result.content.0.text").Str == string(text)
}

// load keeps every caller busy for duration, and until each agent has had a request.
// It returns the latencies, sorted, and the time taken.
func (x *xiaozhi) load(ctx context.Context, duration time.Duration) ([]time.Duration, time.Duration) {
	latencies := make([][]time.Duration, len(x.callers))
	start := time.Now()
	var running sync.WaitGroup
	for i := range x.callers {
		running.Go(func() { latencies[i] = x.runCaller(ctx, i, start.Add(duration)) })
	}
	running.Wait()
	elapsed := time.Since(start)
	all := slices.Concat(latencies...)
	slices.Sort(all)
	return all, elapsed
}

func (x *xiaozhi) runCaller(ctx context.Context, index int, end time.Time) (latencies []time.Duration) {
	c, callers := x.callers[index], int64(len(x.callers))
	padding, tools := x.work.padding(), *x.tools.Load()
	timeout := time.NewTimer(replyTimeout)
	defer timeout.Stop()
	var frame []byte
	for start := time.Now(); (start.Before(end) || c.sent*callers < int64(len(x.agents))) && ctx.Err() == nil; start = time.Now() {
		c.sent++
		id := c.sent*callers + int64(index)
		var to link = x.agents[id%int64(len(x.agents))].Load()
		if x.work.outlet {
			to = x.clients[index]
		}
		c.mu.Lock()
		c.id, c.socket = id, to
		c.text = append(strconv.AppendInt(c.text[:0], firstSerial+id, 10), padding...)
		frame = x.appendRequest(frame[:0], id, tools[id%int64(len(tools))], c.text)
		c.mu.Unlock()

		if err := to.write(frame); err != nil {
			x.countWrong(err.Error(), frame)
			return latencies
		}
		timeout.Reset(replyTimeout)
		select {
		case <-c.answered:
			latencies = append(latencies, time.Since(start))
		case <-timeout.C:
			x.countWrong("no reply", frame)
			return latencies
		}
	}
	return latencies
}

func (x *xiaozhi) appendRequest(frame []byte, id int64, tool string, text []byte) []byte {
	frame = strconv.AppendInt(append(frame, `{"jsonrpc":"2.0","id":`...), id, 10)
	if x.work.list {
		return append(frame, `,"method":"tools/list","params":{}}`...)
	}
	frame = append(append(frame, `,"method":"tools/call","params":{"name":"`...), tool...)
	return append(append(append(frame, `","arguments":{"text":"`...), text...), `"}}}`...)
}
