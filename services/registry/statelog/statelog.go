// Package statelog writes the plain line that each change of an endpoint's or server's state gets.
package statelog

import (
	"log/slog"
	"strings"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/store"
)

var endpointZH = map[v1.EndpointState]string{
	v1.EndpointState_ENDPOINT_STATE_CONNECTING:    "接入点正在连接",
	v1.EndpointState_ENDPOINT_STATE_CONNECTED:     "接入点已连接",
	v1.EndpointState_ENDPOINT_STATE_RETRYING:      "接入点正在重试",
	v1.EndpointState_ENDPOINT_STATE_TOKEN_REFUSED: "接入点令牌被拒",
	v1.EndpointState_ENDPOINT_STATE_EVICTED:       "接入点被挤下线",
	v1.EndpointState_ENDPOINT_STATE_DISABLED:      "接入点已停用",
	v1.EndpointState_ENDPOINT_STATE_OUTLET_ONLY:   "接入点仅提供 MCP 出口",
}

var serverZH = map[v1.ServerHealth]string{
	v1.ServerHealth_SERVER_HEALTH_DISCOVERING:    "服务正在获取工具",
	v1.ServerHealth_SERVER_HEALTH_HEALTHY:        "服务正常",
	v1.ServerHealth_SERVER_HEALTH_FAILING:        "服务故障",
	v1.ServerHealth_SERVER_HEALTH_SIGN_IN_NEEDED: "服务需要登录",
	v1.ServerHealth_SERVER_HEALTH_DISABLED:       "服务已停用",
}

// A Subject is the endpoint or server that a line is about.
type Subject struct{ TenantID, ID, Name string }

// Endpoint logs a line such as "endpoint connected".
func Endpoint(log *slog.Logger, about Subject, status *v1.EndpointStatus) {
	state := status.GetState()
	about.log(log, "endpoint "+words(state.String(), "ENDPOINT_STATE_"), endpointZH[state],
		state == v1.EndpointState_ENDPOINT_STATE_CONNECTED, status.GetToolCount(), status.GetCause())
}

// Server logs a line such as "server healthy".
func Server(log *slog.Logger, about Subject, status *v1.ServerStatus) {
	health := status.GetHealth()
	about.log(log, "server "+words(health.String(), "SERVER_HEALTH_"), serverZH[health],
		health == v1.ServerHealth_SERVER_HEALTH_HEALTHY, status.GetToolCount(), status.GetCause())
}

func words(enumName, prefix string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(enumName, prefix)), "_", " ")
}

func (s Subject) log(log *slog.Logger, message, messageZH string, working bool, tools int32, why *v1.Cause) {
	attrs := []any{cause.InChinese(messageZH), "name", s.Name}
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
