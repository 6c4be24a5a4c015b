package mcpsource

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"queqiao/pkg/cause"
	"queqiao/pkg/mcpconn"
	"queqiao/services/toolrunner/source"
)

// remoteHandshakeTimeout allows for a hosted server that starts on demand.
const remoteHandshakeTimeout = 30 * time.Second

// probeSession tells whoever reads a server's log what the request is.
const probeSession = "queqiao-probe"

var (
	badURL = &cause.Kind{
		Code: "bad_server_url",
		EN:   "The server's URL must start with http:// or https:// and name a host.",
		ZH:   "服务地址必须以 http:// 或 https:// 开头并包含主机名。",
	}
	wrongPath = &cause.Kind{
		Code: "wrong_path",
		EN:   "There is no MCP server at that path (HTTP %d). Check the URL, which often ends in /mcp or /sse.",
		ZH:   "该路径下没有 MCP 服务（HTTP %d），请检查地址，通常以 /mcp 或 /sse 结尾。",
	}
)

// A Remote dials a server by URL. The transport that people declare is often wrong,
// so it tries the other too, and remembers which one worked.
type Remote struct {
	Client *source.Client
	URL    string
	// SSE puts the SSE transport before Streamable HTTP.
	SSE bool
}

// Dial implements Dialer.
func (r *Remote) Dial(ctx context.Context, events Events) (*Session, error) {
	target, err := url.Parse(r.URL)
	if err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https" {
		return nil, badURL.New()
	}
	first, second := dialStreamable, dialSSE
	if r.SSE {
		first, second = second, first
	}
	session, err := first(ctx, r.Client, target, events)
	if !maybeWrongTransport(err) {
		return session, err
	}
	session, otherErr := second(ctx, r.Client, target, events)
	switch {
	case !maybeWrongTransport(otherErr):
		r.SSE = !r.SSE
		return session, otherErr
	case inLaterStep(err):
	case inLaterStep(otherErr):
		err = otherErr
	case notServed(err) != 0: // only here, where nothing has answered yet, is the URL in doubt
		err = wrongPath.New(notServed(err))
	}
	return nil, err
}

// Answers reports whether a server, and not just its proxy, answers a ping in any way, a refusal included.
// The ping names a session that does not exist, because some servers open one for any request that names none.
func Answers(ctx context.Context, client *source.Client, address string) bool {
	target, err := url.Parse(address)
	if err != nil {
		return false
	}
	header := http.Header{"Content-Type": jsonType, "Accept": eitherType, sessionHeader: {probeSession}}
	resp, err := client.Do(newRequest(ctx, http.MethodPost, target, header, mcpconn.Encode(1, "ping", nil))) //nolint:bodyclose // discard closes it
	if err != nil {
		return false
	}
	discard(resp)
	return resp.StatusCode < http.StatusBadGateway
}

func maybeWrongTransport(err error) bool {
	_, rejected := errors.AsType[*mcpconn.Error](err)
	return rejected || badStatus.Is(err) || mcpconn.NotMCP.Is(err)
}

// newRequest is http.NewRequestWithContext for a URL that is parsed already.
func newRequest(ctx context.Context, method string, target *url.URL, header http.Header, body []byte) *http.Request {
	req := &http.Request{Method: method, URL: target, Header: header}
	if body != nil {
		req.ContentLength = int64(len(body))
		req.Body = io.NopCloser(bytes.NewReader(body))
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	}
	return req.WithContext(ctx)
}

// Header values that requests share. ModelScope refuses a charset in the content type.
var (
	jsonType   = []string{"application/json"}
	streamType = []string{"text/event-stream"}
	eitherType = []string{"application/json, text/event-stream"}
)

func succeeded(resp *http.Response) bool { return resp.StatusCode/100 == 2 }

// send delivers a message that gets no answer in the response.
func send(client *source.Client, req *http.Request) error {
	resp, err := client.Do(req) //nolint:bodyclose // failure and discard close it
	if err != nil {
		return err
	}
	if !succeeded(resp) {
		return failure(client, resp, 0)
	}
	discard(resp)
	return nil
}

// discard reads and closes a response, only to keep its connection.
func discard(resp *http.Response) {
	if !isEventStream(resp) {
		_, _ = source.ReadBody(resp, maxErrorBytes)
		return
	}
	var stream eventStream
	stream.open(resp.Body)
	stream.finish()
	stream.close()
}

// get opens an event stream.
func get(ctx context.Context, client *source.Client, target *url.URL, header http.Header) (io.ReadCloser, error) {
	header["Accept"] = streamType
	resp, err := client.Do(newRequest(ctx, http.MethodGet, target, header, nil))
	switch {
	case err != nil:
		return nil, err
	case !succeeded(resp):
		return nil, failure(client, resp, 0)
	case !isEventStream(resp):
		resp.Body.Close()
		return nil, mcpconn.NotMCP.New()
	}
	return resp.Body, nil
}
