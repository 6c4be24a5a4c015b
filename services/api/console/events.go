package console

import (
	"context"
	"io"
	"net/http"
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
	ui.WatchState: watchState,
	ui.WatchCalls: watchCalls,
	ui.WatchClock: watchClock,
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

// watchCalls looks at the newest call, since history has no stream.
func watchCalls(ctx context.Context, api *web.API, changed func()) {
	var seen *v1.ListCallsResponse
	for {
		newest, err := api.History.ListCalls(ctx, &v1.ListCallsRequest{PageSize: 5})
		if err != nil {
			return
		}
		if seen == nil || !proto.Equal(seen, newest) {
			changed()
		}
		if seen = newest; !backoff.Sleep(ctx, callPollInterval) {
			return
		}
	}
}

func watchClock(ctx context.Context, _ *web.API, changed func()) {
	for changed(); backoff.Sleep(ctx, clockInterval); {
		changed()
	}
}
