package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

var needsYes = failure("usage",
	"This deletes the user with all their endpoints, servers and history. Add --yes to go ahead.",
	"这会删除该用户及其全部接入点、服务和调用记录，确认请加上 --yes。")

func userCommand() *cobra.Command {
	cmd := group("user", tr("Manage users (admins)", "管理用户（限管理员）"),
		userInvite(), userList(), userUpdate(), userDelete(), userSignIn(),
		auditCommand(tr("List sign-ins and every tenant's changes, newest first",
			"查看登录记录和所有租户的审计日志，最新的在前"), func(s *session) auditLister { return s.users().ListAuditEvents }),
		command("me", tr("Show who you are", "查看当前身份"), func(s *session, _ []string) error {
			return s.showUser(s.account().GetMe(s.ctx, &v1.GetMeRequest{}))
		}),
		command("get USER", tr("Show a user, by email or id", "按邮箱或 ID 查看用户"), on(userKind, func(s *session, id string) error {
			return s.showUser(s.users().GetUser(s.ctx, &v1.GetUserRequest{Id: id}))
		})),
		command("recover [USER]", tr("Print a link that sets a new password, by default the first admin's",
			"生成重设密码的链接，默认为第一位管理员生成"), func(s *session, args []string) error {
			return s.showLink(s.users().RecoverUser(s.ctx, &v1.RecoverUserRequest{Email: strings.Join(args, "")}))
		}),
	)
	cmd.AddCommand(switches("USER", tr("Let a user back in", "恢复用户的访问"), tr("Lock a user out, and close the sockets of tenants with no other owner",
		"停用用户；没有其他所有者的租户，其连接也会断开"), func(enabled bool) func(*session, []string) error {
		return on(userKind, func(s *session, id string) error {
			return s.showUser(s.users().UpdateUser(s.ctx, &v1.UpdateUserRequest{User: &v1.User{Id: id, Disabled: !enabled}, UpdateMask: only("disabled")}))
		})
	})...)
	cmd.AddCommand(invitationCommands(func(s *session) invitationClient {
		return invitationClient{s.users().ListUserInvitations, s.users().CancelUserInvitation}
	})...)
	return cmd
}

func (s *session) users() v1.UserServiceClient { return v1.NewUserServiceClient(s.conn) }

func userInvite() *cobra.Command {
	request := &v1.InviteUserRequest{}
	cmd := command("invite EMAIL", tr("Print a link with which a new user gets a tenant of their own",
		"生成邀请链接，新用户注册后拥有自己的租户"), func(s *session, args []string) error {
		request.Email = args[0]
		return s.showLink(s.users().InviteUser(s.ctx, request))
	})
	cmd.Flags().BoolVar(&request.Admin, "admin", false, tr("make them an admin", "设为管理员"))
	return cmd
}

// showLink keeps the note on standard error, so that a script gets the link alone.
func (s *session) showLink(link *v1.Link, err error) error {
	if err == nil && !s.wantsJSON() {
		fmt.Fprintf(s.cmd.ErrOrStderr(), tr("This %s link works once, until %s:\n",
			"此链接（%s）只能使用一次，有效期至 %s：\n"), cell(link.GetKind()), cell(link.GetExpireTime()))
	}
	return s.show(link, err, line("%s", link.GetUrl()))
}

func userList() *cobra.Command {
	var flags listing
	return flags.declare(command("list", tr("List users", "列出用户"), func(s *session, _ []string) error {
		users, err := s.listUsers(flags.search, flags.limit)
		return s.show(&v1.ListUsersResponse{Users: users}, err, table(users, "EMAIL|NAME|ADMIN|DISABLED|ENDPOINTS|SERVERS|ID", func(u *v1.User) []any {
			return []any{u.GetEmail(), u.GetName(), u.GetAdmin(), u.GetDisabled(), u.GetEndpointCount(), u.GetServerCount(), u.GetId()}
		}))
	}), 0)
}

func userUpdate() *cobra.Command {
	user := &v1.User{Quota: &v1.Quota{}}
	cmd := command("update USER", tr("Change a user's name, role or quota", "修改用户的名称、角色或配额"), on(userKind, func(s *session, id string) error {
		mask, err := s.mask()
		if err != nil {
			return err
		}
		user.Id = id
		return s.showUser(s.users().UpdateUser(s.ctx, &v1.UpdateUserRequest{User: user, UpdateMask: mask}))
	}))
	f := fields{cmd.Flags()}
	f.text(&user.Name, "name", "name", tr("new name", "新名称"))
	f.flag(&user.Admin, "admin", "admin", tr("make them an admin; --admin=false takes that away", "设为管理员；--admin=false 则取消"))
	f.quota(user.Quota)
	return cmd
}

func userDelete() *cobra.Command {
	var sure bool
	cmd := command("delete USER", tr("Delete a user, and each tenant that is theirs alone",
		"删除用户，以及只属于该用户的租户"), on(userKind, func(s *session, id string) error {
		if !sure {
			return needsYes.New()
		}
		done, err := s.users().DeleteUser(s.ctx, &v1.DeleteUserRequest{Id: id})
		return s.show(done, err, block(tr("Deleted.", "已删除。")))
	}))
	cmd.Flags().BoolVar(&sure, "yes", false, tr("go ahead", "确认删除"))
	return cmd
}

// signInCommand is the one command that needs no token.
const signInCommand = "sign-in"

func userSignIn() *cobra.Command {
	request := &v1.SignInRequest{}
	cmd := command(signInCommand+" EMAIL", tr("Print a session token, which --tenant takes to any of your tenants",
		"登录并输出会话令牌，配合 --tenant 可进入你的任意租户"), func(s *session, args []string) error {
		request.Email = args[0]
		session, err := s.account().SignIn(s.ctx, request)
		return s.show(session, err, line("%s", session.GetToken()))
	})
	fields{cmd.Flags()}.secret(&request.Password, "password", "password", tr("your password", "你的密码"))
	_ = cmd.MarkFlagRequired("password") // fails only for a flag that was not declared
	return cmd
}

func (s *session) showUser(u *v1.User, err error) error {
	quota := u.GetQuota()
	return s.show(u, err, details(
		"Email", u.GetEmail(), "Id", u.GetId(), "Name", u.GetName(), "Admin", u.GetAdmin(), "Disabled", u.GetDisabled(),
		"Tenant", u.GetTenant().GetName(), "Role", u.GetTenant().GetRole(), "Email not verified", u.GetEmailUnverified(),
		"Has a password", u.GetHasPassword(), "OIDC issuer", u.GetOidcIssuer(), "Created", u.GetCreateTime(),
		"Endpoints", u.GetEndpointCount(), "Servers", u.GetServerCount(), "Max endpoints", unlessZero(quota.GetMaxEndpoints()),
		"Max servers", unlessZero(quota.GetMaxServers()), "Calls per minute", unlessZero(quota.GetCallsPerMinute()),
	))
}
