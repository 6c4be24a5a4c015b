package web

import (
	"net/http"
	"net/url"
	"time"

	"queqiao/pkg/calendar"
)

// A Cookie is the name of one of the console's cookies.
type Cookie string

// The console's cookies.
const (
	SessionCookie  Cookie = "session"
	TenantCookie   Cookie = "tenant" // the id of the tenant that this browser is in
	LanguageCookie Cookie = "language"
	ThemeCookie    Cookie = "theme"
	OIDCCookie     Cookie = "oidc"   // ties a sign-in at the provider to the browser that began it
	ReturnCookie   Cookie = "return" // where to go on coming back from another site
	noticeCookie   Cookie = "notice"
)

// Lifetimes of cookies other than the session's, which the registry sets.
const (
	// PreferenceLifetime is about the longest that browsers keep a cookie.
	PreferenceLifetime = 365 * 24 * time.Hour
	// DetourLifetime is ample for signing in at another site.
	DetourLifetime = 30 * time.Minute
	// noticeLifetime only has to outlast a redirect.
	noticeLifetime = time.Minute
)

// Cookie returns a cookie's value, or "".
func (r *Request) Cookie(name Cookie) string {
	cookie, err := r.raw.Cookie(r.cookieName(name))
	if err != nil {
		return ""
	}
	value, _ := url.QueryUnescape(cookie.Value) // a broken cookie is no cookie
	return clean(value)
}

// TimeZone returns the name of the browser's time zone, which the script keeps in a cookie, or else "".
func (r *Request) TimeZone() string {
	cookie, err := r.raw.Cookie("queqiao_time_zone")
	if err != nil || calendar.Zone(cookie.Value) == nil {
		return ""
	}
	return cookie.Value
}

// SetCookie stores a value that scripts and other sites cannot read. An empty value deletes it.
func (r *Request) SetCookie(name Cookie, value string, lifetime time.Duration) {
	maxAge := int(lifetime.Seconds())
	if value == "" {
		maxAge = -1
	}
	http.SetCookie(r.Writer, &http.Cookie{
		Name: r.cookieName(name), Value: url.QueryEscape(value), Path: "/", MaxAge: maxAge,
		HttpOnly: true, Secure: r.secure(), SameSite: http.SameSiteLaxMode,
	})
}

// TakeCookie returns a cookie's value and deletes it.
func (r *Request) TakeCookie(name Cookie) string {
	value := r.Cookie(name)
	if value != "" {
		r.SetCookie(name, "", 0)
	}
	return value
}

func (r *Request) secure() bool { return r.router.PublicURL.Scheme == "https" }

// cookieName keeps sibling domains from planting a cookie where there is TLS. It holds the
// port because browsers share cookies between ports, and instances run side by side.
func (r *Request) cookieName(name Cookie) string {
	full := "queqiao" + r.router.PublicURL.Port() + "_" + string(name)
	if r.secure() {
		return "__Host-" + full
	}
	return full
}
