package account

import (
	"context"

	"google.golang.org/protobuf/types/known/fieldmaskpb"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

const alertsPath = "/settings/alerts"

func showAlerts(ctx context.Context, r *web.Request) error {
	list, err := r.API.Alerts.ListChannels(ctx, &v1.ListChannelsRequest{})
	if err != nil {
		return err
	}
	blank := &v1.Channel{}
	if r.User().GetLanguage() == "" { // they follow the browser, which the registry cannot
		blank.Language = string(tr.Of(ctx))
	}
	return r.Page(ctx, settingsFrame(ctx), alertsPage(list.GetChannels(), blank))
}

func createChannel(ctx context.Context, r *web.Request) error {
	wanted := web.Edited(&r.Form, &v1.Channel{})
	if err := r.Form.Err(); err != nil {
		return err
	}
	channel, err := r.API.Alerts.CreateChannel(ctx, &v1.CreateChannelRequest{Channel: wanted})
	if err != nil {
		return err
	}
	if channel.GetSecret() != "" {
		return showSecret(ctx, r, channel)
	}
	return r.Done(ui.ChannelPath(channel), tr.T(ctx, "Channel added. Send a test alert to see that it works.", "渠道已添加，请发送测试告警确认它可用。"))
}

func showSecret(ctx context.Context, r *web.Request, channel *v1.Channel) error {
	return r.Show(ctx, ui.Secret(tr.T(ctx, "Saved. Alerts are signed with this secret.", "已保存，告警将用这个密钥签名。"), channel.GetSecret()))
}

func loadChannel(ctx context.Context, r *web.Request) (*v1.Channel, error) {
	return r.API.Alerts.GetChannel(ctx, &v1.GetChannelRequest{Id: r.ID()})
}

func showChannel(ctx context.Context, r *web.Request) error {
	channel, err := loadChannel(ctx, r)
	if err != nil {
		return err
	}
	return r.Page(ctx, settingsFrame(ctx), channelPage(channel))
}

func saveChannel(ctx context.Context, r *web.Request) error {
	stored, err := loadChannel(ctx, r)
	if err != nil {
		return err
	}
	var saved *v1.Channel
	edited := web.Edited(&r.Form, stored)
	changed, err := r.Form.Update(stored, edited, func(mask *fieldmaskpb.FieldMask) (err error) {
		saved, err = r.API.Alerts.UpdateChannel(ctx, &v1.UpdateChannelRequest{Channel: edited, UpdateMask: mask, Clear: r.Form.Cleared()})
		return err
	})
	if err != nil {
		return err
	}
	if saved.GetSecret() != "" {
		return showSecret(ctx, r, saved)
	}
	return r.SavedIf(ctx, changed, ui.ChannelPath(stored))
}

func testChannel(ctx context.Context, r *web.Request) error {
	channel, err := r.API.Alerts.TestChannel(ctx, &v1.TestChannelRequest{Id: r.ID()})
	if err != nil {
		return err
	}
	return r.Done(ui.ChannelPath(channel), tr.T(ctx, "The test alert was delivered.", "测试告警已送达。"))
}

func confirmDeleteChannel(ctx context.Context, r *web.Request) error {
	channel, err := loadChannel(ctx, r)
	if err != nil {
		return err
	}
	return r.ConfirmRemoval(ctx, section, ui.Removal{
		Question: tr.T(ctx, "Delete the channel “%s”?", "删除渠道“%s”？", channel.GetName()),
		Effects:  []string{tr.T(ctx, "It is no longer told when an endpoint or a server goes down.", "接入点或服务出故障时，它将不再收到通知。")},
		Button:   tr.T(ctx, "Delete", "删除"),
		Cancel:   ui.ChannelPath(channel),
	})
}

func deleteChannel(ctx context.Context, r *web.Request) error {
	if _, err := r.API.Alerts.DeleteChannel(ctx, &v1.DeleteChannelRequest{Id: r.ID()}); err != nil {
		return err
	}
	return r.Done(alertsPath, tr.T(ctx, "Channel deleted.", "渠道已删除。"))
}
