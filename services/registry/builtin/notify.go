package builtin

import (
	"context"
	"encoding/json"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/alerts"
	"queqiao/services/registry/store"
)

const (
	// An endpoint may send notifyBurst messages at once, and then one each notifyGap. That is more
	// than a person asks for, and keeps a model in a loop from filling a phone.
	notifyBurst, notifyGap = 10, 3 * time.Minute
	// maxMessageRunes arrives whole, with its title, at WeCom, which takes the least.
	maxMessageRunes = 400
)

var (
	noChannel = &cause.Kind{
		Code: "notify_channel_missing",
		EN:   "The tool notify cannot send, because no enabled alert channel is named %q. Choose one in the server's settings.",
		ZH:   "没有名为 %q 且已启用的告警渠道，因此 notify 工具无法发送消息。请在服务设置中选择一个渠道。",
	}
	badMessage = &cause.Kind{
		Code: "message_length",
		EN:   "The message was not sent: it must have 1 to %d characters.",
		ZH:   "消息未发送：内容须为 1 到 %d 个字符。",
	}
	tooManyMessages = &cause.Kind{
		Code: "too_many_messages",
		EN:   "The message was not sent: this agent has sent too many. It may send another within %d minutes.",
		ZH:   "消息未发送：此智能体发送得过于频繁，%d 分钟内可以再发一条。",
	}
)

type notifier struct {
	store  *store.Store
	alerts *alerts.Service
}

type message struct {
	Text string `json:"text"`
}

// Notify returns the tool that sends a message by the channel in its server's settings.
func Notify(st *store.Store, alerter *alerts.Service) Tool {
	n := notifier{st, alerter}
	tool := NewTool(&mcp.Tool{
		Name: "notify", Description: "Sends a text message to the owner's phone.",
		InputSchema: json.RawMessage(`{"type":"object","properties":{"text":{"type":"string"}},"required":["text"]}`),
	}, n.send)
	tool.Offered = n.offered
	return tool
}

func (n notifier) offered(ctx context.Context, call Call) (offered bool, warning *v1.Cause, err error) {
	if call.Settings.GetNotifyChannel() == "" {
		return false, nil, nil
	}
	if _, err = n.channelID(ctx, call); noChannel.Is(err) {
		return false, cause.Of(err), nil
	}
	return err == nil, nil, err
}

func (n notifier) channelID(ctx context.Context, call Call) (string, error) {
	name := call.Settings.GetNotifyChannel()
	row, err := n.store.ChannelNamed(ctx, call.TenantID, name)
	if store.IsMissing(err) || err == nil && !row.Enabled {
		return "", noChannel.New(name)
	}
	return row.ID, err
}

func (n notifier) send(ctx context.Context, call Call, in message) (string, error) {
	text := strings.TrimSpace(in.Text)
	if text == "" || utf8.RuneCountInString(text) > maxMessageRunes {
		return "", badMessage.New(maxMessageRunes)
	}
	channelID, err := n.channelID(ctx, call)
	if err != nil {
		return "", err
	}
	_, err = n.store.TakeNotifyTurn(ctx, call.EndpointID, notifyGap.Seconds(), (notifyBurst-1)*notifyGap.Seconds())
	if store.IsMissing(err) {
		return "", tooManyMessages.New(int(notifyGap.Minutes()))
	} else if err != nil {
		return "", err
	}
	return "Sent.", n.alerts.Notify(ctx, call.TenantID, channelID, call.EndpointID, call.EndpointName, text)
}
