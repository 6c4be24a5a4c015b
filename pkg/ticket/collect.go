package ticket

import (
	"context"
	"time"
	"unicode/utf8"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"queqiao/pkg/bus"
)

const (
	// recheckInterval covers an announcement that was lost.
	recheckInterval = time.Second
	// overdueAfter is how long past a call's deadline its reply may take to be stored.
	overdueAfter = 15 * time.Second
)

// Held is what a ticket stands for.
type Held struct {
	// Running is set when the call has not ended yet.
	Running bool
	// Text is set for a part of a long text. It may end inside a character when More is set.
	Text []byte
	More bool
	// Failed is set for the first part of what a tool said when it failed.
	Failed bool
	// Reply is how the call ended, otherwise.
	Reply bus.Reply
}

// Collect returns what a ticket holds, with at most maxText bytes of a long text. It waits for a
// running call until the given time, or until ctx ends. Collecting takes nothing away.
func (s *Store) Collect(ctx context.Context, owner Owner, t Ticket, maxText int, until time.Time) (Held, error) {
	r := newRecord(owner, t.id)
	finished := make(chan *nats.Msg, 1)
	subscription, err := s.bus.Conn().ChanSubscribe(bus.FinishedSubject(r.key), finished)
	if err != nil {
		return Held{}, Unavailable.New()
	}
	defer func() { _ = subscription.Unsubscribe() }() // fails only when the connection has closed
	for {
		var held Held
		err := s.use(ctx, func(ctx context.Context, bucket jetstream.KeyValue) (err error) {
			held, err = r.collect(ctx, bucket, t.offset, maxText)
			return err
		})
		if err != nil || !held.Running || !time.Now().Before(until) {
			return held, err
		}
		select {
		case <-finished:
		case <-time.After(min(recheckInterval, time.Until(until))):
		case <-ctx.Done():
			return held, nil
		}
	}
}

func (r record) collect(ctx context.Context, bucket jetstream.KeyValue, offset, maxText int) (Held, error) {
	h, revision, err := r.head(ctx, bucket)
	switch {
	case err != nil:
		return Held{}, err
	case revision == 0 || offset > 0 && (!h.IsText || offset >= h.Size):
		return Held{}, Unknown.New()
	case h.IsText:
		end := min(offset+maxText, h.Size)
		text, err := r.read(ctx, bucket, h, offset, end)
		if len(text) > 0 && !utf8.RuneStart(text[0]) {
			err = Unknown.New()
		}
		return Held{Text: text, More: end < h.Size, Failed: h.Failed && offset == 0}, err
	case h.RunningUntil.IsZero():
		result, err := r.read(ctx, bucket, h, 0, h.Size)
		return Held{Reply: bus.Reply{Result: result, Cause: h.Cause}}, err
	case time.Since(h.RunningUntil) > overdueAfter: // both its gateway and its runner have gone
		return Held{Reply: bus.Reply{Cause: bus.OutcomeUnknown.New().Cause}}, nil
	}
	return Held{Running: true}, nil
}
