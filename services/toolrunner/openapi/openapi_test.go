package openapi

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/netguard"
	"queqiao/services/toolrunner/source"
)

// An api serves files under /docs/, and answers any other request with what it was sent.
type api struct {
	url     string
	files   sync.Map
	fetches atomic.Int32
}

func newAPI(t testing.TB, mainDocument string) *api {
	a := &api{}
	a.files.Store("main", mainDocument)
	server := httptest.NewServer(a)
	t.Cleanup(server.Close)
	a.url = server.URL
	return a
}

func (a *api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if name, isFile := strings.CutPrefix(r.URL.Path, "/docs/"); isFile {
		a.fetches.Add(1)
		if text, ok := a.files.Load(name); ok {
			fmt.Fprint(w, text)
		} else {
			http.NotFound(w, r)
		}
		return
	}
	fmt.Fprint(w, r.Method, " ", r.RequestURI)
	for _, name := range []string{"Authorization", "X-API-Key", "X-Trace", "Cookie", "Content-Type"} {
		if value, _, _ := strings.Cut(r.Header.Get(name), "; boundary"); value != "" {
			fmt.Fprintf(w, " [%s]", value)
		}
	}
	if r.ParseMultipartForm(1<<20) == nil || len(r.PostForm) > 0 {
		fmt.Fprint(w, " ", r.PostForm)
	} else if body, _ := io.ReadAll(r.Body); len(body) > 0 {
		fmt.Fprint(w, " ", string(body))
	}
}

func (a *api) server() *v1.Server { return &v1.Server{Url: a.url + "/docs/main"} }

func open(t testing.TB, server *v1.Server) *Source {
	s := New(server, source.NewClient(&clusterv1.Spec{Server: server}, source.NewTransport(netguard.Guard{}, true), nil))
	t.Cleanup(s.Close)
	return s
}

// uploaded returns a source whose document can lead to no connection.
func uploaded(text string) *Source {
	server := &v1.Server{Openapi: &v1.OpenApiSource{Document: text, BaseUrl: "https://api.test"}}
	return New(server, source.NewClient(&clusterv1.Spec{Server: server}, nil, nil))
}

func list(t testing.TB, s *Source) []*v1.Tool {
	t.Helper()
	tools, err := s.ListTools(t.Context(), source.Caller{})
	if err != nil {
		t.Fatal(err)
	}
	return tools
}

// call returns the result's text, or "refused: " and why. It fails if a refused call may have run.
func call(t testing.TB, s *Source, tool, arguments string) string {
	result, err := s.Call(t.Context(), source.Request{Params: fmt.Appendf(nil, `{"name":%q,"arguments":%s}`, tool, arguments)})
	if source.MayHaveRun(err) {
		t.Errorf("%s may have run: %v", tool, err)
	}
	if err != nil {
		return "refused: " + err.Error()
	}
	return gjson.GetBytes(result, "content.0.text").Str
}

func expect(t testing.TB, got, want string) {
	t.Helper()
	if got != want && (!strings.HasPrefix(want, "refused: ") || !strings.Contains(got, want[len("refused: "):])) {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

const oneOperation = "openapi: 3.0.0\npaths: {/a: {get: {}}}\n"

func TestCallsNeedNoDiscoveryAndShareOneFetch(t *testing.T) {
	t.Parallel()
	a := newAPI(t, oneOperation)
	s := open(t, a.server())
	var calls sync.WaitGroup
	for range 20 {
		calls.Go(func() { expect(t, call(t, s, "get_a", `{}`), "GET /a") })
	}
	if calls.Wait(); a.fetches.Load() != 1 {
		t.Errorf("fetched %d times", a.fetches.Load())
	}
}

func TestARunnerThatDidNotDiscoverFollowsTheDocument(t *testing.T) {
	t.Parallel()
	a := newAPI(t, oneOperation)
	s := open(t, a.server())
	age := func(by time.Duration) { s.tried.Store(new(time.Now().Add(-by))) }
	settle := func() { s.loading <- struct{}{}; <-s.loading }
	list(t, s)

	a.files.Store("main", "openapi: 3.0.0\npaths: {/a: {get: {}}, /b: {get: {operationId: b}}}")
	age(2 * recheckAge)
	expect(t, call(t, s, "b", `{}`), "GET /b")

	a.files.Store("main", "openapi: 3.0.0\npaths: {/moved: {get: {operationId: b}}}")
	age(2 * maxAge)
	call(t, s, "b", `{}`)
	settle()
	expect(t, call(t, s, "b", `{}`), "GET /moved")

	a.files.Delete("main")
	age(2 * maxAge)
	call(t, s, "b", `{}`)
	settle()
	expect(t, call(t, s, "b", `{}`), "GET /moved")
	expect(t, call(t, open(t, a.server()), "b", `{}`), "refused: could not be fetched (HTTP 404)")
}

func TestWhereTheAPIIs(t *testing.T) {
	t.Parallel()
	other := newAPI(t, "")
	bearer := &v1.ServerAuth{Method: &v1.ServerAuth_Bearer{Bearer: &v1.BearerAuth{Token: "t"}}}
	for _, c := range []struct {
		declared, baseURL string
		auth              *v1.ServerAuth
		upload            bool
		want              string
	}{
		{declared: "servers: [{url: ../v2}]", want: "GET /v2/a"},
		{declared: "servers: [{url: 'https://production.test'}, {url: '/{v}/', variables: {v: {default: v3}}}]", auth: bearer, want: "GET /v3/a [Bearer t]"},
		{declared: "basePath: /v1", want: "GET /v1/a"},
		{declared: "servers: [{url: " + other.url + "/x}]", want: "GET /x/a"},
		{declared: "servers: [{url: " + other.url + "/x}]", auth: bearer, want: "refused: Set the server's base URL to confirm it"},
		{declared: "servers: [{url: " + other.url + "/x}]", auth: bearer, upload: true, want: "GET /x/a [Bearer t]"},
		{declared: "servers: [{url: /wrong}]", baseURL: other.url + "/y?key=k", auth: bearer, want: "GET /y/a?key=k [Bearer t]"},
		{declared: "servers: [{url: /v1}]", upload: true, want: "refused: does not say where the API is"},
	} {
		server := newAPI(t, oneOperation+c.declared).server()
		server.Auth, server.Openapi = c.auth, &v1.OpenApiSource{BaseUrl: c.baseURL}
		if c.upload {
			server.Url, server.Openapi.Document = "", oneOperation+c.declared
		}
		expect(t, call(t, open(t, server), "get_a", `{}`), c.want)
	}
}

func TestReferencesToOtherFiles(t *testing.T) {
	t.Parallel()
	refer := func(target string) string {
		return "openapi: 3.0.0\npaths: {/a: {get: {parameters: [{$ref: '" + target + "'}, {$ref: '" + target + "'}]}}}"
	}
	a := newAPI(t, refer("shared/p.yaml#/limit"))
	a.files.Store("shared/p.yaml", "limit: {name: limit, in: query, schema: {$ref: 'types.json'}}")
	a.files.Store("shared/types.json", `{"type": "integer"}`)
	expect(t, list(t, open(t, a.server()))[0].GetInputSchema(), `{"type":"object","properties":{"limit":{"type":"integer"}}}`)
	if a.fetches.Load() != 3 {
		t.Errorf("fetched %d times", a.fetches.Load())
	}

	a.files.Store("shared/types.json", "{\n  oops}")
	expect(t, call(t, open(t, a.server()), "get_a", `{}`), `refused: In "types.json", to which the OpenAPI document refers: Line 2, column 3`)
	local := t.TempDir() + "/p.yaml"
	expect(t, call(t, open(t, newAPI(t, refer("file://"+local)).server()), "get_a", `{}`), "refused: local file, which is never read")
	expect(t, call(t, uploaded(refer(local)), "get_a", `{}`), "refused: local file, which is never read")

	server := &v1.Server{Openapi: &v1.OpenApiSource{Document: refer(a.url + "/docs/shared/p.yaml#/limit"), BaseUrl: "https://api.test"}}
	untrusted := New(server, source.NewClient(&clusterv1.Spec{Server: server}, source.NewTransport(netguard.Guard{}, false), nil))
	if _, err := untrusted.ListTools(t.Context(), source.Caller{}); !netguard.PrivateAddress.Is(err) {
		t.Errorf("an untrusted tenant's reference to loopback gave %v", err)
	}
}

func TestADocumentIsReadInItsOwnCharset(t *testing.T) {
	t.Parallel()
	for contentType, summary := range map[string]string{"application/json": "\xbf\xcd\xcc\xfc", "text/yaml; charset=big5": "\xab\xc8"} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", contentType)
			fmt.Fprint(w, `{"openapi": "3.0.0", "paths": {"/a": {"get": {"summary": "`+summary+`"}}}}`)
		}))
		t.Cleanup(server.Close)
		if got := list(t, open(t, &v1.Server{Url: server.URL}))[0].GetDescription(); !strings.HasPrefix(got, "客") {
			t.Errorf("%s gave %q", contentType, got)
		}
	}
}

func TestASubscribersDescriptionsNameNoHostOfTheDocument(t *testing.T) {
	long := strings.Repeat("word ", maxDescriptionRunes/5-3) + "https://main.test/a"
	server := &v1.Server{Openapi: &v1.OpenApiSource{Document: `{"openapi":"3.0.0","servers":[{"url":"https://main.test"},{"url":"https://staging.test"}],"paths":{
		"/a":{"get":{"summary":"Like staging.test and own.test","servers":[{"url":"https://own.test"}]}},
		"/b":{"get":{"summary":"` + long + `"}}}}`}}
	client := source.NewClient(&clusterv1.Spec{Server: server, Subscription: true}, source.NewTransport(netguard.Guard{}, false), nil)
	tools := client.Masker.Tools(list(t, New(server, client)))
	if got := tools[0].GetDescription(); got != "Like *** and ***" {
		t.Errorf("got %q", got)
	}
	if got := tools[1].GetDescription(); !strings.HasSuffix(got, "word…") {
		t.Errorf("the cut description ends in %q", got[len(got)-30:])
	}
}
