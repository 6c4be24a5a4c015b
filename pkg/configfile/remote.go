package configfile

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"golang.org/x/net/http/httpguts"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/variable"
)

var (
	placeholderLeft = problem("placeholder",
		"%q still holds a placeholder. Put the real value in its place.", "%q 中还留着占位符，请换成实际的值。")
	wantHTTP  = problem("bad_url", "%q must be a URL that starts with http:// or https://.", "%q 必须是以 http:// 或 https:// 开头的地址。")
	badHeader = problem("bad_header",
		"A header's name or value holds a character that HTTP does not allow.", "请求头的名称或值含有 HTTP 不允许的字符。")
)

// placeholder matches what samples put where a key or host belongs.
var placeholder = regexp.MustCompile(`(?i)<[^<>]*>|\{[\w\p{Han} -]+\}|[/=]your[_-]|=x{3,}(?:&|$)|[/=](?:请填|[你您]的)`)

func (n node) httpURL() string { return n.checkHTTP(n.setting()) }

// serverURL is httpURL for an address whose path and query may hold an endpoint's variables.
func (n node) serverURL() string {
	address := n.templateLine()
	if err := variable.CheckServer(&v1.Server{Url: address}); err != nil {
		n.r.failAt(n.value.StartOffset, cause.Wrap(cause.Of(err)))
	}
	return n.checkHTTP(address)
}

// checkHTTP returns address, which comes from n.
func (n node) checkHTTP(address string) string {
	if placeholder.MatchString(address) {
		n.fail(placeholderLeft, n.key)
	}
	parsed, err := url.Parse(address)
	if n.present() && (err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https") {
		n.fail(wantHTTP, n.key)
	}
	return address
}

// setRemote keeps a declared transport, and otherwise picks the one to try first from the URL.
func setRemote(server *v1.Server, address string) {
	server.Url = address
	if isRemote(server.Kind) {
		return
	}
	server.Kind = v1.ServerKind_SERVER_KIND_HTTP
	if path, _, _ := strings.Cut(address, "?"); strings.HasSuffix(strings.TrimRight(path, "/"), "/sse") {
		server.Kind = v1.ServerKind_SERVER_KIND_SSE
	}
}

func readHeaders(headers node, server *v1.Server) {
	seen := map[string]bool{}
	for _, n := range headers.pairs() {
		if seen[strings.ToLower(n.key)] {
			n.failAtKey(duplicateKey, n.key)
		}
		seen[strings.ToLower(n.key)] = true
		n.addHeader(server, n.key, n.templateLine())
	}
}

// addHeader adds a header that comes from n.
func (n node) addHeader(server *v1.Server, name, value string) {
	name, value = http.CanonicalHeaderKey(strings.TrimSpace(name)), strings.TrimSpace(value)
	if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
		n.fail(badHeader)
	}
	if value == "" {
		delete(server.Headers, name) // which may be a template's
		return
	}
	if server.Headers == nil {
		server.Headers = map[string]string{}
	}
	server.Headers[name] = value
}

func hasCredentials(server *v1.Server) bool {
	return server.Auth != nil || server.Headers["Authorization"] != ""
}

func bearer(token string) *v1.ServerAuth {
	return &v1.ServerAuth{Method: &v1.ServerAuth_Bearer{Bearer: &v1.BearerAuth{Token: strings.TrimPrefix(token, "Bearer ")}}}
}

// modelScopeHost matches the hosts that may be sent xiaozhi-client's shared key.
var modelScopeHost = regexp.MustCompile(`(?i)(^|\.)modelscope\.(cn|net)$`)

func addModelScopeKey(server *v1.Server, key node) {
	address, err := url.Parse(server.Url)
	if err != nil || !modelScopeHost.MatchString(address.Hostname()) || hasCredentials(server) {
		return
	}
	if token := key.templateLine(); token != "" && !placeholder.MatchString(token) {
		server.Auth = bearer(token)
	}
}
