package mcpconn

import (
	"bytes"
	"regexp"
	"strconv"

	"queqiao/pkg/rawjson/jsonwalk"
)

// edgeBytes of each end of a message hold its id, which SDKs write first or last.
const edgeBytes = 256

var trailingID = regexp.MustCompile(`"id"\s*:\s*"?(\d+)"?\s*(,\s*"jsonrpc"\s*:\s*"2\.0"\s*)?}\s*$`)

// Edges keeps the two ends of a message that is too large to hold,
// so that the request that it answers can fail and the link need not.
type Edges struct{ head, tail []byte }

func (e *Edges) Write(p []byte) (int, error) {
	e.head = append(e.head, p[:min(len(p), edgeBytes-len(e.head))]...)
	e.tail = append(e.tail, p[max(len(p)-edgeBytes, 0):]...)
	e.tail = e.tail[max(len(e.tail)-edgeBytes, 0):]
	return len(p), nil
}

// Answers returns the id of the request that the message answers, or 0 if that does not show.
func (e *Edges) Answers() int64 {
	head := bytes.TrimPrefix(e.head, []byte("data:"))
	if jsonwalk.Get(head, "method") != nil {
		return 0
	}
	id := jsonwalk.Int(head, "id")
	if match := trailingID.FindSubmatch(e.tail); id == 0 && match != nil {
		id, _ = strconv.ParseInt(string(match[1]), 10, 64)
	}
	return id
}
