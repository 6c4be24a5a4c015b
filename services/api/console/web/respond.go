package web

import (
	"bytes"
	"context"
	"net/http"
	"net/url"

	"github.com/a-h/templ"
	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
)

// Headers shared with the script, which posts forms without leaving the page.
const (
	inPlaceHeader  = "Console-In-Place" // asks for, and marks, a fragment instead of a page
	locationHeader = "Console-Location" // a redirect for the script to follow
	liveHeader     = "Console-Live"     // marks a page that is fetched for its live regions alone
	tenantHeader   = "Console-Tenant"   // the tenant that the asking page was made for
	fieldHeader    = "Console-Field"    // the field at fault
)

var (
	// NotFound is the failure of an address that names nothing.
	NotFound = &cause.Kind{
		Code: "page_not_found", Status: codes.NotFound,
		EN: "There is nothing at this address. It may have been deleted.",
		ZH: "这个地址没有内容，可能已被删除。",
	}
	notAWebPage = &cause.Kind{
		Code: "not_a_web_page",
		EN:   "The sign-in address that the other site gave is not a web page.",
		ZH:   "对方给出的登录地址不是网页地址。",
	}
	otherTenant = &cause.Kind{
		Code: "page_of_other_tenant", Status: codes.Aborted,
		EN: "You have switched tenant since this page was opened. Switch back in another tab, then send this once more.",
		ZH: "打开此页面后你已切换租户。请在另一个标签页切换回来，然后再提交一次。",
	}
	sessionEnded = &cause.Kind{
		Code: "session_ended", Status: codes.Unauthenticated,
		EN: "You have been signed out. Sign in again in another tab, then send this once more.",
		ZH: "登录已失效。请在另一个标签页重新登录，然后再提交一次。",
	}
)

func (r *Request) inPlace() bool { return r.raw.Header.Get(inPlaceHeader) != "" }

// Page answers with content in the console's frame.
func (r *Request) Page(ctx context.Context, page ui.Page, content templ.Component) error {
	return r.page(ctx, http.StatusOK, page, content)
}

// Show answers a form with content that appears beside it.
func (r *Request) Show(ctx context.Context, content templ.Component) error {
	if r.inPlace() {
		return r.fragment(ctx, http.StatusOK, content)
	}
	return r.Page(ctx, ui.Page{Title: tr.T(ctx, "Result", "结果"), Narrow: true}, content)
}

// ConfirmRemoval answers with the question that comes before a delete.
func (r *Request) ConfirmRemoval(ctx context.Context, section string, removal ui.Removal) error {
	return r.Page(ctx, ui.Page{Title: removal.Question, Section: section, Narrow: true}, ui.ConfirmRemoval(removal))
}

// Redirect sends the browser to address. It returns nil, for a Handler to return.
func (r *Request) Redirect(address string) error {
	if r.inPlace() {
		r.Writer.Header().Set(locationHeader, address)
		r.Writer.WriteHeader(http.StatusNoContent)
		return nil
	}
	r.Writer.Header().Set("Location", address)
	r.Writer.WriteHeader(http.StatusSeeOther)
	return nil
}

// Leave is Redirect to another site. The address comes from that site, and a browser would run
// one such as "javascript:…".
func (r *Request) Leave(address string) error {
	if parsed, err := url.Parse(address); err != nil || parsed.Scheme != "https" && parsed.Scheme != "http" {
		return notAWebPage.New()
	}
	return r.Redirect(address)
}

// Done is Redirect with a notice of what was done, shown on arrival.
func (r *Request) Done(address, notice string) error {
	r.SetCookie(noticeCookie, notice, noticeLifetime)
	return r.Redirect(address)
}

// Saved is Done for an edit.
func (r *Request) Saved(ctx context.Context, address string) error {
	return r.Done(address, tr.T(ctx, "Saved.", "已保存。"))
}

// SavedIf is Saved for a form that may have been sent as it was.
func (r *Request) SavedIf(ctx context.Context, changed bool, address string) error {
	if !changed {
		return r.Done(address, tr.T(ctx, "Nothing was changed.", "没有任何改动。"))
	}
	return r.Saved(ctx, address)
}

func (r *Request) page(ctx context.Context, code int, page ui.Page, content templ.Component) error {
	if r.raw.Header.Get(liveHeader) == "" { // which would take the notice and never show it
		r.visit.Notice = r.TakeCookie(noticeCookie)
	}
	if id := ui.Guided(ctx); id != "" && page.Step > 0 {
		// The page is of use without it, and its form reports an endpoint that has gone.
		r.visit.Guided, _ = r.API.Endpoints.GetEndpoint(ctx, &v1.GetEndpointRequest{Id: id})
	}
	r.visit.ReadOnly = page.ReadOnly(r.User())
	return r.write(templ.WithChildren(ctx, content), code, ui.Layout(page))
}

func (r *Request) fragment(ctx context.Context, code int, content templ.Component) error {
	r.Writer.Header().Set(inPlaceHeader, "true")
	return r.write(ctx, code, content)
}

// write renders first, so that a failure cannot leave half a page.
func (r *Request) write(ctx context.Context, code int, content templ.Component) error {
	var html bytes.Buffer
	if err := content.Render(ctx, &html); err != nil {
		return err
	}
	r.Writer.Header().Set("Content-Type", "text/html; charset=utf-8")
	r.Writer.WriteHeader(code)
	_, _ = html.WriteTo(r.Writer) // the browser has gone
	return nil
}

func (r *Request) fail(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	if cause.Internal.Is(err) {
		r.router.Log.ErrorContext(ctx, "console request failed", "route", r.raw.Pattern, "err", err)
	}
	why, code := cause.Of(err), runtime.HTTPStatusFromCode(status.Code(err))
	// These components can fail only when ctx ends, and then nobody is waiting.
	if r.inPlace() {
		r.Writer.Header().Set(fieldHeader, url.PathEscape(why.GetField())) // a path may end in any key of a map
		_ = r.fragment(ctx, code, ui.Failure(tr.Cause(ctx, why)))
		return
	}
	title := tr.T(ctx, "That did not work", "操作未成功")
	if code == http.StatusNotFound {
		title = tr.T(ctx, "Not found", "未找到")
	}
	_ = r.page(ctx, code, ui.Page{Title: title, Narrow: true}, ui.Problem(title, tr.Cause(ctx, why)))
}
