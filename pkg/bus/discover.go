package bus

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// DiscoveryTimeout bounds one job. A first start of npx or uvx downloads the server.
	DiscoveryTimeout = 3 * time.Minute
	// discoverySilence is how long a job may go without word from its runner.
	discoverySilence = 5 * time.Second

	jobWorking = "working"
	jobDone    = "done"

	// probeHeader turns a job into a probe.
	probeHeader = "Qq-Probe"
	// ProbeTimeout is how long a server has to answer a probe. One that is slower is only discovered sooner.
	ProbeTimeout = 4 * time.Second
)

// A Probed is what a probe found. Any value but these two says nothing of the server.
type Probed string

// The outcomes of a probe.
const (
	ProbedUp   Probed = "up"
	ProbedDown Probed = "down"
)

// Probe has one runner of the pool see whether a server answers.
func (b *Bus) Probe(ctx context.Context, pool, serverID string) Probed {
	if !ValidToken(pool) {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, ProbeTimeout+time.Second)
	defer cancel()
	reply, err := b.conn.RequestMsgWithContext(ctx, &nats.Msg{Subject: discoverPrefix + pool, Header: nats.Header{probeHeader: {"1"}}, Data: []byte(serverID)})
	if err != nil {
		return ""
	}
	return Probed(reply.Data)
}

// Discover has one runner of the pool discover a server, and returns when it has reported.
// It fails with NoRunner when the pool has none, and with another error when the runner goes.
func (b *Bus) Discover(ctx context.Context, pool, serverID string) error {
	if !ValidToken(pool) {
		return NoRunner.New(pool)
	}
	progress, err := b.ask(discoverPrefix+pool, []byte(serverID))
	if err != nil {
		return fmt.Errorf("send discovery job: %w", err)
	}
	defer unsubscribe(progress)
	for {
		wait, cancel := context.WithTimeout(ctx, discoverySilence)
		msg, err := progress.NextMsgWithContext(wait)
		cancel()
		switch {
		case errors.Is(err, nats.ErrNoResponders):
			return NoRunner.New(pool)
		case err != nil:
			return fmt.Errorf("wait for discovery job: %w", err)
		case string(msg.Data) == jobDone:
			return nil
		}
	}
}

// ask publishes a request that may have many replies, and returns their subscription.
func (b *Bus) ask(subject string, data []byte) (*nats.Subscription, error) {
	replies, err := b.conn.SubscribeSync(b.conn.NewInbox())
	if err != nil {
		return nil, err
	}
	if err := b.conn.PublishRequest(subject, replies.Subject, data); err != nil {
		unsubscribe(replies)
		return nil, err
	}
	return replies, nil
}

// serveDiscovery takes jobs, from the registry and from other runners, until ctx ends. stop ends them and waits for them.
func (r *runner) serveDiscovery(ctx context.Context) (stop func(), err error) {
	shared, err := r.bus.conn.QueueSubscribeSync(discoverPrefix+r.Pool, "runners")
	if err != nil {
		return nil, fmt.Errorf("subscribe to discovery jobs: %w", err)
	}
	forwarded, err := r.bus.conn.SubscribeSync(peerSubject(r.id, kindDiscover))
	if err != nil {
		unsubscribe(shared)
		return nil, fmt.Errorf("subscribe to forwarded discovery jobs: %w", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, jobs := range []*nats.Subscription{shared, forwarded} {
		running.Go(func() {
			defer unsubscribe(jobs)
			for {
				job, err := jobs.NextMsgWithContext(ctx)
				switch {
				case errors.Is(err, nats.ErrSlowConsumer):
				case err != nil:
					return
				case job.Header.Get(probeHeader) == "":
					running.Go(func() { r.discover(ctx, job) })
				case r.Probe != nil:
					running.Go(func() { r.bus.probe(ctx, r.Worker, job) })
				}
			}
		})
	}
	return func() { cancel(); running.Wait() }, nil
}

func (r *runner) discover(ctx context.Context, job *nats.Msg) {
	limited, cancel := context.WithTimeout(ctx, DiscoveryTimeout)
	defer cancel()
	ended := make(chan bool, 1)
	go func() {
		here := r.placeDiscovery(limited, job)
		if here {
			r.Discover(limited, string(job.Data))
		}
		ended <- here
	}()
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			r.bus.send(&nats.Msg{Subject: job.Reply, Data: []byte(jobWorking)})
		case here := <-ended:
			if here && ctx.Err() == nil { // a job cut short by a stop is not done
				r.bus.send(&nats.Msg{Subject: job.Reply, Data: []byte(jobDone)})
			}
			return
		}
	}
}

func (b *Bus) probe(ctx context.Context, w Worker, job *nats.Msg) {
	limited, cancel := context.WithTimeout(ctx, ProbeTimeout)
	defer cancel()
	if found := w.Probe(limited, string(job.Data)); ctx.Err() == nil { // our own stop says nothing of the server
		b.send(&nats.Msg{Subject: job.Reply, Data: []byte(found)})
	}
}
