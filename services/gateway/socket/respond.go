package socket

import (
	"fmt"
	"strings"

	"queqiao/pkg/bus"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
)

// protocolVersions are the MCP revisions that begin with initialize, oldest first.
var protocolVersions = []string{"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"}

var (
	serverInfo     = `{"name":"queqiao","version":` + string(rawjson.AppendString(nil, bus.Version())) + `}`
	methodNotFound = []byte(`{"code":-32601,"message":"Method not found"}`)
	unreadable     = fmt.Appendf(nil, `{"code":-32700,"message":"The request is not valid JSON, is nested more than %d deep, or is over %d MiB."}`,
		rawjson.MaxDepth, maxRequestBytes>>20)

	replyStart   = []byte(`{"jsonrpc":"2.0","id":`)
	resultMember = []byte(`,"result":`)
	errorMember  = []byte(`,"error":`)
	replyEnd     = []byte(`}`)
	emptyResult  = []byte(`{}`)
	toolsChanged = []byte(`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)
)

// respond handles one frame. All but calls are answered before the next frame is read,
// so a peer that does not read its replies slows only itself.
func (s *Socket) respond(frame []byte) {
	r, ok := parseRequest(frame)
	switch {
	case !ok:
	case r.method == "notifications/cancelled":
		s.cancelCall(jsonwalk.Get(r.params, "requestId"))
	case r.id == nil || strings.HasPrefix(r.method, "notifications/"):
	case r.unreadable:
		s.reply(r.id, errorMember, unreadable)
	case r.method == "tools/call":
		s.startCall(r.id, r.params)
	case r.method == "tools/list":
		s.reply(r.id, resultMember, s.host.ListTools())
	case r.method == "initialize":
		version := chooseVersion(string(jsonwalk.Text(jsonwalk.Get(r.params, "protocolVersion"))))
		s.reply(r.id, resultMember, []byte(`{"protocolVersion":"`+version+`","capabilities":{"tools":{"listChanged":true}},"serverInfo":`+serverInfo+`}`))
	case r.method == "ping":
		s.reply(r.id, resultMember, emptyResult)
	default:
		s.reply(r.id, errorMember, methodNotFound)
	}
}

func (s *Socket) reply(id, member, value []byte) { s.write(replyStart, id, member, value, replyEnd) }

// chooseVersion avoids anything newer than requested, which some peers refuse.
func chooseVersion(requested string) string {
	chosen := protocolVersions[0]
	for _, version := range protocolVersions {
		if version <= requested {
			chosen = version
		}
	}
	return chosen
}

// NotifyToolsChanged tells the peer to list the tools again. It waits for the peer to take the frame.
func (s *Socket) NotifyToolsChanged() { s.write(toolsChanged) }
