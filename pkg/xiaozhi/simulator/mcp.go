package simulator

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/gorilla/websocket"

	"queqiao/pkg/backoff"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/pkg/xiaozhi"
)

// pollInterval is how often WaitForTools looks again.
const pollInterval = 20 * time.Millisecond

// A Tool is an entry of the list that an agent fetched.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"inputSchema"`
}

// A Result is the answer to a call.
type Result struct {
	// Text is what the model reads: the first block on a relay, elsewhere every text block, one a line.
	Text    string
	IsError bool
	// Frame is the whole JSON-RPC reply.
	Frame []byte
}

// An RPCError is a JSON-RPC error reply.
type RPCError struct {
	Code    int
	Message string
}

func (e *RPCError) Error() string { return fmt.Sprintf("JSON-RPC error %d: %s", e.Code, e.Message) }

// Tools returns the tools that the agent sees now. The cloud sees those that it listed when the
// socket opened, a relay starts a new conversation, and a generic peer lists them again.
func (a *Agent) Tools(ctx context.Context) ([]Tool, error) {
	socket, err := a.Socket(ctx)
	if err != nil {
		return nil, err
	}
	switch a.profile {
	case Cloud:
		return socket.tools, nil
	case Relay:
		conversation, n := uuid.NewString(), 0
		return socket.converse(ctx, func(ctx context.Context, method, params string) ([]byte, error) {
			n++
			return socket.exchange(ctx, socket.formatID(conversation, n), method, params)
		})
	}
	return readTools(socket.Request(ctx, "tools/list", "{}"))
}

// WaitForTools waits, through any reconnects, until the agent sees a list that satisfies want.
func (a *Agent) WaitForTools(ctx context.Context, want func([]Tool) bool) ([]Tool, error) {
	for {
		tools, err := a.Tools(ctx)
		if err == nil && want(tools) {
			return tools, nil
		}
		if err != nil && !errors.Is(err, ErrClosed) {
			return nil, err
		}
		if !backoff.Sleep(ctx, pollInterval) {
			return nil, fmt.Errorf("the agent still sees %v: %w", Names(tools), ctx.Err())
		}
	}
}

// WaitForTool waits until the agent sees the named tool, and returns the whole list.
func (a *Agent) WaitForTool(ctx context.Context, name string) ([]Tool, error) {
	return a.WaitForTools(ctx, func(tools []Tool) bool { return slices.Contains(Names(tools), name) })
}

// Names returns the tools' names, in order.
func Names(tools []Tool) []string {
	names := make([]string, len(tools))
	for i, tool := range tools {
		names[i] = tool.Name
	}
	return names
}

// Call waits for a socket and calls a tool on it, once. arguments is a JSON object.
func (a *Agent) Call(ctx context.Context, tool, arguments string) (Result, error) {
	socket, err := a.Socket(ctx)
	if err != nil {
		return Result{}, err
	}
	return socket.Call(ctx, tool, arguments)
}

// Call calls a tool. arguments is a JSON object, sent byte for byte. A JSON-RPC error is an *RPCError.
func (s *Socket) Call(ctx context.Context, tool, arguments string) (Result, error) {
	params := `{"name":` + string(rawjson.AppendString(nil, tool)) + `,"arguments":` + arguments + `}`
	frame, err := s.Request(ctx, "tools/call", params)
	reply, err := readResult(frame, err)
	if err != nil {
		return Result{Frame: frame}, err
	}
	var texts []string
	for i, block := range slices.Collect(jsonwalk.Elements(jsonwalk.Get(reply, "content"))) {
		if jsonwalk.String(block, "type") == "text" && (i == 0 || s.agent.profile != Relay) {
			texts = append(texts, jsonwalk.String(block, "text"))
		}
	}
	return Result{Text: strings.Join(texts, "\n"), IsError: jsonwalk.Plain(reply, "isError") == "true", Frame: frame}, nil
}

// handshake is what the cloud and generic peers do as soon as a socket opens.
func (s *Socket) handshake() {
	ctx, cancel := context.WithTimeout(context.Background(), s.agent.server.config.InitializeTimeout)
	defer cancel()
	tools, err := s.converse(ctx, s.Request)
	switch {
	case errors.Is(err, ErrClosed):
	case errors.Is(err, context.DeadlineExceeded):
		s.Close(xiaozhi.CloseUnanswered, "")
	case err != nil:
		s.Close(websocket.CloseProtocolError, "")
	default:
		s.tools = tools
		s.agent.update(func() {
			s.handshaken = true
			s.agent.chooseNewest()
		})
	}
}

func (s *Socket) converse(ctx context.Context, request func(ctx context.Context, method, params string) ([]byte, error)) ([]Tool, error) {
	version := profiles[s.agent.profile].protocolVersion
	reply, err := readResult(request(ctx, "initialize",
		`{"protocolVersion":"`+version+`","capabilities":{},"clientInfo":{"name":"simulated-xiaozhi","version":"1"}}`))
	if err != nil {
		return nil, err
	}
	if got := jsonwalk.String(reply, "protocolVersion"); got == "" || got > version {
		return nil, fmt.Errorf("asked for protocol version %s and got %q", version, got)
	}
	if err := s.Send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`); err != nil {
		return nil, err
	}
	return readTools(request(ctx, "tools/list", "{}"))
}

func readResult(frame []byte, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	if !json.Valid(frame) {
		return nil, fmt.Errorf("the reply is not JSON: %.200s", frame)
	}
	if result := jsonwalk.Get(frame, "result"); result != nil {
		return result, nil
	}
	failure := jsonwalk.Get(frame, "error")
	return nil, &RPCError{Code: int(jsonwalk.Int(failure, "code")), Message: jsonwalk.String(failure, "message")}
}

// readTools reads one page, and gives up at a null, as the strictest peers do.
func readTools(frame []byte, err error) ([]Tool, error) {
	reply, err := readResult(frame, err)
	if err != nil {
		return nil, err
	}
	list := jsonwalk.Get(reply, "tools")
	if !bytes.HasPrefix(list, []byte("[")) {
		return nil, errors.New("the list has no tools array")
	}
	for tool := range jsonwalk.Elements(list) {
		if string(jsonwalk.Get(tool, "description")) == "null" || string(jsonwalk.At(tool, "inputSchema", "required")) == "null" {
			return nil, fmt.Errorf("tool %s has a null description or required", jsonwalk.Get(tool, "name"))
		}
	}
	var tools []Tool
	if err := json.Unmarshal(list, &tools); err != nil {
		return nil, fmt.Errorf("read the tool list: %w", err)
	}
	return tools, nil
}
