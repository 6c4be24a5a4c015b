// Package alerts tells a tenant's webhook when its endpoints and servers go down or recover,
// and before a token expires. It serves AlertService.
package alerts

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"google.golang.org/protobuf/types/known/emptypb"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/netguard"
	"queqiao/services/registry/access"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store"
)

// defaultDownAfter outlasts a restart, a failover and a router's reboot.
const defaultDownAfter = 2 * time.Minute

var noWebhook = &cause.Kind{
	Code: "no_webhook",
	EN:   "No webhook is set.",
	ZH:   "尚未设置 Webhook。",
}

// Service finds and sends alerts.
type Service struct {
	v1.UnimplementedAlertServiceServer

	store     *store.Store
	log       *slog.Logger
	downAfter time.Duration
	clients   map[bool]*http.Client // by whether the tenant is trusted
}

// New returns a service that alerts on what has been down for downAfter, or for 2 minutes if that is zero.
func New(st *store.Store, guard netguard.Guard, downAfter time.Duration, log *slog.Logger) *Service {
	return &Service{store: st, log: log, downAfter: cmp.Or(downAfter, defaultDownAfter), clients: map[bool]*http.Client{
		true: newHTTPClient(guard.Transport(true)), false: newHTTPClient(guard.Transport(false)),
	}}
}

// GetWebhook implements AlertService.
func (s *Service) GetWebhook(ctx context.Context, _ *v1.GetWebhookRequest) (*v1.Webhook, error) {
	row, err := s.store.Webhook(ctx, access.From(ctx).TenantID)
	if store.IsMissing(err) {
		return &v1.Webhook{}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("load a webhook: %w", err)
	}
	failure, err := store.Decode[v1.Cause](row.LastFailure)
	return &v1.Webhook{Host: row.Host, Managed: row.Managed, LastDeliveryTime: store.Timestamp(row.DeliveredAt), LastFailure: failure}, err
}

// SetWebhook implements AlertService.
func (s *Service) SetWebhook(ctx context.Context, req *v1.SetWebhookRequest) (*v1.Webhook, error) {
	hook := &v1.Webhook{Url: req.GetWebhook().GetUrl(), Secret: cmp.Or(req.GetWebhook().GetSecret(), newSecret())}
	if _, err := Apply(ctx, s.store, access.From(ctx).TenantID, hook, false); err != nil {
		return nil, err
	}
	shown, err := s.GetWebhook(ctx, nil)
	if err == nil && req.GetWebhook().GetSecret() == "" {
		shown.Secret = hook.GetSecret()
	}
	return shown, err
}

// DeleteWebhook implements AlertService. Alerts that wait are dropped.
func (s *Service) DeleteWebhook(ctx context.Context, _ *v1.DeleteWebhookRequest) (*emptypb.Empty, error) {
	hook, err := s.GetWebhook(ctx, nil)
	if err != nil {
		return nil, err
	}
	if hook.GetManaged() {
		return nil, resource.Managed.New()
	}
	return &emptypb.Empty{}, s.store.DeleteWebhook(ctx, access.From(ctx).TenantID)
}

// TestWebhook implements AlertService. The outcome is in the response's last_failure.
func (s *Service) TestWebhook(ctx context.Context, _ *v1.TestWebhookRequest) (*v1.Webhook, error) {
	body, err := testAlert().encode()
	if err != nil {
		return nil, err
	}
	if _, err := s.deliver(ctx, access.From(ctx).TenantID, store.NewID(), body); store.IsMissing(err) {
		return nil, noWebhook.New()
	} else if err != nil {
		return nil, err
	}
	return s.GetWebhook(ctx, nil)
}
