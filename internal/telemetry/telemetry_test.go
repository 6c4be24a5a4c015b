package telemetry_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"queqiao/internal/telemetry"
)

func get(handler http.Handler, path string) (int, string) {
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, path, nil))
	return recorder.Code, recorder.Body.String()
}

func TestReadinessFollowsItsChecks(t *testing.T) {
	var health telemetry.Health
	trouble := errors.New("not connected to NATS")
	health.Add("api", func() error { return nil })
	health.Add("gateway", func() error { return trouble })

	if code, body := get(&health, "/readyz"); code != http.StatusServiceUnavailable || body != "gateway: not connected to NATS\n" {
		t.Errorf("/readyz = %d %q", code, body)
	}
	if code, _ := get(&health, "/healthz"); code != http.StatusOK {
		t.Errorf("/healthz = %d while only readiness fails", code)
	}
	trouble = nil
	if code, _ := get(&health, "/readyz"); code != http.StatusOK {
		t.Errorf("/readyz = %d after recovery", code)
	}
}

func TestMetricsAreLabelledByRole(t *testing.T) {
	metrics := telemetry.NewMetrics()
	metrics.TrackReady("api", func() error { return nil })
	metrics.TrackReady("gateway", func() error { return errors.New("no lease") })
	_, body := get(metrics.Handler(), "/metrics")
	for _, want := range []string{`queqiao_ready{role="api"} 1`, `queqiao_ready{role="gateway"} 0`} {
		if !strings.Contains(body, want) {
			t.Errorf("/metrics lacks %s", want)
		}
	}
	if code, _ := get(metrics.Handler(), "/debug/pprof/cmdline"); code != http.StatusNotFound {
		t.Errorf("the command line is served, with status %d", code)
	}
}
