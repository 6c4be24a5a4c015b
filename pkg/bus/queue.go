package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"queqiao/pkg/backoff"
)

// apiTimeout bounds one JetStream request. One sent during an election is never answered,
// so asking again soon is quicker than waiting.
const apiTimeout = 2 * time.Second

// pullExpiry is how long messages can go to a request that was made through a node that has since fallen silent.
const pullExpiry = 3 * time.Second

// clusterUnavailable is how NATS answers for a consumer that has no leader.
const clusterUnavailable jetstream.ErrorCode = 10008

var retry = backoff.Policy{Min: 50 * time.Millisecond, Max: time.Second}

var errReconnected = errors.New("reconnected to NATS")

// A queue is a memory stream and one consumer of it.
type queue struct {
	stream   Stream
	consumer jetstream.ConsumerConfig
	prefetch int
}

func (q queue) name() string { return q.stream.Name() + "/" + q.consumer.Durable }

// consume passes the queue's messages to handle, one at a time, until ctx ends.
// After any trouble it declares the queue again, since NATS may have lost it.
func (b *Bus) consume(ctx context.Context, q queue, handle jetstream.MessageHandler) {
	var warned time.Time
	defer b.troubles.note(q.name(), nil)
	retry.Loop(ctx,
		func(ctx context.Context) error { return b.consumeOnce(ctx, q, handle) },
		func(err error) {
			if errors.Is(err, errReconnected) || time.Since(warned) < time.Minute {
				return
			}
			warned = time.Now()
			b.log.Warn("queue interrupted; retrying", "stream", q.stream.Name(), "err", err)
		})
}

func (b *Bus) consumeOnce(ctx context.Context, q queue, handle jetstream.MessageHandler) error {
	reconnected := b.conn.StatusChanged(nats.CONNECTED)
	defer b.conn.RemoveStatusListener(reconnected)
	consumer, err := b.declare(ctx, q)
	b.troubles.note(q.name(), err)
	if err != nil {
		return err
	}
	trouble := make(chan error, 1)
	consuming, err := consumer.Consume(handle,
		jetstream.PullMaxMessages(q.prefetch),
		jetstream.PullHeartbeat(time.Second),
		jetstream.PullExpiry(pullExpiry),
		jetstream.ConsumeErrHandler(func(_ jetstream.ConsumeContext, err error) {
			select {
			case trouble <- err:
			default:
			}
		}))
	if err != nil {
		return fmt.Errorf("consume: %w", err)
	}
	closed := consuming.Closed()
	select {
	case <-ctx.Done():
	case <-reconnected:
		err = errReconnected
	case err = <-trouble:
	}
	consuming.Drain()
	select {
	case <-closed:
	case <-time.After(apiTimeout): // a drain needs NATS to answer
	}
	return err
}

func (b *Bus) declare(ctx context.Context, q queue) (jetstream.Consumer, error) {
	if !b.guest {
		if err := b.declareStream(ctx, q.stream); err != nil {
			return nil, fmt.Errorf("declare stream: %w", err)
		}
	}
	consumer, err := b.declareConsumer(ctx, q)
	if err != nil {
		return nil, fmt.Errorf("declare consumer: %w", err)
	}
	return consumer, nil
}

// declareConsumer is like declareStream. A consumer can be left without a leader as a stream can (see keep),
// and is then replaced at once, which at worst repeats a message.
func (b *Bus) declareConsumer(ctx context.Context, q queue) (jetstream.Consumer, error) {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	consumer, err := b.js.Consumer(ctx, q.stream.Name(), q.consumer.Durable)
	refusal, _ := errors.AsType[*jetstream.APIError](err)
	switch _, before := b.declared.Load(q.name()); {
	case refusal != nil && refusal.ErrorCode == clusterUnavailable:
		if err := b.js.DeleteConsumer(ctx, q.stream.Name(), q.consumer.Durable); err != nil {
			return nil, err
		}
	case errors.Is(err, jetstream.ErrConsumerNotFound):
	case err != nil || before:
		return consumer, err
	}
	q.consumer.MemoryStorage = true
	if consumer, err = b.js.CreateOrUpdateConsumer(ctx, q.stream.Name(), q.consumer); err == nil {
		b.declared.Store(q.name(), nil)
	}
	return consumer, err
}

// flush waits briefly for what has been published to reach NATS.
func (b *Bus) flush() {
	if !b.conn.IsConnected() {
		return
	}
	if err := b.conn.FlushTimeout(apiTimeout); err != nil {
		b.log.Debug("last messages not confirmed", "err", err)
	}
}
