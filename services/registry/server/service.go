// Package server keeps the sources of tools: their settings and secrets, the discovery of their tools,
// their place in the marketplace, and the tokens with which they dial in.
package server

import (
	"context"

	"google.golang.org/protobuf/types/known/emptypb"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/access"
	"queqiao/services/registry/audit"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store"
)

// Service implements ServerService, TemplateService, MarketService and DialInService.
type Service struct {
	v1.UnimplementedServerServiceServer
	v1.UnimplementedTemplateServiceServer
	v1.UnimplementedMarketServiceServer
	v1.UnimplementedDialInServiceServer
	Store     *store.Store
	Discovery *Scheduler
	// PublicURL is where peers reach the api.
	PublicURL string
	// Call runs a tool. It is given, because that takes endpoints' routes, which are built on this package.
	Call func(context.Context, *v1.CallToolRequest) (*v1.CallToolResponse, error)
}

func (s *Service) CallTool(ctx context.Context, req *v1.CallToolRequest) (*v1.CallToolResponse, error) {
	return s.Call(ctx, req)
}

func (s *Service) CreateServer(ctx context.Context, req *v1.CreateServerRequest) (created *v1.Server, err error) {
	tenantID := access.From(ctx).TenantID
	err = s.Store.Tx(ctx, func(tx *store.Store) error {
		id, err := Create(ctx, tx, tenantID, req.GetServer())
		if err != nil {
			return err
		}
		created, err = Get(ctx, tx, tenantID, id)
		return err
	})
	return created, err
}

func (s *Service) GetServer(ctx context.Context, req *v1.GetServerRequest) (*v1.Server, error) {
	return Get(ctx, s.Store, access.From(ctx).TenantID, req.GetId())
}

func (s *Service) ListServers(ctx context.Context, req *v1.ListServersRequest) (*v1.ListServersResponse, error) {
	query := Query(req.GetSearch())
	query.Where("tenant_id = ?", access.From(ctx).TenantID)
	query.OneOf("health", resource.Numbers(req.GetHealths()))
	rows, next, err := query.Run(ctx, s.Store, req, req.GetOrderBy())
	if err != nil {
		return nil, err
	}
	shown, err := Show(ctx, s.Store, rows)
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
		stored, err := Stored(tx, row)
		if err != nil {
			return err
		}
		next, err := editRow(row, stored, req)
		if err != nil {
			return err
		}
		audit.Annotate(ctx, audit.Note{Changes: resource.Diff(stored, next.server)})
		if _, err := Update(ctx, tx, row, next); err != nil {
			return err
		}
		updated, err = Get(ctx, tx, row.TenantID, row.ID)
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
