package registry

import (
	"context"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/store"
)

// countTimeout is well inside the 10 s that Prometheus gives a scrape.
const countTimeout = 3 * time.Second

var (
	endpointsGauge = prometheus.NewDesc("queqiao_endpoints", "All tenants' endpoints, by state. Every registry reports the same.", []string{"state"}, nil)
	serversGauge   = prometheus.NewDesc("queqiao_servers", "All tenants' servers, by health. Every registry reports the same.", []string{"health"}, nil)
)

// stateGauges counts endpoints and servers at each scrape. Without the database it reports nothing, rather than old figures.
type stateGauges struct{ store *store.Store }

func (stateGauges) Describe(descs chan<- *prometheus.Desc) {
	descs <- endpointsGauge
	descs <- serversGauge
}

func (g stateGauges) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), countTimeout)
	defer cancel()
	// Each value of the enum gets a series, so that one falls to zero and does not vanish.
	report := func(gauge *prometheus.Desc, names map[int32]string, prefix string, counts map[int32]int64) {
		for number, name := range names {
			if number != 0 {
				label := strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(name, prefix)), "_", "-")
				metrics <- prometheus.MustNewConstMetric(gauge, prometheus.GaugeValue, float64(counts[number]), label)
			}
		}
	}
	if rows, err := g.store.CountEndpointStates(ctx); err == nil {
		counts := map[int32]int64{}
		for _, row := range rows {
			counts[row.State] = row.Count
		}
		report(endpointsGauge, v1.EndpointState_name, "ENDPOINT_STATE_", counts)
	}
	if rows, err := g.store.CountServerHealths(ctx); err == nil {
		counts := map[int32]int64{}
		for _, row := range rows {
			counts[row.Health] = row.Count
		}
		report(serversGauge, v1.ServerHealth_name, "SERVER_HEALTH_", counts)
	}
}
