package gateway

import (
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"queqiao/pkg/bus"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/invoke"
	"queqiao/pkg/toolset"
	"queqiao/services/gateway/lease"
	"queqiao/services/gateway/socket"
)

// A fleet is every endpoint that has a URL, whichever gateway serves it.
type fleet struct {
	log     *slog.Logger
	timing  timing
	dialer  *socket.Dialer
	invoker *invoke.Invoker
	leases  *lease.Keeper
	events  *bus.Outbox[*clusterv1.EndpointEvent]
	metrics *metrics

	bus           *bus.Bus
	conversations *rate.Limiter

	sets     toolset.Cache
	catalogs sync.Map // server id → *clusterv1.Catalog
	groups   sync.Map // group id → *toolset.Group

	sockets  atomic.Int32
	links    sync.WaitGroup // dials and sockets
	enqueued chan struct{}  // signals that toDial has grown

	// mu guards what follows, and the endpoints' own state. Calls never take it, and it is never held across I/O.
	mu        sync.Mutex
	endpoints map[string]*endpoint // all but the packed ones, which no index holds either
	packedIn  map[string]*shard
	byServer  index[*endpoint] // by their own bindings
	byGroup   index[*endpoint]
	binders   index[string]          // the ids of groups, by the servers that they bind
	byToken   map[string][]*endpoint // includes those removed whose sockets are still closing
	shards    [lease.Shards]shard
	closed    bool                   // nothing more is dialled
	toDial    []*endpoint            // endpoints that want a new socket
	toRefresh map[string][]*endpoint // by tenant, those whose tools have changed; has a key while refreshNext is due
	toReport  []*endpoint            // endpoints whose status has changed
	toRestate int                    // how many shards are yet to have every status sent again
}

type shard struct {
	served    bool
	busy      []string // token keys whose sockets the last owner still has open
	endpoints map[*endpoint]struct{}
	packed    map[string]packedEndpoint // by id; empty while it is served
	closing   map[*endpoint]struct{}    // no longer served, but their sockets are not closed yet
}

func newFleet(cfg Config, invoker *invoke.Invoker) *fleet {
	f := &fleet{
		log:       cfg.Log,
		timing:    defaultTiming,
		dialer:    socket.NewDialer(cfg.Guard),
		invoker:   invoker,
		events:    cfg.Bus.EndpointEventOutbox(),
		endpoints: map[string]*endpoint{},
		packedIn:  map[string]*shard{},
		byServer:  index[*endpoint]{},
		byGroup:   index[*endpoint]{},
		binders:   index[string]{},
		byToken:   map[string][]*endpoint{},
		toRefresh: map[string][]*endpoint{},
		enqueued:  make(chan struct{}, 1),
	}
	f.bus, f.conversations = cfg.Bus, rate.NewLimiter(conversationsPerSecond, conversationsPerSecond)
	for i := range f.shards {
		f.shards[i] = shard{endpoints: map[*endpoint]struct{}{}, packed: map[string]packedEndpoint{}, closing: map[*endpoint]struct{}{}}
	}
	f.leases = lease.New(lease.Config{Bus: cfg.Bus, Log: cfg.Log, Holder: f, Timing: lease.DefaultTiming, FreshNATS: cfg.FreshNATS})
	f.metrics = newMetrics(cfg.Metrics, f)
	return f
}

// Serve is part of lease.Holder.
func (f *fleet) Serve(i int, terms lease.Terms) {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := &f.shards[i]
	f.unpack(s)
	s.served, s.busy = true, terms.Busy
	for e := range s.endpoints {
		if !e.served {
			e.start()
		}
		if terms.Seized && !e.linked() {
			e.seized = time.Now()
			e.planRedials(earlyAndLateRedial)
		}
	}
}

// Dialled is part of lease.Holder.
func (f *fleet) Dialled(i int) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	waiting := 0
	for e := range f.shards[i].endpoints {
		if e.socket == nil && e.status.state == v1.EndpointState_ENDPOINT_STATE_CONNECTING {
			waiting++
		}
	}
	return waiting <= len(f.shards[i].endpoints)/4
}

// Release is part of lease.Holder.
func (f *fleet) Release(i int, reason lease.Reason) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := &f.shards[i]
	s.served = false
	for e := range s.endpoints {
		if e.served && reason == lease.Stopping {
			e.reportLast(v1.EndpointState_ENDPOINT_STATE_RETRYING, NoGateway.New().Cause)
		}
		e.stop()
		f.packIfIdle(e)
	}
	if reason == lease.Lost {
		s.closeNow()
	}
	return len(s.closing)
}

// Closing is part of lease.Holder.
func (f *fleet) Closing(i int) (tokenKeys []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for e := range f.shards[i].closing {
		tokenKeys = append(tokenKeys, e.tokenKey)
	}
	return tokenKeys
}

// closeAll ends the drain without waiting for calls.
func (f *fleet) closeAll() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	for _, e := range f.endpoints {
		e.stop()
	}
	for i := range f.shards {
		f.shards[i].closeNow()
	}
}

func (s *shard) closeNow() {
	for e := range s.closing {
		if e.socket != nil {
			e.heldSince.Store(nil)
			e.socket.Close()
		}
	}
}

// forget drops the last trace of a removed endpoint that has no socket.
func (f *fleet) forget(e *endpoint) {
	if others := slices.DeleteFunc(f.byToken[e.tokenKey], func(other *endpoint) bool { return other == e }); len(others) > 0 {
		f.byToken[e.tokenKey] = others
	} else {
		delete(f.byToken, e.tokenKey)
	}
}
