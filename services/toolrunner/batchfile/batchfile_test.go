package batchfile

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

var awkward = []string{
	"plain", "", "two words", "a&b", "a | b", "<in >out", "^caret^", "(x)", "a,b;c=d", "tab\there", "客厅 的灯",
	"https://h/mcp?a=1&b=%E4%B8%AD", "100%", "%PATH%", "%%", "%1 %*", "!PATH!", "hi!",
	`"`, `say "hi there" twice`, `{"a": "b & c"}`, `" & echo no & "`, `C:\My Files\`, `C:\dir\`, `\\nas\share\\`, `a\"b`,
}

// splitAsC reads a command line by the rules that Microsoft documents for its C runtime, which Node.js and Python use.
func splitAsC(line string) (args []string) {
	var arg []byte
	quoted, begun := false, false
	for i := 0; i < len(line); i++ {
		switch rest := line[i:]; {
		case !quoted && (rest[0] == ' ' || rest[0] == '\t'):
			if begun {
				args = append(args, string(arg))
			}
			arg, begun = nil, false
			continue
		case strings.HasPrefix(strings.TrimLeft(rest, `\`), `"`) && rest[0] == '\\', quoted && strings.HasPrefix(rest, `""`):
			i++
			arg = append(arg, line[i])
		case rest[0] == '"':
			quoted = !quoted
		default:
			arg = append(arg, rest[0])
		}
		begun = true
	}
	if begun {
		args = append(args, string(arg))
	}
	return args
}

func TestQuotedArgumentsAreTextToTheShellAndWholeToTheProgram(t *testing.T) {
	args, random := slices.Clone(awkward), rand.New(rand.NewPCG(1, 2))
	for alphabet := []rune(`a "\&|^<中`); len(args) < 2000; {
		arg := make([]rune, random.IntN(8))
		for i := range arg {
			arg[i] = alphabet[random.IntN(len(alphabet))]
		}
		args = append(args, string(arg))
	}
	for _, arg := range args {
		quoted := quote(arg)
		if got := splitAsC(quoted + " next"); !slices.Equal(got, []string{arg, "next"}) {
			t.Errorf("%q, written as %s, is read as %q", arg, quoted, got)
		}
		pieces := strings.Split(quoted, `"`) // every quote is a switch to cmd.exe
		for i := 0; i < len(pieces); i += 2 {
			if len(pieces)%2 == 0 || strings.ContainsAny(pieces[i], " &|<>^()") {
				t.Errorf("%q, written as %s, leaves cmd.exe's quotes", arg, quoted)
			}
		}
	}
}

func TestAPercentSignNamesNoVariable(t *testing.T) {
	const want = `cmd.exe /d /e:on /v:off /s /c ""C:\npx.cmd" -y "%%cd:~,%PATH%%cd:~,%""`
	if line, err := commandLine(`C:\npx.cmd`, []string{"-y", "%PATH%"}); line != want || err != nil {
		t.Errorf("got %s, %v", line, err)
	}
}

func TestWhatCannotBePassedIsRefused(t *testing.T) {
	for _, arg := range []string{"two\nlines", "a\rb", "a\x00b", "a\x1ab", strings.Repeat("长", maxLine), strings.Repeat("%", 1000)} {
		if line, err := commandLine(`C:\npx.cmd`, []string{"-y", arg}); !lineBreak.Is(err) {
			t.Errorf("%.20q gave %.60q, %v", arg, line, err)
		}
	}
}

func TestTheShellIsLeftOutUnlessItHasWorkToDo(t *testing.T) {
	for line, want := range map[string]string{
		"cmd /c npx -y tool https://h/?a=1&b=%E4%B8%AD": "npx -y tool https://h/?a=1&b=%E4%B8%AD",
		`C:\Windows\System32\CMD.EXE /C uvx tool`:       "uvx tool",
		"cmd /c chcp 65001 && npx tool":                 "",
		"cmd /c npx tool 2>nul":                         "",
		`cmd /c npx tool %USERPROFILE%\notes`:           "",
		`cmd /c tools\start.bat`:                        "",
		"cmd /k npx tool":                               "",
		"cmd /c":                                        "",
		"mycmd /c npx":                                  "",
	} {
		if got := strings.Join(withoutShell(strings.Fields(line)), " "); got != want {
			t.Errorf("%s gave %q", line, got)
		}
	}
}
