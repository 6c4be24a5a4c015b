// Package humanjson parses JSON as people and their editors save it: with comments and trailing commas.
// It reads TOML into the same tree. Its errors give a line and a column, and quote none of the text.
package humanjson

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"github.com/tailscale/hujson"
	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/text"
)

const (
	// MaxDepth protects the stack. Config files nest under 10 deep, and API documents under 40.
	MaxDepth = 200
	// MaxValues bounds the tree, at some 200 bytes a value. An API of 1,000 operations takes about a tenth as many.
	MaxValues = 1_000_000
)

// The limits, for readers of other syntaxes to share.
var (
	TooDeep       = problem("too_deep", "The nesting is deeper than the limit of %d.", "嵌套超过 %d 层的上限。")
	TooManyValues = problem("too_many_values", "There are more values than the limit of %d.", "值的数量超过 %d 个的上限。")
)

var notText = problem("not_utf8", "The text is not UTF-8 or GBK. Save the file as UTF-8.", "文本不是 UTF-8 或 GBK 编码，请将文件另存为 UTF-8。")

func problem(code, en, zh string) *cause.Kind {
	return &cause.Kind{Code: "json_" + code, Status: codes.InvalidArgument, EN: en, ZH: zh}
}

// A File is parsed text. It is not safe for concurrent use.
type File struct {
	Root hujson.Value

	text  []byte
	marks []position // of every markInterval-th byte, as far as problems have needed them
}

// Decode returns a file's text, and refuses one that has lost characters or is not text at all.
// Lines may end in CR alone.
func Decode(data []byte) ([]byte, *cause.Error) {
	decoded := text.Decode(data, "")
	if bytes.IndexByte(decoded, '\n') < 0 {
		decoded = bytes.ReplaceAll(decoded, []byte("\r"), []byte("\n"))
	}
	lost := "\x00\uFFFD"
	if utf8.Valid(data) { // any U+FFFD is then the author's own
		lost = "\x00"
	}
	if offset := bytes.IndexAny(decoded, lost); offset >= 0 {
		return nil, (&File{text: decoded}).Place(offset, notText.New())
	}
	return decoded, nil
}

// Unfence drops the Markdown fence that comes along with text copied from a guide or a chat.
// Lines keep their numbers.
func Unfence(text []byte) []byte {
	const fence = "```"
	start, end := bytes.IndexFunc(text, isNotSpace), bytes.LastIndexFunc(text, isNotSpace)+1
	if start < 0 || !bytes.HasPrefix(text[start:], []byte(fence)) || !bytes.HasSuffix(text[:end], []byte(fence)) {
		return text
	}
	firstLine := bytes.IndexByte(text[start:end], '\n')
	if firstLine < 0 {
		return text
	}
	return slices.Concat(text[:start], text[start+firstLine:end-len(fence)])
}

func isNotSpace(char rune) bool { return char > ' ' }

// Parse parses text that has been through Decode.
func Parse(text []byte) (*File, *cause.Error) {
	f := &File{text: append(slices.Clip(text), '\n')} // which ends a comment on the last line
	if problem := f.checkLimits(); problem != nil {
		return nil, problem
	}
	var err error
	if f.Root, err = hujson.Parse(f.text); err != nil {
		offset := errorOffset(f.text, err)
		return nil, f.Place(offset, explainSyntax(f.text[offset:], err))
	}
	return f, nil
}

// Text returns a string's content, and any other literal as it was typed.
func Text(literal hujson.Literal) string {
	if literal[0] == '"' && bytes.IndexByte(literal, '\\') < 0 {
		return string(literal[1 : len(literal)-1]) // String would run a JSON decoder
	}
	return literal.String()
}

// checkLimits runs before the parser, which has none.
func (f *File) checkLimits() *cause.Error {
	text, depth, values := f.text, 0, 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '{', '[':
			depth++
			fallthrough
		case ',':
			if values++; values > MaxValues {
				return TooManyValues.New(MaxValues)
			}
			if depth > MaxDepth {
				return f.Place(i, TooDeep.New(MaxDepth))
			}
		case '}', ']':
			depth--
		case '"':
			i = rawjson.StringEnd(text, i) - 1
		case '/':
			i += commentLength(text[i:]) - 1
		}
	}
	return nil
}

// commentLength measures the comment that starts at a slash. An open one takes the rest.
func commentLength(text []byte) int {
	var ending string
	switch text[1] {
	case '/':
		ending = "\n"
	case '*':
		ending = "*/"
	default:
		return 1
	}
	if end := bytes.Index(text[2:], []byte(ending)); end >= 0 {
		return 2 + end + len(ending)
	}
	return len(text)
}
