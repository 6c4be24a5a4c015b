// Package mcpconn is the client's side of an MCP connection, on raw JSON: messages, the handshake,
// and many requests at once over one link. Toolrunners use it for the servers that they reach, and
// the api for those that dial in.
//
// The SDK's client is not used for requests, because it decodes results, ends the whole session
// when one request fails, and does not say whether a failed request was sent.
package mcpconn

import (
	"context"
	"errors"
	"fmt"
	"time"

	"queqiao/pkg/cause"
	"queqiao/pkg/limit"
)

const (
	// MaxMessageBytes holds a phone's photo in base64 twice, as servers send it that also give structured content.
	MaxMessageBytes = 32 << 20
	// MaxListBytes holds a list of some thousands of tools.
	MaxListBytes = 16 << 20
	// StartTimeout lets a first run of npx or uvx download its server, within a discovery job's time.
	StartTimeout = 150 * time.Second
)

// A Caller is what goes with every request that is made for one call or discovery. The zero value is
// for a session's own requests.
type Caller struct {
	// EndpointID is sent to an HTTP server as X-Endpoint-Id, unless it is empty.
	EndpointID string
	// WholeUpTo is bus.Call.WholeUpTo. A dial-in server's larger result is reduced before it crosses the bus.
	WholeUpTo int
	// Memory counts the replies that are read. It may be nil.
	Memory *limit.Hold
	// IsCall is false for a discovery. A call is likely to be followed by others, so a connection is kept ready.
	IsCall bool
}

// A Request is one JSON-RPC request, and what its transport needs to know.
type Request struct {
	Method string
	Params []byte
	Caller Caller
	// Mirrors are the arguments that Streamable HTTP repeats in headers.
	Mirrors []Mirror
	// Hear, if set, gets what the server sends on this request's own stream, and reports whether it took it.
	// It does not block: it calls reply later, with the answer to a question.
	Hear func(msg Message, reply func([]byte)) bool
}

// With returns r with another method and params.
func (r Request) With(method string, params []byte) Request {
	r.Method, r.Params = method, params
	return r
}

// A Requester carries requests to one server, any number at once.
type Requester interface {
	// Request returns the result as valid JSON, or the server's *Error, or a cause.
	// When ctx ends first, it tells the server to stop.
	Request(ctx context.Context, req Request) ([]byte, error)
}

// A Conn also carries notifications.
type Conn interface {
	Requester
	Notify(ctx context.Context, method string, params []byte) error
}

// ErrUnanswered joins the cause of a request that was sent and got no answer.
var ErrUnanswered = errors.New("sent but not answered")

// Unanswered joins err with ErrUnanswered.
func Unanswered(err error) error { return fmt.Errorf("%w: %w", ErrUnanswered, err) }

// An Error is a server's JSON-RPC error. Its message may quote a secret.
type Error struct {
	Code    int64  `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return fmt.Sprintf("JSON-RPC error %d", e.Code) }

// NotMCP is the cause of an answer that makes no sense as MCP.
var NotMCP = &cause.Kind{
	Code: "not_mcp",
	EN:   "What the server sent is not MCP. Check that the URL or command is that of an MCP server.",
	ZH:   "对方返回的内容不符合 MCP 协议，请确认地址或命令指向的是 MCP 服务。",
}
