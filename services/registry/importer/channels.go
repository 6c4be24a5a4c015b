package importer

import (
	"context"
	"slices"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/alerts"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store/db"
)

const (
	channelKind = "channel"
	// webhookKind is for the file's "webhook", which is the channel of that name.
	webhookKind = "webhook"
	// maxChannelEntries is well above what a tenant may have, and bounds the queries that refusing the rest takes.
	maxChannelEntries = 100
)

func (l *loader) loadChannels(ctx context.Context) error {
	channels := l.config.GetChannels()
	var webhook *v1.Channel
	if l.config.GetWebhook() != nil {
		webhook = alerts.FromWebhook(l.config.GetWebhook())
		channels = append([]*v1.Channel{webhook}, channels...)
	}
	if len(channels) == 0 && !l.Update {
		return nil
	}
	if err := resource.Size(nil, "channels", len(channels), maxChannelEntries); err != nil {
		return err
	}
	if _, err := l.tx.LockTenant(ctx, l.tenantID); err != nil {
		return err
	}
	stored, err := l.tx.Channels(ctx, l.tenantID)
	if err != nil {
		return err
	}
	if err := l.removeChannels(ctx, stored, channels); err != nil {
		return err
	}
	seen := map[string]bool{}
	for _, channel := range channels {
		kind, name := channelKind, channel.GetName()
		if channel == webhook {
			kind = webhookKind
		}
		existing := slices.IndexFunc(stored, func(row db.Channel) bool { return row.Name == name })
		switch {
		case seen[name]:
			err = l.skip(kind, name, repeatedName.New())
		case existing >= 0:
			// An import only adds, but it does set the webhook.
			row := stored[existing]
			err = l.loadStoredChannel(ctx, kind, channel, row, l.Managed || l.mayChange(row.Managed) || channel == webhook && !l.Update)
		default:
			_, err = l.loadChannel(ctx, kind, channel)
		}
		if err != nil {
			return err
		}
		seen[name] = true
	}
	return nil
}

// loadChannel returns the entry that it reports, or nil if it skips the channel.
func (l *loader) loadChannel(ctx context.Context, kind string, channel *v1.Channel) (*v1.ConfigEntry, error) {
	id, action, err := alerts.Load(ctx, l.tx, l.tenantID, channel, l.Managed, l.config.GetExported())
	if err != nil {
		return nil, l.skip(kind, channel.GetName(), err)
	}
	return l.report(kind, channel.GetName(), id, action), nil
}

func (l *loader) loadStoredChannel(ctx context.Context, kind string, channel *v1.Channel, row db.Channel, replace bool) error {
	changes, err := alerts.Compare(ctx, l.tx, l.tenantID, channel, l.config.GetExported())
	if err != nil {
		return l.skip(kind, row.Name, err)
	}
	if !replace {
		l.keep(kind, row.Name, row.ID, row.Name, row.Managed, changes)
		return nil
	}
	report, err := l.loadChannel(ctx, kind, channel)
	if report != nil && l.Apply {
		report.Changes = changes
	}
	return err
}

// removeChannels deletes those that the config file no longer has. A broken entry keeps what is stored.
func (l *loader) removeChannels(ctx context.Context, stored []db.Channel, wanted []*v1.Channel) error {
	brokenChannels, brokenWebhook := l.skippedEntries(channelKind), l.skippedEntries(webhookKind)
	for _, row := range stored {
		named := slices.ContainsFunc(wanted, func(channel *v1.Channel) bool { return channel.GetName() == row.Name })
		if !l.mayChange(row.Managed) || named || brokenChannels[row.Name] != nil || brokenWebhook[row.Name] != nil || !l.prunes(row.Name) {
			continue
		}
		if err := l.tx.DeleteChannel(ctx, row.ID); err != nil {
			return err
		}
		kind := channelKind
		if row.Name == alerts.WebhookName {
			kind = webhookKind
		}
		l.report(kind, row.Name, row.ID, removed)
	}
	return nil
}
