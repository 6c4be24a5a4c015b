package toolrunner

import (
	"cmp"
	"context"
	"maps"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"queqiao/pkg/backoff"
	"queqiao/pkg/bus"
	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
)

// registryTimeout bounds one question to the registry, or one report.
const registryTimeout = 10 * time.Second

var (
	watchRetry = backoff.Policy{Min: 50 * time.Millisecond, Max: 2 * time.Second}

	serverGone = &cause.Kind{
		Code: "server_gone",
		EN:   "The tool's server has been disabled, moved or removed, so the tool was not run.",
		ZH:   "该工具所属的服务已被停用、迁移或删除，工具未执行。",
	}
)

// watchSpecs follows the pool's servers until ctx ends. While it cannot, the last known ones serve.
func (s *Service) watchSpecs(ctx context.Context) {
	var warned time.Time
	watchRetry.Loop(ctx, s.followSpecs, func(err error) {
		if time.Since(warned) > time.Minute {
			warned = time.Now()
			s.log.Warn("lost the registry's list of servers; retrying", "err", err)
		}
	})
}

func (s *Service) followSpecs(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := s.specs.WatchSpecs(ctx, &clusterv1.WatchSpecsRequest{Pool: s.pool}, grpc.WaitForReady(true))
	if err != nil {
		return err
	}
	snapshot := map[string]bool{} // nil once it is done
	for {
		update, err := stream.Recv()
		if err != nil {
			return err
		}
		for _, spec := range update.GetSpecs() {
			fresh := s.newServer(spec)
			s.servers.putWatched(fresh)
			if fresh.lacks(nil) == "" { // an earlier revision may have used some
				s.values.remove(fresh.id())
			}
			if snapshot != nil {
				snapshot[spec.GetServer().GetId()] = true
			}
		}
		for _, id := range update.GetRemovedServerIds() {
			s.servers.remove(id)
			s.values.remove(id)
		}
		if values := update.GetValues(); values != nil {
			s.putValues(values)
		}
		if update.GetSnapshotDone() && snapshot != nil {
			s.servers.removeIf(func(known *server) bool { return !snapshot[known.id()] })
			s.values.removeIf(func(id string) bool { return !snapshot[id] })
			snapshot = nil
			s.markSynced()
		}
	}
}

// putValues ends the sessions whose values have changed or gone.
func (s *Service) putValues(update *clusterv1.ServerValues) {
	id := update.GetServerId()
	s.values.put(update)
	if known := s.servers.get(id); known != nil {
		known.noteValues(update)
	}
	s.sessions.endIf(func(open *session) bool {
		return open.key.ServerID == id && !maps.Equal(open.values, s.values.get(open.of, open.key.EndpointID))
	})
}

// fetch learns of a server that the watch has not named.
func (s *Service) fetch(ctx context.Context, id string) error {
	spec, err := s.fetchSpec(ctx, id)
	if err == nil {
		spec.Samples = nil
		s.adopt(spec)
	}
	return err
}

// fetchSpec returns a server as the registry has it now.
func (s *Service) fetchSpec(ctx context.Context, id string) (*clusterv1.Spec, error) {
	ctx, cancel := context.WithTimeout(ctx, registryTimeout)
	defer cancel()
	spec, err := s.specs.GetSpec(ctx, &clusterv1.GetSpecRequest{ServerId: id})
	if status.Code(err) == codes.NotFound {
		return nil, serverGone.New()
	} else if err != nil {
		return nil, err
	}
	if cmp.Or(spec.GetServer().GetPool(), bus.DefaultPool) != s.pool {
		return nil, serverGone.New()
	}
	return spec, nil
}

// adopt returns the server for a fetched spec.
func (s *Service) adopt(spec *clusterv1.Spec) *server {
	fresh := s.newServer(spec)
	if settings := spec.GetServer(); spec.GetDraft() || settings.Enabled != nil && !settings.GetEnabled() {
		fresh.retired = true
		return fresh
	}
	return s.servers.putFetched(fresh)
}

func (s *Service) closeIdle(ctx context.Context) {
	for backoff.Sleep(ctx, time.Minute) {
		s.servers.closeIdle()
		s.sessions.closeIdle()
	}
}
