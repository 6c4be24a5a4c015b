package invoke

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/toolset"
)

// startSlow calls the slow tool with a short deadline, and returns the answer that the deadline brings.
func (a *agent) startSlow() answer {
	a.route.Options.Deadline = durationpb.New(time.Second)
	return a.call("slow", `{}`)
}

func TestALongResultIsCollectedByteForByte(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	a, other := f.agent(t, "e"), f.agent(t, "other")
	first := a.call("long", `{}`)
	if got := a.gather(first); got != longText {
		t.Errorf("got %d bytes, want %d", len(got), len(longText))
	}
	if second := a.value(first); a.collect(second) != a.collect(strings.ToLower(second)) {
		t.Error("a part differs when it is read again")
	}
	other.collect(a.value(first)).want(t, true, "no such ticket")

	a.route.Profile = v1.Profile_PROFILE_RELAY
	if first := a.call("long", `{}`); len(first.text) < 50_000 || a.gather(first) != longText {
		t.Errorf("a relay's first part has %d bytes", len(first.text))
	}
}

func TestASlowCallOutlivesItsGateway(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	a, successor := f.agent(t, "e"), f.agent(t, "e")
	note := a.startSlow()
	note.want(t, false, "still running")
	if again := a.collect(a.value(note)); again != note {
		t.Errorf("asking early got %q", again.text)
	}
	a.stop()
	close(f.release)

	if got := successor.gather(note); got != longText || f.runs.Load() != 1 {
		t.Errorf("got %.200q (%d bytes) after %d runs", got, len(got), f.runs.Load())
	}
	if first := successor.collect(a.value(note)); successor.collect(a.value(note)) != first {
		t.Error("the first part differs when it is read again")
	}
}

func TestASlowCallIsRecordedOnceWithOrWithoutItsGateway(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ gatewayStops, payloads bool }{{false, false}, {true, false}, {true, true}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			records, a, successor := f.history(t), f.agent(t, "e"), f.agent(t, "e")
			a.route.Options.RecordPayloads = c.payloads
			a.route.Bindings[0].Shapes = map[string]*v1.ToolShape{"slow": {Pinned: map[string]string{"key": `"not for the history"`}}}
			note := a.startSlow()
			a.collect(a.value(note)) // by its end the runner has heard of the ticket, however slow the machine
			next := func() (r *clusterv1.CallRecord) {
				select {
				case r = <-records:
				case <-time.After(time.Minute):
					t.Fatal("nothing was recorded")
				}
				return r
			}
			next()
			if c.gatewayStops {
				a.stop()
			}
			close(f.release)
			r := next()
			if r.GetServerId()+" "+r.GetTool() != "server slow" || r.GetOutcome() != v1.Outcome_OUTCOME_OK || r.GetInServerMicros() == 0 ||
				(string(r.GetArguments()) == "{}") != c.payloads || (len(r.GetResult()) > 0) != c.payloads {
				t.Errorf("recorded %.300v", r)
			}
			f.stopRunner()
			a.stop()
			successor.collect(a.value(note))
			if r := next(); r.GetTool() != toolset.ResultTool {
				t.Errorf("also recorded %.300v", r)
			}
		})
	}
}

func TestTheDefaultDeadlineIsInsideARelaysTimeout(t *testing.T) {
	if got := DeadlineOf(&clusterv1.Route{}); got != 25*time.Second {
		t.Errorf("got %v", got)
	}
}

func TestASlowCallEndsAtItsServersTimeout(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	a := f.agent(t, "e")
	f.catalog.Timeout = durationpb.New(3 * time.Second)
	if got := a.gather(a.startSlow()); !strings.Contains(got, "did not answer in time") {
		t.Errorf("got %q", got)
	}
}

func TestWithoutTicketsSlowIsCancelledAndLongIsCut(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	a := f.agent(t, "e")
	a.route.Options.DisableTickets = true
	if kept, cut := strings.CutSuffix(a.call("long", `{}`).text, restIsLost); !cut || len(kept) < 6000 || !strings.HasPrefix(longText, kept) {
		t.Errorf("kept %d bytes, cut=%v", len(kept), cut)
	}
	a.collect("AAAAAAAAAAAAAAAAAAAA").want(t, true, "no tool called")
	a.startSlow().want(t, true, "did not answer in time")
	<-f.stopped
}
