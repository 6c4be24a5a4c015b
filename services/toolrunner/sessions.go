package toolrunner

import (
	"container/list"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"queqiao/pkg/bus"
	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/redact"
	"queqiao/pkg/variable"
	"queqiao/services/toolrunner/source"
)

// Caps on the sessions that one toolrunner keeps for single endpoints.
const (
	// DefaultMaxChildren fits 2 GiB when each is a Node.js server.
	DefaultMaxChildren = 32
	// maxTenantSessions bounds a tenant's sockets, of which a session may keep one open.
	maxTenantSessions = 1024
	// maxTenantDocuments is lower because each session to an OpenAPI server holds the document's operations.
	maxTenantDocuments = 64
)

var needsEndpoint = &cause.Kind{
	Code: "needs_endpoint",
	EN:   "This server's settings use ${%s}, so its tools can be called only through an endpoint.",
	ZH:   "该服务的设置使用了 ${%s}，因此只能通过接入点调用它的工具。",
}

// A session is one endpoint's source for a server whose settings use variables.
type session struct {
	// Set once.
	key    bus.Session
	of     *server
	values map[string]string // those from the registry
	source source.Source
	masker *redact.Masker
	after  []chan struct{} // it is not used before these are closed
	closed chan struct{}

	// Guarded by sessionTable.mu.
	users    int
	lastUse  time.Time
	element  *list.Element // nil once it has been ended: its last user closes it
	called   bool          // false if it was only prepared
	checking bool          // it is being asked whether it is stuck
}

// A share is the sessions that count against one cap.
type share struct {
	tenantID string
	kind     v1.ServerKind
}

// A sessionTable holds a runner's sessions.
type sessionTable struct {
	service     *Service
	maxChildren int

	mu     sync.Mutex // never held across I/O
	byKey  map[bus.Session]*session
	shares map[share]*list.List // the longest unused first
	ending map[bus.Session]*session
}

func (t *sessionTable) shareOf(s *server) (_ share, most int) {
	switch kind := s.spec.GetServer().GetKind(); kind {
	case v1.ServerKind_SERVER_KIND_STDIO: // only trusted tenants have any
		return share{kind: kind}, t.maxChildren
	case v1.ServerKind_SERVER_KIND_OPENAPI:
		return share{s.spec.GetTenantId(), kind}, maxTenantDocuments
	}
	return share{tenantID: s.spec.GetTenantId()}, maxTenantSessions
}

// acquire returns an endpoint's session, which stays open until release.
func (t *sessionTable) acquire(ctx context.Context, of *server, endpointID string) (*session, error) {
	if !bus.ValidToken(endpointID) { // it names a folder
		return nil, needsEndpoint.New(of.needs[0])
	}
	values, err := t.service.values.await(ctx, of, endpointID)
	if err != nil {
		return nil, err
	}
	key := bus.Session{ServerID: of.id(), EndpointID: endpointID}
	t.mu.Lock()
	s := t.useLocked(key, of, values, false)
	t.mu.Unlock()
	if s == nil {
		if s, err = t.open(ctx, key, of, values, false); err != nil {
			return nil, err
		}
	}
	if !s.awaitTurn(ctx) {
		t.release(s)
		return nil, bus.Busy.New()
	}
	return s, nil
}

// awaitTurn reports whether the sessions that s replaces closed before ctx ended.
func (s *session) awaitTurn(ctx context.Context) bool {
	for _, closed := range s.after {
		select {
		case <-closed:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

func (t *sessionTable) hasRoomLocked(of *server) bool {
	share, most := t.shareOf(of)
	return t.shares[share] == nil || t.shares[share].Len() < most
}

// useLocked returns nil unless there is a session with these settings, or with later ones.
// A use that is only ahead of a call gains it no place over others.
func (t *sessionTable) useLocked(key bus.Session, of *server, values map[string]string, ahead bool) *session {
	s := t.byKey[key]
	if s == nil || s.of.spec.GetRevision() < of.spec.GetRevision() || s.of.spec.GetRevision() == of.spec.GetRevision() && !maps.Equal(s.values, values) {
		return nil
	}
	s.users++
	if share, _ := t.shareOf(s.of); !ahead {
		t.shares[share].MoveToBack(s.element)
		s.called = true
	}
	return s
}

func (t *sessionTable) open(ctx context.Context, key bus.Session, of *server, values map[string]string, ahead bool) (_ *session, err error) {
	var folder string
	if of.usesFolders() {
		if folder, err = t.service.endpointFolder(ctx, key.ServerID, key.EndpointID); err != nil {
			return nil, err
		}
	}
	s := &session{key: key, of: of, values: values, closed: make(chan struct{}), users: 1, called: !ahead}
	// Many servers announce a change each time that they start, so one endpoint's session sets off no discovery.
	if s.source, s.masker, err = of.open(withOwnValues(values, key.EndpointID, folder), func() {}); err != nil {
		return nil, err
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	if opened := t.useLocked(key, of, values, ahead); opened != nil { // by another call, meanwhile
		t.service.closing.Go(s.source.Close)
		return opened, nil
	}
	if outdated := t.byKey[key]; outdated != nil {
		t.endLocked(outdated)
	}
	if previous := t.ending[key]; previous != nil && folder != "" { // two processes must not share a folder
		s.after = append(s.after, previous.closed)
	}
	share, _ := t.shareOf(of)
	if !t.hasRoomLocked(of) {
		idle := longestUnused(t.shares[share])
		if idle == nil || ahead {
			t.service.closing.Go(s.source.Close)
			return nil, bus.Busy.New()
		}
		if t.endLocked(idle); share.kind == v1.ServerKind_SERVER_KIND_STDIO { // its memory must be free first
			s.after = append(s.after, idle.closed)
		}
	}
	if t.shares[share] == nil {
		t.shares[share] = list.New()
	}
	t.byKey[key], s.element = s, t.shares[share].PushBack(s)
	if ahead {
		t.shares[share].MoveToFront(s.element)
	}
	t.service.openSources.Add(1)
	return s, nil
}

func longestUnused(all *list.List) *session {
	for e := all.Front(); e != nil; e = e.Next() {
		if s := e.Value.(*session); s.users == 0 {
			return s
		}
	}
	return nil
}

// withOwnValues returns a copy of values, with the two that a runner knows itself.
func withOwnValues(values map[string]string, endpointID, folder string) map[string]string {
	all := map[string]string{variable.ID: endpointID, variable.Dir: folder}
	maps.Copy(all, values)
	return all
}

func (t *sessionTable) release(s *session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s.users, s.lastUse = s.users-1, time.Now()
	t.closeIfEndedLocked(s)
}

// check lists a session's tools in the background, which replaces a child that is stuck. The caller is using it.
func (t *sessionTable) check(s *session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s.checking || s.element == nil {
		return
	}
	s.users, s.checking = s.users+1, true
	go func() {
		defer t.release(s)
		ctx, cancel := context.WithTimeout(t.service.life, bus.DiscoveryTimeout)
		defer cancel()
		_, _ = s.source.ListTools(ctx, source.Caller{}) // the next call shows the outcome
		t.mu.Lock()
		defer t.mu.Unlock()
		s.checking = false
	}()
}

// endLocked lets the calls that are running on s finish.
func (t *sessionTable) endLocked(s *session) {
	share, _ := t.shareOf(s.of)
	if t.shares[share].Remove(s.element); t.shares[share].Len() == 0 {
		delete(t.shares, share)
	}
	delete(t.byKey, s.key)
	t.ending[s.key], s.element = s, nil
	t.service.closing.Add(1)
	t.closeIfEndedLocked(s)
}

func (t *sessionTable) closeIfEndedLocked(s *session) {
	if s.element != nil || s.users > 0 {
		return
	}
	t.service.openSources.Add(-1)
	go func() {
		defer t.service.closing.Done()
		s.source.Close()
		for _, closed := range s.after {
			<-closed
		}
		close(s.closed)
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.ending[s.key] == s {
			delete(t.ending, s.key)
		}
	}()
}

func (t *sessionTable) endIf(unwanted func(*session) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.byKey {
		if unwanted(s) {
			t.endLocked(s)
		}
	}
}

func (t *sessionTable) closeIdle() {
	t.endIf(func(s *session) bool {
		idle := time.Since(s.lastUse)
		return s.users == 0 && (idle >= idleTimeout || !s.called && idle >= preparedTimeout)
	})
}

func (t *sessionTable) get(key bus.Session) *session {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byKey[key]
}

func (t *sessionTable) sourcesOf(of *server) (sources []source.Source) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.byKey {
		if s.of == of {
			sources = append(sources, s.source)
		}
	}
	return sources
}

func (s *server) usesFolders() bool { return slices.Contains(s.needs, variable.Dir) }

// maskSecrets hides an endpoint's secrets wherever a server repeats them, whatever setting they filled.
func maskSecrets(masker *redact.Masker, values map[string]string) {
	for name, value := range values {
		if strings.HasPrefix(name, variable.Secrets) {
			masker.AddKey(value)
		}
	}
}
