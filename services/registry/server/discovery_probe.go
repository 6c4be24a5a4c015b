package server

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"queqiao/pkg/backoff"
	"queqiao/pkg/bus"
	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/serverkind"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

const (
	// These two together show a server that has frozen or vanished within 30 s.
	probeInterval, maxSilence = 15 * time.Second, 13 * time.Second
	// probesPerSecond keeps that interval for 3,000 servers. More stretch it.
	probesPerSecond = 200
)

var silent = &cause.Kind{
	Code: "server_silent",
	EN:   "The server has stopped answering. Check that it is running and is not stuck.",
	ZH:   "服务已停止响应，请确认它仍在运行且没有卡住。",
}

// A prober asks whether the remote MCP servers that are bound still answer. A probe alone decides nothing:
// when it contradicts a server's stored health, the server is discovered.
type prober struct {
	*Scheduler
	waiting sync.WaitGroup // for discoveries, which may outlast their round

	mu     sync.Mutex
	doubts map[string]doubt // by server id, for those that the last probe contradicted
}

// A doubt counts the probes in a row that contradicted one health.
type doubt struct {
	healthy bool
	probes  int
}

func (s *Scheduler) probeServers(ctx context.Context) {
	p := &prober{Scheduler: s}
	defer p.waiting.Wait()
	for next := time.Now().Add(probeInterval); backoff.Sleep(ctx, time.Until(next)); {
		next = time.Now().Add(probeInterval)
		nodes, _ := s.bus.Nodes(ctx) // without NATS there is no runner to ask
		if leads(nodes, s.bus.ID()) {
			s.postponed(p.probeAll(ctx))
		}
	}
}

// leads reports whether id is the oldest registry that is ready. If two think so for a round, servers get two probes.
func leads(nodes []*v1.Node, id string) bool {
	oldest := slices.IndexFunc(nodes, func(node *v1.Node) bool { return node.GetRole() == "registry" && node.GetReady() })
	return oldest >= 0 && nodes[oldest].GetId() == id
}

// probeAll sends one probe for a server and all its subscriptions.
func (p *prober) probeAll(ctx context.Context) error {
	var kinds []int32
	for _, kind := range serverkind.All() {
		if kind.RemoteMCP {
			kinds = append(kinds, int32(kind.Value))
		}
	}
	rest, err := p.store.ProbedServers(ctx, int32(v1.ServerHealth_SERVER_HEALTH_HEALTHY), kinds, int32(v1.ServerHealth_SERVER_HEALTH_FAILING))
	if err != nil {
		return err
	}
	before := p.doubts
	p.doubts = map[string]doubt{}
	var probes sync.WaitGroup
	defer probes.Wait()
	for pace := rate.NewLimiter(probesPerSecond, 1); len(rest) > 0 && pace.Wait(ctx) == nil; {
		n := 1
		for n < len(rest) && rest[n].SourceID == rest[0].SourceID {
			n++
		}
		servers := rest[:n]
		rest = rest[n:]
		probes.Go(func() { p.postponed(p.probe(ctx, servers, before)) })
	}
	return nil
}

func (p *prober) probe(ctx context.Context, servers []db.ProbedServersRow, before map[string]doubt) error {
	deadline := time.Now().Add(maxSilence)
	stale := p.contradicted(servers, p.bus.Probe(ctx, servers[0].Pool, servers[0].ID), before)
	if len(stale) == 0 {
		return nil
	}
	ids := make([]string, len(stale))
	for i, server := range stale {
		ids[i] = server.ID
	}
	if err := p.store.HastenServers(ctx, minGap.Seconds(), ids); err != nil {
		return err
	}
	if stale[0].Healthy { // one probe contradicts only one health
		p.waiting.Go(func() {
			if backoff.Sleep(ctx, time.Until(deadline)) {
				for _, server := range stale {
					p.postponed(p.failIfUnheard(ctx, server))
				}
			}
		})
	}
	return nil
}

// failIfUnheard shows a server as failing if its discovery has not ended either. That goes on, and has the last word.
func (p *prober) failIfUnheard(ctx context.Context, probed db.ProbedServersRow) error {
	return p.update(ctx, probed.ID, probed.Revision,
		func(tx *store.Store, before db.LockDiscoveredRow, sharing v1.CredentialSharing) (*v1.ServerStatus, error) {
			heard := before.SyncedAt != nil && (probed.SyncedAt == nil || before.SyncedAt.After(*probed.SyncedAt))
			if heard || before.Health != int32(v1.ServerHealth_SERVER_HEALTH_HEALTHY) {
				return nil, nil
			}
			status := forOwner(failing(silent.New().Cause), before.ListingID != nil, sharing)
			status.ToolCount = before.ToolCount
			return status, setStatus(ctx, tx, probed.ID, status)
		})
}

// contradicted returns the servers to discover. Both a probe and a discovery may be right for good, as when
// a server answers but refuses its token, so only the first, second, fourth, eighth… contradiction counts.
func (p *prober) contradicted(servers []db.ProbedServersRow, found bus.Probed, before map[string]doubt) (stale []db.ProbedServersRow) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, server := range servers {
		if server.Healthy && found != bus.ProbedDown || !server.Healthy && found != bus.ProbedUp {
			continue
		}
		now := doubt{healthy: server.Healthy, probes: 1}
		if last := before[server.ID]; last.healthy == now.healthy {
			now.probes += last.probes
		}
		if p.doubts[server.ID] = now; now.probes&(now.probes-1) == 0 {
			stale = append(stale, server)
		}
	}
	return stale
}
