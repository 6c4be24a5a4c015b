package mcpsource

import (
	"context"
	"net/http"

	"queqiao/pkg/mcpconn"
	"queqiao/pkg/rawjson/jsonwalk"
	"queqiao/services/toolrunner/source"
)

type mirrorsKey struct{}

// withMirrors passes a tool's mirrors, if any are known, to the request made in ctx.
func withMirrors(ctx context.Context, known *catalog, tool string) context.Context {
	if known == nil || known.mirrors[tool] == nil {
		return ctx
	}
	return context.WithValue(ctx, mirrorsKey{}, known.mirrors[tool])
}

// setStatelessHeaders repeats parts of a request in its headers, for the server's load balancer.
func setStatelessHeaders(ctx context.Context, header http.Header, method string, params []byte) {
	header[versionHeader] = []string{mcpconn.StatelessVersion}
	switch method {
	case mcpconn.MethodCallTool:
		header["Mcp-Name"] = []string{mcpconn.HeaderText(source.ToolName(params))}
	case "resources/read":
		header["Mcp-Name"] = []string{mcpconn.HeaderText(jsonwalk.String(params, "uri"))}
	}
	mirrors, _ := ctx.Value(mirrorsKey{}).([]mcpconn.Mirror)
	for _, m := range mirrors {
		if text, ok := m.Text(params); ok {
			header[m.Header] = []string{mcpconn.HeaderText(text)}
		}
	}
}
