package toolset

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

// stories has a tool that takes a child, one that spells it otherwise, and one that takes none.
func stories() *clusterv1.Catalog {
	c := catalogOf("stories", "tell", "history", "list")
	c.Tools[0].InputSchema, c.Tools[1].InputSchema = `{"properties":{"child_id":{"type":"string"}}}`, `{"properties":{"childId":{"type":"string"}}}`
	return c
}

func TestTheMostSpecificPinWinsButNotOverAPublishers(t *testing.T) {
	c := stories()
	route, catalogs := bindAll(c)
	binding := route.Bindings[0]
	check := func(want string) {
		t.Helper()
		set := Build(route, catalogs)
		var got []string
		for _, name := range listed(t, set.List()) {
			sent, err := set.Lookup(name).AppendArguments(nil, []byte(`{"CHILD_ID":"model"}`), nil)
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, string(sent))
		}
		if want += ` {}`; strings.Join(got, " ") != want || strings.Contains(string(set.List()), "child") {
			t.Errorf("sent %s, want %s. The list is %s", got, want, set.List())
		}
	}
	c.Pin = map[string]string{"child_id": `"server"`}
	check(`{"child_id":"server"} {"childId":"server"}`)
	binding.Pin = map[string]string{"ChildID": `"binding"`}
	check(`{"child_id":"binding"} {"childId":"binding"}`)
	binding.Shapes = map[string]*v1.ToolShape{"tell": {Pinned: map[string]string{"child-id": `"tool"`}}}
	check(`{"child_id":"tool"} {"childId":"binding"}`)
	c.PublisherPin = map[string]string{"child_id": `"publisher"`}
	check(`{"child_id":"publisher"} {"childId":"publisher"}`)
}

func TestEndpointsShareASetWhateverTheirValues(t *testing.T) {
	c := stories()
	c.Pin = map[string]string{"child_id": `"${endpoint.vars.child}"`}
	route, catalogs := bindAll(c)
	var cache Cache
	setOf := func(id, child string) *Set {
		own := proto.CloneOf(route)
		own.EndpointId, own.Values = id, &clusterv1.EndpointValues{Name: id, Vars: map[string]string{"child": child}}
		return cache.Get(own, catalogs)
	}
	bear, fox, owl, cat := setOf("bear", "c1"), setOf("fox", "c2"), setOf("owl", ""), setOf("cat", "")
	if bear != fox || owl != cat {
		t.Error("endpoints that are offered the same tools have sets of their own")
	}
	if got := strings.Join(listed(t, bear.List()), " "); got != "tell history list" || bear.Lack() != nil {
		t.Errorf("with the value: %s, %v", got, bear.Lack())
	}
	if got := strings.Join(listed(t, owl.List()), " "); got != "list" || owl.Lookup("tell") != nil || !strings.Contains(owl.Lack().GetMessage(), "${endpoint.vars.child}") {
		t.Errorf("without the value: %s, %v", got, owl.Lack())
	}
}

func TestAdviceOnPinsOfAWholeServer(t *testing.T) {
	c := stories()
	c.Tools[0].InputSchema = `{"properties":{"child_id":{"type":"string","enum":["c1"]},"age":{"type":"integer"}}}`
	c.Pin = map[string]string{"child_id": `"${endpoint.id}"`, "age": `"${endpoint.id}"`, "chlid": "1"}
	route, catalogs := bindAll(c)
	route.EndpointId = "e"
	var got []string
	for _, advice := range Build(route, catalogs).Preview(nil).GetAdvice() {
		if strings.HasPrefix(advice.GetCause().GetCode(), "pin_") {
			got = append(got, advice.GetCause().GetMessage())
		}
	}
	if len(got) != 2 || !strings.Contains(got[0], `"age"`) || !strings.Contains(got[1], `"chlid"`) {
		t.Errorf("got %q", got)
	}
}

// BenchmarkMemoryOfAVariable reports how much more a gateway keeps for an endpoint whose pin has a variable.
func BenchmarkMemoryOfAVariable(b *testing.B) {
	const endpoints = 10_000
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	perEndpoint := func(withVariable bool) float64 {
		c := stories()
		route, catalogs := bindAll(c)
		var cache Cache
		routes, sets, before := make([]*clusterv1.Route, endpoints), make([]*Set, endpoints), heap()
		for i := range routes {
			if withVariable {
				c.Pin = map[string]string{"child_id": `"${endpoint.vars.child}"`}
				route.Values = &clusterv1.EndpointValues{Name: fmt.Sprint("bear-", i), AgentId: fmt.Sprint(i), Vars: map[string]string{"child": fmt.Sprint("child-", i)}}
			}
			wire, _ := proto.Marshal(route)
			routes[i] = &clusterv1.Route{}
			if err := proto.Unmarshal(wire, routes[i]); err != nil {
				b.Fatal(err)
			}
			sets[i] = cache.Get(routes[i], catalogs)
		}
		defer runtime.KeepAlive([]any{routes, sets})
		return (heap() - before) / endpoints
	}
	for b.Loop() {
		b.ReportMetric(perEndpoint(true)-perEndpoint(false), "B/endpoint")
	}
}
