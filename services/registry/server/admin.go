package server

import (
	"context"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/store"
)

func (s *Service) ListAllServers(ctx context.Context, req *v1.ListAllServersRequest) (*v1.ListAllServersResponse, error) {
	query := Query(req.GetSearch())
	query.Where("tenant_id <> ?", store.TrashTenant)
	if req.GetOffered() {
		query.Where("offered")
	}
	if id := req.GetServerId(); id != "" {
		query.Where("id = ?", id)
	}
	rows, next, err := query.Run(ctx, s.Store, req, "")
	if err != nil {
		return nil, err
	}
	tenantIDs := make([]string, len(rows))
	for i := range rows {
		tenantIDs[i] = rows[i].TenantID
		rows[i].Host, rows[i].ShownSettings, rows[i].SealedForEditors, rows[i].SealedStderr = "", nil, nil, nil
	}
	shown, err := Show(ctx, s.Store, rows)
	if err != nil {
		return nil, err
	}
	owners, err := s.Store.OwnerEmails(ctx, tenantIDs)
	if err != nil {
		return nil, err
	}
	emails := make(map[string]string, len(owners))
	for _, owner := range owners {
		emails[owner.TenantID] = owner.Email
	}
	resp := &v1.ListAllServersResponse{NextPageToken: next}
	for i, server := range shown {
		resp.Entries = append(resp.Entries, &v1.ListAllServersResponse_Entry{Server: server, OwnerEmail: emails[tenantIDs[i]]})
	}
	return resp, nil
}

func (s *Service) SyncAllServers(ctx context.Context, _ *v1.SyncAllServersRequest) (*v1.SyncAllServersResponse, error) {
	queued, err := s.Store.QueueAllServers(ctx)
	return &v1.SyncAllServersResponse{Queued: int32(queued)}, err
}
