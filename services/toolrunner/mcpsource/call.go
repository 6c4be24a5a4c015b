package mcpsource

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"queqiao/pkg/backoff"
	"queqiao/pkg/cause"
	"queqiao/pkg/mcpconn"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/toolset/schema"
	"queqiao/services/toolrunner/source"
)

// maxRounds bounds how often a server may ask us to come back with its state, as in the SDK.
const maxRounds = 10

var roundDelay = backoff.Policy{Min: 10 * time.Millisecond, Max: 2 * time.Second}

// Call implements source.Source.
func (s *Source) Call(ctx context.Context, call source.Request) ([]byte, error) {
	result, err := s.call(ctx, call)
	switch {
	case err == nil && result[0] == '{':
		return result, nil
	case err == nil:
		return nil, source.Unsure(mcpconn.NotMCP.New())
	case mayHaveRun(err):
		return nil, source.Unsure(explain(err, s.masker))
	}
	return nil, explain(err, s.masker)
}

func (s *Source) call(ctx context.Context, call source.Request) ([]byte, error) {
	name := source.ToolName(call.Params)
	var wanted resource
	isResource := false
	if strings.HasPrefix(name, resourcePrefix) {
		listed, err := s.listed(ctx, call.Caller)
		if err != nil {
			return nil, err
		}
		wanted, isResource = listed.resources[name]
	}
	req := mcpconn.Request{Method: mcpconn.MethodCallTool, Params: call.Params, Caller: call.Caller}
	var c *client
	if call.Line != nil {
		running, end := context.WithCancel(ctx)
		defer end()
		c, req.Params = s.newClient(running, call)
		req.Hear = c.hear
	}
	if isResource { // on the session that the client's tools use, whose state it may show
		return s.read(ctx, c, wanted, req)
	}
	if asTask, err := s.needsTask(ctx, call.Caller, name); err != nil {
		return nil, err
	} else if asTask {
		return s.complete(ctx, c, req.With(callAsTask, req.Params))
	}
	if known := s.catalog.Load(); known != nil {
		req.Mirrors = known.mirrors[name]
	}
	result, err := s.complete(ctx, c, req)
	// Only the schema says which arguments go in headers too. A server that misses them runs nothing.
	if said, ok := errors.AsType[*mcpconn.Error](err); ok && said.Code == mcp.CodeHeaderMismatch &&
		!mayHaveRun(err) && s.Details().ProtocolVersion >= mcpconn.StatelessVersion {
		s.catalog.Store(nil)
		if listed, listErr := s.listed(ctx, call.Caller); listErr == nil {
			req.Mirrors = listed.mirrors[name]
			return s.complete(ctx, c, req)
		}
	}
	return result, err
}

// complete repeats a request for as long as a stateless server hands back its state,
// with the answers to its questions. c may be nil.
func (s *Source) complete(ctx context.Context, c *client, req mcpconn.Request) ([]byte, error) {
	next := req
	for round := range maxRounds {
		result, stateless, err := s.request(ctx, c, next)
		if err != nil && round > 0 { // the earlier rounds began the work
			return nil, source.Unsure(err)
		}
		if err != nil || !stateless || !bytes.Contains(result, []byte(`_required"`)) ||
			string(jsonwalk.Get(result, "resultType")) != `"input_required"` {
			return result, err
		}
		if round == maxRounds-1 { // nobody should answer a question in vain
			break
		}
		again := schema.Parse(req.Params)
		if state := jsonwalk.Get(result, "requestState"); state != nil {
			again = again.With("requestState", state)
		}
		switch requests := jsonwalk.Get(result, "inputRequests"); {
		case len(schema.Parse(requests)) == 0:
			if !backoff.Sleep(ctx, roundDelay.Delay(round)) {
				return nil, mcpconn.Unanswered(ctx.Err())
			}
		case c.answers(requests):
			responses, err := c.ask(ctx, requests)
			if err != nil {
				return nil, whyNoInput(ctx, err)
			}
			again = again.With("inputResponses", responses)
		default:
			return nil, mcpconn.CannotAsk.New()
		}
		next.Params = again.Encode()
	}
	return nil, mcpconn.CannotAsk.New()
}

// NoInput ends a call whose client did not answer the tool's question.
var NoInput = &cause.Kind{
	Code: "input_refused",
	EN:   "The tool stopped to ask for more input, and the client did not give it: %s",
	ZH:   "工具中途要求补充信息，但客户端未能提供：%s",
}

func whyNoInput(ctx context.Context, err error) error {
	if said, ok := errors.AsType[*mcpconn.Error](err); ok {
		return NoInput.New(said.Message)
	} else if ctx.Err() != nil {
		return mcpconn.Unanswered(ctx.Err())
	}
	return err
}
