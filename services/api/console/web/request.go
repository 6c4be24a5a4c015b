package web

import (
	"net/http"
	"net/url"
	"strings"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/api/console/ui"
)

// A Request is one request and the means to answer it.
type Request struct {
	API    *API
	Form   Form // what was posted
	Writer http.ResponseWriter

	router *Router
	raw    *http.Request
	visit  *ui.Visit
}

// User returns who is signed in, or nil.
func (r *Request) User() *v1.User { return r.visit.User }

// Posted reports whether the request sends a form.
func (r *Request) Posted() bool { return r.raw.Method == http.MethodPost }

// ID returns the {id} in the route.
func (r *Request) ID() string { return r.Path("id") }

// Path returns a wildcard of the route.
func (r *Request) Path(name string) string { return clean(r.raw.PathValue(name)) }

// Query returns a parameter of the address.
func (r *Request) Query(name string) string { return r.visit.Query(name) }

// RawQuery returns the address's whole query string.
func (r *Request) RawQuery() string { return clean(r.raw.URL.RawQuery) }

// PublicURL returns the address at which other programs reach path.
func (r *Request) PublicURL(path string) string { return r.router.PublicURL.JoinPath(path).String() }

// clean repairs text that protobuf would refuse to send.
func clean(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// LocalPath returns address if it is a page of this site, and else fallback.
// Browsers read "//host" and "/\host" as other sites.
func LocalPath(address, fallback string) string {
	_, err := url.Parse(address) // refuses control characters, which browsers would drop
	if err != nil || !strings.HasPrefix(address, "/") || strings.HasPrefix(address, "//") || strings.Contains(address, `\`) {
		return fallback
	}
	return address
}

// Next returns the page that ui.Returning asked to come back to, or else fallback.
func (r *Request) Next(fallback string) string { return LocalPath(r.Query("next"), fallback) }
