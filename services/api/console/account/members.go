package account

import (
	"cmp"
	"context"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

const (
	membersPath     = "/settings/members"
	invitationsPath = "/settings/invitations"
	tenantPath      = "/settings/tenant"
	auditPath       = "/settings/audit"
)

// label names a member. An OIDC provider may give no email.
func label(member *v1.Member) string {
	return cmp.Or(member.GetEmail(), member.GetName(), member.GetUserId())
}

func readRole(r *web.Request) v1.Role { return v1.Role(v1.Role_value[r.Form.Text("role")]) }

func showMembers(ctx context.Context, r *web.Request) error {
	members, err := r.API.Tenants.ListMembers(ctx, &v1.ListMembersRequest{})
	if err != nil {
		return err
	}
	invitations, err := r.API.TenantInvitations(ctx)
	if err != nil {
		return err
	}
	return r.Page(ctx, personalFrame(ctx), membersPage(r.User(), members.GetMembers(), invitations))
}

func inviteMember(ctx context.Context, r *web.Request) error {
	link, err := r.API.Tenants.InviteMember(ctx, &v1.InviteMemberRequest{Email: r.Form.Text("email"), Role: readRole(r)})
	if err != nil {
		return err
	}
	return r.Show(ctx, ui.OneTimeLink(link))
}

func cancelInvitation(ctx context.Context, r *web.Request) error {
	if _, err := r.API.Tenants.CancelInvitation(ctx, &v1.CancelInvitationRequest{Id: r.ID()}); err != nil {
		return err
	}
	return r.Done(membersPath, tr.T(ctx, "Invitation cancelled.", "邀请已取消。"))
}

func loadMember(ctx context.Context, r *web.Request) (*v1.Member, error) {
	list, err := r.API.Tenants.ListMembers(ctx, &v1.ListMembersRequest{})
	if err != nil {
		return nil, err
	}
	for _, member := range list.GetMembers() {
		if member.GetUserId() == r.ID() {
			return member, nil
		}
	}
	return nil, web.NotFound.New()
}

func showMember(ctx context.Context, r *web.Request) error {
	member, err := loadMember(ctx, r)
	if err != nil {
		return err
	}
	back := ui.Link{Href: membersPath, Label: tr.T(ctx, "Members", "成员")}
	return r.Page(ctx, ui.Page{Title: label(member), Section: section, Narrow: true, Back: back}, memberPage(member))
}

func saveMember(ctx context.Context, r *web.Request) error {
	change := &v1.UpdateMemberRequest{UserId: r.ID(), Role: readRole(r), Version: r.Form.Version()}
	if _, err := r.API.Tenants.UpdateMember(ctx, change); err != nil {
		return err
	}
	return r.Saved(ctx, membersPath)
}

func confirmRemoveMember(ctx context.Context, r *web.Request) error {
	member, err := loadMember(ctx, r)
	if err != nil {
		return err
	}
	return r.ConfirmRemoval(ctx, section, ui.Removal{
		Question: tr.T(ctx, "Remove %s from this tenant?", "将 %s 移出此租户？", label(member)),
		Effects: []string{
			tr.T(ctx, "They lose access at once. Their API keys, outlet keys and invitations here are revoked.", "对方将立即失去访问权限，其在此租户的 API 密钥、出口密钥和邀请都会被吊销。"),
			tr.T(ctx, "The endpoints, servers, dial-in URLs and alert channels that they set up stay.", "对方设置的接入点、服务、拨入地址和告警渠道会保留。"),
		},
		Button: tr.T(ctx, "Remove", "移除"), Cancel: membersPath,
	})
}

func removeMember(ctx context.Context, r *web.Request) error {
	if _, err := r.API.Tenants.RemoveMember(ctx, &v1.RemoveMemberRequest{UserId: r.ID()}); err != nil {
		return err
	}
	return r.Done(membersPath, tr.T(ctx, "Member removed.", "成员已移除。"))
}

func renameTenant(ctx context.Context, r *web.Request) error {
	if _, err := r.API.Tenants.RenameTenant(ctx, &v1.RenameTenantRequest{Name: r.Form.Text("name"), Version: r.Form.Version()}); err != nil {
		return err
	}
	return r.Saved(ctx, membersPath)
}

func confirmLeave(ctx context.Context, r *web.Request) error {
	removal := ui.Removal{
		Question: tr.T(ctx, "Leave “%s”?", "退出“%s”？", ui.TenantName(r.User().GetTenant())),
		Effects:  []string{tr.T(ctx, "Your keys here are revoked. You need a new invitation to return.", "你在此租户的密钥会被吊销，再次加入需要新的邀请。")},
		Button:   tr.T(ctx, "Leave", "退出"), Cancel: membersPath,
	}
	return r.Page(ctx, personalFrame(ctx), ui.ConfirmRemoval(removal))
}

func leaveTenant(ctx context.Context, r *web.Request) error {
	if _, err := r.API.Tenants.LeaveTenant(ctx, &v1.LeaveTenantRequest{}); err != nil {
		return err
	}
	r.TakeCookie(web.TenantCookie)
	return r.Done(ui.TenantsPath, tr.T(ctx, "You have left the tenant.", "你已退出该租户。"))
}

func showAudit(ctx context.Context, r *web.Request) error {
	list, err := r.API.Tenants.ListTenantAuditEvents(ctx, &v1.ListAuditEventsRequest{Search: r.Query("q"), PageToken: r.Query("page")})
	if err != nil {
		return err
	}
	return r.Page(ctx, personalFrame(ctx), auditPage(list))
}
