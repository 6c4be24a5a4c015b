package mcpconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"queqiao/pkg/cause"
	"queqiao/pkg/rawjson/jsonwalk"
)

const (
	// lastStatefulVersion is the newest revision that opens with initialize.
	lastStatefulVersion = "2025-11-25"
	// StatelessVersion has no sessions: each request says who we are in its _meta.
	StatelessVersion = "2026-07-28"

	clientInfo = `{"name":"queqiao","version":"1"}`
)

var unsupportedVersion = &cause.Kind{
	Code: "unsupported_revision",
	EN:   "The server speaks MCP revision %q, which this version of Queqiao does not.",
	ZH:   "该服务使用的 MCP 版本 %q 不受当前鹊桥版本支持。",
}

// A Greeting is what a server says of itself when a connection opens.
type Greeting struct {
	Name    string `json:"name"`
	Version string `json:"version"` // of MCP
	// Tools, Resources and Logs say what it declares that it has.
	Tools     bool `json:"tools"`
	Resources bool `json:"resources"`
	Logs      bool `json:"logs"`
	// Tasks says that it runs tools as the tasks of revision 2025-11-25.
	Tasks bool `json:"tasks"`
	// ToolsChange and ResourcesChange say which changes it announces.
	ToolsChange     bool `json:"toolsChange"`
	ResourcesChange bool `json:"resourcesChange"`
}

// Stateless reports whether requests follow StatelessVersion.
func (g Greeting) Stateless() bool { return g.Version >= StatelessVersion }

func newGreeting(name, version string, capabilities []byte) Greeting {
	has := func(path ...string) bool { return IsObject(jsonwalk.At(capabilities, path...)) }
	announces := func(list string) bool { return jsonwalk.Plain(capabilities, list, "listChanged") == "true" }
	return Greeting{
		Name: name, Version: version,
		Tools: has("tools"), Resources: has("resources"), Logs: has("logging"), Tasks: has("tasks", "requests", "tools", "call"),
		ToolsChange: announces("tools"), ResourcesChange: announces("resources"),
	}
}

// BothRefused is a server's error at initialize, with the one that then ended Discover.
// The second mostly says only that the server is older than that request.
type BothRefused struct {
	error
	Discover error
}

func (e BothRefused) Unwrap() error { return e.error }

// Handshake agrees on a revision. It asks for a stateless one only when initialize is refused,
// because some older servers exit or hang at a method that they do not know.
// If only the last step fails, notifications/initialized, it returns the greeting with the error.
func Handshake(ctx context.Context, conn Conn, capabilities Capabilities) (Greeting, error) {
	params := `{"protocolVersion":"` + lastStatefulVersion + `","capabilities":` + capabilities.declaration() + `,"clientInfo":` + clientInfo + `}`
	result, err := conn.Request(ctx, Request{Method: MethodInitialize, Params: []byte(params)})
	if _, refused := errors.AsType[*Error](err); refused {
		greeting, probeErr := Discover(ctx, conn)
		if probeErr == nil {
			return greeting, nil
		}
		err = BothRefused{err, probeErr}
	}
	if err != nil {
		return Greeting{}, err
	}
	version := jsonwalk.String(result, "protocolVersion")
	switch {
	case version == "":
		return Greeting{}, NotMCP.New()
	case !slices.Contains(mcp.SupportedProtocolVersions(), version):
		return Greeting{}, unsupportedVersion.New(version)
	}
	greeting := newGreeting(jsonwalk.String(result, "serverInfo", "name"), version, jsonwalk.Get(result, "capabilities"))
	if greeting.Stateless() {
		return greeting, nil
	}
	return greeting, conn.Notify(ctx, "notifications/initialized", nil)
}

// Discover opens a connection in StatelessVersion.
func Discover(ctx context.Context, conn Conn) (Greeting, error) {
	result, err := conn.Request(ctx, Request{Method: MethodDiscover, Params: Greeting{Version: StatelessVersion}.Params([]byte("{}"), ClientFeatures{})})
	if err != nil {
		return Greeting{}, err
	}
	var versions []string
	for version := range jsonwalk.Elements(jsonwalk.Get(result, "supportedVersions")) {
		versions = append(versions, jsonwalk.String(version))
	}
	if !slices.Contains(versions, StatelessVersion) {
		return Greeting{}, unsupportedVersion.New(cmp.Or(versions...))
	}
	name := jsonwalk.String(result, "_meta", mcp.MetaKeyServerInfo, "name")
	return newGreeting(name, StatelessVersion, jsonwalk.Get(result, "capabilities")), nil
}

// MayUpgrade reports whether the server is new enough to be asked safely for a stateless revision,
// and would lose no tool by it: that revision does not have these tasks.
func (g Greeting) MayUpgrade() bool { return g.Version == lastStatefulVersion && !g.Tasks }

// ListenParams asks a stateless server for the changes that it announces.
func (g Greeting) ListenParams() []byte {
	return g.Params(fmt.Appendf(nil, `{"notifications":{"toolsListChanged":%t,"resourcesListChanged":%t}}`, g.ToolsChange, g.ResourcesChange), ClientFeatures{})
}

// Listen subscribes to a stateless server's changes, and returns when the subscription ends.
// Other servers announce changes unasked, and for them it returns at once.
func Listen(ctx context.Context, m *Mux, g Greeting) {
	if g.Stateless() && (g.ToolsChange || g.ResourcesChange) {
		_, _ = m.Request(ctx, Request{Method: MethodListen, Params: g.ListenParams()}) // periodic discovery finds what it misses
	}
}
