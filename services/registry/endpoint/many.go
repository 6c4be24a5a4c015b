package endpoint

import (
	"context"
	"slices"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/access"
	"queqiao/services/registry/audit"
	"queqiao/services/registry/group"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

var (
	idsOrGroup = &cause.Kind{
		Code: "ids_or_group", Status: codes.InvalidArgument,
		EN: "Give either the endpoints' ids or the name of their group.",
		ZH: "请指定接入点的 ID 或它们所在分组的名称，二者选其一。",
	}
	someManaged = &cause.Kind{
		Code: "some_managed", Status: codes.FailedPrecondition,
		EN: "The config file manages %d of these endpoints, so nothing was changed. Change them in the file, or leave them out.",
		ZH: "其中 %d 个接入点由配置文件管理，因此没有做任何修改。请在文件中修改它们，或不要选择它们。",
	}
	groupsWithoutMove = &cause.Kind{
		Code: "groups_without_move", Status: codes.InvalidArgument,
		EN: "Only a move takes groups to move to.",
		ZH: "只有移动操作才能指定目标分组。",
	}
)

func (s *Service) ChangeEndpoints(ctx context.Context, req *v1.ChangeEndpointsRequest) (resp *v1.ChangeEndpointsResponse, err error) {
	action := req.GetAction()
	switch {
	case (len(req.GetIds()) == 0) == (req.GetGroup() == ""):
		return nil, idsOrGroup.New().On("ids")
	case len(req.GetToGroups()) > 0 && action != v1.EndpointAction_ENDPOINT_ACTION_MOVE:
		return nil, groupsWithoutMove.New().On("to_groups")
	}
	tenantID := access.From(ctx).TenantID
	err = s.Store.Tx(ctx, func(tx *store.Store) error {
		if _, err := tx.LockTenant(ctx, tenantID); err != nil {
			return err
		}
		ids, managed, err := chosen(ctx, tx, tenantID, req)
		if err != nil {
			return err
		}
		if managed > 0 && action != v1.EndpointAction_ENDPOINT_ACTION_RECONNECT {
			return someManaged.New(managed)
		}
		changed, err := changeAll(ctx, tx, tenantID, ids, req)
		resp = &v1.ChangeEndpointsResponse{Matched: int32(len(ids)), Changed: int32(changed)}
		audit.Annotate(ctx, audit.Note{TargetName: req.GetGroup(), Changes: []*v1.Change{
			audit.Change("action", v1.EndpointAction_ENDPOINT_ACTION_UNSPECIFIED, action), audit.Change("endpoints", 0, changed),
		}})
		return err
	})
	return resp, err
}

// chosen returns the endpoints that a request names, and how many of them the config file manages.
func chosen(ctx context.Context, tx *store.Store, tenantID string, req *v1.ChangeEndpointsRequest) (ids []string, managed int, err error) {
	var rows []db.GroupMembersRow
	if name := req.GetGroup(); name != "" {
		if err := group.Exists(ctx, tx, tenantID, name); err != nil {
			return nil, 0, err
		}
		rows, err = tx.GroupMembers(ctx, tenantID, name)
	} else {
		asked := slices.Compact(slices.Sorted(slices.Values(req.GetIds())))
		var found []db.BindableEndpointsRow
		if found, err = tx.BindableEndpoints(ctx, tenantID, asked); store.IsMissing(err) || err == nil && len(found) < len(asked) {
			err = store.NotFound.New().On("ids")
		}
		for _, row := range found {
			rows = append(rows, db.GroupMembersRow(row))
		}
	}
	for _, row := range rows {
		if ids = append(ids, row.ID); row.Managed {
			managed++
		}
	}
	return ids, managed, err
}

// changeAll returns how many of the endpoints it changed.
func changeAll(ctx context.Context, tx *store.Store, tenantID string, ids []string, req *v1.ChangeEndpointsRequest) (_ int, err error) {
	switch action := req.GetAction(); action {
	case v1.EndpointAction_ENDPOINT_ACTION_DELETE:
		return len(ids), tx.DeleteEndpoints(ctx, tenantID, ids)
	case v1.EndpointAction_ENDPOINT_ACTION_MOVE:
		groups := cleanGroups(req.GetToGroups())
		if err := resource.Validate(&v1.Endpoint{Name: "any", Groups: groups}); err != nil {
			return 0, err
		}
		if err := group.Exists(ctx, tx, tenantID, groups...); err != nil {
			return 0, err
		}
		var moved int64
		err = tx.WithinBudget(ctx, tenantID, func(tx *store.Store) (err error) {
			moved, err = tx.MoveEndpoints(ctx, groups, ids)
			return err
		})
		return int(moved), err
	case v1.EndpointAction_ENDPOINT_ACTION_ENABLE, v1.EndpointAction_ENDPOINT_ACTION_DISABLE:
		ids, err = tx.EnableEndpoints(ctx, action == v1.EndpointAction_ENDPOINT_ACTION_ENABLE, ids)
	case v1.EndpointAction_ENDPOINT_ACTION_RECONNECT:
		ids, err = tx.DialledEndpointIDs(ctx, ids)
	default:
		return 0, resource.UnknownValue(nil, "action")
	}
	if err != nil {
		return 0, err
	}
	return len(ids), tx.RedialEndpoints(ctx, tenantID, ids)
}
