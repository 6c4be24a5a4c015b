package console

import (
	"strings"
	"testing"

	"queqiao/e2e/harness"
	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

func TestARuleFromItsFormRefusesAnAgentAndASchedule(t *testing.T) {
	t.Parallel()
	w := newWorld(t, harness.Options{})
	bear, bearID := w.addAgent("Bear")
	binding := w.bind(bearID, w.addMCP("Home", homeServer()))
	harness.ExpectCall(t, bear, "set_light", `{"room":"hall","level":80}`, "80")
	schedules := v1.NewScheduleServiceClient(w.Operator)
	schedule := func(level, at string) error {
		_, err := schedules.CreateSchedule(w.ctx, &v1.CreateScheduleRequest{
			EndpointId: bearID, Tool: "set_light", ArgumentsJson: `{"room":"hall","level":` + level + `}`, At: at, Repeat: v1.Repeat_REPEAT_DAILY,
		})
		return err
	}

	b := w.ownerAt(t, desk)
	b.open("/bindings/" + binding + "/shape?tool=set_light")
	b.click("Rules")
	b.fill("Allow only", "A number up to a maximum")
	b.fill("At most", "60")
	b.fill("Refusal (optional)", "最亮 60。")
	b.click("Add")
	b.see("level is at most 60")
	harness.ExpectCall(t, bear, "set_light", `{"room":"hall","level":"80"}`, "最亮 60。")
	harness.ExpectCall(t, bear, "set_light", `{"room":"hall","level":60.0}`, `"level":60.0`)
	harness.ExpectCall(t, bear, "set_light", `{"room":"hall","level":61}`, "最亮 60。")
	b.click("Edit")
	b.see("Edit this rule")
	if got := b.read("At most"); got != "60" {
		t.Errorf("the maximum reads back as %q", got)
	}
	b.click("Cancel")
	b.see("Add a rule")
	b.click("Add")
	b.see("From 07:00 until 21:00")

	if err := schedule("60", "08:00"); err != nil {
		t.Error(err)
	}
	if bright, late := schedule("61", "08:00"), schedule("60", "23:00"); !strings.HasPrefix(cause.Of(bright).GetMessage(), "最亮 60。") || cause.Of(late).GetCode() != "rule_refused" {
		t.Errorf("schedules that the rules would refuse gave %v and %v", bright, late)
	}
	b.open("/why?tool=set_light&endpoint=" + bearID)
	b.see("It runs only when its rules allow", "Refused by a rule of this tool")
}
