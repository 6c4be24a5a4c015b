package mcpsource

import (
	"context"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"queqiao/pkg/mcpconn"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/services/toolrunner/source"
)

const (
	versionHeader = "Mcp-Protocol-Version"
	sessionHeader = "Mcp-Session-Id"

	// asideTimeout bounds a request whose failure changes nothing.
	asideTimeout = 3 * time.Second
	// streamPatience is how long a call waits for a server that sends no headers before its first event.
	streamPatience = 500 * time.Millisecond
)

// A streamable is a Streamable HTTP session. Each request is a POST of its own, made on the
// caller's goroutine, so nothing that happens to one can touch another.
type streamable struct {
	client *source.Client
	target *url.URL
	events Events
	lastID atomic.Int64

	// Header values, set by the handshake and only read after it.
	session, version []string
	stateless        bool
}

func dialStreamable(ctx context.Context, client *source.Client, target *url.URL, events Events) (*Session, error) {
	c := &streamable{client: client.WithCookies(), target: target, events: events}
	greeting, err := c.greet(ctx, 0)
	if err != nil {
		return nil, err
	}
	// A server that keeps no session can announce changes only in the stateless revision.
	if c.session == nil && greeting.MayUpgrade() {
		probe, cancel := context.WithTimeout(ctx, asideTimeout)
		defer cancel()
		if newer, err := mcpconn.Discover(probe, c); err == nil {
			greeting = newer
		}
	}
	c.stateless = greeting.Stateless()
	announces := (greeting.ToolsChange || greeting.ResourcesChange) && (c.session != nil || c.stateless)
	session := c.start(ctx, greeting, announces, func() {})
	if c.session != nil && !c.stateless {
		session.another = c.dialPrivate
	}
	return session, nil
}

// dialPrivate opens one more session to c's server, on which it may ask questions and log.
func (c *streamable) dialPrivate(ctx context.Context, capabilities mcpconn.Capabilities, events Events) (*Session, error) {
	own := &streamable{client: c.client.WithCookies(), target: c.target, events: events}
	greeting, err := own.greet(ctx, capabilities)
	if err != nil {
		return nil, err
	}
	if greeting.Logs {
		limited, cancel := context.WithTimeout(ctx, asideTimeout)
		defer cancel()
		_, _ = own.Request(limited, mcpconn.Request{Method: "logging/setLevel", Params: []byte(`{"level":"debug"}`)}) // calls work without logs
	}
	// Many servers ask on the session's own stream, and drop the question if it is not open yet.
	opening, opened := context.WithTimeout(ctx, streamPatience)
	defer opened()
	session := own.start(ctx, greeting, true, opened)
	<-opening.Done()
	return session, nil
}

func (c *streamable) greet(ctx context.Context, capabilities mcpconn.Capabilities) (mcpconn.Greeting, error) {
	greeting, err := handshake(ctx, c, capabilities, remoteHandshakeTimeout)
	if err != nil {
		c.endSession()
	}
	return greeting, err
}

// start returns the session. If it listens, it calls opened once the server has taken or refused its stream.
func (c *streamable) start(ctx context.Context, greeting mcpconn.Greeting, listens bool, opened func()) *Session {
	ctx, stop := context.WithCancel(ctx)
	var listening sync.WaitGroup
	if listens {
		listening.Go(func() { c.listen(ctx, greeting, opened) })
	}
	return &Session{Requester: c, Greeting: greeting, Close: func() {
		stop()
		listening.Wait()
		c.endSession()
	}}
}

func (c *streamable) endSession() {
	if c.session == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), asideTimeout)
	defer cancel()
	_ = send(c.client, newRequest(ctx, http.MethodDelete, c.target, c.header(), nil)) // a courtesy
}

func (c *streamable) header() http.Header {
	header := make(http.Header, 6)
	if c.session != nil {
		header[sessionHeader] = c.session
	}
	if c.version != nil {
		header[versionHeader] = c.version
	}
	return header
}

func (c *streamable) post(ctx context.Context, body []byte) *http.Request {
	header := c.header()
	header["Content-Type"], header["Accept"] = jsonType, eitherType
	return newRequest(ctx, http.MethodPost, c.target, header, body)
}

// Notify implements mcpconn.Conn.
func (c *streamable) Notify(ctx context.Context, method string, params []byte) error {
	return send(c.client, c.post(ctx, mcpconn.Encode(0, method, params)))
}

// Request implements mcpconn.Conn.
func (c *streamable) Request(ctx context.Context, req mcpconn.Request) ([]byte, error) {
	id, method := c.lastID.Add(1), req.Method
	stateless := c.stateless || method == mcpconn.MethodDiscover
	post := c.post(ctx, mcpconn.Encode(id, method, req.Params))
	post.Header["Mcp-Method"] = []string{method} // older servers ignore it, and until the handshake ends any may be new
	if stateless {
		setStatelessHeaders(post.Header, req)
	}
	result, err := c.exchange(post, req, id)
	if err == nil && method == mcpconn.MethodInitialize {
		c.version = []string{jsonwalk.String(result, "protocolVersion")}
	}
	if err == nil || ctx.Err() == nil {
		return result, err
	}
	if !mayHaveRun(err) {
		return nil, err
	}
	if !stateless { // there, hanging up has cancelled it
		mcpconn.Cancel(c, id, method)
	}
	return nil, mcpconn.Unanswered(ctx.Err())
}

// setStatelessHeaders repeats parts of a request in its headers, for the server's load balancer.
func setStatelessHeaders(header http.Header, req mcpconn.Request) {
	header[versionHeader] = []string{mcpconn.StatelessVersion}
	switch req.Method {
	case mcpconn.MethodCallTool:
		header["Mcp-Name"] = []string{mcpconn.HeaderText(source.ToolName(req.Params))}
	case "resources/read":
		header["Mcp-Name"] = []string{mcpconn.HeaderText(jsonwalk.String(req.Params, "uri"))}
	}
	for _, m := range req.Mirrors {
		if text, ok := m.Text(req.Params); ok {
			header[m.Header] = []string{mcpconn.HeaderText(text)}
		}
	}
}

func (c *streamable) exchange(post *http.Request, req mcpconn.Request, id int64) ([]byte, error) {
	resp, err := c.client.For(req.Caller).Do(post)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if !succeeded(resp) {
		return nil, failure(c.client, resp, id)
	}
	if req.Method == mcpconn.MethodInitialize && resp.Header.Get(sessionHeader) != "" {
		c.session = []string{resp.Header.Get(sessionHeader)}
	}
	if isEventStream(resp) {
		stream := eventStream{limit: mcpconn.MaxMessageBytes}
		stream.open(resp.Body)
		return c.await(post.Context(), req, &stream, id)
	}
	body, err := source.ReadBody(resp, mcpconn.MaxMessageBytes)
	if err != nil {
		return nil, err
	}
	if answer, _ := mcpconn.Parse(body); answers(answer, id) {
		return answer.Outcome()
	}
	return nil, mcpconn.Unanswered(mcpconn.NotMCP.New())
}

// answers also takes an error with no id, which in a request's own response can only be for it.
func answers(msg mcpconn.Message, id int64) bool {
	return msg.Answers() == id || msg.ID == nil && msg.Error != nil
}
