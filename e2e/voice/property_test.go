package voice

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"queqiao/e2e/harness"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/xiaozhi/simulator"
)

var (
	fleetSeed  = flag.Uint64("fleet-seed", 1, "seed of TestNoEditMixesUpAFleet")
	fleetEdits = flag.Int("fleet-edits", 120, "how many edits it makes")
)

// A fleet is what a tenant has been told, kept apart from Queqiao's own view of it.
// Every value holds its toy's name, so one that goes astray shows.
type fleet struct {
	t      *testing.T
	random *rand.Rand
	serial int // makes each new value differ from all before

	endpoints v1.EndpointServiceClient
	servers   v1.ServerServiceClient
	bindings  v1.BindingServiceClient
	groupsAPI v1.GroupServiceClient

	toys    []*toy
	sources []*source
	groups  []*group
}

type toy struct {
	id, name     string
	agent        *simulator.Agent
	child, token string // its variable and its secret, or ""
	groups       []*group
	own          grants
	bindingIDs   map[*source]string
}

// A source is a server with two tools. NAME_tell takes a child, and NAME_list does not.
type source struct {
	id, name string
	pins     bool // the child, to the toy's variable
	sendsKey bool // the toy's secret, in a header
}

// A grant is a binding.
type grant struct {
	tell, list bool
	pinsName   bool // the child, to the toy's name
}

type grants map[*source]grant

type group struct {
	id, name string
	stable   grants
	staged   grants // or nil
	chosen   *toy   // who gets those
}

// A receipt is what a tool was given.
type receipt struct{ Child, Key string }

// modelsChoice is what every call gives for the child.
const modelsChoice = "the model's"

// expected returns a toy's tools, and what each must be given.
func (f *fleet) expected(t *toy) map[string]receipt {
	given := grants{}
	for _, g := range slices.Backward(t.groups) {
		if g.staged != nil && g.chosen == t {
			maps.Copy(given, g.staged)
		} else {
			maps.Copy(given, g.stable)
		}
	}
	maps.Copy(given, t.own)
	tools := map[string]receipt{}
	for s, grant := range given {
		want := receipt{Child: modelsChoice}
		if s.sendsKey {
			if want.Key = t.token; t.token == "" {
				continue
			}
		}
		if grant.list {
			tools[s.name+"_list"] = receipt{Key: want.Key}
		}
		if grant.pinsName {
			want.Child = t.name
		} else if s.pins {
			want.Child = t.child
		}
		if grant.tell && want.Child != "" {
			tools[s.name+"_tell"] = want
		}
	}
	return tools
}

func (s *source) handler() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: s.name, Version: "1"}, nil)
	for tool, schema := range map[string]string{"_tell": `{"type":"object","properties":{"child":{"type":"string"}}}`, "_list": `{"type":"object"}`} {
		server.AddTool(&mcp.Tool{Name: s.name + tool, InputSchema: json.RawMessage(schema)}, func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			got := receipt{Key: request.Extra.Header.Get("X-Toy")}
			err := json.Unmarshal(request.Params.Arguments, &got)
			text, _ := json.Marshal(got)
			// In plain text, Queqiao would hide the secret.
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: hex.EncodeToString(text)}}}, err
		})
	}
	return server
}

// call reports whether the tool ran. Whatever is being edited, it must get no other toy's value.
func (f *fleet) call(ctx context.Context, t *toy, tool string) (got receipt, ran bool) {
	arguments := "{}"
	if strings.HasSuffix(tool, "_tell") {
		arguments = fmt.Sprintf(`{"child":%q}`, modelsChoice)
	}
	result, err := t.agent.Call(ctx, tool, arguments)
	if err != nil || strings.HasPrefix(result.Text, "The call failed") { // a relay gets no error flag
		return got, false
	}
	if text, err := hex.DecodeString(result.Text); err != nil || json.Unmarshal(text, &got) != nil {
		f.t.Errorf("%s called %s, which said %q", t.name, tool, result.Text)
	}
	for _, value := range []string{got.Child, got.Key} {
		if value != "" && value != modelsChoice && !strings.HasPrefix(value, t.name) {
			f.t.Errorf("%s called %s, which was given %q", t.name, tool, value)
		}
	}
	return got, true
}

func (f *fleet) toolNames() (names []string) {
	for _, s := range f.sources {
		names = append(names, s.name+"_list", s.name+"_tell")
	}
	return names
}

// settled returns how a toy differs from what is expected, in what it is offered or can call.
func (f *fleet) settled(ctx context.Context, t *toy) error {
	want := f.expected(t)
	tools, err := t.agent.Tools(ctx)
	if err != nil {
		return err
	}
	offered := slices.DeleteFunc(simulator.Names(tools), func(name string) bool { return name == "queqiao_result" })
	if slices.Sort(offered); !slices.Equal(offered, slices.Sorted(maps.Keys(want))) {
		return fmt.Errorf("%s is offered %v, want %v", t.name, offered, want)
	}
	for _, tool := range f.toolNames() {
		wanted, given := want[tool]
		if got, ran := f.call(ctx, t, tool); ran != given || got != wanted {
			return fmt.Errorf("%s called %s, which got %+v (ran: %v), want %+v (%v)", t.name, tool, got, ran, wanted, given)
		}
	}
	return nil
}

func pick[T any](f *fleet, from []T) T { return from[f.random.IntN(len(from))] }

func (f *fleet) coin() bool { return f.random.IntN(2) == 0 }

func mask(paths ...string) *fieldmaskpb.FieldMask { return &fieldmaskpb.FieldMask{Paths: paths} }

// value returns a new value of a toy's, which looks like a form, or sometimes none.
func (f *fleet) value(t *toy) string {
	if f.serial++; f.random.IntN(4) == 0 {
		return ""
	}
	return fmt.Sprintf(`%s "%d" ${endpoint.id}`, t.name, f.serial)
}

func entry(name, value string) map[string]string {
	if value == "" {
		return nil
	}
	return map[string]string{name: value}
}

func (f *fleet) grant() grant {
	return grant{tell: f.random.IntN(4) > 0, list: f.coin(), pinsName: f.random.IntN(3) == 0}
}

func (g grant) binding(s *source) *v1.Binding {
	b := &v1.Binding{AllTools: g.tell}
	if g.list {
		b.Tools = []string{s.name + "_list"}
	} else {
		b.ExcludedTools = []string{s.name + "_list"}
	}
	if g.pinsName {
		b.Pin = entry("child", `"${endpoint.name}"`)
	}
	return b
}

func (f *fleet) editToy(ctx context.Context) (string, error) {
	t := pick(f, f.toys)
	change, path := &v1.Endpoint{Id: t.id}, pick(f, []string{"vars.child", "secrets.token", "groups"})
	switch path {
	case "vars.child":
		t.child = f.value(t)
		change.Vars = entry("child", t.child)
	case "secrets.token":
		t.token = f.value(t)
		change.Secrets = entry("token", t.token)
	default:
		t.groups = nil
		for _, i := range f.random.Perm(len(f.groups))[:f.random.IntN(len(f.groups)+1)] {
			t.groups, change.Groups = append(t.groups, f.groups[i]), append(change.Groups, f.groups[i].name)
		}
	}
	_, err := f.endpoints.UpdateEndpoint(ctx, &v1.UpdateEndpointRequest{Endpoint: change, UpdateMask: mask(path)})
	return fmt.Sprintf("%s: %s %v", t.name, path, change), err
}

func (f *fleet) editSource(ctx context.Context) (string, error) {
	s := pick(f, f.sources)
	s.pins, s.sendsKey = f.random.IntN(4) > 0, f.coin()
	change := &v1.Server{Id: s.id}
	if s.pins {
		change.Pin = entry("child", `"${endpoint.vars.child}"`)
	}
	if s.sendsKey {
		change.Headers = entry("X-Toy", "${endpoint.secrets.token}")
	}
	_, err := f.servers.UpdateServer(ctx, &v1.UpdateServerRequest{Server: change, UpdateMask: mask("pin", "headers")})
	return fmt.Sprintf("%+v", *s), err
}

func (f *fleet) editOwnBinding(ctx context.Context) (string, error) {
	t, s := pick(f, f.toys), pick(f, f.sources)
	if _, bound := t.own[s]; bound {
		delete(t.own, s)
		_, err := f.bindings.DeleteBinding(ctx, &v1.DeleteBindingRequest{Id: t.bindingIDs[s]})
		return fmt.Sprintf("%s: unbind %s", t.name, s.name), err
	}
	t.own[s] = f.grant()
	b := t.own[s].binding(s)
	b.EndpointId, b.ServerId = t.id, s.id
	created, err := f.bindings.CreateBinding(ctx, &v1.CreateBindingRequest{Binding: b})
	t.bindingIDs[s] = created.GetId()
	return fmt.Sprintf("%s: bind %s %+v", t.name, s.name, t.own[s]), err
}

func (f *fleet) editGroup(ctx context.Context) (what string, err error) {
	g := pick(f, f.groups)
	if g.staged != nil {
		if f.coin() {
			g.stable, what = g.staged, "promote"
			_, err = f.groupsAPI.PromoteGroup(ctx, &v1.PromoteGroupRequest{Id: g.id})
		} else {
			what = "roll back"
			_, err = f.groupsAPI.RollBackGroup(ctx, &v1.RollBackGroupRequest{Id: g.id})
		}
		g.staged = nil
		return g.name + ": " + what, err
	}
	next, change := grants{}, &v1.Group{Id: g.id, Bindings: map[string]*v1.Binding{}}
	for _, s := range f.sources {
		if f.random.IntN(3) > 0 {
			next[s] = f.grant()
			change.Bindings[s.id] = next[s].binding(s)
		}
	}
	if chosen := pick(f, f.toys); f.coin() && slices.Contains(chosen.groups, g) && !maps.Equal(next, g.stable) {
		g.staged, g.chosen = next, chosen
		change.Stage = &v1.Stage{EndpointIds: []string{g.chosen.id}}
	} else {
		g.stable = next
	}
	_, err = f.groupsAPI.UpdateGroup(ctx, &v1.UpdateGroupRequest{Group: change, UpdateMask: mask("bindings", "stage")})
	return fmt.Sprintf("%s: %v", g.name, change), err
}

func newFleet(t *testing.T) *fleet {
	conn, sim, ctx := harness.Serve(t, harness.Options{}).Operator, harness.Xiaozhi(t), harness.Context(t)
	f := &fleet{
		t: t, random: rand.New(rand.NewPCG(*fleetSeed, 0)),
		endpoints: v1.NewEndpointServiceClient(conn), servers: v1.NewServerServiceClient(conn),
		bindings: v1.NewBindingServiceClient(conn), groupsAPI: v1.NewGroupServiceClient(conn),
	}
	for _, name := range []string{"games", "songs", "stories"} {
		s := &source{name: name}
		_, err := f.servers.CreateServer(ctx, &v1.CreateServerRequest{Server: &v1.Server{Name: name, Url: harness.ServeHTTP(t, harness.MCPHandler(s.handler()))}})
		must(t, err)
		s.id, f.sources = harness.WaitForServer(t, conn, name, "").GetId(), append(f.sources, s)
	}
	for _, name := range []string{"plush", "robots"} {
		created, err := f.groupsAPI.CreateGroup(ctx, &v1.CreateGroupRequest{Group: &v1.Group{Name: name}})
		must(t, err)
		f.groups = append(f.groups, &group{id: created.GetId(), name: name})
	}
	for _, name := range []string{"bear", "cat", "fox", "owl"} {
		toy := &toy{name: name, agent: sim.NewAgent(simulator.Relay), groups: f.groups[:1], own: grants{}, bindingIDs: map[*source]string{}}
		toy.child, toy.token = f.value(toy), f.value(toy)
		created, err := f.endpoints.CreateEndpoint(ctx, &v1.CreateEndpointRequest{Endpoint: &v1.Endpoint{
			Name: name, Url: toy.agent.URL(), Groups: []string{f.groups[0].name}, Vars: entry("child", toy.child), Secrets: entry("token", toy.token),
		}})
		must(t, err)
		toy.id, f.toys = created.GetId(), append(f.toys, toy)
	}
	return f
}

// TestNoEditMixesUpAFleet makes random edits to groups, bindings, servers and values while the agents call.
// No call may carry another endpoint's value, and after each edit each agent has just the tools that it was given.
func TestNoEditMixesUpAFleet(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	edits := []func(context.Context) (string, error){f.editToy, f.editToy, f.editSource, f.editOwnBinding, f.editGroup, f.editGroup}
	var withChild, withKey int
	for step := 0; step < *fleetEdits && !t.Failed(); step++ {
		ctx := harness.Context(t)
		var callers sync.WaitGroup
		for _, toy := range f.toys {
			callers.Go(func() {
				for _, tool := range slices.Repeat(f.toolNames(), 2) {
					f.call(ctx, toy, tool)
				}
			})
		}
		what, err := pick(f, edits)(ctx)
		callers.Wait()
		t.Logf("edit %d: %s", step, what)
		must(t, err)
		for _, toy := range f.toys {
			harness.Eventually(t, func() error { return f.settled(ctx, toy) })
			for _, want := range f.expected(toy) {
				if want.Child != "" && want.Child == toy.child {
					withChild++
				}
				if want.Key != "" {
					withKey++
				}
			}
		}
	}
	if withChild == 0 || withKey == 0 {
		t.Errorf("only %d calls carried a variable, and %d a secret", withChild, withKey)
	}
}
