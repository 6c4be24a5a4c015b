package accounts

import (
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"testing"

	"queqiao/e2e/harness"
	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

func TestOIDCSignIn(t *testing.T) {
	t.Parallel()
	app, issuer := serveWithProvider(t)
	ctx, accounts := harness.Context(t), v1.NewAccountServiceClient(harness.Dial(t, app.GRPCAddress, ""))
	owner := app.AddOwner(t, "shared@example.com") // the email that the provider gives everyone
	signIn := func(login, linkToken string) result[*v1.Session] {
		started := try(accounts.StartOidc(ctx, &v1.StartOidcRequest{LinkToken: linkToken})).ok(t)
		return try(accounts.FinishOidc(ctx, &v1.FinishOidcRequest{Flow: started.GetFlow(), CallbackQuery: approve(t, started.GetAuthorizationUrl(), login)}))
	}
	refused := func(what string, err error, code string) {
		t.Helper()
		if got := cause.Of(err).GetCode(); got != code {
			t.Errorf("%s = %v, want the cause %s", what, err, code)
		}
	}

	refused("a stranger with the owner's email", signIn("stranger", "").err, "sign_up_closed")

	link := try(v1.NewUserServiceClient(owner.Conn).InviteUser(ctx, &v1.InviteUserRequest{Email: "guest@example.com"})).ok(t)
	guest := signIn("guest", link.GetToken()).ok(t).GetUser()
	if guest.GetId() == owner.GetId() || guest.GetAdmin() || guest.GetOidcIssuer() != issuer || guest.GetName() != "guest" {
		t.Errorf("the invited user = %v, want an ordinary one of their own", guest)
	}
	refused("a used invitation", signIn("stranger", link.GetToken()).err, "link_invalid")
	if again := signIn("guest", "").ok(t).GetUser(); again.GetId() != guest.GetId() {
		t.Errorf("a second sign-in gave the user %v, want %v", again, guest)
	}

	toAdmin := try(v1.NewUserServiceClient(owner.Conn).InviteUser(ctx, &v1.InviteUserRequest{Email: "guest@example.com", Admin: true})).ok(t)
	toTeam := try(v1.NewTenantServiceClient(owner.Conn).InviteMember(ctx, &v1.InviteMemberRequest{Email: "guest@example.com", Role: v1.Role_ROLE_EDITOR})).ok(t)
	if promoted := signIn("guest", toAdmin.GetToken()).ok(t).GetUser(); !promoted.GetAdmin() || promoted.GetOwnTenantId() != guest.GetOwnTenantId() {
		t.Errorf("a user who opened an admin's invitation = %v, want an admin with the tenant that they had", promoted)
	}
	if in := signIn("guest", toTeam.GetToken()).ok(t).GetUser().GetTenant(); in.GetId() != owner.GetOwnTenantId() || in.GetRole() != v1.Role_ROLE_EDITOR {
		t.Errorf("a user who opened a member's invitation is in %v, want an editor of the sender's tenant", in)
	}
	refused("an invitation that a user has applied", signIn("stranger", toAdmin.GetToken()).err, "link_invalid")
	refused("an invitation that a member has applied", signIn("stranger", toTeam.GetToken()).err, "link_invalid")

	post(t, issuer+"/roles/boss", `["queqiao-admin"]`)
	if boss := signIn("boss", "").ok(t).GetUser(); !boss.GetAdmin() || boss.GetEmail() != "" {
		t.Errorf("a holder of the admin role = %v, want an admin, without the unverified email", boss)
	}
	post(t, issuer+"/roles/boss", `[]`)
	if boss := signIn("boss", "").ok(t).GetUser(); boss.GetAdmin() {
		t.Errorf("a former holder of the admin role = %v, want an ordinary user", boss)
	}

	mine, theirs := try(accounts.StartOidc(ctx, &v1.StartOidcRequest{})).ok(t), try(accounts.StartOidc(ctx, &v1.StartOidcRequest{})).ok(t)
	_, err := accounts.FinishOidc(ctx, &v1.FinishOidcRequest{Flow: mine.GetFlow(), CallbackQuery: approve(t, theirs.GetAuthorizationUrl(), "guest")})
	refused("another browser's callback", err, "oidc_stale_flow")

	t.Run("through the console", func(t *testing.T) {
		browser := &http.Client{Jar: try(cookiejar.New(nil)).ok(t), CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
		visit := func(path string) (next string) {
			resp, err := browser.Get(app.URL + path)
			if err != nil {
				t.Fatal(err)
			}
			defer resp.Body.Close()
			return resp.Header.Get("Location")
		}
		visit("/oidc/callback?" + approve(t, visit("/oidc/start"), "guest"))
		for _, cookie := range browser.Jar.Cookies(try(url.Parse(app.URL)).ok(t)) {
			if me, err := v1.NewAccountServiceClient(harness.Dial(t, app.GRPCAddress, cookie.Value)).GetMe(ctx, &v1.GetMeRequest{}); err == nil && me.GetId() == guest.GetId() {
				return
			}
		}
		t.Error("the browser holds no session of the user who signed in")
	})
}
