package mcpconn

import (
	"bytes"

	"queqiao/pkg/rawjson"
)

// salvage returns the answer at the end of a line that begins with something else,
// as happens when a tool prints to standard output without a line break.
func salvage(line []byte) (Message, bool) {
	object := rawjson.LastObject(line)
	if !bytes.Contains(object, []byte(`"jsonrpc"`)) {
		return Message{}, false
	}
	// A request there is more likely a server's log of one of ours.
	msg, ok := Parse(object)
	return msg, ok && msg.Method == "" && (msg.Result != nil || msg.Error != nil)
}
