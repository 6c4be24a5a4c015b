package group

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/toolset"
	"queqiao/services/registry/access"
	"queqiao/services/registry/audit"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/server/tools"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

var (
	nothingStaged = &cause.Kind{
		Code: "nothing_staged", Status: codes.FailedPrecondition,
		EN: "This group has no staged revision. All its endpoints have revision %d.",
		ZH: "此分组没有灰度版本，所有接入点使用的都是版本 %d。",
	}
	noRevision = &cause.Kind{
		Code: "no_such_revision", Status: codes.NotFound,
		EN: "This group has no revision %d. The last %d are kept.",
		ZH: "此分组没有版本 %d，只保留最近 %d 个版本。",
	}
	noEarlier = &cause.Kind{
		Code: "no_earlier_revision", Status: codes.FailedPrecondition,
		EN: "This group has no earlier revision to go back to.",
		ZH: "此分组没有可回滚到的更早版本。",
	}
	alreadyStable = &cause.Kind{
		Code: "revision_is_stable", Status: codes.FailedPrecondition,
		EN: "The whole group has revision %d already.",
		ZH: "整个分组使用的已经是版本 %d。",
	}
)

func (s *Service) PromoteGroup(ctx context.Context, req *v1.PromoteGroupRequest) (*v1.Group, error) {
	return s.edit(ctx, req.GetId(), req.GetVersion(), func(tx *store.Store, row db.Group) error {
		if row.StagedRevision == 0 {
			return nothingStaged.New(row.Revision)
		}
		return settle(ctx, tx, row, row.StagedRevision)
	})
}

func (s *Service) RollBackGroup(ctx context.Context, req *v1.RollBackGroupRequest) (*v1.Group, error) {
	return s.edit(ctx, req.GetId(), req.GetVersion(), func(tx *store.Store, row db.Group) error {
		wanted := req.GetRevision()
		switch {
		case row.StagedRevision != 0 && (wanted == 0 || wanted == row.Revision):
			return settle(ctx, tx, row, row.Revision)
		case wanted == row.Revision:
			return alreadyStable.New(wanted).On("revision")
		case wanted == 0:
			stable, err := revisionOf(ctx, tx, row, row.Revision)
			if err != nil {
				return err
			}
			if stable.Base == 0 {
				return noEarlier.New()
			}
			wanted = stable.Base
		}
		if _, err := revisionOf(ctx, tx, row, wanted); err != nil {
			return err
		}
		bindings, err := storedBindings(ctx, tx, row.ID, wanted)
		if err != nil {
			return err
		}
		number, err := addRevision(ctx, tx, row, bindings, false, wanted)
		if err != nil {
			return err
		}
		return settle(ctx, tx, row, number)
	})
}

// settle gives the whole group one revision.
func settle(ctx context.Context, tx *store.Store, row db.Group, revision int64) error {
	settings, err := settingsIn(row)
	if err != nil {
		return err
	}
	change := audit.Change("revision", cmp.Or(row.StagedRevision, row.Revision), revision)
	if revision == row.StagedRevision {
		change = audit.Change("revision", row.Revision, revision)
	}
	audit.Annotate(ctx, audit.Note{Changes: []*v1.Change{change}})
	settings.Stage, row.Revision, row.StagedRevision = nil, revision, 0
	return write(ctx, tx, row, settings)
}

func revisionOf(ctx context.Context, st *store.Store, group db.Group, number int64) (db.GroupRevision, error) {
	revision, err := st.GroupRevision(ctx, group.ID, number)
	if store.IsMissing(err) {
		return revision, noRevision.New(number, keptRevisions).On("revision")
	}
	return revision, err
}

func (s *Service) ListGroupRevisions(ctx context.Context, req *v1.ListGroupRevisionsRequest) (*v1.ListGroupRevisionsResponse, error) {
	group, err := s.Store.GroupRow(ctx, access.From(ctx).TenantID, req.GetId())
	if err != nil {
		return nil, err
	}
	size, err := resource.PageSize(req.GetPageSize())
	if err != nil {
		return nil, err
	}
	var before int64 = math.MaxInt64
	after, err := resource.PageKeys(req.GetPageToken(), 1)
	if after != nil {
		before, err = strconv.ParseInt(after[0], 10, 64)
	}
	if err != nil {
		return nil, resource.BadPageToken.New().On("page_token")
	}
	rows, err := s.Store.GroupRevisions(ctx, group.ID, before, size+1)
	if err != nil {
		return nil, err
	}
	resp := &v1.ListGroupRevisionsResponse{}
	rows, resp.NextPageToken = resource.CutPage(rows, size, func(row db.GroupRevision) []string { return []string{strconv.FormatInt(row.Number, 10)} })
	for _, row := range rows {
		revision := &v1.GroupRevision{
			Number: row.Number, CreateTime: timestamppb.New(row.CreatedAt), Actor: row.Actor, RestoredFrom: row.RestoredFrom,
			Stable: row.Number == group.Revision, Staged: row.Number == group.StagedRevision,
		}
		if revision.Bindings, err = showBindings(ctx, s.Store, group, row.Number); err != nil {
			return nil, err
		}
		// Beside a revision that is no longer kept, everything would seem to be new.
		if _, err := revisionOf(ctx, s.Store, group, row.Base); row.Base == 0 || !noRevision.Is(err) {
			base, err := showBindings(ctx, s.Store, group, row.Base)
			if err != nil {
				return nil, err
			}
			revision.Differences = differences(base, revision.Bindings)
		}
		resp.Revisions = append(resp.Revisions, revision)
	}
	return resp, nil
}

func differences(from, to map[string]*v1.Binding) (all []*v1.BindingDifference) {
	either := maps.Clone(from)
	maps.Copy(either, to)
	for _, id := range slices.Sorted(maps.Keys(either)) {
		d := &v1.BindingDifference{ServerId: id, ServerName: either[id].GetServerName(), Added: from[id] == nil, Removed: to[id] == nil}
		if !d.Added && !d.Removed {
			if d.Changes = resource.Diff(from[id], to[id]); len(d.Changes) == 0 {
				continue
			}
		}
		all = append(all, d)
	}
	return all
}

func (s *Service) CompareGroupRevisions(ctx context.Context, req *v1.CompareGroupRevisionsRequest) (*v1.GroupComparison, error) {
	group, err := s.Store.GroupRow(ctx, access.From(ctx).TenantID, req.GetId())
	if err != nil {
		return nil, err
	}
	to, err := revisionOf(ctx, s.Store, group, cmp.Or(req.GetToRevision(), newest(group)))
	if err != nil {
		return nil, err
	}
	var from db.GroupRevision // the first revision is compared with nothing
	if number := cmp.Or(req.GetFromRevision(), to.Base); number != 0 {
		if from, err = revisionOf(ctx, s.Store, group, number); err != nil {
			return nil, err
		}
	}
	holders, err := s.holders(ctx, group)
	if err != nil {
		return nil, err
	}
	var sides [2]*v1.GroupComparison_Side
	var bindings [2]map[string]*v1.Binding
	for i, pair := range [2][2]db.GroupRevision{{from, to}, {to, from}} {
		this, other := pair[0], pair[1]
		var beside int64
		if other.WasStaged && other.Base == this.Number {
			beside = other.Number
		}
		sum, err := s.Store.GroupCallFigures(ctx, group.ID, this.Number, beside)
		if err != nil {
			return nil, err
		}
		sides[i] = &v1.GroupComparison_Side{Revision: this.Number, EndpointCount: holders[this.Number], Figures: &v1.CallStats_Figures{
			Calls: sum.Calls, Errors: sum.Errors, MeanLatency: micros(sum.TotalMicros / max(sum.Calls, 1)), MaxLatency: micros(sum.MaxMicros),
		}}
		if bindings[i], err = showBindings(ctx, s.Store, group, this.Number); err != nil {
			return nil, err
		}
	}
	comparison := &v1.GroupComparison{From: sides[0], To: sides[1], Differences: differences(bindings[0], bindings[1])}
	for _, d := range comparison.Differences {
		listed, err := tools.Bindable(ctx, s.Store, d.ServerId)
		if err != nil {
			return nil, err
		}
		was, is := offered(bindings[0][d.ServerId], listed[d.ServerId]), offered(bindings[1][d.ServerId], listed[d.ServerId])
		d.AddedTools, d.RemovedTools = onlyIn(is, was), onlyIn(was, is)
	}
	return comparison, nil
}

func micros(n int64) *durationpb.Duration { return durationpb.New(time.Duration(n) * time.Microsecond) }

// holders counts a group's endpoints by the revision that they have.
func (s *Service) holders(ctx context.Context, group db.Group) (map[int64]int32, error) {
	settings, err := settingsIn(group)
	if err != nil {
		return nil, err
	}
	members, err := s.Store.GroupMembers(ctx, group.TenantID, group.Name)
	counts, staged := map[int64]int32{}, toolset.Staged(group.ID, settings.GetStage())
	for _, member := range members {
		if staged(member.ID) {
			counts[group.StagedRevision]++
		} else {
			counts[group.Revision]++
		}
	}
	return counts, err
}

// offered returns the tools that a binding, which may be nil, offers.
func offered(b *v1.Binding, listed []*v1.Tool) map[string]bool {
	names := map[string]bool{}
	if b.GetEnabled() {
		for _, i := range toolset.OfferedIndexes(b, listed) {
			names[listed[i].GetName()] = true
		}
	}
	return names
}

func onlyIn(names, others map[string]bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(names)), func(name string) bool { return others[name] })
}
