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
	enumFlag(cmd, "kind", tr("the `kind` of server, if the other flags do not tell",
		"服务的`类型`，无法从其他选项判断时填写"), func(kind v1.ServerKind) { server.Kind = kind })
	f.sets("kind", "kind")
	f.secret(&server.Url, "url", "url", tr("URL of the server, or of its OpenAPI document", "服务或其 OpenAPI 文档的地址"))
	f.text(&server.Description, "description", "description", tr("what the server is for", "服务的用途说明"))
	f.StringArrayVar(&flags.headers, "header", nil, tr("send `'NAME: VALUE'` with each request (repeatable)", "每个请求都带上请求头 `'名称: 值'`（可重复）")+secretHelp())
	f.StringArrayVar(&flags.env, "env", nil, tr("set `NAME=VALUE` for the command (repeatable)", "为命令设置环境变量 `名称=值`（可重复）")+secretHelp())
	f.text(&flags.cwd, "cwd", "stdio.cwd", tr("the command's directory, on the toolrunner's machine", "命令的工作目录，位于执行器所在的机器上"))
	f.flag(&flags.allowCopies, "allow-copies", "stdio.allow_copies", tr("let each toolrunner of the pool run a copy of the command", "允许池中每个执行器各运行一份该命令"))
	f.text(&flags.document, "document", "openapi.document", tr("upload this OpenAPI `file` in place of --url", "上传此 OpenAPI `文件`，代替 --url"))
	f.secret(&flags.baseURL, "base-url", "openapi.base_url", tr("where the API is, if its OpenAPI document is wrong or silent",
		"接口的实际地址，OpenAPI 文档没写或写错时填写"))
	f.text(&flags.tools, "http-tools", "http_tools.tools", tr("JSON `file` of hand-defined tools, by name", "按名称定义 HTTP 工具的 JSON `文件`"))
	f.text(&flags.unreachable, "unreachable-message", "http_tools.unreachable_message", tr("what hand-defined tools answer when nothing listens",
		"手动定义的工具连不上时的答复"))
	f.text(&flags.notifyChannel, "notify-channel", "builtin.notify_channel", tr("the alert `channel` to which a built-in server's notify sends",
		"内置服务的 notify 使用的告警`渠道`"))
	f.text(&flags.caFile, "ca-file", "ca_certificate", tr("also trust the CA certificate in this PEM `file`, for this server only",
		"额外信任此 PEM `文件`中的 CA 证书，仅对此服务生效"))
	f.duration(&server.Timeout, "timeout", "timeout", tr("stop a call after this `time` (default 5m)", "调用超过此`时长`即中止（默认 5m）"))
	f.text(&server.Pool, "pool", "pool", tr("toolrunner pool that reaches the server", "访问该服务的执行器池"))
	f.flag(&server.ForwardIdentity, "forward-identity", "forward_identity", tr("send X-User-Id, X-User-Email and X-Endpoint-Id",
		"发送 X-User-Id、X-User-Email 和 X-Endpoint-Id"))
	f.confirm(&server.Confirm, "confirm", tr("all its tools ask first", "所有工具执行前都先确认"), tr("each tool", "各个工具"))
	server.ToolDefaults = &v1.ToolDefaults{}
	f.list(&server.ToolDefaults.ExcludedTools, "exclude", "tool_defaults.excluded_tools", tr("turn these tools off, except for bindings that name them",
		"关闭这些工具，点名使用它们的绑定除外"))
	f.list(&server.ToolDefaults.Tools, "tools", "", tr(`turn off all tools but these; "" lifts that`, `只开启这些工具；填 "" 则取消限制`))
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
