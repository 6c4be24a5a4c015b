package account

import (
	"context"

	"google.golang.org/protobuf/types/known/fieldmaskpb"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

const section = "/settings"

func settingsFrame(ctx context.Context) ui.Page {
	return ui.Page{Title: tr.T(ctx, "Settings", "设置"), Section: section, Narrow: true}
}

// personalFrame is settingsFrame for a page whose forms a viewer may send.
func personalFrame(ctx context.Context) ui.Page {
	page := settingsFrame(ctx)
	page.Personal = true
	return page
}

func showSettings(ctx context.Context, r *web.Request) error {
	return r.Page(ctx, personalFrame(ctx), settingsPage(r.User()))
}

func saveProfile(ctx context.Context, r *web.Request) error {
	edited, theme := web.Edited(&r.Form, r.User()), r.Form.Text("theme")
	changed, err := r.Form.Update(r.User(), edited, func(mask *fieldmaskpb.FieldMask) error {
		_, err := r.API.Accounts.UpdateMe(ctx, &v1.UpdateMeRequest{User: edited, UpdateMask: mask})
		return err
	})
	if err != nil {
		return err
	}
	r.SetCookie(web.LanguageCookie, edited.GetLanguage(), web.PreferenceLifetime)
	r.SetCookie(web.ThemeCookie, theme, web.PreferenceLifetime)
	ctx = tr.With(ctx, tr.Choose(string(tr.Of(ctx)), edited.GetLanguage()))
	return r.SavedIf(ctx, changed || theme != r.Cookie(web.ThemeCookie), section)
}

// switchLanguage works before signing in too. After, the choice follows the user to other devices.
func switchLanguage(ctx context.Context, r *web.Request) error {
	user := &v1.User{Language: r.Form.Text("language")}
	ctx, err := r.Identify(ctx)
	if err == nil && r.User() != nil {
		_, err = r.API.Accounts.UpdateMe(ctx, &v1.UpdateMeRequest{User: user, UpdateMask: web.Mask("language")})
	}
	if err != nil {
		return err
	}
	r.SetCookie(web.LanguageCookie, user.GetLanguage(), web.PreferenceLifetime)
	return r.Redirect(web.LocalPath(r.Form.Text("next"), "/"))
}

func changePassword(ctx context.Context, r *web.Request) error {
	change := &v1.ChangePasswordRequest{OldPassword: r.Form.Exact("old_password"), NewPassword: r.Form.Exact("new_password")}
	if _, err := r.API.Accounts.ChangePassword(ctx, change); err != nil {
		return err
	}
	return r.Done(section, tr.T(ctx, "Password changed. Your other devices are signed out.", "密码已修改，其他设备已退出登录。"))
}
