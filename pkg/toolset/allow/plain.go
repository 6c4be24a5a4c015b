package allow

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"queqiao/pkg/cause"
)

// A Kind is one of the common rules, which people can write without CEL.
type Kind string

const (
	Hours   Kind = "hours"
	Maximum Kind = "maximum"
	Prefix  Kind = "prefix"
	Values  Kind = "values"
)

// A Plain is a common rule. Only the fields of its kind count.
type Plain struct {
	Kind Kind
	// From and Until are times such as "07:30". If Until is the earlier, it is on the next day.
	From, Until string

	Argument string
	// Optional also allows a call that lacks the argument.
	Optional bool
	Maximum  string
	Prefix   string
	Values   []string
	// Unquoted is set when Values are numbers, true or false.
	Unquoted bool
}

var (
	badTime   = fault("rule_invalid", "Give a time such as 07:30.", "请填写时间，例如 07:30。")
	sameTimes = fault("rule_invalid", "The two times must differ.", "两个时间不能相同。")
	badNumber = fault("rule_invalid", "%q is not a number such as 60 or 0.5.", "%q 不是数字，请填写 60 或 0.5 这样的数字。")
	leftEmpty = fault("rule_invalid", "Fill this in.", "请填写此项。")
)

const (
	quotedPattern = `"(?:[^"\\]|\\.)*"`
	numberPattern = `-?[0-9]+(?:\.[0-9]+)?`
)

var (
	identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	number     = regexp.MustCompile(`^` + numberPattern + `$`)
	// token matches the parts of an expression that a person filled in.
	token = regexp.MustCompile(quotedPattern + `|args\.\w+|true|false|` + numberPattern)
)

// Expression returns the rule in CEL, in which each text that was given stays text.
// A cause names the field at fault: "from", "until", "argument", or the kind.
func (p Plain) Expression() (string, *cause.Error) {
	if p.Kind == Hours {
		return p.hours()
	}
	if p.Argument == "" {
		return "", leftEmpty.New().On("argument")
	}
	argument, absent := "args."+p.Argument, "!has(args."+p.Argument+")"
	if !identifier.MatchString(p.Argument) || slices.Contains([]string{"in", "true", "false", "null"}, p.Argument) {
		argument, absent = "args["+strconv.Quote(p.Argument)+"]", "!("+strconv.Quote(p.Argument)+" in args)"
	}
	condition, problem := p.condition(argument)
	if problem != nil {
		return "", problem.On(string(p.Kind))
	}
	if p.Optional {
		condition = absent + " || " + condition
	}
	return condition, nil
}

func (p Plain) hours() (string, *cause.Error) {
	joint := " && "
	switch {
	case !isMoment(timeLayout, p.From):
		return "", badTime.New().On("from")
	case !isMoment(timeLayout, p.Until):
		return "", badTime.New().On("until")
	case p.From == p.Until:
		return "", sameTimes.New().On("until")
	case p.From > p.Until:
		joint = " || "
	}
	return "now.time >= " + strconv.Quote(p.From) + joint + "now.time < " + strconv.Quote(p.Until), nil
}

func (p Plain) condition(argument string) (string, *cause.Error) {
	switch {
	case p.Kind == Maximum && number.MatchString(p.Maximum):
		return argument + " <= " + p.Maximum, nil
	case p.Kind == Maximum && p.Maximum != "":
		return "", badNumber.New(p.Maximum)
	case p.Kind == Prefix && p.Prefix != "": // a path could climb out of its prefix
		return argument + ".startsWith(" + strconv.Quote(p.Prefix) + ") && !" + argument + `.contains("..")`, nil
	case p.Kind != Values || len(p.Values) == 0:
		return "", leftEmpty.New()
	}
	items := slices.Clone(p.Values)
	for i, item := range items {
		if !p.Unquoted {
			items[i] = strconv.Quote(item)
		} else if !number.MatchString(item) && item != "true" && item != "false" {
			return "", badNumber.New(item)
		}
	}
	return argument + " in [" + strings.Join(items, ", ") + "]", nil
}

// ReadPlain returns the common rule whose Expression is exactly this one, if there is one that a form can hold.
func ReadPlain(expression string) (Plain, bool) {
	tokens := token.FindAllString(expression, -1)
	texts := make([]string, len(tokens))
	for i, t := range tokens {
		text, err := strconv.Unquote(t)
		if err != nil {
			text = strings.TrimPrefix(t, "args.")
		}
		if text == "" || text != strings.TrimSpace(text) || strings.ContainsAny(text, "\r\n\x00") {
			return Plain{}, false
		}
		texts[i] = text
	}
	optional := strings.HasPrefix(expression, "!")
	if optional && len(texts) > 0 {
		texts = texts[1:]
	}
	if len(texts) < 2 {
		return Plain{}, false
	}
	for _, guess := range []Plain{
		{Kind: Hours, From: texts[0], Until: texts[1]},
		{Kind: Maximum, Argument: texts[0], Optional: optional, Maximum: texts[1]},
		{Kind: Prefix, Argument: texts[0], Optional: optional, Prefix: texts[1]},
		{Kind: Values, Argument: texts[0], Optional: optional, Values: texts[1:]},
		{Kind: Values, Argument: texts[0], Optional: optional, Values: texts[1:], Unquoted: true},
	} {
		if written, problem := guess.Expression(); problem == nil && written == expression {
			return guess, true
		}
	}
	return Plain{}, false
}
