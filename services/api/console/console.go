// Package console is the web console: pages rendered on the server from the registry's API,
// which alone decides what is valid and who may do it.
//
// Each sub-package with a Mount function is one section of the site. Under them are web (requests
// and responses), ui (components), tr (languages) and assets (stylesheet and script).
package console

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"

	"google.golang.org/grpc"

	"queqiao/services/api/console/account"
	"queqiao/services/api/console/admin"
	"queqiao/services/api/console/assets"
	"queqiao/services/api/console/bindings"
	"queqiao/services/api/console/calls"
	"queqiao/services/api/console/diagnose"
	"queqiao/services/api/console/endpoints"
	"queqiao/services/api/console/groups"
	"queqiao/services/api/console/manual"
	"queqiao/services/api/console/market"
	"queqiao/services/api/console/notes"
	"queqiao/services/api/console/overview"
	"queqiao/services/api/console/servers"
	"queqiao/services/api/console/tryit"
	"queqiao/services/api/console/usage"
	"queqiao/services/api/console/web"
)

// contentSecurityPolicy allows this site's own files and nothing else: no inline script or style.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Config is what the console needs.
type Config struct {
	// Registry carries no credential: each call is made with the user's session, and with
	// whatever outgoing metadata the request's context already holds.
	Registry grpc.ClientConnInterface
	// PublicURL is where browsers reach the console. With https, cookies are sent over TLS only.
	PublicURL string
	Log       *slog.Logger
}

// New returns the console, to be mounted at "/". Its event streams end with their requests' contexts.
func New(config Config) (http.Handler, error) {
	public, err := url.Parse(config.PublicURL)
	if err != nil {
		return nil, fmt.Errorf("read the public URL: %w", err)
	}
	crossOrigin := http.NewCrossOriginProtection()
	// A proxy may rewrite Host, which an older browser's Origin is compared with.
	if err := crossOrigin.AddTrustedOrigin(public.Scheme + "://" + public.Host); err != nil {
		return nil, fmt.Errorf("read the public URL: %w", err)
	}

	router := &web.Router{Mux: http.NewServeMux(), API: web.NewAPI(config.Registry), PublicURL: public, Log: config.Log}
	router.Mux.HandleFunc(assets.Pattern, assets.Serve)
	router.Private("GET /events/{topic}", new(streams).serve)
	router.Private("/", func(context.Context, *web.Request) error { return web.NotFound.New() })
	for _, mount := range []func(*web.Router){
		account.Mount, overview.Mount, diagnose.Mount, endpoints.Mount, groups.Mount, servers.Mount,
		bindings.Mount, notes.Mount, tryit.Mount, market.Mount, calls.Mount, usage.Mount, admin.Mount, manual.Mount,
	} {
		mount(router)
	}
	return withSafeHeaders(crossOrigin.Handler(router.Mux)), nil
}

func withSafeHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentSecurityPolicy)
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin") // one-time links hold their token in the address
		header.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}
