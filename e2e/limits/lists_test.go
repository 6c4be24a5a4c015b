package limits_test

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/grpc"

	"queqiao/e2e/harness"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

// forever is a count of pages that is never reached.
const forever = 1 << 50

// discover tests a server, and returns its tools or why it fails.
func discover(t *testing.T, conn *grpc.ClientConn, server *v1.Server) ([]*v1.Tool, error) {
	ctx, cancel := context.WithTimeout(t.Context(), longestWait)
	defer cancel()
	tested, err := v1.NewServerServiceClient(conn).TestServer(ctx, &v1.TestServerRequest{Server: server})
	return tested.GetTools(), cmp.Or(err, failure(tested.GetStatus().GetCause()))
}

// expectTools is discover for a server that must have so many tools, if it works.
func expectTools(t *testing.T, conn *grpc.ClientConn, server *v1.Server, want int) error {
	tools, err := discover(t, conn, server)
	if err == nil && len(tools) != want {
		t.Errorf("got %d tools, want %d", len(tools), want)
	}
	return err
}

// paged lists so many pages of so many tools, each with a description of that size.
func paged(pages, tools, size int) lister {
	return func(method string, number int) string {
		if method != "tools/list" {
			return "{}"
		}
		next := ""
		if number+1 < pages {
			next = strconv.Itoa(number + 1)
		}
		return `{"nextCursor":"` + next + `","tools":[` + numbered(tools, tool(fmt.Sprint("t", number, "_%d"), filler(size))) + `]}`
	}
}

func TestToolLists(t *testing.T) {
	t.Parallel()
	b := startBridge(t, replyGrowth)
	user := b.AddUser(t, "user@example.com")
	pages := func(tools, size int) func(*testing.T, int) error {
		return func(t *testing.T, pages int) error {
			return expectTools(t, user.Conn, &v1.Server{Url: b.server.listing(paged(pages, tools, size))}, pages*tools)
		}
	}
	limits := []limit{
		{name: "tools", under: 10, costly: true, over: forever, refusal: "list_too_long", try: pages(1000, 10)},
		{name: "bytes", under: 31, costly: true, over: forever, refusal: "list_too_long", try: pages(1, mib/2)},
		{name: "redirects", under: 10, over: forever, refusal: "too_many_redirects", try: func(t *testing.T, hops int) error {
			url := harness.ServeHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if hop, _ := strconv.Atoi(r.URL.Path[1:]); hop < hops {
					http.Redirect(w, r, strconv.Itoa(hop+1), http.StatusTemporaryRedirect)
				} else {
					b.server.serve(w, r, paged(1, 1, 0))
				}
			}))
			return expectTools(t, user.Conn, &v1.Server{Url: url}, 1)
		}},
		{name: "reply headers", under: 255 * kib, over: 9 * mib, refusal: "reply_headers_too_large", try: func(t *testing.T, size int) error {
			url := harness.ServeHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("X-Filler", filler(size))
				b.server.serve(w, r, paged(1, 1, 0))
			}))
			return expectTools(t, user.Conn, &v1.Server{Url: url}, 1)
		}},
	}
	if *heavy {
		limits = append(limits, limit{name: "pages", under: 10_000, over: forever, refusal: "list_too_long", try: pages(0, 0)})
	}
	b.tryEach(t, append(limits, b.dialInLimits(user)...))
}

// Each of these would take hours if its work grew with the square of its size.
func TestOddToolsTakeLinearTime(t *testing.T) {
	onlyIfHeavy(t)
	b := startBridge(t, uploadGrowth)
	user := b.AddUser(t, "user@example.com")
	properties := `"inputSchema":{"properties":{` + numbered(400_000, `"p%d":{}`) + `}}`
	pins := map[string]string{}
	for i := range 25_000 {
		pins[fmt.Sprint("P", 399_999-i)] = "1"
	}
	for name, odd := range map[string]struct {
		tool string
		pins map[string]string
	}{
		"a long name and description": {tool: tool(numbered(800_000, "a%d"), numbered(800_000, "b%d"))},
		"many parameters":             {tool: `{"name":"t","description":"` + strings.Repeat("p1 ", 2*mib) + `",` + properties + `}`},
		"many pins":                   {tool: `{"name":"t",` + properties + `}`, pins: pins},
		"a deep reference": {tool: `{"name":"t","inputSchema":{"properties":{"p":{"$ref":"#/$defs` + strings.Repeat("/a", 9000) +
			`"}},"$defs":` + strings.Repeat(`{"a":`, 9000) + values(4*mib) + strings.Repeat("}", 9000) + `}}`},
	} {
		t.Run(name, func(t *testing.T) {
			ctx := harness.Context(t)
			server := addServer(t, user.Conn, &v1.Server{Url: b.server.listing(only(odd.tool))})
			must(v1.NewServerServiceClient(user.Conn).ListTools(ctx, &v1.ListToolsRequest{ServerId: server}))
			endpoint := must(bind(t, user.Conn, &v1.Endpoint{}, &v1.Binding{ServerId: server, Shapes: map[string]*v1.ToolShape{"t": {Pinned: odd.pins}}}))
			must(v1.NewEndpointServiceClient(user.Conn).PreviewEndpoint(ctx, &v1.PreviewEndpointRequest{Id: endpoint}))
		})
	}
	b.expectUnharmed(t)
}

// only lists the given tools, and no resources.
func only(tools string) lister {
	return func(method string, _ int) string {
		if method != "tools/list" {
			return "{}"
		}
		return page(tools)
	}
}

// addServer returns the id of a new server, once it has been discovered.
func addServer(t *testing.T, conn *grpc.ClientConn, server *v1.Server) string {
	t.Helper()
	servers := v1.NewServerServiceClient(conn)
	server.Name = t.Name()
	id := must(servers.CreateServer(t.Context(), &v1.CreateServerRequest{Server: server})).GetId()
	if why := must(servers.SyncServer(harness.Context(t), &v1.SyncServerRequest{Id: id})).GetStatus().GetCause(); why != nil {
		t.Fatal(why)
	}
	return id
}

// bind gives all of a server's tools to a new endpoint, and returns its id.
func bind(t *testing.T, conn *grpc.ClientConn, endpoint *v1.Endpoint, binding *v1.Binding) (string, error) {
	endpoint.Name = t.Name()
	binding.EndpointId = must(v1.NewEndpointServiceClient(conn).CreateEndpoint(t.Context(), &v1.CreateEndpointRequest{Endpoint: endpoint})).GetId()
	binding.AllTools = true
	return binding.EndpointId, errOf(v1.NewBindingServiceClient(conn).CreateBinding(t.Context(), &v1.CreateBindingRequest{Binding: binding}))
}
