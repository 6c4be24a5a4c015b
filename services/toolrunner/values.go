package toolrunner

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	"queqiao/pkg/variable"
)

// valuesWait is how long a call waits for values, since a gateway may hear of them before we do.
const valuesWait = 2 * time.Second

// A valueSet holds, by endpoint id, what fills one revision of a server's settings. An endpoint's map never changes.
type valueSet struct {
	revision   int64
	byEndpoint map[string]map[string]string
}

// A valueTable holds the values that the registry has sent, by server id. The zero value is empty.
type valueTable struct {
	mu      sync.RWMutex
	current map[string]*valueSet
	coming  map[string]*valueSet // whole sets whose last message has not come
	changed chan struct{}        // closed at the next change, if anyone waits for it
}

func (t *valueTable) put(update *clusterv1.ServerValues) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current == nil {
		t.current, t.coming = map[string]*valueSet{}, map[string]*valueSet{}
	}
	id := update.GetServerId()
	if update.GetFirst() {
		t.coming[id] = &valueSet{update.GetRevision(), map[string]map[string]string{}}
	}
	set := t.coming[id]
	if set == nil {
		if set = t.current[id]; set == nil {
			return
		}
	}
	for _, endpoint := range update.GetEndpoints() {
		if set.byEndpoint[endpoint.GetEndpointId()] = endpoint.GetValues(); len(endpoint.GetValues()) == 0 {
			delete(set.byEndpoint, endpoint.GetEndpointId())
		}
	}
	if update.GetLast() {
		t.current[id] = set
		delete(t.coming, id)
	}
	if t.changed != nil {
		close(t.changed)
		t.changed = nil
	}
}

func (t *valueTable) remove(serverID string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.current, serverID)
	delete(t.coming, serverID)
}

func (t *valueTable) removeIf(unwanted func(serverID string) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, sets := range []map[string]*valueSet{t.current, t.coming} {
		maps.DeleteFunc(sets, func(id string, _ *valueSet) bool { return unwanted(id) })
	}
}

// get returns an endpoint's values for a server. Those sent for another revision do not count: its trust may have differed.
func (t *valueTable) get(of *server, endpointID string) map[string]string {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if set := t.current[of.id()]; set != nil && set.revision == of.spec.GetRevision() {
		return set.byEndpoint[endpointID]
	}
	return nil
}

// sample returns the values of an endpoint that has all that the server needs, or nil.
func (t *valueTable) sample(of *server) map[string]string {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if set := t.current[of.id()]; set != nil && set.revision == of.spec.GetRevision() {
		for _, values := range set.byEndpoint {
			if of.lacks(values) == "" {
				return values
			}
		}
	}
	return nil
}

// await is get for a call. It fails unless all that the server needs from the registry is there, or comes soon.
func (t *valueTable) await(ctx context.Context, of *server, endpointID string) (map[string]string, error) {
	values := t.get(of, endpointID)
	if of.lacks(values) == "" {
		return values, nil
	}
	ctx, cancel := context.WithTimeout(ctx, valuesWait)
	defer cancel()
	for {
		t.mu.Lock()
		if t.changed == nil {
			t.changed = make(chan struct{})
		}
		changed := t.changed
		t.mu.Unlock()
		values = t.get(of, endpointID)
		name := of.lacks(values)
		if name == "" {
			return values, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, variable.Missing.New(name)
		}
	}
}

// noteValues asks for a discovery, since the last may have failed for want of the values that have now come.
// Another runner may have made it, so an edit counts unless this one has seen the server work.
func (s *server) noteValues(update *clusterv1.ServerValues) {
	if !slices.ContainsFunc(update.GetEndpoints(), func(e *clusterv1.SessionValues) bool { return s.lacks(e.GetValues()) == "" }) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if isEdit := !update.GetFirst() && !update.GetLast(); s.health == healthBad || s.health == healthUnknown && isEdit {
		s.askDiscoveryLocked()
	}
}

// lacks returns the first stored value that the server needs and values does not have, or "".
func (s *server) lacks(values map[string]string) string {
	if i := slices.IndexFunc(s.needs, func(name string) bool { return variable.Stored(name) && values[name] == "" }); i >= 0 {
		return s.needs[i]
	}
	return ""
}
