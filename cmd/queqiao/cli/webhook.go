package cli

import (
	"github.com/spf13/cobra"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

func webhookCommand() *cobra.Command {
	return group("webhook", `Manage the channel named "webhook"`,
		webhookSet(),
		command("get", "Show the webhook", func(s *session, _ []string) error {
			return s.showWebhook(s.alerts().GetWebhook(s.ctx, &v1.GetWebhookRequest{}))
		}),
		command("test", "Send a test alert now", func(s *session, _ []string) error {
			webhook, err := s.alerts().TestWebhook(s.ctx, &v1.TestWebhookRequest{})
			if webhook.GetLastFailure() != nil {
				err = cause.Wrap(webhook.GetLastFailure())
			}
			return s.show(webhook, err, line("Delivered."))
		}),
		command("delete", "Delete the webhook", func(s *session, _ []string) error {
			done, err := s.alerts().DeleteWebhook(s.ctx, &v1.DeleteWebhookRequest{})
			return s.show(done, err, line("Deleted."))
		}),
	)
}

func webhookSet() *cobra.Command {
	webhook := &v1.Webhook{}
	cmd := command("set", "Set the URL to which alerts are posted", func(s *session, _ []string) error {
		return s.showWebhook(s.alerts().SetWebhook(s.ctx, &v1.SetWebhookRequest{Webhook: webhook}))
	})
	f := fields{cmd.Flags()}
	f.secret(&webhook.Url, "url", "url", "where to post")
	f.secret(&webhook.Secret, "secret", "secret", "what signs each alert (default a new one, shown once)")
	cmd.MarkFlagsOneRequired("url")
	return cmd
}

func (s *session) showWebhook(webhook *v1.Webhook, err error) error {
	if webhook.GetHost() == "" {
		return s.show(webhook, err, line("No webhook is set."))
	}
	return s.show(webhook, err, details(
		"Host", webhook.GetHost(), "Secret (shown once)", webhook.GetSecret(), "From the config file", webhook.GetManaged(),
		"Last delivery", webhook.GetLastDeliveryTime(), "Last failure", cause.Local(webhook.GetLastFailure()),
	))
}
