// Package variable reads and fills forms such as ${endpoint.vars.child} in pins and in a server's settings.
//
// A value is known by what stands between the braces. An empty one counts as missing. Values stay text:
// each is encoded for the place where it lands, and none is searched for forms.
package variable

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
)

// The names of values, and the prefixes of those that users name.
const (
	ID      = "endpoint.id"
	Name    = "endpoint.name"
	AgentID = "endpoint.agentId"
	Dir     = "endpoint.dir"

	Vars    = "endpoint.vars."
	Secrets = "endpoint.secrets."
	Call    = "call."
)

var (
	unknownForm = &cause.Kind{
		Code: "variable_unknown", Status: codes.InvalidArgument,
		EN: "%s is not a variable. Use ${endpoint.id}, ${endpoint.name}, ${endpoint.agentId}, ${endpoint.vars.NAME}, ${endpoint.secrets.NAME}, ${endpoint.dir} or ${call.NAME}. Write $${ for the characters ${.",
		ZH: "%s 不是有效的变量。可用的有 ${endpoint.id}、${endpoint.name}、${endpoint.agentId}、${endpoint.vars.名称}、${endpoint.secrets.名称}、${endpoint.dir} 和 ${call.名称}。要表示字符 ${ 本身，请写作 $${。",
	}
	// Missing is the failure to fill a form. Its argument is the value's name.
	Missing = &cause.Kind{
		Code: "variable_missing",
		EN:   "There is no value for ${%s}.",
		ZH:   "${%s} 没有值。",
	}
	unfit = &cause.Kind{
		Code: "variable_unfit",
		EN:   "The value of ${%s} cannot stand where it is used: it has a line break, a separator or \"..\" that would change the meaning there.",
		ZH:   "${%s} 的值不能用在该位置：其中的换行符、分隔符或“..”会改变那里的含义。",
	}
)

const maxNameRunes = 64

var (
	// attempt matches what is meant as a form, with the likely slips. Any other ${…}, such as a shell's, is text.
	attempt = regexp.MustCompile(`^\$\{[{\s]*(?i:e[dnp]{1,4}[oin]{1,4}ts?|calls?|vars?|secrets?)\s*\.[\pL\pN_.\s-]{0,100}\}?`)
	form    = regexp.MustCompile(`^\$\{(?:endpoint\.(?:id|name|agentId|dir)|(?:endpoint\.vars|endpoint\.secrets|call)\.(.+))\}$`)
)

// ValidName reports whether a variable or a secret can have this name. As a regular expression, the rule would take 2 MB.
func ValidName(name string) bool {
	return name != "" && utf8.RuneCountInString(name) <= maxNameRunes &&
		!strings.ContainsFunc(name, func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsNumber(c) && c != '_' && c != '-' })
}

func isForm(text string) bool {
	match := form.FindStringSubmatch(text)
	return match != nil && (match[1] == "" || ValidName(match[1]))
}

// A Text is a parsed text.
type Text struct {
	parts []part
	tail  string // the plain text after the last form
}

// A part is a form, with the plain text before it.
type part struct{ before, name string }

// Parse reads the forms in text. The error is a cause.
func Parse(text string) (Text, error) {
	t, problem := parse(text)
	if problem != nil {
		return Text{}, problem
	}
	return t, nil
}

func parse(text string) (Text, *cause.Error) {
	var t Text
	var plain strings.Builder
	for {
		start := strings.Index(text, "${")
		if start < 0 {
			t.tail = plain.String() + text
			return t, nil
		}
		before, rest := text[:start], text[start:]
		before, escaped := strings.CutSuffix(before, "$")
		plain.WriteString(before)
		switch found := attempt.FindString(rest); {
		case escaped || found == "":
			plain.WriteString("${")
			text = rest[len("${"):]
		case !isForm(found):
			return Text{}, unknownForm.New(found)
		default:
			t.parts = append(t.parts, part{plain.String(), found[len("${") : len(found)-len("}")]})
			plain.Reset()
			text = rest[len(found):]
		}
	}
}

// Escape returns the text that Parse reads as plain, with no form. Most texts need no change.
func Escape(plain string) string {
	var escaped strings.Builder
	for {
		start := strings.Index(plain, "${")
		if start < 0 {
			return escaped.String() + plain
		}
		escaped.WriteString(plain[:start])
		if strings.HasSuffix(plain[:start], "$") || attempt.MatchString(plain[start:]) {
			escaped.WriteByte('$')
		}
		escaped.WriteString("${")
		plain = plain[start+len("${"):]
	}
}

// String returns the shortest text that Parse reads as t.
func (t Text) String() string {
	var text strings.Builder
	for _, p := range t.parts {
		text.WriteString(Escape(p.before) + "${" + p.name + "}")
	}
	return text.String() + Escape(t.tail)
}

// NeedsOf returns the names of the values that fill some texts, sorted. One that Parse refuses needs none.
func NeedsOf(texts ...string) (names []string) {
	for _, text := range texts {
		parsed, _ := parse(text)
		names = append(names, parsed.Needs()...)
	}
	return sorted(names)
}

// Needs returns the names of the values that fill t, sorted.
func (t Text) Needs() (names []string) {
	for _, p := range t.parts {
		names = append(names, p.name)
	}
	return sorted(names)
}

func sorted(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}

// Values returns the value with a name, or "".
type Values func(name string) string

// An Encoder appends a value to the text that comes before it. It reports false if the value cannot stand there.
type Encoder func(before []byte, value string) ([]byte, bool)

// Append appends t with its forms filled. The error is a cause, and quotes no value.
func (t Text) Append(dst []byte, values Values, encode Encoder) ([]byte, error) {
	for _, p := range t.parts {
		value, fits := values(p.name), false
		if value == "" {
			return nil, Missing.New(p.name)
		}
		if dst, fits = encode(append(dst, p.before...), value); !fits {
			return nil, unfit.New(p.name)
		}
	}
	return append(dst, t.tail...), nil
}
