package redact

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

// secrets are what a Masker hides, by where each comes from.
type secrets struct {
	urls    []string // of the server itself
	paths   []string // the fixed start of each hand-defined tool's path
	urlKeys []string // the credentials in those
	keys    []string // all other credentials
	values  []string // of headers, variables and arguments, whether credentials or not
	files   []string // a command's program, folder and file arguments
}

var fileOrPackage = regexp.MustCompile(`[/\\]|\.[a-z]{1,4}$`)

// launcher matches the start of a command line whose next word is a script, module or package, whatever it looks like.
var launcher = regexp.MustCompile(`(^|[/\\])(node|npx|bunx|uvx|py|python[\d.]*|uv run|pipx run)(\.exe|\.cmd)?( (-y|--yes|-u|-m))*$`)

func secretsOf(server *v1.Server) secrets {
	var s secrets
	s.addURL(server.GetUrl())
	s.addURL(server.GetOpenapi().GetBaseUrl())
	s.addAuth(server.GetAuth())
	for _, tool := range server.GetHttpTools().GetTools() {
		fixed, _, _ := strings.Cut(tool.GetPath(), "?")
		if placeholder := strings.IndexByte(fixed, '{'); placeholder >= 0 {
			fixed = fixed[:strings.LastIndexByte(fixed[:placeholder], '/')+1]
		}
		s.paths = append(s.paths, "/"+strings.TrimPrefix(fixed, "/"))
		s.urlKeys = append(s.urlKeys, KeysInURL(tool.GetPath())...)
		s.keys = append(s.keys, keysInBody(tool.GetBody())...)
	}
	for _, named := range []map[string]string{server.GetHeaders(), server.GetStdio().GetEnv()} {
		for name, value := range named {
			s.addValue(name, value)
		}
	}
	s.addCommand(server.GetStdio())
	return s
}

func (s *secrets) addURL(address string) {
	if address != "" {
		s.urls, s.urlKeys = append(s.urls, address), append(s.urlKeys, KeysInURL(address)...)
	}
}

func (s *secrets) addAuth(auth *v1.ServerAuth) {
	s.keys = append(s.keys,
		auth.GetBearer().GetToken(), auth.GetApiKey().GetKey(),
		auth.GetClientCredentials().GetClientSecret(), auth.GetAuthorizationCode().GetClientSecret())
	if basic := auth.GetBasic(); basic != nil {
		pair := basic.GetUsername() + ":" + basic.GetPassword()
		s.keys = append(s.keys, basic.GetPassword(), base64.StdEncoding.EncodeToString([]byte(pair)))
		if IsKey("", basic.GetUsername()) || basic.GetPassword() == "" {
			s.keys = append(s.keys, basic.GetUsername())
		}
	}
}

func (s *secrets) addValue(name, value string) {
	s.values, s.keys = append(s.values, value), append(s.keys, keysInValue(name, value)...)
	if strings.Contains(value, "://") {
		s.urls = append(s.urls, value)
	}
}

// addCommand leaves switches and file names readable to the owner, who must see which one is wrong.
func (s *secrets) addCommand(stdio *v1.StdioSource) {
	s.files = append(s.files, stdio.GetCommand(), stdio.GetCwd())
	flag := ""
	for i, value := range stdio.GetArgs() {
		if strings.HasPrefix(value, "-") {
			if flag, value, _ = strings.Cut(value, "="); value == "" {
				continue
			}
		}
		const longestStart = 4
		launched := i <= longestStart && value == stdio.GetArgs()[i] &&
			launcher.MatchString(strings.Join(append([]string{stdio.GetCommand()}, stdio.GetArgs()[:i]...), " "))
		if (launched || fileOrPackage.MatchString(value)) && !strings.Contains(value, "://") {
			s.files, s.keys = append(s.files, value), append(s.keys, keysInValue(flag, value)...)
		} else {
			s.addValue(flag, value)
		}
		flag = ""
	}
}

var placeholder = regexp.MustCompile(`\{[^{}":]+\}`)

// keysInBody returns the credentials in the template of a JSON or form body.
func keysInBody(body string) []string {
	const filled = "\x00"
	keys := keysInValue("", strings.ReplaceAll(placeholder.ReplaceAllString(body, filled), "://", " "))
	return slices.DeleteFunc(keys, func(key string) bool { return strings.Contains(key, filled) })
}
