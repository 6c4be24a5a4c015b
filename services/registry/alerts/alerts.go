// Package alerts tells a tenant's channels when its endpoints and servers go down or recover,
// and before a token expires. It serves AlertService.
//
// Scan decides that there is something to tell, and queues it. Send words what is queued for each
// channel, and hands that to deliver, which takes any message.
package alerts

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"google.golang.org/protobuf/types/known/emptypb"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/netguard"
	"queqiao/services/registry/access"
	"queqiao/services/registry/audit"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

const (
	// defaultDownAfter outlasts a restart, a failover and a router's reboot.
	defaultDownAfter = 2 * time.Minute
	// troubledAfter is how many deliveries in a row must fail for a channel to need attention. Fewer may be a hiccup.
	troubledAfter = 3
)

// Service finds and sends alerts.
type Service struct {
	v1.UnimplementedAlertServiceServer

	store      *store.Store
	log        *slog.Logger
	downAfter  time.Duration
	transports map[bool]http.RoundTripper // by whether the channel is trusted
}

// New returns a service that alerts on what has been down for downAfter, or for 2 minutes if that is zero.
func New(st *store.Store, guard netguard.Guard, downAfter time.Duration, log *slog.Logger) *Service {
	return &Service{store: st, log: log, downAfter: cmp.Or(downAfter, defaultDownAfter), transports: map[bool]http.RoundTripper{
		true: guard.Transport(true), false: guard.Transport(false),
	}}
}

// CreateChannel implements AlertService.
func (s *Service) CreateChannel(ctx context.Context, req *v1.CreateChannelRequest) (*v1.Channel, error) {
	return s.write(ctx, func(tx *store.Store, tenantID string) (edit, error) {
		return newEdit(tx, tenantID, resource.Clean(req.GetChannel())), nil
	})
}

// UpdateChannel implements AlertService.
func (s *Service) UpdateChannel(ctx context.Context, req *v1.UpdateChannelRequest) (*v1.Channel, error) {
	return s.write(ctx, func(tx *store.Store, tenantID string) (edit, error) {
		row, err := tx.Channel(ctx, tenantID, req.GetChannel().GetId())
		if err != nil {
			return edit{}, fmt.Errorf("load a channel: %w", err)
		}
		if err := resource.Editable(row.Managed, row.Version, req.GetChannel().GetVersion()); err != nil {
			return edit{}, err
		}
		e := edit{tx: tx, row: row}
		if e.stored, err = open(tx, row); err != nil {
			return e, err
		}
		if e.next, err = resource.Merge(e.stored, req.GetChannel(), req.GetUpdateMask()); err != nil {
			return e, err
		}
		e.kept, err = resource.Without(e.stored, req.GetClear())
		return e, err
	})
}

// write saves the edit that prepare returns, and shows the channel with the secret that it was given, if one was made.
func (s *Service) write(ctx context.Context, prepare func(tx *store.Store, tenantID string) (edit, error)) (shown *v1.Channel, err error) {
	tenantID := access.From(ctx).TenantID
	err = s.store.Tx(ctx, func(tx *store.Store) error {
		if _, err := tx.LockTenant(ctx, tenantID); err != nil {
			return err
		}
		e, err := prepare(tx, tenantID)
		if err != nil {
			return err
		}
		saved, err := e.save(ctx)
		if err != nil {
			return err
		}
		audit.Annotate(ctx, audit.Note{Changes: saved.changes})
		if shown, err = get(ctx, tx, e.row.ID); err == nil {
			shown.Secret = saved.madeSecret
		}
		return err
	})
	return shown, err
}

// GetChannel implements AlertService.
func (s *Service) GetChannel(ctx context.Context, req *v1.GetChannelRequest) (*v1.Channel, error) {
	return get(ctx, s.store, req.GetId())
}

func get(ctx context.Context, st *store.Store, id string) (*v1.Channel, error) {
	row, err := st.Channel(ctx, access.From(ctx).TenantID, id)
	if err != nil {
		return nil, fmt.Errorf("load a channel: %w", err)
	}
	return show(st, row), nil
}

// ListChannels implements AlertService.
func (s *Service) ListChannels(ctx context.Context, _ *v1.ListChannelsRequest) (*v1.ListChannelsResponse, error) {
	rows, err := s.store.Channels(ctx, access.From(ctx).TenantID)
	return &v1.ListChannelsResponse{Channels: showAll(s.store, rows)}, err
}

// Troubled returns those of a tenant's channels that keep failing.
func Troubled(ctx context.Context, st *store.Store, tenantID string) ([]*v1.Channel, error) {
	rows, err := st.TroubledChannels(ctx, tenantID, troubledAfter)
	return showAll(st, rows), err
}

// DeleteChannel implements AlertService.
func (s *Service) DeleteChannel(ctx context.Context, req *v1.DeleteChannelRequest) (*emptypb.Empty, error) {
	row, err := s.store.Channel(ctx, access.From(ctx).TenantID, req.GetId())
	if err != nil {
		return nil, fmt.Errorf("load a channel: %w", err)
	}
	return &emptypb.Empty{}, s.delete(ctx, row)
}

func (s *Service) delete(ctx context.Context, row db.Channel) error {
	if row.Managed {
		return resource.Managed.New()
	}
	audit.Annotate(ctx, audit.Note{TargetID: row.ID, TargetName: row.Name})
	return s.store.DeleteChannel(ctx, row.ID)
}

// TestChannel implements AlertService.
func (s *Service) TestChannel(ctx context.Context, req *v1.TestChannelRequest) (*v1.Channel, error) {
	failure, err := s.test(ctx, req.GetId())
	if err != nil {
		return nil, err
	}
	if failure != nil {
		return nil, cause.Wrap(failure)
	}
	return get(ctx, s.store, req.GetId())
}

// test returns why a test alert was not accepted, or nil.
func (s *Service) test(ctx context.Context, channelID string) (*v1.Cause, error) {
	to, err := s.destination(ctx, access.From(ctx).TenantID, channelID)
	if err != nil {
		return nil, err
	}
	body, err := testAlert().encode()
	if err != nil {
		return nil, err
	}
	m, err := to.word([]db.OldestAlertsRow{{ID: store.NewID(), Body: body}})
	if err != nil {
		return nil, err
	}
	return s.deliver(ctx, to, m)
}
