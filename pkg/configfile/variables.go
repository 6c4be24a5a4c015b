package configfile

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"queqiao/pkg/text"
)

var (
	unsetVariable = problem("unset_variable",
		"The variable %s is not set. Export it, or put it in a .env file beside this one.",
		"变量 %s 未设置。请导出该变量，或把它写进同一目录下的 .env 文件。")
	pastedVariable = problem("unset_variable",
		"Pasted text has no variables. Write the value in place of ${%s}.",
		"粘贴的内容无法使用变量，请把 ${%s} 换成实际的值。")
	inFile     = problem("unreadable", "In %s: %s", "在 %s 中：%s")
	pastedPath = problem("pasted_path", "Pasted text cannot name a file in %q.", "粘贴的内容不能在 %q 中引用文件。")
)

// reference matches the escape $${, or ${NAME}, ${env:NAME}, ${NAME:-default} and VS Code's ${input:id}.
var reference = regexp.MustCompile(`\$\$\{|\$\{(?:env:)?(input:[\w.-]+|[A-Za-z_]\w*)(:-[^}]*)?\}`)

// expanded returns n's text with its variables filled in.
func (n node) expanded() string {
	text := n.text()
	if !strings.Contains(text, "${") {
		return text
	}
	text = reference.ReplaceAllStringFunc(text, func(match string) string {
		parts := reference.FindStringSubmatch(match)
		name, fallback := parts[1], parts[2]
		value, set := n.r.lookup(name)
		switch {
		case name == "":
			return "${"
		case fallback != "":
			value = cmp.Or(value, fallback[len(":-"):])
		case !set && (n.r.options.LookupEnv == nil || strings.HasPrefix(name, "input:")):
			n.fail(pastedVariable, name)
		case !set:
			n.fail(unsetVariable, name)
		}
		if !n.mayCopy(len(value)) {
			return ""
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
	data, problem := readFile(n.path(), n.text())
	if problem != nil {
		n.r.failAt(n.value.StartOffset, problem)
	}
	if !n.mayCopy(len(data)) {
		return ""
	}
	return string(data)
}
