package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func runCheck(t *testing.T, name, content string) (path, output string, err error) {
	path = filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	root := &cobra.Command{SilenceErrors: true}
	root.AddCommand(FileCommands()...)
	root.SetArgs([]string{"check", path})
	root.SetOut(&out)
	err = root.Execute()
	return path, out.String(), err
}

func TestCheckFindsWhatApplyRefusesAndSaysWhere(t *testing.T) {
	t.Setenv("QUEQIAO_LANG", "en")
	a := start(t)
	const url, token = "ws://127.0.0.1:1/mcp?token=", "abcdefghijklmnopqrstuvwxyz"
	const renaming = `{"url": "http://127.0.0.1:1", "tools": {"t": {"name": "same"}}}`
	for content, want := range map[string]string{
		"{\"mcpServers\": {\n\"a\": {\"url\": \"ftp://h\"}}}":                                                                        `server "a": Line 2, column 14`,
		"{\"mcpServers\": {\"a\": {\"command\": \"c\",\n\"pool\": \"no good\"}}}":                                                    `server "a": Line 2, column 1: A pool's name`,
		"{\"mcpServers\": {\n\"a\": {\"command\": \"c\", \"tools\": {\"t\": {\"name\": \"a b\"}}}}}":                                 `server "a": Line 2`,
		"{\"mcpServers\": {\"a\": {\"type\": \"dial-in\",\n\"token\": \"short\"}}}":                                                  `server "a": Line 2, column 1: A dial-in token`,
		fmt.Sprintf("{\"mcpServers\": {\"a\": %[1]s,\n\"b\": %[1]s}}", `{"type": "dial-in", "token": "`+token+`"}`):                  `server "b": Line 2`,
		fmt.Sprintf("{\"mcpEndpoint\": \"%s1\", \"mcpServers\": {\"a\": %[2]s,\n\"b\": %[2]s}}", url, renaming):                      `server "b": Line 2`,
		fmt.Sprintf("{\"mcpServers\": {\"a\": %[1]s, \"b\": %[1]s},\n\"groups\": {\"g\": {\"servers\": [\"a\", \"b\"]}}}", renaming): `group "g": Line 2`,
		"{\"mcpEndpoint\": [\"" + url + "1\", {\"url\": \"" + url + "2\",\n\"deadline\": \"100h\"}]}":                                `Line 2, column 1`,
		"{\"endpoints\": {\"e\": \"" + url + "1\"}, \"groups\": {\"g\": {\n\"stage\": {\"endpoints\": [\"e\"]}}}}":                   `group "g": Line 2, column 1: The endpoint "e" is not in`,
		"{\"groups\": {\"g\": {\"stage\": {\n\"percent\": 500}}}}":                                                                   `group "g": Line 2, column 1`,
		"{\"webhook\": {\"url\": \"http://127.0.0.1:1\"}, \"alertChannels\": {\n\"webhook\": \"http://127.0.0.1:1\"}}":               `channel "webhook": Line 2`,
		"[mcp_servers.a]\ncommand = 'c'\npool = 'no good'\n":                                                                         `server "a": Line 3`,
		"name,url\na," + url + "1\na," + url + "2\n":                                                                                 `Row 3: Row 2 has the same name`,
		"name,url\na," + url + "1\nb," + url + "1\n":                                                                                 `Row 3: Its URL leads to the same agent`,
		"name,url\na,hello\n": `endpoint "a": Row 2`,

		"name,url\na," + url + "1\n": "",
		`{"endpoints": {"e": {"url": "` + url + `1", "servers": ["a"]}}, "mcpServers": {"a": ` + renaming + `, "b": ` + renaming + `}}`: "",
	} {
		name := "config.json"
		if strings.HasPrefix(content, "name,") {
			name = "toys.csv"
		}
		path, output, err := runCheck(t, name, content)
		if (err == nil) != (want == "") || !strings.Contains(output, want) {
			t.Errorf("%s\ngave %s%v, want %q", content, output, err, want)
		}
		if _, refusal := a.shell.try("apply --dry-run -f", path); (refusal == nil) != (err == nil) {
			t.Errorf("%s\nfails apply with %v, and check with %v", content, refusal, err)
		}
	}
}

func TestCheckListsEveryFaultAndWhatItCannotKnow(t *testing.T) {
	t.Setenv("QUEQIAO_LANG", "en")
	sheet := "name,url,groups\nold,,toys\n" + strings.Repeat(",ws://h,\n", 30)
	_, output, err := runCheck(t, "toys.csv", sheet)
	if err == nil || strings.Count(output, "It has no name") != 30 || !strings.Contains(output, "already: toys") || !strings.Contains(output, "already: old") {
		t.Errorf("got %s%v", output, err)
	}
	_, output, err = runCheck(t, "export.json", `{"format": "queqiao-export", "endpoints": {"den": {"url": "${stored}"}}}`)
	if err != nil || !strings.Contains(output, "settings: den") {
		t.Errorf("got %s%v", output, err)
	}
}
