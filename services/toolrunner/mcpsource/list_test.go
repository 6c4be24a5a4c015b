package mcpsource

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/testing/protocmp"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/mcpconn"
	"queqiao/pkg/rawjson"
	"queqiao/services/toolrunner/source"
)

func TestOddListsAreTakenAsFarAsTheyMakeSense(t *testing.T) {
	t.Parallel()
	const schema = `{"z":1, "maximum":9007199254740993}`
	f := serve(t, scripted(func(w http.ResponseWriter, _ *http.Request, request gjson.Result) {
		respond(w, request, `{"nextCursor":"same","tools":[null,7,{"description":"nameless"},
			{"name":"a","description":"x\u0000y","inputSchema":`+schema+`,"annotations":null},
			{"name":"a","description":"again"},{"name":"b","description":null}]}`)
	}), false)
	got, err := f.ListTools(f.context(), source.Caller{})
	want := []*v1.Tool{{Name: "a", Description: "xy", InputSchema: schema}, {Name: "b", InputSchema: noArguments}}
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" || err != nil {
		t.Errorf("err = %v, tools (-want +got):\n%s", err, diff)
	}
}

func TestAnEndlessListIsRefused(t *testing.T) {
	t.Parallel()
	var pages atomic.Int32
	f := serve(t, scripted(func(w http.ResponseWriter, _ *http.Request, request gjson.Result) {
		respond(w, request, fmt.Sprintf(`{"nextCursor":"%d","tools":[%s{}]}`, pages.Add(1), strings.Repeat(`{"name":"t"},`, 999)))
	}), false)
	if _, err := f.ListTools(f.context(), source.Caller{}); !ListTooLong.Is(err) {
		t.Errorf("err = %v", err)
	}
}

func TestResourcesBecomeTools(t *testing.T) {
	eachTransport(t, func(t *testing.T, _ transport, server *mcp.Server, f *fixture) {
		read := func(_ context.Context, req *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
			return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: req.Params.URI, Text: req.Params.URI}}}, nil
		}
		server.AddResourceTemplate(&mcp.ResourceTemplate{Name: "greeting", URITemplate: "greeting://to/{name}{?mood}"}, read)
		server.AddResource(&mcp.Resource{Name: "Read Me.md", URI: "file:///readme"}, read)
		server.AddResource(&mcp.Resource{Name: "own", URI: "file:///own"}, read)
		addTool(server, "resource_own", func(context.Context, *mcp.CallToolRequest) string { return "the tool" })

		// No listing comes first, as on a runner that did not do the discovery.
		f.expect("resource_greeting", `{"name":"a/../b?"}`, "greeting://to/a%2F..%2Fb%3F")
		f.expect("resource_greeting", `{"name":"鹊桥","mood":5}`, "greeting://to/%E9%B9%8A%E6%A1%A5?mood=5")
		f.expect("resource_read_me_md", "{}", "file:///readme")
		f.expect("resource_own", "{}", "the tool")
		if _, err := f.try(f.context(), "resource_greeting", `{"mood":"x"}`); !MissingArgument.Is(err) {
			t.Errorf("without its name: %v", err)
		}

		tools, _ := f.ListTools(f.context(), source.Caller{})
		resources := slices.DeleteFunc(tools, func(tool *v1.Tool) bool { return !tool.GetResource() })
		const schema = `{"type":"object","properties":{"name":{"type":"string"},"mood":{"type":"string"}},"required":["name"]}`
		if len(resources) != 3 || resources[0].GetInputSchema() != schema {
			t.Errorf("resources = %v", resources)
		}
	})
}

func TestArgumentsAreMirroredInHeadersWithoutAnEarlierListing(t *testing.T) {
	t.Parallel()
	server, runs := sdkServer(nil), 0
	schema := json.RawMessage(`{"type":"object","properties":{"n":{"type":"integer","x-mcp-header":"N"},
		"at":{"type":"object","properties":{"city.name":{"type":"string","x-mcp-header":"City"}}}}}`)
	server.AddTool(&mcp.Tool{Name: "route", InputSchema: schema}, func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		runs++
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint(runs, " ", req.Extra.Header.Get("Mcp-Param-N"))}}}, nil
	})
	f := serve(t, streamableHandler(server, &mcp.StreamableHTTPOptions{Stateless: true}), false)
	f.expect("route", `{"n":42,"at":{"city.name":"北京"}}`, "1 42")
}

func TestAStatelessServersStateIsHandedBack(t *testing.T) {
	t.Parallel()
	server := sdkServer(nil)
	server.AddTool(&mcp.Tool{Name: "steps", InputSchema: map[string]any{"type": "object"}}, func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		switch {
		case string(req.Params.Arguments) != "{}":
			return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"sure": &mcp.ElicitParams{Message: "Sure?"}}}, nil
		case req.Params.RequestState == "":
			return &mcp.CallToolResult{RequestState: "half"}, nil
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: req.Params.RequestState}}}, nil
	})
	f := serve(t, streamableHandler(server, &mcp.StreamableHTTPOptions{Stateless: true}), false)
	f.expect("steps", "{}", "half")
	if _, err := f.try(f.context(), "steps", `{"ask":1}`); !mcpconn.CannotAsk.Is(err) {
		t.Errorf("a tool that asks: %v", err)
	}
}

// stuck dials sessions that never answer, and counts them.
type stuck struct{ opened, closed atomic.Int32 }

func (s *stuck) Dial(context.Context, Events) (*Session, error) {
	s.opened.Add(1)
	silent := mcpconn.NewMux(func(context.Context, mcpconn.Caller, []byte) error { return nil }, nil)
	return &Session{Requester: silent, Close: func() { s.closed.Add(1) }}, nil
}

func TestAStuckSessionIsReplacedUnlessAToolIsRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dialer := new(stuck)
		f := newFixture(t, dialer, nil)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go func() { _, _ = f.try(ctx, "slow", "{}") }()
		for _, wantClosed := range []int32{0, 1} {
			synctest.Wait()
			_, err := f.ListTools(t.Context(), source.Caller{})
			if synctest.Wait(); !noAnswer.Is(err) || dialer.opened.Load() != 1 || dialer.closed.Load() != wantClosed {
				t.Errorf("err = %v; %d sessions opened and %d closed, want 1 and %d", err, dialer.opened.Load(), dialer.closed.Load(), wantClosed)
			}
			cancel()
		}
	})
}

func FuzzResourceTemplate(f *testing.F) {
	f.Add("greeting://{name}{?mood,x*}", `{"name":"鹊 /","mood":1}`)
	f.Add("file:///{+path}{/a:3}{#b}", `{"path":"a/%zz","a":"鹊桥"}`)
	f.Fuzz(func(t *testing.T, pattern, arguments string) {
		r, ok := readResource([]byte(`{"uriTemplate":` + string(rawjson.AppendString(nil, pattern)) + `}`))
		if !ok {
			return
		}
		if !rawjson.Valid([]byte(r.schema())) {
			t.Errorf("%q has the schema %s", pattern, r.schema())
		}
		if uri, _ := r.expand([]byte(arguments)); strings.ContainsAny(uri, " \n{}") {
			t.Errorf("%q with %q became %q", pattern, arguments, uri)
		}
	})
}
