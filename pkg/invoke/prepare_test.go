package invoke

import (
	"testing"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
)

func TestAPinTakesItsValuesFromTheEndpointAndTheCall(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	a := f.agent(t, "e")
	a.route.Values = &clusterv1.EndpointValues{Vars: map[string]string{"child": `"${endpoint.id}`}}
	a.route.Bindings[0].Pin = map[string]string{"user": `["${endpoint.vars.child}","${call.serialNumber}"]`}
	a.send(t.Context(), `{"name":"echo","serialNumber":"SN\u00201","arguments":{"user":"x"}}`).
		want(t, false, `{"name":"echo","arguments":{"user":["\"${endpoint.id}","SN 1"]}}`)
	for _, rest := range []string{`"serialNumber":null`, `"serialNumber":7`, `"serialNumber":""`, `"arguments":{"serialNumber":"SN"}`} {
		a.send(t.Context(), `{"name":"echo",`+rest+`}`).want(t, true, "${call.serialNumber}")
	}
	if runs := f.runs.Load(); runs != 1 {
		t.Errorf("the tool ran %d times", runs)
	}
}

// BenchmarkPrepare shows what a variable adds to a call, which is all in its preparation.
func BenchmarkPrepare(b *testing.B) {
	a := newFixture(b).agent(b, "e")
	a.route.Values = &clusterv1.EndpointValues{Vars: map[string]string{"child": "c17"}}
	for name, pin := range map[string]map[string]string{"no-pin": nil, "fixed": {"user": `"c17"`}, "variable": {"user": `"${endpoint.vars.child}"`}} {
		a.route.Bindings[0].Pin = pin
		b.Run(name, a.benchmarkPrepare)
	}
}

func (a *agent) benchmarkPrepare(b *testing.B) {
	set, params := a.set(), []byte(`{"name":"echo","arguments":{"n":1}}`)
	b.ReportAllocs()
	for b.Loop() {
		c := readCall(a.route, params)
		if err := c.resolve(set); err != nil {
			b.Fatal(err)
		}
		if _, err := a.invoker.prepare(b.Context(), &c); err != nil {
			b.Fatal(err)
		}
	}
}
