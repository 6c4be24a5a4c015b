package toolrunner

import (
	"context"

	"queqiao/pkg/bus"
	"queqiao/pkg/serverkind"
)

// placement tells the bus which work must stay on one of a pool's runners.
type placement struct{ *Service }

// SessionOf implements bus.Sessions.
func (p placement) SessionOf(serverID, endpointID string) (bus.Session, bool) {
	known := p.servers.get(serverID)
	if known == nil {
		return bus.Session{}, false
	}
	switch {
	case known.runsOnce():
		return bus.Session{ServerID: serverID}, true
	case known.keepsState() && (endpointID != "" || known.usesFolders()):
		return bus.Session{ServerID: serverID, EndpointID: endpointID}, true
	}
	return bus.Session{}, true
}

// Learn implements bus.Sessions.
func (p placement) Learn(ctx context.Context, serverID string) {
	_ = p.fetch(ctx, serverID) // the call or job reports any failure
}

// Standing implements bus.Sessions.
func (p placement) Standing(s bus.Session) (open bool, handicap int) {
	known := p.servers.get(s.ServerID)
	switch {
	case known == nil:
		return false, keepsNoFolders
	case known.usesFolders():
		return p.sessions.get(s) != nil, p.folders.handicap(s.ServerID)
	case len(known.needs) > 0:
		return p.sessions.get(s) != nil, 0
	}
	known.mu.Lock()
	defer known.mu.Unlock()
	return known.source != nil && (known.runsOnce() || known.callers[s.EndpointID]), 0
}

// Yield implements bus.Sessions.
func (p placement) Yield(s bus.Session) {
	p.sessions.endIf(func(open *session) bool { return open.key == s })
	known := p.servers.get(s.ServerID)
	if known == nil {
		return
	}
	known.mu.Lock()
	defer known.mu.Unlock()
	delete(known.callers, s.EndpointID)
	if known.runsOnce() {
		known.forgetUseLocked()
	}
}

// keepsState reports whether the server is reached on a session, in which it may remember earlier calls.
func (s *server) keepsState() bool {
	kind := serverkind.Of(s.spec.GetServer().GetKind())
	return kind.RunsCommand || kind.RemoteMCP
}

// runsOnce reports whether the whole pool has one child for all endpoints.
func (s *server) runsOnce() bool {
	stdio := s.spec.GetServer().GetStdio()
	return stdio != nil && !stdio.GetAllowCopies() && len(s.needs) == 0
}
