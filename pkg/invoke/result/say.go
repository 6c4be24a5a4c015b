package result

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonpick"
	"queqiao/pkg/rawjson/jsonwalk"
)

const (
	// maxSayBytes bounds a sentence as written, and maxSaidBytes once filled in: about five minutes of Chinese.
	maxSayBytes, maxSaidBytes = 1024, 4096
	// shortestSecret is a door's code. Shorter pinned values are in too many results by chance.
	shortestSecret = 4
)

var (
	badSentence = &cause.Kind{
		Code: "bad_sentence", Status: codes.InvalidArgument,
		EN: "In a sentence to say, write {$.now.text} for a field of the result, {$} for all of it, or {args.city} for an argument. %.80q is none of these.",
		ZH: "播报语中，用 {$.now.text} 表示结果的字段，{$} 表示整个结果，{args.city} 表示参数。%.80q 不是这些写法。",
	}
	longSentence = &cause.Kind{
		Code: badSentence.Code, Status: codes.InvalidArgument,
		EN: "A sentence to say may have at most %d bytes.", ZH: "播报语最长 %d 字节。",
	}
	noValue = &cause.Kind{
		Code: "say_lacks_value",
		EN:   "The sentence was not said, because there was no text or number for {%s}, or that is a pinned argument. The model got the result instead.",
		ZH:   "{%s} 没有对应的文本或数字，或者是固定参数，因此未使用播报语，改为把结果交给模型。",
	}
	holdsPin = &cause.Kind{
		Code: "say_holds_pin",
		EN:   "The sentence was not said, because {%s} holds a pinned value, which may be a secret. If it is none, write it in the sentence itself.",
		ZH:   "{%s} 含有固定参数的值，可能是机密，因此未使用播报语。如果不是机密，请直接写在播报语里。",
	}
	saidTooMuch = &cause.Kind{
		Code: "say_too_long",
		EN:   "The sentence was not said, because it came to more than %d bytes. The model got the result instead.",
		ZH:   "播报语填入内容后超过了 %d 字节，因此未使用，改为把结果交给模型。",
	}
)

// A piece is some of a sentence's own words or, with a path, what stood between braces.
type piece struct {
	text string
	path *jsonpick.Path
}

func (p piece) isArgument() bool { return p.text[0] != '$' }

func parseSentence(rest string) (pieces []piece, problem *cause.Error) {
	if len(rest) > maxSayBytes {
		return nil, longSentence.New(maxSayBytes)
	}
	for {
		words, after, opened := strings.Cut(rest, "{")
		if strings.ContainsAny(words, "}｛｝") { // a Chinese keyboard types the wide ones
			return nil, badSentence.New(words)
		}
		if pieces = append(pieces, piece{text: words}); !opened {
			return pieces, nil
		}
		inside, after, closed := strings.Cut(after, "}")
		p := piece{text: strings.TrimSpace(inside)}
		switch name, isArgument := strings.CutPrefix(p.text, "args"); {
		case !closed:
			return nil, badSentence.New("{" + inside)
		case isArgument && strings.IndexAny(name, ".[") == 0:
			p.path, problem = jsonpick.Parse("$" + name)
		case strings.HasPrefix(p.text, "$"):
			p.path, problem = jsonpick.Parse(p.text)
		default:
			problem = badSentence.New("{" + inside + "}")
		}
		if problem != nil {
			return nil, problem
		}
		pieces, rest = append(pieces, p), after
	}
}

// say returns the result that holds the sentence, or why it must not be said.
func (s *Shape) say(walker *jsonpick.Walker, b body, arguments []byte) ([]byte, *cause.Error) {
	pieces, problem := parseSentence(s.Say)
	if problem != nil {
		return nil, problem
	}
	arguments, secrets := s.withoutPins(arguments)
	var sentence []byte
	for _, p := range pieces {
		words := p.text
		if p.path != nil {
			if words, problem = s.fill(walker, p, b, arguments); problem != nil {
				return nil, problem
			}
			// Arguments are not searched: their sender could then find a pinned value by trying texts.
			if !p.isArgument() && slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(words, secret) }) {
				return nil, holdsPin.New(p.text)
			}
		}
		if sentence = append(sentence, words...); len(sentence) > maxSaidBytes {
			return nil, saidTooMuch.New(maxSaidBytes)
		}
	}
	command := append(rawjson.AppendString([]byte(`{"action":"RESPONSE","response":`), sentence), '}')
	if spoken := encode(command, nil, false); len(spoken) <= s.SpeakUpTo {
		return spoken, nil
	}
	return encode(NoCommand(sentence), nil, false), nil
}

// withoutPins takes the pinned arguments out of a path's reach, and returns the texts in them that could be secrets.
func (s *Shape) withoutPins(arguments []byte) (others []byte, secrets []string) {
	others = []byte("{")
	for name, value := range jsonwalk.Members(arguments) {
		if slices.Contains(s.Pinned, string(name)) {
			secrets = appendScalars(secrets, value, maxPinDepth)
		} else {
			others = append(append(append(rawjson.AppendString(others, name), ':'), value...), ',')
		}
	}
	return append(bytes.TrimSuffix(others, []byte(",")), '}'),
		slices.DeleteFunc(secrets, func(secret string) bool { return utf8.RuneCountInString(secret) < shortestSecret })
}

// fill returns the words for a piece with a path. Several values become a list.
func (s *Shape) fill(walker *jsonpick.Walker, p piece, b body, arguments []byte) (string, *cause.Error) {
	sources := b.values
	switch {
	case p.isArgument():
		sources = [][]byte{arguments}
	case p.text == "$" && (b.values == nil || b.structured):
		text := bytes.TrimSpace(bytes.Join(b.lines, []byte("\n")))
		if !rawjson.Valid(text) {
			text = rawjson.AppendString(nil, text)
		}
		sources = [][]byte{text}
	}
	var items []string
	for _, source := range sources {
		picked, err := walker.Pick(source, p.path)
		if err != nil {
			return "", tooCostly.New()
		}
		values := [][]byte{picked}
		if len(picked) > 0 && picked[0] == '[' {
			values = slices.Collect(jsonwalk.Elements(picked))
		}
		for _, value := range values {
			words := strings.TrimSpace(jsonwalk.Plain(value))
			if words == "" || isContainer(value) {
				return "", noValue.New(p.text)
			}
			items = append(items, words)
		}
	}
	if items == nil {
		return "", noValue.New(p.text)
	}
	if strings.ContainsFunc(s.Say+items[0], func(r rune) bool { return unicode.Is(unicode.Han, r) }) {
		return strings.Join(items, "、"), nil
	}
	return strings.Join(items, ", "), nil
}

// maxPinDepth keeps the search of a pinned value linear.
const maxPinDepth = 16

// appendScalars appends the texts and numbers in a JSON value.
func appendScalars(all []string, value []byte, depth int) []string {
	if !isContainer(value) || depth == 0 {
		if len(value) > 0 && value[0] != 't' && value[0] != 'f' {
			all = append(all, strings.TrimSpace(jsonwalk.Plain(value)))
		}
		return all
	}
	for _, member := range jsonwalk.Members(value) {
		all = appendScalars(all, member, depth-1)
	}
	for element := range jsonwalk.Elements(value) {
		all = appendScalars(all, element, depth-1)
	}
	return all
}
