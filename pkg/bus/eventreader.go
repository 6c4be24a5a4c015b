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
	// After a bulk write the registry rests restFactor times as long, up to maxRest. What gathers
	// meanwhile shares rows in the next write, so a costly history leaves the processor to calls.
	restFactor = 8
	maxRest    = 2 * time.Second
)

func (t topic) queue() queue {
	return queue{
		stream: jetstream.StreamConfig{
			Name:       "qq_events_" + t.name,
			Subjects:   []string{eventPrefix + t.name},
			Retention:  jetstream.WorkQueuePolicy,
			MaxBytes:   t.maxBytes,
			Duplicates: 30 * time.Second,
		},
		// The cap on unacknowledged batches keeps an outage from cycling through the whole backlog.
		consumer: jetstream.ConsumerConfig{Durable: "registry", AckPolicy: jetstream.AckExplicitPolicy, AckWait: 10 * time.Second, MaxAckPending: 32},
		prefetch: 4,
	}
}

type message[T any] interface {
	*T
	proto.Message
}

// An intake takes one topic's batches from the bus and stores them.
type intake[T any, Batch message[T]] struct {
	bus     *Bus
	topic   topic
	store   func(context.Context, ...Batch) error
	arrived chan jetstream.Msg
	warned  time.Time
}

func consumeTopic[T any, Batch message[T]](ctx context.Context, b *Bus, t topic, store func(context.Context, ...Batch) error) error {
	in := &intake[T, Batch]{bus: b, topic: t, store: store, arrived: make(chan jetstream.Msg)}
	working, stop := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() {
		b.consume(working, t.queue(), func(msg jetstream.Msg) {
			select {
			case in.arrived <- msg:
			case <-working.Done():
				_ = msg.Nak() // for another registry; if this is lost, AckWait brings the batch back
			}
		})
	})
	running.Go(func() { in.run(working, ctx.Done()) })
	<-ctx.Done()
	if t.lastStore > 0 {
		b.awaitEmpty(working, t.queue(), t.lastStore)
	}
	stop()
	running.Wait()
	return nil
}

// run stores groups until ctx ends. It takes no more rests once hurry is closed.
func (in *intake[T, Batch]) run(ctx context.Context, hurry <-chan struct{}) {
	var rest time.Duration
	for {
		group := in.gather(ctx, rest, hurry)
		if len(group) == 0 {
			return
		}
		began := time.Now()
		in.storeGroup(ctx, group)
		rest = min(restFactor*time.Since(began), maxRest)
	}
}

// gather returns the next batches to store, or none if ctx has ended.
func (in *intake[T, Batch]) gather(ctx context.Context, rest time.Duration, hurry <-chan struct{}) (group []jetstream.Msg) {
	rested := time.After(rest)
	select {
	case msg := <-in.arrived:
		group = append(group, msg)
	case <-ctx.Done():
		return nil
	}
	for in.topic.bulk && len(group) < maxGroup {
		select {
		case msg := <-in.arrived:
			group = append(group, msg)
		case <-rested:
			return group
		case <-hurry:
			return group
		}
	}
	return group
}

func (in *intake[T, Batch]) storeGroup(ctx context.Context, group []jetstream.Msg) {
	var batches []Batch
	for _, msg := range group {
		batch := Batch(new(T))
		if err := proto.Unmarshal(msg.Data(), batch); err != nil {
			in.bus.log.Warn("unreadable events dropped", "topic", in.topic.name, "err", err)
		} else {
			batches = append(batches, batch)
		}
	}
	var err error
	if len(batches) > 0 {
		limited, cancel := context.WithTimeout(ctx, storeTimeout)
		defer cancel()
		err = in.store(limited, batches...)
	}
	for _, msg := range group {
		switch {
		case err == nil:
			_ = msg.Ack() // if this is lost the batch comes again, which every store tolerates
		case len(group) > 1: // so that one bad batch cannot hold back the others
			in.storeGroup(ctx, []jetstream.Msg{msg})
		default:
			in.warn(ctx, err)
			_ = msg.NakWithDelay(storeRetryAfter) // if this is lost, AckWait brings the batch back
		}
	}
}

func (in *intake[T, Batch]) warn(ctx context.Context, err error) {
	if ctx.Err() == nil && time.Since(in.warned) > time.Minute {
		in.warned = time.Now()
		in.bus.log.Warn("events not stored; they wait on the bus", "topic", in.topic.name, "err", err)
	}
}

// awaitEmpty returns once all of a queue is stored, NATS is out of reach, or limit has passed.
func (b *Bus) awaitEmpty(ctx context.Context, q queue, limit time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for b.conn.IsConnected() {
		consumer, err := b.js.Consumer(ctx, q.stream.Name, q.consumer.Durable)
		if err != nil {
			return
		}
		if info := consumer.CachedInfo(); info.NumPending == 0 && info.NumAckPending == 0 || !backoff.Sleep(ctx, 10*time.Millisecond) {
			return
		}
	}
}
