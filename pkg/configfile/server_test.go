package configfile_test

import (
	"strings"
	"testing"
)

func TestServerSpellings(t *testing.T) {
	const http, sse = `kind: SERVER_KIND_HTTP url: "https://a.test/mcp" `, `kind: SERVER_KIND_SSE url: "https://a.test/sse" `
	const url = `"url": "https://a.test/mcp"`
	for entry, want := range map[string]string{
		`{"type": "streamable-http", "url": " https://a.test/mcp\n"}`:                                  http,
		`{"transport": "Streamable_HTTP", "baseUrl": "https://a.test/mcp"}`:                            http,
		`{"transportType": "streamableHttp", "type": "http", "serverUrl": "https://a.test/mcp"}`:       http,
		`{"httpUrl": "https://a.test/mcp", "command": "", "args": [], "env": null, "autoApprove": []}`: http,
		`{"oauth": {}, "tags": [], "logoUrl": "", "timeoutMs": 1, ` + url + `}`:                        http,
		`{"type": "stdio", ` + url + `}`:                                                               http,
		`{"type": "http", "command": "x", ` + url + `}`:                                                http,
		`{"url": "https://a.test/sse"}`:                                                                sse,
		`{"type": "sse", ` + url + `}`:                                                                 `kind: SERVER_KIND_SSE url: "https://a.test/mcp"`,

		`{"disabled": true, ` + url + `}`:                    http + `enabled: false`,
		`{"enabled": "False", ` + url + `}`:                  http + `enabled: false`,
		`{"isActive": false, "disabled": true, ` + url + `}`: http + `enabled: false`,
		`{"timeout": 60, ` + url + `}`:                       http + `timeout {seconds: 60}`,
		`{"timeout": 60000, ` + url + `}`:                    http + `timeout {seconds: 60}`,
		`{"timeout": "2m", "pool": "home", "forwardIdentity": true, "description": "${x}", ` + url + `}`: http +
			`timeout {seconds: 120} pool: "home" forward_identity: true description: "${x}"`,
		`{"headers": {"x-key": "${KEY}-${env:KEY}-${NONE:-d}-$${KEY}-$KEY", "X-None": ""}, ` + url + `}`: http +
			`headers {key: "X-Key" value: "k-k-d-${KEY}-$KEY"}`,

		`{"auth": {"type": "bearer", "token": "${KEY}"}, ` + url + `}`:                        http + `auth {bearer {token: "k"}}`,
		`{"auth": {"type": "basic", "username": "u", "password": " p "}, ` + url + `}`:        http + `auth {basic {username: "u" password: " p "}}`,
		`{"auth": {"type": "apiKey", "key": "k", "header": "H", "prefix": "P"}, ` + url + `}`: http + `auth {api_key {key: "k" header: "H" prefix: "P"}}`,
		`{"auth": "oauth", ` + url + `}`:                                                      http + `auth {authorization_code {}}`,
		`{"auth": {"CLIENT_ID": "i", "CLIENT_SECRET": "s", "scopes": ["a"]}, ` + url + `}`: http +
			`auth {authorization_code {client_id: "i" client_secret: "s" scopes: "a"}}`,
		`{"auth": {"type": "client-credentials", "client_id": "i", "clientSecret": "s", "scopes": "a b"}, ` + url + `}`: http +
			`auth {client_credentials {client_id: "i" client_secret: "s" scopes: ["a", "b"]}}`,

		`{"command": "node", "args": ["a b", 8080, ""]}`: `kind: SERVER_KIND_STDIO stdio {command: "node" args: ["a b", "8080", ""]}`,
		`{"command": {"path": "node", "args": ["a"]}}`:   `kind: SERVER_KIND_STDIO stdio {command: "node" args: "a"}`,
		`{"command": ["node", "a"]}`:                     `kind: SERVER_KIND_STDIO stdio {command: "node" args: "a"}`,
		`{"type": "url", ` + url + `}`:                   http,
		`{"command": "uvx", "registryUrl": "https://m.test", "env": {"PIP_INDEX_URL": "own"}}`: `kind: SERVER_KIND_STDIO stdio {command: "uvx" env [
			{key: "NPM_CONFIG_REGISTRY" value: "https://m.test"}, {key: "UV_DEFAULT_INDEX" value: "https://m.test"}, {key: "PIP_INDEX_URL" value: "own"}]}`,
		`{"command": "node a"}`:                               `kind: SERVER_KIND_STDIO stdio {command: "node" args: "a"}`,
		`{"command": "/Program Files/node"}`:                  `kind: SERVER_KIND_STDIO stdio {command: "/Program Files/node"}`,
		`{"command": "npx -y mcp-remote https://a.test/mcp"}`: http,
		`{"command": "mcp-proxy", "args": ["https://a.test/sse"], "env": {"API_ACCESS_TOKEN": "${KEY}"}}`: sse + `auth {bearer {token: "k"}}`,
		`{"command": "python3", "args": ["-m", "mcp_proxy", "--transport=streamablehttp", "-H", "a", "1", "--stateless", "https://a.test/mcp"]}`: http +
			`headers {key: "A" value: "1"}`,
		`{"command": "cmd", "args": ["/c", "npx", "mcp-remote@latest", "https://a.test/sse", "--header", "Authorization:${AUTH}", "--allow-http"],
			"env": {"AUTH": "Bearer ${KEY}"}}`: sse + `headers {key: "Authorization" value: "Bearer k"}`,
		`{"command": "mcp-proxy", "args": ["--no-verify-ssl", "https://a.test"]}`: `kind: SERVER_KIND_STDIO stdio {command: "mcp-proxy" args: ["--no-verify-ssl", "https://a.test"]}`,

		`{"type": "openapi", "url": "https://a.test/d.json", "baseUrl": "https://b.test"}`: `kind: SERVER_KIND_OPENAPI url: "https://a.test/d.json" openapi {base_url: "https://b.test"}`,
		`{"type": "openapi", "document": {"openapi": "3.1.0", /* c */}}`:                   `kind: SERVER_KIND_OPENAPI openapi {document: "{\"openapi\":\"3.1.0\"}"}`,
		`{"type": "http-tools", "url": "http://h", "unreachableMessage": "off", "httpTools": {"t": {"method": "put", "path": "/{a}", "body": {"z": 1.0, "a": "{a}"}, "resultPath": "r"}}}`: `kind: SERVER_KIND_HTTP_TOOLS url: "http://h"
			http_tools {unreachable_message: "off" tools {name: "t" method: "PUT" path: "/{a}" body: "{\"z\":1.0,\"a\":\"{a}\"}" result_path: "r"}}`,
		`{"type": "dial-in"}`: `kind: SERVER_KIND_DIAL_IN`,
		`{"template": "home-assistant", "url": "http://ha:8123/lovelace/0", "token": "${KEY}", "description": "d"}`: `kind: SERVER_KIND_HTTP
			url: "http://ha:8123/api/mcp" auth {bearer {token: "k"}} description: "d"`,
	} {
		same(t, entry, readServer(t, entry, "KEY", "k").GetServer(), `name: "s" `+want)
	}
}

func TestAnUnusableServerIsSkippedByNameWithoutItsSecrets(t *testing.T) {
	const url = `"url": "https://a.test/SECRET"`
	for entry, want := range map[string]string{
		`{"url": "https://a.test/SECRET?k=${UNSET}"}`:            "Line 2, column 16: The variable UNSET is not set",
		`{"url": "https://a.test/SECRET?k=${input:key}"}`:        "${input:key} is read from the variable KEY, which is not set",
		`{"url": "https://a.test/SECRET?k=<your key>"}`:          "placeholder",
		`{"url": "https://a.test/SECRET?k=YOUR_KEY"}`:            "placeholder",
		`{"url": "https://a.test/SECRET?k=您的ak"}`:                "placeholder",
		`{"caCertificate": "SECRET", ` + url + `}`:               "in PEM form",
		`{"url": "a.test/SECRET"}`:                               "starts with http://",
		`{"type": "SECRET", ` + url + `}`:                        `"type" must be one of`,
		`{"type": "sse", "transport": "stdio", ` + url + `}`:     `"type" and "transport" disagree`,
		`{"command": "SECRET", ` + url + `}`:                     `"command" and "url" disagree`,
		`{"baseUrl": "https://b.test", ` + url + `}`:             `"url" and "baseUrl" disagree`,
		`{"enabled": false, "disabled": false, ` + url + `}`:     "disagree",
		`{` + url + `, "URL": "https://b.test"}`:                 `"URL" is given twice`,
		`{"headers": {"A": "SECRET", "a": "2"}, ` + url + `}`:    `"a" is given twice`,
		`{"headers": {"Key: SECRET": "1"}, ` + url + `}`:         "HTTP does not allow",
		`{"timeout": 3000, ` + url + `}`:                         `Write "3000s" or "3000ms"`,
		`{"auth": {"type": "bearer"}, ` + url + `}`:              `"token" is missing`,
		`{"auth": "SECRET", ` + url + `}`:                        `"auth" must be an object`,
		`{"tools": {"t": {"confrim": true}}, ` + url + `}`:       `"confrim" is not a setting here`,
		`{"disableTools": ["t"], ` + url + `}`:                   `"disableTools" is not a setting. Did you mean "disabledTools"?`,
		`{"confirm": "some", ` + url + `}`:                       `"confirm" must be true or false`,
		`{"disable": true, ` + url + `}`:                         `Did you mean "disabled"?`,
		`{"haeders": {}, ` + url + `}`:                           `Did you mean "headers"?`,
		`{"command": "x", "args": "SECRET"}`:                     `"args" must be a list`,
		`{"command": "C:\tools\node.exe"}`:                       "single backslashes",
		`{"command": "node", "args": ["D:\new\test.js"]}`:        "single backslashes",
		`{"command": "node", "cwd": "d:\bin"}`:                   "single backslashes",
		`{"template": "home-assistant"}`:                         `needs "token"`,
		`{"template": "SECRET"}`:                                 "no such template",
		`{"description": "SECRET"}`:                              `needs a "url"`,
		`"SECRET"`:                                               "must be an object",
		`{` + url + `}, "bad": {` + url + `}`:                    `"bad" is given twice`,
		`{"type": "openapi", "document": "SECRET", ` + url + `}`: "disagree",
	} {
		config := read(t, "{\"mcpServers\": {\n\"bad\": "+entry+", \"good\": {\"command\": \"x\"}}}")
		if len(config.GetSkipped()) != 1 || len(config.GetServers()) != 1 {
			t.Errorf("%s gave %v", entry, config)
			continue
		}
		skipped := config.GetSkipped()[0]
		if skipped.GetName() != "bad" || !strings.Contains(skipped.GetCause().GetMessage(), want) ||
			strings.Contains(skipped.String(), "SECRET") || strings.Contains(skipped.String(), "%!") {
			t.Errorf("%s gave %v, want %q", entry, skipped, want)
		}
	}
}

// Skipping would keep the stored server running.
func TestAnUnusableServerThatIsOffIsLeftOut(t *testing.T) {
	same(t, "config", read(t, `{"mcpServers": {"s": {"disabled": true, "url": "${UNSET}"}}}`), "")
}

func TestModelScopeKeyGoesToModelScopeAlone(t *testing.T) {
	config := read(t, `{"modelscope": {"apiKey": "ms-key"}, "mcpServers": {
		"hosted": {"url": "https://mcp.api-inference.modelscope.net/1/sse"},
		"own key": {"url": "https://modelscope.cn/mcp", "headers": {"authorization": "Bearer other"}},
		"lookalike": {"url": "https://notmodelscope.net/modelscope.cn"}}}`)
	for i, want := range []string{"ms-key", "", ""} {
		if server := config.GetServers()[i].GetServer(); server.GetAuth().GetBearer().GetToken() != want {
			t.Errorf("%s has %v", server.GetName(), server.GetAuth())
		}
	}
}

func TestChoosingAndShapingTools(t *testing.T) {
	for settings, want := range map[string]string{
		`"disabledTools": ["b", "a"]`:                       `all_tools: true excluded_tools: ["a", "b"]`,
		`"tools": ["b", "a"]`:                               `tools: ["a", "b"]`,
		`"tools": []`:                                       ``,
		`"tools": ["*", "post"], "resources": true`:         `all_tools: true tools: "post" resources: true`,
		`"includeTools": ["a", "b"], "tools": {"b": false}`: `tools: "a" excluded_tools: "b"`,
		`"tools": {"post": true, "a": {"name": "n", "description": "d", "confirm": false, "favourite": true,
			"pin": {"id": 9007199254740993, "room": "${KEY}", "none": null, "empty": ""}}}`: `all_tools: true tools: "post"
			shapes {key: "a" value {name: "n" description: "d" confirm: false favorite: true pinned [
				{key: "id" value: "9007199254740993"}, {key: "room" value: "\"k\""}, {key: "none" value: "null"}, {key: "empty" value: "\"\""}]}}`,
	} {
		same(t, settings, readServer(t, `{"command": "x", `+settings+`}`, "KEY", "k").GetBinding(), want)
	}
}

func TestXiaozhiClientsToolSettings(t *testing.T) {
	config := read(t, `{"mcpEndpoint": "", "mcpServers": {"s": {"command": "x"}},
		"mcpServerConfig": {"gone": {}, "s": {"tools": {"drop": {"enable": false}, "add": {"enable": true, "description": "记一条", "usageCount": 3}}}},
		"customMCP": {"tools": [{"name": "s__add", "handler": {"type": "mcp"}}, {"name": "flow", "handler": {"type": "proxy"}}]}}`)
	same(t, "binding", config.GetServers()[0].GetBinding(), `all_tools: true excluded_tools: "drop" shapes {key: "add" value {description: "记一条"}}`)
	sameMessages(t, config.GetNotices(), `mcpServerConfig|Line 2, column 23: Queqiao does not read these settings, so they have no effect: "gone".`)
	if skipped := config.GetSkipped(); len(skipped) != 1 || skipped[0].GetName() != "flow" {
		t.Errorf("skipped %v", skipped)
	}
}

func TestCherryStudiosEntriesGoByTheirNames(t *testing.T) {
	const rest = `"isActive": true, "command": "x"}`
	config := read(t, `{"mcpServers": {
		"k1": {"name": "天气", `+rest+`, "k2": {"name": "twin", `+rest+`, "k3": {"name": "twin", `+rest+`,
		"k4": {"name": "files", `+rest+`, "files": {"name": "Only a title", "command": "x"}},
		"mcpServerConfig": {"k1": {"tools": {"drop": {"enable": false}}}}}`)
	var names []string
	for _, entry := range config.GetServers() {
		names = append(names, entry.GetServer().GetName())
	}
	if got := strings.Join(names, " "); got != "天气 k2 k3 k4 files" {
		t.Fatalf("the names are %s", got)
	}
	same(t, "binding", config.GetServers()[0].GetBinding(), `all_tools: true excluded_tools: "drop"`)
}
