package bus

import (
	"context"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"queqiao/pkg/backoff"
)

const (
	storeTimeout    = 30 * time.Second
	storeRetryAfter = 2 * time.Second
	// maxGroup bounds the batches of one bulk write, and so its memory and its time.
	maxGroup = 8
	// After a bulk write the registry pauses pauseFactor times as long, up to maxPause. Events that arrive
	// meanwhile are merged in the next write, so the history takes a small share of the processor.
	pauseFactor = 8
	maxPause    = 2 * time.Second
)

func (t topic) stream() Stream {
	return Stream{patience: twoElections, config: jetstream.StreamConfig{
		Name:       "qq_events_" + t.name,
		Subjects:   []string{eventPrefix + t.name},
		Retention:  jetstream.WorkQueuePolicy,
		MaxBytes:   t.maxBytes,
		Duplicates: 30 * time.Second,
	}}
}

func (t topic) queue() queue {
	return queue{
		stream: t.stream(),
		// The cap on unacknowledged batches keeps an outage from cycling through the whole backlog.
		consumer: jetstream.ConsumerConfig{Durable: "registry", AckPolicy: jetstream.AckExplicitPolicy, AckWait: 10 * time.Second, MaxAckPending: 32},
		prefetch: 4,
	}
}

type message[T any] interface {
	*T
	proto.Message
}

// An eventReader takes one topic's batches from the bus and stores them.
type eventReader[T any, Batch message[T]] struct {
	bus     *Bus
	topic   topic
	store   func(context.Context, ...Batch) error
	arrived chan jetstream.Msg
	warned  time.Time
}

func consumeTopic[T any, Batch message[T]](ctx context.Context, b *Bus, t topic, store func(context.Context, ...Batch) error) error {
	r := &eventReader[T, Batch]{bus: b, topic: t, store: store, arrived: make(chan jetstream.Msg)}
	working, stop := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() {
		b.consume(working, t.queue(), func(msg jetstream.Msg) {
			select {
			case r.arrived <- msg:
			case <-working.Done():
				_ = msg.Nak() // for another registry; if this is lost, AckWait brings the batch back
			}
		})
	})
	running.Go(func() { r.run(working, ctx.Done()) })
	<-ctx.Done()
	if t.lastStore > 0 {
		b.awaitEmpty(working, t.queue(), t.lastStore)
	}
	stop()
	running.Wait()
	return nil
}

// run stores groups until ctx ends. It pauses no more once stopping is closed.
func (r *eventReader[T, Batch]) run(ctx context.Context, stopping <-chan struct{}) {
	var pause time.Duration
	for {
		group := r.gather(ctx, pause, stopping)
		if len(group) == 0 {
			return
		}
		began := time.Now()
		r.storeGroup(ctx, group)
		pause = min(pauseFactor*time.Since(began), maxPause)
	}
}

// gather returns the next batches to store, or none if ctx has ended.
func (r *eventReader[T, Batch]) gather(ctx context.Context, pause time.Duration, stopping <-chan struct{}) (group []jetstream.Msg) {
	paused := time.After(pause)
	select {
	case msg := <-r.arrived:
		group = append(group, msg)
	case <-ctx.Done():
		return nil
	}
	for r.topic.bulk && len(group) < maxGroup {
		select {
		case msg := <-r.arrived:
			group = append(group, msg)
		case <-paused:
			return group
		case <-stopping:
			return group
		}
	}
	return group
}

func (r *eventReader[T, Batch]) storeGroup(ctx context.Context, group []jetstream.Msg) {
	var batches []Batch
	for _, msg := range group {
		batch := Batch(new(T))
		if err := proto.Unmarshal(msg.Data(), batch); err != nil {
			r.bus.log.Warn("unreadable events dropped", "topic", r.topic.name, "err", err)
		} else {
			batches = append(batches, batch)
		}
	}
	var err error
	if len(batches) > 0 {
		limited, cancel := context.WithTimeout(ctx, storeTimeout)
		defer cancel()
		err = r.store(limited, batches...)
	}
	for _, msg := range group {
		switch {
		case err == nil:
			_ = msg.Ack() // if this is lost the batch comes again, which every store tolerates
		case len(group) > 1: // so that one bad batch cannot hold back the others
			r.storeGroup(ctx, []jetstream.Msg{msg})
		default:
			r.warn(ctx, err)
			_ = msg.NakWithDelay(storeRetryAfter) // if this is lost, AckWait brings the batch back
		}
	}
}

func (r *eventReader[T, Batch]) warn(ctx context.Context, err error) {
	if ctx.Err() == nil && time.Since(r.warned) > time.Minute {
		r.warned = time.Now()
		r.bus.log.Warn("events not stored; they wait on the bus", "topic", r.topic.name, "err", err)
	}
}

// awaitEmpty returns once all of a queue is stored, NATS is out of reach, or limit has passed.
func (b *Bus) awaitEmpty(ctx context.Context, q queue, limit time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for b.conn.IsConnected() {
		consumer, err := b.js.Consumer(ctx, q.stream.Name(), q.consumer.Durable)
		if err != nil {
			return
		}
		if info := consumer.CachedInfo(); info.NumPending == 0 && info.NumAckPending == 0 || !backoff.Sleep(ctx, 10*time.Millisecond) {
			return
		}
	}
}
