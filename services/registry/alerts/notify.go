package alerts

import (
	"context"
	"slices"
	"time"

	"queqiao/pkg/backoff"
	"queqiao/pkg/cause"
	"queqiao/pkg/netguard"
	"queqiao/services/registry/alerts/channel"
	"queqiao/services/registry/store"
)

// maxNotifyWait lets a few reminders that are due together pass the slowest service, within an agent's usual deadline.
const maxNotifyWait = 10 * time.Second

var (
	notSent = &cause.Kind{
		Code: "message_not_sent",
		EN:   "The message was not sent. %s",
		ZH:   "消息未发送。%s",
	}
	notConfirmed = &cause.Kind{
		Code: "message_not_confirmed",
		EN:   "The message may not have arrived: the channel did not confirm it. Do not send it again unasked. %s",
		ZH:   "渠道没有确认收到，消息可能未送达。请勿自行重发。%s",
	}
)

// Notify posts an agent's own words to a channel now, once. It returns nil only if the service accepted them.
func (s *Service) Notify(ctx context.Context, tenantID, channelID, endpointID, endpointName, text string) error {
	to, err := s.destination(ctx, tenantID, channelID)
	if err != nil {
		return err
	}
	m := channel.Message{Title: "Queqiao: " + endpointName, Text: text, ID: store.NewID()}
	if m.JSON, err = (alert{Type: "endpoint.message", Text: text, TextZH: text, Data: subject{ID: endpointID, Name: endpointName}}).encode(); err != nil {
		return err
	}
	giveUp := time.Now().Add(maxNotifyWait)
	failure, err := s.deliver(ctx, to, m)
	for tooSoon.Is(err) && time.Now().Before(giveUp) && backoff.Sleep(ctx, time.Second) {
		failure, err = s.deliver(ctx, to, m)
	}
	switch {
	case tooSoon.Is(err):
		return notSent.New(tooSoon.New())
	case failure == nil:
		return err
	}
	why := cause.Wrap(failure)
	neverLeft := []*cause.Kind{netguard.PrivateAddress, netguard.HostNotFound, netguard.Unreachable, netguard.BadCertificate, netguard.NotTLS}
	if channel.IsRefusal(why) || slices.ContainsFunc(neverLeft, func(kind *cause.Kind) bool { return kind.Is(why) }) {
		return notSent.New(why)
	}
	return notConfirmed.New(why)
}
