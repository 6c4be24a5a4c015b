package humanjson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"queqiao/pkg/cause"
)

var (
	endsEarly = problem("syntax",
		"The file ends too early: a bracket, quote or comment is not closed.", "文件不完整：有括号、引号或注释没有闭合。")
	badString = problem("syntax",
		`This text lacks its closing quote, or holds a line break, a tab or a lone backslash. Write each backslash as \\.`,
		`这段文本缺少结尾的引号，或含有换行、制表符、单个反斜杠。反斜杠请写成 \\。`)
	lookalike = problem("syntax",
		"%U looks like punctuation or a space, but is not accepted here. Type it again with an English keyboard.",
		"%U 看起来像标点或空格，但此处不能使用，请切换到英文输入法重新输入。")
	needsQuotes = problem("syntax",
		"Names and text need double quotes, and true, false and null are in lower case.",
		"名称和文本需要用英文双引号括起来，true、false 和 null 须小写。")
	needsComma = problem("syntax", "A comma or a closing bracket is missing before this.", "此处之前缺少逗号或右括号。")
	needsColon = problem("syntax", "A colon is missing after the name.", "名称后面缺少冒号。")
	needsValue = problem("syntax", "A value or a name is missing here.", "此处缺少值或名称。")
	hasExtra   = problem("syntax",
		"More follows the end of the JSON. Check that one pair of braces holds the whole file.",
		"JSON 结束后还有多余内容，请检查整个文件是否包在同一对花括号里。")
)

// lookalikes come from Chinese keyboards, word processors and web pages.
const lookalikes = "“”‘’，：＝｛｝［］【】＂\u00a0\u200b\u3000\ufeff"

// errorOffset recovers the place from hujson's message, which is the only form that it comes in.
func errorOffset(text []byte, err error) int {
	line, column := 1, 1
	_, _ = fmt.Sscanf(err.Error(), "hujson: line %d, column %d:", &line, &column)
	offset := 0
	for ; line > 1; line-- {
		offset += bytes.IndexByte(text[offset:], '\n') + 1
	}
	return min(offset+column-1, len(text)-1)
}

// explainSyntax words the error anew, because hujson's message quotes the text.
func explainSyntax(rest []byte, err error) *cause.Error {
	next, _ := utf8.DecodeRune(rest)
	says := func(ending string) bool { return strings.HasSuffix(err.Error(), ending) }
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return endsEarly.New()
	case strings.ContainsRune(lookalikes, next):
		return lookalike.New(next)
	case says("after top-level value"):
		return hasExtra.New()
	case says("after object name"):
		return needsColon.New()
	case says("or '}')") || says("or ']')"):
		return needsComma.New()
	case next == '"':
		return badString.New()
	case strings.ContainsRune(",:]}", next):
		return needsValue.New()
	}
	return needsQuotes.New()
}
