package arguments

import (
	"bytes"
	"math"
	"regexp"
	"slices"
	"strconv"

	"queqiao/pkg/cause"
	"queqiao/pkg/rawjson"
	"queqiao/pkg/rawjson/jsonwalk"
)

var (
	missing = &cause.Kind{
		Code: "argument_missing",
		EN:   "The argument %q is required. Call again with it.",
		ZH:   "缺少必填参数 %q，请补上后重新调用。",
	}
	notNumber = &cause.Kind{
		Code: "argument_not_number",
		EN:   "The argument %q must be a number written in digits. Correct it and call again.",
		ZH:   "参数 %q 必须是用阿拉伯数字写的数值，请改正后重新调用。",
	}
	notBoolean = &cause.Kind{
		Code: "argument_not_boolean",
		EN:   "The argument %q must be true or false. Correct it and call again.",
		ZH:   "参数 %q 必须是 true 或 false，请改正后重新调用。",
	}
	notInEnum = &cause.Kind{
		Code: "argument_not_in_enum",
		EN:   "The argument %q must be one of: %s. Correct it and call again.",
		ZH:   "参数 %q 必须是以下之一：%s。请改正后重新调用。",
	}
	outOfRange = &cause.Kind{
		Code: "argument_out_of_range",
		EN:   "The argument %q must be %s. Correct it and call again.",
		ZH:   "参数 %q 必须满足 %s，请改正后重新调用。",
	}
)

// quotedNumber captures a JSON number without a plus sign, leading zeros or a fraction of zeros.
var quotedNumber = regexp.MustCompile(`^(?:\+|(-))?0*([0-9]+)(?:\.0+|((?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?))$`)

// convert returns a value whose type r does not allow as the one that was meant, or else as it is.
// Digits are copied, never computed, so no number is rounded.
func (r *rule) convert(value []byte) ([]byte, *problem) {
	switch given := kindOf(value); {
	case given == kindString:
		return r.unquote(value)
	case given&(kindNumber|kindBoolean) != 0 && r.kinds&kindString != 0:
		return rawjson.AppendString(nil, value), nil
	}
	return value, nil
}

// unquote reads the array, object, boolean or number in a string.
func (r *rule) unquote(value []byte) ([]byte, *problem) {
	text := bytes.TrimSpace(jsonwalk.Text(value))
	if len(text) > 0 && r.kinds&kindOf(text)&(kindArray|kindObject) != 0 && rawjson.Valid(text) {
		return jsonwalk.AppendCompact(nil, text), nil
	}
	if r.kinds&kindBoolean != 0 {
		if word := bytes.ToLower(text); string(word) == "true" || string(word) == "false" {
			return word, nil
		}
	}
	switch {
	case r.kinds&kindInteger != 0:
		if parts := quotedNumber.FindSubmatch(text); parts != nil {
			return slices.Concat(parts[1:]...), nil
		}
		return value, &problem{kind: notNumber}
	case r.kinds&kindBoolean != 0:
		return value, &problem{kind: notBoolean}
	}
	return value, nil
}

func (r *rule) checkScalar(value []byte) *problem {
	k := kindOf(value)
	if r.enumKinds&k != 0 && !r.enum[scalarOf(value)] {
		return &problem{kind: notInEnum, detail: []any{r.enumText}}
	}
	if k&kindNumber == 0 || r.lower == nil && r.upper == nil {
		return nil
	}
	if n := number(value); r.lower.excludes(n, -1) || r.upper.excludes(n, +1) {
		return &problem{kind: outOfRange, detail: []any{r.describeRange()}}
	}
	return nil
}

// A scalar is equal for two spellings of one value, such as 1 and 1.0.
type scalar struct {
	kind   kind
	text   string
	number float64
}

func scalarOf(value []byte) scalar {
	switch k := kindOf(value); {
	case k == kindString:
		return scalar{kind: k, text: string(jsonwalk.Text(value))}
	case k&kindNumber != 0:
		return scalar{kind: k, number: number(value)}
	default:
		return scalar{kind: k, text: string(value)}
	}
}

// number is infinite for a value too large to hold, which still compares rightly.
func number(value []byte) float64 {
	n, _ := strconv.ParseFloat(string(value), 64)
	return n
}

// excludes reports whether n lies beyond b on the given side, -1 or +1.
// Past 2^53 different integers can round to one float, so a tie proves nothing there.
func (b *bound) excludes(n, side float64) bool {
	return b != nil && (n*side > b.value*side || b.exclusive && n == b.value && math.Abs(n) < 1<<53)
}

func (r *rule) describeRange() string {
	switch {
	case r.upper == nil:
		return r.lower.describe(">")
	case r.lower == nil:
		return r.upper.describe("<")
	}
	return r.lower.describe(">") + ", " + r.upper.describe("<")
}

func (b *bound) describe(sign string) string {
	if !b.exclusive {
		sign += "="
	}
	return sign + " " + b.text
}
