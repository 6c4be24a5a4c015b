// Package limit bounds what each of many keys, such as tenants or users, may hold in one process.
// Zero values are ready to use, and a key that holds nothing takes no memory.
package limit

import (
	"context"
	"sync"
)

// A Cap says how much one key may hold. A zero field sets no limit.
type Cap struct {
	PerKey int
	// Shared is divided among all keys: each may hold at most as much as it leaves free.
	// So a key alone gets half, the next a quarter, and some always remains.
	Shared int
	// Free is how much of each Hold does not count, so that large ones cannot crowd out small ones.
	Free int
}

// Large is the cap on large requests, frames or results. It holds three of the largest results
// for one tenant. What is free is about what a connection costs anyway.
var Large = Cap{Shared: 192 << 20, Free: 64 << 10}

// A Counter counts what each key holds.
type Counter struct {
	mu    sync.Mutex
	total int
	held  map[string]int
}

// Take counts n more for key. If that would pass the cap, it counts nothing and reports false.
func (c *Counter) Take(key string, n int, limit Cap) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	held, total := c.held[key]+n, c.total+n
	if n > 0 && (limit.PerKey > 0 && held > limit.PerKey || limit.Shared > 0 && held > limit.Shared-total) {
		return false
	}
	if c.held == nil {
		c.held = map[string]int{}
	}
	c.held[key], c.total = held, total
	if held == 0 {
		delete(c.held, key)
	}
	return true
}

// Release gives back what Take counted.
func (c *Counter) Release(key string, n int) { c.Take(key, -n, Cap{}) }

// TakeUntil is Take, with a release when ctx ends.
func (c *Counter) TakeUntil(ctx context.Context, key string, n int, limit Cap) bool {
	counted := n - limit.Free
	if counted <= 0 {
		return true
	}
	if !c.Take(key, counted, limit) {
		return false
	}
	context.AfterFunc(ctx, func() { c.Release(key, counted) })
	return true
}

// Total returns what all keys hold.
func (c *Counter) Total() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.total
}

// A Hold is what one request or stream has taken, piece by piece. A nil Hold has no limit.
type Hold struct {
	counter *Counter
	key     string
	limit   Cap

	mu     sync.Mutex
	size   int
	closed bool
}

// Hold returns an empty one, which must be closed.
func (c *Counter) Hold(key string, limit Cap) *Hold { return &Hold{counter: c, key: key, limit: limit} }

// Add takes n more, or reports false. A negative n gives back. After Close it counts nothing.
func (h *Hold) Add(n int) bool {
	if h == nil {
		return true
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.closed || h.resize(h.size+n)
}

// Close gives back everything.
func (h *Hold) Close() {
	if h == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.resize(0)
	h.closed = true
}

func (h *Hold) resize(size int) bool {
	change := max(size, h.limit.Free) - max(h.size, h.limit.Free)
	if change != 0 && !h.counter.Take(h.key, change, h.limit) {
		return false
	}
	h.size = size
	return true
}

// A Queue limits concurrency by making callers wait, each behind those with the same key.
type Queue struct {
	mu    sync.Mutex
	lines map[string]*line
}

type line struct {
	running chan struct{}
	callers int // running or waiting; guarded by Queue.mu
}

// Wait returns once fewer than atOnce callers with this key are running, or fails when ctx ends.
func (q *Queue) Wait(ctx context.Context, key string, atOnce int) (done func(), err error) {
	q.mu.Lock()
	if q.lines == nil {
		q.lines = map[string]*line{}
	}
	l := q.lines[key]
	if l == nil {
		l = &line{running: make(chan struct{}, atOnce)}
		q.lines[key] = l
	}
	l.callers++
	q.mu.Unlock()
	leave := func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if l.callers--; l.callers == 0 {
			delete(q.lines, key)
		}
	}
	select {
	case l.running <- struct{}{}:
		return func() { <-l.running; leave() }, nil
	case <-ctx.Done():
		leave()
		return nil, ctx.Err()
	}
}
