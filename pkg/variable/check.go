package variable

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

func refusal(code, en, zh string) *cause.Kind {
	return &cause.Kind{Code: code, Status: codes.InvalidArgument, EN: en, ZH: zh}
}

var (
	badName = refusal("variable_name",
		`A variable's name has 1 to 64 letters, digits, "_" or "-".`,
		"变量名只能包含字母、汉字、数字、“_”和“-”，长度为 1 到 64 个字符。")
	notInPins = refusal("variable_misplaced",
		"${%s} cannot be used in a pin, only in a server's settings.",
		"${%s} 不能用于固定参数，只能用在服务的设置中。")
	onlyInPins = refusal("variable_misplaced",
		"${%s} can be used only in a pin.",
		"${%s} 只能用于固定参数。")
	onlyInCommands = refusal("variable_misplaced",
		"${%s} can be used only in a command's arguments, environment and working directory.",
		"${%s} 只能用在命令的参数、环境变量和工作目录中。")
	notHere = refusal("variable_misplaced",
		"${%s} cannot be used in this setting. Use it in a pin, a header, a token, key or password, or the server's URL.",
		"${%s} 不能用于此项设置。请把它用在固定参数、请求头、令牌、密钥、密码或服务地址中。")
	notWithOAuth = refusal("variable_misplaced",
		"${%s} cannot be used in the URL of a server that signs in with OAuth, since one token serves all endpoints.",
		"${%s} 不能用在使用 OAuth 的服务的地址中，因为所有接入点共用一个令牌。")
	choosesHost = refusal("variable_chooses_host",
		"${%s} can stand only in a URL's path or query. A variable never chooses a scheme, host or port.",
		"${%s} 只能出现在地址的路径或查询参数中。变量不能决定协议、主机或端口。")
	choosesProgram = refusal("variable_chooses_program",
		"${%s} would choose a program, or be run as code. Pass it as a later argument, or in an environment variable of your own.",
		"${%s} 会决定运行哪个程序，或被当作代码执行。请把它作为靠后的参数传入，或放进你自己的环境变量。")
)

var (
	// inPathOrQuery matches the beginning of a URL whose host is complete.
	inPathOrQuery = regexp.MustCompile(`^[A-Za-z]+://[^/?#]+[/?][^#]*$`)
	// inHost matches a text that ends where a URL's host or port goes.
	inHost = regexp.MustCompile(`(?i)(?:https?|wss?)://[^/?#\s]*$`)
	// launcher matches programs whose first argument that is no option is a program or its code.
	launcher = regexp.MustCompile(`(?i)(?:^|[/\\])(?:(?:ba|da|z|k|fi)?sh|node|npx|bunx?|deno|pnpm|uvx?|pipx|python[\d.]*|py|ruby|perl|php|env)(?:\.exe|\.cmd)?$`)
	// shell matches programs that run the first argument after scriptOption that is no option.
	shell, scriptOption = regexp.MustCompile(`(?i)(?:^|[/\\])(?:ba|da|z|k|fi)?sh(?:\.exe)?$`), regexp.MustCompile(`^-[a-z]*c[a-z]*$`)
	// joiner matches programs that hand all their arguments to a shell.
	joiner = regexp.MustCompile(`(?i)(?:^|[/\\])(?:cmd|powershell|pwsh|ssh)(?:\.exe)?$`)
	// loaderSetting matches the environment variables that decide which code runs.
	loaderSetting = regexp.MustCompile(`(?i)^stdio\.env\.(?:PATH|LD_\w+|DYLD_\w+|NODE_OPTIONS|NODE_PATH|PYTHONPATH|PYTHONHOME|BASH_ENV|JAVA_TOOL_OPTIONS)$`)
)

// CheckNames returns a cause if a form could not name one of an endpoint's variables or secrets.
// It quotes no name, since a secret is sometimes typed in its place.
func CheckNames(endpoint *v1.Endpoint) error {
	for field, values := range map[string]map[string]string{"vars": endpoint.GetVars(), "secrets": endpoint.GetSecrets()} {
		for name := range values {
			if !ValidName(name) {
				return badName.New().On(field)
			}
		}
	}
	return nil
}

// CheckPin returns a cause if a pin's JSON text holds a form that is unknown or that a gateway cannot fill.
func CheckPin(text string) *cause.Error {
	parsed, problem := parse(text)
	for _, p := range parsed.parts {
		if p.name == Dir || strings.HasPrefix(p.name, Secrets) {
			return notInPins.New(p.name)
		}
	}
	return problem
}

// CheckServer returns a cause if a server's settings, pins apart, hold a form that is unknown or out of place.
func CheckServer(s *v1.Server) error {
	var first *cause.Error
	rewrite(s, func(at place, text string) string {
		if problem := checkPlace(s, at.path, text); first == nil && problem != nil {
			first = problem.On(at.path)
		}
		return text
	})
	if first = cmp.Or(first, checkUnfilled(s), checkProgram(s.GetStdio())); first != nil {
		return first
	}
	return nil
}

func checkPlace(s *v1.Server, path, text string) *cause.Error {
	parsed, problem := parse(text)
	isURL, inCommand := path == "url" || path == "openapi.base_url", strings.HasPrefix(path, "stdio.")
	before := ""
	for _, p := range parsed.parts {
		switch before += p.before; {
		case strings.HasPrefix(p.name, Call):
			return onlyInPins.New(p.name)
		case p.name == Dir && !inCommand:
			return onlyInCommands.New(p.name)
		case isURL && !inPathOrQuery.MatchString(before), inCommand && inHost.MatchString(before), strings.EqualFold(path, "headers.Host"):
			return choosesHost.New(p.name)
		case isURL && (s.GetAuth().GetClientCredentials() != nil || s.GetAuth().GetAuthorizationCode() != nil):
			return notWithOAuth.New(p.name)
		case loaderSetting.MatchString(path):
			return choosesProgram.New(p.name)
		}
		before += "x"
	}
	return problem
}

// checkUnfilled refuses a form in a setting that is never filled, where it would be sent as it is.
func checkUnfilled(s *v1.Server) *cause.Error {
	key, client, code := s.GetAuth().GetApiKey(), s.GetAuth().GetClientCredentials(), s.GetAuth().GetAuthorizationCode()
	texts := map[string][]string{
		"auth.api_key.prefix":     {key.GetPrefix()},
		"auth.client_credentials": append([]string{client.GetClientId(), client.GetClientSecret(), client.GetTokenUrl()}, client.GetScopes()...),
		"auth.authorization_code": append([]string{code.GetClientId(), code.GetClientSecret(), code.GetTokenUrl(), code.GetAuthorizationUrl()}, code.GetScopes()...),
	}
	for _, tool := range s.GetHttpTools().GetTools() {
		texts["http_tools.tools"] = append(texts["http_tools.tools"], tool.GetPath(), tool.GetBody())
	}
	for path, all := range texts {
		if names := NeedsOf(all...); len(names) > 0 {
			return notHere.New(names[0]).On(path)
		}
	}
	return nil
}

// checkProgram knows the common ways in which an argument becomes a program. It cannot know them all,
// which is why only admins' values reach a command.
func checkProgram(stdio *v1.StdioSource) *cause.Error {
	command, args := stdio.GetCommand(), stdio.GetArgs()
	if names := NeedsOf(command); len(names) > 0 {
		return choosesProgram.New(names[0]).On("stdio.command")
	}
	isAbsolute := strings.HasPrefix(command, "/") || strings.Contains(command, `:\`) || strings.Contains(command, ":/")
	if names := NeedsOf(stdio.GetCwd()); len(names) > 0 && strings.ContainsAny(command, `/\`) && !isAbsolute {
		return choosesProgram.New(names[0]).On("stdio.cwd")
	}
	var names []string
	if joiner.MatchString(command) {
		names = slices.DeleteFunc(NeedsOf(args...), func(name string) bool { return name == ID || name == Dir }) // no user writes those
	} else if launcher.MatchString(command) {
		if i := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") && arg != "run" && arg != "dlx" }); i >= 0 {
			names = NeedsOf(args[i])
		}
	}
	if names = append(names, NeedsOf(shellScript(append([]string{command}, args...)))...); len(names) > 0 {
		return choosesProgram.New(names[0]).On("stdio.args")
	}
	return nil
}

// shellScript returns the script of a "sh -c" anywhere in a command line, as after env or docker run, or "".
func shellScript(line []string) string {
	isScript := func(arg string) bool { return !strings.HasPrefix(arg, "-") }
	for _, next := range []func(string) bool{shell.MatchString, scriptOption.MatchString, isScript} {
		i := slices.IndexFunc(line, next)
		if i < 0 {
			return ""
		}
		line = line[i:]
	}
	return line[0]
}
