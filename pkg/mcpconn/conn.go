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
)

const (
	// MaxMessageBytes holds a phone's photo in base64 twice, as servers send it that also give structured content.
	MaxMessageBytes = 32 << 20
	// MaxListBytes holds a list of some thousands of tools.
	MaxListBytes = 16 << 20
	// StartTimeout lets a first run of npx or uvx download its server, within a discovery job's time.
	StartTimeout = 150 * time.Second
)

// A Requester carries requests to one server, any number at once.
type Requester interface {
	// Request returns the result as valid JSON, or the server's *Error, or a cause.
	// When ctx ends first, it tells the server to stop.
	Request(ctx context.Context, method string, params []byte) ([]byte, error)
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
