package toolrunner

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"queqiao/pkg/bus"
	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/redact"
	"queqiao/pkg/variable"
	"queqiao/services/toolrunner/source"
)

// standIn is every value of a discovery that is made for no endpoint.
const standIn = "queqiao-discovery"

var noSample = &cause.Kind{
	Code: "no_endpoint_to_discover_with",
	EN:   "The server's tools cannot be listed without an endpoint's credentials. Save it, and bind all its tools to an endpoint that has ${%s}.",
	ZH:   "没有接入点的凭据就无法列出该服务的工具。请先保存，再把它的全部工具绑定到具有 ${%s} 的接入点。",
}

// discover lists a server's tools and reports them. The registry repeats a job that goes unreported.
func (s *Service) discover(ctx context.Context, serverID string) {
	spec, err := s.fetchSpec(ctx, serverID)
	if err == nil {
		samples := spec.GetSamples()
		spec.Samples = nil
		target := s.adopt(spec)
		caller := source.Caller{Memory: s.limits.NewHold(target.spec)}
		defer caller.Memory.Close()
		report := target.discover(ctx, caller, samples)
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

func (s *server) discover(ctx context.Context, caller source.Caller, samples []*clusterv1.SessionValues) *clusterv1.ReportDiscoveryRequest {
	// The job's time must also cover the fetch before and the report after.
	ctx, cancel := context.WithTimeout(ctx, bus.DiscoveryTimeout-2*registryTimeout)
	defer cancel()
	var found listing
	if len(s.needs) > 0 {
		found = s.listForAll(ctx, caller, samples)
		s.mu.Lock()
		s.health = found.health()
		s.mu.Unlock()
	} else if src, err := s.acquire(""); err != nil {
		found = failedListing(err)
	} else {
		found = listTools(ctx, src, s.masker, caller)
		s.releaseAfterDiscovery(found.health())
	}
	return &clusterv1.ReportDiscoveryRequest{ServerId: s.id(), Revision: s.spec.GetRevision(), Status: found.status, Tools: found.tools}
}

// A listing is the outcome of asking a source for its tools, masked.
type listing struct {
	tools  []*v1.Tool
	status *v1.ServerStatus
}

func (l listing) health() health {
	if l.status.GetCause() != nil {
		return healthBad
	}
	return healthGood
}

func failedListing(err error) listing {
	return listing{status: &v1.ServerStatus{Health: v1.ServerHealth_SERVER_HEALTH_FAILING, Cause: cause.Of(err)}}
}

func listTools(ctx context.Context, src source.Source, masker *redact.Masker, caller source.Caller) listing {
	tools, err := src.ListTools(ctx, caller)
	status := &v1.ServerStatus{Health: v1.ServerHealth_SERVER_HEALTH_FAILING, Cause: masker.Cause(cause.Of(err))}
	if detailer, ok := src.(source.Detailer); ok {
		details := detailer.Details()
		status.ProtocolVersion, status.StderrTail = details.ProtocolVersion, details.StderrTail
		status.Cause = cmp.Or(status.Cause, details.Warning)
	}
	if err == nil {
		status.Health = v1.ServerHealth_SERVER_HEALTH_HEALTHY
	} else if cause.SignInNeeded.Is(err) {
		status.Health = v1.ServerHealth_SERVER_HEALTH_SIGN_IN_NEEDED
	}
	return listing{masker.Tools(tools), status}
}

// listForAll lists the tools of a server that has a session for each endpoint. All endpoints get that list, so it
// borrows one's values only if stand-ins fail. A made-up credential is never sent, since servers ban those who guess.
func (s *server) listForAll(ctx context.Context, caller source.Caller, samples []*clusterv1.SessionValues) (found listing) {
	settings := s.spec.GetServer()
	if s.usesFolders() && !s.spec.GetDraft() {
		if err := s.service.ensureFolders(ctx, s.id()); err != nil {
			return failedListing(err)
		}
	}
	// Hand-defined tools and an uploaded document are listed without a request.
	sendsNothing := settings.GetHttpTools() != nil || settings.GetOpenapi().GetDocument() != ""
	if credentials := variable.Credentials(settings); len(credentials) == 0 || sendsNothing {
		standIns := &clusterv1.SessionValues{EndpointId: standIn, Values: map[string]string{}}
		for _, name := range s.needs {
			if variable.Stored(name) {
				standIns.Values[name] = standIn
			}
		}
		samples = slices.Insert(samples, 0, standIns)
	} else {
		found = failedListing(noSample.New(credentials[0]))
	}
	for _, sample := range samples {
		if found = s.listWith(ctx, caller, sample); found.health() == healthGood || ctx.Err() != nil {
			break
		}
	}
	return found
}

// listWith opens a session for one listing. Its folder is an empty one that nobody keeps.
func (s *server) listWith(ctx context.Context, caller source.Caller, sample *clusterv1.SessionValues) listing {
	var folder string
	if s.usesFolders() {
		var err error
		if folder, err = os.MkdirTemp("", standIn+"-"); err != nil {
			return failedListing(explainFolder(err))
		}
		defer os.RemoveAll(folder)
	}
	src, masker, err := s.open(withOwnValues(sample.GetValues(), sample.GetEndpointId(), folder), func() {})
	if err != nil {
		return failedListing(err)
	}
	defer src.Close()
	found := listTools(ctx, src, masker, caller)
	fromOthers := redact.ForSubscriber(nil)
	maskSecrets(fromOthers, sample.GetValues())
	found.tools = fromOthers.Tools(found.tools)
	return found
}
