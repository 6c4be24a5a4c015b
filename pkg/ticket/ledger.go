package ticket

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"queqiao/pkg/cause"
)

const (
	// tenantBytes holds seven of the longest texts, and trustedBytes half of the bucket.
	tenantBytes, trustedBytes = 32 << 20, bucketBytes / 2
	// entryBytes is charged for each entry beside its content: its key, and NATS's own records.
	entryBytes = 512
	// reserveBytes is kept for entries without content, so that long results cannot block confirmations.
	reserveBytes = 2 << 20
)

// Full is the failure of a tenant that has kept all that it may.
var Full = &cause.Kind{
	Code: "tickets_full",
	EN:   "This account has too many results waiting to be collected, so nothing more can be kept for some minutes.",
	ZH:   "此账户等待领取的结果过多，几分钟内无法再保存新的内容。",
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

// A claim is one entry that waits to be counted.
type claim struct {
	bytes, limit int
	fits         bool
	settled      chan error
}

// charge counts one entry against its tenant's bound, for the whole cluster. Claims that arrive
// during one write share the next, since a hung server brings thousands to their deadline at once.
func (s *Store) charge(ctx context.Context, bucket jetstream.KeyValue, owner Owner, contentBytes int) error {
	c := &claim{bytes: entryBytes + contentBytes, limit: tenantBytes, settled: make(chan error, 1)}
	if owner.Trusted {
		c.limit = trustedBytes
	}
	if contentBytes > 0 {
		c.limit -= reserveBytes
	}
	s.mu.Lock()
	waiting, settling := s.claims[owner.TenantID]
	s.claims[owner.TenantID] = append(waiting, c)
	s.mu.Unlock()
	if !settling {
		go s.settle(bucket, owner.TenantID)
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

// settle writes a tenant's claims to its ledger until none is waiting.
func (s *Store) settle(bucket jetstream.KeyValue, tenantID string) {
	for claims := s.takeClaims(tenantID); claims != nil; claims = s.takeClaims(tenantID) {
		ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
		err := addToLedger(ctx, bucket, tenantID, claims)
		for lostRace(err) {
			err = addToLedger(ctx, bucket, tenantID, claims)
		}
		cancel()
		for _, c := range claims {
			c.settled <- err
		}
	}
}

func (s *Store) takeClaims(tenantID string) []*claim {
	s.mu.Lock()
	defer s.mu.Unlock()
	claims := s.claims[tenantID]
	if s.claims[tenantID] = nil; claims == nil {
		delete(s.claims, tenantID)
	}
	return claims
}

func addToLedger(ctx context.Context, bucket jetstream.KeyValue, tenantID string, claims []*claim) error {
	key, stored, revision := "bytes."+tenantID, ledger{}, uint64(0)
	entry, err := bucket.Get(ctx, key)
	if err == nil {
		revision, err = entry.Revision(), json.Unmarshal(entry.Value(), &stored)
	}
	if err != nil && !errors.Is(err, jetstream.ErrKeyNotFound) {
		return fmt.Errorf("read a ledger: %w", err)
	}
	now := time.Now()
	for _, c := range claims {
		c.fits = stored.add(now, c.bytes, c.limit)
	}
	encoded, err := json.Marshal(stored)
	if err == nil {
		_, err = bucket.Update(ctx, key, encoded, revision)
	}
	return err
}
