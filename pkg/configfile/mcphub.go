package configfile

import (
	"encoding/base64"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

var wantBasic = problem("wrong_type", `%q must be "user:password", or that in base64.`, `%q 必须是“用户名:密码”，或其 base64 编码。`)

// readHub reads the settings of a server in mcphub's file that no other program spells alike.
func readHub(o object, server *v1.Server) {
	if timeout := o.section("options").get("timeout").durationIn(time.Millisecond); timeout != nil {
		server.Timeout = timeout
	}
}

// readHubTools repeats each of mcphub's "<server>-<tool>" switches under the tool's own name. The long
// name stays, because it may be the tool's: a server called "tavily" has a "tavily-search".
func readHubTools(o object, separator string, b *v1.Binding) {
	if !o.holdsObject("tools") {
		return
	}
	choices, off := toolChoices{}, slices.Sorted(slices.Values(b.ExcludedTools))
	for _, n := range o.get("tools").entries() {
		name, prefixed := strings.CutPrefix(n.key, o.key+separator)
		if !prefixed || !n.is('{') {
			continue
		}
		tool := n.object()
		on, description := tool.get("enabled").flag(), tool.get("description").name()
		if on == nil || len(tool.unread()) > 0 { // mcphub writes no other form
			continue
		}
		_, isOff := slices.BinarySearch(off, name)
		choices[name] = *on && !isOff
		if description != "" {
			shapeOf(b, name).Description = description
		}
	}
	choices.apply(b)
}

// readHubOpenAPI reads an "openapi" section.
func readHubOpenAPI(section object, server *v1.Server) {
	if address := section.get("url"); address.present() {
		server.Url = address.serverURL()
	} else if document := section.get("schema"); document.present() {
		server.Openapi.Document = document.embedded()
	} else {
		section.fail(missingKey, "url")
	}
	section.get("version") // which the document gives too
	security := section.section("security")
	if read := choose(security.get("type"), hubSecurity, "none, apiKey, http, oauth2, openIdConnect"); read != nil {
		read(security, server)
	}
}

var hubSecurity = map[string]func(object, *v1.Server){
	"none":   nil,
	"apikey": readHubKey,
	"http":   readHubHTTP,
	"oauth2": func(security object, server *v1.Server) {
		o := security.requireSection("oauth2")
		if o.get("clientSecret").present() { // a token beside it is one that mcphub fetched, and expires
			server.Auth = authMethods["clientcredentials"](o)
		} else {
			server.Auth = bearer(o.require("token").templateLine())
		}
	},
	"openidconnect": func(security object, server *v1.Server) {
		server.Auth = bearer(security.requireSection("openIdConnect").require("token").templateLine())
	},
}

func readHubKey(security object, server *v1.Server) {
	o := security.requireSection("apiKey")
	key := &v1.ApiKeyAuth{Key: o.require("value").templateLine()}
	switch choose(o.require("in"), map[string]string{"header": "header", "query": "query", "cookie": "cookie"}, "header, query, cookie") {
	case "header":
		key.Header = o.require("name").setting()
	case "cookie":
		o.addHeader(server, "Cookie", o.require("name").setting()+"="+key.Key)
		return
	}
	// With no header named, the key goes where the document says.
	server.Auth = &v1.ServerAuth{Method: &v1.ServerAuth_ApiKey{ApiKey: key}}
}

func readHubHTTP(security object, server *v1.Server) {
	o := security.requireSection("http")
	credentials := o.require("credentials")
	text := credentials.setting()
	if isBasic := choose(o.require("scheme"), map[string]bool{"bearer": false, "basic": true}, "bearer, basic"); !isBasic {
		server.Auth = bearer(text)
		return
	}
	if decoded, err := base64.StdEncoding.DecodeString(text); err == nil && utf8.Valid(decoded) {
		text = string(decoded)
	}
	username, password, found := strings.Cut(text, ":")
	if !found {
		credentials.fail(wantBasic, credentials.key)
	}
	server.Auth = &v1.ServerAuth{Method: &v1.ServerAuth_Basic{Basic: &v1.BasicAuth{Username: username, Password: password}}}
}
