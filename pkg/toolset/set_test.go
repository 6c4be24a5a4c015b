package toolset

import (
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"

	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

func catalogOf(server string, toolNames ...string) *clusterv1.Catalog {
	c := &clusterv1.Catalog{ServerId: "id-" + server, ServerName: server}
	for _, name := range toolNames {
		c.Tools = append(c.Tools, &v1.Tool{Name: name})
	}
	return c
}

// bindAll returns a route that binds all tools of each catalog, and a lookup for them.
func bindAll(catalogs ...*clusterv1.Catalog) (*clusterv1.Route, Catalogs) {
	route, byID := &clusterv1.Route{Options: &v1.EndpointOptions{DisableTickets: true}}, map[string]*clusterv1.Catalog{}
	for _, c := range catalogs {
		route.Bindings, byID[c.GetServerId()] = append(route.Bindings, &v1.Binding{ServerId: c.GetServerId(), AllTools: true}), c
	}
	return route, func(id string) *clusterv1.Catalog { return byID[id] }
}

func listed(t *testing.T, list []byte) (toolNames []string) {
	t.Helper()
	var result struct{ Tools []struct{ Name string } }
	if err := json.Unmarshal(list, &result); err != nil {
		t.Fatalf("%s: %v", list, err)
	}
	for _, tool := range result.Tools {
		toolNames = append(toolNames, tool.Name)
	}
	return toolNames
}

func TestListHasNoNulls(t *testing.T) {
	if got := string(Build(bindAll()).List()); got != `{"tools":[]}` {
		t.Errorf("an empty list is %s", got)
	}
	c := catalogOf("s", "bare")
	c.Tools[0].InputSchema = `{"required":null,"properties":null}`
	want := `{"tools":[{"name":"bare","description":"bare","inputSchema":{"type":"object","properties":{}}}]}`
	if got := string(Build(bindAll(c)).List()); got != want {
		t.Errorf("got %s", got)
	}
}

func TestListIsOnePageWhateverOneServerSends(t *testing.T) {
	bad := catalogOf("bad", "broken", "broken")
	bad.Tools[0].InputSchema, bad.Tools[0].Annotations = `{"type":`, `{"queqiao/via":`
	route, lookup := bindAll(bad, manyTools(500))
	route.Bindings = slices.Insert(route.Bindings, 0, &v1.Binding{ServerId: "gone", AllTools: true})
	set := Build(route, lookup)
	if got := len(listed(t, set.List())); got != 501 || set.Len() != 501 || strings.Contains(string(set.List()), "nextCursor") {
		t.Errorf("%d tools are listed, of %d", got, set.Len())
	}
}

func TestNamesAreValidDistinctAndStable(t *testing.T) {
	long := strings.Repeat("x", 70)
	first := catalogOf("home", "a.b", "a_b", "查询天气", "查询股票", "PPT_上一页", "PPT_下一页", long+"1", long+"2", "", "search", ResultTool)
	before := listed(t, buildNamed(bindAll(first)).List())
	set := buildNamed(bindAll(first, catalogOf("web", "search", before[0], before[2]), catalogOf("网页", "search"), catalogOf("家", "search")))
	after := listed(t, set.List())

	if diff := cmp.Diff(before, after[:len(before)]); diff != "" {
		t.Errorf("adding servers renamed tools: %s", diff)
	}
	if len(slices.Compact(slices.Sorted(slices.Values(after)))) != len(before)+5 {
		t.Errorf("names repeat: %q", after)
	}
	for _, name := range after {
		tool := set.Lookup(name)
		if !validName.MatchString(name) || isReserved(name) || !strings.Contains(tool.Description, tool.Source.GetName()) {
			t.Errorf("%q is offered as %q, described as %q", tool.Source.GetName(), name, tool.Description)
		}
	}
	if after[1] != "a_b" || after[len(before)] != "web_search" {
		t.Errorf("got %q", after)
	}
	if alone := listed(t, Build(bindAll(catalogOf("other", "查询股票"))).List()); alone[0] != before[3] {
		t.Errorf("a Chinese name depends on its neighbours: %s and %s", alone[0], before[3])
	}
}

func TestSelection(t *testing.T) {
	c := catalogOf("s", "a", "b", "write", "page")
	c.Tools[2].OptIn, c.Tools[3].Resource = true, true
	for want, binding := range map[string]*v1.Binding{
		"":          {},
		"a b":       {AllTools: true},
		"b write":   {AllTools: true, ExcludedTools: []string{"a"}, Tools: []string{"write"}},
		"a page":    {Tools: []string{"a", "gone"}, Resources: true},
		"a b write": {AllTools: true, Resources: true, Tools: []string{"write"}, ExcludedTools: []string{"page"}},
	} {
		route, lookup := bindAll(c)
		binding.ServerId, route.Bindings[0] = c.GetServerId(), binding
		if got := strings.Join(listed(t, Build(route, lookup).List()), " "); got != want {
			t.Errorf("%v offers %q, want %q", binding, got, want)
		}
	}
}

func TestShaping(t *testing.T) {
	c := catalogOf("s", "remember", "note")
	c.Tools[0].InputSchema = `{"properties":{"user":{},"text":{"$ref":"#/$defs/T"}},"required":["user","text"],"$defs":{"T":{"type":"string"}}}`
	route, lookup := bindAll(c)
	route.Bindings[0].Shapes = map[string]*v1.ToolShape{"remember": {Name: "note", Description: "Keeps it.", Pinned: map[string]string{"user": `"alice"`}}}
	set := buildNamed(route, lookup)

	want := `{"name":"note","description":"Keeps it.","inputSchema":{"type":"object","properties":{"text":{"type":"string"}},"required":["text"]}}`
	if got := string(set.Lookup("note").AppendEntry(nil)); got != want {
		t.Errorf("got %s", got)
	}
	if set.Lookup("remember") != nil || set.Lookup("s_note") == nil {
		t.Errorf("listed %q", listed(t, set.List()))
	}
	if full := string(set.FullList()); strings.Contains(full, "user") || !strings.Contains(full, "$defs") {
		t.Errorf("the full list is %s", full)
	}
}

func TestWhichToolsAskFirst(t *testing.T) {
	c := catalogOf("s", "destructive", "silent", "harmless", "waived", "marked", "bridged")
	for i, annotations := range []string{`{"destructiveHint":true}`, `{}`, `{"destructiveHint":false}`, `{"destructiveHint":true}`, ``, `{"destructiveHint":true}`} {
		c.Tools[i].Annotations = annotations
	}
	c.Tools[5].InputSchema = `{"properties":{"queqiao_confirm":{}}}`
	route, lookup := bindAll(c)
	route.Bindings[0].Shapes = map[string]*v1.ToolShape{"waived": {Confirm: proto.Bool(false)}, "marked": {Confirm: proto.Bool(true)}}
	for _, tool := range Build(route, lookup).Preview(nil).GetTools() {
		want := tool.GetName() == "destructive" || tool.GetName() == "marked"
		if tool.GetConfirm() != want || want && !strings.Contains(tool.GetInputSchema(), ConfirmArgument) {
			t.Errorf("%v", tool)
		}
	}
}

func TestTheMostSpecificConfirmWins(t *testing.T) {
	settings := []*bool{nil, new(false), new(true)}
	for _, server := range settings {
		for _, binding := range settings {
			for _, tool := range settings {
				c := catalogOf("s", "destructive", "harmless")
				c.Confirm, c.Tools[0].Annotations = server, `{"destructiveHint":true}`
				route, lookup := bindAll(c)
				route.Bindings[0].Confirm = binding
				route.Bindings[0].Shapes = map[string]*v1.ToolShape{"destructive": {Confirm: tool}, "harmless": {Confirm: tool}}
				set := Build(route, lookup)
				for name, want := range map[string]bool{"destructive": true, "harmless": false} {
					for _, setting := range []*bool{server, binding, tool} {
						if setting != nil {
							want = *setting
						}
					}
					if set.Lookup(name).Confirm != want {
						t.Errorf("%s asks: %v, under %v and %v", name, !want, route.Bindings[0], c)
					}
				}
			}
		}
	}
}

func TestSearchListsFavoritesOnly(t *testing.T) {
	route, lookup := bindAll(catalogOf("s", "lamp", "fan"))
	route.Options, route.Bindings[0].Shapes = &v1.EndpointOptions{SearchTools: true}, map[string]*v1.ToolShape{"fan": {Favorite: true}}
	set := Build(route, lookup)
	if diff := cmp.Diff([]string{"fan", FindTool, CallTool, ResultTool}, listed(t, set.List())); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]string{"fan", FindTool, CallTool}, listed(t, set.FullList())); diff != "" {
		t.Error(diff)
	}
	if found := set.Find("开灯", 5); len(found) != 1 || found[0] != set.Lookup("lamp") {
		t.Errorf("found %v", found)
	}
}

func TestCheckShapes(t *testing.T) {
	for want, shapes := range map[string]map[string]*v1.ToolShape{
		"":              {"a": {Name: "b", Pinned: map[string]string{"n": "1"}}, "c": {}, "d": {}},
		"bad_rename":    {"a": {Name: FindTool}},
		"renamed_twice": {"a": {Name: "x"}, "b": {Name: "x"}},
		"bad_pin":       {"a": {Pinned: map[string]string{"n": "bare words"}}},
	} {
		if got := cause.Of(CheckShapes(shapes)).GetCode(); got != want {
			t.Errorf("%v: got %q, want %q", shapes, got, want)
		}
	}
}

func TestAdvice(t *testing.T) {
	c := manyTools(20)
	c.Tools = append(c.Tools,
		&v1.Tool{Name: "blank"},
		&v1.Tool{Name: "get_weather", Description: "Gets the weather."},
		&v1.Tool{Name: "nest", Description: "Builds a home for birds. size: in cm", InputSchema: `{"properties":{"size":{},"a":{"properties":{"b":{"items":{"properties":{"c":{}}}}}}}}`},
	)
	var got []string
	for _, a := range Build(bindAll(c)).Preview(&v1.EndpointOptions{ListBudgetBytes: 100}).GetAdvice() {
		got = append(got, a.GetTool()+":"+a.GetCause().GetCode())
	}
	want := []string{
		":list_over_budget", ":too_many_tools", "blank:description_missing", "get_weather:name_shadows_xiaozhi",
		"get_weather:description_vague", "nest:parameters_undocumented", "nest:parameters_nested",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if got := len(Advise(c.GetTools())); got != len(want)-1 {
		t.Errorf("the server alone got %d hints", got)
	}
}

func TestCacheSharesAndForgets(t *testing.T) {
	var cache Cache
	c := catalogOf("s", "a")
	route, lookup := bindAll(c)
	first := cache.Get(route, lookup)
	route.EndpointId, route.Bindings[0].Id = "another", "another"
	if cache.Get(route, lookup) != first {
		t.Error("equal bindings got different sets")
	}
	route.Bindings[0].Shapes = map[string]*v1.ToolShape{"a": {Pinned: map[string]string{"user": "1"}}}
	if pinned := cache.Get(route, lookup); pinned == first || pinned.Digest() != first.Digest() {
		t.Error("a pin that shows nowhere must change the set, and not its digest")
	}
	changed := catalogOf("s", "b")
	changed.Revision++
	if cache.Get(bindAll(changed)).Digest() == first.Digest() {
		t.Error("a new revision kept its digest")
	}
	for deadline := time.Now().Add(30 * time.Second); ; runtime.GC() {
		entries := 0
		for range cache.sets.entries.Range {
			entries++
		}
		for range cache.forms.entries.Range {
			entries++
		}
		if entries == 0 {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%d entries outlive their users", entries)
		}
	}
}

func manyTools(n int) *clusterv1.Catalog {
	c := catalogOf("many")
	for i := range n {
		c.Tools = append(c.Tools, &v1.Tool{
			Name: fmt.Sprintf("tool_%d", i), Description: "Changes how bright one lamp in the house is.",
			InputSchema: `{"type":"object","properties":{"level":{"$ref":"#/$defs/L"}},"$defs":{"L":{"type":"integer","description":"0 to 100"}}}`,
		})
	}
	return c
}

func BenchmarkBuild500Tools(b *testing.B) {
	route, lookup := bindAll(manyTools(500))
	b.ReportAllocs()
	for b.Loop() {
		Build(route, lookup)
	}
}
