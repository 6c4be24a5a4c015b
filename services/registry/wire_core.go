package registry

import (
	"cmp"
	"context"
	"time"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/invoke"
	"queqiao/services/registry/binding"
	"queqiao/services/registry/endpoint"
	"queqiao/services/registry/group"
	"queqiao/services/registry/history"
	"queqiao/services/registry/importer"
	"queqiao/services/registry/server"
	"queqiao/services/registry/watch"
)

// wireCore adds endpoints, servers, bindings and groups: their API, and their flow to and from the other roles.
func (s *Service) wireCore() error {
	st, b, log := s.store, s.cfg.Bus, s.cfg.Log
	scheduler := server.NewScheduler(st, s.feed, b, binding.NameNewTools, log)
	recorder := endpoint.Recorder{Store: st, Log: log}
	invoker, err := invoke.New(invoke.Config{Bus: b, Metrics: s.cfg.Metrics, Log: log})
	if err != nil {
		return err
	}

	calls := history.New(st, b, s.cfg.Accounts.HistoryRetention)
	s.invoker = invoker // wireSchedules runs it
	caller := &endpoint.Caller{Store: st, Invoker: invoker}
	serverAPI := &server.Service{Store: st, Discovery: scheduler, PublicURL: s.cfg.PublicURL, Call: caller.CallTool}
	configs := &importer.Service{Store: st}
	v1.RegisterEndpointServiceServer(s.grpc, &endpoint.Service{Store: st, Discovery: scheduler, Calls: calls.ListCalls})
	v1.RegisterServerServiceServer(s.grpc, serverAPI)
	v1.RegisterTemplateServiceServer(s.grpc, serverAPI)
	v1.RegisterDialInServiceServer(s.grpc, serverAPI)
	v1.RegisterBindingServiceServer(s.grpc, &binding.Service{Store: st})
	v1.RegisterGroupServiceServer(s.grpc, &group.Service{Store: st})
	v1.RegisterConfigServiceServer(s.grpc, configs)
	v1.RegisterVerdureServiceServer(s.grpc, &importer.VerdureService{Store: st, Accounts: s.accounts, Issuer: s.cfg.Accounts.OIDC.Issuer})
	v1.RegisterMarketServiceServer(s.grpc, serverAPI)
	v1.RegisterStateServiceServer(s.grpc, &watch.StateService{Store: st, Feed: s.feed})
	v1.RegisterNodeServiceServer(s.grpc, &watch.NodeService{Bus: b})
	clusterv1.RegisterRouteServiceServer(s.grpc, &watch.RouteService{Store: st, Feed: s.feed, States: recorder})
	clusterv1.RegisterOutletServiceServer(s.grpc, &watch.OutletService{Store: st, Feed: s.feed})
	clusterv1.RegisterDoorwayServiceServer(s.grpc, &server.DialInAuth{Store: st, Feed: s.feed})
	clusterv1.RegisterSpecServiceServer(s.grpc, &server.SpecService{Store: st, Feed: s.feed, Discovery: scheduler})

	lookout := &endpoint.Lookout{Store: st, Bus: b, Log: log, Patience: cmp.Or(s.cfg.GatewayPatience, 20*time.Second)}
	s.repeat("look for gateways", lookout.Patience/10, lookout.Look)
	s.repeat("delete abandoned drafts", time.Minute, scheduler.SweepDrafts)
	s.repeat("delete old trash", time.Hour, configs.SweepTrash)
	s.loops = append(s.loops,
		s.feed.Run,
		scheduler.Run,
		func(ctx context.Context) error { return b.ConsumeStaleServers(ctx, scheduler.Hasten) },
		func(ctx context.Context) error { return b.ConsumeEndpointEvents(ctx, recorder.Record) },
		func(ctx context.Context) error {
			return b.Announce(ctx, func() *v1.Node { return &v1.Node{Role: "registry", Ready: s.Ready() == nil} })
		},
	)
	return nil
}
