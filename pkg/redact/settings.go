package redact

import (
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strings"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

// secrets are what a Masker hides, by where each comes from.
type secrets struct {
	urls    []string // of the server itself
	paths   []string // the fixed start of each hand-defined tool's path
	hosts   []string // named without a URL, as in a Host header or DB_HOST
	urlKeys []string // the credentials in URLs and paths
	maybeID []string // those in a hand-defined tool's path that only look generated, as a device's id does too
	keys    []string // all other credentials
	values  []string // of headers, variables and arguments, whether credentials or not
	files   []string // a command's program, folder and file arguments
}

var fileOrPackage = regexp.MustCompile(`[/\\]|\.[a-z]{1,4}$`)

// scriptPath is no key, even if one of its folders has a name such as "project2024", which looks generated.
var scriptPath = regexp.MustCompile(`^([A-Za-z]:)?[^\s=:&,;"{}]+\.([cm]?[jt]s|py|sh|jar)$`)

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
		named, guessed := splitKeysInURL(tool.GetPath())
		s.urlKeys, s.maybeID = append(s.urlKeys, named...), append(s.maybeID, guessed...)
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
	if u, err := url.Parse(address); err == nil && u.User != nil { // which is sent as basic authentication
		password, _ := u.User.Password()
		s.keys = append(s.keys, basicToken(u.User.Username(), password))
	}
}

func (s *secrets) addAuth(auth *v1.ServerAuth) {
	s.keys = append(s.keys,
		auth.GetBearer().GetToken(), auth.GetApiKey().GetKey(),
		auth.GetClientCredentials().GetClientSecret(), auth.GetAuthorizationCode().GetClientSecret())
	if basic := auth.GetBasic(); basic != nil {
		s.keys = append(s.keys, basic.GetPassword(), basicToken(basic.GetUsername(), basic.GetPassword()))
		if IsKey("", basic.GetUsername()) || basic.GetPassword() == "" {
			s.keys = append(s.keys, basic.GetUsername())
		}
	}
}

func basicToken(username, password string) string {
	return base64.StdEncoding.EncodeToString([]byte(username + ":" + password))
}

var (
	hostName = regexp.MustCompile(`(?i)(host|hostname|addr|address|server|domain|endpoint|(^|[-_])ip)$`)
	ipv4     = regexp.MustCompile(`^\d{1,3}(\.\d{1,3}){3}(:\d+)?$`)
)

// addHost takes a value that its name or its form shows to be a host. An email address is none.
func (s *secrets) addHost(name, value string) {
	if hostName.MatchString(name) && !strings.Contains(value, "@") && !strings.Contains(value, "://") || ipv4.MatchString(value) {
		s.hosts = append(s.hosts, "//"+value)
	}
}

func (s *secrets) addValue(name, value string) {
	s.values, s.keys = append(s.values, value), append(s.keys, keysInValue(name, value)...)
	s.urls = append(s.urls, link.FindAllString(value, -1)...)
	s.addHost(name, value)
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
			s.files = append(s.files, value)
			if IsKeyName(flag) || !scriptPath.MatchString(value) {
				s.keys = append(s.keys, keysInValue(flag, value)...)
			}
			s.addHost(flag, value) // a name such as db.lan looks like a file's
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
