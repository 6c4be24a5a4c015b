package binding

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/access"
	"queqiao/services/registry/audit"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

var cannotMove = &cause.Kind{
	Code: "binding_ends_fixed", Status: codes.InvalidArgument,
	EN: "A binding cannot move to another endpoint or server. Delete it and create another.",
	ZH: "绑定不能改到其他接入点或服务，请删除后重新创建。",
}

// Service implements BindingService.
type Service struct {
	v1.UnimplementedBindingServiceServer
	Store *store.Store
}

func (s *Service) CreateBinding(ctx context.Context, req *v1.CreateBindingRequest) (*v1.Binding, error) {
	var id string
	err := s.Store.Tx(ctx, func(tx *store.Store) (err error) {
		if id, err = Create(ctx, tx, access.From(ctx).TenantID, req.GetBinding()); err != nil {
			return err
		}
		return checkAgainstTools(ctx, tx, req.GetBinding().GetServerId(), nil, req.GetBinding())
	})
	if err != nil {
		return nil, err
	}
	return get(ctx, s.Store, id)
}

func (s *Service) BindServer(ctx context.Context, req *v1.BindServerRequest) (resp *v1.BindServerResponse, err error) {
	tenantID, serverID := access.From(ctx).TenantID, req.GetBinding().GetServerId()
	switch {
	case req.GetBinding() == nil:
		return nil, resource.Missing(nil, "binding")
	case serverID == "":
		return nil, resource.Missing(&v1.Binding{}, "server_id")
	case len(req.GetEndpointIds()) == 0 && !req.GetAllEndpoints():
		return nil, resource.Missing(nil, "endpoint_ids")
	}
	err = s.Store.Tx(ctx, func(tx *store.Store) (err error) {
		if _, err := tx.LockTenant(ctx, tenantID); err != nil {
			return err
		}
		asked := withoutRepeats(req.GetEndpointIds())
		if req.GetAllEndpoints() {
			if asked, err = tx.EndpointIDs(ctx, tenantID); err != nil {
				return err
			}
		}
		free, err := owned(ctx, tx, tenantID, serverID, asked)
		if err != nil {
			return err
		}
		if len(free) < len(asked) && !req.GetAllEndpoints() {
			return resource.Managed.New()
		}
		given, err := withDefaultShapes(ctx, tx, tenantID, req.GetBinding())
		if err != nil {
			return err
		}
		settings, err := Check(given)
		if err != nil {
			return err
		}
		if !req.GetReplacePins() {
			if err := keepsPins(ctx, tx, given, free); err != nil {
				return err
			}
			if err := keepsRules(ctx, tx, given, free); err != nil {
				return err
			}
		}
		if err := checkAgainstTools(ctx, tx, serverID, nil, req.GetBinding()); err != nil {
			return err
		}
		if err := auditBulk(ctx, tx, serverID, free, settings, req.GetBinding().Enabled == nil); err != nil {
			return err
		}
		bind := Put
		if req.GetBinding().Enabled == nil {
			bind = putKeepingPauses
		}
		created, err := bind(ctx, tx, tenantID, serverID, free, settings)
		resp = &v1.BindServerResponse{Created: int32(created), Updated: int32(len(free) - created)}
		return err
	})
	return resp, err
}

func putKeepingPauses(ctx context.Context, tx *store.Store, tenantID, serverID string, endpointIDs []string, settings Settings) (created int, err error) {
	pausedIDs, err := tx.PausedEndpointIDs(ctx, serverID)
	if err != nil {
		return 0, err
	}
	slices.Sort(pausedIDs)
	byPause := map[bool][]string{}
	for _, id := range endpointIDs {
		_, paused := slices.BinarySearch(pausedIDs, id)
		byPause[paused] = append(byPause[paused], id)
	}
	for paused, ids := range byPause {
		settings.enabled = !paused
		added, err := Put(ctx, tx, tenantID, serverID, ids, settings)
		if err != nil {
			return 0, err
		}
		created += added
	}
	return created, nil
}

func (s *Service) GetBinding(ctx context.Context, req *v1.GetBindingRequest) (*v1.Binding, error) {
	return get(ctx, s.Store, req.GetId())
}

func (s *Service) ListBindings(ctx context.Context, req *v1.ListBindingsRequest) (*v1.ListBindingsResponse, error) {
	query := resource.Query[db.BindingView]{View: "binding_views", ID: func(row db.BindingView) string { return row.ID }}
	query.Where("tenant_id = ?", access.From(ctx).TenantID)
	query.Search("folded_endpoint_name || chr(10) || folded_server_name", req.GetSearch())
	if id := req.GetEndpointId(); id != "" {
		query.Where("endpoint_id = ?", id)
	}
	if id := req.GetServerId(); id != "" {
		query.Where("server_id = ?", id)
	}
	rows, next, err := query.Run(ctx, s.Store, req, req.GetOrderBy())
	if err != nil {
		return nil, err
	}
	resp := &v1.ListBindingsResponse{Bindings: make([]*v1.Binding, len(rows)), NextPageToken: next}
	for i, row := range rows {
		if resp.Bindings[i], err = show(ctx, s.Store, row); err != nil {
			return nil, err
		}
	}
	return resp, nil
}

func (s *Service) UpdateBinding(ctx context.Context, req *v1.UpdateBindingRequest) (updated *v1.Binding, err error) {
	err = s.Store.Tx(ctx, func(tx *store.Store) error {
		tenantID, id := access.From(ctx).TenantID, req.GetBinding().GetId()
		if _, err := tx.LockTenant(ctx, tenantID); err != nil {
			return err
		}
		if err := tx.LockBinding(ctx, tenantID, id); err != nil {
			return err
		}
		row, err := tx.BindingView(ctx, tenantID, id)
		if err != nil {
			return err
		}
		if err := update(ctx, tx, row, req); err != nil {
			return err
		}
		updated, err = get(ctx, tx, id)
		return err
	})
	return updated, err
}

func update(ctx context.Context, tx *store.Store, row db.BindingView, req *v1.UpdateBindingRequest) error {
	if err := resource.Editable(row.Managed, row.Version, req.GetBinding().GetVersion()); err != nil {
		return err
	}
	stored, err := Stored(tx, row.ID, row.Enabled, row.ShownSettings, row.SealedSettings)
	if err != nil {
		return err
	}
	was := stored.decode()
	edited, err := resource.Update(was, req.GetBinding(), req.GetUpdateMask(), nil)
	if err != nil {
		return err
	}
	if cmp.Or(edited.GetEndpointId(), row.EndpointID) != row.EndpointID || cmp.Or(edited.GetServerId(), row.ServerID) != row.ServerID {
		return cannotMove.New()
	}
	next, err := Check(edited)
	if err != nil || next == stored {
		return err
	}
	audit.Annotate(ctx, audit.Note{Changes: stored.Diff(next)})
	if err := (Update{req.GetBinding().GetVersion(), req.GetUpdateMask()}).KeepsRules("", was, edited); err != nil {
		return err
	}
	if err := checkAgainstTools(ctx, tx, row.ServerID, was, edited); err != nil {
		return err
	}
	_, err = put(ctx, tx, row.TenantID, row.ServerID, []string{row.EndpointID}, next)
	return err
}

func (s *Service) DeleteBinding(ctx context.Context, req *v1.DeleteBindingRequest) (*emptypb.Empty, error) {
	row, err := s.Store.BindingView(ctx, access.From(ctx).TenantID, req.GetId())
	if err != nil {
		return nil, err
	}
	if row.Managed {
		return nil, resource.Managed.New()
	}
	return &emptypb.Empty{}, s.Store.DeleteBinding(ctx, row.ID)
}

// get returns one of the caller's bindings.
func get(ctx context.Context, st *store.Store, id string) (*v1.Binding, error) {
	row, err := st.BindingView(ctx, access.From(ctx).TenantID, id)
	if err != nil {
		return nil, err
	}
	return show(ctx, st, row)
}

func show(ctx context.Context, st *store.Store, row db.BindingView) (*v1.Binding, error) {
	if access.From(ctx).ReadOnly {
		row.SealedSettings = nil
	}
	b, err := resource.JoinToShow[v1.Binding](st.Box, row.ID, row.ShownSettings, row.SealedSettings)
	if err != nil {
		return nil, err
	}
	b.Id, b.EndpointId, b.ServerId, b.Enabled = row.ID, row.EndpointID, row.ServerID, new(row.Enabled)
	b.Version, b.Managed, b.EndpointName, b.ServerName = row.Version, row.Managed, row.EndpointName, row.ServerName
	b.FirstNewTool, b.CreateTime, b.UpdateTime = row.FirstNewTool, timestamppb.New(row.CreatedAt), timestamppb.New(row.UpdatedAt)
	return b, nil
}
