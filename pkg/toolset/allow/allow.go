// Package allow compiles and evaluates rules: CEL expressions that must be true for a call to run.
package allow

import (
	"slices"
	"strings"
	"sync"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
)

const (
	// maxRunes holds a list of a hundred names. The proto file has the same bound.
	maxRunes = 2000
	// maxSyntaxDepth bounds the time that parsing and type checking take. A rule that people can read has under ten levels.
	maxSyntaxDepth = 24
	// maxLoopDepth lets a rule compare two lists. Each further level could double the size of a type.
	maxLoopDepth = 2
	// maxPatternSize bounds the steps that a regular expression takes for one character. `[a-z]{1,64}` has about 130.
	maxPatternSize = 500
)

// The layouts of now.time and now.date. Their texts sort as the times do.
const (
	timeLayout = "15:04"
	dateLayout = time.DateOnly
)

func fault(code, en, zh string) *cause.Kind {
	return &cause.Kind{Code: code, Status: codes.InvalidArgument, EN: en, ZH: zh}
}

var (
	unusable  = fault("rule_invalid", "%s", "%s")
	badSyntax = fault("rule_invalid",
		"The rule cannot be read at character %d: %s.", "规则的第 %d 个字符处有误：%s。")
	badSymbol = fault("rule_invalid",
		`The rule cannot be read at character %d: %s. Use ==, !=, <=, && and ||, and plain "quotes".`,
		`规则的第 %d 个字符处有误：%s。请使用半角的 ==、!=、<=、&&、|| 和 "引号"。`)
	unknownName = fault("rule_invalid",
		"The rule has an unknown name at character %d. Put text in quotes. The names are args.NAME, %s.",
		"规则的第 %d 个字符处有无法识别的名称。文本需要加引号，可用的名称有 args.参数名, %s。")
	notCondition = fault("rule_invalid",
		"A rule must be true or false, as in args.level <= 60.", "规则的结果必须是真或假，例如 args.level <= 60。")
	badLoop = fault("rule_invalid",
		"A rule may have one loop inside another, but no more, and a loop's variable cannot be called args, endpoint or now.",
		"规则中的循环最多嵌套两层，且循环变量不能叫 args、endpoint 或 now。")
	badPattern = fault("rule_invalid",
		"The pattern of matches() must be written in the rule, in quotes.", "matches() 的正则表达式必须加引号直接写在规则里。")
	badMoment = fault("rule_invalid",
		"%s cannot be compared with %q. Write it like %q.", "%s 不能与 %q 比较，请写成 %q 这样的格式。")
)

// environment is made at the first rule, since most installs have none.
var environment = sync.OnceValues(func() (*cel.Env, error) {
	options := []cel.EnvOption{
		cel.Variable("args", cel.MapType(cel.StringType, cel.DynType)),
		// Without map(), whose chains take exponential time to check.
		cel.ClearMacros(), cel.Macros(cel.HasMacro, cel.AllMacro, cel.ExistsMacro, cel.ExistsOneMacro, cel.FilterMacro),
		cel.CrossTypeNumericComparisons(true),
		cel.ParserExpressionSizeLimit(maxRunes), cel.ParserRecursionLimit(maxSyntaxDepth), cel.RegexProgramSizeLimit(maxPatternSize),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
	}
	for _, v := range variables {
		options = append(options, cel.Variable(v.name, v.kind))
	}
	return cel.NewEnv(options...)
})

// A Rule is an expression, compiled when it is first used. It is safe for concurrent use.
type Rule struct {
	compiled func() (*compiled, *cause.Error)
}

type compiled struct {
	program cel.Program
	reads
}

// New returns the rule with this text, which need not be valid.
func New(expression string) *Rule {
	return &Rule{sync.OnceValues(func() (*compiled, *cause.Error) { return compile(expression) })}
}

// Check returns why the rule allows no call whatever its tool, or nil.
func (r *Rule) Check() *cause.Error {
	if _, problem := r.compiled(); problem != nil {
		return unusable.New(problem) // a copy, since callers name its field
	}
	return nil
}

func compile(expression string) (*compiled, *cause.Error) {
	env, err := environment()
	if err != nil {
		return nil, badSyntax.New(1, err.Error())
	}
	parsed, issues := env.Parse(expression)
	if issues.Err() != nil {
		return nil, explain(expression, issues)
	}
	if slices.ContainsFunc(descendants(parsed), isBadLoop) {
		return nil, badLoop.New()
	}
	checked, issues := env.Check(parsed)
	if issues.Err() != nil {
		return nil, explain(expression, issues)
	}
	if kind := checked.OutputType().Kind(); kind != types.BoolKind && kind != types.DynKind {
		return nil, notCondition.New()
	}
	nodes := descendants(checked)
	for _, node := range nodes {
		if problem := checkLiterals(node); problem != nil {
			return nil, problem
		}
	}
	program, err := env.Program(checked, cel.EvalOptions(cel.OptOptimize), cel.CostTracking(costs{}), cel.CostLimit(maxCost))
	if err != nil {
		return nil, badSyntax.New(1, err.Error())
	}
	return &compiled{program, readsOf(nodes)}, nil
}

func descendants(tree *cel.Ast) []ast.NavigableExpr {
	return ast.MatchDescendants(ast.NavigateAST(tree.NativeRep()), ast.AllMatcher())
}

// explain words the first issue. CEL's own messages are in English only.
func explain(expression string, issues *cel.Issues) *cause.Error {
	first := issues.Errors()[0]
	place := max(first.Location.Column(), 0) + 1
	for i, line := range strings.SplitAfter(expression, "\n") {
		if i+1 < first.Location.Line() {
			place += len([]rune(line))
		}
	}
	if !strings.HasPrefix(first.Message, "undeclared reference") {
		message, inSyntax := strings.CutPrefix(first.Message, "Syntax error: ")
		if message, _, _ = strings.Cut(message, " expecting "); inSyntax {
			return badSymbol.New(place, message)
		}
		return badSyntax.New(place, message)
	}
	var names []string
	for _, v := range variables {
		names = append(names, v.name)
	}
	return unknownName.New(place, strings.Join(names, ", "))
}

func isBadLoop(node ast.NavigableExpr) bool {
	if node.Kind() != ast.ComprehensionKind {
		return false
	}
	depth := 1
	for outer, found := node.Parent(); found; outer, found = outer.Parent() {
		if outer.Kind() == ast.ComprehensionKind {
			depth++
		}
	}
	return depth > maxLoopDepth || slices.Contains([]string{"args", "endpoint", "now"}, node.AsComprehension().IterVar())
}

// checkLiterals refuses a pattern that a model could choose, and a time such as "7:00", which sorts after "21:00".
func checkLiterals(node ast.NavigableExpr) *cause.Error {
	if node.Kind() == ast.CallKind && node.AsCall().FunctionName() == "matches" {
		if args := node.AsCall().Args(); args[len(args)-1].Kind() != ast.LiteralKind {
			return badPattern.New()
		}
	}
	layout := map[string]string{"now.time": timeLayout, "now.date": dateLayout}[node.AsIdent()]
	if layout == "" {
		return nil
	}
	for _, other := range comparedWith(node) {
		if text, isText := other.AsLiteral().(types.String); isText && !isMoment(layout, string(text)) && (layout != timeLayout || text != "24:00") {
			return badMoment.New(node.AsIdent(), string(text), time.Date(2030, 1, 31, 7, 30, 0, 0, time.UTC).Format(layout))
		}
	}
	return nil
}

func isMoment(layout, text string) bool {
	moment, err := time.Parse(layout, text)
	return err == nil && moment.Format(layout) == text
}

// comparedWith returns the other side of the comparison that node is one side of, or the items of the list that it must be in.
func comparedWith(node ast.NavigableExpr) []ast.NavigableExpr {
	parent, found := node.Parent()
	if !found || parent.Kind() != ast.CallKind {
		return nil
	}
	sides := parent.Children()
	switch parent.AsCall().FunctionName() {
	case operators.Equals, operators.NotEquals, operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals:
		return slices.DeleteFunc(sides, func(side ast.NavigableExpr) bool { return side.ID() == node.ID() })
	case operators.In:
		if sides[0].ID() == node.ID() && sides[1].Kind() == ast.ListKind {
			return sides[1].Children()
		}
	}
	return nil
}
