// Package serverkind describes each kind of server once, for the registry, the config file and the console.
// The toolrunner adds only the code that reaches one.
package serverkind

import (
	"slices"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

// A Kind is what all servers of one kind have in common.
type Kind struct {
	Value v1.ServerKind
	// EN and ZH are its name.
	EN, ZH string
	// Types are what a config file may write as its "type". The first is the usual one.
	Types []string
	// Form is the last part of the address of the console's form for it. SSE shares HTTP's, and has none.
	Form string

	// Source is the field of Server that this kind alone has, if any. Setting it implies the kind.
	Source string
	// Lacks returns the path of a field that s must set and does not, or "".
	Lacks func(s *v1.Server) string

	// OverHTTP kinds have a URL, headers, authentication and a CA certificate.
	OverHTTP bool
	// RemoteMCP kinds speak MCP at their URL, and fall back on each other.
	RemoteMCP bool
	// RunsCommand kinds are for admins and the config file, and keep state in their process.
	RunsCommand bool
	// DialsIn kinds connect to Queqiao, so they cannot be published, or tested before they are saved.
	DialsIn bool
	// Builtin kinds run in the registry, on their own tenant's data, so they cannot be published.
	Builtin bool
}

// All returns the kinds, in the order in which people are offered them.
func All() []Kind { return slices.Clone(kinds) }

var kinds = []Kind{
	{
		Value: v1.ServerKind_SERVER_KIND_BUILTIN, EN: "Built-in", ZH: "内置服务", Form: "builtin",
		Types:  []string{"builtin"},
		Source: "builtin", Builtin: true, Lacks: func(*v1.Server) string { return "" },
	},
	{
		Value: v1.ServerKind_SERVER_KIND_HTTP, EN: "MCP", ZH: "MCP", Form: "mcp",
		Types:    []string{"http", "streamable-http", "streamable", "url", "remote"},
		OverHTTP: true, RemoteMCP: true, Lacks: lacksURL,
	},
	{
		Value: v1.ServerKind_SERVER_KIND_SSE, EN: "MCP", ZH: "MCP",
		Types:    []string{"sse", "modelscope-sse"},
		OverHTTP: true, RemoteMCP: true, Lacks: lacksURL,
	},
	{
		Value: v1.ServerKind_SERVER_KIND_OPENAPI, EN: "OpenAPI", ZH: "OpenAPI", Form: "openapi",
		Types:  []string{"openapi", "swagger"},
		Source: "openapi", OverHTTP: true,
		Lacks: func(s *v1.Server) string {
			return pathIf("url", s.GetUrl() == "" && s.GetOpenapi().GetDocument() == "")
		},
	},
	{
		Value: v1.ServerKind_SERVER_KIND_HTTP_TOOLS, EN: "HTTP tools", ZH: "HTTP 工具", Form: "http",
		Types:  []string{"http-tools"},
		Source: "http_tools", OverHTTP: true,
		Lacks: func(s *v1.Server) string {
			if len(s.GetHttpTools().GetTools()) == 0 {
				return "http_tools.tools"
			}
			return lacksURL(s)
		},
	},
	{
		Value: v1.ServerKind_SERVER_KIND_DIAL_IN, EN: "Dial-in", ZH: "拨入服务", Form: "dial-in",
		Types:   []string{"dial-in"},
		DialsIn: true, Lacks: func(*v1.Server) string { return "" },
	},
	{
		Value: v1.ServerKind_SERVER_KIND_STDIO, EN: "Command", ZH: "本地命令", Form: "command",
		Types:  []string{"stdio", "local"},
		Source: "stdio", RunsCommand: true,
		Lacks: func(s *v1.Server) string { return pathIf("stdio.command", s.GetStdio().GetCommand() == "") },
	},
}

func lacksURL(s *v1.Server) string { return pathIf("url", s.GetUrl() == "") }

func pathIf(path string, lacking bool) string {
	if lacking {
		return path
	}
	return ""
}

// Of returns the description of a kind, which is zero for an unspecified or unknown one.
func Of(value v1.ServerKind) Kind {
	for _, kind := range kinds {
		if kind.Value == value {
			return kind
		}
	}
	return Kind{}
}

// Foreign returns the fields of Server that apply to other kinds but not to k.
func (k Kind) Foreign() (fields []string) {
	if !k.OverHTTP {
		fields = []string{"url", "headers", "auth", "ca_certificate"}
	}
	for _, other := range kinds {
		if other.Source != "" && other.Source != k.Source {
			fields = append(fields, other.Source)
		}
	}
	return fields
}
