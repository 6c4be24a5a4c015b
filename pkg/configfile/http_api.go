package configfile

import (
	"strings"

	"google.golang.org/protobuf/proto"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/httprequest"
	"queqiao/pkg/templates"
)

func readOpenAPI(o object, server *v1.Server) {
	server.Openapi = &v1.OpenApiSource{BaseUrl: o.get("baseUrl").serverURL()}
	given := o.all("url", "file", "document")
	if o.holdsObject("openapi") && len(given) == 0 {
		readHubOpenAPI(o.section("openapi"), server)
		return
	}
	if len(given) == 0 {
		o.fail(missingKey, "url")
		return
	}
	switch n := given[0]; {
	case len(given) > 1:
		given[1].failAtKey(conflict, n.key, given[1].key)
	case fold(n.key) == "url":
		server.Url = n.serverURL()
	case fold(n.key) == "file":
		server.Openapi.Document = n.file()
	default:
		server.Openapi.Document = n.embedded()
	}
}

// embedded returns a document that is written in place, or as a string.
func (n node) embedded() string {
	if n.is('"') {
		return n.text()
	}
	return n.json()
}

func readHTTPTools(o object, server *v1.Server) {
	server.Url = o.require(urlSpellings...).serverURL()
	server.HttpTools = &v1.HttpToolsSource{
		Tools: httpTools(o.require("httpTools")), UnreachableMessage: o.get("unreachableMessage").name(),
	}
}

// checkHTTPTools places a definition's fault at its setting. It needs the server's headers.
func checkHTTPTools(byName node, server *v1.Server) {
	defined := byName.entries()
	for i, template := range httprequest.Templates(server) {
		if template.Problem == nil {
			continue
		}
		at := defined[i].keyAt
		if setting := defined[i].object().get(template.Problem.Cause.GetField()); setting.present() {
			at = setting.value.StartOffset
		}
		byName.r.failAt(at, template.Problem)
	}
}

// ReadHTTPTools reads a file that holds only what a server's "httpTools" would.
func ReadHTTPTools(data []byte) ([]*v1.HttpTool, error) {
	r := &reader{}
	var tools []*v1.HttpTool
	if root := r.parse(data); r.problem == nil {
		tools = httpTools(root)
	}
	if r.problem != nil {
		return nil, r.problem
	}
	return tools, nil
}

func httpTools(byName node) []*v1.HttpTool {
	var tools []*v1.HttpTool
	for _, n := range byName.entries() {
		tool := n.object()
		tools = append(tools, &v1.HttpTool{
			Name:        n.key,
			Description: tool.get("description").name(),
			InputSchema: tool.get("inputSchema").embedded(),
			Method:      strings.ToUpper(tool.get("method").name()),
			Path:        tool.get("path").name(),
			Body:        tool.get("body").embedded(),
			ResultPath:  tool.get("resultPath").name(),
			SuccessPath: tool.get("successPath").name(),
			ErrorPath:   tool.get("errorPath").name(),
		})
		tool.refuseOthers()
	}
	return tools
}

// readTemplate takes the template's fields from beside its id.
func readTemplate(o object, id node, server *v1.Server) {
	for _, other := range o.all("type", "command") {
		other.failAtKey(conflict, id.key, other.key)
	}
	template, err := templates.Get(id.name())
	var built *v1.Server
	if err == nil {
		values := map[string]string{}
		for _, field := range template.Form().GetFields() {
			n := o.get(field.GetKey())
			if values[field.GetKey()] = n.templateLine(); placeholder.MatchString(n.setting()) {
				n.fail(placeholderLeft, n.key)
			}
		}
		built, err = template.Build(values)
	}
	if err != nil {
		o.r.failAt(id.value.StartOffset, cause.Wrap(cause.Of(err)))
		return
	}
	built.Name = server.Name
	proto.Merge(server, built)
}
