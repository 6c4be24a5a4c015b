package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"slices"
	"time"

	"queqiao/internal/slowlink"
	"queqiao/pkg/backoff"
)

const (
	farRoundTrip = 100 * time.Millisecond
	// farIdleLimit is nginx's default.
	farIdleLimit = 75 * time.Second
	// childStartTime is about that of a Node.js or Python server.
	childStartTime = time.Second
	// firstWordsTime passes between the start of a conversation and its first call.
	firstWordsTime = 2 * time.Second
)

// startEcho returns the URL of the echo server, which serves until ctx ends. A far one offers HTTP/2 and HTTP/1.1, over TLS.
func startEcho(ctx context.Context, work workload) (string, error) {
	echo := &echoServer{tools: work.tools, delay: work.delay, wantsChild: work.variable == "pin"}
	if work.transport == "http" && !work.far {
		return echo.listenPlain(ctx)
	}
	server := httptest.NewUnstartedServer(echo.handler())
	context.AfterFunc(ctx, func() { server.Config.Close() })
	if !work.far {
		server.Start()
		return server.URL, nil
	}
	server.EnableHTTP2, server.TLS = true, &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	server.Config.IdleTimeout, server.Config.ErrorLog = farIdleLimit, log.New(io.Discard, "", 0)
	server.StartTLS()
	address, err := slowlink.Link{Target: server.Listener.Addr().String(), RoundTrip: farRoundTrip}.Start(ctx)
	return "https://" + address, err
}

// afterPauses times single calls with a pause before each, until duration has passed. Its p99 is the slowest.
func (r *result) afterPauses(ctx context.Context, x *xiaozhi, running *runningBridge, duration time.Duration) error {
	call := func() []time.Duration {
		x.callers[0].sent = 0 // a load makes at least one call for each agent
		latency, _ := x.load(ctx, 0)
		return latency
	}
	pause := x.work.pause
	if x.work.ownChild { // only its first call counts, and listing the tools began the conversation
		pause, duration = firstWordsTime, firstWordsTime
	} else {
		call()
	}
	var latencies []time.Duration
	for end := time.Now().Add(duration); time.Now().Before(end) && backoff.Sleep(ctx, pause); {
		latencies = append(latencies, call()...)
	}
	if len(latencies) == 0 {
		return fmt.Errorf("no call was answered:\n%s", running.logTail())
	}
	slices.Sort(latencies)
	r.p50, r.p99 = latencies[len(latencies)/2], latencies[len(latencies)-1]
	return nil
}

// pausedColumns stand for the report's columns from the rate to the processor time.
func (r result) pausedColumns(work workload) string {
	show := func(d time.Duration) string {
		if work.far {
			return fmt.Sprintf("%.0f (%.2f round trips)", millis(d), d.Seconds()/farRoundTrip.Seconds())
		}
		return fmt.Sprintf("%.0f", millis(d))
	}
	return fmt.Sprintf("| | %s | %s | |", show(r.p50), show(r.p99))
}
