package registry

import (
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/builtin"
	"queqiao/services/registry/notes"
)

// wireBuiltin adds the built-in server and its tools.
func (s *Service) wireBuiltin() {
	s.builtin = &builtin.Service{Store: s.store}
	notebooks := notes.New(s.store)
	v1.RegisterNoteServiceServer(s.grpc, notebooks)
	s.builtin.Add(notebooks.Tools()...)
	s.builtin.Add(builtin.Now(s.store), builtin.Notify(s.store, s.alerts))
	clusterv1.RegisterBuiltinServiceServer(s.grpc, s.builtin)
}
