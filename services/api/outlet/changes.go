package outlet

import (
	"bytes"
	"context"
	"net/http"
	"sync"
	"time"

	"queqiao/pkg/backoff"
	"queqiao/pkg/cause"
	"queqiao/pkg/limit"
	"queqiao/pkg/mcpconn"
)

const (
	// maxListeners is more editors than one person has open with one key.
	maxListeners = 64
	// lookInterval is how soon a listener hears of a change, or loses its stream with its key.
	lookInterval = 500 * time.Millisecond
	// keepAliveInterval is within the minute after which proxies close a silent stream.
	keepAliveInterval = 25 * time.Second
)

var tooManyListeners = &cause.Kind{
	Code: "outlet_too_many_streams",
	EN:   "This key already has %d streams open for news of changes.",
	ZH:   "此密钥已打开 %d 个用于接收变更通知的连接。",
}

// watchTools calls changed each time that the client's tool list changes, until stop returns.
// The context also ends when the key is refused or the replica stops.
func (h *Handler) watchTools(ctx context.Context, r *request, changed func()) (_ context.Context, stop func(), _ error) {
	if !h.listeners.Take(r.token, 1, limit.Cap{PerKey: maxListeners}) {
		return nil, nil, tooManyListeners.New(maxListeners)
	}
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		defer h.listeners.Release(r.token, 1)
		defer cancel()
		defer context.AfterFunc(h.draining, cancel)()
		for last := r.set; backoff.Sleep(ctx, lookInterval); {
			now, err := h.views.get(r.token, r.endpointID)
			if err != nil {
				return // the client learns why when it comes back
			}
			if now.set != last && !bytes.Equal(now.set.FullList(), last.FullList()) {
				changed()
			}
			last = now.set
		}
	})
	return ctx, func() { cancel(); watching.Wait() }, nil
}

// serveChanges serves a session's GET, which stands in for subscriptions/listen before 2026-07-28.
func (h *Handler) serveChanges(r *request) {
	ctx, stop, err := h.watchTools(r.open, r, func() { r.stream.send(mcpconn.Encode(0, mcpconn.MethodToolsChanged, nil)) })
	if err != nil {
		refuse(r.stream, http.StatusTooManyRequests, err)
		return
	}
	defer stop()
	for open := r.stream.keepAlive(); open; {
		open = backoff.Sleep(ctx, keepAliveInterval) && r.stream.keepAlive()
	}
}
