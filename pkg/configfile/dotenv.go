package configfile

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// assignment matches one variable in the dialect of python-dotenv, which mcp_pipe uses. Go's
// dotenv libraries also expand a bare $NAME, and so would corrupt a key that holds a dollar sign.
var assignment = regexp.MustCompile(
	`(?m)^[ \t]*(?:export[ \t]+)?([\pL_][\pL\w.]*)[ \t]*=(?:[ \t]*'([^']*)'|[ \t]*"((?:\\.|[^"\\])*)"|(.*?))(?:[ \t]+#.*|[ \t]*)\r?$`)

func (r *reader) readDotenv(root node) {
	if r.options.Dir == "" {
		return
	}
	path := r.resolve(".env")
	if info, err := os.Stat(path); err != nil || info.IsDir() { // a Python virtual environment, often
		return
	}
	data, problem := readFile(path, ".env")
	if problem != nil {
		r.fail(problem)
	}
	text := string(data)
	r.dotenv, r.withheld = r.parseDotenv(text), withheld(root.value, text)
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
