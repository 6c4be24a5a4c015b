package server

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"

	"queqiao/pkg/bus"
	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/httprequest"
	"queqiao/pkg/netguard"
	"queqiao/pkg/serverkind"
	"queqiao/pkg/toolset"
	"queqiao/pkg/variable"
	"queqiao/services/registry/resource"
)

const (
	defaultTimeout = 5 * time.Minute
	// maxSettingsBytes is for all but an uploaded document: far above any real headers, arguments or hand-defined tools.
	maxSettingsBytes = 1 << 20
)

var (
	notForKind = &cause.Kind{
		Code: "field_not_for_kind", Status: codes.InvalidArgument,
		EN: "The field %q does not apply to this kind of server.",
		ZH: "“%s”不适用于此类服务。",
	}
	badPool = &cause.Kind{
		Code: "server_pool", Status: codes.InvalidArgument,
		EN: "A pool's name is short and has only letters, digits, \"-\" and \"_\".",
		ZH: "执行器池的名称应简短，且只能包含字母、数字、“-”和“_”。",
	}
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

// Settings are the parts of a server that its owner chooses, checked and with defaults filled in.
type Settings struct{ server *v1.Server }

// Name returns the server's name.
func (s Settings) Name() string { return s.server.GetName() }

// DialsIn reports whether the server connects to Queqiao, and not the other way round.
func (s Settings) DialsIn() bool { return serverkind.Of(s.server.GetKind()).DialsIn }

// Equal reports whether s is what Stored returned.
func (s Settings) Equal(stored *v1.Server) bool { return proto.Equal(s.server, stored) }

// Proto returns the settings, secrets included. The caller must not change them.
func (s Settings) Proto() *v1.Server { return s.server }

// Check returns the settings in given, and ignores its output-only fields. Errors are causes.
func Check(given *v1.Server) (Settings, error) {
	if given == nil {
		return Settings{}, resource.Missing(nil, "server")
	}
	return complete(resource.Clean(given), nil)
}

// complete fills in the defaults of cleaned settings and checks them. stored are those that they replace, if any.
func complete(s, stored *v1.Server) (Settings, error) {
	s.Kind = cmp.Or(s.GetKind(), inferKind(s))
	if err := completeCommon(s); err != nil {
		return Settings{}, err
	}
	if defaults := s.GetToolDefaults(); defaults != nil {
		off := slices.Sorted(slices.Values(defaults.ExcludedTools)) // off wins
		defaults.Tools = slices.DeleteFunc(defaults.Tools, func(name string) bool { _, found := slices.BinarySearch(off, name); return found })
	}
	return Settings{s}, cmp.Or(
		checkKind(s),
		checkHeaders(s),
		httprequest.Check(s, stored),
		checkAuthority(s),
		toolset.CheckShapes(s.GetToolDefaults().GetShapes()),
		toolset.CheckPin(s.GetPin()),
		toolset.ValidRules(&v1.Binding{Allow: s.GetToolDefaults().GetAllow(), Shapes: s.GetToolDefaults().GetShapes()}),
	)
}

// completeCommon is the part of complete that holds for a subscription too.
func completeCommon(s *v1.Server) error {
	s.Enabled, s.Pool = resource.Enabled(s.Enabled), cmp.Or(s.GetPool(), bus.DefaultPool)
	s.Timeout = durationpb.New(cmp.Or(s.GetTimeout().AsDuration(), defaultTimeout).Truncate(time.Millisecond))
	if !bus.ValidToken(s.GetPool()) {
		return badPool.New().On("pool")
	}
	return cmp.Or(
		variable.CheckServer(s),
		resource.Validate(s),
		resource.Size(s, "server", proto.Size(s)-len(s.GetOpenapi().GetDocument()), maxSettingsBytes),
		checkAuth(s),
	)
}

func serverField(name string) protoreflect.FieldDescriptor {
	return (*v1.Server)(nil).ProtoReflect().Descriptor().Fields().ByName(protoreflect.Name(name))
}

func inferKind(s *v1.Server) v1.ServerKind {
	for _, kind := range slices.Backward(serverkind.All()) { // a command first
		if kind.Source != "" && s.ProtoReflect().Has(serverField(kind.Source)) {
			return kind.Value
		}
	}
	return v1.ServerKind_SERVER_KIND_HTTP
}

// checkKind refuses settings that lack what their kind needs, or have what it would silently ignore.
func checkKind(s *v1.Server) error {
	kind := serverkind.Of(s.GetKind())
	for _, name := range kind.Foreign() {
		if s.ProtoReflect().Has(serverField(name)) {
			return resource.Fault(notForKind, s, name)
		}
	}
	if path := kind.Lacks(s); path != "" {
		return resource.Missing(s, path)
	}
	return nil
}

func checkHeaders(s *v1.Server) error {
	seen := map[string]bool{}
	for name, value := range s.GetHeaders() {
		folded := strings.ToLower(name)
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			return badHeaderName.New().On("headers")
		case seen[folded]:
			return repeatedHeader.New(folded).On("headers")
		case !httpguts.ValidHeaderFieldValue(value):
			return resource.BadCharacter(s, "headers."+name)
		}
		seen[folded] = true
	}
	return nil
}

func checkAuth(s *v1.Server) error {
	if basic := s.GetAuth().GetBasic(); basic != nil && proto.Size(basic) == 0 {
		return resource.Missing(s, "auth.basic.username")
	}
	if header := s.GetAuth().GetApiKey().GetHeader(); header != "" && !httpguts.ValidHeaderFieldName(header) {
		return badHeaderName.New().On("auth.api_key.header")
	}
	return nil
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

// withoutColumns returns a copy of s without the settings that have columns of their own.
// All others are sealed together.
func withoutColumns(s *v1.Server) *v1.Server {
	s = proto.CloneOf(s)
	s.Name, s.Description, s.Enabled, s.Confirm = "", "", nil, nil
	s.Kind, s.Pool, s.Timeout, s.ForwardIdentity = 0, "", nil, false
	return s
}

// connection returns a copy of the settings that decide what a session with the server is like.
func connection(s *v1.Server) *v1.Server {
	c := withoutColumns(s)
	c.Kind, c.Pool, c.ForwardIdentity, c.ToolDefaults, c.Pin = s.GetKind(), s.GetPool(), s.GetForwardIdentity(), nil, nil
	return c
}
