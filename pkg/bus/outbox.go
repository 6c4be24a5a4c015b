package bus

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/protobuf/encoding/protowire"

	"queqiao/pkg/backoff"
)

const (
	// MaxEventBytes is the largest event, and the largest batch: one NATS message.
	MaxEventBytes = 1<<20 - 4<<10
	// maxOutboxBytes is what an outbox holds while its stream is full or out of reach.
	maxOutboxBytes = 32 << 20

	// Every batch message has its events in field 1 and its id in field 2.
	eventsField  protowire.Number = 1
	batchIDField protowire.Number = 2
)

// An Outbox sends events to the registry in batches, off the path of whoever adds them.
type Outbox[Event any] struct {
	bus     *Bus
	topic   topic
	encode  func(dst []byte, event Event) ([]byte, error)
	dropped prometheus.Counter
	filled  chan struct{}

	mu      sync.Mutex
	scratch []byte
	batches []*batch // oldest first
	bytes   int
}

type batch struct {
	id     string // set once sending begins, after which nothing is added
	data   []byte
	events int
}

func newOutbox[Event any](b *Bus, t topic, encode func([]byte, Event) ([]byte, error)) *Outbox[Event] {
	// Made now, at zero: a counter that first appears with its first loss hides that loss from alerts.
	dropped := b.metrics.dropped.WithLabelValues(t.name)
	return &Outbox[Event]{bus: b, topic: t, encode: encode, dropped: dropped, filled: make(chan struct{}, 1)}
}

// Add copies event into the outbox. It never blocks: what does not fit is dropped and counted.
func (o *Outbox[Event]) Add(event Event) {
	o.mu.Lock()
	defer o.mu.Unlock()
	encoded, err := o.encode(o.scratch[:0], event)
	if err != nil || len(encoded) > MaxEventBytes || o.bytes+len(encoded) > maxOutboxBytes {
		o.dropped.Inc()
		return
	}
	o.scratch = encoded

	var last *batch
	if n := len(o.batches); n > 0 {
		last = o.batches[n-1]
	}
	if last == nil || last.id != "" || len(last.data)+len(encoded) > MaxEventBytes {
		last = &batch{}
		o.batches = append(o.batches, last)
		select {
		case o.filled <- struct{}{}:
		default:
		}
	}
	before := len(last.data)
	if cap(last.data)-before < 2*len(encoded) { // append grows by a quarter, which would copy a batch five times over
		last.data = slices.Grow(last.data, before)
	}
	last.data = protowire.AppendBytes(protowire.AppendTag(last.data, eventsField, protowire.BytesType), encoded)
	last.events++
	o.bytes += len(last.data) - before
}

// Run sends batches until ctx ends, tries once more to send what is left, and returns nil.
func (o *Outbox[Event]) Run(ctx context.Context) error {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-o.filled:
			wait := o.topic.linger
			for failures := 0; backoff.Sleep(ctx, wait) && !o.sendAll(ctx); failures++ {
				wait = retry.Delay(failures)
			}
		}
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if !o.sendAll(last) {
		o.mu.Lock()
		defer o.mu.Unlock()
		for _, unsent := range o.batches {
			o.dropped.Add(float64(unsent.events))
		}
	}
	return nil
}

// sendAll sends the batches that are waiting now, and reports whether the stream took them all.
func (o *Outbox[Event]) sendAll(ctx context.Context) bool {
	o.mu.Lock()
	waiting := len(o.batches)
	o.mu.Unlock()
	for range waiting {
		o.mu.Lock()
		next := o.batches[0]
		if next.id == "" {
			next.id = uuid.Must(uuid.NewV7()).String()
		}
		o.mu.Unlock()
		if err := o.publish(ctx, next); err != nil {
			o.bus.log.Debug("events not sent", "topic", o.topic.name, "err", err)
			return false
		}
		o.mu.Lock()
		o.batches[0] = nil
		o.batches = o.batches[1:]
		o.bytes -= len(next.data)
		o.mu.Unlock()
	}
	return true
}

func (o *Outbox[Event]) publish(ctx context.Context, b *batch) error {
	if err := o.bus.Connected(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	data := protowire.AppendString(protowire.AppendTag(b.data, batchIDField, protowire.BytesType), b.id)
	_, err := o.bus.js.Publish(ctx, eventPrefix+o.topic.name, data, jetstream.WithMsgID(b.id), jetstream.WithRetryAttempts(0))
	return err
}
