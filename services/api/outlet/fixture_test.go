package outlet_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/tidwall/gjson"
	"google.golang.org/grpc"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/upload"
	"queqiao/services/api/outlet"
	"queqiao/services/registry/registrytest"
	"queqiao/services/toolrunner"
)

const (
	allowedPage = "https://app.example.com"
	listTools   = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
)

// A fixture is an endpoint with the tools of one server, on two replicas of the outlet.
type fixture struct {
	t        *testing.T
	registry *registrytest.Registry
	operator *registrytest.Tenant
	binding  *v1.Binding
	key      *v1.Key
	// first and second have the same key, and each uses one replica.
	first, second client
	// drain tells both replicas that they are stopping.
	drain context.CancelFunc
	// watches counts the streams that the replicas have opened to the registry.
	watches atomic.Int32
}

type streamCounter struct {
	*grpc.ClientConn
	opened *atomic.Int32
}

func (c streamCounter) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	c.opened.Add(1)
	return c.ClientConn.NewStream(ctx, desc, method, options...)
}

func start(t *testing.T, upstream http.Handler) *fixture {
	t.Parallel()
	r, log := registrytest.Start(t), slog.New(slog.DiscardHandler)
	runner, err := toolrunner.New(toolrunner.Config{Log: log, Bus: r.Bus(t), Registry: r.Dial(t, registrytest.ToolrunnerToken)})
	must(t, err)
	serverURL := serve(t, upstream)
	registrytest.Run(t, runner.Run)
	registrytest.Eventually(t, runner.Ready)

	f := &fixture{t: t, registry: r, operator: r.Operator(t)}
	server, err := f.operator.CreateServer(t.Context(), &v1.CreateServerRequest{Server: &v1.Server{Name: "tools", Url: serverURL}})
	must(t, err)
	if report, err := f.operator.SyncServer(t.Context(), &v1.SyncServerRequest{Id: server.GetId()}); report.GetStatus().GetToolCount() == 0 {
		t.Fatalf("no tools were discovered: %v, %v", report, err)
	}
	endpoint, err := f.operator.CreateEndpoint(t.Context(), &v1.CreateEndpointRequest{Endpoint: &v1.Endpoint{Name: "editor"}})
	must(t, err)
	f.binding, err = f.operator.CreateBinding(t.Context(), &v1.CreateBindingRequest{
		Binding: &v1.Binding{EndpointId: endpoint.GetId(), ServerId: server.GetId(), AllTools: true},
	})
	must(t, err)
	f.key = f.newKey(&v1.CreateKeyRequest{})

	draining, drain := context.WithCancel(context.Background())
	f.drain = drain
	for _, c := range []*client{&f.first, &f.second} {
		h, err := outlet.New(outlet.Config{
			Log: log, Bus: r.Bus(t), Metrics: prometheus.NewRegistry(), Registry: streamCounter{r.Dial(t, ""), &f.watches},
			Origins: []string{allowedPage}, Draining: draining,
		})
		must(t, err)
		registrytest.Run(t, h.Run)
		mux := http.NewServeMux()
		mux.Handle(outlet.Pattern, h)
		*c = client{t: t, url: serve(t, upload.Meter(mux)) + "/mcp/" + endpoint.GetId()}.as(f.key)
	}
	t.Cleanup(drain)
	return f
}

func (f *fixture) newKey(request *v1.CreateKeyRequest) *v1.Key {
	request.Name = "test"
	key, err := v1.NewAccountServiceClient(f.operator.Conn).CreateKey(f.t.Context(), request)
	must(f.t, err)
	return key
}

func (f *fixture) revoke(key *v1.Key) {
	_, err := v1.NewAccountServiceClient(f.operator.Conn).RevokeKey(f.t.Context(), &v1.RevokeKeyRequest{Id: key.GetId()})
	must(f.t, err)
}

func (f *fixture) shape(tool string, shape *v1.ToolShape) {
	f.binding.Shapes = map[string]*v1.ToolShape{tool: shape}
	_, err := f.operator.UpdateBinding(f.t.Context(), &v1.UpdateBindingRequest{Binding: f.binding})
	must(f.t, err)
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		_ = server.Config.Close() // Close alone would wait for open streams
		server.Close()
	})
	return server.URL
}

type tools map[string]func(context.Context, *mcp.CallToolRequest) (string, error)

// sdkServer offers echo and more, in sessions. A tool's error becomes its text.
func sdkServer(more tools) http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	more["echo"] = func(_ context.Context, req *mcp.CallToolRequest) (string, error) { //nolint:unparam // tools fixes the signature
		return string(req.Params.Arguments), nil
	}
	for name, run := range more {
		tool := &mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)}
		server.AddTool(tool, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			text, err := run(ctx, req)
			if err != nil {
				text = err.Error()
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil
		})
	}
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
}

// A client writes its requests by hand, so that tests see the bytes.
type client struct {
	t       *testing.T
	url     string
	headers [][2]string
}

func (c client) with(name, value string) client {
	c.headers = append([][2]string{{name, value}}, c.headers...)
	return c
}

func (c client) as(key *v1.Key) client { return c.with("Authorization", "Bearer "+key.GetSecret()) }

func (c client) in(session string) client { return c.with("Mcp-Session-Id", session) }

// initialize returns the id of a session whose client takes forms.
func (c client) initialize() string {
	return c.post(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25",
		"capabilities":{"elicitation":{}},"clientInfo":{"name":"test","version":"1"}}}`).header.Get("Mcp-Session-Id")
}

// stateless makes a request on 2026-07-28, as a client that takes forms. members belong to the params, and each ends in a comma.
func (c client) stateless(method, members string) *reply {
	return c.with("Mcp-Protocol-Version", "2026-07-28").with("Mcp-Method", method).post(`{"jsonrpc":"2.0","id":1,"method":"` + method +
		`","params":{` + members + `"_meta":{"progressToken":"mine","io.modelcontextprotocol/protocolVersion":"2026-07-28",
		"io.modelcontextprotocol/clientCapabilities":{"elicitation":{}}}}}`)
}

func (c client) callStateless(tool, members string) *reply {
	return c.with("Mcp-Name", tool).stateless("tools/call", `"name":"`+tool+`",`+members)
}

func callTool(name, arguments string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + name + `","arguments":` + arguments + `}}`
}

func (c client) post(body string) *reply { return c.send(http.MethodPost, body) }

// send returns when the reply's header has come.
func (c client) send(method, body string) *reply {
	c.t.Helper()
	ctx, hangUp := context.WithTimeout(c.t.Context(), registrytest.Patience)
	request, err := http.NewRequestWithContext(ctx, method, c.url, strings.NewReader(body))
	must(c.t, err)
	for _, h := range append(c.headers[:len(c.headers):len(c.headers)], [2]string{"Content-Type", "application/json"}, [2]string{"Accept", "application/json, text/event-stream"}) {
		if request.Header[h[0]] == nil {
			request.Header.Set(h[0], h[1])
		}
	}
	response, err := http.DefaultClient.Do(request)
	must(c.t, err)
	c.t.Cleanup(func() { hangUp(); response.Body.Close() })
	return &reply{t: c.t, status: response.StatusCode, header: response.Header, body: bufio.NewReader(response.Body), hangUp: hangUp}
}

type reply struct {
	t      *testing.T
	status int
	header http.Header
	body   *bufio.Reader
	hangUp func()
}

// text reads the rest of the body.
func (r *reply) text() string {
	r.t.Helper()
	data, err := io.ReadAll(r.body)
	must(r.t, err)
	return string(data)
}

// next returns the next message of an event stream, or nothing at its end.
func (r *reply) next() gjson.Result {
	r.t.Helper()
	for {
		line, err := r.body.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return gjson.Result{}
		}
		must(r.t, err)
		if data, ok := strings.CutPrefix(line, "data: "); ok {
			return gjson.Parse(data)
		}
	}
}

func (r *reply) is(status int, part string) error {
	if text := r.text(); r.status != status || !strings.Contains(text, part) {
		return fmt.Errorf("got %d %.300s; want %d with %.300s", r.status, text, status, part)
	}
	return nil
}

func (r *reply) want(status int, part string) {
	r.t.Helper()
	if err := r.is(status, part); err != nil {
		r.t.Error(err)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await[T any](t *testing.T, event <-chan T) (value T) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), registrytest.Patience)
	defer cancel()
	select {
	case value = <-event:
	case <-ctx.Done():
		t.Fatal("nothing came")
	}
	return value
}
