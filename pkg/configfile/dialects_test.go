package configfile_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"queqiao/pkg/configfile"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

func load(t *testing.T, config, dotenv string, variables ...string) *v1.Config {
	t.Helper()
	dir := writeFiles(t, map[string]string{"config": config, ".env": dotenv})
	loaded, err := configfile.Load(filepath.Join(dir, "config"), environment(variables...))
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func sameMessages(t *testing.T, entries []*v1.ConfigEntry, want ...string) {
	t.Helper()
	var got []string
	for _, entry := range entries {
		got = append(got, entry.GetName()+"|"+entry.GetCause().GetMessage())
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("messages (-want +got):\n%s", diff)
	}
}

func TestCodexsTOML(t *testing.T) {
	config := load(t, `model = "any"

[mcp_servers.notes]
command = "node"
args = ["notes.js", 'C:\notes']
cwd = "/srv"
env_vars = ["PASSED", { name = "FROM_SHELL" }]
startup_timeout_sec = 20
tool_timeout_sec = 1200.5
enabled_tools = ["read", "drop", "write"]
disabled_tools = ["drop"]

[mcp_servers.notes.env]
ROOM = "客厅"

[mcp_servers.notes.tools.write]
approval_mode = "prompt"

[mcp_servers."地图"]
url = "https://a.test/mcp"
enabled = false
bearer_token_env_var = "MAPS_KEY"
http_headers = { X-Region = "cn" }
env_http_headers = { X-Team = "TEAM" }
default_tools_approval_mode = "approve"

[mcp_servers.docs]
url = "https://b.test/mcp"
scopes = ["read"]
`, "PASSED=p\nMAPS_KEY=k\nTEAM=t\nFOR_ALL=1", "FROM_SHELL", "s")
	sameMessages(t, config.GetNotices(),
		`notes|Line 8, column 1: Queqiao does not read these settings, so they have no effect: "startup_timeout_sec".`,
		`|Line 1, column 1: Queqiao does not read these settings, so they have no effect: "model".`)
	config.Notices = nil
	same(t, "config", config, `
		servers {
			server {name: "notes" kind: SERVER_KIND_STDIO timeout {seconds: 1200 nanos: 500000000}
				stdio {command: "node" args: ["notes.js", "C:\\notes"] cwd: "/srv" env [
					{key: "PASSED" value: "p"}, {key: "FROM_SHELL" value: "s"}, {key: "FOR_ALL" value: "1"}, {key: "ROOM" value: "客厅"}]}}
			binding {tools: ["read", "write"] excluded_tools: "drop" shapes {key: "write" value {confirm: true}}}}
		servers {
			server {name: "地图" kind: SERVER_KIND_HTTP url: "https://a.test/mcp" enabled: false confirm: false auth {bearer {token: "k"}}
				headers [{key: "X-Region" value: "cn"}, {key: "X-Team" value: "t"}]}
			binding {all_tools: true}}
		servers {
			server {name: "docs" kind: SERVER_KIND_HTTP url: "https://b.test/mcp" auth {authorization_code {scopes: "read"}}}
			binding {all_tools: true}}`)
}

func TestFaultsInCodexsTOMLHaveTheirPlaces(t *testing.T) {
	for setting, want := range map[string]string{
		`bearer_token_env_var = "MAPS_KEY"`:   "Line 3, column 24: The variable MAPS_KEY is not set",
		`bearer_token_env_var = "ghp_SECRET"`: `"bearer_token_env_var" must hold the name of a variable`,
		`env_http_headers = {A = "TEAM"}`:     "The variable TEAM is not set",
		`disable_tools = ["drop"]`:            `Line 3, column 1: "disable_tools" is not a setting`,
		`tool_timeout_sec = "soon"`:           `"tool_timeout_sec" must be`,
		`tools.t.approval_mode = "ask"`:       `"approval_mode" must be one of`,
		"[mcp_servers.s]":                     `Line 3, column 14: "s" is given twice`,
	} {
		skipped := read(t, "[mcp_servers.s]\nurl = 'https://a.test'\n"+setting).GetSkipped()
		if len(skipped) != 1 || !strings.Contains(skipped[0].GetCause().GetMessage(), want) || strings.Contains(skipped[0].String(), "SECRET") {
			t.Errorf("%s gave %v, want %q", setting, skipped, want)
		}
	}
}

func TestVSCodesInputsComeFromVariables(t *testing.T) {
	const file = `{"inputs": [{"id": "home-token", "password": true}, {"id": "room", "default": "hall"}], "servers": {
		"home": {"url": "https://a.test/${input:room}", "headers": {"A": "${input:home-token}"}},
		"files": {"command": "x", "args": ["${input:path}"]},
		"stranger": {"command": "x"}}}`
	config := load(t, file, "HOME_TOKEN=k", "PATH", "/bin")
	same(t, "home", config.GetServers()[0].GetServer(), `name: "home" kind: SERVER_KIND_HTTP url: "https://a.test/hall" headers {key: "A" value: "k"}`)
	if env := config.GetServers()[1].GetServer().GetStdio().GetEnv(); len(env) > 0 {
		t.Errorf("another entry's command gets %v", env)
	}
	sameMessages(t, config.GetSkipped(),
		"files|Line 3, column 38: ${input:path} is read from the variable INPUT_PATH, which is not set. Export it, or put it in a .env file beside this one.")
	sameMessages(t, config.GetNotices())
}

func TestMcphubsServers(t *testing.T) {
	const api = `kind: SERVER_KIND_OPENAPI url: "https://a.test/d" openapi {} `
	secured := func(security string) string {
		return `{"type": "openapi", "openapi": {"url": "https://a.test/d", "version": "3.1.0", "security": ` + security + `}}`
	}
	for entry, want := range map[string]string{
		`{"url": "https://a.test", "oauth": {"accessToken": "t"}, "options": {"timeout": 2000}, "resources": {}}`: `kind: SERVER_KIND_HTTP
			url: "https://a.test" auth {bearer {token: "t"}} timeout {seconds: 2}`,
		`{"url": "https://a.test", "oauth": {"clientId": "i", "scopes": ["a"], "tokenEndpoint": "https://t.test"}}`: `kind: SERVER_KIND_HTTP
			url: "https://a.test" auth {authorization_code {client_id: "i" scopes: "a" token_url: "https://t.test"}}`,
		`{"type": "openapi", "openapi": {"schema": {"openapi": "3.1.0"}}}`: `kind: SERVER_KIND_OPENAPI openapi {document: "{\"openapi\":\"3.1.0\"}"}`,

		secured(`{"type": "none"}`): api,
		secured(`{"type": "apiKey", "apiKey": {"name": "X-Key", "in": "header", "value": "k"}}`): api + `auth {api_key {key: "k" header: "X-Key"}}`,
		secured(`{"type": "apiKey", "apiKey": {"name": "key", "in": "query", "value": "k"}}`):    api + `auth {api_key {key: "k"}}`,
		secured(`{"type": "apiKey", "apiKey": {"name": "sid", "in": "cookie", "value": "k"}}`):   api + `headers {key: "Cookie" value: "sid=k"}`,
		secured(`{"type": "http", "http": {"scheme": "bearer", "credentials": "t"}}`):            api + `auth {bearer {token: "t"}}`,
		secured(`{"type": "http", "http": {"scheme": "basic", "credentials": "dTpw"}}`):          api + `auth {basic {username: "u" password: "p"}}`,
		secured(`{"type": "oauth2", "oauth2": {"token": "t"}}`):                                  api + `auth {bearer {token: "t"}}`,
		secured(`{"type": "oauth2", "oauth2": {"clientId": "i", "clientSecret": "s"}}`):          api + `auth {client_credentials {client_id: "i" client_secret: "s"}}`,
		secured(`{"type": "openIdConnect", "openIdConnect": {"token": "t"}}`):                    api + `auth {bearer {token: "t"}}`,
	} {
		same(t, entry, readServer(t, entry).GetServer(), `name: "s" `+want)
	}
}

func TestMcphubsSwitchesLoseTheServersName(t *testing.T) {
	for separator, system := range map[string]string{"-": "", "::": `"systemConfig": {"nameSeparator": "::"},`} {
		config := read(t, strings.ReplaceAll(`{`+system+`"mcpServers": {"s": {"command": "x", "tools": {
			"s~drop": {"enabled": false}, "s~read": {"enabled": true, "description": "d"}, "s~own": {"enabled": true, "favorite": true}}}}}`, "~", separator))
		same(t, separator, config.GetServers()[0].GetBinding(), strings.ReplaceAll(`all_tools: true
			tools: ["read", "s~own", "s~read"] excluded_tools: ["drop", "s~drop"]
			shapes [{key: "read" value {description: "d"}}, {key: "s~read" value {description: "d"}}, {key: "s~own" value {favorite: true}}]`, "~", separator))
	}
}

func TestSettingsThatAreNotReadAreNamed(t *testing.T) {
	const lead = "Queqiao does not read these settings, so they have no effect: "
	sameMessages(t, read(t, `{"$schema": "x", "groups": [{"name": "g"}], "users": [],
"hub": {"url": "https://a.test", "oauth": {"accessToken": "t", "refreshToken": "SECRET"}, "keepAliveInterval": 1, "autoApprove": []},
"local": {"command": "x", "headers": {"A": "SECRET"}},
"plain": {"command": "x", "name": "Plain"}}`).GetNotices(),
		`hub|Line 2, column 64: `+lead+`"oauth.refreshToken", "keepAliveInterval".`,
		`local|Line 3, column 27: `+lead+`"headers".`,
		`|Line 1, column 18: `+lead+`"groups".`)
}

func TestADotenvLineThatSetsNothingIsNamed(t *testing.T) {
	config := load(t, `{"s": {"command": "x"}}`, "# keys\r\n\r\nA\u00a0=\u3000\"1\n2\"\r\nB＝SECRET\r\n")
	if diff := cmp.Diff(map[string]string{"A": "1\n2"}, config.GetServers()[0].GetServer().GetStdio().GetEnv()); diff != "" {
		t.Errorf("variables (-want +got):\n%s", diff)
	}
	sameMessages(t, config.GetNotices(), ".env|Line 5 is not NAME=value, so it has no effect.")
}

func TestGBKFiles(t *testing.T) {
	const room = "\xbf\xcd\xcc\xfc"
	config := load(t, `{"`+room+`": {"command": "x", "args": ["${ROOM}", "${SHELLS}"]}}`, "ROOM="+room+"\n", "SHELLS", room)
	if server := config.GetServers()[0].GetServer(); server.GetName() != "客厅" || strings.Join(server.GetStdio().GetArgs(), " ") != "客厅 客厅" {
		t.Errorf("read %v", server)
	}

	dir := writeFiles(t, map[string]string{"config": `{"mcpServers": {}}`, ".env": "A=1\nDRINK=caf\xe9\n"})
	if _, err := configfile.Load(filepath.Join(dir, "config"), environment()); err == nil || !strings.Contains(err.Error(), "In .env: Line 2, column 10") {
		t.Errorf("a Latin-1 .env gave %v", err)
	}
}
