package gateway

import (
	"bytes"
	"context"
	"sync"
	"time"

	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	"queqiao/pkg/invoke"
	"queqiao/pkg/toolset"
)

const (
	// listReportInterval keeps a peer that polls the list from flooding the registry with events.
	listReportInterval = 5 * time.Second
	// queueTimesInGap makes redials yield before calls have become slow.
	queueTimesInGap = 4
	// maxRedialGap lets a household's agents see an edit soon, however busy the cluster is.
	maxRedialGap = time.Second
)

// A routeTools is a route with its tools. It is replaced when either changes. The tools are
// worked out at first use, so endpoints that other gateways serve cost none of that.
type routeTools struct {
	route *clusterv1.Route
	once  sync.Once
	set   *toolset.Set
}

// shown is what the peer on the current socket knows of the tools.
type shown struct {
	listed bool
	first  [32]byte // the digest of the list that it fetched first, which is all that the cloud sees
	digest [32]byte // of the list that it last fetched or was told of
}

func (e *endpoint) route() *clusterv1.Route { return e.current.Load().route }

// tools may take a while, and is never called with fleet.mu held.
func (e *endpoint) tools(o *routeTools) *toolset.Set {
	o.once.Do(func() { o.set = e.fleet.sets.Get(o.route, e.fleet.catalog, e.fleet.groupsOf(o.route)...) })
	return o.set
}

// CallTool is part of socket.Host.
func (e *endpoint) CallTool(ctx context.Context, id, params []byte) []byte {
	o := e.current.Load()
	return e.fleet.invoker.Answer(ctx, o.route, e.tools(o), id, params, e)
}

// MayStart is bus.Gate. A call needs a valid lease, and an agent that can still be waiting for it.
func (e *endpoint) MayStart(read time.Time) (now, later bool) {
	if !e.fleet.leases.Valid() {
		return false, true
	}
	opened := e.heldSince.Load() // after Valid, which turns true only once lost shards have been released
	if opened == nil {
		return false, false
	}
	sent, paused := e.fleet.leases.EarliestSent(read)
	return !paused || min(time.Since(sent), time.Since(*opened)) < invoke.DeadlineOf(e.route()), false
}

// RefuseCall is part of socket.Host.
func (e *endpoint) RefuseCall(id []byte, why *cause.Error) []byte {
	e.fleet.metrics.refusals.WithLabelValues(why.Cause.GetCode()).Inc()
	return invoke.Refuse(e.route(), id, why)
}

// ListTools is part of socket.Host.
func (e *endpoint) ListTools() []byte {
	for {
		o := e.current.Load()
		if set := e.tools(o); e.noteListed(o, set) {
			e.noteConversation(set)
			return set.List()
		}
	}
}

// noteListed reports false if o has been replaced, since the peer would then never hear of that change.
func (e *endpoint) noteListed(o *routeTools, set *toolset.Set) bool {
	e.fleet.mu.Lock()
	defer e.fleet.mu.Unlock()
	if e.current.Load() != o {
		return false
	}
	if first := !e.shown.listed; first && e.relay && e.served {
		e.relayListed()
	}
	now := shown{listed: true, first: set.Digest(), digest: set.Digest()}
	if e.shown.listed {
		now.first = e.shown.first
	}
	if e.shown != now || !bytes.Equal(e.status.listDigest, now.digest[:]) || time.Since(e.status.listed) > listReportInterval {
		e.shown, e.status.listed, e.status.listDigest = now, time.Now(), now.digest[:]
		e.markChanged()
	}
	return true
}

// announceTools takes fleet.mu, and tells the peer if its tools have changed.
func (e *endpoint) announceTools() {
	o := e.current.Load()
	set := e.tools(o)
	e.fleet.mu.Lock()
	defer e.fleet.mu.Unlock()
	if e.socket == nil || !e.served {
		return
	}
	if set.Len() != e.status.toolCount || set.Lack() != e.status.lack {
		e.markChanged()
	}
	if e.shown.digest == set.Digest() || !e.shown.listed && !e.relay {
		return
	}
	e.shown.digest = set.Digest()
	go e.socket.NotifyToolsChanged()
	// A relay's next conversation lists the tools anyway. Other peers may ignore the notification.
	if !e.relay {
		e.queueRefresh()
	}
}

// queueRefresh puts e in its tenant's line. Each tenant has its own, so that a large edit delays no other's.
func (e *endpoint) queueRefresh() {
	if !e.refreshAt.IsZero() {
		return
	}
	f, tenantID := e.fleet, e.route().GetTenantId()
	e.refreshAt = time.Now().Add(f.timing.gather)
	line, moving := f.toRefresh[tenantID]
	f.toRefresh[tenantID] = append(line, e)
	if !moving {
		time.AfterFunc(f.timing.gather, func() { f.refreshNext(tenantID) })
	}
}

// refreshNext takes fleet.mu, and redials the first endpoint in a tenant's line whose peer still has an old list.
// That can wait, so it slows down as calls do.
func (f *fleet) refreshNext(tenantID string) {
	gap := min(max(f.timing.redialGap, queueTimesInGap*f.invoker.QueueTime()), maxRedialGap)
	f.mu.Lock()
	defer f.mu.Unlock()
	for line := f.toRefresh[tenantID]; len(line) > 0; {
		e := line[0]
		wait := time.Until(e.refreshAt)
		if wait <= 0 {
			line, e.refreshAt = line[1:], time.Time{}
			if e.socket == nil || !e.served || e.shown.digest == e.shown.first {
				continue // it has a new socket by now, or the edit was undone
			}
			e.enqueue()
			wait = gap
		}
		f.toRefresh[tenantID] = line
		time.AfterFunc(wait, func() { f.refreshNext(tenantID) })
		return
	}
	delete(f.toRefresh, tenantID)
}
