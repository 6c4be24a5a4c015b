package allow

import (
	"errors"
	"strings"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"

	"queqiao/pkg/calendar"
	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	"queqiao/pkg/variable"
)

// maxCost is the simple steps that all the rules of one call may take. It lets them look at each item of a list of a thousand.
const maxCost = 20_000

// Why a rule gave no answer. None quotes a value, which may be a pinned secret.
var (
	noArgument = &cause.Kind{Code: "rule_failed", EN: "It needs the argument %q.", ZH: "它需要参数 %q。"}
	tooCostly  = &cause.Kind{Code: "rule_failed", EN: "It takes too many steps for these arguments.", ZH: "检查这些参数所需的步骤太多。"}
	noAnswer   = &cause.Kind{
		Code: "rule_failed",
		EN:   "A value that it reads is missing, or is of another type than it expects.",
		ZH:   "它用到的某个值不存在，或类型与预期不符。",
	}
)

// A Call is what a rule judges.
type Call struct {
	Route *clusterv1.Route
	Time  time.Time
	// Arguments is the JSON object that the server would get. No key in it is repeated.
	Arguments []byte
	// Declared holds the names of the tool's own arguments.
	Declared map[string]bool
	// Defaults holds the JSON that the tool takes for an argument which is left out.
	Defaults map[string][]byte
	// Hidden, if set, tells the arguments that the rule's owner must not learn about.
	Hidden func(name string) bool

	spent uint64 // of maxCost
}

// An activation gives one evaluation its variables.
type activation struct {
	*Call
	args ref.Val
}

func ofEndpoint(get func(*clusterv1.Route) string) func(*activation) ref.Val {
	return func(a *activation) ref.Val { return types.String(get(a.Route)) }
}

func ofNow[T ref.Val](get func(time.Time) T) func(*activation) ref.Val {
	return func(a *activation) ref.Val {
		zone := calendar.Zone(a.Route.GetTimeZone())
		if zone == nil {
			return types.WrapErr(calendar.BadZone.New())
		}
		return get(a.Time.In(zone))
	}
}

// variables are all but args. Each is declared under its whole name, so that a mistyped one does not compile.
// now is no timestamp, because CEL would give its hours in UTC.
var variables = []struct {
	name  string
	kind  *cel.Type
	value func(*activation) ref.Val
}{
	{variable.ID, cel.StringType, ofEndpoint((*clusterv1.Route).GetEndpointId)},
	{variable.Name, cel.StringType, ofEndpoint(func(r *clusterv1.Route) string { return r.GetValues().GetName() })},
	{variable.AgentID, cel.StringType, func(a *activation) ref.Val {
		if id := a.Route.GetValues().GetAgentId(); id != "" {
			return types.String(id)
		}
		return types.WrapErr(variable.Missing.New(variable.AgentID))
	}},
	{"endpoint.vars", cel.MapType(cel.StringType, cel.StringType), func(a *activation) ref.Val {
		filled := map[string]string{}
		for name, value := range a.Route.GetValues().GetVars() {
			if value != "" { // as in pins. Every text starts with the empty one
				filled[name] = value
			}
		}
		return types.NewStringStringMap(types.DefaultTypeAdapter, filled)
	}},
	{"now.time", cel.StringType, ofNow(func(t time.Time) types.String { return types.String(t.Format(timeLayout)) })},
	{"now.date", cel.StringType, ofNow(func(t time.Time) types.String { return types.String(t.Format(dateLayout)) })},
	{"now.hour", cel.IntType, ofNow(func(t time.Time) types.Int { return types.Int(t.Hour()) })},
	{"now.minute", cel.IntType, ofNow(func(t time.Time) types.Int { return types.Int(t.Minute()) })},
	{"now.weekday", cel.IntType, ofNow(func(t time.Time) types.Int { return types.Int((t.Weekday()+6)%7 + 1) })},
	{"now.timestamp", cel.TimestampType, ofNow(func(t time.Time) types.Timestamp { return types.Timestamp{Time: t} })},
}

func (a *activation) ResolveName(name string) (any, bool) {
	if name == "args" {
		return a.args, true
	}
	for _, v := range variables {
		if v.name == name {
			return v.value(a), true
		}
	}
	return nil, false
}

func (a *activation) Parent() interpreter.Activation { return nil }

// Allows reports whether the rule is true for a call. If it is neither true nor false, the cause says why.
// It must also be true with the tool's defaults, or leaving an argument out would get past a maximum.
func (r *Rule) Allows(call *Call) (bool, *cause.Error) {
	c, problem := r.compiled()
	if problem != nil {
		return false, problem
	}
	args, problem := c.decodeArguments(call)
	if problem != nil {
		return false, problem
	}
	if allowed, problem := r.isTrue(c, call, args); !allowed {
		return false, problem
	}
	if added, problem := c.addDefaults(call, args); !added {
		return problem == nil, problem
	}
	return r.isTrue(c, call, args)
}

func (r *Rule) isTrue(c *compiled, call *Call, args map[ref.Val]ref.Val) (bool, *cause.Error) {
	answer, details, err := c.program.Eval(&activation{call, types.NewRefValMap(types.DefaultTypeAdapter, args)})
	if cost := details.ActualCost(); cost != nil {
		call.spent += *cost
	}
	if _, cancelled := errors.AsType[interpreter.EvalCancelledError](err); cancelled || call.spent > maxCost {
		return false, tooCostly.New()
	}
	if allowed, isBool := answer.(types.Bool); isBool && err == nil {
		return bool(allowed), nil
	}
	if known, ok := errors.AsType[*cause.Error](err); ok {
		return false, known
	}
	for _, name := range r.Needs() {
		if args[types.String(name)] == nil {
			return false, noArgument.New(name)
		}
	}
	return false, noAnswer.New()
}

// costs charges a function for the size of its operands. CEL's own costs go by their declared types, and args has none.
type costs struct{}

func (costs) CallCost(function, _ string, operands []ref.Val, _ ref.Val) *uint64 {
	cost := uint64(1)
	for _, operand := range operands {
		text, isText := operand.(types.String)
		switch {
		case isText && (function == "matches" || function == operators.Add):
			cost += 2 * uint64(len(text))
		case isText && strings.HasPrefix(function, "get"): // as in getHours(zone), which reads a file
			cost += maxCost / 20
		case isText, operand.Type() == types.BytesType, function == operators.Equals, function == operators.NotEquals, function == operators.In:
			cost += weight(operand)
		}
	}
	return &cost
}

// bytesPerStep is how much text is compared or searched in the time of one step.
const bytesPerStep = 64

// weight returns the steps that reading all of a value takes.
func weight(value ref.Val) (steps uint64) {
	switch value := value.(type) {
	case types.String:
		return uint64(len(value) / bytesPerStep)
	case types.Bytes:
		return uint64(len(value) / bytesPerStep)
	case traits.Iterable:
		members, isMap := value.(traits.Mapper)
		for items := value.Iterator(); steps <= maxCost && items.HasNext() == types.True; {
			item := items.Next()
			if steps += 1 + weight(item); isMap {
				steps += weight(members.Get(item))
			}
		}
	}
	return steps
}
