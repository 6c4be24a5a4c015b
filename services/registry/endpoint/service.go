package endpoint

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/invoke"
	"queqiao/pkg/toolset"
	"queqiao/services/registry/access"
	"queqiao/services/registry/audit"
	"queqiao/services/registry/group"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/server"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

var notDialled = &cause.Kind{
	Code: "endpoint_not_dialled",
	EN:   "This endpoint is disabled or has no URL, so there is nothing to reconnect.",
	ZH:   "此接入点已停用或没有地址，无法重新连接。",
}

// Service implements EndpointService.
type Service struct {
	v1.UnimplementedEndpointServiceServer
	Store     *store.Store
	Discovery *server.Scheduler
	// Calls reads the history.
	Calls func(context.Context, *v1.ListCallsRequest) (*v1.ListCallsResponse, error)
}

func (s *Service) CreateEndpoint(ctx context.Context, req *v1.CreateEndpointRequest) (created *v1.Endpoint, err error) {
	tenantID := access.From(ctx).TenantID
	err = s.Store.Tx(ctx, func(tx *store.Store) error {
		given := proto.CloneOf(req.GetEndpoint())
		if given != nil && len(given.GetGroups()) == 0 && !req.GetSkipDefaultGroup() {
			if given.Groups, err = group.Default(ctx, tx, tenantID); err != nil {
				return err
			}
		}
		id, err := Create(ctx, tx, tenantID, given)
		if err != nil {
			return err
		}
		created, err = Get(ctx, tx, tenantID, id)
		return err
	})
	if err == nil {
		store.AfterCommit(ctx, func(ctx context.Context) { s.discoverWithValues(ctx, created.GetId(), req.GetEndpoint()) })
	}
	return created, err
}

func (s *Service) GetEndpoint(ctx context.Context, req *v1.GetEndpointRequest) (*v1.Endpoint, error) {
	return Get(ctx, s.Store, access.From(ctx).TenantID, req.GetId())
}

func (s *Service) ListEndpoints(ctx context.Context, req *v1.ListEndpointsRequest) (*v1.ListEndpointsResponse, error) {
	query := resource.Query[db.EndpointView]{
		View:       "endpoint_views",
		ID:         func(row db.EndpointView) string { return row.ID },
		FoldedName: func(row db.EndpointView) string { return row.FoldedName },
	}
	query.Where("tenant_id = ?", access.From(ctx).TenantID)
	query.Search("folded_text", req.GetSearch())
	query.OneOf("state", resource.Numbers(req.GetStates()))
	if name := req.GetGroup(); name != "" {
		if err := group.Exists(ctx, s.Store, access.From(ctx).TenantID, name); err != nil {
			return nil, err
		}
		query.Where("groups @> ?", []string{name})
	}
	rows, next, err := query.Run(ctx, s.Store, req, req.GetOrderBy())
	if err != nil {
		return nil, err
	}
	shown, err := Show(ctx, s.Store, rows)
	return &v1.ListEndpointsResponse{Endpoints: shown, NextPageToken: next}, err
}

func (s *Service) UpdateEndpoint(ctx context.Context, req *v1.UpdateEndpointRequest) (updated *v1.Endpoint, err error) {
	tenantID := access.From(ctx).TenantID
	err = s.Store.Tx(ctx, func(tx *store.Store) error {
		if _, err := tx.LockTenant(ctx, tenantID); err != nil { // before the endpoint, as a change of its groups needs
			return err
		}
		row, err := tx.LockEndpoint(ctx, tenantID, req.GetEndpoint().GetId())
		if err != nil {
			return err
		}
		if err := update(ctx, tx, row, req); err != nil {
			return err
		}
		updated, err = Get(ctx, tx, tenantID, row.ID)
		return err
	})
	if err == nil {
		store.AfterCommit(ctx, func(ctx context.Context) { s.discoverWithValues(ctx, updated.GetId(), req.GetEndpoint()) })
	}
	return updated, err
}

func update(ctx context.Context, tx *store.Store, row db.Endpoint, req *v1.UpdateEndpointRequest) error {
	if err := resource.Editable(row.Managed, row.Version, req.GetEndpoint().GetVersion()); err != nil {
		return err
	}
	stored, err := Stored(tx, row)
	if err != nil {
		return err
	}
	edited, err := resource.Update(stored, req.GetEndpoint(), req.GetUpdateMask(), req.GetClear())
	if err != nil {
		return err
	}
	next, err := Check(edited)
	if err != nil {
		return err
	}
	next.vouched = vouchedValues(ctx, stored, req)
	audit.Annotate(ctx, audit.Note{Changes: resource.Diff(stored, next.endpoint)})
	batch := Batch{Tx: tx, TenantID: row.TenantID}
	if _, err := batch.Update(row.ID, stored, next); err != nil {
		return err
	}
	return batch.Send(ctx)
}

func (s *Service) DeleteEndpoint(ctx context.Context, req *v1.DeleteEndpointRequest) (*emptypb.Empty, error) {
	row, err := s.Store.EndpointRow(ctx, access.From(ctx).TenantID, req.GetId())
	if err != nil {
		return nil, err
	}
	if row.Managed {
		return nil, resource.Managed.New()
	}
	return &emptypb.Empty{}, s.Store.DeleteEndpoints(ctx, row.TenantID, []string{row.ID})
}

func (s *Service) ReconnectEndpoint(ctx context.Context, req *v1.ReconnectEndpointRequest) (*emptypb.Empty, error) {
	row, err := s.Store.EndpointRow(ctx, access.From(ctx).TenantID, req.GetId())
	if err != nil {
		return nil, err
	}
	if !row.Enabled || row.SealedURL == nil {
		return nil, notDialled.New()
	}
	return &emptypb.Empty{}, s.Store.RedialEndpoints(ctx, row.TenantID, []string{row.ID})
}

func (s *Service) PreviewEndpoint(ctx context.Context, req *v1.PreviewEndpointRequest) (*v1.PreviewEndpointResponse, error) {
	routed, err := LoadRoute(ctx, s.Store, access.From(ctx).TenantID, req.GetId())
	if err != nil {
		return nil, err
	}
	set := toolset.Build(routed.Route, routed.Catalog)
	preview, digest := set.Preview(routed.Route.GetOptions()), set.Digest()
	groups, err := s.Store.GroupsByID(ctx, routed.GroupIDs)
	if err != nil {
		return nil, err
	}
	for _, tool := range preview.GetTools() {
		if i := slices.IndexFunc(groups, func(g db.Group) bool { return g.ID == tool.GetGroupId() }); i >= 0 {
			tool.GroupName = groups[i].Name
		}
	}
	ofResults, err := s.resultAdvice(ctx, routed.Route.GetEndpointId(), set, preview.GetTools())
	if err != nil {
		return nil, err
	}
	preview.Advice = append(ofResults, preview.Advice...)
	if refusal := invoke.UsedUp(routed.Route.GetDailyCaps()); refusal != nil {
		preview.Advice = slices.Insert(preview.Advice, 0, &v1.Advice{Cause: cause.Of(refusal)})
	}
	preview.ChangedSinceFetch, err = s.Store.FetchedAnotherList(ctx, routed.Route.GetEndpointId(), digest[:])
	return preview, err
}
