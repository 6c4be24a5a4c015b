package importer

import (
	"cmp"
	"encoding/json"
	"strings"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

var (
	badAuth      = verdureFault("bad_auth", "Its authentication settings are not valid JSON.", "其认证设置不是有效的 JSON。")
	unknownAuth  = verdureFault("unknown_auth", "Its authentication type %q is not known.", "无法识别其认证类型 %q。")
	badSelection = verdureFault("bad_selection", "Its selected tools are not a JSON list of names.", "其所选工具不是由名称组成的 JSON 列表。")
)

// server forwards identity because Verdure's servers expect X-User-Id and X-User-Email.
// Whatever the protocol says, even "stdio", the row holds a URL and never a command.
func (row serverRow) server(name string) (*v1.Server, error) {
	server := &v1.Server{
		Name: name, Description: row.Description, Kind: v1.ServerKind_SERVER_KIND_HTTP,
		Url: row.Endpoint, ForwardIdentity: true,
	}
	if strings.EqualFold(row.Protocol, "sse") {
		server.Kind = v1.ServerKind_SERVER_KIND_SSE
	}
	var err error
	server.Auth, err = row.auth()
	return server, err
}

// authConfig has the fields of all of Verdure's methods. Their keys come in any letter case.
type authConfig struct {
	Token, HeaderName, Username, Password, APIKey, Prefix                          string
	ClientID, ClientSecret, Scope, GrantType, AuthorizationEndpoint, TokenEndpoint string
}

// auth sends the same headers that Verdure did.
func (row serverRow) auth() (*v1.ServerAuth, error) {
	method := strings.ToLower(strings.TrimSpace(row.AuthType))
	if method == "" || method == "none" || row.AuthConfig == "" {
		return nil, nil
	}
	var c authConfig
	if json.Unmarshal([]byte(row.AuthConfig), &c) != nil {
		return nil, badAuth.New()
	}
	auth := &v1.ServerAuth{}
	switch {
	case method == "bearer" && strings.EqualFold(cmp.Or(c.HeaderName, "Authorization"), "Authorization"):
		auth.Method = &v1.ServerAuth_Bearer{Bearer: &v1.BearerAuth{Token: c.Token}}
	case method == "bearer": // in another header, the token goes bare
		auth.Method = &v1.ServerAuth_ApiKey{ApiKey: &v1.ApiKeyAuth{Key: c.Token, Header: c.HeaderName}}
	case method == "basic":
		auth.Method = &v1.ServerAuth_Basic{Basic: &v1.BasicAuth{Username: c.Username, Password: c.Password}}
	case method == "apikey":
		key := &v1.ApiKeyAuth{Key: c.APIKey, Header: c.HeaderName, Prefix: strings.TrimSpace(c.Prefix)}
		if !strings.HasSuffix(c.Prefix, " ") && c.APIKey != "" { // Verdure puts no space of its own after a prefix
			key.Key, key.Prefix = c.Prefix+c.APIKey, ""
		}
		auth.Method = &v1.ServerAuth_ApiKey{ApiKey: key}
	case method == "oauth2" && strings.EqualFold(c.GrantType, "client_credentials"):
		auth.Method = &v1.ServerAuth_ClientCredentials{ClientCredentials: &v1.ClientCredentialsAuth{
			ClientId: c.ClientID, ClientSecret: c.ClientSecret, TokenUrl: c.TokenEndpoint, Scopes: strings.Fields(c.Scope),
		}}
	case method == "oauth2":
		auth.Method = &v1.ServerAuth_AuthorizationCode{AuthorizationCode: &v1.AuthorizationCodeAuth{
			ClientId: c.ClientID, ClientSecret: c.ClientSecret, Scopes: strings.Fields(c.Scope),
			AuthorizationUrl: c.AuthorizationEndpoint, TokenUrl: c.TokenEndpoint,
		}}
	default:
		return nil, unknownAuth.New(row.AuthType)
	}
	return auth, nil
}

// binding offers no tools for an empty selection, as Verdure does.
func (row bindingRow) binding() (*v1.Binding, error) {
	binding := &v1.Binding{Enabled: &row.Active}
	if strings.TrimSpace(row.SelectedTools) != "" && json.Unmarshal([]byte(row.SelectedTools), &binding.Tools) != nil {
		return nil, badSelection.New()
	}
	return binding, nil
}
