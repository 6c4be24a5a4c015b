package alerts

import (
	"context"
	"fmt"
	"sync"
	"time"

	"queqiao/pkg/backoff"
	"queqiao/services/registry/store"
)

const (
	// maxSenders is how many webhooks one registry posts to at once, so that slow ones delay no others.
	maxSenders = 32
	// turn is how long one webhook may keep a sender before others get theirs.
	turn = 5 * time.Second
	// claimTime outlasts a turn and its last request, and is what a registry's death in one costs.
	claimTime = turn + 2*sendTimeout
)

var retry = backoff.Policy{Min: time.Second, Max: 5 * time.Minute}

// Send posts queued alerts until ctx ends, and then returns nil. Each webhook gets its own in order.
func (s *Service) Send(ctx context.Context) error {
	var senders sync.WaitGroup
	defer senders.Wait()
	busy := make(chan struct{}, maxSenders)
	for backoff.Sleep(ctx, min(s.ScanInterval(), time.Second)) {
		tenantIDs, err := s.store.ClaimWebhooks(ctx, claimTime.Seconds(), int32(maxSenders-len(busy)))
		s.report(ctx, err)
		for _, tenantID := range tenantIDs {
			busy <- struct{}{}
			senders.Go(func() {
				s.report(ctx, s.takeTurn(ctx, tenantID))
				<-busy
			})
		}
	}
	return nil
}

// report leaves out an outage of the database, which is logged elsewhere, and a webhook that was just deleted.
func (s *Service) report(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil && store.Explain(err) == nil {
		s.log.WarnContext(ctx, "cannot send alerts", "err", err)
	}
}

// takeTurn lets a request that is under way finish after ctx ends, so that a restart sends nothing twice.
func (s *Service) takeTurn(ctx context.Context, tenantID string) error {
	claimed, cancel := context.WithTimeout(context.WithoutCancel(ctx), claimTime)
	defer cancel()
	for start := time.Now(); ctx.Err() == nil && time.Since(start) < turn; {
		alert, err := s.store.OldestAlert(claimed, tenantID)
		if store.IsMissing(err) {
			break
		}
		if err != nil {
			return fmt.Errorf("load an alert: %w", err)
		}
		if accepted, err := s.deliver(claimed, tenantID, alert.ID, alert.Body); err != nil {
			return err
		} else if !accepted {
			break
		}
		if err := s.store.DeleteAlert(claimed, alert.ID); err != nil {
			return fmt.Errorf("delete a sent alert: %w", err)
		}
	}
	return s.store.ReleaseWebhook(claimed, tenantID)
}

// deliver posts one alert to a tenant's webhook, and stores how that went.
func (s *Service) deliver(ctx context.Context, tenantID, alertID string, body []byte) (accepted bool, err error) {
	hook, err := s.store.Webhook(ctx, tenantID)
	if err != nil {
		return false, fmt.Errorf("load a webhook: %w", err)
	}
	tenant, err := s.store.Tenant(ctx, tenantID)
	if err != nil {
		return false, fmt.Errorf("load a webhook's tenant: %w", err)
	}
	var t target
	if err := s.store.Box.OpenJSON(tenantID, hook.SealedTarget, &t); err != nil {
		return false, err
	}
	failure := t.post(ctx, s.clients[tenant.Trusted && !hook.PublicOnly], alertID, body)
	if failure == nil {
		return true, s.store.NoteWebhookSuccess(ctx, tenantID)
	}
	encoded, err := store.Encode(failure.Cause)
	if err != nil {
		return false, err
	}
	return false, s.store.NoteWebhookFailure(ctx, encoded, retry.Delay(int(hook.Failures)).Seconds(), tenantID)
}
