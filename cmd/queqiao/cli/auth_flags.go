package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

var strayAuthFlag = failure("usage", "--%s goes with --auth %s.", "--%s 需要与 --auth %s 一起使用。")

// authFlagsByMethod lists what each --auth takes.
var authFlagsByMethod = map[string][]string{
	"none":               nil,
	"bearer":             {"secret"},
	"basic":              {"secret", "username"},
	"api-key":            {"secret", "auth-header", "auth-prefix"},
	"client-credentials": {"secret", "client-id", "token-url", "scope"},
	"oauth":              {"secret", "client-id", "token-url", "scope", "authorization-url"},
}

func authMethods() []string { return slices.Sorted(maps.Keys(authFlagsByMethod)) }

type authFlags struct {
	method, secret, username, header, prefix string
	clientID, tokenURL, authorizationURL     string
	scopes                                   []string
}

func (a *authFlags) declare(cmd *cobra.Command) {
	f := fields{cmd.Flags()}
	f.text(&a.method, "auth", "auth", tr("how to authenticate: ", "认证方式：")+strings.Join(authMethods(), ", "))
	completeFlag(cmd, "auth", cobra.FixedCompletions(authMethods(), cobra.ShellCompDirectiveNoFileComp))
	f.secret(&a.secret, "secret", "auth", tr("the token, password, key or client secret for --auth", "--auth 所需的令牌、密码、密钥或客户端密钥"))
	f.text(&a.username, "username", "auth", tr("user name, for basic", "basic 认证的用户名"))
	f.text(&a.header, "auth-header", "auth", tr("header that carries the key (default X-API-Key, or where an OpenAPI document says)",
		"携带密钥的请求头（默认 X-API-Key，或按 OpenAPI 文档的规定）"))
	f.text(&a.prefix, "auth-prefix", "auth", tr("word that goes before the key", "加在密钥前面的前缀"))
	f.text(&a.clientID, "client-id", "auth", tr("OAuth client id", "OAuth 客户端 ID"))
	f.text(&a.tokenURL, "token-url", "auth", tr(`OAuth token URL, if it cannot be discovered; "" removes it`, `OAuth 令牌地址，无法自动发现时填写；填 "" 则清除`))
	f.text(&a.authorizationURL, "authorization-url", "auth", tr(`OAuth sign-in URL, if it cannot be discovered; "" removes it`,
		`OAuth 登录地址，无法自动发现时填写；填 "" 则清除`))
	f.list(&a.scopes, "scope", "auth", tr("OAuth scopes", "OAuth 权限范围"))
}

// read returns nil for no authentication.
func (a *authFlags) read(s *session) (*v1.ServerAuth, error) {
	taken, known := authFlagsByMethod[a.method]
	if !known && a.method != "" {
		return nil, notAChoice.New(strings.Join(authMethods(), ", "))
	}
	for _, method := range authMethods() {
		for _, flag := range authFlagsByMethod[method] {
			if s.given(flag) && !slices.Contains(taken, flag) {
				fitting := slices.DeleteFunc(authMethods(), func(m string) bool { return !slices.Contains(authFlagsByMethod[m], flag) })
				return nil, strayAuthFlag.New(flag, strings.Join(fitting, " | "))
			}
		}
	}
	auth := &v1.ServerAuth{}
	switch a.method {
	case "bearer":
		auth.Method = &v1.ServerAuth_Bearer{Bearer: &v1.BearerAuth{Token: a.secret}}
	case "basic":
		auth.Method = &v1.ServerAuth_Basic{Basic: &v1.BasicAuth{Username: a.username, Password: a.secret}}
	case "api-key":
		auth.Method = &v1.ServerAuth_ApiKey{ApiKey: &v1.ApiKeyAuth{Key: a.secret, Header: a.header, Prefix: a.prefix}}
	case "client-credentials":
		auth.Method = &v1.ServerAuth_ClientCredentials{ClientCredentials: &v1.ClientCredentialsAuth{
			ClientId: a.clientID, ClientSecret: a.secret, TokenUrl: a.tokenURL, Scopes: a.scopes,
		}}
	case "oauth":
		auth.Method = &v1.ServerAuth_AuthorizationCode{AuthorizationCode: &v1.AuthorizationCodeAuth{
			ClientId: a.clientID, ClientSecret: a.secret, TokenUrl: a.tokenURL, AuthorizationUrl: a.authorizationURL, Scopes: a.scopes,
		}}
	default:
		return nil, nil
	}
	return auth, nil
}

// authName returns the --auth word for auth.
func authName(auth *v1.ServerAuth) string {
	switch auth.GetMethod().(type) {
	case *v1.ServerAuth_Bearer:
		return "bearer"
	case *v1.ServerAuth_Basic:
		return "basic"
	case *v1.ServerAuth_ApiKey:
		return "api-key"
	case *v1.ServerAuth_ClientCredentials:
		return "client-credentials"
	case *v1.ServerAuth_AuthorizationCode:
		return "oauth"
	}
	return ""
}
