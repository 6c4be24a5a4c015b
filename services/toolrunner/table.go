package toolrunner

import (
	"sync"
	"time"
)

// confirmTimeout is how long a fetched spec is believed without word from the watch,
// which may have announced its removal while the fetch was on its way.
const confirmTimeout = 10 * time.Second

// A table holds the current revision of each of the pool's servers.
type table struct {
	mu   sync.RWMutex
	byID map[string]*server
}

// overdue is called with the table locked.
func (s *server) overdue() bool {
	return !s.unconfirmedUntil.IsZero() && time.Now().After(s.unconfirmedUntil)
}

// get returns nil for a server that is not known.
func (t *table) get(id string) *server {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if known := t.byID[id]; known != nil && !known.overdue() {
		return known
	}
	return nil
}

// putWatched takes the watch's word, even for an earlier revision: the database may have been restored.
func (t *table) putWatched(fresh *server) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if known := t.byID[fresh.id()]; known != nil && known.spec.GetRevision() == fresh.spec.GetRevision() {
		known.unconfirmedUntil = time.Time{}
		return
	}
	t.replace(fresh)
}

// putFetched returns the server to use for a spec that may be ahead of the watch.
func (t *table) putFetched(fresh *server) *server {
	t.mu.Lock()
	defer t.mu.Unlock()
	known := t.byID[fresh.id()]
	if known == nil || known.spec.GetRevision() < fresh.spec.GetRevision() {
		fresh.unconfirmedUntil = time.Now().Add(confirmTimeout)
		t.replace(fresh)
		return fresh
	}
	if !known.unconfirmedUntil.IsZero() {
		known.unconfirmedUntil = time.Now().Add(confirmTimeout)
	}
	return known
}

func (t *table) replace(fresh *server) {
	if old := t.byID[fresh.id()]; old != nil {
		old.retire()
	}
	t.byID[fresh.id()] = fresh
}

func (t *table) remove(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if old := t.byID[id]; old != nil {
		old.retire()
		delete(t.byID, id)
	}
}

func (t *table) removeIf(unwanted func(*server) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, known := range t.byID {
		if unwanted(known) {
			known.retire()
			delete(t.byID, id)
		}
	}
}

// closeIdle closes the sources that no call has used for idleTimeout.
func (t *table) closeIdle() {
	t.mu.RLock()
	overdue := false
	for _, known := range t.byID {
		known.closeUnused()
		overdue = overdue || known.overdue()
	}
	t.mu.RUnlock()
	if overdue { // rare, and calls wait while the table is written
		t.removeIf((*server).overdue)
	}
}
