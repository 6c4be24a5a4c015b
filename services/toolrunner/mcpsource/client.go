package mcpsource

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"queqiao/pkg/bus"
	"queqiao/pkg/cause"
	"queqiao/pkg/limit"
	"queqiao/pkg/mcpconn"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/redact"
	"queqiao/services/toolrunner/source"
)

// maxWaitingQuestions is how many of a server's requests may wait for one call's client, which takes one at a time.
const maxWaitingQuestions = 8

// A client is whoever made a call, if it listens while the call runs.
type client struct {
	mcpconn.ClientFeatures
	line   source.Line
	memory *limit.Hold
	call   context.Context // ends with the call
	masker *redact.Masker

	mu      sync.Mutex
	waiting map[string]context.CancelFunc // the server's open requests, by id
}

// newClient returns a call's client, which listens until ctx ends, and the params to send. If the client wants
// progress, they have a token. It is ours and cannot be guessed, so it ties progress to the call on any transport.
func (s *Source) newClient(ctx context.Context, call source.Request) (c *client, params []byte) {
	c = &client{ClientFeatures: call.Features, line: call.Line, memory: call.Caller.Memory, call: ctx, masker: s.masker, waiting: map[string]context.CancelFunc{}}
	if !c.Progress {
		return c, call.Params
	}
	token := rand.Text()
	s.byToken.Store(token, c)
	context.AfterFunc(ctx, func() { s.byToken.Delete(token) })
	return c, mcpconn.EditMeta(call.Params, `"progressToken":"`+token+`"`, func(key string) bool { return key == "progressToken" })
}

// Progress takes the params of a server's progress notification, as valid JSON. It does not block.
func (s *Source) Progress(params []byte) {
	if c, ok := s.byToken.Load(string(jsonwalk.Text(jsonwalk.Get(params, "progressToken")))); ok {
		c.(*client).line.Tell(mcpconn.Encode(0, mcpconn.MethodProgress, s.masker.Notice(params)))
	}
}

// hear takes a message that is surely meant for this client, and reports false if it has no use for it.
// It does not block: reply is called later, with the answer to a request.
func (c *client) hear(msg mcpconn.Message, reply func([]byte)) bool {
	switch {
	case msg.ID != nil:
		// A session keeps the roots that it is given, and some servers widen their access to them.
		return (c.Capabilities&^mcpconn.Roots).Answer(msg.Method, msg.Params) && c.pose(msg, reply)
	case msg.Method == mcpconn.MethodLog:
		c.log(msg.Params)
	case msg.Method == mcpconn.MethodCancelled:
		c.withdraw(string(jsonwalk.Get(msg.Params, "requestId")))
	default:
		return false
	}
	return true
}

// log masks the server's secrets, as in its standard error.
func (c *client) log(params []byte) {
	if c.Logs == 0 || len(params) > bus.MaxNoticeBytes || mcpconn.ReadLevel(jsonwalk.Get(params, "level")) < c.Logs {
		return
	}
	c.line.Tell(mcpconn.Encode(0, mcpconn.MethodLog, c.masker.Notice(params)))
}

func (c *client) pose(request mcpconn.Message, reply func([]byte)) bool {
	id := string(request.ID)
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.waiting) >= maxWaitingQuestions || c.waiting[id] != nil || !mcpconn.IsObject(request.Params) {
		return false
	}
	ctx, cancel := context.WithCancel(c.call)
	c.waiting[id] = cancel
	go func() {
		const key = "input"
		responses, err := c.ask(ctx, []byte(`{"`+key+`":{"method":"`+request.Method+`","params":`+string(request.Params)+`}}`))
		if !c.withdraw(id) {
			return
		}
		if err == nil {
			reply(request.Succeed(jsonwalk.Get(responses, key)))
		} else if said, ok := errors.AsType[*mcpconn.Error](err); ok {
			reply(request.Fail(said.Code, said.Message))
		} else if bus.AskedTooMuch.Is(err) {
			reply(request.Fail(jsonrpc.CodeInvalidRequest, cause.Of(err).GetMessage()))
		} else {
			reply(request.Reply())
		}
	}()
	return true
}

// withdraw ends the wait for an answer, and reports whether there was one.
func (c *client) withdraw(id string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	cancel := c.waiting[id]
	if cancel != nil {
		cancel()
		delete(c.waiting, id)
	}
	return cancel != nil
}

// ask returns a response to each request, or the client's *mcpconn.Error.
func (c *client) ask(ctx context.Context, requests []byte) ([]byte, error) {
	answer, err := c.line.Ask(ctx, requests)
	if err != nil {
		return nil, err
	}
	msg, _ := mcpconn.Parse(answer)
	return msg.Outcome()
}

// answers reports whether the client, which may be nil, can answer all of a stateless server's inputRequests.
func (c *client) answers(requests []byte) bool {
	for _, request := range jsonwalk.Members(requests) {
		if c == nil || !c.Capabilities.Answer(string(jsonwalk.Text(jsonwalk.Get(request, "method"))), jsonwalk.Get(request, "params")) {
			return false
		}
	}
	return true
}
