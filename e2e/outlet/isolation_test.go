package outlet

import (
	"bufio"
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"queqiao/e2e/harness"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

// initialize returns the id of a session whose client takes forms.
func (o *outlet) initialize(t *testing.T) string {
	return post(t, o.url, o.key.GetSecret(), `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{
		"protocolVersion":"`+olderRevision+`","capabilities":{"elicitation":{}},"clientInfo":{"name":"test","version":"1"}}}`).header.Get("Mcp-Session-Id")
}

// events makes a request in a session, and returns a function that reads the next message of its stream.
func (o *outlet) events(t *testing.T, session, body string) (next func() gjson.Result, hangUp func() error) {
	response, err := http.DefaultClient.Do(newRequest(t, o.url, o.key.GetSecret(), body, "Mcp-Session-Id", session).WithContext(harness.Context(t)))
	must(t, err)
	t.Cleanup(func() { response.Body.Close() })
	lines := bufio.NewScanner(response.Body)
	lines.Buffer(nil, 2<<20)
	return func() gjson.Result {
		for lines.Scan() {
			if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
				return gjson.Parse(data)
			}
		}
		return gjson.Result{}
	}, response.Body.Close
}

// askStateless calls the tool "ask" on 2026-07-28, as a client that takes forms. more is members of the params, each with its comma.
func askStateless(t *testing.T, url, key, more string) reply {
	return post(t, url, key, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"ask",`+more+`"_meta":{
		"io.modelcontextprotocol/protocolVersion":"`+newerRevision+`","io.modelcontextprotocol/clientCapabilities":{"elicitation":{}}}}}`,
		"Mcp-Protocol-Version", newerRevision, "Mcp-Method", "tools/call", "Mcp-Name", "ask")
}

func stateOf(r reply) string {
	return `"requestState":` + gjson.Get(r.body, "result.requestState").Raw + `,`
}

func named(name string) string { return `{"action":"accept","content":{"name":"` + name + `"}}` }

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("err = %v, want %q in it", err, part)
	}
}

func TestAPublishersServerMayOnlyReportProgress(t *testing.T) {
	t.Parallel()
	publisher, ctx := newOutlet(t), harness.Context(t)
	_, err := v1.NewMarketServiceClient(publisher.operator).PublishServer(ctx, &v1.PublishServerRequest{
		ServerId: publisher.binding.GetServerId(), Sharing: v1.CredentialSharing_CREDENTIAL_SHARING_SHARED,
	})
	must(t, err)
	user := publisher.app.AddUser(t, "subscriber@example.com").Conn
	subscription, err := v1.NewMarketServiceClient(user).Subscribe(ctx, &v1.SubscribeRequest{ListingId: publisher.binding.GetServerId()})
	must(t, err)
	c := connect(t, bindOutlet(t, user, subscription).inTurn(t, publisher.app.URL), newerRevision, "subscriber")

	c.expect("test_input_required_result_capabilities", "", "nothing to ask with", nil)
	c.expect("test_sampling", "", "cannot be given here", nil)
	c.expect("test_tool_with_logging", "unheard", "done", mcp.Meta{mcp.MetaKeyLogLevel: "debug"})
	c.expect("test_tool_with_progress", "heard", "done", mcp.Meta{"progressToken": "t"})
	c.hears("t 0 heard")
}

func TestUnansweredQuestionsAreBounded(t *testing.T) {
	t.Parallel()
	app, server := harness.Serve(t, harness.Options{}), newServer()
	addHandler(server, "ask", func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return quote(req.Session.Elicit(ctx, form(strings.Repeat("x", 1_000_000), nameForm)))
	})
	o := addOutlet(t, app.Operator, "fixture", harness.MCPHandler(server)).on(app)
	session := o.initialize(t)
	ask := func() (first gjson.Result, hangUp func() error) {
		next, hangUp := o.events(t, session, callTool("ask", `{}`))
		return next(), hangUp
	}
	_, hangUp := ask()
	for range 32 {
		ask()
	}
	post(t, o.url, o.key.GetSecret(), callTool("ask", `{}`), "Mcp-Session-Id", session).want(t, 200, "Too much is already waiting")
	must(t, hangUp())
	harness.Eventually(t, func() error {
		if first, _ := ask(); first.Get("method").Str != "elicitation/create" {
			return errors.New("the room of a call that ended was not given back")
		}
		return nil
	})
}
