package bus

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
)

// placeLife is how long a runner goes by what its pool decided about a session that it does not have open.
const placeLife = time.Minute

// A Session names state that lives in one runner: a server's, or the part of it that is one endpoint's.
// The zero value is for work that any runner can do.
type Session struct {
	ServerID   string `json:"server,omitempty"`
	EndpointID string `json:"endpoint,omitempty"`
}

// Sessions is what the bus must know to bring work to the runner that has its session.
// A runner that is alone in its pool is asked none of it.
type Sessions interface {
	// SessionOf returns the session for an endpoint's call, or for a discovery or test call if endpointID is empty.
	// It must not block. If the server is not known, Learn is called, and then SessionOf once more.
	SessionOf(serverID, endpointID string) (s Session, known bool)
	Learn(ctx context.Context, serverID string)
	// Standing reports whether this runner has the session, and its handicap: zero if it has all that the session
	// needs. A session goes to the lowest handicap, and among equals to a runner that has it.
	Standing(Session) (open bool, handicap int)
	// Yield ends this runner's session, if it has one, because another's is used. It must not block.
	Yield(Session)
}

// A bid is one runner's case for a session.
type bid struct {
	Handicap int  `json:"handicap,omitzero"`
	Holds    bool `json:"holds,omitzero"`
	// Asks is set while the runner has work for the session, and is itself asking the others.
	Asks bool `json:"asks,omitzero"`
}

// beats orders bids alike in every runner, so two that ask at once come to the same answer.
func (b bid) beats(runner string, other bid, otherRunner string) bool {
	switch {
	case b.Handicap != other.Handicap:
		return b.Handicap < other.Handicap
	case b.Holds != other.Holds:
		return b.Holds
	case b.Asks != other.Asks && !b.Holds: // or else two copies could each yield to the other
		return b.Asks
	}
	return runner < otherRunner
}

// A peerSignal is a heartbeat or, with a Session, a bid. A bid to all is a question, which each answers with its own.
type peerSignal struct {
	From     string  `json:"from"`
	Draining bool    `json:"draining,omitzero"`
	Session  Session `json:"session,omitzero"`
	Bid      bid     `json:"bid,omitzero"`
	// Round numbers a question, and comes back with the answers.
	Round uint64 `json:"round,omitzero"`
}

// A round is one runner's open question about a session.
type round struct {
	number  uint64
	begun   time.Time
	bids    map[string]bid // by runner, this one included
	waiting []func(runner string)
}

// A place is where a round found a session to be.
type place struct {
	runner string
	found  time.Time
}

// A placer agrees with the pool's other runners on who has each session. It stores nothing outside them:
// it asks all that are alive, and remembers the answer.
type placer struct {
	bus      *Bus
	id, pool string
	sessions Sessions
	hasPeers atomic.Bool
	heard    chan struct{} // closed at the first word from another runner

	mu        sync.Mutex // guards the fields below; never held across I/O
	peers     presence   // those that take calls. Its clock advances with this runner's own heartbeats
	places    map[Session]place
	recheck   time.Time // places found before this must be asked for again
	rounds    map[Session]*round
	lastRound uint64
	draining  bool
}

func newPlacer(b *Bus, id string, w Worker) *placer {
	return &placer{
		bus: b, id: id, pool: w.Pool, sessions: w.Sessions, heard: make(chan struct{}),
		peers: newPresence(), places: map[Session]place{}, rounds: map[Session]*round{},
	}
}

// join returns once the pool's other runners are known: at once, if NATS says that there are none.
func (p *placer) join(ctx context.Context) (leave func(), err error) {
	if p.sessions == nil {
		return func() {}, nil
	}
	nobody, err := p.bus.ask(allPeersSubject(p.pool), nil) // before this runner listens there itself
	if err != nil {
		return nil, fmt.Errorf("look for other runners: %w", err)
	}
	defer unsubscribe(nobody)
	hear := sync.OnceFunc(func() { close(p.heard) })
	toAll, err := p.bus.conn.Subscribe(allPeersSubject(p.pool), func(msg *nats.Msg) {
		var s peerSignal
		if json.Unmarshal(msg.Data, &s) != nil || !validSender(s.From) {
			return
		}
		if p.receive(s); s.From != p.id {
			hear()
		}
	})
	if err != nil {
		return nil, fmt.Errorf("subscribe to other runners: %w", err)
	}
	answers, err := p.bus.conn.Subscribe(peerSubject(p.id, kindBid), p.receiveAnswer)
	if err != nil {
		unsubscribe(toAll)
		return nil, fmt.Errorf("subscribe to bids: %w", err)
	}
	p.beat(false)

	wait, cancel := context.WithTimeout(ctx, 2*tickInterval)
	defer cancel()
	if _, err := nobody.NextMsgWithContext(wait); !errors.Is(err, nats.ErrNoResponders) {
		select {
		case <-p.heard:
		case <-ctx.Done():
		case <-time.After(silentTicks * tickInterval):
		}
	}
	return func() { unsubscribe(toAll); unsubscribe(answers) }, nil
}

func (p *placer) send(subject string, s peerSignal) {
	s.From = p.id
	if data, err := json.Marshal(&s); err == nil {
		p.bus.send(&nats.Msg{Subject: subject, Data: data})
	}
}

// beat tells the others that this runner lives. Once it drains, its sessions are theirs to open.
func (p *placer) beat(draining bool) {
	if p.sessions == nil {
		return
	}
	p.mu.Lock()
	p.draining = p.draining || draining
	draining = p.draining
	p.mu.Unlock()
	p.send(allPeersSubject(p.pool), peerSignal{Draining: draining})
}

// find calls then with the runner for a session, at once if that is known. It never does if the pool
// cannot agree in the time that a call has to start. With afresh, it does not believe that another has it.
func (p *placer) find(s Session, afresh bool, then func(runner string)) {
	if s == (Session{}) {
		then(p.id)
		return
	}
	p.mu.Lock()
	at, known := p.places[s]
	_, alive := p.peers.runners[at.runner]
	known = known && !at.found.Before(p.recheck)
	p.mu.Unlock()
	if known && (at.runner == p.id || alive && !afresh) {
		then(at.runner)
		return
	}

	open, handicap := p.sessions.Standing(s)
	p.mu.Lock()
	r, asked := p.rounds[s]
	if !asked && !p.draining {
		p.lastRound++
		own := bid{Handicap: handicap, Holds: open || p.places[s].runner == p.id, Asks: true}
		r = &round{number: p.lastRound, begun: time.Now(), bids: map[string]bid{p.id: own}}
		p.rounds[s] = r
	}
	if r == nil {
		p.mu.Unlock()
		return
	}
	r.waiting = append(r.waiting, then)
	question := peerSignal{Session: s, Bid: r.bids[p.id], Round: r.number}
	p.mu.Unlock()
	if !asked {
		p.send(allPeersSubject(p.pool), question)
		p.settle(s)
	}
}

func (p *placer) receive(s peerSignal) {
	if s.From == p.id {
		if s.Round == 0 {
			p.tick()
		}
		return
	}
	p.mu.Lock()
	if s.Draining {
		delete(p.peers.runners, s.From)
	} else {
		if _, known := p.peers.runners[s.From]; !known {
			p.recheck = time.Now() // it may have been cut off, and have sessions that were opened again here
		}
		p.peers.sawRunner(s.From)
	}
	p.hasPeers.Store(len(p.peers.runners) > 0)
	p.mu.Unlock()
	if s.Round != 0 {
		p.answer(s)
	}
}

func (p *placer) answer(question peerSignal) {
	s := question.Session
	open, handicap := p.sessions.Standing(s)
	p.mu.Lock()
	own := bid{Handicap: handicap, Holds: open || p.places[s].runner == p.id}
	if r := p.rounds[s]; r != nil { // both ask: each must judge the same two bids
		own, r.bids[question.From] = r.bids[p.id], question.Bid
	}
	lost := own.Holds && question.Bid.beats(question.From, own, p.id)
	if lost {
		delete(p.places, s)
	}
	draining := p.draining
	p.mu.Unlock()
	if lost {
		p.sessions.Yield(s)
	}
	if !draining {
		p.send(peerSubject(question.From, kindBid), peerSignal{Session: s, Bid: own, Round: question.Round})
	}
}

func (p *placer) receiveAnswer(msg *nats.Msg) {
	var s peerSignal
	if json.Unmarshal(msg.Data, &s) != nil {
		return
	}
	p.mu.Lock()
	// An answer may be older than the question that its sender has asked since.
	if r := p.rounds[s.Session]; r != nil && r.number == s.Round && (s.Bid.Holds || !r.bids[s.From].Asks) {
		r.bids[s.From] = s.Bid
	}
	p.mu.Unlock()
	p.settle(s.Session)
}

// settle ends a session's round if every live runner has bid.
func (p *placer) settle(s Session) {
	p.mu.Lock()
	r, best := p.rounds[s], p.id
	if r == nil {
		p.mu.Unlock()
		return
	}
	for peer := range p.peers.runners {
		theirs, answered := r.bids[peer]
		if !answered {
			p.mu.Unlock()
			return
		}
		if theirs.beats(peer, r.bids[best], best) {
			best = peer
		}
	}
	delete(p.rounds, s)
	delete(p.places, s)
	if r.bids[best].Handicap == 0 { // or else a better one may turn up at any time
		p.places[s] = place{best, time.Now()}
	}
	p.mu.Unlock()
	if best != p.id && r.bids[p.id].Holds {
		p.sessions.Yield(s)
	}
	for _, then := range r.waiting {
		then(best)
	}
}

// tick forgets silent runners, and repeats the questions that are still open.
func (p *placer) tick() {
	var questions []peerSignal
	var old []Session
	p.mu.Lock()
	p.peers.tick()
	p.hasPeers.Store(len(p.peers.runners) > 0)
	maps.DeleteFunc(p.rounds, func(_ Session, r *round) bool { return p.draining || time.Since(r.begun) > startTimeout })
	for s, r := range p.rounds {
		questions = append(questions, peerSignal{Session: s, Bid: r.bids[p.id], Round: r.number})
	}
	if p.peers.now%int(placeLife/tickInterval) == 0 {
		for s, at := range p.places {
			if time.Since(at.found) > placeLife {
				old = append(old, s)
			}
		}
	}
	p.mu.Unlock()
	for _, question := range questions {
		p.send(allPeersSubject(p.pool), question)
		p.settle(question.Session)
	}
	for _, s := range old {
		if open, _ := p.sessions.Standing(s); !open {
			p.mu.Lock()
			if time.Since(p.places[s].found) > placeLife {
				delete(p.places, s)
			}
			p.mu.Unlock()
		}
	}
}
