package ticket

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"queqiao/pkg/backoff"
	"queqiao/pkg/bus"
	"queqiao/pkg/cause"
	"queqiao/pkg/invoke/result"
)

var notKept = &cause.Kind{
	Code: "result_not_kept",
	EN:   "The tool ran, but its result could not be kept. %s",
	ZH:   "工具已执行，但结果未能保存。%s",
}

// Open returns a new ticket for a call that runs on until its deadline at most.
func (s *Store) Open(ctx context.Context, call bus.Call, history History) (Ticket, error) {
	t := New()
	r := newRecord(ownerOf(call), t.id)
	return t, s.use(ctx, func(ctx context.Context, bucket jetstream.KeyValue) error {
		if err := s.charge(ctx, bucket, r.owner, len(history.Arguments)); err != nil {
			return err
		}
		return r.writeHead(ctx, bucket, head{RunningUntil: call.Deadline, History: history}, 0)
	})
}

// Renew gives the ticket of a running call another Lifetime.
func (s *Store) Renew(ctx context.Context, owner Owner, t Ticket) error {
	r := newRecord(owner, t.id)
	return s.use(ctx, func(ctx context.Context, bucket jetstream.KeyValue) error {
		h, revision, err := r.head(ctx, bucket)
		if err != nil || h.RunningUntil.IsZero() {
			return err
		}
		if err := r.writeHead(ctx, bucket, h, revision); !lostRace(err) {
			return err
		}
		return nil
	})
}

// Finish stores the reply to a call that has a ticket, unless one is there already.
// While the bucket is out of reach it keeps trying, until ctx ends.
func (s *Store) Finish(ctx context.Context, t Ticket, call bus.Call, reply bus.Reply) {
	r := newRecord(ownerOf(call), t.id)
	store := func(ctx context.Context, bucket jetstream.KeyValue) error {
		return s.storeReply(ctx, bucket, r, call, reply)
	}
	for s.use(ctx, store) != nil {
		if !backoff.Sleep(ctx, time.Second) {
			return
		}
	}
	if err := s.bus.Conn().Publish(bus.FinishedSubject(r.key), nil); err != nil {
		s.log.Debug("ticket's end not announced; collectors will find it by asking", "err", err)
	}
}

func (s *Store) storeReply(ctx context.Context, bucket jetstream.KeyValue, r record, call bus.Call, reply bus.Reply) error {
	var done *head
	for {
		current, revision, err := r.head(ctx, bucket)
		if err != nil || revision != 0 && current.RunningUntil.IsZero() {
			return err
		}
		if done == nil {
			outline, content := toStore(call, reply, current.History.Shape)
			h, err := s.storeContent(ctx, bucket, r, outline, content)
			if Full.Is(err) {
				h, err = head{Cause: notKept.New(err).Cause}, nil
			}
			if err != nil {
				return err
			}
			h.History = current.History
			done = &h
		}
		if err := r.writeHead(ctx, bucket, *done, revision); !lostRace(err) {
			return err
		}
	}
}

func toStore(call bus.Call, reply bus.Reply, shape *result.Shape) (head, []byte) {
	content, _ := shape.Apply(reply.Result, call.Params)     // the call's record has the advice
	if call.WholeUpTo > 0 && len(content) > call.WholeUpTo { // it will be read in parts, so it is stored once, as text
		flat := result.Flatten(content)
		return head{IsText: true, Failed: flat.Failed}, flat.ForModel()
	}
	return head{Cause: reply.Cause}, content
}

// Keep stores a long text under t, to be collected in parts. It does nothing if t already holds one.
func (s *Store) Keep(ctx context.Context, owner Owner, t Ticket, text []byte) error {
	r := newRecord(owner, t.id)
	return s.use(ctx, func(ctx context.Context, bucket jetstream.KeyValue) error {
		if _, err := bucket.Get(ctx, r.key); !errors.Is(err, jetstream.ErrKeyNotFound) {
			return err
		}
		h, err := s.storeContent(ctx, bucket, r, head{IsText: true}, text)
		if err != nil {
			return err
		}
		if err := r.writeHead(ctx, bucket, h, 0); !lostRace(err) {
			return err
		}
		return nil
	})
}

func (s *Store) storeContent(ctx context.Context, bucket jetstream.KeyValue, r record, h head, content []byte) (head, error) {
	if len(content) == 0 {
		return h, nil
	}
	if err := s.charge(ctx, bucket, r.owner, len(content)); err != nil {
		return h, err
	}
	return r.writeChunks(ctx, bucket, h, content)
}
