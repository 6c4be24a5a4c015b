package toolrunner

import (
	"sync"
	"time"

	"golang.org/x/time/rate"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	"queqiao/pkg/redact"
	"queqiao/pkg/serverkind"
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
	// unconfirmedUntil is set when the spec was fetched before the watch named it. The table guards it.
	unconfirmedUntil time.Time

	mu       sync.Mutex // guards the fields below; never held across I/O
	source   source.Source
	masker   *redact.Masker // the source's; its users may read it without the lock
	users    int
	retired  bool      // the last user closes the source
	lastUse  time.Time // the end of the last call, or the start of the first discovery
	called   bool
	health   health
	reach    reach
	prober   *source.Client // kept for its OAuth token
	pace     *rate.Limiter
	reminder *time.Timer // set while a stale notice waits for pace
}

func (s *server) id() string { return s.spec.GetServer().GetId() }

func (s *server) newClient() *source.Client {
	client := source.NewClient(s.spec, s.service.transports[s.spec.GetTrusted()], s.service.tokens)
	client.Limits = &s.service.limits
	return client
}

// acquire returns the source, which stays open until release.
func (s *server) acquire() (source.Source, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.source == nil {
		client := s.newClient()
		opened, err := s.service.newSource(s.spec, client, s.markStale)
		if err != nil {
			return nil, err
		}
		s.source, s.masker = opened, client.Masker
		s.service.openSources.Add(1)
	}
	if s.lastUse.IsZero() {
		s.lastUse = time.Now()
	}
	s.users++
	return s.source, nil
}

// releaseAfterCall keeps the source open for a while. A call that saw another health than the last
// has the server discovered, which is how its status follows.
func (s *server) releaseAfterCall(saw health) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastUse, s.called = time.Now(), true
	if saw != healthUnknown && saw != s.health {
		s.health = saw
		s.markStaleLocked()
	}
	s.releaseLocked()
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
		s.source = nil
	}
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
	if s.reminder != nil || !s.wantedLocked() {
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
