// Package serverapi serves the RPCs that make and edit servers, discover their tools and try them.
// It is apart from package servers because it needs discovery, which needs that package.
package serverapi

import (
	"context"

	"google.golang.org/protobuf/types/known/emptypb"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/invoke"
	"queqiao/services/registry/access"
	"queqiao/services/registry/discovery"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/servers"
	"queqiao/services/registry/store"
)

// Service implements ServerService and TemplateService.
type Service struct {
	v1.UnimplementedServerServiceServer
	v1.UnimplementedTemplateServiceServer
	Store     *store.Store
	Discovery *discovery.Scheduler
	Invoker   *invoke.Invoker
}

func (s *Service) CreateServer(ctx context.Context, req *v1.CreateServerRequest) (created *v1.Server, err error) {
	tenantID := access.From(ctx).TenantID
	err = s.Store.Tx(ctx, func(tx *store.Store) error {
		id, err := servers.Create(ctx, tx, tenantID, req.GetServer())
		if err != nil {
			return err
		}
		created, err = servers.Get(ctx, tx, tenantID, id)
		return err
	})
	return created, err
}

func (s *Service) GetServer(ctx context.Context, req *v1.GetServerRequest) (*v1.Server, error) {
	return servers.Get(ctx, s.Store, access.From(ctx).TenantID, req.GetId())
}

func (s *Service) ListServers(ctx context.Context, req *v1.ListServersRequest) (*v1.ListServersResponse, error) {
	query := servers.Query(req.GetSearch())
	query.Where("tenant_id = ?", access.From(ctx).TenantID)
	query.OneOf("health", resource.Numbers(req.GetHealths()))
	rows, next, err := query.Run(ctx, s.Store, req, req.GetOrderBy())
	if err != nil {
		return nil, err
	}
	shown, err := servers.Show(ctx, s.Store, rows)
	return &v1.ListServersResponse{Servers: shown, NextPageToken: next}, err
}

func (s *Service) UpdateServer(ctx context.Context, req *v1.UpdateServerRequest) (updated *v1.Server, err error) {
	err = s.Store.Tx(ctx, func(tx *store.Store) error {
		row, err := tx.LockServer(ctx, access.From(ctx).TenantID, req.GetServer().GetId())
		if err != nil {
			return err
		}
		if err := resource.Editable(row.Managed, row.Version, req.GetServer().GetVersion()); err != nil {
			return err
		}
		next, err := servers.Edit(tx, row, req)
		if err != nil {
			return err
		}
		if _, err := servers.Update(ctx, tx, row, next); err != nil {
			return err
		}
		updated, err = servers.Get(ctx, tx, row.TenantID, row.ID)
		return err
	})
	return updated, err
}

func (s *Service) DeleteServer(ctx context.Context, req *v1.DeleteServerRequest) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, s.Store.Tx(ctx, func(tx *store.Store) error {
		row, err := tx.LockServer(ctx, access.From(ctx).TenantID, req.GetId())
		if err != nil {
			return err
		}
		if row.Managed {
			return resource.Managed.New()
		}
		return tx.DeleteServers(ctx, row.TenantID, []string{row.ID})
	})
}
