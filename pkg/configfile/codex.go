package configfile

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tailscale/hujson"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/humanjson"
	"queqiao/pkg/variable"
)

// The settings in which Codex names a variable, where other programs write ${NAME}.
const (
	tokenVariable   = "bearer_token_env_var"
	headerVariables = "env_http_headers"
	passedVariables = "env_vars"
)

var (
	wantVariable = problem("unset_variable",
		"%q must hold the name of a variable that is set, and not its value. Export the variable, or put it in a .env file beside this one.",
		"%q 中应填写已设置的变量的名称，而不是它的值。请导出该变量，或把它写进同一目录下的 .env 文件。")
	pastedVariableName = problem("unset_variable",
		`Pasted text has no variables. In place of %q, write the value itself under "bearer_token", "http_headers" or "env".`,
		`粘贴的内容无法使用变量。请不要使用 %q，改为在 "bearer_token"、"http_headers" 或 "env" 中直接填写实际的值。`)
)

// approvalModes say whether a tool asks first. "writes" asks for all, since Queqiao has no setting for only those.
var approvalModes = map[string]*bool{"auto": nil, "prompt": new(true), "writes": new(true), "approve": new(false)}

func readApproval(n node) *bool { return choose(n, approvalModes, "auto, prompt, writes, approve") }

// readCodex reads the settings of a server in Codex's config.toml that no other program spells alike.
func readCodex(o object, server *v1.Server) {
	if timeout := o.get("tool_timeout_sec").durationIn(time.Second); timeout != nil {
		server.Timeout = timeout
	}
	if server.Confirm == nil {
		server.Confirm = readApproval(o.get("default_tools_approval_mode"))
	}
	if server.Stdio != nil {
		return
	}
	for _, n := range o.get(headerVariables).entries() {
		n.addHeader(server, n.key, variable.Escape(n.variable(headerVariables)))
	}
	for _, n := range o.all(tokenVariable, "bearer_token") {
		if hasCredentials(server) {
			n.failAtKey(conflict, n.key, "Authorization")
		}
		if fold(n.key) == fold(tokenVariable) {
			server.Auth = bearer(variable.Escape(strings.TrimSpace(n.variable(n.key))))
		} else {
			server.Auth = bearer(n.templateLine())
		}
	}
}

// readPassedVariables adds the variables that Codex would hand on to a command.
func readPassedVariables(o object, env map[string]string) {
	for _, n := range o.get(passedVariables).list() {
		if n.is('{') {
			n = n.object().require("name")
		}
		env[n.name()] = n.variable(passedVariables)
	}
}

// usualVariable matches a name that is safe to quote. People often put the key itself where its name belongs.
var usualVariable = regexp.MustCompile(`^[A-Z]+(?:_[A-Z]+\d?)*$`)

// variable returns the value of the variable that n names, under the given setting.
func (n node) variable(setting string) string {
	value, set := n.r.lookup(n.name())
	switch {
	case set:
	case n.r.options.LookupEnv == nil:
		n.fail(pastedVariableName, setting)
	case usualVariable.MatchString(n.name()):
		n.fail(unsetVariable, n.name())
	default:
		n.fail(wantVariable, setting)
	}
	if !n.mayCopy(len(value)) {
		return ""
	}
	return value
}

// codexVariables returns every text under the settings that name variables, anywhere in the file.
func codexVariables(root *hujson.Value) []string {
	settings := []string{fold(tokenVariable), fold(headerVariables), fold(passedVariables)}
	var names []string
	var walk func(value *hujson.Value, naming bool)
	walk = func(value *hujson.Value, naming bool) {
		switch value := value.Value.(type) {
		case *hujson.Object:
			for i, member := range value.Members {
				walk(&value.Members[i].Value, naming || slices.Contains(settings, fold(humanjson.Text(member.Name.Value.(hujson.Literal)))))
			}
		case *hujson.Array:
			for i := range value.Elements {
				walk(&value.Elements[i], naming)
			}
		case hujson.Literal:
			if naming {
				names = append(names, strings.TrimSpace(humanjson.Text(value)))
			}
		}
	}
	walk(root, false)
	return names
}
