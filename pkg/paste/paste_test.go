package paste

import (
	"slices"
	"testing"
)

func TestAPastedURLIsTheCleanOne(t *testing.T) {
	const url = "wss://a.test/mcp/?token=a.b+c=="
	for _, text := range []string{
		url, " " + url + "\r\n", url + "。", "\ufeff" + url + "\u200b", "“" + url + "”。", "<" + url + ">", "`" + url + "`", `"` + url + `",`,
		"export MCP_ENDPOINT=" + url, `export MCP_ENDPOINT="` + url + `"`, "MCP_ENDPOINT='" + url + "'",
		`$env:MCP_ENDPOINT = "` + url + `"`, "set MCP_ENDPOINT=" + url, url[:9] + "\u200b" + url[9:],
	} {
		if got := URL(text); got != url {
			t.Errorf("%q gave %q", text, got)
		}
	}
}

func TestTokens(t *testing.T) {
	for text, want := range map[string]string{
		"abc==": "abc==", "sid=1": "sid=1", "Bearer abc\n": "abc", `"bearer abc"`: "abc", "Authorization: Bearer abc。": "abc",
		"export KEY='abc'": "abc", "Bearerabc": "Bearerabc", `"a"b"`: `"a"b"`, `"`: `"`, "": "",
	} {
		if got := BearerToken(text); got != want {
			t.Errorf("%q gave %q", text, got)
		}
	}
	if got := Token("Bearer abc"); got != "Bearer abc" {
		t.Errorf("an API key, to which nothing adds the word again, became %q", got)
	}
}

func TestCommand(t *testing.T) {
	for text, want := range map[string][]string{
		" python ":                          {"python"},
		"npx -y @a/b":                       {"npx", "-y", "@a/b"},
		`python "C:\my dir\a.py" --n='b c'`: {"python", `C:\my dir\a.py`, "--n=b c"},
		`"/opt/My App/run" a`:               {"/opt/My App/run", "a"},
		`"/opt/My App/run"`:                 {"/opt/My App/run"},
		"./venv/bin/python a.py":            {"./venv/bin/python", "a.py"},
		"/opt/run --port 1":                 {"/opt/run", "--port", "1"},
		"/opt/My App/run":                   {"/opt/My App/run"},
		`C:\Program Files\node.exe`:         {`C:\Program Files\node.exe`},
		"cd a && run":                       {"cd a && run"},
		`run "a`:                            {`run "a`},
	} {
		program, args := Command(text)
		if got := append([]string{program}, args...); !slices.Equal(got, want) {
			t.Errorf("%q gave %q", text, got)
		}
		if again, more := Command(program); again != program || more != nil {
			t.Errorf("%q, split again, gave %q and %q", text, again, more)
		}
	}
}
