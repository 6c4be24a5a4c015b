// Package web is the plumbing under the console's pages: it finds out who is asking, in which
// language, reads their form, and turns a handler's result or error into a response.
package web

import (
	"context"
	"log/slog"
	"net/http"
	"net/url"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/rpc"
	"queqiao/pkg/upload"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
)

// notMember is the code with which the registry refuses a user who must first choose another tenant.
const notMember = "not_a_member"

// A Handler answers one request. Registry calls made with ctx act as the signed-in user.
// An error that it returns is shown to the user, by its cause.
type Handler func(ctx context.Context, r *Request) error

// A Router sends requests to Handlers.
type Router struct {
	Mux       *http.ServeMux
	API       *API
	PublicURL *url.URL
	Log       *slog.Logger
}

// Public serves pattern to anyone, and ignores a session.
func (rt *Router) Public(pattern string, handle Handler) {
	rt.Mux.HandleFunc(pattern, func(w http.ResponseWriter, raw *http.Request) {
		ctx, r := rt.begin(w, raw)
		r.run(ctx, handle)
	})
}

// Private serves pattern to signed-in users, and sends others to sign in.
// What each user may do is for the registry to say.
func (rt *Router) Private(pattern string, handle Handler) {
	rt.Mux.HandleFunc(pattern, func(w http.ResponseWriter, raw *http.Request) {
		ctx, r := rt.begin(w, raw)
		ctx, err := r.Identify(ctx)
		switch {
		case err != nil:
			r.fail(ctx, err)
		case r.User() == nil:
			r.sendToSignIn()
		case r.fromOtherTenant():
			r.fail(ctx, otherTenant.New())
		default:
			upload.BodyOf(raw).Vouch(func() (string, error) { return r.User().GetId(), nil })
			r.run(ctx, handle)
		}
	})
}

func (rt *Router) begin(w http.ResponseWriter, raw *http.Request) (context.Context, *Request) {
	r := &Request{API: rt.API, Writer: w, router: rt, raw: raw}
	r.visit = &ui.Visit{URL: raw.URL, Theme: r.Cookie(ThemeCookie)}
	return r.speaking(ui.WithVisit(raw.Context(), r.visit)), r
}

// Identify looks the session up. If there is one, User is set and the returned context acts as them,
// in the tenant that the browser is in.
func (r *Request) Identify(ctx context.Context) (context.Context, error) {
	token := r.Cookie(SessionCookie)
	if !sendable(token) {
		return ctx, nil
	}
	signedIn := rpc.WithToken(ctx, token)
	if tenantID := r.Cookie(TenantCookie); sendable(tenantID) {
		signedIn = rpc.WithTenant(signedIn, tenantID)
	}
	user, err := r.API.Accounts.GetMe(signedIn, &v1.GetMeRequest{})
	if status.Code(err) == codes.Unauthenticated {
		return ctx, nil
	}
	if err != nil {
		return ctx, err
	}
	r.visit.User = user
	return r.speaking(signedIn), nil
}

// SignedInUser returns who is signed in, or nil, and leaves the page as it is for anyone.
func (r *Request) SignedInUser(ctx context.Context) (*v1.User, error) {
	_, err := r.Identify(ctx)
	user := r.visit.User
	r.visit.User = nil
	return user, err
}

// sendable reports whether a cookie can travel as gRPC metadata.
func sendable(token string) bool {
	return token != "" && url.QueryEscape(token) == token
}

func (r *Request) speaking(ctx context.Context) context.Context {
	return tr.With(ctx, tr.Choose(r.raw.Header.Get("Accept-Language"), r.User().GetLanguage(), r.Cookie(LanguageCookie)))
}

func (r *Request) run(ctx context.Context, handle Handler) {
	err := r.readForm()
	if err == nil {
		err = handle(ctx, r)
	}
	switch {
	case cause.Of(err).GetCode() == notMember && r.raw.Method == http.MethodGet:
		_ = r.Redirect(ui.TenantsPath)
	case err != nil:
		r.fail(ctx, err)
	}
}

// fromOtherTenant reports whether the script asks for a page that was made before another tab switched tenant.
// Its form would otherwise put what was typed for one tenant into another.
func (r *Request) fromOtherTenant() bool {
	shown, current := r.raw.Header.Get(tenantHeader), r.User().GetTenant().GetId()
	return shown != "" && current != "" && shown != current
}

func (r *Request) sendToSignIn() {
	if r.inPlace() {
		// Leaving the page would lose what was typed into it.
		r.fail(r.speaking(r.raw.Context()), sessionEnded.New())
		return
	}
	next := ""
	if r.raw.Method == http.MethodGet && r.raw.URL.Path != "/" {
		next = r.raw.URL.RequestURI()
	}
	_ = r.Redirect(ui.Href("/sign-in", "next", next))
}
