package bus

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	queued, inServer  prometheus.Histogram
	inFlight, running prometheus.Gauge
	republished       prometheus.Counter
	dropped           *prometheus.CounterVec
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	factory := promauto.With(registerer)
	seconds := func(name, help string) prometheus.Histogram {
		return factory.NewHistogram(prometheus.HistogramOpts{
			Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(0.00025, 4, 11),
		})
	}
	return &metrics{
		queued:   seconds("queqiao_call_queued_seconds", "Time until a toolrunner started a call."),
		inServer: seconds("queqiao_call_server_seconds", "Time from a call's start to its reply."),
		inFlight: factory.NewGauge(prometheus.GaugeOpts{
			Name: "queqiao_calls_in_flight", Help: "Calls that await a reply.",
		}),
		running: factory.NewGauge(prometheus.GaugeOpts{
			Name: "queqiao_calls_running", Help: "Calls that this toolrunner is running.",
		}),
		republished: factory.NewCounter(prometheus.CounterOpts{
			Name: "queqiao_calls_republished_total", Help: "Times that a call was sent again because no toolrunner had claimed it.",
		}),
		dropped: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "queqiao_events_dropped_total",
			Help: `Events that never reached the registry. The topic "calls" is the call history.`,
		}, []string{"topic"}),
	}
}

func (m *metrics) observe(reply Reply) {
	if reply.InServer > 0 {
		m.queued.Observe(reply.Queued.Seconds())
		m.inServer.Observe(reply.InServer.Seconds())
	}
}
