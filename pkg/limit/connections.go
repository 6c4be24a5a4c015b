package limit

import (
	"container/list"
	"context"
	"io"
	"net"
	"net/http"
	"sync"
)

// fullDescriptors is the limit on open files below which every Connections.Max shrinks in proportion.
// The listeners of one process then leave most descriptors to endpoints and servers.
const fullDescriptors = 40_000

// FitToOpenFiles shrinks a number of connections in that proportion.
func FitToOpenFiles(connections int) int { return max(connections*descriptors()/fullDescriptors, 1) }

// Connections bounds those of one listener. A new one is always admitted, so that strangers cannot
// lock out a health probe. To make room, the one that has waited longest for its peer is closed.
type Connections struct {
	Max int

	mu            sync.Mutex
	places        map[net.Conn]*list.Element
	waiting, busy list.List // oldest first
}

// Add counts a new connection as waiting, and closes another if there are too many.
func (c *Connections) Add(conn net.Conn) {
	most := FitToOpenFiles(c.Max)
	var surplus net.Conn
	c.mu.Lock()
	if len(c.places) >= most {
		from := &c.waiting
		if from.Len() <= most/8 { // or else newcomers would close each other before they could ask anything
			from = &c.busy
		}
		surplus = from.Remove(from.Front()).(net.Conn)
		delete(c.places, surplus)
	}
	if c.places == nil {
		c.places = map[net.Conn]*list.Element{}
	}
	c.places[conn] = c.waiting.PushBack(conn)
	c.mu.Unlock()
	if surplus != nil {
		_ = surplus.Close() // its peer may have closed it first
	}
}

// SetBusy says whether conn has a request that has arrived whole and is being served.
func (c *Connections) SetBusy(conn net.Conn, busy bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case !c.remove(conn):
	case busy:
		c.places[conn] = c.busy.PushBack(conn)
	default:
		c.places[conn] = c.waiting.PushBack(conn)
	}
}

// Remove stops counting a connection that has closed, or whose peer has proved who it is.
func (c *Connections) Remove(conn net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(conn)
}

func (c *Connections) remove(conn net.Conn) bool {
	place := c.places[conn]
	if place != nil {
		c.waiting.Remove(place) // each list ignores an element of the other
		c.busy.Remove(place)
		delete(c.places, conn)
	}
	return place != nil
}

type connKey struct{}

// HTTPConnections bounds the connections of a server that has its Handler and has yet to start.
// A request waits for its peer until its body has been read. A WebSocket does not count.
func HTTPConnections(server *http.Server, most int) {
	c, next := &Connections{Max: most}, server.Handler
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		c.Add(conn)
		return context.WithValue(ctx, connKey{}, conn)
	}
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateHijacked || state == http.StateClosed {
			c.Remove(conn)
		}
	}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn := r.Context().Value(connKey{}).(net.Conn)
		c.SetBusy(conn, r.ContentLength == 0)
		defer c.SetBusy(conn, false)
		if r.ContentLength != 0 {
			r = new(*r) // the server needs its own body, to discard what is left of it
			r.Body = watchedBody{r.Body, func() { c.SetBusy(conn, true) }}
		}
		next.ServeHTTP(w, r)
	})
}

type watchedBody struct {
	io.ReadCloser
	ended func()
}

func (b watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err == io.EOF {
		b.ended()
	}
	return n, err
}
