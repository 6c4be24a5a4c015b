package meter

import (
	"container/list"
	"net"
	"sync"
	"sync/atomic"

	"queqiao/pkg/limit"
	"queqiao/pkg/upload"
)

// maxConnections is for users' own gRPC clients, each of which needs one. Queqiao's roles do not count.
const maxConnections = 2000

// Listener returns one whose connections are metered.
func (m *Meter) Listener(inner net.Listener) net.Listener {
	return listener{inner, m, &limit.Connections{Max: maxConnections}}
}

type listener struct {
	net.Listener
	meter *Meter
	open  *limit.Connections
}

func (l listener) Accept() (net.Conn, error) {
	inner, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: inner, from: l, size: upload.Size{Counter: &l.meter.bytes}}
	l.open.Add(c)
	return c, nil
}

// A conn is charged for the messages that handlers hold, and for bytes that may belong to messages
// which are still arriving. Framing and cancelled messages count only until the requests
// that were arriving beside them are in.
type conn struct {
	net.Conn
	from   listener
	exempt atomic.Bool

	mu       sync.Mutex // guards the fields below; held while the sender is looked up
	size     upload.Size
	received int       // in all
	arriving list.List // the value of received when each arriving request began, oldest first
	partial  int       // what size holds for those requests
	running  int       // handlers
}

// A remoteAddr leads from a request's context back to its connection.
type remoteAddr struct {
	net.Addr
	conn *conn
}

func (c *conn) RemoteAddr() net.Addr { return remoteAddr{c.Conn.RemoteAddr(), c} }

func (c *conn) Close() error {
	c.from.open.Remove(c)
	return c.Conn.Close()
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.exempt.Load() {
		return n, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.received += n
	if c.arriving.Len() > 0 {
		if refusal := c.size.Add(n); refusal != nil {
			c.from.meter.Log.Info("closed a gRPC connection that sent too much", "peer", c.RemoteAddr(), "why", refusal)
			return 0, refusal
		}
		c.partial += n
	}
	return n, err
}

// arrived ends a request's arrival, and releases the bytes that are known to be its own. It may be called again.
func (c *conn) arrived(request *list.Element, bytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.arriving.Remove(request)
	left := 0
	if oldest := c.arriving.Front(); oldest != nil {
		left = min(max(c.partial-bytes, 0), c.received-oldest.Value.(int))
	}
	c.size.Release(c.partial - left)
	c.partial = left
}

// run charges for so many bytes while handle runs.
func (c *conn) run(bytes int, handle func() error) error {
	if err := c.change(1, bytes); err != nil {
		return err
	}
	defer func() { _ = c.change(-1, -bytes) }() // only an increase can fail
	return handle()
}

func (c *conn) change(handlers, bytes int) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.size.Add(bytes); err != nil {
		return err
	}
	c.running += handlers
	c.from.open.SetBusy(c, c.running > 0)
	return nil
}
