// Package invoke takes a tools/call from an endpoint's tool set to its answer: it prepares the
// arguments, asks first where it must, sends the call over the bus, and records it. For a voice
// agent it also keeps the deadline and the size limit, with tickets for whatever lies beyond them.
package invoke

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/errgroup"

	"queqiao/pkg/bus"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	"queqiao/pkg/limit"
	"queqiao/pkg/ticket"
)

// Config holds what an Invoker needs. Only Bus is required.
type Config struct {
	Bus     *bus.Bus
	Metrics prometheus.Registerer
	Log     *slog.Logger
}

// An Invoker is safe for concurrent use. Its Run must be running.
type Invoker struct {
	caller   *bus.Caller
	tickets  *ticket.Store
	records  *bus.Outbox[*clusterv1.CallRecord]
	quota    *quota
	unread   limit.Counter // large results that a peer or client has yet to read
	ended    outcomeCounter
	ticketed *prometheus.CounterVec

	// stopping ends when Run is asked to stop.
	stopping context.Context
	stop     context.CancelFunc
	// following is held for reading by each call that runs on after its ticket was given.
	following sync.RWMutex
}

// New returns an Invoker, and starts nothing.
func New(cfg Config) (*Invoker, error) {
	if cfg.Bus == nil {
		return nil, errors.New("an invoker needs a bus")
	}
	log := cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	metrics := promauto.With(cfg.Metrics)
	v := &Invoker{
		caller:  cfg.Bus.NewCaller(),
		tickets: ticket.NewStore(cfg.Bus, log),
		records: cfg.Bus.CallRecordOutbox(),
		quota:   newQuota(cfg.Bus, log),
		ended:   newOutcomeCounter(metrics),
		ticketed: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "queqiao_tickets_total", Help: "Tickets given, for a slow call or a long result.",
		}, []string{"reason"}),
	}
	v.stopping, v.stop = context.WithCancel(context.Background())
	return v, nil
}

// Run serves calls until ctx ends, and then fails those still waiting, so end it only after
// draining. Calls that were answered with a ticket are finished by their runners.
func (v *Invoker) Run(ctx context.Context) error {
	// Each stage outlives the one before, so that the last calls are still recorded.
	calling, stopCalling := context.WithCancel(context.WithoutCancel(ctx))
	recording, stopRecording := context.WithCancel(context.WithoutCancel(ctx))
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return v.quota.run(ctx) })
	g.Go(func() error { return v.caller.Run(calling) })
	g.Go(func() error { return v.caller.AnswerRunning(calling) })
	g.Go(func() error { return v.records.Run(recording) })
	<-ctx.Done()
	v.stop()
	stopCalling()
	v.following.Lock()
	stopRecording()
	v.following.Unlock()
	return g.Wait()
}

// InFlight returns the number of calls that await a server.
func (v *Invoker) InFlight() int { return v.caller.InFlight() }

// QueueTime returns how long calls to the default pool now wait to start. Other pools may be far away, so their times tell nothing of the load.
func (v *Invoker) QueueTime() time.Duration { return v.caller.QueueTime(bus.DefaultPool) }
