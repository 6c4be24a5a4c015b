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
	cmd := group("channel", tr("Be told when an endpoint or server goes down or recovers", "管理告警渠道：接入点或服务出故障、恢复时通知你"),
		channelAdd(), channelUpdate(),
		command("list", tr("List the channels to which alerts go", "列出告警渠道"), func(s *session, _ []string) error {
			list, err := s.alerts().ListChannels(s.ctx, &v1.ListChannelsRequest{})
			return s.show(list, err, table(list.GetChannels(), "NAME|KIND|HOST|DISABLED|LAST DELIVERY|LAST FAILURE", func(c *v1.Channel) []any {
				status := c.GetStatus()
				return []any{c.GetName(), status.GetKind(), status.GetHost(), !c.GetEnabled(), status.GetLastDeliveryTime(), cause.Local(status.GetLastFailure())}
			}))
		}),
		command("get CHANNEL", tr("Show a channel and its last delivery", "查看渠道及其最近一次发送情况"), on(channelKind, func(s *session, id string) error {
			return s.showChannel(s.alerts().GetChannel(s.ctx, &v1.GetChannelRequest{Id: id}))
		})),
		command("test CHANNEL", tr("Send a test alert now", "立即发送一条测试告警"), on(channelKind, func(s *session, id string) error {
			channel, err := s.alerts().TestChannel(s.ctx, &v1.TestChannelRequest{Id: id})
			return s.show(channel, err, block(tr("Delivered.", "已送达。")))
		})),
		command("delete CHANNEL", tr("Delete a channel", "删除渠道"), on(channelKind, func(s *session, id string) error {
			done, err := s.alerts().DeleteChannel(s.ctx, &v1.DeleteChannelRequest{Id: id})
			return s.show(done, err, block(tr("Deleted.", "已删除。")))
		})),
	)
	cmd.AddCommand(switches("CHANNEL", tr("Send it alerts again", "恢复向该渠道发送告警"), tr("Send it no alerts", "停止向该渠道发送告警"), func(enabled bool) func(*session, []string) error {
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
	cmd := command("add NAME", tr("Add a chat robot, a push service or a webhook", "添加群机器人、推送服务或 Webhook"), func(s *session, args []string) error {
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
	cmd := command("update CHANNEL", tr("Change the settings that are given", "修改设置，未指定的保持不变"), on(channelKind, func(s *session, id string) (err error) {
		if request.UpdateMask, err = s.mask(request.GetClear()...); err != nil {
			return err
		}
		request.Channel.Id = id
		return s.showChannel(s.alerts().UpdateChannel(s.ctx, request))
	}))
	declareChannel(cmd, request.Channel).text(&request.Channel.Name, "name", "name", tr("new name", "新名称"))
	cmd.Flags().StringSliceVar(&request.Clear, "clear", nil, tr(`"secret" drops the stored secret`, `填 "secret" 则清除已保存的密钥`))
	return cmd
}

func declareChannel(cmd *cobra.Command, channel *v1.Channel) fields {
	f := fields{cmd.Flags()}
	f.secret(&channel.Url, "url", "url", tr("where to post", "告警发往的地址"))
	f.secret(&channel.Secret, "secret", "secret", tr("a robot's signing secret, an ntfy token, or a webhook's secret (default a new one, shown once)",
		"机器人的加签密钥、ntfy 令牌或 Webhook 密钥（Webhook 默认自动生成，只显示一次）"))
	f.text(&channel.Language, "language", "language", tr("en or zh-CN (default the tenant's)", "消息的语言，en 或 zh-CN（默认跟随租户）"))
	enumFlag(cmd, "kind", tr("the service, if the URL does not show it", "渠道类型，无法从地址判断时填写"), func(kind v1.ChannelKind) { channel.Kind = kind })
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
