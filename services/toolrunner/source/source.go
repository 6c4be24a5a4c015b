// Package source defines what each kind of server implements, and holds what those kinds share:
// errors that say whether a tool may have run, and an HTTP client that never runs one twice.
package source

import (
	"context"
	"errors"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/mcpconn"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
)

// A Source is one revision of one server's settings. Making one does no I/O: it connects or loads
// on first use, and again after a failure. Its methods may run concurrently, and their errors are
// causes.
type Source interface {
	// ListTools asks the server afresh. A toolrunner may get calls without ever having listed.
	ListTools(ctx context.Context, caller Caller) ([]*v1.Tool, error)
	// Call runs a tool at most once. It returns an MCP result as JSON. A tool that ran and failed
	// is a result with isError. An error says that the tool did not run, unless it is marked by Unsure.
	Call(ctx context.Context, req Request) (result []byte, err error)
	// Close releases connections and children. No other method is running or will be called.
	Close()
}

// A Request is one call of a tool.
type Request struct {
	// Params are those of an MCP tools/call, as JSON.
	Params []byte
	Caller Caller
	// Line is nil unless the call's client listens while it runs. Features are what that client takes.
	Line     Line
	Features mcpconn.ClientFeatures
}

// A Caller holds the values of one call or discovery that reach the transport.
type Caller = mcpconn.Caller

// A Line leads to the client behind a call.
type Line interface {
	// Tell passes on a JSON-RPC notification, and does not block.
	Tell(notification []byte)
	// Ask takes MCP's inputRequests, and returns a JSON-RPC message whose result is the inputResponses.
	Ask(ctx context.Context, requests []byte) ([]byte, error)
}

// A Preparer is a Source whose first call is faster when it has been told to expect one.
type Preparer interface {
	// Prepare runs no tool, and does not block.
	Prepare()
}

// A Detailer is a Source with more to show in its server's status.
type Detailer interface {
	Details() Details
}

// Details go into a server's status.
type Details struct {
	ProtocolVersion string
	StderrTail      string
	// Warning is shown while the server is healthy.
	Warning *v1.Cause
}

// Failures that any kind of source can have.
var (
	UnknownTool = &cause.Kind{
		Code: "tool_gone",
		EN:   "The server no longer has a tool named %q.",
		ZH:   "该服务已不再提供名为 %q 的工具。",
	}
	TooLarge = &cause.Kind{
		Code: "reply_too_large",
		EN:   "The server's reply is larger than the limit of %d KiB. Ask for less at a time.",
		ZH:   "服务返回的内容超过 %d KiB 的上限，请缩小请求范围。",
	}
)

// Unsure marks a failure that came after the request left, so the tool may have run.
func Unsure(err error) error { return unsure{err} }

// MayHaveRun reports whether err was marked by Unsure.
func MayHaveRun(err error) bool {
	_, marked := errors.AsType[unsure](err)
	return marked
}

type unsure struct{ error }

func (u unsure) Unwrap() error { return u.error }

// ToolName returns the name in the params of a call. It stops there, so the arguments that follow cost nothing.
func ToolName(params []byte) string {
	for key, value := range jsonwalk.Members(params) {
		if string(key) == "name" {
			return jsonwalk.String(value)
		}
	}
	return ""
}

// TextResult encodes an MCP result of one text block.
func TextResult(text string, isError bool) []byte {
	result := append(make([]byte, 0, len(text)+64), `{"content":[{"type":"text","text":`...)
	result = append(rawjson.AppendString(result, text), `}]`...)
	if isError {
		result = append(result, `,"isError":true`...)
	}
	return append(result, '}')
}
