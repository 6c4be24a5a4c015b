package source

import (
	"net/http"
	"net/url"
	"strings"

	"queqiao/pkg/cause"
)

// maxRedirects ends a loop; real APIs redirect once or twice.
const maxRedirects = 10

var (
	tooManyRedirects = &cause.Kind{
		Code: "too_many_redirects",
		EN:   "The server redirects in a loop. Check its URL.",
		ZH:   "该服务不断重定向，请检查地址。",
	}
	moved = &cause.Kind{
		Code: "server_moved",
		EN:   "The server points to another address (HTTP %d). Set its URL to that one, which often differs by https or a final slash.",
		ZH:   "该服务指向了另一个地址（HTTP %d），请改用该地址，区别通常在于 https 或末尾的斜杠。",
	}
	nextPageFailed = &cause.Kind{
		Code: "redirect_failed",
		EN:   "The server took the request and pointed to a page that answered with HTTP status %d.",
		ZH:   "服务已收到请求，但其跳转到的页面返回 HTTP 状态码 %d。",
	}
)

// redirects follows one request's.
type redirects struct {
	afterEffect bool // one of them may have come after the request ran
}

// check is an http.Client's CheckRedirect.
func (r *redirects) check(next *http.Request, via []*http.Request) error {
	// 307 and 308 ask for the request to be repeated. The others may follow its effect.
	status, last := next.Response.StatusCode, via[len(via)-1]
	if status != http.StatusTemporaryRedirect && status != http.StatusPermanentRedirect {
		r.afterEffect = true
	}
	next.Header.Del("Referer") // it would hand the secret URL to the next host
	switch {
	case len(via) > maxRedirects:
		return tooManyRedirects.New()
	case next.Method == last.Method:
	case status == http.StatusMovedPermanently, status == http.StatusFound && respelled(last.URL, next.URL):
		// Go would go on with a GET, whose success would pass for that of a write that never happened.
		return moved.New(status)
	}
	return nil
}

// respelled reports whether to is from at another origin, or with a final slash added or dropped.
func respelled(from, to *url.URL) bool {
	return strings.TrimRight(from.Path, "/") == strings.TrimRight(to.Path, "/") &&
		(from.Scheme != to.Scheme || from.Host != to.Host || from.Path != to.Path)
}
