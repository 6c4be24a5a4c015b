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

// There are two kinds of invitation. An owner's names a tenant to join. An admin's names none, and gives a tenant of one's own.

var alreadyMember = &cause.Kind{
	Code: "already_member", Status: codes.AlreadyExists,
	EN: "Someone with this email is a member already. Change their role instead.",
	ZH: "使用此邮箱的人已经是成员，请直接修改其角色。",
}

// InviteMember implements TenantService. Its answer does not tell whether the email has an account.
func (s *Service) InviteMember(ctx context.Context, req *v1.InviteMemberRequest) (*v1.Link, error) {
	tenantID := access.From(ctx).TenantID
	email, err := cleanEmail(req.GetEmail())
	if err != nil {
		return nil, err
	}
	if err := checkRole(req.GetRole()); err != nil {
		return nil, err
	}
	members, err := s.store.Members(ctx, tenantID)
	switch {
	case err != nil:
		return nil, fmt.Errorf("list members: %w", err)
	case slices.ContainsFunc(members, func(m db.MemberView) bool { return m.Email == email }):
		return nil, alreadyMember.New().On("email")
	case len(members) >= maxMembers:
		return nil, tooManyMembers.New(maxMembers)
	}
	if err := s.count(ctx, invitationsToTenant, tenantID); err != nil {
		return nil, err
	}
	audit.Annotate(ctx, audit.Note{Changes: []*v1.Change{audit.Change("role", noRole, req.GetRole())}})
	return s.invite(ctx, db.AddLinkParams{TenantID: &tenantID, Role: int32(req.GetRole()), Email: email})
}

// InviteUser implements UserService.
func (s *Service) InviteUser(ctx context.Context, req *v1.InviteUserRequest) (*v1.Link, error) {
	email, err := cleanEmail(req.GetEmail())
	if err != nil {
		return nil, err
	}
	user, err := s.store.UserWithPassword(ctx, email)
	if err != nil && !store.IsMissing(err) {
		return nil, fmt.Errorf("look up a user: %w", err)
	}
	if user.OwnTenantID != nil {
		return nil, emailTaken.New().On("email")
	}
	return s.invite(ctx, db.AddLinkParams{Email: email, Admin: req.GetAdmin()})
}

// invite withdraws earlier invitations of the same email to the same place.
func (s *Service) invite(ctx context.Context, link db.AddLinkParams) (*v1.Link, error) {
	if err := s.store.DeleteInvitationsOfEmail(ctx, link.Email, link.TenantID); err != nil {
		return nil, fmt.Errorf("withdraw an invitation: %w", err)
	}
	return s.addLink(ctx, invitation, link)
}

// ListInvitations implements TenantService.
func (s *Service) ListInvitations(ctx context.Context, req *v1.ListInvitationsRequest) (*v1.ListInvitationsResponse, error) {
	return s.listInvitations(ctx, req, "tenant_id = ?", access.From(ctx).TenantID)
}

// ListUserInvitations implements UserService.
func (s *Service) ListUserInvitations(ctx context.Context, req *v1.ListInvitationsRequest) (*v1.ListInvitationsResponse, error) {
	return s.listInvitations(ctx, req, "tenant_id IS NULL AND kind = ?", int32(invitation))
}

func (s *Service) listInvitations(ctx context.Context, req *v1.ListInvitationsRequest, condition string, arg any) (*v1.ListInvitationsResponse, error) {
	query := resource.Query[db.LiveLink]{View: "live_links", ID: func(row db.LiveLink) string { return row.ID }}
	query.Where(condition, arg)
	query.Search("email", req.GetSearch())
	rows, next, err := query.Run(ctx, s.store, req, "create_time desc")
	resp := &v1.ListInvitationsResponse{NextPageToken: next}
	for _, row := range rows {
		resp.Invitations = append(resp.Invitations, &v1.Invitation{
			Id: row.ID, Email: row.Email, Role: v1.Role(row.Role), Admin: row.Admin, Sender: row.Sender, ExpireTime: timestamppb.New(row.ExpiresAt),
		})
	}
	return resp, err
}

// CancelInvitation implements TenantService.
func (s *Service) CancelInvitation(ctx context.Context, req *v1.CancelInvitationRequest) (*emptypb.Empty, error) {
	return s.cancelInvitation(ctx, req.GetId(), new(access.From(ctx).TenantID))
}

// CancelUserInvitation implements UserService.
func (s *Service) CancelUserInvitation(ctx context.Context, req *v1.CancelInvitationRequest) (*emptypb.Empty, error) {
	return s.cancelInvitation(ctx, req.GetId(), nil)
}

func (s *Service) cancelInvitation(ctx context.Context, id string, tenantID *string) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, s.store.Tx(ctx, func(tx *store.Store) error {
		email, err := tx.DeleteInvitation(ctx, id, tenantID)
		audit.Annotate(ctx, audit.Note{TargetID: id, TargetName: email})
		return err
	})
}
