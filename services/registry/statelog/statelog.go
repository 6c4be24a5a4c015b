// Package statelog writes the plain line that each change of an endpoint's or server's state gets.
package statelog

import (
	"log/slog"
	"strings"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/store"
)

// A Subject is the endpoint or server that a line is about.
type Subject struct{ TenantID, ID, Name string }

// Endpoint logs a line such as "endpoint connected".
func Endpoint(log *slog.Logger, about Subject, status *v1.EndpointStatus) {
	state := status.GetState()
	about.log(log, "endpoint "+words(state.String(), "ENDPOINT_STATE_"),
		state == v1.EndpointState_ENDPOINT_STATE_CONNECTED, status.GetToolCount(), status.GetCause())
}

// Server logs a line such as "server healthy".
func Server(log *slog.Logger, about Subject, status *v1.ServerStatus) {
	health := status.GetHealth()
	about.log(log, "server "+words(health.String(), "SERVER_HEALTH_"),
		health == v1.ServerHealth_SERVER_HEALTH_HEALTHY, status.GetToolCount(), status.GetCause())
}

func words(enumName, prefix string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(enumName, prefix)), "_", " ")
}

func (s Subject) log(log *slog.Logger, message string, working bool, tools int32, why *v1.Cause) {
	attrs := []any{"name", s.Name}
	if working {
		attrs = append(attrs, "tools", tools)
	}
	if why != nil {
		attrs = append(attrs, "cause", cause.Local(why))
	}
	if s.TenantID != store.OperatorTenant { // whoever reads the log knows only their own by name
		attrs = append(attrs, "id", s.ID)
	}
	log.Info(message, attrs...)
}
