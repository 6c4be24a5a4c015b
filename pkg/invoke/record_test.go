package invoke

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/protobuf/types/known/durationpb"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

func TestMetricsHaveTheOutcomesOfTheHistory(t *testing.T) {
	t.Parallel()
	a := newFixture(t).agent(t, "endpoint")
	for _, tool := range []string{"echo", "fail", "erase", "juggle"} {
		a.call(tool, `{}`)
	}
	metrics := prometheus.NewRegistry()
	metrics.MustRegister(a.invoker.ended.all)
	families, err := metrics.Gather()
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]float64{}
	for _, series := range families[0].GetMetric() {
		if labels, calls := series.GetLabel(), series.GetCounter().GetValue(); calls > 0 {
			got[labels[1].GetValue()+" "+labels[0].GetValue()] = calls
		}
	}
	if want := map[string]float64{"ok ": 1, "tool-error ": 1, "asked ": 1, "failed unknown_tool": 1}; !maps.Equal(got, want) {
		t.Errorf("calls by outcome and cause = %v, want %v", got, want)
	}
	if len(outcomeLabels) != len(v1.Outcome_name)-1 {
		t.Errorf("%d outcomes have a label, want %d", len(outcomeLabels), len(v1.Outcome_name)-1)
	}
}

func TestRunningCallsAreListedForTheirTenantUntilTheyEnd(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	patient, hasty, registry := f.agent(t, "patient"), f.agent(t, "hasty"), f.bus(t)
	patient.route.Options.Deadline, hasty.route.Options.Deadline = durationpb.New(5*time.Minute), durationpb.New(500*time.Millisecond)
	hasty.route.Bindings[0].Shapes = map[string]*v1.ToolShape{"slow": {Name: "brew_tea"}}
	patient.route.MergedGroupIds = []string{"toys"}
	answered := make(chan answer)
	go func() { answered <- patient.call("slow", `{}`) }()
	<-f.started
	hasty.call("brew_tea", `{}`).want(t, false, stillRunning)

	expect := func(tenant string, filter *v1.ListRunningCallsRequest, want string) {
		t.Helper()
		eventually(t, func() bool {
			list, err := registry.RunningCalls(t.Context(), &clusterv1.RunningCallsQuery{TenantId: tenant, Filter: filter, GroupId: filter.GetGroup()})
			got := fmt.Sprint(list.GetTotalSize())
			for _, running := range list.GetCalls() {
				call := running.GetCall()
				got += fmt.Sprintf(", %s %s/%s %t", call.GetEndpointId(), call.GetTool(), call.GetAgentTool(), running.GetOverdue())
			}
			if tenant != "tenant" && len(list.GetCalls()) > 0 {
				t.Fatalf("another tenant sees %s", got)
			}
			return err == nil && got == want
		})
	}
	expect("tenant", nil, "2, patient slow/ false, hasty slow/brew_tea true")
	expect("other", nil, "0")
	expect("tenant", &v1.ListRunningCallsRequest{Search: "TEA"}, "1, hasty slow/brew_tea true")
	expect("tenant", &v1.ListRunningCallsRequest{EndpointId: "patient"}, "1, patient slow/ false")
	expect("tenant", &v1.ListRunningCallsRequest{Group: "toys"}, "1, patient slow/ false")
	close(f.release)
	<-answered
	expect("tenant", nil, "0")
}
