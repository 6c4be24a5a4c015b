package alerts

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/backoff"
	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/alerts/channel"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

// maxRateWait is the longest gap of any service, so a message may wait behind one other.
const maxRateWait = 5 * time.Second

var retry = backoff.Policy{Min: time.Second, Max: 5 * time.Minute}

var tooSoon = &cause.Kind{
	Code: "channel_busy", Status: codes.ResourceExhausted,
	EN: "Other messages are waiting for this channel, whose service takes only so many. Try again in a few seconds.",
	ZH: "此渠道的服务限制了发送频率，还有其他消息在排队，请过几秒再试。",
}

// A destination is a channel that is ready to be sent to.
type destination struct {
	channel.Target
	row              db.Channel
	trusted, chinese bool
}

// destination counts settings that cannot be opened as a failed delivery, so that the channel comes to need attention.
func (s *Service) destination(ctx context.Context, tenantID, channelID string) (destination, error) {
	row, err := s.store.Channel(ctx, tenantID, channelID)
	if err != nil {
		return destination{}, fmt.Errorf("load a channel: %w", err)
	}
	tenant, err := s.store.ChannelTenant(ctx, tenantID)
	if err != nil {
		return destination{}, fmt.Errorf("load a channel's tenant: %w", err)
	}
	settings, err := open(s.store, row)
	if err != nil {
		noteErr := s.noteFailure(ctx, row, &channel.Failure{Why: whyUnopened(err)})
		return destination{}, cmp.Or(noteErr, fmt.Errorf("open channel %s: %w", row.ID, err))
	}
	to := destination{Target: targetOf(settings), row: row, trusted: tenant.Trusted && !row.PublicOnly}
	language := cmp.Or(settings.GetLanguage(), tenant.Language)
	to.chinese = language == "zh-CN" || language == "" && to.Chinese()
	return to, nil
}

// deliver sends one message within the service's rate, which all replicas share, and stores how that went.
// It returns why the message was not accepted, or nil.
func (s *Service) deliver(ctx context.Context, to destination, m channel.Message) (*v1.Cause, error) {
	if gap := to.Gap(); gap > 0 {
		wait, err := s.store.ReserveSendTime(ctx, gap.Seconds(), to.row.ID, maxRateWait.Seconds())
		if store.IsMissing(err) {
			return nil, tooSoon.New()
		}
		if err != nil {
			return nil, fmt.Errorf("reserve a time to send: %w", err)
		}
		backoff.Sleep(ctx, seconds(wait))
	}
	failure := to.Send(ctx, s.transports[to.trusted], m)
	if failure == nil {
		return nil, s.store.NoteChannelSuccess(ctx, to.row.ID, to.row.Version)
	}
	return failure.Why.Cause, s.noteFailure(ctx, to.row, failure)
}

func (s *Service) noteFailure(ctx context.Context, row db.Channel, failure *channel.Failure) error {
	encoded, err := store.Encode(failure.Why.Cause)
	if err != nil {
		return err
	}
	wait := max(retry.Delay(int(row.Failures)), failure.RetryAfter)
	return s.store.NoteChannelFailure(ctx, db.NoteChannelFailureParams{
		ID: row.ID, Version: row.Version, Failure: encoded, RetrySeconds: wait.Seconds(),
	})
}

func seconds(count float64) time.Duration { return time.Duration(count * float64(time.Second)) }
