// Package oauth is the OAuth 2 client that Queqiao presents to servers: discovery, registration,
// the authorisation-code flow with PKCE, client credentials and refresh. It keeps the tokens, and serves
// GrantService, by which users sign in to a server, and TokenService, by which toolrunners get its access token.
package oauth

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"golang.org/x/oauth2"

	"queqiao/pkg/cause"
	"queqiao/pkg/netguard"
)

const (
	// requestTimeout is far above what a working provider takes.
	requestTimeout = 10 * time.Second
	maxRedirects   = 5
)

var (
	providerRefused = &cause.Kind{
		Code: "oauth_refused",
		EN:   "The sign-in provider refused the request (%s). Check the client id, secret and scopes.",
		ZH:   "登录提供方拒绝了请求（%s），请检查客户端 ID、密钥和权限范围。",
	}
	providerBroken = &cause.Kind{
		Code: "oauth_bad_reply",
		EN:   "The sign-in provider sent a reply that is not valid OAuth. Check its URLs, or try again later.",
		ZH:   "登录提供方返回的内容不符合 OAuth 规范，请检查其地址或稍后重试。",
	}
	providerDown = &cause.Kind{
		Code: "oauth_unavailable",
		EN:   "The sign-in provider is not working at the moment (%s). Try again later.",
		ZH:   "登录提供方暂时不可用（%s），请稍后重试。",
	}
	providerUnreachable = &cause.Kind{
		Code: "oauth_unreachable",
		EN:   "The sign-in provider cannot be reached. %s",
		ZH:   "无法连接登录提供方。%s",
	}
)

// NewHTTPClient returns the client to give to this package's functions. A redirect may not
// take a POST, which carries secrets, to another origin, nor any request from https to http.
func NewHTTPClient(transport http.RoundTripper) *http.Client {
	return &http.Client{
		Transport: transport,
		Timeout:   requestTimeout,
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			first := via[0]
			leaks := first.Method == http.MethodPost && Origin(first.URL) != Origin(next.URL)
			downgrades := first.URL.Scheme == "https" && next.URL.Scheme != "https"
			if leaks || downgrades || len(via) > maxRedirects {
				return http.ErrUseLastResponse
			}
			next.Header.Del("Referer") // a server's URL may hold a key
			return nil
		},
	}
}

// Origin returns u's scheme and host.
func Origin(u *url.URL) string { return u.Scheme + "://" + u.Host }

// WithHTTPClient makes x/oauth2 and go-oidc send their requests through hc.
func WithHTTPClient(ctx context.Context, hc *http.Client) context.Context {
	return context.WithValue(ctx, oauth2.HTTPClient, hc)
}

// Explain turns an error from a request to a provider into a cause. It quotes the provider's
// error code only, because a description may repeat a secret.
func Explain(err error) *cause.Error {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		status := refusal.Response.StatusCode
		if down := outage(status, refusal.ErrorCode); down != nil {
			return down
		}
		if refusal.ErrorCode != "" || status == http.StatusBadRequest || status == http.StatusUnauthorized || status == http.StatusForbidden {
			return providerRefused.New(cmp.Or(refusal.ErrorCode, "HTTP "+strconv.Itoa(status)))
		}
	}
	if _, ok := errors.AsType[*url.Error](err); ok {
		return providerUnreachable.New(netguard.Explain(err))
	}
	return providerBroken.New()
}

// outage returns a cause if a provider's HTTP status or OAuth error code says that the fault is its own, and else nil.
func outage(status int, code string) *cause.Error {
	switch {
	case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests, status == http.StatusRequestTimeout:
		return providerDown.New("HTTP " + strconv.Itoa(status))
	case code == "temporarily_unavailable", code == "server_error":
		return providerDown.New(code)
	}
	return nil
}

// Union returns each of the scopes once, in order of first appearance.
func Union(lists ...[]string) []string {
	var union []string
	seen := map[string]bool{}
	for _, scope := range slices.Concat(lists...) {
		if !seen[scope] {
			seen[scope] = true
			union = append(union, scope)
		}
	}
	return union
}
