package outlet

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc"

	"queqiao/e2e/harness"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

const olderRevision, newerRevision = "2025-11-25", "2026-07-28"

const richSchema = `{"$schema":"https://json-schema.org/draft/2020-12/schema","type":"object",
	"$defs":{"address":{"$anchor":"addressDef","type":"object","properties":{"street":{"type":"string"},"city":{"type":"string"}}}},
	"properties":{"name":{"type":"string"},"address":{"$ref":"#/$defs/address"},"contactMethod":{"enum":["phone","email"]},"phone":{},"email":{}},
	"allOf":[{"anyOf":[{"required":["phone"]},{"required":["email"]}]}],
	"if":{"properties":{"contactMethod":{"const":"phone"}}},"then":{"required":["phone"]},"else":{"required":["email"]},
	"additionalProperties":false}`

// newServer has echo, the tools that the conformance suite calls, and one with structured output.
func newServer() *mcp.Server {
	server := harness.NewMCPServer()
	text := &mcp.TextContent{Text: "Some words."}
	image := &mcp.ImageContent{MIMEType: "image/png", Data: []byte("pixels")}
	resource := &mcp.EmbeddedResource{Resource: &mcp.ResourceContents{URI: "test://note", MIMEType: "text/plain", Text: "A note."}}
	add := func(tool mcp.Tool, result mcp.CallToolResult) {
		if tool.Description = "Returns a fixed result."; tool.InputSchema == nil {
			tool.InputSchema = json.RawMessage(`{"type":"object"}`)
		}
		server.AddTool(&tool, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) { return new(result), nil })
	}
	for name, content := range map[string][]mcp.Content{
		"test_simple_text":            {text},
		"test_image_content":          {image},
		"test_audio_content":          {&mcp.AudioContent{MIMEType: "audio/wav", Data: []byte("samples")}},
		"test_embedded_resource":      {resource},
		"test_multiple_content_types": {text, image, resource},
	} {
		add(mcp.Tool{Name: name}, mcp.CallToolResult{Content: content})
	}
	add(mcp.Tool{Name: "test_error_handling"}, mcp.CallToolResult{Content: []mcp.Content{text}, IsError: true})
	add(mcp.Tool{Name: "json_schema_2020_12_tool", InputSchema: json.RawMessage(richSchema)}, mcp.CallToolResult{})
	add(mcp.Tool{Name: "routed", InputSchema: json.RawMessage(`{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`)}, mcp.CallToolResult{Content: []mcp.Content{text}})
	add(mcp.Tool{Name: "count", OutputSchema: json.RawMessage(`{"type":"object","required":["n"]}`)},
		mcp.CallToolResult{StructuredContent: json.RawMessage(`{"n":9007199254740993}`)})
	addTalkingTools(server)
	addAskingTools(server)
	return server
}

// An outlet is an endpoint with no Xiaozhi URL, bound to newServer.
type outlet struct {
	operator   grpc.ClientConnInterface
	endpointID string
	binding    *v1.Binding
	key        *v1.Key

	// Set when it is on `serve`.
	app *harness.Instance
	url string
}

func newOutlet(t testing.TB) *outlet {
	t.Helper()
	app := harness.Serve(t, harness.Options{})
	o := addOutlet(t, app.Operator, "fixture", harness.MCPHandler(newServer()))
	return o.on(app)
}

func (o *outlet) on(app *harness.Instance) *outlet {
	o.app, o.url = app, app.URL+"/mcp/"+o.endpointID
	return o
}

// withoutSessions serves server on revision 2026-07-28.
func withoutSessions(server *mcp.Server) http.Handler {
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true, PropagateRequestCancellation: true})
}

// addOutlet adds an endpoint and a server, both of that name.
func addOutlet(t testing.TB, operator grpc.ClientConnInterface, name string, upstream http.Handler) *outlet {
	t.Helper()
	server, err := v1.NewServerServiceClient(operator).CreateServer(harness.Context(t), &v1.CreateServerRequest{
		Server: &v1.Server{Name: name, Url: harness.ServeHTTP(t, upstream)},
	})
	must(t, err)
	return bindOutlet(t, operator, server)
}

func bindOutlet(t testing.TB, operator grpc.ClientConnInterface, server *v1.Server) *outlet {
	t.Helper()
	ctx, name := harness.Context(t), server.GetName()
	endpoint, err := v1.NewEndpointServiceClient(operator).CreateEndpoint(ctx, &v1.CreateEndpointRequest{Endpoint: &v1.Endpoint{Name: name}})
	must(t, err)
	o := &outlet{operator: operator, endpointID: endpoint.GetId()}
	o.binding, err = v1.NewBindingServiceClient(operator).CreateBinding(ctx, &v1.CreateBindingRequest{
		Binding: &v1.Binding{EndpointId: endpoint.GetId(), ServerId: server.GetId(), AllTools: true},
	})
	must(t, err)
	o.key = o.newKey(t)
	harness.WaitForServer(t, operator, name, "")
	return o
}

func (o *outlet) newKey(t testing.TB) *v1.Key {
	key, err := v1.NewAccountServiceClient(o.operator).CreateKey(harness.Context(t), &v1.CreateKeyRequest{Name: "test"})
	must(t, err)
	return key
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type reply struct {
	status int
	header http.Header
	body   string
}

// newRequest makes a POST with more headers, given as names and values in turn.
func newRequest(t testing.TB, url, token, body string, headers ...string) *http.Request {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
	must(t, err)
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	return request
}

func post(t testing.TB, url, token, body string, headers ...string) reply {
	t.Helper()
	response, err := http.DefaultClient.Do(newRequest(t, url, token, body, headers...))
	must(t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	must(t, err)
	return reply{response.StatusCode, response.Header, string(data)}
}

const listTools = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`

func callTool(name, arguments string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + name + `","arguments":` + arguments + `}}`
}

func (r reply) is(status int, part string) error {
	if r.status != status || !strings.Contains(r.body, part) {
		return fmt.Errorf("got %d %.300s; want %d with %s", r.status, r.body, status, part)
	}
	return nil
}

func (r reply) want(t testing.TB, status int, part string) {
	t.Helper()
	if err := r.is(status, part); err != nil {
		t.Error(err)
	}
}
