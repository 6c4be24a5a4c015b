package toolrunner

import (
	"sync"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/protobuf/proto"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	"queqiao/pkg/redact"
	"queqiao/pkg/serverkind"
	"queqiao/pkg/variable"
	"queqiao/services/toolrunner/source"
)

const (
	// idleTimeout outlasts the pauses in a conversation, and frees what nobody talks to.
	idleTimeout = 30 * time.Minute
	// A server that keeps crashing or announcing changes is discovered at this pace, after a burst.
	staleInterval = 10 * time.Second
	staleBurst    = 8
)

// A health is what this runner last saw of a server.
type health int

const (
	healthUnknown health = iota
	healthGood
	healthBad
)

// A server is one revision of one server's settings, and the source made from them while it is in use.
type server struct {
	service *Service
	spec    *clusterv1.Spec
	// needs names the values that its settings use. If there are any it has no source, but a session for each endpoint.
	needs []string
	// unconfirmedUntil is set when the spec was fetched before the watch named it. The table guards it.
	unconfirmedUntil time.Time

	mu       sync.Mutex // guards the fields below; never held across I/O
	source   source.Source
	masker   *redact.Masker  // the source's; its users may read it without the lock
	callers  map[string]bool // the endpoints that have used the source
	users    int
	retired  bool      // the last user closes the source
	lastUse  time.Time // the last call, conversation or probe, or the start of the first discovery
	called   bool
	health   health
	reach    reach
	prober   *source.Client // kept for its OAuth token
	pace     *rate.Limiter
	reminder *time.Timer // set while a stale notice waits for pace
}

func (s *Service) newServer(spec *clusterv1.Spec) *server {
	return &server{service: s, spec: spec, needs: variable.ServerNeeds(spec.GetServer())}
}

func (s *server) id() string { return s.spec.GetServer().GetId() }

// fill returns the spec with values in its settings, and a client for that.
func (s *server) fill(values map[string]string) (*clusterv1.Spec, *source.Client, error) {
	settings, err := variable.FillServer(s.spec.GetServer(), values)
	if err != nil {
		return nil, nil, err
	}
	spec := proto.CloneOf(s.spec) // a copy shares its texts, and with them any large document
	spec.Server = settings
	client := source.NewClient(spec, s.service.transports[spec.GetTrusted()], s.service.tokens)
	client.Limits = &s.service.limits
	maskSecrets(client.Masker, values)
	return spec, client, nil
}

// open makes a source, with no I/O. It calls stale when its server should be discovered again.
func (s *server) open(values map[string]string, stale func()) (source.Source, *redact.Masker, error) {
	spec, client, err := s.fill(values)
	if err != nil {
		return nil, nil, err
	}
	opened, err := s.service.newSource(spec, client, stale)
	return opened, client.Masker, err
}

// acquire returns the source that all endpoints share, which stays open until release. A discovery has no endpoint.
func (s *server) acquire(endpointID string) (source.Source, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.source == nil {
		opened, masker, err := s.open(nil, s.markStale)
		if err != nil {
			return nil, err
		}
		s.source, s.masker = opened, masker
		if s.keepsState() && !s.runsOnce() {
			s.callers = map[string]bool{}
		}
		s.service.openSources.Add(1)
	}
	if s.lastUse.IsZero() {
		s.lastUse = time.Now()
	}
	if s.callers != nil {
		s.callers[endpointID] = true
	}
	s.users++
	return s.source, nil
}

// releaseAfterCall keeps the source open for a while.
func (s *server) releaseAfterCall(saw health) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.noteCallLocked(saw)
	s.releaseLocked()
}

func (s *server) noteCall(saw health) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.noteCallLocked(saw)
}

// noteCallLocked has the server discovered if a call saw another health than the last, which is how its status follows.
func (s *server) noteCallLocked(saw health) {
	s.lastUse, s.called = time.Now(), true
	if saw != healthUnknown && saw != s.health {
		s.health = saw
		s.markStaleLocked()
	}
}

// releaseAfterDiscovery does not count as use, or periodic discovery would keep every server open.
func (s *server) releaseAfterDiscovery(saw health) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.health = saw
	s.releaseLocked()
}

func (s *server) releaseLocked() {
	s.users--
	s.closeUnusedLocked()
}

// retire closes the source once the calls that are running have finished.
func (s *server) retire() {
	if len(s.needs) > 0 {
		s.service.sessions.endIf(func(open *session) bool { return open.of == s })
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retired = true
	if s.reminder != nil {
		s.reminder.Stop()
	}
	s.closeUnusedLocked()
}

func (s *server) closeUnused() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closeUnusedLocked()
}

func (s *server) closeUnusedLocked() {
	if s.source != nil && s.users == 0 && !s.wantedLocked() {
		s.service.closing.Go(s.source.Close)
		s.service.openSources.Add(-1)
		s.source, s.callers = nil, nil
	}
}

// forgetUseLocked closes the source as if it had long been idle.
func (s *server) forgetUseLocked() {
	s.lastUse, s.called = time.Time{}, false
	s.closeUnusedLocked()
}

// wantedLocked keeps a child that has served a call, since it may hold notes or timers in memory.
// Those of subscriptions go when idle: there is one for each subscriber.
func (s *server) wantedLocked() bool {
	keep := s.called && serverkind.Of(s.spec.GetServer().GetKind()).RunsCommand && !s.spec.GetSubscription()
	return !s.retired && (keep || time.Since(s.lastUse) < idleTimeout)
}

// markStale asks the registry for a discovery.
func (s *server) markStale() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.markStaleLocked()
}

// markStaleLocked ignores an idle server, since many announce a change each time that they start.
func (s *server) markStaleLocked() {
	if s.wantedLocked() {
		s.askDiscoveryLocked()
	}
}

func (s *server) askDiscoveryLocked() {
	if s.reminder != nil || s.retired {
		return
	}
	if s.pace == nil {
		s.pace = rate.NewLimiter(rate.Every(staleInterval), staleBurst)
	}
	// Even with no need to wait, a moment gathers the notices that one event causes.
	const gather = 50 * time.Millisecond
	s.reminder = time.AfterFunc(max(s.pace.Reserve().Delay(), gather), func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.reminder = nil
		s.service.stale.Add(s.id())
	})
}
