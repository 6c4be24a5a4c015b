package invoke

import (
	"strings"
	"testing"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

func TestKeepAndSayOnEachPath(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	records, a := f.history(t), f.agent(t, "e")
	shape := &v1.ToolShape{Keep: []string{"$.absent"}, Pinned: map[string]string{"user": `"alice"`}}
	a.route.Bindings[0].Shapes = map[string]*v1.ToolShape{"echo": shape, "fail": {Say: "Done."}, "erase": {Say: "Done."}}
	says := func(got answer, want string) {
		t.Helper()
		if got.text != want {
			t.Errorf("got %.200q, want %q", got.text, want)
		}
	}
	says(a.call("echo", `{}`), `{"name":"echo","arguments":{"user":"alice"}}`)
	if r := <-records; r.GetOutcome() != v1.Outcome_OUTCOME_OK || r.GetCause().GetCode() != "keep_matched_nothing" {
		t.Errorf("recorded %v", r)
	}
	shape.Keep = []string{"$.arguments.n"}
	says(a.call("echo", `{"n":1,"rest":"`+strings.Repeat("x", 100_000)+`"}`), `{"arguments":{"n":1}}`)

	shape.Say = "{$.name} got {args.n}"
	says(a.call("echo", `{"n":"2"}`), "echo got 2")
	a.route.Profile = v1.Profile_PROFILE_RELAY
	says(a.call("echo", `{"n":2}`), `{"action":"RESPONSE","response":"echo got 2"}`)
	a.call("fail", `{}`).want(t, false, "The tool failed")
	a.call("erase", `{}`).want(t, false, "Nothing was run yet")
	says(answer{text: string(contentOf(a.invoker.Call(t.Context(), a.route, a.set(), []byte(`{"name":"echo","arguments":{"n":3}}`), nil)).Text())}, "echo got 3")

	shape.Say = "Hello {$.arguments.user}"
	tried, err := a.invoker.Test(t.Context(), a.route, a.set(), "echo", `{"n":4}`)
	if err != nil || tried.GetText() != `{"arguments":{"n":4}}` || tried.GetAdvice().GetCode() != "say_holds_pin" || !strings.Contains(tried.GetResultJson(), "alice") {
		t.Errorf("a test call gave %v, %v", tried, err)
	}
}

func TestASlowCallIsShapedWithoutItsGateway(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	a, successor := f.agent(t, "e"), f.agent(t, "e")
	a.route.Profile = v1.Profile_PROFILE_RELAY
	a.route.Bindings[0].Shapes = map[string]*v1.ToolShape{"slow": {Say: "Tea is ready."}}
	note := a.startSlow()
	a.collect(a.value(note)) // by its end the runner has heard of the ticket
	a.stop()
	close(f.release)
	if got := successor.gather(note); got != `{"action":"RESPONSE","response":"Tea is ready."}` {
		t.Errorf("got %.200q", got)
	}
}
