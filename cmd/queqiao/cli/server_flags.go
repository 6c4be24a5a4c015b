package cli

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"queqiao/pkg/configfile"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/netguard"
)

// serverFlags are the settings that add, update and test share.
type serverFlags struct {
	server                   v1.Server
	auth                     authFlags
	pins                     pinFlags
	headers, env             []string
	removeHeaders, removeEnv []string
	cwd, document, baseURL   string
	tools, unreachable       string
	notifyChannel            string
	caFile                   string
	allowCopies              bool
}

func (flags *serverFlags) declare(cmd *cobra.Command) fields {
	f, server := fields{cmd.Flags()}, &flags.server
	enumFlag(cmd, "kind", "the `kind` of server, if the other flags do not tell", func(kind v1.ServerKind) { server.Kind = kind })
	f.sets("kind", "kind")
	f.secret(&server.Url, "url", "url", "URL of the server, or of its OpenAPI document")
	f.text(&server.Description, "description", "description", "what the server is for")
	f.StringArrayVar(&flags.headers, "header", nil, "send `'NAME: VALUE'` with each request (repeatable)"+secretHelp)
	f.StringArrayVar(&flags.env, "env", nil, "set `NAME=VALUE` for the command (repeatable)"+secretHelp)
	f.text(&flags.cwd, "cwd", "stdio.cwd", "the command's directory, on the toolrunner's machine")
	f.flag(&flags.allowCopies, "allow-copies", "stdio.allow_copies", "let each toolrunner of the pool run a copy of the command")
	f.text(&flags.document, "document", "openapi.document", "upload this OpenAPI `file` in place of --url")
	f.secret(&flags.baseURL, "base-url", "openapi.base_url", "where the API is, if its OpenAPI document is wrong or silent")
	f.text(&flags.tools, "http-tools", "http_tools.tools", "JSON `file` of hand-defined tools, by name")
	f.text(&flags.unreachable, "unreachable-message", "http_tools.unreachable_message", "what hand-defined tools answer when nothing listens")
	f.text(&flags.notifyChannel, "notify-channel", "builtin.notify_channel", "the alert `channel` to which a built-in server's notify sends")
	f.text(&flags.caFile, "ca-file", "ca_certificate", "also trust the CA certificate in this PEM `file`, for this server only")
	f.duration(&server.Timeout, "timeout", "timeout", "stop a call after this `time` (default 5m)")
	f.text(&server.Pool, "pool", "pool", "toolrunner pool that reaches the server")
	f.flag(&server.ForwardIdentity, "forward-identity", "forward_identity", "send X-User-Id, X-User-Email and X-Endpoint-Id")
	f.confirm(&server.Confirm, "confirm", "all its tools ask first", "each tool")
	server.ToolDefaults = &v1.ToolDefaults{}
	f.list(&server.ToolDefaults.ExcludedTools, "exclude", "tool_defaults.excluded_tools", "turn these tools off, except for bindings that name them")
	f.list(&server.ToolDefaults.Tools, "tools", "", `turn off all tools but these; "" lifts that`)
	f.sets("tools", "tool_defaults.tools", "tool_defaults.only_named")
	flags.auth.declare(cmd)
	flags.pins.declare(cmd)
	return f
}

// read returns the server, and the fields that were given but that no one flag stands for.
// The command follows "--", after the server's name.
func (flags *serverFlags) read(s *session, args []string) (server *v1.Server, paths []string, err error) {
	server = &flags.server
	names := s.cmd.ArgsLenAtDash()
	if names < 0 {
		names = len(args)
	}
	if names > 1 || names == 0 && !strings.Contains(s.cmd.Use, "[SERVER]") {
		return nil, nil, wrongArguments.New(s.cmd.UseLine())
	}
	if flags.notifyChannel != "" {
		server.Builtin = &v1.BuiltinSource{NotifyChannel: flags.notifyChannel}
	}
	server.ToolDefaults.OnlyNamed = len(server.ToolDefaults.Tools) > 0
	if server.Auth, err = flags.auth.read(s); err != nil {
		return nil, nil, err
	}
	if server.CaCertificate, err = flags.readAuthority(s); err != nil {
		return nil, nil, err
	}
	if server.Pin, paths, err = flags.pins.read(); err != nil {
		return nil, nil, err
	}
	headers, err := s.pairs("--header", flags.headers, ":")
	if err != nil {
		return nil, nil, err
	}
	server.Headers = map[string]string{}
	for name, value := range headers {
		server.Headers[http.CanonicalHeaderKey(name)] = value
		paths = append(paths, "headers."+http.CanonicalHeaderKey(name))
	}
	for _, name := range flags.removeHeaders {
		paths = append(paths, "headers."+http.CanonicalHeaderKey(name))
	}
	stdioPaths, err := flags.readStdio(s, args[names:])
	if err != nil {
		return nil, nil, err
	}
	return server, append(paths, stdioPaths...), flags.readHTTPAPI(s)
}

// replaced returns the write-only fields that were given. An empty one would otherwise keep its stored value.
func replaced(s *session, paths []string) []string {
	cleared := slices.DeleteFunc([]string{"stdio.args", "stdio.cwd", "openapi.base_url"}, func(path string) bool {
		return !slices.Contains(paths, path)
	})
	if s.given("token-url") {
		cleared = append(cleared, "auth.client_credentials.token_url", "auth.authorization_code.token_url")
	}
	if s.given("authorization-url") {
		cleared = append(cleared, "auth.authorization_code.authorization_url")
	}
	if s.given("secret") {
		cleared = append(cleared, "auth.basic.password", "auth.authorization_code.client_secret")
	}
	return cleared
}

func (flags *serverFlags) readAuthority(s *session) (string, error) {
	if flags.caFile == "" {
		return "", nil
	}
	data, err := s.readFile(flags.caFile)
	if err != nil {
		return "", err
	}
	certificates, problem := netguard.ReadAuthority(string(data))
	if problem != nil {
		return "", problem
	}
	return certificates, nil
}

func (flags *serverFlags) readStdio(s *session, words []string) (paths []string, err error) {
	stdio := &v1.StdioSource{Cwd: flags.cwd, AllowCopies: flags.allowCopies}
	if stdio.Env, err = s.pairs("--env", flags.env, "="); err != nil {
		return nil, err
	}
	for name := range stdio.Env {
		paths = append(paths, "stdio.env."+name)
	}
	for _, name := range flags.removeEnv {
		paths = append(paths, "stdio.env."+name)
	}
	if len(words) > 0 {
		stdio.Command, stdio.Args = words[0], words[1:]
		paths = append(paths, "stdio.command", "stdio.args")
	}
	if len(paths) > 0 || stdio.Cwd != "" || stdio.AllowCopies {
		flags.server.Stdio = stdio
	}
	return paths, nil
}

func (flags *serverFlags) readHTTPAPI(s *session) error {
	server := &flags.server
	if flags.document != "" || flags.baseURL != "" {
		server.Kind = cmp.Or(server.Kind, v1.ServerKind_SERVER_KIND_OPENAPI)
		server.Openapi = &v1.OpenApiSource{BaseUrl: flags.baseURL}
	}
	if flags.document != "" {
		document, err := s.readFile(flags.document)
		if err != nil {
			return err
		}
		if len(document) == 0 { // which the registry would take for "unchanged"
			return emptyInput.New(flags.document)
		}
		server.Openapi.Document = string(document)
	}
	if flags.tools != "" || flags.unreachable != "" {
		server.Kind = cmp.Or(server.Kind, v1.ServerKind_SERVER_KIND_HTTP_TOOLS)
		server.HttpTools = &v1.HttpToolsSource{UnreachableMessage: flags.unreachable}
	}
	if flags.tools == "" {
		return nil
	}
	data, err := s.readFile(flags.tools)
	if err == nil {
		server.HttpTools.Tools, err = configfile.ReadHTTPTools(data)
	}
	return err
}
