package invoke

import (
	"context"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"queqiao/pkg/bus"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/invoke/result"
	"queqiao/pkg/ticket"
	"queqiao/pkg/toolset"
)

func TestTheServerGetsPreparedParamsAndNothingElse(t *testing.T) {
	t.Parallel()
	a := newFixture(t).agent(t, "e")
	a.route.Bindings[0].Shapes = map[string]*v1.ToolShape{"echo": {Name: "say", Pinned: map[string]string{"user": `"alice"`}}}
	got := a.send(t.Context(), `{"serialNumber":1,"name":"say","arguments":{"user":"bob"},"arguments":{"n":"9007199254740993","User":"bob"},`+
		`"Arguments":{"user":"bob"},"_meta":{"k":9007199254740993}}`)
	if want := `{"name":"echo","arguments":{"n":9007199254740993,"user":"alice"},"_meta":{"k":9007199254740993}}`; got.text != want {
		t.Errorf("the server got %s", got.text)
	}
	a.send(t.Context(), `{"name":"say"}`).want(t, false, `"arguments":{"user":"alice"}`)
}

func TestBadCallsRunNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	a := f.agent(t, "e")
	for params, want := range map[string]string{
		``:                                       `no tool called ""`,
		`null`:                                   `no tool called ""`,
		`{"name":"queqiao_find"}`:                `no tool called "queqiao_find"`,
		`{"name":"queqiao_result"}`:              `"ticket" is required`,
		`{"name":"echo","arguments":[]}`:         "must be a JSON object",
		`{"name":"echo","arguments":{"n":1e21}}`: `"n" must be <= 1e20`,
	} {
		a.send(t.Context(), params).want(t, true, want)
	}
	a.route.Profile = v1.Profile_PROFILE_RELAY
	a.call("nothing", `{}`).want(t, false, "The call failed: There is no tool")
	a.read(Refuse(a.route, []byte("1"), bus.Busy.New())).want(t, false, "The call failed: Too many calls")
	if f.runs.Load() != 0 {
		t.Errorf("%d calls ran", f.runs.Load())
	}
}

func TestCancellationReachesTheToolAndGivesItsReason(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	a := f.agent(t, "e")
	ctx, cancel := context.WithCancelCause(t.Context())
	go func() {
		<-f.started
		cancel(bus.OutcomeUnknown.New())
	}()
	a.send(ctx, `{"name":"slow"}`).want(t, true, "outcome is unknown")
	<-f.stopped
}

func TestAConfirmedCallRunsOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	a, replica, other := f.agent(t, "e"), f.agent(t, "e"), f.agent(t, "other")
	code := `"queqiao_confirm":"` + a.value(a.call("erase", `{"n":9007199254740993,"path":"鹊","queqiao_confirm":""}`)) + `"`
	a.call("erase", `{"n":9007199254740992,"path":"鹊",`+code+`}`).want(t, true, "nothing was run")
	other.call("erase", `{"n":9007199254740993,"path":"鹊",`+code+`}`).want(t, true, "nothing was run")
	if f.runs.Load() != 0 {
		t.Fatal("the tool ran unconfirmed")
	}

	var racers sync.WaitGroup
	for _, racer := range []*agent{a, replica, a, replica} {
		racers.Go(func() {
			if got := racer.call("erase", `{`+code+`, "path":"\u9e4a","n":"9007199254740993"}`); !got.failed {
				got.want(t, false, `"arguments":{"path":"鹊","n":9007199254740993}}`)
			}
		})
	}
	if racers.Wait(); f.runs.Load() != 1 {
		t.Errorf("the tool ran %d times", f.runs.Load())
	}
}

func TestFoundToolsGetTheSameChecks(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	a := f.agent(t, "e")
	a.route.Options.SearchTools = true
	a.route.Bindings[0].ExcludedTools = []string{"long"}
	a.route.Bindings[0].Shapes = map[string]*v1.ToolShape{"echo": {Pinned: map[string]string{"user": `"alice"`}}}

	a.call(toolset.FindTool, `{"query":"repeating"}`).want(t, false, `{"name":"echo","description":"Repeats words.","inputSchema":{`)
	a.call(toolset.FindTool, `{"query":"long"}`).want(t, false, nothingFound)
	a.call(toolset.CallTool, `{"name":"long"}`).want(t, true, "no tool called")
	a.call(toolset.CallTool, `{"name":"queqiao_call","arguments":{"name":"echo"}}`).want(t, true, "no tool called")
	a.call(toolset.CallTool, `{"name":"echo","arguments":{"n":"x"}}`).want(t, true, "must be a number")
	code := a.value(a.call(toolset.CallTool, `{"name":"erase"}`))
	if f.runs.Load() != 0 {
		t.Fatal("a refused call ran")
	}
	a.call(toolset.CallTool, `{"name":"erase","arguments":{"queqiao_confirm":"`+code+`"}}`).want(t, false, `"name":"erase"`)
	code = a.value(a.call(toolset.CallTool, `{"name":"erase"}`))
	a.call(toolset.CallTool, `{"name":"erase","queqiao_confirm":"`+code+`"}`).want(t, false, `"name":"erase"`)
	a.call(toolset.CallTool, `{"name":"echo","arguments":"{\"n\":\"1\",\"USER\":2}"}`).want(t, false, `{"n":1,"user":"alice"}`)
}

func TestAnotherBridgeGetsTheWholeResult(t *testing.T) {
	t.Parallel()
	a := newFixture(t).agent(t, "e")
	frame := a.invoker.Answer(t.Context(), a.route, a.set(), []byte("1"), []byte(`{"name":"long","_meta":{"queqiao/via":["x"]}}`), nil)
	a.route.Options.MaxResultBytes = maxResultBytes
	if got := a.read(frame); got.text != longText {
		t.Errorf("got %d bytes", len(got.text))
	}
}

func TestUnreadResultsAreBoundedForEachTenant(t *testing.T) {
	var v Invoker
	ours, theirs, large := &clusterv1.Route{TenantId: "ours"}, &clusterv1.Route{TenantId: "theirs"}, bus.Reply{Result: make([]byte, 32<<20)}
	writing, written := context.WithCancel(t.Context())
	for range 3 {
		if got := v.Hold(writing, ours, large); got.Cause != nil {
			t.Fatal(got.Cause)
		}
	}
	if got := v.Hold(writing, ours, large); got.Cause.GetCode() != bus.TooManyResults.Code || !got.MayHaveRun {
		t.Errorf("a fourth got %v", got.Cause)
	}
	if got := v.Hold(writing, theirs, large); got.Cause != nil {
		t.Errorf("another tenant got %v", got.Cause)
	}
	written()
	eventually(t, func() bool { return v.Hold(t.Context(), ours, large).Cause == nil })
}

func TestTheQuotaHoldsAcrossReplicas(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	a, replica, neighbour := f.agent(t, "e"), f.agent(t, "e2"), f.agent(t, "e3")
	a.route.CallsPerMinute, replica.route.CallsPerMinute, neighbour.route.CallsPerMinute = 1, 1, 1
	neighbour.route.TenantId = "neighbour"

	a.call("echo", `{}`).want(t, false, "echo")
	a.call("echo", `{}`).want(t, true, "1 calls a minute")
	eventually(t, func() bool {
		q := replica.invoker.quota
		q.mu.Lock()
		defer q.mu.Unlock()
		return q.buckets["tenant"] != nil
	})
	replica.call("echo", `{}`).want(t, true, "1 calls a minute")
	neighbour.call("echo", `{}`).want(t, false, "echo")
}

func TestAskingCostsOneUnitOfQuota(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	a := f.agent(t, "e")
	a.route.CallsPerMinute = 2
	a.call("erase", `{"queqiao_confirm":"Q0"}`).want(t, true, "nothing was run")
	confirmed := `{"queqiao_confirm":"` + a.value(a.call("erase", `{}`)) + `"}`
	a.call("erase", `{}`).want(t, true, "2 calls a minute")
	a.call("erase", confirmed).want(t, false, `"name":"erase"`)
	a.call("erase", confirmed).want(t, true, "2 calls a minute")
}

func TestAQuotaRefills(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, route := newQuota(nil, nil), &clusterv1.Route{TenantId: "t", CallsPerMinute: 60}
		for _, step := range []struct {
			wait time.Duration
			want int
		}{{0, 60}, {10500 * time.Millisecond, 10}, {time.Hour, 60}} {
			time.Sleep(step.wait)
			taken := 0
			for q.take(route) == nil {
				taken++
			}
			if taken != step.want {
				t.Errorf("after %v, %d calls passed, want %d", step.wait, taken, step.want)
			}
		}
	})
}

func TestCallsAreRecordedWithPayloadsOnlyOnRequest(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	records := f.history(t)
	a := f.agent(t, "e")
	a.call("echo", `{"n":1}`)
	a.call("fail", `{}`)
	a.call("erase", `{}`)
	a.call(`no\u0000ne`, `{}`)
	a.route.Options.RecordPayloads = true
	a.route.Bindings[0].Shapes = map[string]*v1.ToolShape{"long": {Pinned: map[string]string{"key": `"not for the history"`}}}
	a.call("long", `{"n":2}`)

	want := []string{"server echo OUTCOME_OK", "server fail OUTCOME_TOOL_ERROR", "server erase OUTCOME_ASKED", "none OUTCOME_FAILED unknown_tool", `server long OUTCOME_OK {"n":2}`}
	var got []string
	for range want {
		r := <-records
		got = append(got, strings.Join(strings.Fields(strings.Join([]string{r.GetServerId(), r.GetTool(), r.GetOutcome().String(), r.GetCause().GetCode(), string(r.GetArguments())}, " ")), " "))
		if size := len(r.GetResult()); (size > 0) != (r.GetTool() == "long") || size > len(longText)/2 || r.GetEndpointId() != "e" {
			t.Errorf("%s was recorded for %q with a result of %d bytes", r.GetTool(), r.GetEndpointId(), size)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestATestCallToAServerDoesNotAsk(t *testing.T) {
	t.Parallel()
	a := newFixture(t).agent(t, "")
	set := toolset.ForServer(a.catalog)
	if got, err := a.invoker.Test(t.Context(), a.route, set, "erase", ` {"n":"1"} `); err != nil || got.GetText() != `{"name":"erase","arguments":{"n":1}}` {
		t.Errorf("got %v, %v", got, err)
	}
	if got, err := a.invoker.Test(t.Context(), a.route, set, "fail", ``); err != nil || got.GetText() != "no such lamp" || !got.GetIsError() {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := a.invoker.Test(t.Context(), a.route, set, "echo", `{`); !badArgumentsJSON.Is(err) {
		t.Errorf("got %v", err)
	}
}

// BenchmarkAnswerWithoutTheBus is all that Answer does for a call, but for the bus itself.
func BenchmarkAnswerWithoutTheBus(b *testing.B) {
	a := newFixture(b).agent(b, "e")
	set, id := a.set(), []byte("1")
	for name, text := range map[string]string{"64B": strings.Repeat("x", 64), "6kB": strings.Repeat("x", 6000), "6kB-Chinese": strings.Repeat("鹊", 2000)} {
		params := []byte(`{"name":"echo","arguments":{"n":1,"user":"` + text + `"}}`)
		reply := bus.Reply{Result: result.Encode(text, false)}
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				c := readCall(a.route, params)
				if err := c.resolve(set); err != nil {
					b.Fatal(err)
				}
				if _, answered := a.invoker.admit(b.Context(), &c); answered {
					b.Fatal("refused")
				}
				a.invoker.fit(b.Context(), &c, recipient(a.route, id), a.invoker.finish(&c, reply), ticket.New)
			}
		})
	}
}
