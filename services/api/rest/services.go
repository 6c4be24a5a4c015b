package rest

import (
	"context"
	"errors"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"

	v1 "queqiao/pkg/gen/queqiao/v1"
	routes "queqiao/services/api/rest/gen/queqiao/v1"
)

func register(mux *runtime.ServeMux, registry grpc.ClientConnInterface) error {
	ctx := context.Background() // the generated functions ask for one, and do not use it
	return errors.Join(
		routes.RegisterAccountServiceHandlerClient(ctx, mux, v1.NewAccountServiceClient(registry)),
		routes.RegisterAlertServiceHandlerClient(ctx, mux, v1.NewAlertServiceClient(registry)),
		routes.RegisterBindingServiceHandlerClient(ctx, mux, v1.NewBindingServiceClient(registry)),
		routes.RegisterConfigServiceHandlerClient(ctx, mux, v1.NewConfigServiceClient(registry)),
		routes.RegisterDialInServiceHandlerClient(ctx, mux, v1.NewDialInServiceClient(registry)),
		routes.RegisterEndpointServiceHandlerClient(ctx, mux, v1.NewEndpointServiceClient(registry)),
		routes.RegisterGrantServiceHandlerClient(ctx, mux, v1.NewGrantServiceClient(registry)),
		routes.RegisterGroupServiceHandlerClient(ctx, mux, v1.NewGroupServiceClient(registry)),
		routes.RegisterHistoryServiceHandlerClient(ctx, mux, v1.NewHistoryServiceClient(registry)),
		routes.RegisterMarketServiceHandlerClient(ctx, mux, v1.NewMarketServiceClient(registry)),
		routes.RegisterNodeServiceHandlerClient(ctx, mux, v1.NewNodeServiceClient(registry)),
		routes.RegisterNoteServiceHandlerClient(ctx, mux, v1.NewNoteServiceClient(registry)),
		routes.RegisterScheduleServiceHandlerClient(ctx, mux, v1.NewScheduleServiceClient(registry)),
		routes.RegisterServerServiceHandlerClient(ctx, mux, v1.NewServerServiceClient(registry)),
		routes.RegisterStateServiceHandlerClient(ctx, mux, v1.NewStateServiceClient(registry)),
		routes.RegisterTemplateServiceHandlerClient(ctx, mux, v1.NewTemplateServiceClient(registry)),
		routes.RegisterTenantServiceHandlerClient(ctx, mux, v1.NewTenantServiceClient(registry)),
		routes.RegisterUsageServiceHandlerClient(ctx, mux, v1.NewUsageServiceClient(registry)),
		routes.RegisterUserServiceHandlerClient(ctx, mux, v1.NewUserServiceClient(registry)),
		routes.RegisterVerdureServiceHandlerClient(ctx, mux, v1.NewVerdureServiceClient(registry)),
	)
}
