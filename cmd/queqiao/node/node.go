// Package node assembles a Queqiao process from its roles and what they stand on. It is the
// only code that knows whether the roles share a process.
package node

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/trace"

	"queqiao/cmd/queqiao/datadir"
	"queqiao/internal/telemetry"
	"queqiao/pkg/backoff"
	"queqiao/pkg/cause"
	"queqiao/pkg/netguard"
)

const (
	// readyPoll is short because it adds to every start.
	readyPoll = 5 * time.Millisecond
	// slowStart is when a wait has become worth explaining.
	slowStart = 5 * time.Second
)

// A node is one process. Its parts start in order, and stop in the opposite order.
type node struct {
	*Options
	log       *slog.Logger
	guard     netguard.Guard
	health    telemetry.Health
	metrics   *telemetry.Metrics
	tracer    trace.Tracer
	addresses datadir.Addresses
	// embeddedNATS is nil when NATS is reached by URL.
	embeddedNATS nats.InProcessConnProvider
	natsUsers    natsUsers
	// database is set once the registry has been started.
	database *pgxpool.Pool

	// ctx ends when the node is asked to stop or a part has failed.
	ctx     context.Context
	cancel  context.CancelFunc
	started atomic.Bool
	stops   []func()

	mu      sync.Mutex
	failure error // the first; the rest follow from it
}

// run starts a node with start, and stops it when ctx ends or a part fails.
// It returns nil after a requested stop.
func run(ctx context.Context, o *Options, name string, start func(*node) error) error {
	if err := o.check(); err != nil {
		return err
	}
	guard, err := parseGuard(o.AllowedRanges)
	if err != nil {
		return err
	}
	n := &node{Options: o, log: o.NewLog(), guard: guard, metrics: telemetry.NewMetrics()}
	n.ctx, n.cancel = context.WithCancel(ctx)
	n.health.Add("process", n.phase)

	if err = n.startTelemetry(name); err == nil {
		err = start(n)
	}
	if err != nil && n.ctx.Err() == nil {
		n.fail(err)
	}
	<-n.ctx.Done()
	requested := ctx.Err() != nil
	if requested {
		n.log.Info("stopping once running calls have finished; signal again to stop at once", cause.InChinese("正在停止，等待进行中的调用结束；再按一次 Ctrl-C 可立即退出"))
	}
	for _, stop := range slices.Backward(n.stops) {
		stop()
	}
	if requested {
		n.log.Info("stopped", cause.InChinese("已停止"))
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.failure
}

// phase makes /readyz fail from the first moment of a stop, so that traffic moves away.
func (n *node) phase() error {
	switch {
	case n.ctx.Err() != nil:
		return errors.New("stopping")
	case !n.started.Load():
		return errors.New("starting")
	}
	return nil
}

func (n *node) fail(err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.failure == nil {
		n.failure = err
	}
	n.cancel()
}

// onStop has stop run before everything that was started earlier is stopped.
func (n *node) onStop(stop func()) { n.stops = append(n.stops, stop) }

// spawn runs part until its turn to stop comes. An error from it stops the node.
func (n *node) spawn(part func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(n.ctx))
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := part(ctx); err != nil {
			n.fail(err)
		}
	}()
	n.onStop(func() { cancel(); <-done })
}

// await returns once ready does, and says what it is waiting for if that takes long.
func (n *node) await(ready func() error) error {
	pause, begun := readyPoll, time.Now()
	for {
		err := ready()
		if err == nil {
			return nil
		}
		if pause == readyPoll && time.Since(begun) > slowStart {
			pause *= 10
			n.log.Warn("not ready yet", cause.InChinese("尚未就绪"), "why", err)
		}
		if !backoff.Sleep(n.ctx, pause) {
			return n.ctx.Err()
		}
	}
}
