package toolset

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

func serverOf(catalog *clusterv1.Catalog) *Server {
	server := &Server{ID: catalog.GetServerId(), Name: catalog.GetServerName()}
	for i, tool := range catalog.GetTools() {
		tool.Number = int64(i)
		server.Tools = append(server.Tools, KnownTool{Name: tool.GetName(), PlainName: PlainName(tool.GetName()), Number: int64(i)})
	}
	return server
}

// buildNamed names a route's bindings in order, as the registry would, and returns its set.
func buildNamed(route *clusterv1.Route, catalogs Catalogs) *Set {
	inUse := Names{}
	for _, binding := range route.GetBindings() {
		server := serverOf(catalogs(binding.GetServerId()))
		binding.Naming, _ = inUse.Give(server, nil, binding)
		inUse.Add(server, binding)
	}
	return Build(route, catalogs)
}

func TestNamingStaysSmall(t *testing.T) {
	first, twin := manyTools(1000), manyTools(1000)
	twin.ServerId, twin.ServerName = "id-twin", "twin"
	route, lookup := bindAll(first, twin)
	set := buildNamed(route, lookup)
	alone, beside := proto.Size(route.Bindings[0].GetNaming()), proto.Size(route.Bindings[1].GetNaming())
	if set.Len() != 2000 || set.Lookup("twin_tool_999") == nil || alone != 0 || beside > 20 {
		t.Errorf("%d tools are named in %d and %d bytes", set.Len(), alone, beside)
	}
}

func TestBindingsShareASetWhateverTheyOnceOffered(t *testing.T) {
	var cache Cache
	c := catalogOf("s", "a", "b")
	route, lookup := bindAll(c)
	was := proto.CloneOf(route.Bindings[0])
	route.Bindings[0].ExcludedTools = []string{"b"}
	first := cache.Get(route, lookup)
	route.Bindings[0].FirstNewTool = 2
	if route.Bindings[0].Naming, _ = (Names{}).Give(serverOf(c), was, route.Bindings[0]); proto.Size(route.Bindings[0].Naming) == 0 {
		t.Fatal("the unticked tool lost its name")
	}
	if cache.Get(route, lookup) != first {
		t.Error("equal lists are held twice")
	}
}

func TestACatalogThatOvertakesItsRouteMisroutesNothing(t *testing.T) {
	home, office := catalogOf("home", "light", "unlock"), catalogOf("office", "print")
	home.Tools[1].Number, home.Tools[1].Contested, home.ContestedBelow = 1, true, 2
	route, lookup := bindAll(home, office)
	if got := listed(t, Build(route, lookup).List()); !slices.Equal(got, []string{"light", "print"}) || !AwaitsNames(route.Bindings[0], home) {
		t.Errorf("before the route names it, a contested tool gives %q", got)
	}
	if got := listed(t, Build(bindAll(catalogOf("a", "x", "y"), catalogOf("b", "x"))).List()); !slices.Equal(got, []string{"y"}) {
		t.Errorf("a name with two holders gives %q", got)
	}
}

func TestARenameTakesANameOnlyFromItsOwnIdleTool(t *testing.T) {
	home, office := serverOf(catalogOf("home", "unlock")), serverOf(catalogOf("office", "open", "old", "off", "on"))
	office.Tools[1].Gone = true
	inUse := Names{}
	inUse.Add(home, &v1.Binding{AllTools: true, Shapes: map[string]*v1.ToolShape{"undiscovered": {Name: "soon"}}})
	for name, holder := range map[string]string{
		"unlock": `"unlock" of the server "home"`, "soon": `"undiscovered" of the server "home"`, "on": `"on" of the server "office"`,
		"old": "", "off": "", "free": "",
	} {
		next := &v1.Binding{AllTools: true, ExcludedTools: []string{"off"}, Shapes: map[string]*v1.ToolShape{"open": {Name: name}}}
		var clash error
		next.Naming, clash = inUse.Give(office, &v1.Binding{AllTools: true}, next)
		if got := cause.Of(clash).GetMessage(); (got == "") != (holder == "") || !strings.Contains(got, holder) {
			t.Errorf("renaming to %q: %v", name, clash)
		}
		if got := maps.Collect(office.Held(next))[name]; holder == "" && got != "open" {
			t.Errorf("%q went to %q", name, got)
		}
	}
}

// Random edits and discoveries never give a name twice, and never change one that nobody asked to change.
func TestNamesOutliveEveryEdit(t *testing.T) {
	pool := []string{"x", "y", "_x", "x.y", "x_y", "s0_x", "s1_x", "门", ResultTool}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 1))
		pick := func() string { return pool[random.IntN(len(pool))] }
		servers := []*Server{{ID: "0", Name: "s0"}, {ID: "1", Name: "s1"}, {ID: "2", Name: "家"}}
		bound, before := make([]*v1.Binding, len(servers)), map[string]string{}
		for range 40 {
			i := random.IntN(len(servers))
			server, was, next := servers[i], bound[i], proto.CloneOf(bound[i])
			switch tool := pick(); {
			case was == nil:
				next = &v1.Binding{AllTools: random.IntN(2) == 0}
			case random.IntN(20) == 0:
				bound[i] = nil
				maps.DeleteFunc(before, func(key, _ string) bool { return key[:1] == server.ID })
				continue
			default:
				switch random.IntN(7) {
				case 0:
					next.Enabled = new(random.IntN(2) == 0)
				case 1:
					next.AllTools, next.Tools, next.ExcludedTools = random.IntN(2) == 0, []string{tool}, []string{pick()}
				case 2:
					server.Name = pick()
				case 3:
					if name := fmt.Sprint(pick(), random.IntN(2)); usable(name) && next.Shapes[tool] == nil {
						proto.Merge(next, &v1.Binding{Shapes: map[string]*v1.ToolShape{tool: {Name: name}}})
					}
				default:
					if known := slices.IndexFunc(server.Tools, func(k KnownTool) bool { return k.Name == tool }); known >= 0 {
						server.Tools[known].Gone = !server.Tools[known].Gone
					} else {
						server.Tools = append(server.Tools, KnownTool{Name: tool, PlainName: PlainName(tool), Number: int64(len(server.Tools)), Contested: true})
					}
				}
			}
			inUse := Names{}
			for j, binding := range bound {
				inUse.Add(servers[j], binding)
			}
			var clash error
			if next.Naming, clash = inUse.Give(server, was, next); clash != nil || CheckShapes(next.GetShapes()) != nil {
				continue
			}
			bound[i] = next
			now, holders := map[string]string{}, map[string]bool{}
			for j, binding := range bound {
				for name, tool := range servers[j].Held(binding) {
					if holders[name] || !usable(name) {
						t.Fatalf("seed %d: %q is given twice, or is unusable: %v", seed, name, bound)
					}
					holders[name] = true
					if slices.ContainsFunc(servers[j].Tools, func(k KnownTool) bool { return k.Name == tool }) {
						now[servers[j].ID+tool+"→"+wantedName(binding, tool)] = name
					}
				}
			}
			for key, name := range before {
				tool, wanted, _ := strings.Cut(key[1:], "→")
				if renamed := key[:1] == server.ID && wanted != wantedName(next, tool); now[key] != name && !renamed {
					t.Fatalf("seed %d: %s was %q and is %q", seed, key, name, now[key])
				}
			}
			before = now
		}
	}
}
