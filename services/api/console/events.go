package console

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"queqiao/pkg/backoff"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/limit"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

const (
	// keepAliveInterval is under the minute after which proxies commonly drop a quiet response.
	keepAliveInterval = 25 * time.Second
	// eventWriteTimeout frees the stream of a browser that has stopped reading.
	eventWriteTimeout = 30 * time.Second
	// callPollInterval is about how often call records reach the database.
	callPollInterval = time.Second
	// clockInterval keeps figures that have no stream fresh enough to watch a failover.
	clockInterval = 3 * time.Second
)

// A watcher calls changed once it is watching and after each change, until it fails or ctx ends.
type watcher func(ctx context.Context, api *web.API, changed func())

var watchers = map[ui.Topic]watcher{
	ui.WatchState:         watchState,
	ui.WatchCalls:         watchCalls,
	ui.WatchClock:         watchClock,
	ui.WatchStateAndCalls: watchStateAndCalls,
}

// serve sends a server-sent event whenever a topic changes. Events carry nothing: the
// script fetches its page again. When the stream ends, for whatever reason, the script redials.
func (s *streams) serve(ctx context.Context, r *web.Request) error {
	watch, ok := watchers[ui.Topic(r.Path("topic"))]
	if !ok {
		return web.NotFound.New()
	}
	if !s.open.Take(r.User().GetId(), 1, limit.Cap{PerKey: maxStreamsPerUser}) {
		return tooManyStreams.New(maxStreamsPerUser)
	}
	defer s.open.Release(r.User().GetId(), 1)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	changes := make(chan struct{}, 1) // one pending event stands for any number of changes
	go func() {
		defer cancel()
		watch(ctx, r.API, func() {
			select {
			case changes <- struct{}{}:
			default:
			}
		})
	}()

	r.Writer.Header().Set("Content-Type", "text/event-stream")
	r.Writer.Header().Set("X-Accel-Buffering", "no") // nginx would hold events back
	for open := true; open; {
		select {
		case <-changes:
			open = sendEvent(r.Writer, "data: changed\n\n")
		case <-time.After(keepAliveInterval):
			open = sendEvent(r.Writer, ":\n\n")
		case <-ctx.Done():
			open = false
		}
	}
	return nil
}

func sendEvent(w http.ResponseWriter, event string) bool {
	controller := http.NewResponseController(w)
	if controller.SetWriteDeadline(time.Now().Add(eventWriteTimeout)) != nil {
		return false
	}
	_, err := io.WriteString(w, event)
	return err == nil && controller.Flush() == nil
}

func watchState(ctx context.Context, api *web.API, changed func()) {
	stream, err := api.State.WatchState(ctx, &v1.WatchStateRequest{})
	for err == nil {
		if _, err = stream.Recv(); err == nil {
			changed()
		}
	}
}

// watchCalls polls, since history has no stream. It looks at the totals, not at the newest calls:
// a slow call is stored behind those that began after it.
func watchCalls(ctx context.Context, api *web.API, changed func()) {
	var seenStats *v1.CallStats
	var seenRunning *v1.ListRunningCallsResponse
	for {
		stats, err := api.History.GetCallStats(ctx, &v1.GetCallStatsRequest{})
		if err != nil {
			return
		}
		running, _ := api.History.ListRunningCalls(ctx, &v1.ListRunningCallsRequest{}) // the page reports a failure
		for _, call := range running.GetCalls() {
			call.Call.Queued, call.Call.InServer = nil, nil // they only grow
		}
		if !proto.Equal(seenStats, stats) || !proto.Equal(seenRunning, running) {
			changed()
		}
		if seenStats, seenRunning = stats, running; !backoff.Sleep(ctx, callPollInterval) {
			return
		}
	}
}

// watchStateAndCalls ends when either watcher does.
func watchStateAndCalls(ctx context.Context, api *web.API, changed func()) {
	ctx, cancel := context.WithCancel(ctx)
	var both sync.WaitGroup
	for _, watch := range []watcher{watchState, watchCalls} {
		both.Go(func() {
			defer cancel()
			watch(ctx, api, changed)
		})
	}
	both.Wait()
	cancel()
}

func watchClock(ctx context.Context, _ *web.API, changed func()) {
	for changed(); backoff.Sleep(ctx, clockInterval); {
		changed()
	}
}
