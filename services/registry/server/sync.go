package server

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/access"
	"queqiao/services/registry/server/tools"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

// syncsAtOnce lets a tenant's mute servers time out side by side.
const syncsAtOnce = 32

func (s *Service) SyncServer(ctx context.Context, req *v1.SyncServerRequest) (*v1.SyncReport, error) {
	server, err := Get(ctx, s.Store, access.From(ctx).TenantID, req.GetId())
	if err != nil {
		return nil, err
	}
	return s.sync(ctx, server.GetId())
}

func (s *Service) SyncServers(ctx context.Context, _ *v1.SyncServersRequest) (*v1.SyncServersResponse, error) {
	ids, err := s.Store.ServerIDs(ctx, access.From(ctx).TenantID)
	if err != nil {
		return nil, err
	}
	reports := make([]*v1.SyncReport, len(ids))
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(syncsAtOnce)
	for i, id := range ids {
		g.Go(func() (err error) {
			if reports[i], err = s.sync(ctx, id); store.IsMissing(err) || store.NotFound.Is(err) {
				return nil // deleted meanwhile
			}
			return err
		})
	}
	if err := g.Wait(); err != nil {
		return nil, err
	}
	return &v1.SyncServersResponse{Reports: slices.DeleteFunc(reports, func(r *v1.SyncReport) bool { return r == nil })}, nil
}

// sync discovers a server that is known to be the caller's.
func (s *Service) sync(ctx context.Context, id string) (*v1.SyncReport, error) {
	tenantID := access.From(ctx).TenantID
	before, err := tools.Of(ctx, s.Store, id)
	if err != nil {
		return nil, err
	}
	if err := s.Discovery.Sync(ctx, tenantID, id); err != nil {
		return nil, err
	}
	after, err := tools.Of(ctx, s.Store, id)
	if err != nil {
		return nil, err
	}
	server, err := Get(ctx, s.Store, tenantID, id)
	if err != nil {
		return nil, err
	}
	report := &v1.SyncReport{ServerId: id, ServerName: server.GetName(), Status: server.GetStatus()}
	for _, change := range tools.Diff(before, after) {
		switch {
		case change.GetBefore() == nil:
			report.Added = append(report.Added, change.GetAfter().GetName())
		case change.GetAfter() == nil:
			report.Removed = append(report.Removed, change.GetBefore().GetName())
		default:
			report.Changed = append(report.Changed, change.GetAfter().GetName())
		}
	}
	return report, nil
}

func (s *Service) TestServer(ctx context.Context, req *v1.TestServerRequest) (*v1.TestServerResponse, error) {
	tenantID := access.From(ctx).TenantID
	edited, settings, err := s.testedSettings(ctx, req)
	if err != nil {
		return nil, err
	}
	if edited != nil && settings.DialsIn() { // its sockets belong to the stored server's id
		return s.test(ctx, edited.ID)
	}
	id, err := CreateDraft(ctx, s.Store, tenantID, edited, settings)
	if err != nil {
		return nil, err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		_ = s.Store.DeleteServers(ctx, tenantID, []string{id}) // failing that, the scheduler sweeps it up
	}()
	return s.test(ctx, id)
}

// testedSettings also returns the stored server that the request edits, if any.
func (s *Service) testedSettings(ctx context.Context, req *v1.TestServerRequest) (*db.Server, Settings, error) {
	given := req.GetServer()
	if given.GetId() == "" {
		if given != nil && given.GetName() == "" {
			given.Name = "test" // a form is tested before it is complete
		}
		settings, err := Check(given)
		return nil, settings, err
	}
	row, err := s.Store.ServerRow(ctx, access.From(ctx).TenantID, given.GetId())
	if err != nil {
		return nil, Settings{}, err
	}
	stored, err := Stored(s.Store, row)
	if err != nil {
		return nil, Settings{}, err
	}
	settings, err := editRow(row, stored, req)
	return &row, settings, err
}

func (s *Service) test(ctx context.Context, id string) (*v1.TestServerResponse, error) {
	if err := s.Discovery.Sync(ctx, access.From(ctx).TenantID, id); err != nil {
		return nil, err
	}
	row, err := s.Store.TestedServer(ctx, id)
	if err != nil {
		return nil, err
	}
	status, err := Status(s.Store, row)
	if err != nil {
		return nil, err
	}
	found, err := tools.Of(ctx, s.Store, id)
	return &v1.TestServerResponse{Status: status, Tools: found}, err
}
