// Package batchfile keeps a command's arguments text when the command is a Windows .cmd or .bat file, as npx is.
//
// Windows hands such a file's command line to cmd.exe, which gives & | < > ^ % and quotes meanings of
// its own, and os/exec quotes only for ordinary programs.
package batchfile

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"

	"queqiao/pkg/cause"
)

// maxLine is cmd.exe's limit of 8,191 characters, less room for what a script puts before its arguments.
const maxLine = 7600

// percentSign is a percent sign and then none of the characters of %cd%. The sign cannot be escaped on
// a command line, but this way it cannot begin a variable's name. Rust's standard library has the same rule.
const percentSign = "%%cd:~,%"

var (
	lineBreak = &cause.Kind{
		Code: "batch_argument",
		EN:   "Argument %d holds a line break or another control character, which Windows cannot pass to a .cmd or .bat file. Put the value in env, or run the program that the file starts, such as node.",
		ZH:   "第 %d 个参数含有换行或其他控制字符，Windows 无法把它传给 .cmd 或 .bat 文件。请把该值放进 env，或直接运行该文件所启动的程序（如 node）。",
	}
	tooLong = &cause.Kind{
		Code: "batch_argument",
		EN:   "The arguments are longer than the %d characters that Windows can pass to a .cmd or .bat file. Put long values in env or in a file.",
		ZH:   "参数总长超过了 Windows 能传给 .cmd 或 .bat 文件的 %d 个字符，请把较长的值放进 env 或文件中。",
	}
)

var (
	shellName = regexp.MustCompile(`(?i)(?:^|[/\\])cmd(?:\.exe)?$`)
	bareName  = regexp.MustCompile(`^[\w.-]+$`)
	// shellSyntax matches an argument that is meant for cmd.exe: an operator, a redirection, or one with a %VARIABLE%.
	// Names of two characters are left out, since a URL's %E4%B8 looks like one.
	shellSyntax = regexp.MustCompile(`^(?:[&|]|\d?[<>])|%[A-Za-z_][\w()]{2,}%`)
)

// withoutShell returns the program and arguments of "cmd /c npx …", which other clients need for a batch file.
// It returns nil for any other command, and for one that uses what only cmd.exe can do.
func withoutShell(words []string) []string {
	if len(words) < 3 || !shellName.MatchString(words[0]) || !strings.EqualFold(words[1], "/c") ||
		!bareName.MatchString(words[2]) || slices.ContainsFunc(words[3:], shellSyntax.MatchString) {
		return nil
	}
	return words[2:]
}

// commandLine returns the line on which cmd.exe runs script with args.
func commandLine(script string, args []string) (string, error) {
	words := []string{`"` + script + `"`}
	for i, arg := range args {
		if strings.ContainsFunc(arg, func(char rune) bool { return char < ' ' && char != '\t' }) {
			return "", lineBreak.New(i + 1)
		}
		words = append(words, quote(arg))
	}
	line := strings.ReplaceAll(strings.Join(words, " "), "%", percentSign)
	if len(utf16.Encode([]rune(line))) > maxLine {
		return "", tooLong.New(maxLine)
	}
	// No AutoRun commands, extensions on for percentSign, no !NAME! expansion, and exactly the outer quotes removed.
	return `cmd.exe /d /e:on /v:off /s /c "` + line + `"`, nil
}

// quote writes arg so that cmd.exe sees all of it inside quotes, and the C runtime of the program that the
// script passes it to reads it back whole. A plain word stays bare, because scripts compare %1 with such words.
func quote(arg string) string {
	const plain = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_./:@+"
	if arg != "" && strings.Trim(arg, plain) == "" {
		return arg
	}
	pieces := strings.Split(arg, `"`)
	for i, piece := range pieces {
		// Each piece stands before a quote, where backslashes count in pairs.
		pieces[i] += piece[len(strings.TrimRight(piece, `\`)):]
	}
	// \" would end the quotes for cmd.exe.
	return `"` + strings.Join(pieces, `""`) + `"`
}
