package configfile

import (
	"maps"
	"regexp"
	"strings"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/variable"
)

// commandLine matches the whole line that Cursor takes as "command": a bare program name, then
// words that need no shell. A path with spaces in it is not one.
var commandLine = regexp.MustCompile(`^[\w.-]+ [^"'|<>]+$`)

// brokenPath matches C:\tools\node.exe as JSON reads it, which is with a tab and a line break.
var brokenPath = regexp.MustCompile(`^[A-Za-z]:[\x08\t\n\f\r]`)

var singleBackslash = problem("single_backslash",
	`This looks like a Windows path with single backslashes, in which \t is read as a tab and \n as a line break. Write \\ or / in their place.`,
	`这像是只写了单个反斜杠的 Windows 路径，其中的 \t 会被读成制表符，\n 会被读成换行。请改用 \\ 或 /。`)

func readCommand(o object, command node, server *v1.Server) {
	settings := o
	if command.is('{') { // Zed's older form
		settings = o.section("command")
		command = settings.require("path")
	}
	// Arguments see the entry's own variables, which is how mcp-remote's guide passes a token.
	env := readEnv(settings)
	o.r.entryEnv = env
	defer func() { o.r.entryEnv = nil }()
	var words []string
	for _, word := range append(command.oneOrList(), settings.get("args").list()...) {
		words = append(words, word.wholePath().template())
	}
	if len(words) == 0 || strings.TrimSpace(words[0]) == "" {
		o.fail(noSource)
		return
	}
	words[0] = strings.TrimSpace(words[0])
	if len(words) == 1 && commandLine.MatchString(words[0]) {
		words = strings.Fields(words[0])
	}
	if unwrapProxy(command, words, env, server) {
		return
	}
	server.Kind = v1.ServerKind_SERVER_KIND_STDIO
	server.Stdio = &v1.StdioSource{Command: words[0], Args: words[1:], Env: env, Cwd: o.get("cwd").wholePath().folder()}
	// A child starts in its cwd, so that is where its arguments are resolved. The command is ours to find.
	if strings.ContainsAny(words[0], `/\`) && o.r.options.Dir != "" {
		server.Stdio.Command = o.r.resolve(words[0])
	}
}

// wholePath fails if n is a path whose backslashes were read as escapes.
func (n node) wholePath() node {
	if brokenPath.MatchString(n.text()) {
		n.fail(singleBackslash)
	}
	return n
}

// readEnv starts from the .env file, which mcp_pipe's children inherit, less what is withheld.
func readEnv(o object) map[string]string {
	env := map[string]string{}
	for name := range o.r.dotenv {
		value, _ := o.r.lookup(name)
		if !o.r.withheld[name] && o.mayCopy(len(name)+len(value)) {
			env[name] = value
		}
	}
	if file := o.get("envFile"); file.present() {
		maps.Copy(env, o.r.parseDotenv(file.file()))
	}
	if mirror := o.get("registryUrl").setting(); mirror != "" { // Cherry Studio's, for npx or for uvx
		for _, name := range []string{"NPM_CONFIG_REGISTRY", "UV_DEFAULT_INDEX", "PIP_INDEX_URL"} {
			env[name] = mirror
		}
	}
	readPassedVariables(o, env)
	for name, value := range env {
		env[name] = variable.Escape(value)
	}
	for _, n := range o.get("env", "environment").entries() {
		env[n.key] = n.template()
	}
	return env
}
