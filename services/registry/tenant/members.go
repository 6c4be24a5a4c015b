package tenant

import (
	"context"
	"fmt"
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

// noRole is that of someone who is not a member.
const noRole = v1.Role_ROLE_UNSPECIFIED

// maxMembers keeps the list to one page.
const maxMembers = 100

var (
	lastOwner = &cause.Kind{
		Code: "last_owner",
		EN:   "This is the tenant's last owner. Make another member an owner first.",
		ZH:   "这是此租户的最后一位所有者，请先将其他成员设为所有者。",
	}
	tooManyMembers = &cause.Kind{
		Code: "too_many_members", Status: codes.ResourceExhausted,
		EN: "This tenant has %d members, which is the limit. An owner must remove one first.",
		ZH: "此租户已有 %d 位成员，达到上限，需要所有者先移除一位。",
	}
	operatorNoMember = &cause.Kind{
		Code: "operator_no_member",
		EN:   "The operator is no member, and so cannot leave. Remove a member by name instead.",
		ZH:   "运营者不是成员，无法退出。请改为移除指定的成员。",
	}
)

// ListMembers implements TenantService.
func (s *Service) ListMembers(ctx context.Context, _ *v1.ListMembersRequest) (*v1.ListMembersResponse, error) {
	rows, err := s.store.Members(ctx, access.From(ctx).TenantID)
	resp := &v1.ListMembersResponse{}
	for _, row := range rows {
		resp.Members = append(resp.Members, memberProto(rows, row))
	}
	return resp, err
}

// UpdateMember implements TenantService.
func (s *Service) UpdateMember(ctx context.Context, req *v1.UpdateMemberRequest) (*v1.Member, error) {
	if err := checkRole(req.GetRole()); err != nil {
		return nil, err
	}
	return s.setRole(ctx, req)
}

// RemoveMember implements TenantService.
func (s *Service) RemoveMember(ctx context.Context, req *v1.RemoveMemberRequest) (*emptypb.Empty, error) {
	_, err := s.setRole(ctx, &v1.UpdateMemberRequest{UserId: req.GetUserId(), Role: noRole})
	return &emptypb.Empty{}, err
}

// LeaveTenant implements TenantService.
func (s *Service) LeaveTenant(ctx context.Context, _ *v1.LeaveTenantRequest) (*emptypb.Empty, error) {
	userID := access.From(ctx).UserID
	if userID == "" {
		return nil, operatorNoMember.New()
	}
	return s.RemoveMember(ctx, &v1.RemoveMemberRequest{UserId: userID})
}

// setRole changes a member of the caller's tenant, and removes one who is given no role.
func (s *Service) setRole(ctx context.Context, req *v1.UpdateMemberRequest) (updated *v1.Member, err error) {
	err = s.store.Tx(ctx, func(tx *store.Store) error {
		user, err := tx.LockUser(ctx, req.GetUserId()) // before the tenant, as a change of the user does
		if err != nil {
			return fmt.Errorf("lock a user: %w", err)
		}
		members, err := lockMembers(ctx, tx)
		if err != nil {
			return err
		}
		member, found := findMember(members, user.ID)
		if !found {
			return store.NotFound.New()
		}
		if err := resource.Editable(false, member.Version, req.GetVersion()); err != nil {
			return err
		}
		updated = memberProto(members, member)
		audit.Annotate(ctx, audit.Note{
			TargetID: user.ID, TargetName: user.Email, Changes: []*v1.Change{audit.Change("role", updated.GetRole(), req.GetRole())},
		})
		switch {
		case updated.GetRole() == req.GetRole():
			return nil
		case updated.GetStaysOwner():
			return whyStaysOwner(members, member).New()
		}
		updated.Role, updated.Version = req.GetRole(), member.Version+1
		return putMember(ctx, tx, member.TenantID, user.ID, req.GetRole())
	})
	return updated, err
}

// whyStaysOwner returns why a member's role cannot change, or nil. Disabled owners do not count,
// since a tenant that is left with only those stops serving.
func whyStaysOwner(members []db.MemberView, member db.MemberView) *cause.Kind {
	takesOver := func(other db.MemberView) bool {
		return other.UserID != member.UserID && v1.Role(other.Role) == v1.Role_ROLE_OWNER && !other.Disabled
	}
	switch {
	case member.TenantID == store.OperatorTenant && store.OrEmpty(member.OwnTenantID) == member.TenantID:
		return ownerStays
	case v1.Role(member.Role) == v1.Role_ROLE_OWNER && !slices.ContainsFunc(members, takesOver):
		return lastOwner
	}
	return nil
}

// lockMembers returns the members of the caller's tenant, who stay so until tx ends. It fails if the caller's role
// has changed since the request was admitted, so that someone who is being removed leaves no key or owner behind.
func lockMembers(ctx context.Context, tx *store.Store) ([]db.MemberView, error) {
	caller := access.From(ctx)
	if _, err := tx.LockTenant(ctx, caller.TenantID); err != nil {
		return nil, fmt.Errorf("lock a tenant: %w", err)
	}
	members, err := tx.Members(ctx, caller.TenantID)
	if err != nil {
		return nil, fmt.Errorf("list members: %w", err)
	}
	if self, _ := findMember(members, caller.UserID); caller.UserID != "" && v1.Role(self.Role) != caller.Role {
		return nil, access.RoleChanged.New()
	}
	return members, nil
}

func findMember(members []db.MemberView, userID string) (member db.MemberView, found bool) {
	if i := slices.IndexFunc(members, func(m db.MemberView) bool { return m.UserID == userID }); i >= 0 {
		return members[i], true
	}
	return member, false
}

// join adds a user to a tenant that is locked. One who is a member already keeps the higher role.
func join(ctx context.Context, tx *store.Store, tenantID, userID string, role v1.Role) error {
	members, err := tx.Members(ctx, tenantID)
	if err != nil {
		return fmt.Errorf("list members: %w", err)
	}
	member, found := findMember(members, userID)
	if !found && len(members) >= maxMembers {
		return tooManyMembers.New(maxMembers)
	}
	had := v1.Role(member.Role)
	audit.Annotate(ctx, audit.Note{TenantIDs: []string{tenantID}, Changes: []*v1.Change{audit.Change("role", had, max(had, role))}})
	return putMember(ctx, tx, tenantID, userID, max(had, role))
}

// putMember gives a user a role, or none, in a tenant that is locked.
func putMember(ctx context.Context, tx *store.Store, tenantID, userID string, role v1.Role) (err error) {
	if role == noRole {
		err = tx.DeleteMember(ctx, tenantID, userID)
	} else {
		err = tx.PutMember(ctx, tenantID, userID, int32(role))
	}
	if err != nil {
		return fmt.Errorf("store a member: %w", err)
	}
	return tx.RefreshTenants(ctx, []string{tenantID})
}

func checkRole(role v1.Role) error {
	if role == noRole {
		return resource.Missing(nil, "role")
	}
	if _, known := v1.Role_name[int32(role)]; !known {
		return resource.UnknownValue(nil, "role")
	}
	return nil
}

func memberProto(members []db.MemberView, row db.MemberView) *v1.Member {
	return &v1.Member{
		UserId: row.UserID, Email: row.Email, Name: row.Name, Role: v1.Role(row.Role), Disabled: row.Disabled,
		JoinTime: timestamppb.New(row.CreatedAt), Version: row.Version, StaysOwner: whyStaysOwner(members, row) != nil,
	}
}
