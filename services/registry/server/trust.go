package server

import (
	"context"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"queqiao/pkg/bus"
	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/serverkind"
	"queqiao/services/registry/access"
	"queqiao/services/registry/store/db"
)

var (
	stdioForAdmins = &cause.Kind{
		Code: "stdio_for_admins", Status: codes.PermissionDenied,
		EN: "Only admins may run commands as servers, in a tenant that is an admin's. Run it on your own machine and connect it as a dial-in server.",
		ZH: "只有管理员可以在管理员的租户中把命令作为服务运行。请在你自己的电脑上运行它，再以拨入服务的方式接入。",
	}
	poolForAdmins = &cause.Kind{
		Code: "pool_for_admins", Status: codes.PermissionDenied,
		EN: "Only admins may choose a runner pool.",
		ZH: "只有管理员可以选择执行器池。",
	}
	routeForAdmins = &cause.Kind{
		Code: "route_for_admins", Status: codes.PermissionDenied,
		EN: "An admin set this server up, so it may reach private addresses. Only an admin may change its addresses, headers or requests. Ask one, or add a server of your own.",
		ZH: "此服务由管理员设置，可以访问内网地址，因此只有管理员可以修改它的地址、请求头或请求。请联系管理员，或自行添加一个服务。",
	}
)

// trusts reports whether what the caller sets up in a tenant may run commands and reach private addresses.
func trusts(ctx context.Context, tenant db.Tenant) bool {
	return tenant.Trusted && !access.From(ctx).PublicOnly
}

// checkNewTrust checks that the caller may add a server, and returns its public_only column.
func checkNewTrust(ctx context.Context, tenant db.Tenant, s *v1.Server) (publicOnly bool, err error) {
	switch {
	case trusts(ctx, tenant):
	case serverkind.Of(s.GetKind()).RunsCommand:
		err = stdioForAdmins.New().On("stdio")
	case s.GetPool() != bus.DefaultPool:
		err = poolForAdmins.New().On("pool")
	default:
		err = checkSecretsTrust(ctx, tenant, s)
	}
	return access.From(ctx).PublicOnly, err
}

// checkEditTrust is checkNewTrust for an edit of row, whose settings are before.
func checkEditTrust(ctx context.Context, tenant db.Tenant, row db.Server, before, after *v1.Server) (publicOnly bool, err error) {
	if proto.Equal(route(before), route(after)) {
		if row.PublicOnly {
			err = checkSecretsTrust(ctx, tenant, after)
		}
		return row.PublicOnly, err
	}
	if publicOnly, err = checkNewTrust(ctx, tenant, after); err != nil {
		return false, err
	}
	if publicOnly && tenant.Trusted && !row.PublicOnly {
		// Taking its trust away instead would break a server that works.
		return false, routeForAdmins.New()
	}
	// Addresses are write-only, so an admin vouches for none that is left from before.
	was := addresses(before)
	keepsOne := slices.ContainsFunc(addresses(after), func(address string) bool { return address != "" && slices.Contains(was, address) })
	return publicOnly || row.PublicOnly && keepsOne, nil
}

// route returns the settings that can decide what a server runs or connects to: all but its labels and
// credentials. Even a path or a header can, by a redirect or by the document that it fetches.
func route(s *v1.Server) *v1.Server {
	r := connection(s)
	r.ForwardIdentity = false
	switch method := r.GetAuth().GetMethod().(type) {
	case *v1.ServerAuth_Bearer, *v1.ServerAuth_Basic:
		r.Auth = nil
	case *v1.ServerAuth_ApiKey:
		method.ApiKey.Key = ""
	case *v1.ServerAuth_ClientCredentials:
		method.ClientCredentials = &v1.ClientCredentialsAuth{TokenUrl: method.ClientCredentials.GetTokenUrl()}
	case *v1.ServerAuth_AuthorizationCode:
		code := method.AuthorizationCode
		method.AuthorizationCode = &v1.AuthorizationCodeAuth{TokenUrl: code.GetTokenUrl(), AuthorizationUrl: code.GetAuthorizationUrl()}
	}
	return r
}

// addresses returns the write-only settings that name hosts which Queqiao connects to. Some are empty.
func addresses(s *v1.Server) []string {
	return []string{
		s.GetUrl(), s.GetOpenapi().GetBaseUrl(), s.GetOpenapi().GetDocument(),
		s.GetAuth().GetClientCredentials().GetTokenUrl(), s.GetAuth().GetAuthorizationCode().GetTokenUrl(),
	}
}
