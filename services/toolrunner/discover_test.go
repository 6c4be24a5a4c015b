package toolrunner

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"queqiao/internal/natstest"
	"queqiao/pkg/bus"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/variable"
	"queqiao/services/toolrunner/source"
)

func TestDiscoveryBorrowsValuesOnlyWhenItMust(t *testing.T) {
	t.Parallel()
	b, err := bus.New(bus.Config{Conn: natstest.NewServer(t).Connect(t)})
	if err != nil {
		t.Fatal(err)
	}
	s, err := New(Config{Bus: b, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	const plain, secret = variable.Vars + "who", variable.Secrets + "who"
	for _, c := range []struct{ name, accepted, samples, wantSent, want string }{
		{plain, standIn, "first-value", standIn, "for " + standIn},
		{plain, "first-value", "first-value", standIn + " first-value", "for first-value"},
		{secret, "other-value", "first-value other-value", "first-value other-value", "for ***"},
		{secret, standIn, "", "", noSample.Code},
	} {
		var mu sync.Mutex
		var sent []string
		far := mcp.NewServer(&mcp.Implementation{Name: "far"}, nil)
		far.AddTool(&mcp.Tool{Name: "tool", Description: "for " + c.accepted, InputSchema: map[string]any{"type": "object"}}, nil)
		handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return far }, nil)
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			sent = append(sent, r.Header.Get("X-Who"))
			mu.Unlock()
			if r.Header.Get("X-Who") != c.accepted {
				http.Error(w, "no", http.StatusForbidden)
				return
			}
			handler.ServeHTTP(w, r)
		}))
		var samples []*clusterv1.SessionValues
		for value := range strings.FieldsSeq(c.samples) {
			samples = append(samples, &clusterv1.SessionValues{EndpointId: "endpoint", Values: map[string]string{c.name: value}})
		}
		report := s.newServer(&clusterv1.Spec{Trusted: true, Server: &v1.Server{
			Kind: v1.ServerKind_SERVER_KIND_HTTP, Url: site.URL, Headers: map[string]string{"X-Who": "${" + c.name + "}"},
		}}).discover(t.Context(), source.Caller{}, samples)
		site.Close()

		got := report.GetStatus().GetCause().GetCode()
		for _, tool := range report.GetTools() {
			got += tool.GetDescription()
		}
		if gotSent := strings.Join(slices.Compact(sent), " "); got != c.want || gotSent != c.wantSent {
			t.Errorf("%+v: sent %q and found %q", c, gotSent, got)
		}
	}
}

func TestAProbeBorrowsAnEndpointsValues(t *testing.T) {
	t.Parallel()
	b, err := bus.New(bus.Config{Conn: natstest.NewServer(t).Connect(t)})
	if err != nil {
		t.Fatal(err)
	}
	s, err := New(Config{Bus: b, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Who") != "real-value" {
			t.Errorf("a probe sent %q", r.Header.Get("X-Who"))
		}
	}))
	defer site.Close()
	const secret = variable.Secrets + "who"
	s.adopt(&clusterv1.Spec{Trusted: true, Server: &v1.Server{
		Id: "id", Kind: v1.ServerKind_SERVER_KIND_HTTP, Url: site.URL, Headers: map[string]string{"X-Who": "${" + secret + "}"},
	}})
	expect := func(want bus.Probed) {
		t.Helper()
		if got := s.probe(t.Context(), "id"); got != want {
			t.Errorf("probed %q, want %q", got, want)
		}
	}
	expect("")
	s.values.put(&clusterv1.ServerValues{ServerId: "id", First: true, Last: true, Endpoints: []*clusterv1.SessionValues{
		{EndpointId: "endpoint", Values: map[string]string{secret: "real-value"}},
	}})
	expect(bus.ProbedUp)
	site.Close()
	expect(bus.ProbedDown)
}

func TestValuesThatMayMendADiscoveryAskForAnother(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *Service) {
		const secret = variable.Secrets + "token"
		known := s.adopt(&clusterv1.Spec{Server: &v1.Server{
			Id: "id", Kind: v1.ServerKind_SERVER_KIND_HTTP, Url: "https://a.test/${endpoint.name}", Headers: map[string]string{"X-Key": "${" + secret + "}"},
		}})
		s.putValues(&clusterv1.ServerValues{ServerId: "id", First: true, Last: true})
		for _, step := range []struct {
			last  health
			token string
			asks  bool
		}{{healthBad, "", false}, {healthBad, "mistyped", true}, {healthBad, "right", true}, {healthUnknown, "new", true}, {healthGood, "newer", false}} {
			known.health = step.last
			s.putValues(&clusterv1.ServerValues{ServerId: "id", Endpoints: []*clusterv1.SessionValues{
				{EndpointId: "bear", Values: map[string]string{variable.Name: "bear", secret: step.token}},
			}})
			if asks := known.reminder != nil && known.reminder.Stop(); asks != step.asks {
				t.Errorf("%+v: asked for a discovery: %v", step, asks)
			}
			known.reminder = nil
		}
	})
}
