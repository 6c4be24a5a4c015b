package registry

import (
	"context"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	"queqiao/services/registry/builtin"
)

// wireBuiltin adds the built-in server and its tools.
func (s *Service) wireBuiltin() {
	s.builtin = &builtin.Service{Store: s.store}
	s.builtin.Add(builtin.Now(func(context.Context, string) (string, error) { return "UTC", nil }))
	clusterv1.RegisterBuiltinServiceServer(s.grpc, s.builtin)
}
