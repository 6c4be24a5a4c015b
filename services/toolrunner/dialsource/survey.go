package dialsource

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"queqiao/pkg/bus"
	"queqiao/pkg/dialrelay"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/limit"
	"queqiao/pkg/mcpconn"
	"queqiao/pkg/netguard"
	"queqiao/services/toolrunner/mcpsource"
	"queqiao/services/toolrunner/source"
)

const (
	// stragglerWait is how long the other sockets have to list once one has, so that
	// a connection that died without a word does not hold up the one that replaced it.
	stragglerWait = 3 * time.Second
	// returnWait is how long a closed socket's tools stay listed beside the others'.
	// Peers redial within it, and agents then see no change.
	returnWait = 10 * time.Second
)

// A survey is what a server's sockets offered at one time. It is never changed.
type survey struct {
	changes int64 // the source's count when it began
	peers   []*peer
	tools   []*v1.Tool
	routes  map[string]route // by the name in tools
	err     error            // set when no socket listed its tools
}

type route struct {
	peer *peer
	name string // the peer's own name for the tool
}

// A peer is one socket in one survey.
type peer struct {
	dialrelay.Peer
	*mcpsource.Source
	tools    []*v1.Tool
	err      error
	closedAt time.Time // zero while it is open
}

// resurvey asks the sockets again, unless another call has replaced outdated meanwhile. Nil always asks.
func (s *Source) resurvey(ctx context.Context, outdated *survey) (*survey, error) {
	select {
	case s.surveying <- struct{}{}:
		defer func() { <-s.surveying }()
	case <-ctx.Done():
		return nil, offline.New()
	}
	last := s.current.Load()
	if outdated != nil && last != outdated {
		return last, nil
	}
	next := &survey{changes: s.changes.Load()}
	answered, err := dialrelay.Peers(ctx, s.bus.Conn(), s.serverID)
	if err != nil {
		return nil, bus.NotStarted.New()
	}
	// Those that we knew are asked too, in case their replica was slow to answer.
	for _, known := range last.peers {
		next.peers = append(next.peers, &peer{Peer: known.Peer, Source: known.Source, tools: known.tools, closedAt: known.closedAt})
	}
	for _, found := range answered {
		if !slices.ContainsFunc(last.peers, func(p *peer) bool { return p.Socket == found.Socket }) {
			relayed := relayed{dialrelay.Connect(s.bus, s.tenantID, s.serverID, found)}
			next.peers = append(next.peers, &peer{Peer: found, Source: mcpsource.Over(relayed, found.Greeting, s.masker)})
		}
	}
	s.listAll(ctx, next.peers)
	if ctx.Err() != nil {
		return nil, offline.New()
	}
	if next.merge(); tooMany(next.peers) {
		return nil, mcpsource.TooManyTools()
	}
	s.current.Store(next)
	return next, nil
}

// listAll leaves a peer that fails with the tools that it had.
func (s *Source) listAll(ctx context.Context, peers []*peer) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	hurry := sync.OnceFunc(func() { time.AfterFunc(stragglerWait, cancel) })
	// Together the sockets may list as much as one server.
	caller := source.Caller{Memory: new(limit.Counter).Hold("", limit.Cap{PerKey: mcpconn.MaxListBytes})}
	var lists sync.WaitGroup
	for _, p := range peers {
		lists.Go(func() {
			tools, err := p.ListTools(ctx, caller)
			switch p.err = err; {
			case err == nil:
				p.tools, p.closedAt = markTools(tools, s.serverID), time.Time{}
				hurry()
			case offline.Is(err) && p.closedAt.IsZero():
				p.closedAt = time.Now()
				time.AfterFunc(returnWait, s.stale)
			}
		})
	}
	lists.Wait()
}

// tooMany also counts the tools that failing sockets keep from earlier surveys.
func tooMany(peers []*peer) bool {
	tools, size := 0, 0
	for _, p := range peers {
		if mcpsource.ListTooLong.Is(p.err) {
			return true
		}
		tools += len(p.tools)
		for _, tool := range p.tools {
			size += proto.Size(tool)
		}
	}
	return tools > mcpsource.MaxTools || size > mcpconn.MaxListBytes
}

// merge gives each tool name one socket. Of sockets whose servers go by the same name, as after
// a redial, the newest that works wins. Different servers with a tool of the same name both offer it.
func (v *survey) merge() {
	v.peers = slices.DeleteFunc(slices.Clone(v.peers), v.forgotten)
	failing := func(p *peer) int {
		if p.err != nil {
			return 1
		}
		return 0
	}
	slices.SortFunc(v.peers, func(a, b *peer) int {
		return cmp.Or(cmp.Compare(a.Greeting.Name, b.Greeting.Name), failing(a)-failing(b), b.Since.Compare(a.Since))
	})

	v.routes, v.err = map[string]route{}, offline.New()
	for _, p := range v.peers {
		if p.err == nil || v.err != nil && p.closedAt.IsZero() {
			v.err = p.err
		}
		for _, tool := range p.tools {
			own := tool.GetName()
			if first, taken := v.routes[own]; taken && first.peer.Greeting.Name != p.Greeting.Name {
				tool = proto.CloneOf(tool)
				tool.Name = own + "_" + strings.Join(strings.Fields(strings.ReplaceAll(p.Greeting.Name, "\x00", "")), "_")
			}
			if _, taken := v.routes[tool.GetName()]; !taken {
				v.routes[tool.GetName()] = route{p, own}
				v.tools = append(v.tools, tool)
			}
		}
	}
	// The order of sockets changes with each redial, and the list must not.
	slices.SortFunc(v.tools, func(a, b *v1.Tool) int { return cmp.Compare(a.GetName(), b.GetName()) })
}

// forgotten reports whether a closed socket has been replaced, or waited for long enough.
func (v *survey) forgotten(p *peer) bool {
	return !p.closedAt.IsZero() && (time.Since(p.closedAt) >= returnWait || slices.ContainsFunc(v.peers, func(other *peer) bool {
		return other.err == nil && other.Greeting.Name == p.Greeting.Name && other.Since.After(p.Since)
	}))
}

// relayed gives causes for a relay's errors.
type relayed struct{ conn *dialrelay.Conn }

func (r relayed) Request(ctx context.Context, req mcpconn.Request) ([]byte, error) {
	result, err := r.conn.Request(ctx, req)
	sent := errors.Is(err, mcpconn.ErrUnanswered)
	switch {
	case strings.HasSuffix(req.Method, "/list") && !req.Caller.Memory.Add(len(result)):
		return nil, mcpsource.TooManyTools()
	case errors.Is(err, dialrelay.ErrClosed) && sent:
		err = source.Unsure(netguard.ConnectionLost.New())
	case errors.Is(err, dialrelay.ErrClosed):
		err = offline.New()
	case errors.Is(err, dialrelay.ErrTooLarge) && sent:
		err = source.Unsure(source.TooLarge.New(mcpconn.MaxMessageBytes >> 10))
	case errors.Is(err, dialrelay.ErrTooLarge):
		err = bus.ParamsTooLarge.New()
	case errors.Is(err, dialrelay.ErrNoRoom):
		err = source.Unsure(bus.TooManyResults.New())
	case errors.Is(err, dialrelay.ErrNoBus):
		err = bus.NotStarted.New()
	}
	return result, err
}
