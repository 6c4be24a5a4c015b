package toolrunner

import (
	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/toolrunner/builtinsource"
	"queqiao/services/toolrunner/dialsource"
	"queqiao/services/toolrunner/httptools"
	"queqiao/services/toolrunner/mcpsource"
	"queqiao/services/toolrunner/openapi"
	"queqiao/services/toolrunner/source"
)

var (
	stdioForbidden = &cause.Kind{
		Code: "stdio_forbidden",
		EN:   "Only the operator may run a command as a server.",
		ZH:   "只有运营者可以通过命令启动服务。",
	}
	unknownKind = &cause.Kind{
		Code: "unknown_server_kind",
		EN:   "This toolrunner does not know this kind of server. Upgrade it.",
		ZH:   "当前执行器不支持此类服务，请升级执行器。",
	}
)

// newSource is the one place that knows each kind of server.
// A source calls stale when its server should be discovered again.
func (s *Service) newSource(spec *clusterv1.Spec, client *source.Client, stale func()) (source.Source, error) {
	settings, masker := spec.GetServer(), client.Masker
	switch kind := settings.GetKind(); kind {
	case v1.ServerKind_SERVER_KIND_HTTP, v1.ServerKind_SERVER_KIND_SSE:
		remote := &mcpsource.Remote{Client: client, URL: settings.GetUrl(), SSE: kind == v1.ServerKind_SERVER_KIND_SSE}
		return mcpsource.New(remote, masker, stale), nil
	case v1.ServerKind_SERVER_KIND_STDIO:
		if !spec.GetTrusted() {
			return nil, stdioForbidden.New()
		}
		child := mcpsource.NewStdio(settings.GetStdio(), masker)
		child.Discreet = spec.GetSubscription()
		return mcpsource.New(child, masker, stale), nil
	case v1.ServerKind_SERVER_KIND_DIAL_IN:
		return dialsource.New(s.bus, spec.GetTenantId(), settings, stale)
	case v1.ServerKind_SERVER_KIND_OPENAPI:
		return openapi.New(settings, client), nil
	case v1.ServerKind_SERVER_KIND_HTTP_TOOLS:
		return httptools.New(settings, client), nil
	case v1.ServerKind_SERVER_KIND_BUILTIN:
		return &builtinsource.Source{Registry: s.builtin, ServerID: settings.GetId()}, nil
	default:
		return nil, unknownKind.New()
	}
}
