package registry_test

import (
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"queqiao/services/registry"
	"queqiao/services/registry/registrytest"
)

func TestGaugesCountEveryTenantsEndpointsByState(t *testing.T) {
	t.Parallel()
	metrics := prometheus.NewRegistry()
	r := registrytest.Start(t, func(cfg *registry.Config) { cfg.Metrics = metrics })
	addEndpoint(t, r.Operator(t), "editor", "")
	addEndpoint(t, r.AddTenant(t, "other@example.com"), "editor", "")

	got := map[string]float64{}
	for _, family := range try(metrics.Gather()).ok(t) {
		for _, series := range family.GetMetric() {
			if labels := series.GetLabel(); len(labels) == 1 {
				got[family.GetName()+" "+labels[0].GetValue()] = series.GetGauge().GetValue()
			}
		}
	}
	for series, want := range map[string]float64{"queqiao_endpoints outlet-only": 2, "queqiao_endpoints token-refused": 0, "queqiao_servers failing": 0} {
		if value, exported := got[series]; !exported || value != want {
			t.Errorf("%s = %v (exported: %t), want %v", series, value, exported, want)
		}
	}
}
