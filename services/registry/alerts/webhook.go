package alerts

import (
	"context"
	"fmt"

	"google.golang.org/protobuf/types/known/emptypb"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/paste"
	"queqiao/services/registry/access"
	"queqiao/services/registry/alerts/channel"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

// WebhookName names the channel that the webhook RPCs and the config file's "webhook" stand for.
const WebhookName = "webhook"

var noWebhook = &cause.Kind{
	Code: "no_webhook",
	EN:   "No webhook is set.",
	ZH:   "尚未设置 Webhook。",
}

// FromWebhook returns hook as a channel. Every webhook has a secret, but if its URL is that of
// a chat or push service, only a robot's own signing secret is of use.
func FromWebhook(hook *v1.Webhook) *v1.Channel {
	settings := &v1.Channel{Name: WebhookName, Url: paste.URL(hook.GetUrl()), Secret: hook.GetSecret(), Enabled: new(true)}
	if target := targetOf(settings); !target.IsWebhook() && (!target.Signs() || channel.IsWebhookSecret(target.Secret)) {
		settings.Secret = ""
	}
	return settings
}

func asWebhook(shown *v1.Channel) *v1.Webhook {
	status := shown.GetStatus()
	return &v1.Webhook{
		Secret: shown.GetSecret(), Host: status.GetHost(), Managed: shown.GetManaged(),
		LastDeliveryTime: status.GetLastDeliveryTime(), LastFailure: status.GetLastFailure(),
	}
}

// webhookRow returns nil if the caller has no webhook.
func (s *Service) webhookRow(ctx context.Context) (*db.Channel, error) {
	row, err := s.store.ChannelNamed(ctx, access.From(ctx).TenantID, WebhookName)
	if store.IsMissing(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("load a webhook: %w", err)
	}
	return &row, nil
}

// GetWebhook implements AlertService.
func (s *Service) GetWebhook(ctx context.Context, _ *v1.GetWebhookRequest) (*v1.Webhook, error) {
	row, err := s.webhookRow(ctx)
	if row == nil {
		return &v1.Webhook{}, err
	}
	return asWebhook(show(s.store, *row)), nil
}

// SetWebhook implements AlertService.
func (s *Service) SetWebhook(ctx context.Context, req *v1.SetWebhookRequest) (*v1.Webhook, error) {
	shown, err := s.write(ctx, func(tx *store.Store, tenantID string) (edit, error) {
		e, err := editNamed(ctx, tx, tenantID, FromWebhook(req.GetWebhook()))
		if err != nil {
			return e, err
		}
		e.next.Language = e.stored.GetLanguage()
		return e, resource.Editable(e.row.Managed, 0, 0)
	})
	return asWebhook(shown), err
}

// DeleteWebhook implements AlertService.
func (s *Service) DeleteWebhook(ctx context.Context, _ *v1.DeleteWebhookRequest) (*emptypb.Empty, error) {
	row, err := s.webhookRow(ctx)
	if row != nil {
		err = s.delete(ctx, *row)
	}
	return &emptypb.Empty{}, err
}

// TestWebhook implements AlertService.
func (s *Service) TestWebhook(ctx context.Context, _ *v1.TestWebhookRequest) (*v1.Webhook, error) {
	row, err := s.webhookRow(ctx)
	if err != nil {
		return nil, err
	}
	if row == nil {
		return nil, noWebhook.New()
	}
	failure, err := s.test(ctx, row.ID)
	if err != nil {
		return nil, err
	}
	shown, err := get(ctx, s.store, row.ID)
	hook := asWebhook(shown)
	hook.LastFailure = failure
	return hook, err
}
