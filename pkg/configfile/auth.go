package configfile

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

var authMethods = map[string]func(object) *v1.ServerAuth{
	"bearer": func(o object) *v1.ServerAuth { return bearer(o.require("token").templateLine()) },
	"basic": func(o object) *v1.ServerAuth {
		return &v1.ServerAuth{Method: &v1.ServerAuth_Basic{Basic: &v1.BasicAuth{
			Username: o.require("username").templateLine(), Password: o.get("password").template(),
		}}}
	},
	"apikey": func(o object) *v1.ServerAuth {
		return &v1.ServerAuth{Method: &v1.ServerAuth_ApiKey{ApiKey: &v1.ApiKeyAuth{
			Key: o.require("key").templateLine(), Header: o.get("header").setting(), Prefix: o.get("prefix").setting(),
		}}}
	},
	"clientcredentials": func(o object) *v1.ServerAuth {
		return &v1.ServerAuth{Method: &v1.ServerAuth_ClientCredentials{ClientCredentials: &v1.ClientCredentialsAuth{
			ClientId: o.require("clientId").setting(), ClientSecret: o.require("clientSecret").setting(),
			TokenUrl: o.get("tokenUrl").httpURL(), Scopes: scopes(o),
		}}}
	},
	"oauth": func(o object) *v1.ServerAuth {
		return &v1.ServerAuth{Method: &v1.ServerAuth_AuthorizationCode{AuthorizationCode: &v1.AuthorizationCodeAuth{
			ClientId: o.get("clientId").setting(), ClientSecret: o.get("clientSecret").setting(),
			AuthorizationUrl: o.get("authorizationUrl", "authorizationEndpoint").httpURL(),
			TokenUrl:         o.get("tokenUrl", "tokenEndpoint").httpURL(), Scopes: scopes(o),
		}}}
	},
}

func scopes(o object) []string {
	return strings.Fields(strings.Join(o.get("scopes", "scope").names(), " "))
}

// isCursorsOAuth knows Cursor's form by its capitals. A "clientId" with no type could mean client credentials.
func isCursorsOAuth(auth object) bool {
	return slices.ContainsFunc(auth.members, func(member node) bool { return member.key == "CLIENT_ID" }) && !slices.Contains(auth.folded, "type")
}

func readAuth(n node, server *v1.Server) {
	if !n.present() {
		return
	}
	if server.Headers["Authorization"] != "" || server.Auth != nil {
		n.failAtKey(conflict, n.key, "Authorization")
	}
	if n.is('"') && fold(n.text()) == "oauth" { // which needs no other setting
		server.Auth = authMethods["oauth"](node{r: n.r}.object())
		return
	}
	o := n.object()
	read := authMethods["oauth"]
	if !isCursorsOAuth(o) {
		read = choose(o.require("type"), authMethods, "bearer, basic, api-key, client-credentials, oauth")
	}
	if read != nil {
		server.Auth = read(o)
		o.refuseOthers()
	}
}

// readOAuthSection reads the "oauth" of mcphub, Codex and Claude Code, and the "scopes" that Codex puts beside it.
func readOAuthSection(o object, server *v1.Server) {
	section := o.section("oauth")
	if isOff(section.enabled()) {
		return
	}
	if token := section.get("accessToken").templateLine(); token != "" {
		server.Auth = bearer(token)
		return
	}
	auth := authMethods["oauth"](section)
	code := auth.GetAuthorizationCode()
	if code.Scopes = append(code.Scopes, scopes(o)...); proto.Size(code) > 0 {
		server.Auth = auth
	}
}
