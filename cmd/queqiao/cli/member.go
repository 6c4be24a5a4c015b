package cli

import (
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/emptypb"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

var needsRole = failure("usage", "Give one --role: viewer, editor or owner.", "请用 --role 指定一个角色：viewer、editor 或 owner。")

func memberCommand() *cobra.Command {
	cmd := group("member", tr("Manage who shares this tenant (owners)", "管理本租户的成员（限所有者）"),
		command("list", tr("List the members", "列出成员"), func(s *session, _ []string) error {
			list, err := s.tenants().ListMembers(s.ctx, &v1.ListMembersRequest{})
			return s.show(list, err, memberTable(list.GetMembers()...))
		}),
		withRole("invite EMAIL", tr("Print a link with which someone joins this tenant", "生成加入本租户的邀请链接"), func(s *session, email string, role v1.Role) error {
			return s.showLink(s.tenants().InviteMember(s.ctx, &v1.InviteMemberRequest{Email: email, Role: role}))
		}),
		withRole("update MEMBER", tr("Change a member's role", "修改成员的角色"), func(s *session, name string, role v1.Role) error {
			id, err := s.id(memberKind, name)
			if err != nil {
				return err
			}
			member, err := s.tenants().UpdateMember(s.ctx, &v1.UpdateMemberRequest{UserId: id, Role: role})
			return s.show(member, err, memberTable(member))
		}),
		command("remove MEMBER", tr("End a member's access, and revoke their keys here",
			"移除成员，并吊销其在本租户的密钥"), on(memberKind, func(s *session, id string) error {
			done, err := s.tenants().RemoveMember(s.ctx, &v1.RemoveMemberRequest{UserId: id})
			return s.show(done, err, block(tr("Removed.", "已移除。")))
		})),
	)
	cmd.AddCommand(invitationCommands(func(s *session) invitationClient {
		return invitationClient{s.tenants().ListInvitations, s.tenants().CancelInvitation}
	})...)
	return cmd
}

// withRole returns a command that takes one argument, and needs --role.
func withRole(use, short string, run func(s *session, arg string, role v1.Role) error) *cobra.Command {
	var roles []v1.Role
	cmd := command(use, short, func(s *session, args []string) error {
		if len(roles) != 1 {
			return needsRole.New()
		}
		return run(s, args[0], roles[0])
	})
	enumFlag(cmd, "role", tr("what they may do", "成员的角色"), func(role v1.Role) { roles = append(roles, role) })
	return cmd
}

func memberTable(members ...*v1.Member) view {
	return table(members, "EMAIL|NAME|ROLE|DISABLED|JOINED|ID", func(m *v1.Member) []any {
		return []any{m.GetEmail(), m.GetName(), m.GetRole(), m.GetDisabled(), m.GetJoinTime(), m.GetUserId()}
	})
}

// An invitationClient reaches either a tenant's invitations or the admins'.
type invitationClient struct {
	list   method[*v1.ListInvitationsRequest, *v1.ListInvitationsResponse]
	cancel method[*v1.CancelInvitationRequest, *emptypb.Empty]
}

func invitationCommands(client func(*session) invitationClient) []*cobra.Command {
	list := func(s *session, search string, limit int) ([]*v1.Invitation, error) {
		return collect(limit, func(size int32, token string) ([]*v1.Invitation, string, error) {
			page, err := client(s).list(s.ctx, &v1.ListInvitationsRequest{Search: search, PageSize: size, PageToken: token})
			return page.GetInvitations(), page.GetNextPageToken(), err
		})
	}
	invitationKind := kind{"invitation", "邀请", func(s *session, text string, limit int) ([]named, error) {
		invitations, err := list(s, text, limit)
		var names []named
		for _, invitation := range invitations {
			names = append(names, named{invitation.GetId(), invitation.GetEmail()})
		}
		return names, err
	}}
	var flags listing
	return []*cobra.Command{
		flags.declare(command("invitations", tr("List the invitations that can still be used", "列出仍然有效的邀请"), func(s *session, _ []string) error {
			found, err := list(s, flags.search, flags.limit)
			return s.show(&v1.ListInvitationsResponse{Invitations: found}, err, table(found, "EMAIL|ROLE|ADMIN|INVITED BY|EXPIRES|ID", func(i *v1.Invitation) []any {
				return []any{i.GetEmail(), i.GetRole(), i.GetAdmin(), i.GetSender(), i.GetExpireTime(), i.GetId()}
			}))
		}), 0),
		command("cancel EMAIL", tr("Cancel an invitation, by email or id", "按邮箱或 ID 取消邀请"), on(invitationKind, func(s *session, id string) error {
			done, err := client(s).cancel(s.ctx, &v1.CancelInvitationRequest{Id: id})
			return s.show(done, err, block(tr("Cancelled.", "已取消。")))
		})),
	}
}
