package ticket

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"queqiao/pkg/bus"
	"queqiao/pkg/cause"
)

const (
	// tenantBytes holds seven of the longest texts. Trusted tenants are limited only by what is free.
	tenantBytes = 32 << 20
	// entryBytes is charged for each entry beside its content: its key, and NATS's own records.
	entryBytes = 512
)

// Full is the failure of a tenant that has kept all that it may.
var Full = &cause.Kind{
	Code: "tickets_full",
	EN:   "Too many results are waiting to be collected, so nothing more can be kept for some minutes.",
	ZH:   "等待领取的结果过多，几分钟内无法再保存新的内容。",
}

// A ledger is the bytes that a tenant stored, by Unix minute. Entries expire, so old minutes just drop out.
type ledger map[int64]int

// add counts bytes, unless the total would then be over the limit.
func (l ledger) add(now time.Time, bytes, limit int) bool {
	total := bytes
	for minute, stored := range l {
		if now.Sub(time.Unix((minute+1)*60, 0)) > Lifetime {
			delete(l, minute)
			continue
		}
		total += stored
	}
	if total > limit {
		return false
	}
	l[now.Unix()/60] += bytes
	return true
}

// An account is what one ledger counts. A tenant's entries without content, such as confirmation codes,
// have their own, so that long results cannot block them.
type account struct {
	tenantID         string
	trusted, content bool
}

// limit returns the most that the account may hold in a bucket with so many bytes free. That is no more
// than it leaves to others, so each greedy tenant takes half of what remains. Content leaves the last eighth.
func (a account) limit(free, size int) int {
	if a.content {
		free -= size / 8
	}
	if a.trusted {
		return free
	}
	return min(free, tenantBytes)
}

// A claim is one entry that waits to be counted.
type claim struct {
	bytes   int
	fits    bool
	settled chan error
}

// charge counts one entry against its tenant's limit, for the whole cluster. Claims that arrive
// during one write share the next, since a hung server brings thousands to their deadline at once.
func (s *Store) charge(ctx context.Context, bucket jetstream.KeyValue, owner Owner, contentBytes int) error {
	a := account{owner.TenantID, owner.Trusted, contentBytes > 0}
	c := &claim{bytes: entryBytes + contentBytes, settled: make(chan error, 1)}
	s.mu.Lock()
	waiting, settling := s.claims[a]
	s.claims[a] = append(waiting, c)
	s.mu.Unlock()
	if !settling {
		go s.settle(bucket, a)
	}
	select {
	case err := <-c.settled:
		if err == nil && !c.fits {
			return Full.New()
		}
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// settle writes an account's claims to its ledger until none is waiting.
func (s *Store) settle(bucket jetstream.KeyValue, a account) {
	for claims := s.takeClaims(a); claims != nil; claims = s.takeClaims(a) {
		ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
		err := s.addToLedger(ctx, bucket, a, claims)
		for lostRace(err) {
			err = s.addToLedger(ctx, bucket, a, claims)
		}
		cancel()
		for _, c := range claims {
			c.settled <- err
		}
	}
}

func (s *Store) takeClaims(a account) []*claim {
	s.mu.Lock()
	defer s.mu.Unlock()
	claims := s.claims[a]
	if s.claims[a] = nil; claims == nil {
		delete(s.claims, a)
	}
	return claims
}

func (s *Store) addToLedger(ctx context.Context, bucket jetstream.KeyValue, a account, claims []*claim) error {
	stream, err := s.bus.JetStream().Stream(ctx, bus.Tickets.Name()) // bucket.Status is not safe for concurrent use
	if err != nil {
		return fmt.Errorf("read the bucket's size: %w", err)
	}
	key, stored, revision := "entries."+a.tenantID, ledger{}, uint64(0)
	if a.content {
		key = "bytes." + a.tenantID
	}
	entry, err := bucket.Get(ctx, key)
	if err == nil {
		revision, err = entry.Revision(), json.Unmarshal(entry.Value(), &stored)
	}
	if err != nil && !errors.Is(err, jetstream.ErrKeyNotFound) {
		return fmt.Errorf("read a ledger: %w", err)
	}
	now, size := time.Now(), int(stream.CachedInfo().Config.MaxBytes)
	free := size - int(stream.CachedInfo().State.Bytes)
	for _, c := range claims {
		if c.fits = stored.add(now, c.bytes, a.limit(free-c.bytes, size)); c.fits {
			free -= c.bytes
		}
	}
	encoded, err := json.Marshal(stored)
	if err == nil {
		_, err = bucket.Update(ctx, key, encoded, revision)
	}
	return err
}
