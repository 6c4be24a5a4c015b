package server

import (
	"cmp"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"queqiao/pkg/bus"
	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/httprequest"
	"queqiao/pkg/netguard"
	"queqiao/pkg/toolset"
	"queqiao/services/registry/resource"
)

const (
	defaultTimeout = 5 * time.Minute
	// maxTimeout bounds how long one call can hold a runner's capacity.
	maxTimeout = time.Hour
	// maxURLBytes is the request line that common web servers accept.
	maxURLBytes = 8192
	// maxDocumentBytes holds the largest public OpenAPI documents.
	maxDocumentBytes = 32 << 20
	// maxSettingsBytes is for all else: far above any real headers, arguments or hand-defined tools.
	maxSettingsBytes = 1 << 20
)

var (
	badURL = &cause.Kind{
		Code: "server_url", Status: codes.InvalidArgument,
		EN: "The field %q must be a whole address that starts with https:// or http://, with no spaces.",
		ZH: "字段 %q 必须是以 https:// 或 http:// 开头的完整地址，且不能含有空格。",
	}
	notForKind = &cause.Kind{
		Code: "field_not_for_kind", Status: codes.InvalidArgument,
		EN: "The field %q does not apply to this kind of server.",
		ZH: "字段 %q 不适用于此类服务。",
	}
	badTimeout = &cause.Kind{
		Code: "field_out_of_range", Status: codes.InvalidArgument,
		EN: "A server's timeout must be between 1 ms and 1 hour.",
		ZH: "服务的超时时间必须在 1 毫秒到 1 小时之间。",
	}
	badPool = &cause.Kind{
		Code: "server_pool", Status: codes.InvalidArgument,
		EN: "A pool's name is short and has only letters, digits, \"-\" and \"_\".",
		ZH: "执行器池的名称应简短，且只能包含字母、数字、“-”和“_”。",
	}
)

// Settings are the parts of a server that its owner chooses, checked and with defaults filled in.
type Settings struct{ server *v1.Server }

// Name returns the server's name.
func (s Settings) Name() string { return s.server.GetName() }

// DialsIn reports whether the server connects to Queqiao, and not the other way round.
func (s Settings) DialsIn() bool { return s.server.GetKind() == v1.ServerKind_SERVER_KIND_DIAL_IN }

// Equal reports whether s is what Stored returned.
func (s Settings) Equal(stored *v1.Server) bool { return proto.Equal(s.server, stored) }

// SameSource is Equal but for the tool defaults.
func (s Settings) SameSource(stored *v1.Server) bool {
	stored = proto.CloneOf(stored)
	stored.ToolDefaults = s.server.GetToolDefaults()
	return s.Equal(stored)
}

// Check returns the settings in given, and ignores its output-only fields. Errors are causes.
func Check(given *v1.Server) (Settings, error) { return checkEdit(given, nil) }

// checkEdit is Check for settings that replace stored ones.
func checkEdit(given, stored *v1.Server) (Settings, error) {
	if given == nil {
		return Settings{}, resource.Missing((*v1.Server)(nil), "server")
	}
	s := proto.CloneOf(connection(given))
	s.Name, s.Description, s.Enabled = strings.TrimSpace(given.GetName()), given.GetDescription(), resource.Enabled(given.Enabled)
	s.Kind, s.ForwardIdentity, s.Confirm = cmp.Or(given.GetKind(), inferKind(s)), given.GetForwardIdentity(), given.Confirm
	s.Pool, s.Url = cmp.Or(given.GetPool(), bus.DefaultPool), strings.TrimSpace(s.GetUrl())
	if proto.Size(given.GetToolDefaults()) > 0 {
		s.ToolDefaults = proto.CloneOf(given.GetToolDefaults())
		s.ToolDefaults.Tools = withoutThose(s.ToolDefaults.Tools, s.ToolDefaults.ExcludedTools) // off wins
	}
	timeout := cmp.Or(given.GetTimeout().AsDuration(), defaultTimeout)
	s.Timeout = durationpb.New(timeout.Truncate(time.Millisecond))

	switch {
	case timeout < time.Millisecond || timeout > maxTimeout:
		return Settings{}, badTimeout.New().On("timeout")
	case !bus.ValidToken(s.GetPool()):
		return Settings{}, badPool.New().On("pool")
	}
	document := len(s.GetOpenapi().GetDocument())
	return Settings{s}, cmp.Or(
		resource.Validate(s),
		resource.Size((*v1.Server)(nil), "openapi.document", document, maxDocumentBytes),
		resource.Size((*v1.Server)(nil), "server", proto.Size(s)-document, maxSettingsBytes),
		checkNothingForeign(s),
		checkSource(s),
		checkHeaders(s.GetHeaders()),
		httprequest.Check(s, stored),
		checkAuthority(s),
		checkAuth(s.GetAuth()),
		toolset.CheckShapes(s.GetToolDefaults().GetShapes()),
	)
}

// connection returns the fields of s that are sealed together, sharing their values.
func connection(s *v1.Server) *v1.Server {
	c := &v1.Server{Url: s.GetUrl(), Headers: s.GetHeaders(), CaCertificate: s.GetCaCertificate()}
	if s.GetAuth().GetMethod() != nil {
		c.Auth = s.GetAuth()
	}
	if proto.Size(s.GetStdio()) > 0 {
		c.Stdio = s.GetStdio()
	}
	if proto.Size(s.GetOpenapi()) > 0 {
		c.Openapi = s.GetOpenapi()
	}
	if proto.Size(s.GetHttpTools()) > 0 {
		c.HttpTools = s.GetHttpTools()
	}
	return c
}

func withoutThose(names, those []string) []string {
	those = slices.Sorted(slices.Values(those))
	return slices.DeleteFunc(names, func(name string) bool { _, found := slices.BinarySearch(those, name); return found })
}

func inferKind(s *v1.Server) v1.ServerKind {
	switch {
	case s.GetStdio() != nil:
		return v1.ServerKind_SERVER_KIND_STDIO
	case s.GetOpenapi() != nil:
		return v1.ServerKind_SERVER_KIND_OPENAPI
	case s.GetHttpTools() != nil:
		return v1.ServerKind_SERVER_KIND_HTTP_TOOLS
	}
	return v1.ServerKind_SERVER_KIND_HTTP
}

func overHTTP(kind v1.ServerKind) bool {
	return kind != v1.ServerKind_SERVER_KIND_STDIO && kind != v1.ServerKind_SERVER_KIND_DIAL_IN
}

// checkNothingForeign refuses settings that the server's kind would silently ignore.
func checkNothingForeign(s *v1.Server) error {
	kind := s.GetKind()
	for _, field := range []struct {
		name         string
		set, applies bool
	}{
		{"url", s.GetUrl() != "", overHTTP(kind)},
		{"headers", len(s.GetHeaders()) > 0, overHTTP(kind)},
		{"auth", s.GetAuth() != nil, overHTTP(kind)},
		{"ca_certificate", s.GetCaCertificate() != "", overHTTP(kind)},
		{"stdio", s.GetStdio() != nil, kind == v1.ServerKind_SERVER_KIND_STDIO},
		{"openapi", s.GetOpenapi() != nil, kind == v1.ServerKind_SERVER_KIND_OPENAPI},
		{"http_tools", s.GetHttpTools() != nil, kind == v1.ServerKind_SERVER_KIND_HTTP_TOOLS},
	} {
		if field.set && !field.applies {
			return notForKind.New(field.name).On(field.name)
		}
	}
	return nil
}

func checkSource(s *v1.Server) error {
	switch s.GetKind() {
	case v1.ServerKind_SERVER_KIND_HTTP, v1.ServerKind_SERVER_KIND_SSE:
	case v1.ServerKind_SERVER_KIND_DIAL_IN:
		return nil
	case v1.ServerKind_SERVER_KIND_STDIO:
		return checkStdio(s.GetStdio())
	case v1.ServerKind_SERVER_KIND_OPENAPI:
		if err := checkURL("openapi.base_url", s.GetOpenapi().GetBaseUrl()); err != nil {
			return err
		}
		if s.GetOpenapi().GetDocument() != "" {
			return checkURL("url", s.GetUrl())
		}
	case v1.ServerKind_SERVER_KIND_HTTP_TOOLS:
		if len(s.GetHttpTools().GetTools()) == 0 {
			return resource.Missing((*v1.Server)(nil), "http_tools.tools")
		}
	default:
		return resource.UnknownValue((*v1.Server)(nil), "kind")
	}
	return cmp.Or(required("url", s.GetUrl()), checkURL("url", s.GetUrl()))
}

// checkAuthority also drops the text around the certificates.
func checkAuthority(s *v1.Server) error {
	if s.GetCaCertificate() == "" {
		return nil
	}
	certificates, problem := netguard.ReadAuthority(s.GetCaCertificate())
	if problem != nil {
		return problem.On("ca_certificate")
	}
	s.CaCertificate = certificates
	return nil
}

func checkStdio(stdio *v1.StdioSource) error {
	for name, value := range stdio.GetEnv() {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.ContainsRune(value, 0) {
			return resource.BadCharacter((*v1.Server)(nil), "stdio.env")
		}
	}
	if strings.ContainsRune(stdio.GetCommand()+stdio.GetCwd()+strings.Join(stdio.GetArgs(), ""), 0) {
		return resource.BadCharacter((*v1.Server)(nil), "stdio")
	}
	return required("stdio.command", strings.TrimSpace(stdio.GetCommand()))
}

func required(field, value string) error {
	if value == "" {
		return resource.Missing((*v1.Server)(nil), field)
	}
	return nil
}

// checkURL accepts an empty value.
func checkURL(field, value string) error {
	if _, err := parseURL(value); value != "" && err != nil {
		return badURL.New(field).On(field)
	}
	return resource.Size((*v1.Server)(nil), field, len(value), maxURLBytes)
}

func parseURL(value string) (*url.URL, error) {
	parsed, err := url.Parse(value)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" || strings.Contains(value, " ") {
		return nil, errors.New("not an HTTP URL")
	}
	return parsed, nil
}
