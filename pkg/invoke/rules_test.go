package invoke

import (
	"testing"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/toolset"
)

var atMost60 = []*v1.Rule{{When: "args.n <= 60", Refusal: "最多 60。"}}

func TestARuleRefusesOnEveryPathAndCostsNoQuota(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	a, history := f.agent(t, "e"), f.history(t)
	a.route.CallsPerMinute, a.route.DailyCaps, a.route.Options.SearchTools = 1, []*clusterv1.DailyCap{{Id: "e", Calls: 1}}, true
	a.route.Bindings[0].Allow = atMost60

	a.call("echo", `{"n":1,"n":"61"}`).want(t, true, "最多 60。 (Refused by a rule of this tool's binding.")
	if record := <-history; record.GetCause().GetCode() != "rule_refused" || !record.GetNotSent() || record.GetTool() != "echo" {
		t.Errorf("the history has %v", record)
	}
	a.call("echo", `{}`).want(t, true, `最多 60。 (A rule of this tool's binding could not be checked, so nothing was run. It needs the argument "n".)`)
	a.call(toolset.CallTool, `{"name":"echo","arguments":"{\"n\":61}"}`).want(t, true, "最多 60。")
	a.call("erase", `{"n":61}`).want(t, true, "最多 60。") // and not a question
	outlet := a.invoker.Call(t.Context(), a.route, a.set(), []byte(`{"name":"echo","arguments":{"n":61}}`), nil)
	tried, err := a.invoker.Test(t.Context(), a.route, a.set(), "echo", `{"n":61}`)
	if outlet.Cause.GetCode() != "rule_refused" || tried.GetCause().GetCode() != "rule_refused" {
		t.Errorf("an outlet got %v, and a test %v, %v", outlet.Cause, tried, err)
	}

	a.call("echo", `{"n":61,"n":"60.0"}`).want(t, false, `"arguments":{"n":60}`)
	if runs := f.runs.Load(); runs != 1 {
		t.Errorf("the tool ran %d times", runs)
	}
}

func TestARuleIsCheckedAgainAtTheYes(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	a := f.agent(t, "e")
	yes := `{"n":61,"` + toolset.ConfirmArgument + `":"` + a.value(a.call("erase", `{"n":61}`)) + `"}`
	a.route.Bindings[0].Allow = atMost60
	a.call("erase", yes).want(t, true, "最多 60。")
	a.route.Bindings[0].Allow = []*v1.Rule{{When: "size(args) == 1"}} // the code is no argument
	a.call("erase", yes).want(t, false, `{"n":61}`)
}

// BenchmarkRules shows what rules add to a call, which is all in its preparation.
func BenchmarkRules(b *testing.B) {
	a := newFixture(b).agent(b, "e")
	a.route.TimeZone = "Asia/Shanghai"
	for name, rules := range map[string][]*v1.Rule{"none": nil, "maximum": atMost60, "hours": {{When: `now.time >= "00:00" && now.time < "24:00"`}}} {
		a.route.Bindings[0].Shapes = map[string]*v1.ToolShape{"echo": {Allow: rules}, "erase": {Allow: atMost60}}
		b.Run(name, a.benchmarkPrepare)
	}
}
