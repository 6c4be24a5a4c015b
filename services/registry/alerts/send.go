package alerts

import (
	"context"
	"fmt"
	"sync"
	"time"

	"queqiao/pkg/backoff"
	"queqiao/services/registry/alerts/channel"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

const (
	// maxSenders is how many channels one registry posts to at once, so that slow ones delay no others.
	maxSenders = 32
	// turn is how long one webhook may keep a sender before others get theirs.
	turn = 5 * time.Second
	// claimTime outlasts a turn and its last request, and is what a registry's death in one costs.
	claimTime = turn + maxRateWait + channel.Timeout + 5*time.Second
	// maxSummarized is how many alerts one message stands for. It keeps a sender to a few megabytes.
	maxSummarized = 10_000
)

// Send posts queued alerts until ctx ends, and then returns nil. Each channel gets its own in order.
func (s *Service) Send(ctx context.Context) error {
	var senders sync.WaitGroup
	defer senders.Wait()
	busy := make(chan struct{}, maxSenders)
	for backoff.Sleep(ctx, min(s.ScanInterval(), time.Second)) {
		claims, err := s.store.ClaimChannels(ctx, claimTime.Seconds(), int32(maxSenders-len(busy)))
		s.report(ctx, err)
		for _, claim := range claims {
			busy <- struct{}{}
			senders.Go(func() {
				s.report(ctx, s.takeTurn(ctx, claim))
				<-busy
			})
		}
	}
	return nil
}

// report leaves out an outage of the database, which is logged elsewhere, a channel that was just deleted,
// and one that is busy with tests.
func (s *Service) report(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil && store.Explain(err) == nil && !tooSoon.Is(err) {
		s.log.WarnContext(ctx, "cannot send alerts", "err", err)
	}
}

// takeTurn sends a person one message for all that waits, and a program one for each alert.
// It lets a request that is under way finish after ctx ends, so that a restart sends nothing twice.
func (s *Service) takeTurn(ctx context.Context, claim db.ClaimChannelsRow) error {
	claimed, cancel := context.WithTimeout(context.WithoutCancel(ctx), claimTime)
	defer cancel()
	for start := time.Now(); ctx.Err() == nil && time.Since(start) < turn; {
		to, err := s.destination(claimed, claim.TenantID, claim.ID)
		if err != nil {
			return err
		}
		if !to.IsWebhook() {
			return s.sendSummary(claimed, to)
		}
		if sent, err := s.sendOldest(claimed, to, 1); err != nil {
			return err
		} else if !sent {
			break
		}
	}
	return s.store.ReleaseChannel(claimed, 0, claim.ID)
}

// sendSummary waits for a scan that adds nothing, or for six, because what fails together is not all noticed at once.
func (s *Service) sendSummary(ctx context.Context, to destination) error {
	age, err := s.store.AlertAges(ctx, to.row.ID)
	if err != nil {
		return fmt.Errorf("load the ages of alerts: %w", err)
	}
	scan := s.ScanInterval()
	wait := min(scan*3/2-seconds(age.Newest), 6*scan-seconds(age.Oldest))
	if wait <= 0 {
		if _, err := s.sendOldest(ctx, to, maxSummarized); err != nil {
			return err
		}
	}
	return s.store.ReleaseChannel(ctx, max(wait, 0).Seconds(), to.row.ID)
}

// sendOldest sends up to limit alerts as one message, and deletes them if it is accepted.
func (s *Service) sendOldest(ctx context.Context, to destination, limit int32) (sent bool, err error) {
	queued, err := s.store.OldestAlerts(ctx, to.row.ID, limit)
	if err != nil || len(queued) == 0 {
		return false, err
	}
	m, err := to.word(queued)
	if err != nil {
		return false, err
	}
	if failure, err := s.deliver(ctx, to, m); failure != nil || err != nil {
		return false, err
	}
	ids := make([]string, len(queued))
	for i, row := range queued {
		ids[i] = row.ID
	}
	return true, s.store.DeleteAlerts(ctx, to.row.ID, ids)
}
