package toolset

import (
	"strings"
	"testing"

	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

func TestAMistypedRestrictionStopsTheToolThatItWasMeantFor(t *testing.T) {
	type shapes = map[string]*v1.ToolShape
	pin := func(name string) map[string]string { return map[string]string{name: `"c17"`} }
	asks := &v1.ToolShape{Confirm: new(true)}
	for name, c := range map[string]struct {
		binding           *v1.Binding
		server, publisher map[string]string
		groupRuleOn       string
		refused           string
	}{
		"a server's pin":          {server: pin("chlid_id"), refused: "tell forget"},
		"a publisher's pin":       {publisher: pin("childd_id"), refused: "tell forget"},
		"a binding's pin":         {binding: &v1.Binding{Pin: pin("child_ids")}, refused: "tell forget"},
		"a tool's pin":            {binding: &v1.Binding{Shapes: shapes{"tell": {Pinned: pin("chid_id")}}}, refused: "tell"},
		"a switch":                {binding: &v1.Binding{ExcludedTools: []string{"forgte"}}, refused: "forget"},
		"a question":              {binding: &v1.Binding{Shapes: shapes{"getVolume": asks}}, refused: "get_volume"},
		"a rule":                  {binding: &v1.Binding{Shapes: shapes{"get_volme": {Allow: []*v1.Rule{{When: "false"}}}}}, refused: "get_volume"},
		"a group's rule":          {groupRuleOn: "froget", refused: "forget"},
		"a pin that is right":     {server: pin("childId")},
		"a pin for a future tool": {server: pin("household")},
		"a pin for a tool off":    {server: pin("topics"), binding: &v1.Binding{ExcludedTools: []string{"relay_1"}}},
		"a slip beside the pin":   {server: pin("chlid_id"), binding: &v1.Binding{Pin: pin("child_id")}},
		"no restriction":          {binding: &v1.Binding{Shapes: shapes{"forgte": {Description: "Erases."}}}},
		"dropped siblings":        {binding: &v1.Binding{ExcludedTools: []string{"set_volume", "relay_2"}}},
		"a tool chosen by name":   {binding: &v1.Binding{ExcludedTools: []string{"forgte"}, Tools: []string{"forget"}}},
	} {
		catalog := catalogOf("s", "tell", "forget", "get_volume", "relay_1")
		catalog.Tools[0].InputSchema = `{"properties":{"child_id":{},"topic":{}}}`
		catalog.Tools[1].InputSchema = `{"properties":{"childId":{}}}`
		catalog.Tools[3].InputSchema = `{"properties":{"topics":{}}}`
		catalog.Pin, catalog.PublisherPin = c.server, c.publisher
		route, lookup := bindAll(catalog)
		if c.binding != nil {
			c.binding.ServerId, c.binding.AllTools = catalog.GetServerId(), true
			route.Bindings[0] = c.binding
		}
		route.GroupRules = []*clusterv1.GroupRule{{ServerId: catalog.GetServerId(), Tool: c.groupRuleOn, Rule: &v1.Rule{When: "true"}}}
		var refused []string
		for _, tool := range Build(route, lookup).tools {
			if _, err := tool.AppendArguments(nil, []byte(`{}`), nil); cause.Of(err).GetCode() == mistypedTool.Code {
				refused = append(refused, tool.Name)
			}
		}
		if got := strings.Join(refused, " "); got != c.refused {
			t.Errorf("%s: refused %q, want %q", name, got, c.refused)
		}
	}
}

func TestAServersMistypedSwitchTurnsItsToolOff(t *testing.T) {
	tools := catalogOf("s", "unlock", "lock", "打开餐厅灯").GetTools()
	SwitchOff(&v1.ToolDefaults{ExcludedTools: []string{"unlok", "打开客厅灯"}}, tools)
	for i, want := range []bool{true, false, false} {
		if tools[i].GetOptIn() != want {
			t.Errorf("%s is off: %v, want %v", tools[i].GetName(), !want, want)
		}
	}
}
