package configfile

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

// assignment matches one variable in the dialect of python-dotenv, which mcp_pipe uses. Go's
// dotenv libraries also expand a bare $NAME, and so would corrupt a key that holds a dollar sign.
var assignment = regexp.MustCompile(
	`(?m)^[\t\p{Zs}]*(?:export[\t\p{Zs}]+)?([\pL_][\pL\w.]*)[\t\p{Zs}]*=(?:[\t\p{Zs}]*'([^']*)'|[\t\p{Zs}]*"((?:\\.|[^"\\])*)"|(.*?))(?:[\t\p{Zs}]+#.*|[\t\p{Zs}]*)\r?$`)

// statement matches the start of a line that is neither blank nor a comment.
var statement = regexp.MustCompile(`(?m)^[\t\p{Zs}]*[^#\s\p{Zs}]`)

var notAssignment = problem("not_read",
	"Line %d is not NAME=value, so it has no effect.", "第 %d 行不是 NAME=value 的形式，不会生效。")

func (r *reader) readDotenv(root node) {
	if r.options.Dir == "" {
		return
	}
	path := r.resolve(".env")
	data, problem := r.sources.read(path, ".env")
	if problem != nil {
		if info, err := os.Stat(path); err != nil || info.IsDir() { // a Python virtual environment, often
			return
		}
		r.fail(problem)
	}
	text := string(data)
	r.dotenv, r.withheld = r.parseDotenv(text), withheld(root.value, text)
	if line := firstUnreadLine(text); line > 0 {
		r.config.Notices = append(r.config.Notices, &v1.ConfigEntry{Kind: "file", Name: ".env", Cause: notAssignment.New(line).Cause})
	}
}

// firstUnreadLine returns 0 when every line that says something assigns a variable.
func firstUnreadLine(dotenv string) int {
	rest := assignment.ReplaceAllStringFunc(dotenv, func(match string) string { return strings.Repeat("\n", strings.Count(match, "\n")) })
	at := statement.FindStringIndex(rest)
	if at == nil {
		return 0
	}
	return 1 + strings.Count(rest[:at[0]], "\n")
}

// withheld returns the variables that are meant for the bridge, or for one entry: those that the
// config file names, and those of which they are made. A stranger's command must not see them.
func withheld(config *hujson.Value, dotenv string) map[string]bool {
	names := map[string]bool{endpointVariable: true}
	addNamedIn := func(text string) {
		for _, match := range reference.FindAllStringSubmatch(text, -1) {
			names[variableOf(match[1])] = true
		}
	}
	addNamedIn(config.String())
	for _, name := range codexVariables(config) {
		names[name] = true
	}
	for _, match := range slices.Backward(assignment.FindAllStringSubmatch(dotenv, -1)) {
		if name := match[1]; names[name] || strings.HasPrefix(name, "QUEQIAO_") {
			names[name] = true
			addNamedIn(match[0])
		}
	}
	return names
}

// parseDotenv passes over lines that assign nothing, as python-dotenv does.
func (r *reader) parseDotenv(text string) map[string]string {
	values := map[string]string{}
	unescape := strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\n`, "\n", `\r`, "\r", `\t`, "\t")
	expand := func(match string) string {
		parts := reference.FindStringSubmatch(match)
		if parts[1] == "" {
			return "${"
		}
		outer, _ := r.lookup(parts[1])
		value := cmp.Or(values[parts[1]], outer, strings.TrimPrefix(parts[2], ":-"))
		if r.copied += len(value); r.copied > maxCopiedBytes {
			r.fail(tooMuchCopied.New(maxCopiedBytes >> 20))
			return ""
		}
		return value
	}
	for _, match := range assignment.FindAllStringSubmatch(text, -1) {
		name, single, double, bare := match[1], match[2], match[3], match[4]
		values[name] = single + reference.ReplaceAllStringFunc(unescape.Replace(double)+strings.TrimSpace(bare), expand)
	}
	return values
}
