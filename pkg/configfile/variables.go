package configfile

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"queqiao/pkg/cause"
	"queqiao/pkg/text"
	"queqiao/pkg/variable"
)

var (
	unsetVariable = problem("unset_variable",
		"The variable %s is not set. Export it, or put it in a .env file beside this one.",
		"变量 %s 未设置。请导出该变量，或把它写进同一目录下的 .env 文件。")
	pastedVariable = problem("unset_variable",
		"Pasted text has no variables. Write the value in place of ${%s}.",
		"粘贴的内容无法使用变量，请把 ${%s} 换成实际的值。")
	unsetInput = problem("unset_variable",
		"${%s} is read from the variable %s, which is not set. Export it, or put it in a .env file beside this one.",
		"${%s} 取自变量 %s，但该变量未设置。请导出该变量，或把它写进同一目录下的 .env 文件。")
	dollarBeforeForm = problem("ambiguous",
		"In %q, a variable's value ends in $, which would turn the ${…} after it into plain text. Put something between them.",
		"在 %q 中，有个变量的值以 $ 结尾，会使紧随其后的 ${…} 变成普通文本。请在两者之间加入其他字符。")
	inFile     = problem("unreadable", "In %s: %s", "在 %s 中：%s")
	pastedPath = problem("pasted_path", "Pasted text cannot name a file in %q.", "粘贴的内容不能在 %q 中引用文件。")
)

// reference matches the escape $${, or ${NAME}, ${env:NAME}, ${NAME:-default} and VS Code's ${input:id}.
var reference = regexp.MustCompile(`\$\$\{|\$\{(?:env:)?(input:[^{}:"]+|[A-Za-z_]\w*)(:-[^}]*)?\}`)

// systemVariable matches names that a shell sets by itself, or cannot set.
var systemVariable = regexp.MustCompile(`^(?:PATH|HOME|USER|USERNAME|HOST|HOSTNAME|NAME|PWD|LANG|LANGUAGE|SHELL|TEMP|TMP|OS|\d.*)$`)

// variableOf returns the variable behind a reference. VS Code would ask for "input:home-token"; here it is HOME_TOKEN.
func variableOf(name string) string {
	id, isInput := strings.CutPrefix(name, "input:")
	if !isInput {
		return name
	}
	words := strings.FieldsFunc(id, func(char rune) bool { return !unicode.IsLetter(char) && !unicode.IsDigit(char) })
	if name = strings.ToUpper(strings.Join(words, "_")); systemVariable.MatchString(name) {
		return "INPUT_" + name
	}
	return name
}

func (r *reader) readInputs(inputs node) {
	_ = r.try(func() { // the key may be another program's, and an input that is needed is reported where it is used
		for _, n := range inputs.list() {
			input := n.object()
			r.inputs[input.get("id").name()] = input.get("default")
		}
	})
}

// expanded returns n's text with its variables filled in.
func (n node) expanded() string { return n.expand(false) }

// template is expanded for a setting or pin that may hold ${endpoint.…} or ${call.…}, which are filled later.
// It keeps those, and escapes whatever else would be read as one.
func (n node) template() string {
	written, err := variable.Parse(n.text())
	if err != nil {
		n.r.failAt(n.value.StartOffset, cause.Wrap(cause.Of(err)))
		return ""
	}
	parsed, err := variable.Parse(n.expand(true))
	lost := func(name string) bool { return !slices.Contains(parsed.Needs(), name) }
	if err != nil || slices.ContainsFunc(written.Needs(), lost) {
		n.fail(dollarBeforeForm, n.key)
	}
	return parsed.String()
}

// templateLine is template, trimmed as setting is.
func (n node) templateLine() string { return strings.TrimSpace(n.template()) }

func (n node) expand(asTemplate bool) string {
	text := n.text()
	if !strings.Contains(text, "${") {
		return text
	}
	text = reference.ReplaceAllStringFunc(text, func(match string) string {
		if n.r.problem != nil {
			return ""
		}
		parts := reference.FindStringSubmatch(match)
		name, fallback := parts[1], parts[2]
		value, set := n.r.lookup(variableOf(name))
		id, isInput := strings.CutPrefix(name, "input:")
		switch {
		case name == "" && asTemplate:
			return match
		case name == "":
			return "${"
		case fallback != "":
			value = cmp.Or(value, fallback[len(":-"):])
		case set:
		case isInput && n.r.inputs[id].present():
			value = n.r.inputs[id].text()
		case n.r.options.LookupEnv == nil:
			n.fail(pastedVariable, name)
		case isInput:
			n.fail(unsetInput, name, variableOf(name))
		default:
			n.fail(unsetVariable, name)
		}
		if !n.mayCopy(len(value)) {
			return ""
		}
		if _, isTemplate := n.r.entryEnv[variableOf(name)]; asTemplate && !isTemplate {
			return variable.Escape(value)
		}
		return value
	})
	if n.r.problem != nil {
		return ""
	}
	return text
}

// setting is expanded without the spaces that copying a URL or key tends to bring along.
func (n node) setting() string { return strings.TrimSpace(n.expanded()) }

// lookup prefers the environment to the .env file, as mcp_pipe does.
func (r *reader) lookup(name string) (string, bool) {
	if value, set := r.entryEnv[name]; set {
		return value, true
	}
	if r.options.LookupEnv != nil {
		if value, set := r.options.LookupEnv(name); set {
			return string(text.Decode([]byte(value), "")), true
		}
	}
	if value, set := r.dotenv[name]; set || r.options.Dir == "" {
		return value, set
	}
	switch name {
	case "workspaceFolder":
		if base := filepath.Base(r.options.Dir); base == ".vscode" || base == ".cursor" {
			return filepath.Dir(r.options.Dir), true
		}
		return r.options.Dir, true
	case "userHome":
		home, err := os.UserHomeDir()
		return home, err == nil
	}
	return "", false
}

// path resolves n's text from the file's folder.
func (n node) path() string { return n.r.resolve(n.setting()) }

// folder is path for a command's working directory, which may hold an endpoint's variables.
func (n node) folder() string {
	path := n.templateLine()
	if strings.HasPrefix(path, "${"+variable.Dir+"}") {
		return path
	}
	return n.r.resolve(path)
}

func (r *reader) resolve(path string) string {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		if home, known := r.lookup("userHome"); known {
			return filepath.Join(home, rest)
		}
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(r.options.Dir, path)
}

// file returns the text of the file that n names.
func (n node) file() string {
	if n.r.options.Dir == "" {
		n.fail(pastedPath, n.key)
		return ""
	}
	data, problem := n.r.sources.read(n.path(), n.text())
	if problem != nil {
		n.r.failAt(n.value.StartOffset, problem)
	}
	if !n.mayCopy(len(data)) {
		return ""
	}
	return string(data)
}
