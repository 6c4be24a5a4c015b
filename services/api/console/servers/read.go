package servers

import (
	"strings"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/api/console/authform"
	"queqiao/services/api/console/web"
)

// readServer returns the server that serverForm posted, and the paths of the fields that the form has.
func readServer(r *web.Request) (*v1.Server, []string, error) {
	form := &r.Form
	server := &v1.Server{
		Id: r.ID(), Version: form.Version(), Name: form.Text("name"), Description: form.Text("description"),
		Auth: authform.Read(form), Confirm: form.Confirm(),
	}
	paths := []string{"name", "description", "auth", "confirm"}
	if form.Bool("subscription") {
		return server, paths, form.Err()
	}

	server.Kind = v1.ServerKind(v1.ServerKind_value[form.Text("kind")])
	server.Url, server.Headers = form.Text("url"), form.Pairs("headers")
	server.Timeout, server.Pool = form.Seconds("timeout"), form.Text("pool")
	server.ForwardIdentity, server.CaCertificate = form.Bool("forward_identity"), form.Text("ca_certificate")
	server.ToolDefaults = &v1.ToolDefaults{
		OnlyNamed: form.Bool("tool_defaults.only_named"),
		Tools:     trimmedLines(form.Text("tool_defaults.tools")), ExcludedTools: trimmedLines(form.Text("tool_defaults.excluded_tools")),
	}
	paths = append(paths, "tool_defaults.only_named", "tool_defaults.tools", "tool_defaults.excluded_tools")
	switch server.GetKind() {
	case v1.ServerKind_SERVER_KIND_STDIO:
		server.Stdio = &v1.StdioSource{
			Command: form.Text("stdio.command"), Args: lines(form.Text("stdio.args")),
			Env: form.Pairs("stdio.env"), Cwd: form.Text("stdio.cwd"),
		}
	case v1.ServerKind_SERVER_KIND_OPENAPI:
		server.Openapi = &v1.OpenApiSource{Document: form.File("openapi.document"), BaseUrl: form.Text("openapi.base_url")}
	case v1.ServerKind_SERVER_KIND_HTTP_TOOLS:
		server.HttpTools = &v1.HttpToolsSource{Tools: readHTTPTools(form), UnreachableMessage: form.Text("http_tools.unreachable_message")}
	}
	paths = append(paths, "kind", "url", "headers", "timeout", "pool", "forward_identity", "ca_certificate", "stdio", "openapi", "http_tools")
	return server, paths, form.Err()
}

func readHTTPTools(form *web.Form) []*v1.HttpTool {
	var tools []*v1.HttpTool
	for _, row := range form.Rows("tools.name", "tools.description", "tools.input_schema", "tools.method",
		"tools.path", "tools.body", "tools.result_path", "tools.success_path", "tools.error_path") {
		tools = append(tools, &v1.HttpTool{
			Name: row.Text("tools.name"), Description: row.Text("tools.description"), InputSchema: row.Text("tools.input_schema"),
			Method: row.Text("tools.method"), Path: row.Text("tools.path"), Body: row.Text("tools.body"),
			ResultPath: row.Text("tools.result_path"), SuccessPath: row.Text("tools.success_path"), ErrorPath: row.Text("tools.error_path"),
		})
	}
	return tools
}

func lines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}

func trimmedLines(text string) (names []string) {
	for _, line := range lines(text) {
		if name := strings.TrimSpace(line); name != "" {
			names = append(names, name)
		}
	}
	return names
}
