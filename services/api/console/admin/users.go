package admin

import (
	"cmp"
	"context"

	"google.golang.org/protobuf/types/known/fieldmaskpb"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

// label names a user. One who was imported has no email before their first sign-in, and a provider may give none.
func label(user *v1.User) string { return cmp.Or(user.GetEmail(), user.GetId()) }

func showUsers(ctx context.Context, r *web.Request) error {
	list, err := r.API.Users.ListUsers(ctx, &v1.ListUsersRequest{Search: r.Query("q"), PageToken: r.Query("page")})
	if err != nil {
		return err
	}
	invitations, err := r.API.UserInvitations(ctx)
	if err != nil {
		return err
	}
	return showTab(ctx, r, "", usersTab(list, invitations))
}

func invite(ctx context.Context, r *web.Request) error {
	invited := web.Edited(&r.Form, &v1.User{})
	link, err := r.API.Users.InviteUser(ctx, &v1.InviteUserRequest{Email: invited.GetEmail(), Admin: invited.GetAdmin()})
	if err != nil {
		return err
	}
	return r.Show(ctx, ui.OneTimeLink(link))
}

func cancelInvitation(ctx context.Context, r *web.Request) error {
	if _, err := r.API.Users.CancelUserInvitation(ctx, &v1.CancelInvitationRequest{Id: r.ID()}); err != nil {
		return err
	}
	return r.Done(usersPath, tr.T(ctx, "Invitation cancelled.", "邀请已取消。"))
}

func recoverUser(ctx context.Context, r *web.Request) error {
	link, err := r.API.Users.RecoverUser(ctx, &v1.RecoverUserRequest{Email: r.ID()})
	if err != nil {
		return err
	}
	return r.Show(ctx, ui.OneTimeLink(link))
}

func showUser(ctx context.Context, r *web.Request) error {
	user, err := r.API.Users.GetUser(ctx, &v1.GetUserRequest{Id: r.ID()})
	if err != nil {
		return err
	}
	return r.Page(ctx, ui.Page{
		Title: label(user), Section: usersPath, Narrow: true, Back: ui.Link{Href: usersPath, Label: tr.T(ctx, "Users", "用户")},
	}, userPage(user))
}

func saveUser(ctx context.Context, r *web.Request) error {
	stored, err := r.API.Users.GetUser(ctx, &v1.GetUserRequest{Id: r.ID()})
	if err != nil {
		return err
	}
	edited := web.Edited(&r.Form, stored)
	return r.Save(ctx, stored, edited, usersPath, func(mask *fieldmaskpb.FieldMask) error {
		_, err := r.API.Users.UpdateUser(ctx, &v1.UpdateUserRequest{User: edited, UpdateMask: mask})
		return err
	})
}

func confirmDeleteUser(ctx context.Context, r *web.Request) error {
	user, err := r.API.Users.GetUser(ctx, &v1.GetUserRequest{Id: r.ID()})
	if err != nil {
		return err
	}
	return r.ConfirmRemoval(ctx, usersPath, ui.Removal{
		Question: tr.T(ctx, "Delete the user %s?", "删除用户 %s？", label(user)),
		Effects: []string{
			tr.T(ctx, "Their keys are deleted, and each tenant that is theirs alone, with its call history. Their own has %s and %s.", "该用户的密钥，以及只属于该用户的租户及其调用记录都会被删除。其自己的租户有 %s和 %s。",
				ui.EndpointCount(ctx, user.GetEndpointCount()), ui.ServerCount(ctx, user.GetServerCount())),
			tr.T(ctx, "A tenant that has other members is kept for them.", "还有其他成员的租户会保留给这些成员。"),
			tr.T(ctx, "What they share leaves the marketplace. Disabling them instead would keep it all.", "其共享的服务会从市场下架。如果改为停用，这些数据都会保留。"),
		},
		Button: tr.T(ctx, "Delete", "删除"), Cancel: usersPath + "/" + user.GetId(),
	})
}

func deleteUser(ctx context.Context, r *web.Request) error {
	if _, err := r.API.Users.DeleteUser(ctx, &v1.DeleteUserRequest{Id: r.ID()}); err != nil {
		return err
	}
	return r.Done(usersPath, tr.T(ctx, "User deleted.", "用户已删除。"))
}
