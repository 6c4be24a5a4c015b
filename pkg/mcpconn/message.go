package mcpconn

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
)

// Methods that more than one package names.
const (
	MethodCallTool   = "tools/call"
	MethodListTools  = "tools/list"
	MethodInitialize = "initialize"
	MethodDiscover   = "server/discover"
	MethodListen     = "subscriptions/listen"

	MethodToolsChanged = "notifications/tools/list_changed"
)

// A Message is a JSON-RPC message. Its fields are parts of the bytes that it was parsed from.
type Message struct {
	ID, Params, Result []byte
	Method             string
	Error              *Error
}

// Parse validates and splits a message. It reports false for anything but a JSON object.
func Parse(data []byte) (Message, bool) {
	if jsontext.Value(data).Kind() != '{' || !rawjson.Valid(data) {
		return Message{}, false
	}
	var msg Message
	for name, value := range jsonwalk.Members(data) {
		if string(value) != "null" {
			msg.set(name, value)
		}
	}
	return msg, true
}

func (m *Message) set(name, value []byte) {
	switch string(name) {
	case "id":
		m.ID = value
	case "params":
		m.Params = value
	case "result":
		m.Result = value
	case "method":
		m.Method = jsonwalk.String(value)
	case "error":
		m.Error = &Error{Code: jsonwalk.Int(value, "code"), Message: cmp.Or(jsonwalk.String(value, "message"), jsonwalk.String(value))}
	}
}

// Answers returns the id of the request that m answers, or 0. Some servers quote the number.
func (m Message) Answers() int64 {
	if m.Method != "" {
		return 0
	}
	id, _ := strconv.ParseInt(string(bytes.Trim(m.ID, `"`)), 10, 64)
	return id
}

// Outcome returns an answer's result or its error.
func (m Message) Outcome() ([]byte, error) {
	switch {
	case m.Error != nil:
		return nil, m.Error
	case m.Result == nil:
		return nil, Unanswered(NotMCP.New())
	}
	return m.Result, nil
}

// Reply returns the answer to a server's request that reaches no client, and nil for any other message.
func (m Message) Reply() []byte {
	switch {
	case m.Method == "" || m.ID == nil:
		return nil
	case m.Method == "ping":
		return m.Succeed([]byte("{}"))
	case m.Method == MethodSample || m.Method == MethodElicit:
		return m.Fail(jsonrpc.CodeMethodNotFound, CannotAsk.EN)
	}
	return m.Fail(jsonrpc.CodeMethodNotFound, "Method not found")
}

// Succeed returns the answer to request m that has result.
func (m Message) Succeed(result []byte) []byte {
	return slices.Concat([]byte(`{"jsonrpc":"2.0","id":`), m.ID, []byte(`,"result":`), result, []byte("}"))
}

// Fail returns the answer to request m that is an error.
func (m Message) Fail(code int64, message string) []byte {
	reply := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":`, m.ID, code)
	return append(rawjson.AppendString(reply, message), "}}"...)
}

// ChangesTools reports whether m says that the server's tools or resources are no longer as listed.
func (m Message) ChangesTools() bool {
	return m.Method == MethodToolsChanged || m.Method == "notifications/resources/list_changed"
}

// Encode returns a request, or a notification when id is 0. The method needs no escaping.
func Encode(id int64, method string, params []byte) []byte {
	msg := append(make([]byte, 0, len(method)+len(params)+72), `{"jsonrpc":"2.0",`...)
	if id != 0 {
		msg = append(strconv.AppendInt(append(msg, `"id":`...), id, 10), ',')
	}
	msg = append(append(append(msg, `"method":"`...), method...), '"')
	if params != nil {
		msg = append(append(msg, `,"params":`...), params...)
	}
	return append(msg, '}')
}

// OneLine puts spaces in place of a message's line breaks, which in valid JSON stand only between tokens.
func OneLine(message []byte) []byte {
	for _, lineBreak := range []byte("\n\r") {
		rest := message
		for at := bytes.IndexByte(rest, lineBreak); at >= 0; at = bytes.IndexByte(rest, lineBreak) {
			rest[at], rest = ' ', rest[at:]
		}
	}
	return message
}
