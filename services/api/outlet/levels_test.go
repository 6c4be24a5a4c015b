package outlet

import (
	"log/slog"
	"strconv"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"

	"queqiao/internal/natstest"
	"queqiao/pkg/bus"
	"queqiao/pkg/mcpconn"
)

func TestTheOldestSessionsLogLevelIsForgotten(t *testing.T) {
	t.Parallel()
	b, err := bus.New(bus.Config{Conn: natstest.NewServer(t).Connect(t)})
	if err != nil {
		t.Fatal(err)
	}
	h, err := New(Config{Bus: b, Log: slog.New(slog.DiscardHandler), Metrics: prometheus.NewRegistry()})
	if err != nil {
		t.Fatal(err)
	}
	debug := mcpconn.ReadLevel([]byte(`"debug"`))
	oldest, second := &request{session: "oldest.0"}, &request{session: "second.0"}
	h.setLevel(oldest, debug)
	h.setLevel(second, debug)
	for i := range 100_000 - 1 {
		h.learnLevel(&nats.Msg{Header: nats.Header{headerName: {strconv.Itoa(i)}}, Data: []byte{byte(debug)}})
	}
	if features, takes := h.features(oldest, nil); takes {
		t.Errorf("after 100,000 others, a session is offered %+v", features)
	}
	if features, _ := h.features(second, nil); features.Logs != debug {
		t.Errorf("after 99,999 others, a session is offered %+v", features)
	}
}
