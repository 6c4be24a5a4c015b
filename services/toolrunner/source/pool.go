package source

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"queqiao/pkg/netguard"
)

// A request that crosses a server's close cannot be told from one that ran. So a connection is
// used for only four fifths of the idle time that its origin is known to allow.
const (
	// assumedLimit is when Node and uvicorn close an idle connection.
	assumedLimit = 5 * time.Second
	// maxLimit lets a connection last from one health probe to the next.
	maxLimit = 25 * time.Second
	// minLimit keeps connections in use under load, whatever was seen.
	minLimit = time.Second
	// limitLife is how long a limit can only fall. The servers behind one origin may differ.
	limitLife = 10 * time.Minute

	// conversation is how long Xiaozhi listens for more before it ends one.
	conversation = 2 * time.Minute
	// spareLead is the time for a distant handshake, and spareGap the least time between two spares.
	spareLead, spareGap = time.Second, 3 * time.Second
	// slowAnswer is longer than any handshake or close takes on a working path.
	slowAnswer = 2 * time.Second

	// An origin keeps more than maxIdle connections only while its transport has fewer than maxOpen.
	// Calls come in bursts when a process is behind, and to dial again for each burst would keep it behind.
	maxIdle, maxOpen = 256, 10_000
	// tendGap lets many connections that expire together be retired together.
	tendGap = 10 * time.Millisecond
	// poolLife keeps what was learnt from one conversation to the next.
	poolLife = time.Hour
)

// idleKeepAlive stops a NAT from forgetting a flow, and finds a lost one within keepAliveDelay.
// It would be too harsh for a connection that carries a call.
var idleKeepAlive = net.KeepAliveConfig{Enable: true, Idle: 3 * time.Second, Interval: time.Second, Count: 1}

const keepAliveDelay = 4 * time.Second

// A phase is what a connection waits for. Servers have a limit for each.
type phase int

const (
	afterResponse phase = iota
	beforeRequest
)

// An idleLimit is how long an origin was seen to keep an idle connection.
type idleLimit struct {
	seen  time.Duration // zero if nothing was
	until time.Time
}

// An idleWait is how long a connection had been idle when it was given a request.
type idleWait struct {
	phase  phase
	length time.Duration
}

// A conn is one HTTP/1.1 connection.
type conn struct {
	*http.ClientConn
	socket net.Conn
	pool   *pool

	// Guarded by pool.mu.
	phase      phase
	idleSince  time.Time
	keptAlive  bool // idleKeepAlive is on
	halfClosed bool
}

// A pool holds one origin's idle connections, and learns how long they last.
//
// To learn, it watches a connection that has become too old to use, until the server closes it or
// maxLimit has passed. Then it closes its own half: the server's close in reply shows that the path
// still worked. No request is at risk. During a conversation it also keeps a connection ready, by
// opening a spare before the last becomes too old.
type pool struct {
	transport *Transport
	key       origin
	target    *url.URL
	dialer    *http.Transport
	mayWarm   bool // it may watch connections and open spares
	life      context.Context
	end       context.CancelFunc

	mu        sync.Mutex // never held across I/O
	idle      []*conn    // the longest idle first
	watched   [2]*conn   // by phase
	limits    [2]idleLimit
	announced time.Duration // by Keep-Alive, or zero
	closes    bool          // the last response ended its connection
	lastUse   time.Time
	warmUntil time.Time // the end of the conversation
	spareFrom time.Time
	opening   bool      // a spare
	coldUntil time.Time // see makeWay
	timer     *time.Timer
	due       time.Time
}

func newPool(t *Transport, key origin) *pool {
	p := &pool{transport: t, key: key, target: &url.URL{Scheme: key.scheme, Host: key.host}, dialer: netguard.WithAuthority(t.dialer, key.authority)}
	p.life, p.end = context.WithCancel(context.Background())
	p.due, p.timer = time.Now().Add(assumedLimit), time.AfterFunc(assumedLimit, p.tend)
	return p
}

func (p *pool) closeLocked() {
	p.end()
	p.timer.Stop()
	p.dropLocked(func(*conn) bool { return true })
	delete(p.transport.pools, p.key)
}

// dropLocked closes the watched connections, and the idle ones that are unwanted.
func (p *pool) dropLocked(unwanted func(*conn) bool) (dropped bool) {
	drop := func(c *conn) bool {
		if c == nil || !unwanted(c) && p.watched[c.phase] != c {
			return false
		}
		go c.Close()
		dropped = true
		return true
	}
	p.idle = slices.DeleteFunc(p.idle, drop)
	for phase, c := range p.watched {
		drop(c)
		p.watched[phase] = nil
	}
	return dropped
}

// leftLocked returns how much longer c may be given a request.
func (p *pool) leftLocked(c *conn, now time.Time) time.Duration {
	known := p.limits[c.phase]
	limit := cmp.Or(known.seen, assumedLimit)
	if !p.warmsLocked(now) && now.After(known.until) { // nothing would correct it
		limit = assumedLimit
	}
	if p.announced > 0 && c.phase == afterResponse { // it cannot raise the limit: it says nothing of proxies on the way
		limit = min(limit, p.announced)
	}
	// Only the wall clock runs while the machine sleeps.
	return limit*4/5 - max(now.Sub(c.idleSince), now.Round(0).Sub(c.idleSince))
}

func (p *pool) warmsLocked(now time.Time) bool { return p.mayWarm && now.After(p.coldUntil) }

// takeLocked returns nil if no connection is safe to use.
func (p *pool) takeLocked(isCall bool) *conn {
	now := time.Now()
	p.lastUse = now
	if isCall { // which will most likely leave its own connection
		p.expectCallsLocked(now, now.Add(spareLead))
	}
	for i, c := range slices.Backward(p.idle) {
		if p.leftLocked(c, now) > 0 && c.Err() == nil {
			p.idle = slices.Delete(p.idle, i, i+1)
			c.keepAlive(false)
			return c
		}
	}
	return nil
}

// expectCallsLocked keeps a connection ready for the length of a conversation.
func (p *pool) expectCallsLocked(now, from time.Time) {
	if !p.mayWarm {
		return
	}
	p.lastUse, p.warmUntil = now, now.Add(conversation)
	if from.After(p.spareFrom) {
		p.spareFrom = from
	}
	p.tendByLocked(p.spareFrom)
}

func (p *pool) put(c *conn, phase phase) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) >= maxIdle && p.transport.open.Load() > p.transport.maxOpen || p.life.Err() != nil || c.Err() != nil {
		go c.Close()
		return
	}
	now := time.Now()
	c.phase, c.idleSince = phase, now
	p.idle = append(p.idle, c)
	p.tendByLocked(now.Add(min(p.leftLocked(c, now), idleKeepAlive.Idle)))
}

func (p *pool) noteResponse(resp *http.Response) {
	var announced time.Duration
	for part := range strings.SplitSeq(resp.Header.Get("Keep-Alive"), ",") {
		if name, value, _ := strings.Cut(part, "="); strings.EqualFold(strings.TrimSpace(name), "timeout") {
			if seconds, err := strconv.ParseUint(strings.Trim(value, ` "`), 10, 16); err == nil {
				announced = max(time.Duration(seconds)*time.Second, minLimit)
			}
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.announced, p.closes = announced, resp.Close
}

// noteEnd learns from a connection that ended while it was idle or watched.
func (p *pool) noteEnd(c *conn, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.idle, c); i >= 0 {
		p.idle = slices.Delete(p.idle, i, i+1)
	} else if p.watched[c.phase] == c {
		p.watched[c.phase] = nil
	} else {
		return
	}
	now := time.Now()
	lasted := now.Sub(c.idleSince)
	switch _, lost := errors.AsType[syscall.Errno](err); {
	case !lost:
	case c.halfClosed: // a reset, from whatever had forgotten the flow
		lasted = assumedLimit
	case c.keptAlive:
		lasted -= keepAliveDelay
	}
	p.learnLocked(c.phase, lasted, now)
	p.tendByLocked(now)
}

// noteUnanswered takes it that the request crossed a close, or that its flow had been dropped.
func (p *pool) noteUnanswered(wait idleWait) {
	if wait.length < minLimit {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.learnLocked(wait.phase, min(wait.length, assumedLimit), time.Now())
}

func (p *pool) learnLocked(phase phase, lasted time.Duration, now time.Time) {
	lasted = min(max(lasted, minLimit), maxLimit)
	if known := p.limits[phase]; lasted < known.seen || now.After(known.until) {
		p.limits[phase] = idleLimit{lasted, now.Add(limitLife)}
	}
}

func (p *pool) tendByLocked(when time.Time) {
	if when.Before(p.due) && p.life.Err() == nil {
		p.due = when
		p.timer.Reset(max(time.Until(when), tendGap))
	}
}

// tend does whatever is due, and sets the timer for the next thing.
func (p *pool) tend() {
	p.transport.mu.Lock()
	defer p.transport.mu.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.life.Err() != nil {
		return
	}
	now, life := time.Now(), poolLife
	if !p.key.configured { // a server can name any number of these
		life = assumedLimit
	}
	if now.Sub(p.lastUse) >= life && len(p.idle) == 0 {
		p.closeLocked()
		return
	}
	p.due = now.Add(life)
	p.timer.Reset(life)
	ready := p.tendIdleLocked(now)
	p.tendWatchedLocked(now)
	if !p.warmsLocked(now) || now.After(p.warmUntil) || p.opening || p.closes {
		return
	}
	if wait := max(ready-spareLead, p.spareFrom.Sub(now)); wait > 0 {
		p.tendByLocked(now.Add(wait))
		return
	}
	p.opening, p.spareFrom = true, now.Add(spareGap)
	go p.openSpare()
}

// tendIdleLocked retires the connections that are too old, and returns how long the best of the others has left.
func (p *pool) tendIdleLocked(now time.Time) (ready time.Duration) {
	p.idle = slices.DeleteFunc(p.idle, func(c *conn) bool {
		left := p.leftLocked(c, now)
		switch {
		case left > 0:
			ready = max(ready, left)
			p.tendByLocked(now.Add(left))
			if from := c.idleSince.Add(idleKeepAlive.Idle); now.Before(from) {
				p.tendByLocked(from)
			} else if p.mayWarm {
				c.keepAlive(true)
			}
			return false
		case p.warmsLocked(now) && p.watched[c.phase] == nil && now.After(p.limits[c.phase].until):
			p.watched[c.phase] = c
			c.keepAlive(true)
		default:
			go c.Close()
		}
		return true
	})
	return ready
}

func (p *pool) tendWatchedLocked(now time.Time) {
	for _, c := range p.watched {
		if c == nil {
			continue
		}
		switch end := c.idleSince.Add(maxLimit); {
		case now.Before(end):
			p.tendByLocked(end)
		case now.Before(end.Add(slowAnswer)):
			if half, ok := c.socket.(interface{ CloseWrite() error }); ok && !c.halfClosed {
				c.halfClosed = half.CloseWrite() == nil
			}
			p.tendByLocked(end.Add(slowAnswer))
		default: // something on the way drops idle flows, and says nothing
			p.watched[c.phase] = nil
			p.learnLocked(c.phase, assumedLimit, now)
			go c.Close()
		}
	}
}

func (c *conn) keepAlive(idle bool) {
	socket, ok := c.socket.(*net.TCPConn)
	if !ok || c.keptAlive == idle {
		return
	}
	config := net.KeepAliveConfig{Enable: true}
	if c.keptAlive = idle; idle {
		config = idleKeepAlive
	}
	_ = socket.SetKeepAliveConfig(config) // it fails on a closed socket, which is noticed anyway
}

func (p *pool) openSpare() {
	c, err := p.dial(p.life)
	if err == nil {
		p.put(c, beforeRequest)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.opening = false; err != nil { // the next call tries again, and says why it failed
		p.warmUntil = time.Time{}
	}
	p.tendByLocked(p.spareFrom)
}

func (p *pool) dial(ctx context.Context) (*conn, error) {
	defer time.AfterFunc(slowAnswer, p.makeWay).Stop()
	d := &dialing{target: p.target}
	opened, err := p.dialer.NewClientConn(context.WithValue(ctx, dialingKey{}, d), p.key.scheme, dialAddress(p.target))
	if err != nil {
		return nil, err
	}
	c := &conn{ClientConn: opened, socket: d.socket, pool: p}
	p.transport.open.Add(1)
	ended := sync.OnceFunc(func() {
		p.transport.open.Add(-1)
		p.noteEnd(c, c.Err())
	})
	opened.SetStateHook(func(*http.ClientConn) {
		if c.Err() != nil {
			ended()
		}
	})
	return c, nil
}

// makeWay ends spares and watched connections when a dial is slow, since the server may take only one at a time.
func (p *pool) makeWay() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dropLocked(func(c *conn) bool { return c.phase == beforeRequest }) {
		p.coldUntil = time.Now().Add(poolLife)
	}
}
