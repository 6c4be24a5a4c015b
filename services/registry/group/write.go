// Package group stores groups and their revisions, and serves GroupService.
//
// Every write locks the tenant's row first. That keeps endpoints from joining a group as it is
// renamed or deleted, and tools' names apart.
package group

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/toolset"
	"queqiao/services/registry/access"
	"queqiao/services/registry/binding"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/secret"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

const (
	// maxGroups lets one page list them all.
	maxGroups = 1000
	// maxBindings bounds the naming of a revision, in which each binding meets every other.
	maxBindings = 200
	// maxBytes keeps a stable and a staged revision within one gRPC message.
	maxBytes = 1 << 20
	// keptRevisions bounds what a program that edits a group in a loop can store.
	keptRevisions = 100
)

var (
	unknown = &cause.Kind{
		Code: "unknown_group", Status: codes.NotFound,
		EN: "No group is named %q. Check its spelling and letter case, or add it first.",
		ZH: "没有名为 %q 的分组。请检查拼写和大小写，或先添加该分组。",
	}
	nameTaken = &cause.Kind{
		Code: "group_name_taken", Status: codes.AlreadyExists,
		EN: "A group named %q exists already.",
		ZH: "已存在名为 %q 的分组。",
	}
	tooMany = &cause.Kind{
		Code: "too_many_groups", Status: codes.ResourceExhausted,
		EN: "A tenant can have at most %d groups.",
		ZH: "每个租户最多可有 %d 个分组。",
	}
	namedInFile = &cause.Kind{
		Code: "group_named_in_file", Status: codes.FailedPrecondition,
		EN: "The config file puts endpoints in the group %q. Take them out of it there first.",
		ZH: "配置文件把一些接入点放在了分组 %q 中，请先在文件里将它们移出。",
	}
	defaultInFile = &cause.Kind{
		Code: "default_group_in_file", Status: codes.FailedPrecondition,
		EN: "The config file makes %q the default group. Change that there first.",
		ZH: "配置文件已将 %q 设为默认分组，请先在文件里修改。",
	}
	// StrayEndpoint refuses a stage that names an endpoint outside its group.
	StrayEndpoint = &cause.Kind{
		Code: "stage_endpoint_outside", Status: codes.InvalidArgument,
		EN: "The endpoint %q is not in this group, so no revision can be staged to it.",
		ZH: "接入点 %q 不在此分组中，无法向它灰度发布。",
	}
)

// Exists fails unless a tenant has a group of each name. With the tenant locked, that holds until the transaction ends.
func Exists(ctx context.Context, st *store.Store, tenantID string, names ...string) error {
	if len(names) == 0 {
		return nil
	}
	known, err := st.GroupNames(ctx, tenantID)
	if err != nil {
		return err
	}
	return Among(known, names...)
}

// Among is Exists for a caller who has the names of the tenant's groups.
func Among(known []string, names ...string) error {
	for _, name := range names {
		if !slices.Contains(known, name) {
			return unknown.New(fmt.Sprintf("%.*s", resource.MaxNameRunes, name)).On("groups")
		}
	}
	return nil
}

// Default returns the groups of a new endpoint that names none.
func Default(ctx context.Context, st *store.Store, tenantID string) ([]string, error) {
	row, err := st.DefaultGroup(ctx, tenantID)
	if store.IsMissing(err) {
		return nil, nil
	}
	return []string{row.Name}, err
}

// Settings are the parts of a group that its owner chooses, checked.
type Settings struct {
	group    *v1.Group                   // without its bindings
	bindings map[string]binding.Settings // by server id
}

// Check returns the settings in given, and ignores its output-only fields. Errors are causes.
func Check(given *v1.Group) (Settings, error) {
	if given == nil {
		return Settings{}, resource.Missing(nil, "group")
	}
	s := Settings{resource.Clean(given), map[string]binding.Settings{}}
	err := cmp.Or(
		resource.Size(given, "bindings", len(s.group.Bindings), maxBindings),
		resource.Size(nil, "group", proto.Size(s.group), maxBytes),
	)
	for serverID, b := range s.group.Bindings {
		if err == nil {
			s.bindings[serverID], err = binding.Check(b)
		}
	}
	s.group.Bindings = nil
	if stage := s.group.GetStage(); stage != nil {
		stage.EndpointIds = slices.Compact(slices.Sorted(slices.Values(stage.GetEndpointIds())))
	}
	if err = cmp.Or(err, resource.Validate(s.group)); err != nil {
		return s, err
	}
	return s, toolset.ValidRules(ownRules(s.group))
}

// Name returns the group's name.
func (s Settings) Name() string { return s.group.GetName() }

// Proto returns a copy of the settings.
func (s Settings) Proto() *v1.Group {
	g := proto.CloneOf(s.group)
	g.Bindings = map[string]*v1.Binding{}
	for serverID, b := range s.bindings {
		g.Bindings[serverID] = b.Proto()
	}
	return g
}

// Stored returns a group's settings, with its newest bindings.
func Stored(ctx context.Context, st *store.Store, row db.Group) (Settings, error) {
	g, err := settingsIn(row)
	if err != nil {
		return Settings{}, err
	}
	bindings, err := replaceableBindings(ctx, st, row.ID, newest(row))
	return Settings{g, bindings}, err
}

func settingsIn(row db.Group) (*v1.Group, error) {
	g, err := store.Decode[v1.Group](row.ShownSettings)
	g = cmp.Or(g, &v1.Group{})
	g.Name, g.IsDefault = row.Name, row.IsDefault
	return g, err
}

func newest(row db.Group) int64 { return cmp.Or(row.StagedRevision, row.Revision) }

// storedBindings returns a revision's bindings. After an error that is secret.IsUnreadable, they lack their damaged pins' values.
func storedBindings(ctx context.Context, st *store.Store, groupID string, revision int64) (_ map[string]binding.Settings, unreadable error) {
	rows, err := st.GroupBindings(ctx, groupID, revision)
	if err != nil {
		return nil, err
	}
	bindings := map[string]binding.Settings{}
	for _, row := range rows {
		if b := row.GroupBinding; !row.Trashed {
			bindings[b.ServerID], err = binding.Stored(st, b.ID, b.Enabled, b.ShownSettings, b.SealedSettings)
			unreadable = cmp.Or(unreadable, err)
		}
	}
	return bindings, unreadable
}

// replaceableBindings lets an edit mend a damaged pin. Check refuses one that keeps it without its value.
func replaceableBindings(ctx context.Context, st *store.Store, groupID string, revision int64) (map[string]binding.Settings, error) {
	bindings, err := storedBindings(ctx, st, groupID, revision)
	if secret.IsUnreadable(err) {
		return bindings, nil
	}
	return bindings, err
}

// Add makes an empty group, which endpoints can join. Save must follow.
func Add(ctx context.Context, tx *store.Store, tenantID, name string, managed bool) (db.Group, error) {
	if _, err := tx.LockTenant(ctx, tenantID); err != nil {
		return db.Group{}, err
	}
	names, err := tx.GroupNames(ctx, tenantID)
	if err != nil {
		return db.Group{}, err
	}
	if err := CheckRoom(len(names)); err != nil {
		return db.Group{}, err
	}
	row, err := tx.AddGroup(ctx, db.AddGroupParams{ID: store.NewID(), TenantID: tenantID, Name: name, FoldedName: store.Fold(name), Managed: managed})
	return row, explainDuplicate(err, name)
}

// CheckRoom refuses one more group to a tenant that has so many.
func CheckRoom(groups int) error {
	if groups >= maxGroups {
		return tooMany.New(maxGroups)
	}
	return nil
}

func explainDuplicate(err error, name string) error {
	if store.IsDuplicate(err) {
		return nameTaken.New(name).On("name")
	}
	return err
}

// Save gives a group its next settings, and reports whether that changes anything. The tenant must be locked.
// With a stage, bindings that are not the stable revision's are staged. Without one, they reach the whole group.
func Save(ctx context.Context, tx *store.Store, row db.Group, next Settings) (changed bool, err error) {
	was, err := Stored(ctx, tx, row)
	if err != nil {
		return false, err
	}
	stable := was.bindings
	if row.StagedRevision != 0 {
		if stable, err = replaceableBindings(ctx, tx, row.ID, row.Revision); err != nil {
			return false, err
		}
	}
	settings, saved := proto.CloneOf(next.group), row
	isStable := row.Revision != 0 && maps.Equal(next.bindings, stable)
	if isStable || row.Revision == 0 {
		settings.Stage = nil
	}
	number := newest(row)
	if isStable {
		number = row.Revision
	} else if row.Revision == 0 || !maps.Equal(next.bindings, was.bindings) {
		if number, err = addRevision(ctx, tx, row, next.bindings, settings.Stage != nil, 0); err != nil {
			return false, err
		}
	}
	if saved.StagedRevision = number; settings.Stage == nil {
		saved.Revision, saved.StagedRevision = number, 0
	}
	if saved.Revision == row.Revision && saved.StagedRevision == row.StagedRevision && proto.Equal(settings, was.group) {
		return false, nil
	}
	if err := checkStage(ctx, tx, row, was.group.GetStage(), settings.GetStage()); err != nil {
		return false, err
	}
	if settings.GetTimeZone() != was.group.GetTimeZone() { // its endpoints' routes hold it
		if err := tx.AnnounceGroupMembers(ctx, row.TenantID, row.Name); err != nil {
			return false, err
		}
	}
	return true, write(ctx, tx, saved, settings)
}

// addRevision stores a revision, and returns its number. restored is the one that it is a copy of, or 0.
func addRevision(ctx context.Context, tx *store.Store, row db.Group, bindings map[string]binding.Settings, staged bool, restored int64) (number int64, err error) {
	if err := checkServers(ctx, tx, row.TenantID, slices.Collect(maps.Keys(bindings))); err != nil {
		return 0, err
	}
	err = tx.WithinBudget(ctx, row.TenantID, func(tx *store.Store) (err error) {
		number, err = tx.AddGroupRevision(ctx, db.AddGroupRevisionParams{
			GroupID: row.ID, Base: row.Revision, WasStaged: staged, RestoredFrom: restored, Actor: access.From(ctx).Actor,
		})
		if err != nil {
			return fmt.Errorf("add a revision: %w", err)
		}
		revision := binding.Revision{TenantID: row.TenantID, GroupID: row.ID, GroupName: row.Name, Number: number}
		if err := binding.WriteRevision(ctx, tx, revision, bindings, cmp.Or(restored, newest(row)), restored != 0); err != nil {
			return err
		}
		// The budget counts the revisions that are served, so this one must be by now.
		if err := tx.ServeGroupRevision(ctx, staged, number, row.ID); err != nil {
			return err
		}
		return tx.DeleteOldGroupRevisions(ctx, row.ID, number-keptRevisions, row.Revision)
	})
	return number, err
}

func checkServers(ctx context.Context, tx *store.Store, tenantID string, ids []string) error {
	owned, err := tx.TenantServerIDs(ctx, tenantID, slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !store.IsID(id) }))
	if err == nil && len(owned) < len(ids) {
		return store.NotFound.New().On("bindings")
	}
	return err
}

// checkStage looks only at the endpoints that next adds, so one that has left since blocks no edit.
func checkStage(ctx context.Context, tx *store.Store, row db.Group, was, next *v1.Stage) error {
	added := slices.DeleteFunc(slices.Clone(next.GetEndpointIds()), func(id string) bool { return slices.Contains(was.GetEndpointIds(), id) })
	if len(added) == 0 {
		return nil
	}
	found, err := tx.EndpointViews(ctx, row.TenantID, slices.DeleteFunc(slices.Clone(added), func(id string) bool { return !store.IsID(id) }))
	if err != nil {
		return err
	}
	if len(found) < len(added) {
		return store.NotFound.New().On("stage.endpoint_ids")
	}
	for _, e := range found {
		if !slices.Contains(e.Groups, row.Name) {
			return StrayEndpoint.New(e.Name).On("stage.endpoint_ids")
		}
	}
	return nil
}

// MemberIDs returns the ids of a group's endpoints that have these names, and fails unless each name is one's.
func MemberIDs(ctx context.Context, st *store.Store, row db.Group, names []string) (ids []string, err error) {
	members, err := st.GroupMembersNamed(ctx, row.TenantID, row.Name, names)
	if err != nil {
		return nil, err
	}
	found := map[string]bool{}
	for _, member := range members {
		ids, found[member.Name] = append(ids, member.ID), true
	}
	if i := slices.IndexFunc(names, func(name string) bool { return !found[name] }); i >= 0 {
		return nil, StrayEndpoint.New(names[i])
	}
	return ids, nil
}

// write stores settings, and the revisions that row names.
func write(ctx context.Context, tx *store.Store, row db.Group, settings *v1.Group) error {
	name := settings.GetName()
	if settings.GetIsDefault() && !row.IsDefault {
		if err := unmarkDefault(ctx, tx, row); err != nil {
			return err
		}
	}
	kept := proto.CloneOf(settings)
	kept.Name, kept.IsDefault = "", false // they have columns of their own
	shown, err := store.Encode(kept)
	if err != nil {
		return err
	}
	err = tx.SaveGroup(ctx, db.SaveGroupParams{
		ID: row.ID, Name: name, FoldedName: store.Fold(name), FoldedText: store.Fold(name, settings.GetDescription()),
		IsDefault: settings.GetIsDefault(), ShownSettings: shown, Revision: row.Revision, StagedRevision: row.StagedRevision,
	})
	if err != nil || name == row.Name {
		return explainDuplicate(err, name)
	}
	if !row.Managed {
		if _, err := unmanagedMembers(ctx, tx, row); err != nil {
			return err
		}
	}
	return tx.RenameGroupInEndpoints(ctx, row.Name, name, row.TenantID)
}

func unmarkDefault(ctx context.Context, tx *store.Store, next db.Group) error {
	last, err := tx.DefaultGroup(ctx, next.TenantID)
	switch {
	case store.IsMissing(err):
		return nil
	case err != nil:
		return err
	case last.Managed && !next.Managed:
		return defaultInFile.New(last.Name).On("is_default")
	}
	return tx.UnmarkDefaultGroup(ctx, last.ID)
}

// unmanagedMembers counts a group's endpoints, and fails if the config file has any of them.
func unmanagedMembers(ctx context.Context, tx *store.Store, row db.Group) (int, error) {
	members, err := tx.GroupMembers(ctx, row.TenantID, row.Name)
	if slices.ContainsFunc(members, func(member db.GroupMembersRow) bool { return member.Managed }) {
		return 0, namedInFile.New(row.Name)
	}
	return len(members), err
}

// Diff returns how next differs from s, with servers by name.
func Diff(ctx context.Context, st *store.Store, s, next Settings) ([]*v1.Change, error) {
	servers, err := st.ServerNames(ctx, slices.AppendSeq(slices.Collect(maps.Keys(s.bindings)), maps.Keys(next.bindings)))
	changes := resource.Diff(s.Proto(), next.Proto())
	for _, change := range changes {
		for _, server := range servers {
			name := fmt.Sprintf("%.40s", server.Name)
			change.Label, change.LabelZh = strings.Replace(change.Label, server.ID, name, 1), strings.Replace(change.LabelZh, server.ID, name, 1)
		}
	}
	return changes, err
}
