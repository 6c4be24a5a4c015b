package configfile

import (
	"cmp"
	"strings"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/serverkind"
)

var (
	namelessServer = problem("nameless_server",
		`This server has no name. Write it as {"mcpServers": {"name": {…}}}.`,
		`这个服务没有名称，请写成 {"mcpServers": {"名称": {…}}}。`)
	noSource = problem("no_source",
		`A server needs a "url", a "command" or a "template".`, `服务需要 "url"、"command" 或 "template" 之一。`)
)

var urlSpellings = []string{"url", "baseUrl", "serverUrl", "httpUrl"}

// serverKinds are by each folded spelling of "type", and usualTypes lists one for each.
var serverKinds, usualTypes = func() (map[string]v1.ServerKind, string) {
	kinds := map[string]v1.ServerKind{}
	var usual []string
	for _, kind := range serverkind.All() {
		for _, spelling := range kind.Types {
			kinds[fold(spelling)] = kind.Value
		}
		usual = append(usual, kind.Types[0])
	}
	return kinds, strings.Join(usual, ", ")
}()

func readServer(o object, entry *v1.ConfigServer) {
	server := entry.Server
	enabled := o.enabled()
	if o.r.problem == nil {
		server.Enabled = enabled
	}
	if o.key == "" {
		o.fail(namelessServer)
	}
	if template := o.get("template"); template.present() {
		readTemplate(o, template, server)
	} else {
		readSource(o, entry)
	}
	if description := o.get("description").name(); description != "" {
		server.Description = description
	}
	if timeout := o.get("timeout").duration(); timeout != nil {
		server.Timeout = timeout
	}
	server.Pool = o.get("pool").setting()
	server.Confirm = cmp.Or(o.get("confirm").flag(), server.Confirm)
	server.ForwardIdentity = o.get("forwardIdentity").flagOr(false)
	if server.Stdio == nil {
		readHeaders(o.get("headers", "http_headers"), server)
		readAuth(o.get("auth"), server)
		server.CaCertificate = readAuthority(o)
	} else {
		server.Stdio.AllowCopies = o.get("allowCopies").flagOr(false)
	}
	readCodex(o, server)
	readHub(o, server)
	if isRemote(server.Kind) && !hasCredentials(server) {
		readOAuthSection(o, server)
	}
	if server.HttpTools != nil && o.r.problem == nil {
		checkHTTPTools(o.get("httpTools"), server)
	}
}

// readSource reads the settings that are a kind's own. A kind with none needs no case.
func readSource(o object, entry *v1.ConfigServer) {
	server := entry.Server
	server.Kind = declaredKind(o)
	switch server.Kind {
	case v1.ServerKind_SERVER_KIND_OPENAPI:
		readOpenAPI(o, server)
	case v1.ServerKind_SERVER_KIND_HTTP_TOOLS:
		readHTTPTools(o, server)
	case v1.ServerKind_SERVER_KIND_BUILTIN:
		if channel := o.get("notifyChannel").name(); channel != "" {
			server.Builtin = &v1.BuiltinSource{NotifyChannel: channel}
		}
	case v1.ServerKind_SERVER_KIND_DIAL_IN:
		entry.DialInToken = o.get("token").setting()
	case v1.ServerKind_SERVER_KIND_UNSPECIFIED, v1.ServerKind_SERVER_KIND_HTTP, v1.ServerKind_SERVER_KIND_SSE, v1.ServerKind_SERVER_KIND_STDIO:
		readMCP(o, server)
	}
}

func declaredKind(o object) v1.ServerKind {
	var first node
	var kind v1.ServerKind
	for _, n := range o.all("type", "transport", "transportType") {
		declared := choose(n, serverKinds, usualTypes)
		if !first.present() {
			first, kind = n, declared
		} else if declared != kind && (!isRemote(declared) || !isRemote(kind)) {
			n.failAtKey(conflict, first.key, n.key)
		}
	}
	return kind
}

func isRemote(kind v1.ServerKind) bool { return serverkind.Of(kind).RemoteMCP }

// readMCP trusts what the entry holds above its declared type, which decides only between the two.
func readMCP(o object, server *v1.Server) {
	command, address := o.get("command"), o.get(urlSpellings...)
	switch both := command.present() && address.present(); {
	case both && server.Kind == v1.ServerKind_SERVER_KIND_UNSPECIFIED:
		address.failAtKey(conflict, command.key, address.key)
	case both && isRemote(server.Kind), address.present() && !command.present():
		setRemote(server, address.serverURL())
	case command.present():
		readCommand(o, command, server)
	default:
		o.fail(noSource)
	}
}
