package web

import (
	"google.golang.org/grpc"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

// API is the registry, as every other client sees it.
type API struct {
	Accounts  v1.AccountServiceClient
	Alerts    v1.AlertServiceClient
	Bindings  v1.BindingServiceClient
	Config    v1.ConfigServiceClient
	DialIn    v1.DialInServiceClient
	Endpoints v1.EndpointServiceClient
	Grants    v1.GrantServiceClient
	Groups    v1.GroupServiceClient
	History   v1.HistoryServiceClient
	Market    v1.MarketServiceClient
	Nodes     v1.NodeServiceClient
	Schedules v1.ScheduleServiceClient
	Notes     v1.NoteServiceClient
	Servers   v1.ServerServiceClient
	State     v1.StateServiceClient
	Templates v1.TemplateServiceClient
	Tenants   v1.TenantServiceClient
	Usage     v1.UsageServiceClient
	Users     v1.UserServiceClient
}

// NewAPI returns the clients of the registry at conn.
func NewAPI(conn grpc.ClientConnInterface) *API {
	return &API{
		Accounts:  v1.NewAccountServiceClient(conn),
		Alerts:    v1.NewAlertServiceClient(conn),
		Bindings:  v1.NewBindingServiceClient(conn),
		Config:    v1.NewConfigServiceClient(conn),
		DialIn:    v1.NewDialInServiceClient(conn),
		Endpoints: v1.NewEndpointServiceClient(conn),
		Grants:    v1.NewGrantServiceClient(conn),
		Groups:    v1.NewGroupServiceClient(conn),
		History:   v1.NewHistoryServiceClient(conn),
		Market:    v1.NewMarketServiceClient(conn),
		Nodes:     v1.NewNodeServiceClient(conn),
		Schedules: v1.NewScheduleServiceClient(conn),
		Notes:     v1.NewNoteServiceClient(conn),
		Servers:   v1.NewServerServiceClient(conn),
		State:     v1.NewStateServiceClient(conn),
		Templates: v1.NewTemplateServiceClient(conn),
		Tenants:   v1.NewTenantServiceClient(conn),
		Usage:     v1.NewUsageServiceClient(conn),
		Users:     v1.NewUserServiceClient(conn),
	}
}
