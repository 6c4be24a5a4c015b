package mcpsource

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"queqiao/pkg/mcpconn"
)

// A Dialer opens sessions to one server, one at a time.
type Dialer interface {
	// Dial returns a session whose handshake is done. It declares no capabilities.
	Dial(ctx context.Context, events Events) (*Session, error)
}

// Events is how a session tells its source what happens besides answers. None blocks.
type Events struct {
	// Notified gets the server's notifications.
	Notified func(mcpconn.Message)
	// Lost says that the session can carry no more requests.
	Lost func()
	// soleClient is nil unless the session is one client's own. It returns nil unless exactly one call is running.
	soleClient func() *client
}

// A Session is an open connection to a server.
type Session struct {
	mcpconn.Requester
	mcpconn.Greeting
	// Close releases the connection. It is called once.
	Close func()
	// child is nil unless the server is a child process.
	child *watched
	// another opens a session beside this one, for one client. It is nil where that has no use or could do harm.
	another func(context.Context, mcpconn.Capabilities, Events) (*Session, error)
}

// gone marks the failure of a request that the server did not act on because its session is over.
type gone struct{ error }

func (g gone) Unwrap() error { return g.error }

func isGone(err error) bool {
	_, marked := errors.AsType[gone](err)
	return marked
}

// A slot holds one session, and opens another when that one is lost.
type slot struct {
	life    context.Context // its sessions end with it
	dial    func(ctx context.Context, lost func()) (*Session, error)
	lost    func()
	closing *sync.WaitGroup // a goroutine for each opening, which closes its session in the end

	mu      sync.Mutex // held to replace current
	current atomic.Pointer[opening]
}

// An opening is a session, or the attempt to open one that all callers share.
type opening struct {
	ready   chan struct{} // closed once session or err is set
	session *Session
	err     error
	over    context.Context // ends when the session is to be closed
	retire  context.CancelFunc
	inUse   sync.RWMutex // shared by requests, and taken for good before the session is closed
	quiet   atomic.Bool  // its end is not reported as a loss
}

func (o *opening) ended() bool {
	select {
	case <-o.ready:
		return o.over.Err() != nil
	default:
		return false
	}
}

// retireIfUnused replaces a session that has stopped answering, unless it may be busy with a slow tool.
func (o *opening) retireIfUnused() {
	if o.inUse.TryLock() {
		o.retire()
		o.inUse.Unlock()
	}
}

// open returns the current session, once its handshake has ended.
func (s *slot) open(ctx context.Context) (*opening, error) {
	o := s.current.Load()
	if o == nil || o.ended() {
		o = s.replace(o)
	}
	select {
	case <-o.ready:
		return o, o.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *slot) replace(old *opening) *opening {
	s.mu.Lock()
	defer s.mu.Unlock()
	if o := s.current.Load(); o != old {
		return o
	}
	o := &opening{ready: make(chan struct{})}
	o.over, o.retire = context.WithCancel(s.life)
	s.current.Store(o)
	s.closing.Go(func() { s.keep(o) })
	return o
}

// keep opens a session and closes it when it is over. No caller's deadline stops the opening,
// so a server that is slow to start is there for the next call.
func (s *slot) keep(o *opening) {
	if o.session, o.err = s.dial(s.life, o.retire); o.err != nil {
		o.retire()
		close(o.ready)
		return
	}
	close(o.ready)
	<-o.over.Done()
	if s.life.Err() == nil && !o.quiet.Load() {
		s.lost()
	}
	o.inUse.Lock() // one request may be told that the session is gone while others still get answers
	o.session.Close()
}
