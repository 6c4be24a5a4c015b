package api

import (
	"container/list"
	"net"
	"net/http"
	"sync"
)

// maxConnections keeps strangers from using up a process's memory, and the descriptors that the other
// roles of serve need. It is about as many as one process has calls in flight in 1 GiB.
const maxConnections = 10_000

// connections bounds those of an http.Server. Past the limit, the one that has waited longest for a
// request is closed, so peers that say nothing cannot lock others out. A dial-in socket, which
// has shown its token, does not count.
type connections struct {
	limit int

	mu      sync.Mutex
	open    map[net.Conn]*list.Element // its place in waiting, or nil while it has a request
	waiting list.List
}

func newConnections(limit int) *connections {
	return &connections{limit: limit, open: map[net.Conn]*list.Element{}}
}

// changed is the server's ConnState hook.
func (c *connections) changed(conn net.Conn, state http.ConnState) {
	if surplus := c.track(conn, state); surplus != nil {
		_ = surplus.Close() // its peer may have closed it first
	}
}

// track returns the connection to close, if there is one too many. That is conn itself when all others are busy.
func (c *connections) track(conn net.Conn, state http.ConnState) (surplus net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	place, known := c.open[conn]
	if !known && state != http.StateNew {
		return nil // it was the surplus
	}
	if place != nil {
		c.waiting.Remove(place)
	}
	switch state {
	case http.StateNew, http.StateIdle:
		c.open[conn] = c.waiting.PushBack(conn)
	case http.StateActive:
		c.open[conn] = nil
	case http.StateHijacked, http.StateClosed:
		delete(c.open, conn)
	}
	if len(c.open) > c.limit {
		surplus = c.waiting.Remove(c.waiting.Front()).(net.Conn)
		delete(c.open, surplus)
	}
	return surplus
}
