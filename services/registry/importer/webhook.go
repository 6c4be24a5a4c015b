package importer

import (
	"context"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/alerts"
)

// webhookKind is both the kind and the name of the webhook's entry in a report.
const webhookKind = "webhook"

func (l *loader) loadWebhook(ctx context.Context) error {
	if len(l.skippedEntries(webhookKind)) > 0 { // a broken entry keeps what is stored
		return nil
	}
	action, err := alerts.Apply(ctx, l.tx, l.tenantID, l.config.GetWebhook(), l.managed)
	if err != nil {
		return l.skip(webhookKind, webhookKind, err)
	}
	if action != v1.ConfigAction_CONFIG_ACTION_UNSPECIFIED {
		l.report(webhookKind, webhookKind, "", action)
	}
	return nil
}
