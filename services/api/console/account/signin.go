// Package account has the pages for signing in and for the settings of one's account and tenant.
package account

import (
	"cmp"
	"context"
	"time"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/rpc"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

// Mount adds the package's pages to router.
func Mount(router *web.Router) {
	router.Public("GET /sign-in", showSignIn)
	router.Public("POST /sign-in", signIn)
	router.Public("GET /sign-up", showSignUp)
	router.Public("POST /sign-up", signUp)
	router.Public("GET /welcome", showWelcome)
	router.Public("POST /welcome", redeemLink)
	router.Public("GET /oidc/start", startOIDC)
	router.Public("GET /oidc/callback", finishOIDC)
	router.Public("POST /sign-out", signOut)
	router.Public("POST /language", switchLanguage)

	router.Private("GET /invitation", showInvitation)
	router.Private("POST /invitation", acceptInvitation)
	router.Private("GET /tenants", showTenants)
	router.Private("POST /tenants/{id}/switch", switchTenant)

	router.Private("GET /settings", showSettings)
	router.Private("POST /settings", saveProfile)
	router.Private("POST /settings/password", changePassword)
	router.Private("GET /settings/keys", showKeys)
	router.Private("POST /settings/keys", createKey)
	router.Private("GET /settings/keys/{id}/revoke", confirmRevokeKey)
	router.Private("POST /settings/keys/{id}/revoke", revokeKey)
	router.Private("GET /settings/members", showMembers)
	router.Private("POST /settings/members", inviteMember)
	router.Private("GET /settings/members/{id}", showMember)
	router.Private("POST /settings/members/{id}", saveMember)
	router.Private("GET /settings/members/{id}/remove", confirmRemoveMember)
	router.Private("POST /settings/members/{id}/remove", removeMember)
	router.Private("POST /settings/invitations/{id}/cancel", cancelInvitation)
	router.Private("POST /settings/tenant", renameTenant)
	router.Private("GET /settings/tenant/leave", confirmLeave)
	router.Private("POST /settings/tenant/leave", leaveTenant)
	router.Private("GET /settings/audit", showAudit)
	router.Private("GET /settings/alerts", showAlerts)
	router.Private("POST /settings/alerts", createChannel)
	router.Private("GET /settings/alerts/{id}", showChannel)
	router.Private("POST /settings/alerts/{id}", saveChannel)
	router.Private("POST /settings/alerts/{id}/test", testChannel)
	router.Private("GET /settings/alerts/{id}/delete", confirmDeleteChannel)
	router.Private("POST /settings/alerts/{id}/delete", deleteChannel)
}

func showSignIn(ctx context.Context, r *web.Request) error {
	options, err := r.API.Accounts.GetSignInOptions(ctx, &v1.GetSignInOptionsRequest{})
	if err != nil {
		return err
	}
	return r.Page(ctx, ui.Page{Title: tr.T(ctx, "Sign in", "登录")}, signInPage(options))
}

func signIn(ctx context.Context, r *web.Request) error {
	session, err := r.API.Accounts.SignIn(ctx, &v1.SignInRequest{Email: r.Form.Text("email"), Password: r.Form.Exact("password")})
	if err != nil {
		return err
	}
	return enter(ctx, r, session, r.Query("next"))
}

// enter starts a session in the tenant that this browser was last in, or else in the one that the registry chose.
func enter(ctx context.Context, r *web.Request, session *v1.Session, next string) error {
	tenantID, err := lastTenant(rpc.WithToken(ctx, session.GetToken()), r)
	if err != nil {
		return err
	}
	return enterIn(r, session, tenantID, next)
}

func enterIn(r *web.Request, session *v1.Session, tenantID, next string) error {
	r.SetCookie(web.SessionCookie, session.GetToken(), time.Until(session.GetExpireTime().AsTime()))
	r.SetCookie(web.TenantCookie, cmp.Or(tenantID, session.GetUser().GetTenant().GetId()), web.PreferenceLifetime)
	return r.Redirect(web.LocalPath(next, "/"))
}

func showSignUp(ctx context.Context, r *web.Request) error {
	title := tr.T(ctx, "Create an account", "注册账号")
	return r.Page(ctx, ui.Page{Title: title}, signUpPage(title))
}

func signUp(ctx context.Context, r *web.Request) error {
	session, err := r.API.Accounts.SignUp(ctx, &v1.SignUpRequest{
		Email: r.Form.Text("email"), Name: r.Form.Text("name"), Password: r.Form.Exact("password"),
	})
	if err != nil {
		return err
	}
	return enterIn(r, session, "", "/")
}

func showWelcome(ctx context.Context, r *web.Request) error {
	link, err := r.API.Accounts.GetLink(ctx, &v1.GetLinkRequest{Token: r.Query("token")})
	if err != nil {
		return err
	}
	if link.GetKind() == v1.LinkKind_LINK_KIND_SIGN_IN {
		return redeemLink(ctx, r)
	}
	if user, err := r.SignedInUser(ctx); err != nil {
		return err
	} else if user != nil && mayAccept(user, link) {
		return r.Redirect(ui.Href(invitationPath, "token", r.Query("token")))
	}
	options, err := r.API.Accounts.GetSignInOptions(ctx, &v1.GetSignInOptionsRequest{})
	if err != nil {
		return err
	}
	return r.Page(ctx, ui.Page{Title: tr.T(ctx, "Welcome", "欢迎")}, welcomePage(link, options))
}

func redeemLink(ctx context.Context, r *web.Request) error {
	session, err := r.API.Accounts.RedeemLink(ctx, &v1.RedeemLinkRequest{
		Token: r.Query("token"), Email: r.Form.Text("email"), Name: r.Form.Text("name"), Password: r.Form.Exact("password"),
	})
	if err != nil {
		return err
	}
	return enterIn(r, session, "", "/")
}

func startOIDC(ctx context.Context, r *web.Request) error {
	started, err := r.API.Accounts.StartOidc(ctx, &v1.StartOidcRequest{LinkToken: r.Query("token")})
	if err != nil {
		return err
	}
	if r.Query("token") != "" {
		r.TakeCookie(web.TenantCookie) // so that they arrive where the link leads
	}
	r.SetCookie(web.OIDCCookie, started.GetFlow(), web.DetourLifetime)
	r.SetCookie(web.ReturnCookie, r.Query("next"), web.DetourLifetime)
	return r.Leave(started.GetAuthorizationUrl())
}

func finishOIDC(ctx context.Context, r *web.Request) error {
	session, err := r.API.Accounts.FinishOidc(ctx, &v1.FinishOidcRequest{Flow: r.TakeCookie(web.OIDCCookie), CallbackQuery: r.RawQuery()})
	if err != nil {
		return err
	}
	return enter(ctx, r, session, r.TakeCookie(web.ReturnCookie))
}

func signOut(ctx context.Context, r *web.Request) error {
	ctx, err := r.Identify(ctx)
	if err == nil && r.User() != nil {
		_, err = r.API.Accounts.SignOut(ctx, &v1.SignOutRequest{})
	}
	if err != nil {
		return err
	}
	r.TakeCookie(web.SessionCookie)
	return r.Redirect(ui.Href("/sign-in", "next", r.Next("")))
}
