package toolrunner

import (
	"context"
	"strings"

	"queqiao/pkg/bus"
	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/toolrunner/source"
)

// discover lists a server's tools and reports them. The registry repeats a job that goes unreported.
func (s *Service) discover(ctx context.Context, serverID string) {
	target, err := s.fetch(ctx, serverID)
	if err == nil {
		caller := source.Caller{Memory: s.limits.NewHold(target.spec)}
		defer caller.Memory.Close()
		report := target.discover(ctx, caller)
		if ctx.Err() != nil { // our own stop says nothing of the server
			return
		}
		health := strings.TrimPrefix(report.GetStatus().GetHealth().String(), "SERVER_HEALTH_")
		s.discoveries.WithLabelValues(strings.ToLower(health)).Inc()
		_, err = s.specs.ReportDiscovery(ctx, report)
	}
	if err != nil && ctx.Err() == nil && !serverGone.Is(err) {
		s.log.Warn("discovery not reported", "server", serverID, "err", err)
	}
}

func (s *server) discover(ctx context.Context, caller source.Caller) *clusterv1.ReportDiscoveryRequest {
	status := &v1.ServerStatus{Health: v1.ServerHealth_SERVER_HEALTH_FAILING}
	report := &clusterv1.ReportDiscoveryRequest{ServerId: s.id(), Revision: s.spec.GetRevision(), Status: status}
	src, err := s.acquire()
	if err != nil {
		status.Cause = cause.Of(err)
		return report
	}
	// The job's time must also cover the fetch before and the report after.
	ctx, cancel := context.WithTimeout(ctx, bus.DiscoveryTimeout-2*registryTimeout)
	defer cancel()
	report.Tools, err = src.ListTools(ctx, caller)
	if detailer, ok := src.(source.Detailer); ok {
		details := detailer.Details()
		status.ProtocolVersion, status.StderrTail = details.ProtocolVersion, details.StderrTail
	}
	report.Tools, status.Cause = s.masker.Tools(report.Tools), s.masker.Cause(cause.Of(err))

	saw := healthBad
	if err == nil {
		saw, status.Health = healthGood, v1.ServerHealth_SERVER_HEALTH_HEALTHY
	} else if cause.SignInNeeded.Is(err) {
		status.Health = v1.ServerHealth_SERVER_HEALTH_SIGN_IN_NEEDED
	}
	s.releaseAfterDiscovery(saw)
	return report
}
