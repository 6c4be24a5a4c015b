package toolrunner

import (
	"context"
	"time"

	"queqiao/pkg/bus"
	"queqiao/services/toolrunner/source"
)

const (
	// Starting a child takes a core for up to a second, and calls come first.
	childrenAheadPerSecond, childrenAheadBurst = 2, 8
	// preparedTimeout frees the place of a session that its conversation did not need.
	preparedTimeout = 5 * time.Minute
)

// prepare gets a server ready for an endpoint whose conversation has begun. The first call reports any failure.
func (s *Service) prepare(ctx context.Context, serverID, endpointID string) {
	switch known := s.servers.get(serverID); {
	case known == nil:
	case len(known.needs) > 0:
		s.sessions.prepare(ctx, known, endpointID)
	case known.spec.GetServer().GetStdio() == nil: // a child that all share stays once it has been called
		src, err := known.acquire(endpointID)
		if err != nil {
			return
		}
		prepareSource(src)
		known.mu.Lock()
		defer known.mu.Unlock()
		known.lastUse = time.Now()
		known.releaseLocked()
	}
}

func prepareSource(src source.Source) {
	if p, ok := src.(source.Preparer); ok {
		p.Prepare()
	}
}

// prepare opens an endpoint's session if there is room. It is the first to make way until it has been called.
func (t *sessionTable) prepare(ctx context.Context, of *server, endpointID string) {
	values := t.service.values.get(of, endpointID)
	if !bus.ValidToken(endpointID) || of.lacks(values) != "" {
		return
	}
	key := bus.Session{ServerID: of.id(), EndpointID: endpointID}
	t.mu.Lock()
	s, hasRoom := t.useLocked(key, of, values, true), t.hasRoomLocked(of)
	t.mu.Unlock()
	if s == nil && hasRoom && (of.spec.GetServer().GetStdio() == nil || t.service.childrenAhead.Allow()) {
		s, _ = t.open(ctx, key, of, values, true)
	}
	if s == nil {
		return
	}
	defer t.release(s)
	if s.awaitTurn(ctx) {
		prepareSource(s.source)
	}
}
