package mcpsource

import (
	"context"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"queqiao/pkg/cause"
	"queqiao/pkg/mcpconn"
	"queqiao/pkg/netguard"
	"queqiao/services/toolrunner/source"
)

const (
	endpointEvent = "endpoint"
	// endpointTimeout is short because an SSE server names its endpoint at once,
	// whereas a Streamable HTTP server may hold the same GET open in silence.
	endpointTimeout = 5 * time.Second
)

var messageAddressFailed = &cause.Kind{
	Code: handshakeFailed,
	EN:   "The server's event stream opened, but the message address that it gave does not work. If it is behind a proxy, the proxy must pass on that address too. %s",
	ZH:   "该服务的事件流已打开，但它给出的消息地址不可用。如果它位于代理之后，代理也必须转发该地址。%s",
}

// dialSSE opens the transport of 2024-11-05: answers come on one stream, which names the URL for requests.
func dialSSE(ctx context.Context, client *source.Client, target *url.URL, events Events) (*Session, error) {
	client = client.WithCookies()
	streaming, hangUp := context.WithCancel(ctx)
	stream, named, err := openSSE(streaming, hangUp, client, target)
	if err != nil {
		hangUp()
		return nil, err
	}
	address := &messageAddress{client: client, stream: target, named: named}
	mux := mcpconn.NewMux(address.send, events.Notified)

	lost := make(chan struct{})
	go func() {
		defer close(lost)
		defer stream.close()
		mux.End(gone{netguard.Explain(pump(mux, stream.nextMessage))})
	}()
	session, err := openLink(ctx, link{mux: mux, lost: lost, close: func() { hangUp(); <-lost }}, remoteHandshakeTimeout, events)
	if err != nil && address.working.Load() == nil {
		err = stepError{messageAddressFailed, err}
	}
	return session, err
}

// A messageAddress is where an SSE session's messages go. It may be at another origin, which then gets no credentials.
type messageAddress struct {
	client        *source.Client
	stream, named *url.URL
	working       atomic.Pointer[url.URL] // nil until a message has been taken
}

func (a *messageAddress) send(ctx context.Context, caller source.Caller, message []byte) error {
	post := func(to *url.URL) error {
		return send(a.client.For(caller), newRequest(ctx, http.MethodPost, to, http.Header{"Content-Type": jsonType}, message))
	}
	if to := a.working.Load(); to != nil {
		return post(to)
	}
	to := a.named
	err := post(to)
	if prefixed := withPrefix(a.stream, to); notServed(err) != 0 && prefixed != nil {
		to, err = prefixed, post(prefixed)
	}
	if err == nil {
		a.working.Store(to)
	}
	return err
}

// withPrefix returns named under the path at which a proxy serves the stream, of which the server knows nothing:
// /messages becomes /lamp/messages for a stream at /lamp/sse. It returns nil if there is no such path.
func withPrefix(stream, named *url.URL) *url.URL {
	folder := func(u *url.URL) string { return strings.TrimSuffix(path.Dir(path.Clean("/"+u.Path)), "/") }
	prefix := strings.TrimSuffix(folder(stream), folder(named))
	if prefix == "" || !source.SameOrigin(stream, named) || strings.HasPrefix(named.Path, prefix+"/") {
		return nil
	}
	prefixed := *named
	prefixed.Path, prefixed.RawPath = prefix+named.Path, ""
	return &prefixed
}

func openSSE(ctx context.Context, hangUp func(), client *source.Client, target *url.URL) (*eventStream, *url.URL, error) {
	impatience := time.AfterFunc(remoteHandshakeTimeout, hangUp)
	defer impatience.Stop()
	body, err := get(ctx, client, target, http.Header{})
	if err != nil {
		if ctx.Err() != nil {
			err = mcpconn.NotMCP.New()
		}
		return nil, nil, err
	}
	impatience.Reset(endpointTimeout)
	stream := &eventStream{limit: mcpconn.MaxMessageBytes}
	stream.open(body)
	for {
		name, data, err := stream.next()
		if err == nil && name != endpointEvent {
			continue
		}
		endpoint, parseErr := target.Parse(strings.TrimSpace(string(data)))
		if err != nil || parseErr != nil {
			stream.close()
			return nil, nil, mcpconn.NotMCP.New()
		}
		return stream, endpoint, nil
	}
}
