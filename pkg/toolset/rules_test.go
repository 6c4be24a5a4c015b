package toolset

import (
	"strings"
	"testing"
	"time"

	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

func rule(when, refusal string) []*v1.Rule { return []*v1.Rule{{When: when, Refusal: refusal}} }

func lamps() *clusterv1.Catalog {
	return &clusterv1.Catalog{ServerId: "lamps", Tools: []*v1.Tool{
		{Name: "dim", InputSchema: `{"properties":{"level":{"type":"integer"},"a<":{},"room":{},"api_key":{}}}`},
		{Name: "list", InputSchema: `{"properties":{"room":{}}}`},
	}}
}

// wantRefusal checks how the refusal of a call begins. It is "" for a call that is allowed.
func wantRefusal(t *testing.T, route *clusterv1.Route, tool *Tool, given, want string) {
	t.Helper()
	prepared, err := tool.AppendArguments(nil, []byte(given), func(name string) string { return Value(route, name) })
	if err != nil {
		t.Fatal(err)
	}
	if got := cause.Of(tool.CheckRules(route, prepared, time.Now())).GetMessage(); !strings.HasPrefix(got, want) || want == "" && got != "" {
		t.Errorf("%s of %q with %s: got %q, want %q", tool.Name, route.GetEndpointId(), given, got, want)
	}
}

func TestARuleSeesWhatTheServerWouldGetButNoPublishersPin(t *testing.T) {
	catalog := lamps()
	catalog.PublisherPin = map[string]string{"apiKey": `"secret"`}
	route, catalogs := bindAll(catalog)
	route.EndpointId, route.Bindings[0].Pin = "e1", map[string]string{"room": `"${endpoint.id}"`}
	for _, c := range []struct{ when, given, want string }{
		{`args.room == "e1" && args.level == 5`, `{"room":"other","level":"5"}`, ""},
		{`!("a<" in args)`, `{"a_lt":1}`, "no"},
		{`!has(args.level)`, `{"level":null}`, ""},
		{`args.api_key.startsWith("s")`, `{}`, "no (A rule of this tool could not"},
		{`args.exists(name, args[name] == "secret")`, `{}`, "no (Refused"},
		{`written.by(another.release`, `{}`, "no (A rule of this tool could not"},
	} {
		SetRules(route.Bindings[0], "dim", rule(c.when, "no"))
		set := Build(route, catalogs)
		wantRefusal(t, route, set.Lookup("dim"), c.given, c.want)
		wantRefusal(t, route, set.Lookup("list"), `{}`, "")
	}
}

func TestLeavingAnArgumentOutDoesNotGetItsDefaultPastARule(t *testing.T) {
	route, catalogs := bindAll(&clusterv1.Catalog{ServerId: "lamps", Tools: []*v1.Tool{
		{Name: "dim", InputSchema: `{"properties":{"level":{"default":100},"force":{"default":false},"room":{"default":null}}}`},
	}})
	for _, c := range []struct{ when, given, want string }{
		{`!has(args.level) || args.level <= 60`, `{}`, "no (Refused"},
		{`args.level == null || args.level <= 60`, `{"level":null}`, "no (Refused"},
		{`!has(args.level) || args.level <= 60`, `{"level":60}`, ""},
		{`!has(args.level) || args.level <= 100`, `{}`, ""},
		{`has(args.level) && args.level > 0`, `{}`, "no (Refused"},
		{`!has(args.force)`, `{}`, ""},
		{`!has(args.room) || args.room == "hall"`, `{}`, ""},
	} {
		SetRules(route.Bindings[0], "dim", rule(c.when, "no"))
		wantRefusal(t, route, Build(route, catalogs).Lookup("dim"), c.given, c.want)
	}
}

func TestAGroupsRulesHoldWhicheverBindingGivesTheTool(t *testing.T) {
	_, catalogs := bindAll(lamps())
	capped := func(when string) []*v1.Binding {
		return []*v1.Binding{{ServerId: "lamps", GroupId: "kids", AllTools: true, Shapes: map[string]*v1.ToolShape{"dim": {Allow: rule(when, "too bright")}}}}
	}
	kids := NewGroup(&clusterv1.RouteGroup{
		GroupId: "kids", Allow: rule(`!has(args.room)`, "not there"), Bindings: capped("args.level <= 60"),
		Stage: &v1.Stage{EndpointIds: []string{"staged"}}, StagedBindings: capped("args.level <= 80"),
	})
	first := NewGroup(&clusterv1.RouteGroup{GroupId: "first", Bindings: []*v1.Binding{{ServerId: "lamps", GroupId: "first", AllTools: true}}})
	own := []*v1.Binding{{ServerId: "lamps", AllTools: true}}
	var cache Cache
	var programs []any
	for _, c := range []struct {
		route        *clusterv1.Route
		groups       []*Group
		bright, room string
	}{
		{&clusterv1.Route{EndpointId: "outside", Bindings: own}, nil, "", ""},
		{&clusterv1.Route{EndpointId: "member"}, []*Group{kids}, "too bright", "not there"},
		{&clusterv1.Route{EndpointId: "own binding", Bindings: own}, []*Group{kids}, "too bright", "not there"},
		{&clusterv1.Route{EndpointId: "two groups"}, []*Group{first, kids}, "too bright", "not there"},
		{&clusterv1.Route{EndpointId: "staged", Bindings: own}, []*Group{kids}, "", "not there"},
		{&clusterv1.Route{EndpointId: "outlet", Bindings: own, GroupRules: GroupRules(nil, kids)}, nil, "too bright", "not there"},
	} {
		set := cache.Get(c.route, catalogs, c.groups...)
		t.Cleanup(func() { set.Len() }) // which keeps it in the cache
		wantRefusal(t, c.route, set.Lookup("dim"), `{"level":70}`, c.bright)
		wantRefusal(t, c.route, set.Lookup("list"), `{"room":"attic"}`, c.room)
		if rules := set.Lookup("list").rules; rules != nil {
			if programs = append(programs, rules.rules[0].compiled); programs[0] != programs[len(programs)-1] {
				t.Errorf("%q has a program of its own", c.route.GetEndpointId())
			}
		}
	}
}

func TestAdviceNamesRulesThatDoNotFit(t *testing.T) {
	route, catalogs := bindAll(lamps())
	for when, want := range map[string]string{
		"!has(args.level) || args.level <= 60": "",
		"args.level <= 60":                     "list:rule_needs_argument ",
		"!has(args.levle)":                     ":rule_fits_no_tool ",
		"args.level <=":                        ":rule_fits_no_tool ",
	} {
		route.Bindings[0].Allow = rule(when, "")
		var got string
		for _, advice := range Build(route, catalogs).ruleAdvice() {
			got += advice.GetTool() + ":" + advice.GetCause().GetCode() + " "
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", when, got, want)
		}
	}
}
