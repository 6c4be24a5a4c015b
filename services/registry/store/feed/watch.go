package feed

import (
	"context"
	"maps"
	"slices"

	"queqiao/services/registry/store"
)

// A Watch gathers the ids of changed rows. It holds each id once, so a slow reader costs
// at most one entry for each row and never holds up the feed.
type Watch struct {
	feed     *Feed
	tenantID string
	topics   []Topic
	dirty    map[Topic]map[string]struct{} // guarded by feed.mu
	wake     chan struct{}
	gap      chan struct{} // closed when notices may have been lost
}

// Watch follows one tenant's changes, or everybody's when tenantID is empty.
// It waits until the feed is listening, so a snapshot taken after it misses nothing.
func (f *Feed) Watch(ctx context.Context, tenantID string, topics ...Topic) (*Watch, error) {
	w := &Watch{
		feed: f, tenantID: tenantID, topics: topics,
		dirty: map[Topic]map[string]struct{}{}, wake: make(chan struct{}, 1), gap: make(chan struct{}),
	}
	limit, cancel := context.WithTimeout(ctx, quietLimit)
	defer cancel()
	for !f.add(w) {
		select {
		case <-f.Listening():
		case <-limit.Done():
			return nil, store.Unavailable.New()
		}
	}
	return w, nil
}

func (f *Feed) add(w *Watch) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.listening.Load() {
		return false
	}
	if f.watches[w.tenantID] == nil {
		f.watches[w.tenantID] = map[*Watch]struct{}{}
	}
	f.watches[w.tenantID][w] = struct{}{}
	return true
}

// Close ends the watch.
func (w *Watch) Close() {
	f := w.feed
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.watches[w.tenantID], w)
	if len(f.watches[w.tenantID]) == 0 {
		delete(f.watches, w.tenantID)
	}
}

func (w *Watch) mark(topic Topic, id string) {
	if !slices.Contains(w.topics, topic) {
		return
	}
	if w.dirty[topic] == nil {
		w.dirty[topic] = map[string]struct{}{}
	}
	w.dirty[topic][id] = struct{}{}
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// Changes holds the ids of rows that were created, changed or deleted.
type Changes map[Topic]map[string]struct{}

// IDs returns the ids under any of the topics, sorted, once each.
func (c Changes) IDs(topics ...Topic) []string {
	var ids []string
	for _, topic := range topics {
		ids = slices.AppendSeq(ids, maps.Keys(c[topic]))
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Next waits for changes and returns all since the last call. It fails for good after a gap.
func (w *Watch) Next(ctx context.Context) (Changes, error) {
	for {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-w.gap:
			return nil, store.Unavailable.New()
		case <-w.wake:
		}
		w.feed.mu.Lock()
		changes := w.dirty
		w.dirty = map[Topic]map[string]struct{}{}
		w.feed.mu.Unlock()
		if len(changes) > 0 {
			return changes, nil
		}
	}
}

// Await discards changes until one row's comes.
func (w *Watch) Await(ctx context.Context, topic Topic, id string) error {
	for {
		changes, err := w.Next(ctx)
		if _, changed := changes[topic][id]; changed || err != nil {
			return err
		}
	}
}

// MessageBytes is the size at which a stream of changes sends what it has gathered.
const MessageBytes = 1 << 20

// Absent returns the ids for which no row was loaded.
func Absent[Row any](ids []string, loaded []Row, idOf func(Row) string) []string {
	present := make(map[string]bool, len(loaded))
	for _, row := range loaded {
		present[idOf(row)] = true
	}
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return present[id] })
}
