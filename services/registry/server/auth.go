package server

import (
	"cmp"
	"strings"

	"golang.org/x/net/http/httpguts"
	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/resource"
)

var (
	// The name is not quoted: a whole "Name: secret" line is a common slip.
	badHeaderName = &cause.Kind{
		Code: "header_name", Status: codes.InvalidArgument,
		EN: "A header's name cannot be empty or hold spaces, colons or non-English letters.",
		ZH: "请求头名称不能为空，也不能含有空格、冒号或非英文字符。",
	}
	repeatedHeader = &cause.Kind{
		Code: "header_repeated", Status: codes.InvalidArgument,
		EN: "The header %q is given twice, in different letter case.",
		ZH: "请求头 %q 以不同的大小写重复出现。",
	}
)

func checkHeaders(headers map[string]string) error {
	seen := map[string]bool{}
	for name, value := range headers {
		folded := strings.ToLower(name)
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			return badHeaderName.New().On("headers")
		case seen[folded]:
			return repeatedHeader.New(folded).On("headers")
		case !httpguts.ValidHeaderFieldValue(value):
			return resource.BadCharacter((*v1.Server)(nil), "headers."+name)
		}
		seen[folded] = true
	}
	return nil
}

// checkAuth also trims tokens, which are often pasted with a line break.
func checkAuth(auth *v1.ServerAuth) error {
	switch method := auth.GetMethod().(type) {
	case *v1.ServerAuth_Bearer:
		return checkToken("auth.bearer.token", &method.Bearer.Token)
	case *v1.ServerAuth_Basic:
		if strings.Contains(method.Basic.GetUsername(), ":") {
			return resource.BadCharacter((*v1.Server)(nil), "auth.basic.username")
		}
		return required("auth.basic.username", method.Basic.GetUsername()+method.Basic.GetPassword())
	case *v1.ServerAuth_ApiKey:
		if header := method.ApiKey.GetHeader(); header != "" && !httpguts.ValidHeaderFieldName(header) {
			return badHeaderName.New().On("auth.api_key.header")
		}
		if !httpguts.ValidHeaderFieldValue(method.ApiKey.GetPrefix()) {
			return resource.BadCharacter((*v1.Server)(nil), "auth.api_key.prefix")
		}
		return checkToken("auth.api_key.key", &method.ApiKey.Key)
	case *v1.ServerAuth_ClientCredentials:
		return cmp.Or(
			required("auth.client_credentials.client_id", method.ClientCredentials.GetClientId()),
			required("auth.client_credentials.client_secret", method.ClientCredentials.GetClientSecret()),
			checkURL("auth.client_credentials.token_url", method.ClientCredentials.GetTokenUrl()),
		)
	case *v1.ServerAuth_AuthorizationCode:
		return cmp.Or(
			checkURL("auth.authorization_code.authorization_url", method.AuthorizationCode.GetAuthorizationUrl()),
			checkURL("auth.authorization_code.token_url", method.AuthorizationCode.GetTokenUrl()),
		)
	}
	return nil
}

func checkToken(field string, token *string) error {
	*token = strings.TrimSpace(*token)
	if !httpguts.ValidHeaderFieldValue(*token) {
		return resource.BadCharacter((*v1.Server)(nil), field)
	}
	return required(field, *token)
}

// tokenOrigin is where an OAuth client's secret is sent, if the settings say.
func tokenOrigin(auth *v1.ServerAuth) string {
	return origin(auth.GetClientCredentials().GetTokenUrl() + auth.GetAuthorizationCode().GetTokenUrl())
}

// authSecrets returns auth's write-only fields. The same method always gives the same ones.
func authSecrets(auth *v1.ServerAuth) []*string {
	switch method := auth.GetMethod().(type) {
	case *v1.ServerAuth_Bearer:
		return []*string{&method.Bearer.Token}
	case *v1.ServerAuth_Basic:
		return []*string{&method.Basic.Password}
	case *v1.ServerAuth_ApiKey:
		return []*string{&method.ApiKey.Key}
	case *v1.ServerAuth_ClientCredentials:
		return []*string{&method.ClientCredentials.ClientSecret, &method.ClientCredentials.TokenUrl}
	case *v1.ServerAuth_AuthorizationCode:
		code := method.AuthorizationCode
		return []*string{&code.ClientSecret, &code.TokenUrl, &code.AuthorizationUrl}
	}
	return nil
}

// methodName returns the name of the field that auth has set, or "".
func methodName(auth *v1.ServerAuth) string {
	m := auth.ProtoReflect()
	if field := m.WhichOneof(m.Descriptor().Oneofs().ByName("method")); field != nil {
		return string(field.Name())
	}
	return ""
}
