package group

import (
	"context"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/access"
	"queqiao/services/registry/audit"
	"queqiao/services/registry/binding"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

var (
	notEmpty = &cause.Kind{
		Code: "group_not_empty", Status: codes.FailedPrecondition,
		EN: "This group still has endpoints (%d), which would lose its tools. Move them, or force the deletion.",
		ZH: "此分组中还有 %d 个接入点，删除后它们将失去该分组的工具。请先移走它们，或强制删除。",
	}
	nothingToStage = &cause.Kind{
		Code: "nothing_to_stage", Status: codes.InvalidArgument,
		EN: "There is nothing to stage. Give the stage in the edit that changes a group's bindings.",
		ZH: "没有可灰度发布的内容。请在修改分组绑定的同一次操作中指定灰度范围。",
	}
	emptyStage = &cause.Kind{
		Code: "empty_stage", Status: codes.InvalidArgument,
		EN: "A stage needs a percentage above 0 or chosen endpoints, and an update mask must name it.",
		ZH: "灰度范围需要大于 0 的百分比或指定的接入点；如果使用更新掩码，其中必须包含 stage。",
	}
	stillStaged = &cause.Kind{
		Code: "still_staged", Status: codes.FailedPrecondition,
		EN: "Revision %d is staged. To end that, promote it or roll it back.",
		ZH: "版本 %d 正在灰度发布。如需结束，请全量发布或回滚。",
	}
	wrongServer = &cause.Kind{
		Code: "group_binding_key", Status: codes.InvalidArgument,
		EN: "A group's bindings are keyed by server id, and one of them names another server.",
		ZH: "分组的绑定以服务 ID 为键，但其中一个绑定指向了其他服务。",
	}
)

// Service implements GroupService.
type Service struct {
	v1.UnimplementedGroupServiceServer
	Store *store.Store
}

func (s *Service) CreateGroup(ctx context.Context, req *v1.CreateGroupRequest) (created *v1.Group, err error) {
	if req.GetGroup().GetStage() != nil {
		return nil, nothingToStage.New().On("stage")
	}
	given, err := Check(req.GetGroup())
	if err != nil {
		return nil, err
	}
	err = s.Store.Tx(ctx, func(tx *store.Store) error {
		row, err := Add(ctx, tx, access.From(ctx).TenantID, given.Name(), false)
		if err != nil {
			return err
		}
		next, err := admit(ctx, tx, row, nil, req.GetGroup())
		if err != nil {
			return err
		}
		if _, err := Save(ctx, tx, row, next); err != nil {
			return err
		}
		created, err = get(ctx, tx, row.ID)
		return err
	})
	return created, err
}

// admit checks what a request asks for. Its new bindings start from their servers' defaults.
func admit(ctx context.Context, tx *store.Store, row db.Group, was, asked *v1.Group) (Settings, error) {
	if _, err := Check(asked); err != nil {
		return Settings{}, err
	}
	if err := checkServers(ctx, tx, row.TenantID, slices.Collect(maps.Keys(asked.GetBindings()))); err != nil {
		return Settings{}, err
	}
	if err := checkRules(ctx, tx, was, asked); err != nil {
		return Settings{}, err
	}
	next := proto.CloneOf(asked)
	for serverID, b := range asked.GetBindings() {
		if b.GetServerId() != "" && b.GetServerId() != serverID {
			return Settings{}, wrongServer.New().On("bindings")
		}
		var err error
		if next.Bindings[serverID], err = binding.AdmitToGroup(ctx, tx, row.TenantID, serverID, was.GetBindings()[serverID], b); err != nil {
			return Settings{}, err
		}
	}
	return Check(next)
}

func (s *Service) GetGroup(ctx context.Context, req *v1.GetGroupRequest) (*v1.Group, error) {
	found, err := get(ctx, s.Store, req.GetId())
	if err != nil {
		return nil, err
	}
	return found, s.count(ctx, found)
}

func (s *Service) ListGroups(ctx context.Context, req *v1.ListGroupsRequest) (*v1.ListGroupsResponse, error) {
	query := resource.Query[db.Group]{
		View:       "groups",
		ID:         func(row db.Group) string { return row.ID },
		FoldedName: func(row db.Group) string { return row.FoldedName },
	}
	query.Where("tenant_id = ?", access.From(ctx).TenantID)
	query.Search("folded_text", req.GetSearch())
	if id := req.GetServerId(); id != "" {
		query.Where("id IN (SELECT group_id FROM live_group_bindings WHERE server_id = ?)", id)
	}
	if name := req.GetName(); name != "" {
		query.Where("name = ?", store.Text(name))
	}
	rows, next, err := query.Run(ctx, s.Store, req, req.GetOrderBy())
	if err != nil {
		return nil, err
	}
	resp := &v1.ListGroupsResponse{Groups: make([]*v1.Group, len(rows)), NextPageToken: next}
	for i, row := range rows {
		if req.GetBrief() {
			resp.Groups[i], err = showBriefly(row)
		} else {
			resp.Groups[i], err = show(ctx, s.Store, row)
		}
		if err != nil {
			return nil, err
		}
	}
	if req.GetBrief() || req.GetWithoutStatus() {
		return resp, nil
	}
	return resp, s.count(ctx, resp.Groups...)
}

func (s *Service) UpdateGroup(ctx context.Context, req *v1.UpdateGroupRequest) (*v1.Group, error) {
	asked := req.GetGroup()
	return s.edit(ctx, asked.GetId(), asked.GetVersion(), func(tx *store.Store, row db.Group) error {
		stored, err := Stored(ctx, tx, row)
		if err != nil {
			return err
		}
		was := stored.Proto()
		edited, err := resource.Update(was, asked, req.GetUpdateMask(), nil)
		if err != nil {
			return err
		}
		next, err := admit(ctx, tx, row, was, edited)
		if err != nil {
			return err
		}
		if err := keepsRules(binding.Update{Version: asked.GetVersion(), Mask: req.GetUpdateMask()}, was, edited); err != nil {
			return err
		}
		// An edit must never reach the whole group by a slip.
		switch staging, rebound := next.group.GetStage() != nil, !maps.Equal(next.bindings, stored.bindings); {
		case !staging && row.StagedRevision != 0:
			return stillStaged.New(row.StagedRevision).On("stage")
		case !staging && rebound && asked.GetStage() != nil:
			return emptyStage.New().On("stage")
		case staging && !rebound && row.StagedRevision == 0:
			return nothingToStage.New().On("stage")
		}
		changes, err := Diff(ctx, tx, stored, next)
		if err != nil {
			return err
		}
		audit.Annotate(ctx, audit.Note{Changes: changes})
		_, err = Save(ctx, tx, row, next)
		return err
	})
}

func (s *Service) DeleteGroup(ctx context.Context, req *v1.DeleteGroupRequest) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, s.Store.Tx(ctx, func(tx *store.Store) error {
		row, err := lock(ctx, tx, req.GetId(), 0)
		if err != nil {
			return err
		}
		members, err := unmanagedMembers(ctx, tx, row)
		if err != nil {
			return err
		}
		if members > 0 && !req.GetForce() {
			return notEmpty.New(members)
		}
		if err := tx.EmptyGroup(ctx, row.Name, row.TenantID); err != nil {
			return err
		}
		return tx.DeleteGroup(ctx, row.ID)
	})
}

// lock returns one of the caller's groups, if the caller may change it.
func lock(ctx context.Context, tx *store.Store, id string, version int64) (db.Group, error) {
	tenant, err := tx.LockTenant(ctx, access.From(ctx).TenantID)
	if err != nil {
		return db.Group{}, err
	}
	row, err := tx.GroupRow(ctx, tenant.ID, id)
	if err != nil {
		return row, err
	}
	return row, resource.Editable(row.Managed, row.Version, version)
}

// edit runs change on one of the caller's groups, and returns the group as that leaves it.
func (s *Service) edit(ctx context.Context, id string, version int64, change func(*store.Store, db.Group) error) (edited *v1.Group, err error) {
	err = s.Store.Tx(ctx, func(tx *store.Store) error {
		row, err := lock(ctx, tx, id, version)
		if err != nil {
			return err
		}
		if err := change(tx, row); err != nil {
			return err
		}
		edited, err = get(ctx, tx, id)
		return err
	})
	return edited, err
}

func get(ctx context.Context, st *store.Store, id string) (*v1.Group, error) {
	row, err := st.GroupRow(ctx, access.From(ctx).TenantID, id)
	if err != nil {
		return nil, err
	}
	return show(ctx, st, row)
}

func showBriefly(row db.Group) (*v1.Group, error) {
	g, err := settingsIn(row)
	if err != nil {
		return nil, err
	}
	g.Id, g.Version, g.Managed, g.Revision, g.StagedRevision = row.ID, row.Version, row.Managed, row.Revision, row.StagedRevision
	g.CreateTime, g.UpdateTime = timestamppb.New(row.CreatedAt), timestamppb.New(row.UpdatedAt)
	return g, nil
}

func show(ctx context.Context, st *store.Store, row db.Group) (*v1.Group, error) {
	g, err := showBriefly(row)
	if err != nil {
		return nil, err
	}
	g.Bindings, err = showBindings(ctx, st, row, newest(row))
	return g, err
}

// showBindings returns a revision's bindings by server id. A caller who may not edit them gets no pinned values.
func showBindings(ctx context.Context, st *store.Store, group db.Group, revision int64) (map[string]*v1.Binding, error) {
	rows, err := st.GroupBindings(ctx, group.ID, revision)
	if err != nil {
		return nil, err
	}
	shown := make(map[string]*v1.Binding, len(rows))
	for _, row := range rows {
		if row.Trashed {
			continue
		}
		stored := row.GroupBinding
		if access.From(ctx).ReadOnly {
			stored.SealedSettings = nil
		}
		b, err := resource.JoinToShow[v1.Binding](st.Box, stored.ID, stored.ShownSettings, stored.SealedSettings)
		if err != nil {
			return nil, err
		}
		b.ServerId, b.ServerName, b.Enabled = stored.ServerID, row.ServerName, &stored.Enabled
		b.Managed, b.FirstNewTool = group.Managed, stored.FirstNewTool
		shown[b.ServerId] = b
	}
	return shown, nil
}

// count gives groups their status.
func (s *Service) count(ctx context.Context, groups ...*v1.Group) error {
	byName := map[string]*v1.Group{}
	for _, g := range groups {
		g.Status, byName[g.GetName()] = &v1.GroupStatus{}, g
	}
	rows, err := s.Store.GroupTotals(ctx, access.From(ctx).TenantID, slices.Collect(maps.Keys(byName)))
	for _, row := range rows {
		if g := byName[row.Name]; g != nil {
			g.Status = &v1.GroupStatus{EndpointCount: row.Endpoints, DialledCount: row.Dialled, ConnectedCount: row.Connected}
		}
	}
	return err
}
