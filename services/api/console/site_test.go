package console_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/net/html"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"queqiao/pkg/bus"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/upload"
	"queqiao/services/api/console"
	"queqiao/services/registry/registrytest"
)

// A site is the console on a real registry. Every server there has the same two tools.
type site struct {
	*registrytest.Registry
	t   *testing.T
	url string

	mu   sync.Mutex
	mask []string // of the last update that the console sent
}

func newSite(t *testing.T) *site {
	t.Helper()
	s := &site{Registry: registrytest.Start(t), t: t}
	server := httptest.NewUnstartedServer(nil)
	s.url = "http://" + server.Listener.Addr().String()
	config := console.Config{Registry: maskRecorder{s.Dial(t, ""), s}, PublicURL: s.url, Log: slog.New(slog.NewTextHandler(t.Output(), nil))}
	server.Config.Handler = upload.Meter(must(console.New(config)).in(t))
	server.Start()
	t.Cleanup(server.Close)

	specs, b := clusterv1.NewSpecServiceClient(s.Dial(t, registrytest.ToolrunnerToken)), s.Bus(t)
	runner := bus.Worker{
		Pool: bus.DefaultPool,
		Handle: func(_ context.Context, call bus.Call) bus.Reply {
			return bus.Reply{Result: fmt.Appendf(nil, `{"content":[{"type":"text","text":%q}]}`, call.Params)}
		},
		Discover: func(ctx context.Context, id string) {
			spec, err := specs.GetSpec(ctx, &clusterv1.GetSpecRequest{ServerId: id})
			if err != nil {
				return // it was deleted
			}
			const schema = `{"type":"object","properties":{"room":{"type":"string"}}}`
			_, _ = specs.ReportDiscovery(ctx, &clusterv1.ReportDiscoveryRequest{ // a lost report shows as a wait that never ends
				ServerId: id, Revision: spec.GetRevision(), Status: &v1.ServerStatus{Health: v1.ServerHealth_SERVER_HEALTH_HEALTHY},
				Tools: []*v1.Tool{{Name: "light", InputSchema: schema}, {Name: "door", InputSchema: schema}},
			})
		},
	}
	registrytest.Run(t, func(ctx context.Context) error { return b.Work(ctx, runner) })
	return s
}

type maskRecorder struct {
	grpc.ClientConnInterface
	site *site
}

func (m maskRecorder) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	if update, ok := request.(interface{ GetUpdateMask() *fieldmaskpb.FieldMask }); ok {
		m.site.mu.Lock()
		m.site.mask = update.GetUpdateMask().GetPaths()
		m.site.mu.Unlock()
	}
	return m.ClientConnInterface.Invoke(ctx, method, request, reply, options...)
}

// takeMask returns the paths of the last update, if there was one since the last call.
func (s *site) takeMask() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	paths := strings.Join(s.mask, " ")
	s.mask = nil
	return paths
}

// An outcome lets a call that may fail be used in one expression.
type outcome[T any] struct {
	value T
	err   error
}

func must[T any](value T, err error) outcome[T] { return outcome[T]{value, err} }

func (o outcome[T]) in(t *testing.T) T {
	t.Helper()
	if o.err != nil {
		t.Fatal(o.err)
	}
	return o.value
}

// A visitor is a user with a browser, who can also call the API.
type visitor struct {
	*registrytest.Tenant
	t        *testing.T
	site     *site
	client   *http.Client
	user     *v1.User
	language string
}

// visitor signs in as the user whose key tenant calls with.
func (s *site) visitor(tenant *registrytest.Tenant) *visitor {
	t, accounts := s.t, v1.NewAccountServiceClient(tenant.Conn)
	key := must(accounts.CreateKey(t.Context(), &v1.CreateKeyRequest{Name: "browser"})).in(t)
	jar, address := must(cookiejar.New(nil)).in(t), must(url.Parse(s.url)).in(t)
	jar.SetCookies(address, []*http.Cookie{{Name: "queqiao" + address.Port() + "_session", Value: key.GetSecret()}})
	return &visitor{Tenant: tenant, t: t, site: s, client: &http.Client{Jar: jar}, user: must(accounts.GetMe(t.Context(), &v1.GetMeRequest{})).in(t)}
}

// owner returns an ordinary user, in a tenant of their own.
func (s *site) owner(email string) *visitor { return s.visitor(s.AddTenant(s.t, email)) }

// firstAdmin returns the owner of the operator's tenant.
func (s *site) firstAdmin() *visitor {
	t, operator := s.t, s.Operator(s.t)
	link := must(v1.NewUserServiceClient(operator.Conn).RecoverUser(t.Context(), &v1.RecoverUserRequest{})).in(t)
	setup := &v1.RedeemLinkRequest{Token: link.GetToken(), Email: "admin@example.com", Password: "a long enough password"}
	must(v1.NewAccountServiceClient(operator.Conn).RedeemLink(t.Context(), setup)).in(t)
	return s.visitor(operator)
}

func (v *visitor) addEndpoint(endpoint *v1.Endpoint) string {
	v.t.Helper()
	return must(v.CreateEndpoint(v.t.Context(), &v1.CreateEndpointRequest{Endpoint: endpoint})).in(v.t).GetId()
}

func (v *visitor) endpoint(id string) *v1.Endpoint {
	v.t.Helper()
	return must(v.GetEndpoint(v.t.Context(), &v1.GetEndpointRequest{Id: id})).in(v.t)
}

// addServer returns the server's id once its tools are known, if it is one that can be asked for them.
func (v *visitor) addServer(server *v1.Server) string {
	v.t.Helper()
	added := must(v.CreateServer(v.t.Context(), &v1.CreateServerRequest{Server: server})).in(v.t)
	if added.GetEnabled() && added.GetKind() != v1.ServerKind_SERVER_KIND_DIAL_IN {
		must(v.SyncServer(v.t.Context(), &v1.SyncServerRequest{Id: added.GetId()})).in(v.t)
	}
	return added.GetId()
}

func (v *visitor) server(id string) *v1.Server {
	v.t.Helper()
	return must(v.GetServer(v.t.Context(), &v1.GetServerRequest{Id: id})).in(v.t)
}

// withSecrets returns a server as a toolrunner gets it.
func (s *site) withSecrets(id string) *v1.Server {
	s.t.Helper()
	specs := clusterv1.NewSpecServiceClient(s.Dial(s.t, registrytest.ToolrunnerToken))
	return must(specs.GetSpec(s.t.Context(), &clusterv1.GetSpecRequest{ServerId: id})).in(s.t).GetServer()
}

func (v *visitor) bind(endpointID, serverID string) string {
	v.t.Helper()
	binding := &v1.Binding{EndpointId: endpointID, ServerId: serverID, AllTools: true}
	return must(v.CreateBinding(v.t.Context(), &v1.CreateBindingRequest{Binding: binding})).in(v.t).GetId()
}

func equal[M proto.Message](t *testing.T, got, want M) {
	t.Helper()
	if !proto.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// A page is a whole page, or the answer that the script would show beside a form.
type page struct {
	visitor *visitor
	address string
	status  int
	field   string // the field at fault
	root    *html.Node
}

// request follows a redirect, as the script does.
func (v *visitor) request(method, address string, form url.Values, headers ...string) *page {
	v.t.Helper()
	request := must(http.NewRequestWithContext(v.t.Context(), method, v.site.url+address, strings.NewReader(form.Encode()))).in(v.t)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Accept-Language", v.language)
	for _, name := range headers {
		request.Header.Set(name, "true")
	}
	response, err := v.client.Do(request)
	if err != nil {
		v.t.Fatal(err)
	}
	defer response.Body.Close()
	if next := response.Header.Get("Console-Location"); next != "" {
		return v.request(http.MethodGet, next, nil)
	}
	body := string(must(io.ReadAll(response.Body)).in(v.t))
	return &page{
		visitor: v, address: response.Request.URL.RequestURI(), status: response.StatusCode,
		field: must(url.PathUnescape(response.Header.Get("Console-Field"))).in(v.t), root: must(html.Parse(strings.NewReader(body))).in(v.t),
	}
}

func (v *visitor) open(address string) *page {
	v.t.Helper()
	p := v.request(http.MethodGet, address, nil)
	if p.status != http.StatusOK {
		v.t.Fatalf("%s = %d: %s", address, p.status, textOf(p.root))
	}
	return p
}

func attribute(n *html.Node, name string) (value string, has bool) {
	for _, a := range n.Attr {
		if a.Key == name {
			return a.Val, true
		}
	}
	return "", false
}

func valueOf(n *html.Node, name string) string { value, _ := attribute(n, name); return value }
func has(n *html.Node, name string) bool       { _, has := attribute(n, name); return has }

// elements returns those under root that have one of the tags, and can be used.
func elements(root *html.Node, tags ...string) (found []*html.Node) {
	for n := range root.ChildNodes() {
		if n.Type != html.ElementNode || n.Data == "template" || has(n, "disabled") {
			continue
		}
		if slices.Contains(tags, n.Data) {
			found = append(found, n)
		}
		found = append(found, elements(n, tags...)...)
	}
	return found
}

func rawText(root *html.Node) string {
	var text strings.Builder
	for n := range root.Descendants() {
		if n.Type == html.TextNode {
			text.WriteString(n.Data)
		}
	}
	return text.String()
}

func textOf(root *html.Node) string { return strings.Join(strings.Fields(rawText(root)), " ") }

func (p *page) shows(texts ...string) *page {
	p.visitor.t.Helper()
	for _, text := range texts {
		if shown := textOf(p.root); !strings.Contains(shown, text) {
			p.visitor.t.Fatalf("%s lacks %q: %s", p.address, text, shown)
		}
	}
	return p
}

// refuses checks that this answers a form with a failure of the field at path.
func (p *page) refuses(path string, texts ...string) {
	p.visitor.t.Helper()
	if p.status < http.StatusBadRequest || p.field != path && !strings.HasSuffix(p.field, "."+path) {
		p.visitor.t.Fatalf("the answer = %d at the field %q, want a failure at %q: %s", p.status, p.field, path, textOf(p.root))
	}
	p.shows(texts...)
}

// A form holds what a browser would post with one of its buttons.
type form struct {
	page           *page
	node           *html.Node
	button, action string
	values         url.Values
}

// forms returns one for each button in the page's content that posts.
func (p *page) forms() (forms []*form) {
	for _, main := range elements(p.root, "main") {
		for _, node := range elements(main, "form") {
			for _, button := range elements(node, "button") {
				if valueOf(node, "method") != "post" || valueOf(button, "type") == "button" || has(button, "hidden") {
					continue
				}
				f := &form{page: p, node: node, button: textOf(button), action: valueOf(node, "action"), values: valuesOf(node)}
				if has(button, "formaction") {
					f.action = valueOf(button, "formaction")
				}
				if has(button, "name") {
					f.values.Add(valueOf(button, "name"), valueOf(button, "value"))
				}
				forms = append(forms, f)
			}
		}
	}
	return forms
}

func valuesOf(form *html.Node) url.Values {
	values := url.Values{}
	for _, control := range elements(form, "input", "textarea", "select") {
		name, value := valueOf(control, "name"), valueOf(control, "value")
		switch {
		case name == "", valueOf(control, "type") == "checkbox" && !has(control, "checked"):
			continue
		case control.Data == "textarea":
			value = strings.ReplaceAll(strings.ReplaceAll(rawText(control), "\r\n", "\n"), "\n", "\r\n")
		case control.Data == "select":
			options := elements(control, "option")
			value = valueOf(options[max(0, slices.IndexFunc(options, func(n *html.Node) bool { return has(n, "selected") }))], "value")
		default:
			value = strings.NewReplacer("\r", "", "\n", "").Replace(value)
		}
		values.Add(name, value)
	}
	return values
}

func (p *page) form(button string) *form {
	p.visitor.t.Helper()
	for _, f := range p.forms() {
		if f.button == button {
			return f
		}
	}
	p.visitor.t.Fatalf("%s has no button %q: %s", p.address, button, textOf(p.root))
	return nil
}

// control returns the last one of that name and, unless that is empty, value.
func (f *form) control(name, value string) *html.Node {
	f.page.visitor.t.Helper()
	for _, control := range slices.Backward(elements(f.node, "input", "textarea", "select")) {
		if valueOf(control, "name") == name && valueOf(control, "type") != "hidden" && (value == "" || valueOf(control, "value") == value) {
			return control
		}
	}
	f.page.visitor.t.Fatalf("%s has no control %q %q", f.page.address, name, value)
	return nil
}

// set types values into the controls of that name, one for each row.
func (f *form) set(name string, values ...string) *form {
	f.page.visitor.t.Helper()
	f.control(name, "")
	f.values[name] = values
	return f
}

// toggle clicks a box.
func (f *form) toggle(name, value string) *form {
	f.page.visitor.t.Helper()
	f.control(name, value)
	if i := slices.Index(f.values[name], value); i >= 0 {
		f.values[name] = slices.Delete(f.values[name], i, i+1)
	} else {
		f.values[name] = slices.Insert(f.values[name], 0, value)
	}
	return f
}

func (f *form) send() *page {
	f.page.visitor.t.Helper()
	return f.page.visitor.request(http.MethodPost, f.action, f.values, "Console-In-Place")
}
