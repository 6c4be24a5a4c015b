package toolrunner

import (
	"cmp"
	"context"
	"slices"
	"time"

	"queqiao/pkg/bus"
	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/netguard"
	"queqiao/pkg/redact"
	"queqiao/pkg/serverkind"
	"queqiao/services/toolrunner/mcpsource"
	"queqiao/services/toolrunner/source"
)

const (
	// reachGap is the least time between two reports on one API, so that one whose calls fail by turns costs little.
	reachGap = 2 * time.Second
	// reachRepeat is when a runner reports the same again, since another may have reported otherwise.
	reachRepeat = 30 * time.Second
)

// probe opens no session, but keeps one that is open, and a connection with it. It leaves every other kind of server alone.
// It borrows the values of any bound endpoint, since none can choose the host.
func (s *Service) probe(ctx context.Context, serverID string) bus.Probed {
	known := s.servers.get(serverID)
	if known == nil || !serverkind.Of(known.spec.GetServer().GetKind()).RemoteMCP {
		return ""
	}
	spec, client, err := known.fill(withOwnValues(s.values.sample(known), standIn, ""))
	if err != nil {
		return ""
	}
	if len(known.needs) == 0 { // an endpoint's values may change
		known.mu.Lock()
		known.prober = cmp.Or(known.prober, client)
		client, known.lastUse = known.prober, time.Now()
		known.mu.Unlock()
	}
	if mcpsource.Answers(ctx, client, spec.GetServer().GetUrl()) {
		return bus.ProbedUp
	}
	return bus.ProbedDown
}

// A reach is whether calls connect to an HTTP API. Only they can tell, since any request of ours might have an effect.
type reach struct {
	failure   *v1.Cause // of the latest call that told; nil if it connected
	reported  time.Time
	saidFails bool
	reporting *time.Timer // set while a report waits or is on its way
}

var connectFailures = []*cause.Kind{
	netguard.PrivateAddress, netguard.HostNotFound, netguard.Unreachable, netguard.TimedOut, netguard.BadCertificate, netguard.NotTLS,
}

// noteReach takes the outcome of a call.
func (s *server) noteReach(err error, masker *redact.Masker) {
	if kind := serverkind.Of(s.spec.GetServer().GetKind()); !kind.OverHTTP || kind.RemoteMCP {
		return
	}
	var failure *v1.Cause
	switch {
	case err == nil, source.CredentialsRefused.Is(err), source.OAuthNeeded.Is(err):
	case !source.MayHaveRun(err) && slices.ContainsFunc(connectFailures, func(kind *cause.Kind) bool { return kind.Is(err) }):
		failure = masker.Cause(cause.Of(err))
	default:
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reach.failure = failure
	s.scheduleReachLocked()
}

func (s *server) scheduleReachLocked() {
	r := &s.reach
	if age := time.Since(r.reported); r.reporting == nil && !s.retired && (r.saidFails != (r.failure != nil) || age > reachRepeat) {
		r.reporting = time.AfterFunc(reachGap-age, s.reportReach)
	}
}

func (s *server) reportReach() {
	s.mu.Lock()
	failure := s.reach.failure
	s.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), registryTimeout)
	defer cancel()
	_, err := s.service.specs.ReportReach(ctx, &clusterv1.ReportReachRequest{ServerId: s.id(), Revision: s.spec.GetRevision(), Failure: failure})

	s.mu.Lock()
	defer s.mu.Unlock()
	s.reach.reporting, s.reach.reported = nil, time.Now()
	if err == nil { // or else a change is reported again
		s.reach.saidFails = failure != nil
	}
	s.scheduleReachLocked()
}
