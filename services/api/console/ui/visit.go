// Package ui holds the console's frame and the components that its pages share.
package ui

import (
	"context"
	"net/url"
	"strings"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

// A Visit is what components know of the request that they are rendered for.
type Visit struct {
	URL    *url.URL
	User   *v1.User // nil before signing in
	Theme  string   // "light", "dark", or empty to follow the device
	Notice string   // what the last action did
	// ReadOnly is set while a page is rendered for someone who may only look at it.
	ReadOnly bool
	// Guided is the endpoint that is being set up, or nil.
	Guided *v1.Endpoint
}

type visitKey struct{}

// WithVisit makes v known to the components rendered under ctx.
func WithVisit(ctx context.Context, v *Visit) context.Context {
	return context.WithValue(ctx, visitKey{}, v)
}

// VisitOf returns the visit given to WithVisit.
func VisitOf(ctx context.Context) *Visit { return ctx.Value(visitKey{}).(*Visit) }

// Query returns a parameter of the page's address, as valid UTF-8.
func (v *Visit) Query(name string) string {
	return strings.ToValidUTF8(v.URL.Query().Get(name), "\uFFFD")
}

// Query is Visit.Query for the visit of ctx.
func Query(ctx context.Context, name string) string { return VisitOf(ctx).Query(name) }

// Href adds parameters, given as name and value in turn, to a path. An empty value removes one.
func Href(path string, pairs ...string) string { return href(path, url.Values{}, pairs) }

// Here is Href for the page's own address, whose other parameters it keeps.
func Here(ctx context.Context, pairs ...string) string {
	here := VisitOf(ctx).URL
	return href(here.EscapedPath(), here.Query(), pairs)
}

func href(path string, query url.Values, pairs []string) string {
	for i := 0; i < len(pairs); i += 2 {
		query.Del(pairs[i])
		if pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}

// GuideParam carries the id of the endpoint that the guided flow is setting up from page to page.
const GuideParam = "for"

// Guided returns the endpoint that is being set up, or "" outside the guided flow.
func Guided(ctx context.Context) string { return Query(ctx, GuideParam) }

// Onward is Href for a link that stays within the guided flow, if the page is in it.
func Onward(ctx context.Context, path string, pairs ...string) string {
	return Href(path, append(pairs, GuideParam, Guided(ctx))...)
}

// Returning is the address of an action that comes back to this page when it is done.
func Returning(ctx context.Context, path string) string { return Href(path, "next", Here(ctx)) }

// AfterAdding is where a new server leads: to choosing its tools in the guided flow, else to its page.
func AfterAdding(ctx context.Context, serverID string) string {
	if Guided(ctx) == "" {
		return "/servers/" + serverID
	}
	return Onward(ctx, "/bindings/new", "server", serverID, "endpoint", Guided(ctx))
}
