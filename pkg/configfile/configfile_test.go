package configfile_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	"queqiao/pkg/configfile"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

func environment(pairs ...string) func(string) (string, bool) {
	return func(name string) (string, bool) {
		for i := 0; i < len(pairs); i += 2 {
			if pairs[i] == name {
				return pairs[i+1], true
			}
		}
		return "", false
	}
}

func read(t *testing.T, text string, variables ...string) *v1.Config {
	t.Helper()
	config, err := configfile.Read([]byte(text), configfile.Options{LookupEnv: environment(variables...)})
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return config
}

// readServer reads one entry, which must be usable, under the name "s".
func readServer(t *testing.T, entry string, variables ...string) *v1.ConfigServer {
	t.Helper()
	config := read(t, `{"mcpServers": {"s": `+entry+`}}`, variables...)
	if len(config.GetServers()) != 1 {
		t.Fatalf("%s: %v", entry, config)
	}
	return config.GetServers()[0]
}

// same compares got with a message in protobuf's text format.
func same(t *testing.T, what string, got proto.Message, text string) {
	t.Helper()
	want := got.ProtoReflect().New().Interface()
	if err := prototext.Unmarshal([]byte(text), want); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func agentURL(agent int, signature string) string {
	claims := base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"agentId":%d}`, agent))
	return "wss://api.xiaozhi.me/mcp/?token=e30." + claims + "." + signature
}

func TestServersAreFoundInEachProgramsPlace(t *testing.T) {
	const entry = `{"url": "https://a.test/mcp"}`
	for _, text := range []string{
		`{"mcpServers": {"//": "a note", "s": ` + entry + `}, "webUI": {"port": 9999}}`,
		`{"servers": {"s": ` + entry + `}, "inputs": []}`,
		"# Codex\n[mcp_servers.s]\nurl = 'https://a.test/mcp'",
		`{"context_servers": {"s": ` + entry + `}}`,
		`{"mcp": {"servers": {"s": ` + entry + `}}}`,
		`{"mcp_servers": {" s ": ` + entry + `}}`,
		`{"mcpServers": [{"name": "s", "url": "https://a.test/mcp"}]}`,
		`{"s": ` + entry + `, "theme": {"dark": true}, "llm": {"baseURL": "https://llm.test"}}`,
	} {
		config := read(t, text)
		config.Notices = nil
		same(t, text, config, `servers {server {name: "s" kind: SERVER_KIND_HTTP url: "https://a.test/mcp"} binding {all_tools: true}}`)
	}
}

func TestAFileThatIsBrokenAsAWholeIsAnError(t *testing.T) {
	for text, want := range map[string]string{
		"":                                     "No endpoint or server",
		"{}":                                   "No endpoint or server",
		"[]":                                   "must be an object",
		`{"mcpServers": 3}`:                    `Line 1, column 16: "mcpServers" must be an object`,
		`{"mcpServer": {}, "endpoints": {}}`:   `Line 1, column 2: "mcpServer" is not a setting. Did you mean "mcpServers"?`,
		`{"servers": {}, "mcpEndpiont": ""}`:   `Did you mean "mcpEndpoint"?`,
		`{"command": "npx", "args": []}`:       "has no name",
		`{"mcpServers": {}, "mcpServers": {}}`: `Line 1, column 20: "mcpServers" is given twice`,
		"{\"mcpServers\": {\n\"a\": {}\n\"b\": {}}}": "Line 3, column 1: A comma",
		strings.Repeat(" ", configfile.MaxBytes+1):   "larger than the limit",
		`{"mcpEndpoint": [` + strings.Repeat(`"x",`, 1001) + `], "mcpServers": {` + strings.Repeat(`"s": {},`, 1000) + `}}`: "limit of 1000000 bindings",
	} {
		if _, err := configfile.Read([]byte(text), configfile.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q gave %v, want %q", text, err, want)
		}
	}
}

func writeFiles(t *testing.T, files map[string]string) (dir string) {
	dir = t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestACommandInheritsNoVariableThatIsMeantForAnotherEntry(t *testing.T) {
	dir := writeFiles(t, map[string]string{
		"config.json": `{"mcpEndpoint": "${KITCHEN}", "mcpServers": {
			"stranger": {"command": "npx"}, "own": {"command": "x", "env": {"KEY": "${KEY}"}}}}`,
		".env": "TOKEN=t\nKITCHEN=wss://x.test/mcp?token=${TOKEN}\nKEY=k\nFOR_ALL=1",
	})
	config, err := configfile.Load(filepath.Join(dir, "config.json"), environment())
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []map[string]string{{"FOR_ALL": "1"}, {"FOR_ALL": "1", "KEY": "k"}} {
		if diff := cmp.Diff(want, config.GetServers()[i].GetServer().GetStdio().GetEnv()); diff != "" {
			t.Errorf("command %d (-want +got):\n%s", i, diff)
		}
	}
}

func TestAFileBringsItsFolderAndDotenv(t *testing.T) {
	dir := writeFiles(t, map[string]string{
		"mcp_config.json": `{"mcpServers": {
			"calc": {"command": "./bin/calc", "args": ["${workspaceFolder}/x", "${PLAIN}"], "cwd": "work", "env": {"OWN": 1, "QUOTED": "mine"}},
			"api": {"type": "openapi", "file": "api.yaml"}}}`,
		"api.yaml": "\ufeffopenapi: 3.0.0",
		".env": "# keys\r\nMCP_ENDPOINT=" + agentURL(7, "s") + "\r\nexport PLAIN = pa$Sword # note\r\nQUOTED='a # b'\nnot a line\n" +
			"JOINED=\"${PLAIN}\\n2\"\nEMPTY= # none\nSHELL_WINS=file\nQUEQIAO_SECRET_KEY=ours",
	})
	config, err := configfile.Load(filepath.Join(dir, "mcp_config.json"), environment("SHELL_WINS", "shell", "UNRELATED", "private"))
	if err != nil {
		t.Fatal(err)
	}
	same(t, "endpoint", config.GetEndpoints()[0], fmt.Sprintf(`name: "agent-7" url: %q`, agentURL(7, "s")))
	same(t, "command", config.GetServers()[0].GetServer().GetStdio(), fmt.Sprintf(`command: %q args: [%q, "pa$Sword"] cwd: %q
		env [{key: "QUOTED" value: "mine"}, {key: "JOINED" value: "pa$Sword\n2"},
		{key: "EMPTY"}, {key: "SHELL_WINS" value: "shell"}, {key: "OWN" value: "1"}]`,
		filepath.Join(dir, "bin", "calc"), dir+"/x", filepath.Join(dir, "work")))
	same(t, "document", config.GetServers()[1].GetServer().GetOpenapi(), `document: "openapi: 3.0.0"`)
}

func TestATildeIsTheHomeDirectory(t *testing.T) {
	home, _ := os.UserHomeDir()
	config, _ := configfile.Read([]byte(`{"s": {"command": "~/bin/x", "cwd": "~/work"}}`), configfile.Options{Dir: t.TempDir()})
	same(t, "command", config.GetServers()[0].GetServer().GetStdio(),
		fmt.Sprintf(`command: %q cwd: %q`, filepath.Join(home, "bin", "x"), filepath.Join(home, "work")))
}

func TestPastedTextReadsNothingOfTheMachine(t *testing.T) {
	dir := writeFiles(t, map[string]string{"private": "KEY=private", ".env": "KEY=private"})
	t.Chdir(dir)
	t.Setenv("KEY", "private")
	t.Setenv("MCP_ENDPOINT", agentURL(1, "private"))
	config, err := configfile.Read(fmt.Appendf(nil, `{"mcpServers": {
		"variable": {"url": "https://a.test/${KEY}"}, "home": {"url": "https://a.test/${userHome}"},
		"document": {"type": "openapi", "file": %[1]q}, "env": {"command": "x", "envFile": %[1]q}}}`, filepath.Join(dir, "private")), configfile.Options{})
	if err != nil || len(config.GetSkipped()) != 4 || len(config.GetEndpoints()) > 0 || strings.Contains(config.String(), "private") {
		t.Errorf("read %v, %v", config, err)
	}
}

func TestRepeatingAVariableIsBounded(t *testing.T) {
	config := read(t, `{"mcpServers": {"s": {"command": "`+strings.Repeat("${BIG}", 10_000)+`"}}}`, "BIG", strings.Repeat("x", 1<<20))
	if got := config.GetSkipped()[0].GetCause().GetCode(); got != "config_too_much_repeated" {
		t.Errorf("skipped for %s", got)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(`{"mcpEndpoint": ["ws://h/mcp?token=a", {"name": "n", "outletOnly": true, "servers": {"a": {"tools": {"t": {"pin": {"x": 1}}}}}}],
		"mcpServers": {"a": {"command": "npx", "args": ["mcp-remote", "http://h", "--header", "a:${B:-c}"], "timeout": 5}, // c
		"b": {"type": "http-tools", "url": "http://h", "httpTools": {"t": {"body": {}}}, "auth": {"type": "oauth"}}, "c": {"template": "godot"}},
		"mcpServerConfig": {"a": {"tools": {"t": {"enable": false}}}}, "webhook": {"url": "http://h"}, "customMCP": {"tools": [{"name": "z"}]}}`)
	f.Add("a.b = [1, {c = 2.0}]\n[[endpoints]]\nname = 'n'\n[mcp_servers.s]\ncommand = \"x\"\nenv_vars = ['A']\n[mcp_servers.s.tools.t]\napproval_mode = 'prompt'")
	f.Fuzz(func(t *testing.T, text string) {
		config, err := configfile.Read([]byte(text), configfile.Options{})
		if err != nil {
			return
		}
		if _, err := proto.Marshal(config); err != nil {
			t.Fatal(err)
		}
		seen := map[string]bool{"": true}
		for _, endpoint := range config.GetEndpoints() {
			if seen[endpoint.GetName()] {
				t.Fatalf("the name %q is empty or repeated", endpoint.GetName())
			}
			seen[endpoint.GetName()] = true
		}
	})
}

func BenchmarkRead(b *testing.B) {
	for _, endpoints := range []int{1000, 10_000} {
		var urls []string
		for i := range endpoints {
			urls = append(urls, agentURL(i+1, "signature"))
		}
		text := []byte(`{"mcpEndpoint": ["` + strings.Join(urls, `","`) + `"], "mcpServers": {"s": {"url": "https://a.test"}}}`)
		b.Run(fmt.Sprint(endpoints, " endpoints"), func(b *testing.B) {
			for b.Loop() {
				if config, err := configfile.Read(text, configfile.Options{}); len(config.GetEndpoints()) != endpoints {
					b.Fatal(err)
				}
			}
		})
	}
}
