package simulator

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/xiaozhi"
)

// An Agent is one voice agent: an endpoint URL, and the sockets that a bridge opens to it.
type Agent struct {
	server  *Server
	profile v1.Profile
	number  int
	url     string

	accepting sync.Mutex // held while a socket is let in, so that they arrive in order

	mu        sync.Mutex
	changed   chan struct{} // closed and replaced when anything below changes
	open      []*Socket
	current   *Socket // where requests go
	evicted   *Socket // told to close by a relay, and not closed yet
	refusing  bool
	awaySince time.Time
	stats     Stats
}

// Stats count what a bridge did to an agent.
type Stats struct {
	// Sockets were accepted, and Refusals were turned away for their token.
	Sockets, Refusals int
	// Overlaps are sockets that opened while another was open, and had not been told to close.
	Overlaps int
	// Strays are replies that matched no waiting request: late, repeated, misdirected or asked for by Send.
	Strays int
	// LongestAway is the longest time from losing the socket in use to having another.
	LongestAway time.Duration
}

// Add takes in another agent's counts.
func (s *Stats) Add(other Stats) {
	s.Sockets += other.Sockets
	s.Refusals += other.Refusals
	s.Overlaps += other.Overlaps
	s.Strays += other.Strays
	s.LongestAway = max(s.LongestAway, other.LongestAway)
}

// URL returns the endpoint URL to give to a bridge.
func (a *Agent) URL() string { return a.url }

// NewURL mints another token for the same agent, as the cloud's console does at each view.
func (a *Agent) NewURL() string {
	token, escaped := mintToken(a.profile, a.number)
	a.server.mu.Lock()
	defer a.server.mu.Unlock()
	a.server.byToken[token] = a
	return a.server.baseURL + profiles[a.profile].path + "?token=" + escaped
}

// RefuseToken makes the agent treat its tokens as bad, or as good again. Open sockets stay.
func (a *Agent) RefuseToken(refuse bool) { a.update(func() { a.refusing = refuse }) }

// Stats returns the counts so far.
func (a *Agent) Stats() Stats {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.stats
}

// OpenSockets returns every open socket, oldest first, whether or not requests reach it.
func (a *Agent) OpenSockets() []*Socket {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.open)
}

// Socket waits for the socket that requests go to: the newest to have finished its handshake,
// or the one that a relay has registered.
func (a *Agent) Socket(ctx context.Context) (*Socket, error) { return a.SocketAfter(ctx, nil) }

// SocketAfter is like Socket, but waits for one other than old.
func (a *Agent) SocketAfter(ctx context.Context, old *Socket) (*Socket, error) {
	for {
		a.mu.Lock()
		current, changed := a.current, a.changed
		a.mu.Unlock()
		if current != nil && current != old {
			return current, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, fmt.Errorf("wait for a socket (so far %+v): %w", a.Stats(), ctx.Err())
		}
	}
}

func (a *Agent) update(change func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	had := a.current != nil
	change()
	if has := a.current != nil; had && !has {
		a.awaySince = time.Now()
	} else if has && !had && !a.awaySince.IsZero() {
		a.stats.LongestAway = max(a.stats.LongestAway, time.Since(a.awaySince))
	}
	close(a.changed)
	a.changed = make(chan struct{})
}

func (a *Agent) admit() (admitted bool) {
	a.update(func() {
		if admitted = !a.refusing; !admitted {
			a.stats.Refusals++
		}
	})
	return admitted
}

func (a *Agent) attach(conn *websocket.Conn) {
	socket := newSocket(a, conn)
	var evicted *Socket
	a.update(func() {
		a.stats.Sockets++
		if slices.ContainsFunc(a.open, func(open *Socket) bool { return !open.dismissed }) {
			a.stats.Overlaps++
		}
		a.open = append(a.open, socket)
		// A relay registers the newcomer, but the evicted socket's clean-up comes after and undoes that.
		// It does the same to every socket that arrives while it waits for the evicted one to close.
		if a.profile == Relay && a.evicted == nil {
			if evicted, a.current = a.current, socket; evicted != nil {
				a.evicted, a.current = evicted, nil
			}
		}
	})
	go socket.read()
	if evicted != nil {
		go evicted.Close(websocket.CloseNormalClosure, xiaozhi.EvictionReason)
	}
	if a.profile != Relay {
		go socket.handshake()
	}
}

func (a *Agent) detach(socket *Socket) {
	a.update(func() {
		a.open = slices.DeleteFunc(a.open, func(open *Socket) bool { return open == socket })
		if a.evicted == socket {
			a.evicted = nil
		}
		if a.profile == Relay {
			a.current = nil // the relay's bug: it unregisters the agent, whichever socket ended
		} else {
			a.chooseNewest()
		}
	})
}

func (a *Agent) chooseNewest() {
	a.current = nil
	for _, socket := range a.open {
		if socket.handshaken {
			a.current = socket
		}
	}
}
