package cli

import (
	"github.com/spf13/cobra"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

func webhookCommand() *cobra.Command {
	return group("webhook", tr(`Manage the channel named "webhook"`, `管理名为“webhook”的告警渠道`),
		webhookSet(),
		command("get", tr("Show the webhook", "查看 Webhook"), func(s *session, _ []string) error {
			return s.showWebhook(s.alerts().GetWebhook(s.ctx, &v1.GetWebhookRequest{}))
		}),
		command("test", tr("Send a test alert now", "立即发送一条测试告警"), func(s *session, _ []string) error {
			webhook, err := s.alerts().TestWebhook(s.ctx, &v1.TestWebhookRequest{})
			if webhook.GetLastFailure() != nil {
				err = cause.Wrap(webhook.GetLastFailure())
			}
			return s.show(webhook, err, block(tr("Delivered.", "已送达。")))
		}),
		command("delete", tr("Delete the webhook", "删除 Webhook"), func(s *session, _ []string) error {
			done, err := s.alerts().DeleteWebhook(s.ctx, &v1.DeleteWebhookRequest{})
			return s.show(done, err, block(tr("Deleted.", "已删除。")))
		}),
	)
}

func webhookSet() *cobra.Command {
	webhook := &v1.Webhook{}
	cmd := command("set", tr("Set the URL to which alerts are posted", "设置接收告警的地址"), func(s *session, _ []string) error {
		return s.showWebhook(s.alerts().SetWebhook(s.ctx, &v1.SetWebhookRequest{Webhook: webhook}))
	})
	f := fields{cmd.Flags()}
	f.secret(&webhook.Url, "url", "url", tr("where to post", "告警发往的地址"))
	f.secret(&webhook.Secret, "secret", "secret", tr("what signs each alert (default a new one, shown once)", "给告警签名的密钥（默认自动生成，只显示一次）"))
	cmd.MarkFlagsOneRequired("url")
	return cmd
}

func (s *session) showWebhook(webhook *v1.Webhook, err error) error {
	if webhook.GetHost() == "" {
		return s.show(webhook, err, block(tr("No webhook is set.", "尚未设置 Webhook。")))
	}
	return s.show(webhook, err, details(
		"Host", webhook.GetHost(), "Secret (shown once)", webhook.GetSecret(), "From the config file", webhook.GetManaged(),
		"Last delivery", webhook.GetLastDeliveryTime(), "Last failure", cause.Local(webhook.GetLastFailure()),
	))
}
