package allow

import (
	"math"
	"math/big"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"queqiao/pkg/cause"
	"queqiao/pkg/rawjson/jsonwalk"
)

const (
	// maxReadBytes bounds the arguments that one rule names, and with them its slowest single step. Others may have any size.
	maxReadBytes = 64 << 10
	// maxMatchedBytes takes its place in a rule with a pattern, whose cost is known only after it has run.
	maxMatchedBytes = 8 << 10
	// maxValueDepth is deeper than the schemas that are offered.
	maxValueDepth = 32
	// maxDigits is far more than any number that 64 bits hold.
	maxDigits = 100
)

var (
	tooLarge = &cause.Kind{
		Code: "rule_failed",
		EN:   "The arguments that it reads are over %d KiB, or nested over %d deep.",
		ZH:   "它用到的参数超过 %d KiB，或嵌套超过 %d 层。",
	}
	inexact = &cause.Kind{
		Code: "rule_failed",
		EN:   "A number has too many digits to be compared exactly.",
		ZH:   "某个数字的位数太多，无法精确比较。",
	}
	misspelled = &cause.Kind{
		Code: "rule_failed",
		EN:   "An argument's name is not spelled exactly as the tool declares it.",
		ZH:   "某个参数名的写法与工具声明的不完全一致。",
	}
)

// decodeArguments returns the arguments that the rule can read. It refuses a call that has "Level" where
// the rule asks about "level", since the rule would see no such argument and many servers would.
func (r *reads) decodeArguments(call *Call) (map[ref.Val]ref.Val, *cause.Error) {
	if !r.whole && len(r.uses) == 0 {
		return nil, nil
	}
	args, size, limit := map[ref.Val]ref.Val{}, 0, maxReadBytes
	if r.hasPattern {
		limit = maxMatchedBytes
	}
	for key, value := range jsonwalk.Members(call.Arguments) {
		name := string(key)
		switch {
		case call.Hidden != nil && call.Hidden(name):
			continue
		case !call.Declared[name] && r.top.resemble(name):
			return nil, misspelled.New()
		case !r.whole && !r.top.exact[name]:
			continue
		}
		if size += len(key) + len(value); size > limit || jsonwalk.Depth(value) > maxValueDepth {
			return nil, tooLarge.New(limit>>10, maxValueDepth)
		}
		var problem *cause.Error
		if args[types.String(name)], problem = r.decode(value); problem != nil {
			return nil, problem
		}
	}
	call.spent += uint64(size / bytesPerStep)
	return args, nil
}

// addDefaults puts in args the default of each argument whose value the rule reads, and which is left out or null.
func (r *reads) addDefaults(call *Call, args map[ref.Val]ref.Val) (added bool, problem *cause.Error) {
	for _, u := range r.uses {
		name, value := types.String(u.path[0]), call.Defaults[u.path[0]]
		if value == nil || u.presence || args[name] != nil && args[name] != types.NullValue {
			continue
		}
		if len(value) > maxMatchedBytes || jsonwalk.Depth(value) > maxValueDepth {
			return false, tooLarge.New(maxMatchedBytes>>10, maxValueDepth)
		}
		if args[name], problem = r.decode(value); problem != nil {
			return false, problem
		}
		added = true
	}
	return added, nil
}

func (r *reads) decode(value []byte) (_ ref.Val, problem *cause.Error) {
	switch value[0] {
	case '"':
		return types.String(jsonwalk.Text(value)), nil
	case 't', 'f':
		return types.Bool(value[0] == 't'), nil
	case 'n':
		return types.NullValue, nil
	case '[':
		var items []ref.Val
		for element := range jsonwalk.Elements(value) {
			item, problem := r.decode(element)
			if problem != nil {
				return nil, problem
			}
			items = append(items, item)
		}
		return types.NewRefValList(types.DefaultTypeAdapter, items), nil
	case '{':
		members := map[ref.Val]ref.Val{}
		for key, member := range jsonwalk.Members(value) {
			if r.inner.resemble(string(key)) {
				return nil, misspelled.New()
			}
			if members[types.String(key)], problem = r.decode(member); problem != nil {
				return nil, problem
			}
		}
		return types.NewRefValMap(types.DefaultTypeAdapter, members), nil
	}
	return decodeNumber(string(value))
}

// decodeNumber gives a whole number as an integer however it is written, so that 60.0 is 60 and none is rounded.
// It refuses a number that would have to be rounded to a whole one, and so might pass for a limit that it exceeds.
func decodeNumber(text string) (ref.Val, *cause.Error) {
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
		return types.Int(whole), nil
	}
	near, _ := strconv.ParseFloat(text, 64) // infinite if it is too large
	switch digits, _, _ := strings.Cut(strings.ToLower(text), "e"); {
	case near != math.Trunc(near):
		return types.Double(near), nil
	case strings.Trim(digits, "-0.") == "":
		return types.IntZero, nil
	case near == 0, math.Abs(near) > math.MaxUint64, len(text) > maxDigits: // their exponents could take long to work out
		return nil, inexact.New()
	}
	switch exact, ok := new(big.Rat).SetString(text); {
	case !ok || !exact.IsInt():
	case exact.Num().IsInt64():
		return types.Int(exact.Num().Int64()), nil
	case exact.Num().IsUint64():
		return types.Uint(exact.Num().Uint64()), nil
	}
	return nil, inexact.New()
}
