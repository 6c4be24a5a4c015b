package mcpsource

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"queqiao/pkg/cause"
	"queqiao/pkg/mcpconn"
	"queqiao/services/toolrunner/source"
)

const (
	// maxErrorBytes holds any JSON-RPC error that is worth quoting.
	maxErrorBytes = 64 << 10
	// checkTimeout is long for a refusal, which is how a server answers a session that it has lost.
	checkTimeout = 10 * time.Second
)

var (
	rateLimited = &cause.Kind{
		Code: "server_rate_limited",
		EN:   "The server is getting too many requests and did not run the tool. Try again later.",
		ZH:   "该服务收到的请求过多，未执行工具，请稍后重试。",
	}
	badStatus = &cause.Kind{
		Code: "server_http_error",
		EN:   "The server answered with HTTP status %d.",
		ZH:   "服务返回 HTTP 状态码 %d。",
	}
)

// A refusal is an HTTP 4xx. It may be about the request, or about its session.
type refusal struct {
	error
	status int
	code   int64 // of the JSON-RPC error in its body, or 0
}

func (r refusal) Unwrap() error { return r.error }

// failure reads a response that is not a success, to request id, and returns its error.
func failure(client *source.Client, resp *http.Response, id int64) error {
	body, _ := source.ReadBody(resp, maxErrorBytes) // the status alone will do
	said, _ := mcpconn.Parse(body)
	status := resp.StatusCode

	err := client.Refusal(resp)
	switch {
	case err != nil:
	case status == http.StatusTooManyRequests:
		return rateLimited.New() // not a refusal, since asking again would make it worse
	case said.Error != nil && (status == http.StatusBadRequest || id != 0 && said.Answers() == id):
		err = said.Error
	case status >= http.StatusInternalServerError:
		err = source.Unsure(badStatus.New(status))
	default:
		err = badStatus.New(status)
	}
	if status/100 != 4 {
		return err
	}
	refused := refusal{error: err, status: status}
	if said.Error != nil {
		refused.code = said.Error.Code
	}
	return refused
}

// notServed returns the status of a bare 404 or 405, and 0 for any other error.
func notServed(err error) int {
	r, _ := errors.AsType[refusal](err)
	if (r.status == http.StatusNotFound || r.status == http.StatusMethodNotAllowed) && badStatus.Is(err) {
		return r.status
	}
	return 0
}

// check finds out, after a request failed with err, whether the session is lost, and whether that is
// why the request failed. Only then is it certain that the server did not act on the request.
//
// Servers refuse a session that they have forgotten with any 4xx and any words, so a harmless request
// decides. It is tools/list and not ping, which hand-written servers refuse on a live session too.
func (s *Session) check(ctx context.Context, caller source.Caller, err error) (lost, resend bool) {
	if mayHaveRun(err) {
		return false, false
	}
	if isGone(err) {
		return true, true
	}
	first, refused := errors.AsType[refusal](err)
	if !refused || s.Stateless() {
		return false, false
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	_, err = s.Request(ctx, mcpconn.Request{Method: mcpconn.MethodListTools, Params: []byte("{}"), Caller: caller})
	second, refused := errors.AsType[refusal](err)
	if !refused || second.code == jsonrpc.CodeMethodNotFound {
		return isGone(err), false
	}
	// A request that was refused in another way may have reached its tool before the session ended.
	return true, second.status == first.status && second.code == first.code
}
