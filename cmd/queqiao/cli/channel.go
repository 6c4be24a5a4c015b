package cli

import (
	"github.com/spf13/cobra"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

var channelKind = kind{"channel", "渠道", func(s *session, _ string, _ int) ([]named, error) {
	list, err := s.alerts().ListChannels(s.ctx, &v1.ListChannelsRequest{})
	return namesOf(list.GetChannels(), err)
}}

func channelCommand() *cobra.Command {
	cmd := group("channel", "Be told when an endpoint or server goes down or recovers",
		channelAdd(), channelUpdate(),
		command("list", "List the channels to which alerts go", func(s *session, _ []string) error {
			list, err := s.alerts().ListChannels(s.ctx, &v1.ListChannelsRequest{})
			return s.show(list, err, table(list.GetChannels(), "NAME|KIND|HOST|DISABLED|LAST DELIVERY|LAST FAILURE", func(c *v1.Channel) []any {
				status := c.GetStatus()
				return []any{c.GetName(), status.GetKind(), status.GetHost(), !c.GetEnabled(), status.GetLastDeliveryTime(), cause.Local(status.GetLastFailure())}
			}))
		}),
		command("get CHANNEL", "Show a channel and its last delivery", on(channelKind, func(s *session, id string) error {
			return s.showChannel(s.alerts().GetChannel(s.ctx, &v1.GetChannelRequest{Id: id}))
		})),
		command("test CHANNEL", "Send a test alert now", on(channelKind, func(s *session, id string) error {
			channel, err := s.alerts().TestChannel(s.ctx, &v1.TestChannelRequest{Id: id})
			return s.show(channel, err, line("Delivered."))
		})),
		command("delete CHANNEL", "Delete a channel", on(channelKind, func(s *session, id string) error {
			done, err := s.alerts().DeleteChannel(s.ctx, &v1.DeleteChannelRequest{Id: id})
			return s.show(done, err, line("Deleted."))
		})),
	)
	cmd.AddCommand(switches("CHANNEL", "Send it alerts again", "Send it no alerts", func(enabled bool) func(*session, []string) error {
		return on(channelKind, func(s *session, id string) error {
			return s.showChannel(s.alerts().UpdateChannel(s.ctx, &v1.UpdateChannelRequest{
				Channel: &v1.Channel{Id: id, Enabled: &enabled}, UpdateMask: only("enabled"),
			}))
		})
	})...)
	return cmd
}

func (s *session) alerts() v1.AlertServiceClient { return v1.NewAlertServiceClient(s.conn) }

func channelAdd() *cobra.Command {
	channel := &v1.Channel{}
	cmd := command("add NAME", "Add a chat robot, a push service or a webhook", func(s *session, args []string) error {
		channel.Name = args[0]
		return s.showChannel(s.alerts().CreateChannel(s.ctx, &v1.CreateChannelRequest{Channel: channel}))
	})
	cmd.Example = "  queqiao channel add team --url - < robot-url.txt\n  queqiao channel add phone --kind ntfy --url https://push.example.com/alerts"
	declareChannel(cmd, channel)
	cmd.MarkFlagsOneRequired("url")
	return cmd
}

func channelUpdate() *cobra.Command {
	request := &v1.UpdateChannelRequest{Channel: &v1.Channel{}}
	cmd := command("update CHANNEL", "Change the settings that are given", on(channelKind, func(s *session, id string) (err error) {
		if request.UpdateMask, err = s.mask(request.GetClear()...); err != nil {
			return err
		}
		request.Channel.Id = id
		return s.showChannel(s.alerts().UpdateChannel(s.ctx, request))
	}))
	declareChannel(cmd, request.Channel).text(&request.Channel.Name, "name", "name", "new name")
	cmd.Flags().StringSliceVar(&request.Clear, "clear", nil, `"secret" drops the stored secret`)
	return cmd
}

func declareChannel(cmd *cobra.Command, channel *v1.Channel) fields {
	f := fields{cmd.Flags()}
	f.secret(&channel.Url, "url", "url", "where to post")
	f.secret(&channel.Secret, "secret", "secret", "a robot's signing secret, an ntfy token, or a webhook's secret (default a new one, shown once)")
	f.text(&channel.Language, "language", "language", "en or zh-CN (default the tenant's)")
	enumFlag(cmd, "kind", "the service, if the URL does not show it", func(kind v1.ChannelKind) { channel.Kind = kind })
	f.sets("kind", "kind")
	return f
}

func (s *session) showChannel(channel *v1.Channel, err error) error {
	status := channel.GetStatus()
	return s.show(channel, err, details(
		"Name", channel.GetName(), "ID", channel.GetId(), "Kind", status.GetKind(), "Host", status.GetHost(), "Language", channel.GetLanguage(),
		"Secret (shown once)", channel.GetSecret(), "Disabled", !channel.GetEnabled(), "From the config file", channel.GetManaged(),
		"Last delivery", status.GetLastDeliveryTime(), "Last failure", cause.Local(status.GetLastFailure()),
	))
}
