package outlet_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

const cancelFirst = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`

// askName returns the name that the client gave.
func askName(ctx context.Context, req *mcp.CallToolRequest, message string) (string, error) {
	said, err := req.Session.Elicit(ctx, &mcp.ElicitParams{
		Message: message, RequestedSchema: json.RawMessage(`{"type":"object","properties":{"name":{"type":"string"}}}`),
	})
	if err != nil {
		return "", err
	}
	return fmt.Sprint(said.Content["name"]), nil
}

func accept(name string) string { return `{"action":"accept","content":{"name":"` + name + `"}}` }

func answerTo(question gjson.Result, result string) string {
	return `{"jsonrpc":"2.0","id":` + question.Get("id").Raw + `,"result":` + result + `}`
}

// retryOf returns the members that continue a call. It answers nothing if name is empty.
func retryOf(asked *reply, name string) string {
	members := `"requestState":` + gjson.Get(asked.text(), "result.requestState").Raw + `,`
	if name != "" {
		members += `"inputResponses":{"input":` + accept(name) + `},`
	}
	return members
}

func TestOnlyItsOwnClientAnswersAQuestion(t *testing.T) {
	ended := make(chan error, 8)
	f := start(t, sdkServer(tools{"ask": func(ctx context.Context, req *mcp.CallToolRequest) (string, error) {
		name, err := askName(ctx, req, "Your name?")
		ended <- err
		return name, err
	}}))
	session := f.first.initialize()
	caller, own := f.first.in(session), f.second.in(session)
	otherKey, otherSession := own.as(f.newKey(&v1.CreateKeyRequest{})), own.in(own.initialize())

	call := caller.post(callTool("ask", `{}`))
	question := call.next()
	otherSession.post(cancelFirst).want(202, "")
	otherKey.post(cancelFirst).want(202, "")
	otherKey.post(answerTo(question, accept("other"))).want(202, "")
	own.post(answerTo(question, `7`)).want(400, "object")
	own.post(answerTo(question, accept("own"))).want(202, "")
	if got := call.next(); await(t, ended) != nil || got.Get("result.content.0.text").Str != "own" {
		t.Errorf("the call ended with %s", got)
	}

	wantTold := func(part string) {
		t.Helper()
		if err := await(t, ended); err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("the tool was told %v, want %q", err, part)
		}
	}
	question = caller.post(callTool("ask", `{}`)).next()
	own.post(answerTo(question, accept(strings.Repeat("x", 1<<20)))).want(413, "1 MB")
	wantTold("over 1 MB")

	call = caller.post(callTool("ask", `{}`))
	call.next()
	call.hangUp()
	wantTold("hung up")
}

func TestARetryContinuesItsOwnCallOnce(t *testing.T) {
	var runs atomic.Int32
	f := start(t, sdkServer(tools{"ask": func(ctx context.Context, req *mcp.CallToolRequest) (string, error) {
		runs.Add(1)
		name, err := askName(ctx, req, "Your name?")
		progress := &mcp.ProgressNotificationParams{ProgressToken: req.Params.GetProgressToken(), Message: "thanks"}
		return name, errors.Join(err, req.Session.NotifyProgress(ctx, progress))
	}}))
	c, unanswered := f.second, retryOf(f.first.callStateless("ask", ""), "")
	retry := retryOf(c.callStateless("ask", unanswered), "own")

	c.as(f.newKey(&v1.CreateKeyRequest{})).callStateless("ask", retry).want(400, "No call is waiting")
	c.callStateless("echo", retry).want(400, "No call is waiting")
	for _, state := range []string{"gone.STATE", "all.STATE", "*.STATE", "plain"} {
		c.callStateless("ask", `"requestState":"`+state+`",`).want(400, "No call is waiting")
	}
	continued := c.callStateless("ask", retry)
	if progress, last := continued.next(), continued.next(); progress.Get("params.progressToken").Str != "mine" || last.Get("result.content.0.text").Str != "own" {
		t.Errorf("the retry got %s and %s", progress, last)
	}
	c.callStateless("ask", retry).want(400, "No call is waiting")
	if got := runs.Load(); got != 1 {
		t.Errorf("the tool ran %d times", got)
	}
}

func TestALargeResultReachesTheReplicaThatHasTheRetry(t *testing.T) {
	var text strings.Builder // it repeats nowhere, so a part that is lost, doubled or misplaced shows
	for i := 0; text.Len() < 1_500_000; i++ {
		fmt.Fprintf(&text, "第%d行\n", i)
	}
	f := start(t, sdkServer(tools{"read": func(ctx context.Context, req *mcp.CallToolRequest) (string, error) {
		_, err := askName(ctx, req, "Your name?")
		return text.String(), err
	}}))
	got := f.second.callStateless("read", retryOf(f.first.callStateless("read", ""), "own")).text()
	if gjson.Get(got, "result.content.0.text").Str != text.String() {
		t.Errorf("got %d bytes: %.300s", len(got), got)
	}
}

func TestDeleteEndsOnlyThatClientsSessionAtTheServer(t *testing.T) {
	used := make(chan *mcp.ServerSession, 1)
	f := start(t, sdkServer(tools{"session": func(_ context.Context, req *mcp.CallToolRequest) (string, error) { //nolint:unparam // tools fixes the signature
		used <- req.Session
		return "", nil
	}}))
	atServer := func(session string) *mcp.ServerSession {
		f.first.in(session).post(callTool("session", `{}`)).want(200, "content")
		return await(t, used)
	}
	leaver, stayer := f.first.initialize(), f.first.initialize()
	left, stayed, ended := atServer(leaver), atServer(stayer), make(chan error, 1)
	go func() { ended <- left.Wait() }()

	f.second.in(stayer).as(f.newKey(&v1.CreateKeyRequest{})).send(http.MethodDelete, "").want(204, "")
	f.second.in(leaver).send(http.MethodDelete, "").want(204, "")
	_ = await(t, ended)
	if atServer(stayer) != stayed {
		t.Error("another client lost its session")
	}
}
