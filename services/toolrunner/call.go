package toolrunner

import (
	"context"
	"errors"

	"queqiao/pkg/bus"
	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/invoke/result"
	"queqiao/pkg/mcpconn"
	"queqiao/pkg/redact"
	"queqiao/services/toolrunner/mcpsource"
	"queqiao/services/toolrunner/source"
)

// outcomeUnknown is bus.OutcomeUnknown with its reason.
var outcomeUnknown = &cause.Kind{
	Code: bus.OutcomeUnknown.Code,
	EN:   "The outcome is unknown: the tool may have run, so check before trying again. %s",
	ZH:   "结果未知：工具可能已经执行，请先确认再决定是否重试。%s",
}

// handle runs one call.
func (s *Service) handle(ctx context.Context, call bus.Call) bus.Reply {
	s.running.Add(1)
	defer s.running.Add(-1)
	target, err := s.target(ctx, call)
	if err != nil {
		return bus.Reply{Cause: cause.Of(err)}
	}
	if len(target.needs) > 0 {
		return s.handleInSession(ctx, call, target)
	}
	src, err := target.acquire(call.EndpointID)
	if err != nil {
		return bus.Reply{Cause: cause.Of(err)}
	}
	reply, saw := s.run(ctx, call, target, src, target.masker)
	target.releaseAfterCall(saw)
	return reply
}

// handleInSession runs a call in its endpoint's own session.
func (s *Service) handleInSession(ctx context.Context, call bus.Call, target *server) bus.Reply {
	own, err := s.sessions.acquire(ctx, target, call.EndpointID)
	if err != nil {
		if foldersElsewhere.Is(err) || noFoldersDir.Is(err) {
			target.noteCall(healthBad)
		}
		return bus.Reply{Cause: cause.Of(err)}
	}
	defer s.sessions.release(own)
	reply, saw := s.run(ctx, call, target, own.source, own.masker)
	target.noteCall(saw)
	if target.spec.GetServer().GetStdio() != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		s.sessions.check(own)
	}
	return reply
}

func (s *Service) run(ctx context.Context, call bus.Call, target *server, src source.Source, masker *redact.Masker) (bus.Reply, health) {
	req := source.Request{Params: call.Params, Caller: source.Caller{IsCall: true, WholeUpTo: call.WholeUpTo, Memory: s.limits.NewHold(target.spec)}}
	if settings := target.spec.GetServer(); settings.GetForwardIdentity() || settings.GetKind() == v1.ServerKind_SERVER_KIND_BUILTIN {
		req.Caller.EndpointID = call.EndpointID
	}
	if call.Client != nil {
		req.Line, req.Features = call.Client.Line, target.allowed(mcpconn.ParseFeatures(call.Client.Features))
	}
	returned, err := src.Call(ctx, req)
	req.Caller.Memory.Close()
	target.noteReach(err, masker)
	if err != nil {
		reply := failedReply(ctx, err)
		reply.Cause = masker.Cause(reply.Cause)
		return reply, healthShownBy(ctx, err)
	}
	return s.resultReply(ctx, call, target.spec, masker.Result(returned)), healthGood
}

// resultReply leaves out what the caller would not read. A large result then counts until it has been fetched, which ends ctx.
func (s *Service) resultReply(ctx context.Context, call bus.Call, spec *clusterv1.Spec, returned []byte) bus.Reply {
	if call.WholeUpTo > 0 && len(returned) > call.WholeUpTo {
		returned = result.Reduce(returned, call.WholeUpTo, result.MaxTextBytes)
	}
	if len(returned) > bus.SmallResultBytes && !s.limits.HoldResult(ctx, spec, len(returned)) {
		return bus.Reply{Cause: bus.TooManyResults.New().Cause, MayHaveRun: true}
	}
	return bus.Reply{Result: returned}
}

// allowed leaves a subscription only progress. Its publisher may not spend a subscriber's model
// or put forms and links before them, and its logs are not the subscriber's to read.
func (s *server) allowed(features mcpconn.ClientFeatures) mcpconn.ClientFeatures {
	if s.spec.GetSubscription() {
		return mcpconn.ClientFeatures{Progress: features.Progress}
	}
	return features
}

// left closes a client's own sessions to a server.
func (s *Service) left(serverID, client string) {
	known := s.servers.get(serverID)
	if known == nil {
		return
	}
	known.mu.Lock()
	sources := []source.Source{known.source}
	known.mu.Unlock()
	if len(known.needs) > 0 {
		sources = s.sessions.sourcesOf(known)
	}
	for _, src := range sources {
		if open, isMCP := src.(*mcpsource.Source); isMCP {
			open.Leave(client)
		}
	}
}

// target returns a call's server. A gateway may hear of a new one before we do.
func (s *Service) target(ctx context.Context, call bus.Call) (*server, error) {
	target := s.servers.get(call.ServerID)
	if target == nil {
		if err := s.fetch(ctx, call.ServerID); err != nil {
			return nil, err
		}
		target = s.servers.get(call.ServerID)
	}
	if target == nil || target.spec.GetTenantId() != call.TenantID {
		return nil, serverGone.New()
	}
	return target, nil
}

func healthShownBy(ctx context.Context, err error) health {
	switch {
	case err == nil:
		return healthGood
	case errors.Is(ctx.Err(), context.Canceled):
		return healthUnknown
	}
	for _, ofOneCall := range []*cause.Kind{
		mcpsource.Rejected, mcpconn.CannotAsk, mcpsource.NoInput, bus.AskedTooMuch, mcpsource.MissingArgument,
		source.TooLarge, source.TooMuchAtOnce, bus.TooManyResults, bus.Busy,
	} {
		if ofOneCall.Is(err) {
			return healthUnknown
		}
	}
	return healthBad
}

// failedReply words a failure so that the model knows whether it may simply try again.
func failedReply(ctx context.Context, err error) bus.Reply {
	reply := bus.Reply{Cause: cause.Of(err), MayHaveRun: source.MayHaveRun(err)}
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		reply.Cause = bus.Cancelled.New().Cause
	case !reply.MayHaveRun:
	case ctx.Err() != nil:
		reply.Cause = bus.TimedOut.New().Cause
	case bus.TooManyResults.Is(err):
	case source.TooLarge.Is(err):
		reply.Cause = bus.ResultTooLarge.New().Cause
	default:
		reply.Cause = outcomeUnknown.New(cause.Wrap(reply.Cause)).Cause
	}
	return reply
}
