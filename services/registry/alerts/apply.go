package alerts

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/access"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

// Apply sets a tenant's webhook, and returns what that did. With no secret it keeps the stored one.
// Managed is for the config file, in which a nil hook removes the one that the file had set.
func Apply(ctx context.Context, st *store.Store, tenantID string, hook *v1.Webhook, managed bool) (v1.ConfigAction, error) {
	const nothing = v1.ConfigAction_CONFIG_ACTION_UNSPECIFIED
	row, err := st.Webhook(ctx, tenantID)
	exists := err == nil
	switch {
	case !exists && !store.IsMissing(err):
		return nothing, fmt.Errorf("load a webhook: %w", err)
	case hook == nil && managed && row.Managed:
		return v1.ConfigAction_CONFIG_ACTION_REMOVED, st.DeleteWebhook(ctx, tenantID)
	case hook == nil:
		return nothing, nil
	case row.Managed && !managed:
		return nothing, resource.Managed.New()
	}

	var stored target
	if err := st.Box.OpenJSON(tenantID, row.SealedTarget, &stored); err != nil {
		return nothing, err
	}
	wanted := target{URL: strings.TrimSpace(hook.GetUrl()), Secret: cmp.Or(hook.GetSecret(), stored.Secret, newSecret())}
	host, err := wanted.check()
	if err != nil {
		return nothing, err
	}
	publicOnly := access.From(ctx).PublicOnly
	if wanted.URL == stored.URL { // a member who sets only a new secret takes no trust away
		publicOnly = publicOnly && row.PublicOnly
	}
	if wanted == stored && managed == row.Managed && publicOnly == row.PublicOnly {
		return v1.ConfigAction_CONFIG_ACTION_UNCHANGED, nil
	}
	sealed, err := st.Box.SealJSON(tenantID, wanted)
	if err != nil {
		return nothing, err
	}
	action := v1.ConfigAction_CONFIG_ACTION_CREATED
	if exists {
		action = v1.ConfigAction_CONFIG_ACTION_UPDATED
	}
	return action, st.PutWebhook(ctx, db.PutWebhookParams{ID: tenantID, SealedTarget: sealed, Host: host, Managed: managed, PublicOnly: publicOnly})
}
