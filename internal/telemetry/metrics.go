package telemetry

import (
	"net/http"
	"net/http/pprof"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Metrics holds the metrics of one process, which may run several roles.
type Metrics struct {
	registry *prometheus.Registry
}

// NewMetrics starts with those of the Go runtime and the process.
func NewMetrics() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return &Metrics{registry: registry}
}

// Role returns a registerer that labels each metric with the role.
func (m *Metrics) Role(role string) prometheus.Registerer {
	return prometheus.WrapRegistererWith(prometheus.Labels{"role": role}, m.registry)
}

// TrackReady exports a role's readiness.
func (m *Metrics) TrackReady(role string, ready func() error) {
	opts := prometheus.GaugeOpts{Name: "queqiao_ready", Help: "1 while the role can do its job."}
	m.Role(role).MustRegister(prometheus.NewGaugeFunc(opts, func() float64 {
		if ready() != nil {
			return 0
		}
		return 1
	}))
}

// Handler serves /metrics and Go's profiles under /debug/pprof/. It asks for no credential.
// The command line, which pprof would also offer, is left out because flags can hold secrets.
func (m *Metrics) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	return mux
}
