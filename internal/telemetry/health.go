package telemetry

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
)

// Health answers /healthz, which says that the process runs, and /readyz, which says that
// every part of it can do its job now. The zero value has no checks and is ready.
type Health struct {
	mu     sync.Mutex
	checks []check
}

type check struct {
	name  string
	ready func() error
}

// Add makes readiness depend on ready, which must not block. Its errors are shown to anyone
// who can reach the listener, so they must hold no address or secret.
func (h *Health) Add(name string, ready func() error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.checks = append(h.checks, check{name, ready})
}

// Ready returns every failing check, one a line.
func (h *Health) Ready() error {
	h.mu.Lock()
	checks := h.checks
	h.mu.Unlock()
	var failures []error
	for _, c := range checks {
		if err := c.ready(); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", c.name, err))
		}
	}
	return errors.Join(failures...)
}

func (h *Health) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	switch r.URL.Path {
	case "/healthz":
	case "/readyz":
		if err := h.Ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
	default:
		http.NotFound(w, r)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}
