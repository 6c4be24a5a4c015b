package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"golang.org/x/sync/semaphore"

	"queqiao/pkg/limit"
)

// NATS drops a receiver that falls 64 MiB behind, and with it every tenant's replies. So a large value
// is not sent: its holder gives the size, and the receiver fetches it, one part at a time.
const (
	// MaxUnfetchedBytes is the largest value that may always be sent whole:
	// one for each of an ordinary tenant's calls in flight is half of what NATS allows.
	MaxUnfetchedBytes = 16 << 10

	// partBytes is small enough not to hold up heartbeats on a slow line.
	partBytes = 256 << 10
	// partTimeout lets the holder stall for as long as a NATS node takes to be replaced.
	partTimeout = 10 * time.Second
	// maxFetches keeps the parts on their way to one role within 8 MiB. A tenant gets an eighth of them.
	maxFetches, maxTenantFetches = 32, 4
)

var errPartsLost = errors.New("the holder of a large value did not send its parts")

// A partRequest is answered with the value's next bytes, as they are.
type partRequest struct {
	Offset int `json:"offset"`
}

// ServeParts holds value for one FetchParts from subject, and calls ready when that may begin.
// It returns once the last part has been sent, or ctx has ended.
func (b *Bus) ServeParts(ctx context.Context, subject string, value []byte, ready func()) {
	requests := make(chan *nats.Msg, 1)
	sub, err := b.conn.ChanSubscribe(subject, requests)
	if err != nil {
		return // the connection has closed, which the receiver notices
	}
	defer unsubscribe(sub)
	ready()
	for end := 0; end < len(value); {
		select {
		case <-ctx.Done():
			return
		case msg := <-requests:
			var asked partRequest
			if json.Unmarshal(msg.Data, &asked) != nil || asked.Offset != end {
				return
			}
			end = min(end+partBytes, len(value))
			b.send(&nats.Msg{Subject: msg.Reply, Data: value[asked.Offset:end]})
		}
	}
}

// FetchParts waits for a tenant's turn, and returns the size bytes that ServeParts holds at subject.
// They come to inbox, which nothing else may use. Like any reply they can be lost, and then it fails.
func (b *Bus) FetchParts(ctx context.Context, tenantID, subject, inbox string, size int) ([]byte, error) {
	if size <= 0 || size > MaxResultBytes {
		return nil, errBadFrame
	}
	done, err := b.fetches.wait(ctx, tenantID, size)
	if err != nil {
		return nil, err
	}
	defer done()
	parts := make(chan *nats.Msg, 1)
	sub, err := b.conn.ChanSubscribe(inbox, parts)
	if err != nil {
		return nil, fmt.Errorf("subscribe to parts: %w", err)
	}
	defer unsubscribe(sub)
	value := make([]byte, 0, size)
	for len(value) < size {
		request, _ := json.Marshal(partRequest{Offset: len(value)}) // one number
		b.send(&nats.Msg{Subject: subject, Reply: inbox, Data: request})
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(partTimeout):
			return nil, errPartsLost
		case part := <-parts:
			if len(part.Data) != min(partBytes, size-len(value)) { // NATS itself answers, with no data, when the holder has gone
				return nil, errPartsLost
			}
			value = append(value, part.Data...)
		}
	}
	return value, nil
}

// A fetchQueue limits one role's fetches. Each waits first behind its own tenant's,
// so one tenant's backlog does not delay another's.
type fetchQueue struct {
	bytes   int
	room    *semaphore.Weighted
	tenants limit.Queue
}

// newFetchQueue lets the fetches under way hold so many bytes in all. A larger one goes alone.
func newFetchQueue(bytes int) *fetchQueue {
	return &fetchQueue{bytes: bytes, room: semaphore.NewWeighted(int64(bytes))}
}

func (q *fetchQueue) wait(ctx context.Context, tenantID string, size int) (done func(), err error) {
	leave, err := q.tenants.Wait(ctx, tenantID, maxTenantFetches)
	if err != nil {
		return nil, err
	}
	weight := int64(min(max(size, q.bytes/maxFetches), q.bytes))
	if err := q.room.Acquire(ctx, weight); err != nil {
		leave()
		return nil, err
	}
	return func() { q.room.Release(weight); leave() }, nil
}
