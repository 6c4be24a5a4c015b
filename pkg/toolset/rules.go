package toolset

import (
	"cmp"
	"crypto/sha256"
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/toolset/allow"
	"queqiao/pkg/toolset/arguments"
	"queqiao/pkg/toolset/schema"
)

// maxRules bounds what saving one binding compiles.
const maxRules = 200

// The ends of a call that a rule stops. The owner's sentence comes first, since that is what the agent says.
var (
	ruleRefused = &cause.Kind{
		Code: "rule_refused", Status: codes.PermissionDenied,
		EN: "%s (Refused by a rule of %s. Nothing was run.)",
		ZH: "%s（被%s的规则拒绝，工具未执行。）",
	}
	ruleFailed = &cause.Kind{
		Code: "rule_failed",
		EN:   "%s (A rule of %s could not be checked, so nothing was run. %s)",
		ZH:   "%s（%s的规则无法完成检查，工具未执行。%s）",
	}
	defaultRefusal = &cause.Kind{EN: "This call is not allowed.", ZH: "不允许此调用。"}
	setOnTool      = &cause.Kind{EN: "this tool", ZH: "此工具"}
	setOnBinding   = &cause.Kind{EN: "this tool's binding", ZH: "此工具所在绑定"}
	setOnGroup     = &cause.Kind{EN: "this agent's group", ZH: "此智能体所在分组"}
)

var (
	tooManyRules = &cause.Kind{
		Code: "too_many_rules", Status: codes.InvalidArgument,
		EN: "A binding and its tools can have at most %d rules together.",
		ZH: "一个绑定及其工具合计最多可有 %d 条规则。",
	}
	ruleMisfit = &cause.Kind{
		Code: "rule_fits_no_tool",
		EN:   "The rule “%s” does not fit. %s",
		ZH:   "规则“%s”有问题。%s",
	}
	ruleNeedsArgument = &cause.Kind{
		Code: "rule_needs_argument",
		EN:   "The rule “%s” needs %q, which this tool does not take, so it refuses calls of this tool. Let it allow calls that leave that out, or put it on the tools that it is for.",
		ZH:   "规则“%s”需要参数 %q，但此工具没有该参数，因此调用会被拒绝。请让它允许不带该参数的调用，或只把它设在相关的工具上。",
	}
)

// compiledRules lets all the endpoints and tools that have an expression share one program.
var compiledRules weakMap[string, allow.Rule]

func compiled(rule *v1.Rule) *allow.Rule {
	when := rule.GetWhen()
	return compiledRules.get(when, func() *allow.Rule { return allow.New(when) })
}

// ValidCondition returns why an expression cannot be a rule's, or nil.
func ValidCondition(when string) *cause.Error { return compiled(&v1.Rule{When: when}).Check() }

// A toolRule is one of the rules that a tool's calls must meet.
type toolRule struct {
	settings *v1.Rule
	compiled *allow.Rule
	owner    *cause.Kind // setOnTool, setOnBinding or setOnGroup
}

// A ruleSet is all of a tool's rules.
type ruleSet struct {
	rules    []toolRule
	declared map[string]bool
	defaults map[string][]byte
	// hidden covers a publisher's pins, which a subscriber's rule could otherwise guess letter by letter.
	hidden func(name string) bool
}

// newRuleSet returns nil for a tool with no rules. Those of groups hold whichever binding gives the endpoint the tool.
func newRuleSet(t *Tool, plain *form, binding *v1.Binding, ofGroups []*clusterv1.GroupRule) *ruleSet {
	var rules []toolRule
	add := func(owner *cause.Kind, settings ...*v1.Rule) {
		for _, rule := range settings {
			// A server's rules are copied to each binding, so a tool may get one twice.
			if !slices.ContainsFunc(rules, func(other toolRule) bool { return other.settings.GetWhen() == rule.GetWhen() }) {
				rules = append(rules, toolRule{rule, compiled(rule), owner})
			}
		}
	}
	for _, rule := range ofGroups {
		if server, tool := rule.GetServerId(), rule.GetTool(); server == "" || server == t.Catalog.GetServerId() && (tool == "" || tool == t.Source.GetName()) {
			add(setOnGroup, rule.GetRule())
		}
	}
	if binding.GetGroupId() == "" { // a group's are among ofGroups
		add(setOnBinding, binding.GetAllow()...)
		add(setOnTool, binding.GetShapes()[t.Source.GetName()].GetAllow()...)
	}
	if rules == nil {
		return nil
	}
	input := schema.Parse(plain.inlined)
	s := &ruleSet{
		rules: rules, declared: map[string]bool{}, defaults: map[string][]byte{}, hidden: arguments.NewPins(t.Catalog.GetPublisherPin(), input).Covers,
	}
	for _, property := range input.Properties() {
		s.declared[property.Key] = true
		if value := schema.Parse(property.Value).Get("default"); value != nil && string(value) != "null" && !s.hidden(property.Key) {
			s.defaults[property.Key] = value
		}
	}
	for _, pin := range t.pins.All() {
		s.declared[pin.Name] = true
	}
	return s
}

// CheckRules returns a cause unless every rule allows a call with these arguments, from AppendArguments.
func (t *Tool) CheckRules(route *clusterv1.Route, prepared []byte, now time.Time) error {
	if t.rules == nil {
		return nil
	}
	call := &allow.Call{Route: route, Time: now, Arguments: prepared, Declared: t.rules.declared, Defaults: t.rules.defaults, Hidden: t.rules.hidden}
	for _, rule := range t.rules.rules {
		allowed, problem := rule.compiled.Allows(call)
		if allowed {
			continue
		}
		var sentence any = rule.settings.GetRefusal()
		if sentence == "" {
			sentence = defaultRefusal.New()
		}
		if problem != nil {
			return ruleFailed.New(sentence, rule.owner.New(), problem)
		}
		return ruleRefused.New(sentence, rule.owner.New())
	}
	return nil
}

// settings returns the rules as their owners wrote them. s may be nil.
func (s *ruleSet) settings() (all []*v1.Rule) {
	if s != nil {
		for _, rule := range s.rules {
			all = append(all, rule.settings)
		}
	}
	return all
}

// RulesByTool returns a binding's rules by their tool's name on its server. Its own are under "".
func RulesByTool(b *v1.Binding) map[string][]*v1.Rule {
	rules := map[string][]*v1.Rule{}
	for tool, shape := range b.GetShapes() {
		if len(shape.GetAllow()) > 0 && tool != "" {
			rules[tool] = shape.GetAllow()
		}
	}
	if len(b.GetAllow()) > 0 {
		rules[""] = b.GetAllow()
	}
	return rules
}

// SetRules gives a binding's tool these rules, or with "" the binding itself.
func SetRules(b *v1.Binding, tool string, rules []*v1.Rule) {
	if tool == "" {
		b.Allow = rules
		return
	}
	proto.Merge(b, &v1.Binding{Shapes: map[string]*v1.ToolShape{tool: cmp.Or(b.GetShapes()[tool], &v1.ToolShape{})}})
	if b.Shapes[tool].Allow = rules; proto.Size(b.Shapes[tool]) == 0 {
		delete(b.Shapes, tool)
	}
}

// HasRule reports whether one of rules has the same condition as rule.
func HasRule(rules []*v1.Rule, rule *v1.Rule) bool {
	return slices.ContainsFunc(rules, func(other *v1.Rule) bool { return other.GetWhen() == rule.GetWhen() })
}

// JoinRules returns the rules of both lists. Where both have a condition, the second's sentence counts.
func JoinRules(first, second []*v1.Rule) []*v1.Rule {
	return append(slices.DeleteFunc(slices.Clone(first), func(rule *v1.Rule) bool { return HasRule(second, rule) }), second...)
}

// groupRules returns the rules of a group with these bindings, paused ones too.
func groupRules(own []*v1.Rule, bindings []*v1.Binding) (all []*clusterv1.GroupRule) {
	for _, rule := range own {
		all = append(all, &clusterv1.GroupRule{Rule: rule})
	}
	for _, b := range bindings {
		byTool := RulesByTool(b)
		for _, tool := range slices.Sorted(maps.Keys(byTool)) {
			for _, rule := range byTool[tool] {
				all = append(all, &clusterv1.GroupRule{Rule: rule, ServerId: b.GetServerId(), Tool: tool})
			}
		}
	}
	return all
}

// A ruleList is the rules of one revision of a group, with a digest that is empty if there are none.
type ruleList struct {
	rules  []*clusterv1.GroupRule
	digest []byte
}

func newRuleList(rules []*clusterv1.GroupRule) ruleList {
	if len(rules) == 0 {
		return ruleList{}
	}
	digest := sha256.Sum256(appendMessage(nil, &clusterv1.Route{GroupRules: rules}))
	return ruleList{rules, digest[:]}
}

// GroupRules returns the rules that an endpoint has from all its groups.
func GroupRules(route *clusterv1.Route, groups ...*Group) []*clusterv1.GroupRule {
	all := slices.Clone(route.GetGroupRules())
	for _, g := range groups {
		all = append(all, g.rulesOf(route.GetEndpointId()).rules...)
	}
	return all
}

// groupRulesKey differs between two endpoints if their GroupRules do, and costs little for those of groups.
func groupRulesKey(route *clusterv1.Route, groups []*Group) []byte {
	key := newRuleList(route.GetGroupRules()).digest
	for _, g := range groups {
		key = append(key, g.rulesOf(route.GetEndpointId()).digest...)
	}
	return key
}

// ValidRules returns a cause if a binding has too many rules, or one that does not compile.
func ValidRules(b *v1.Binding) error {
	byTool := RulesByTool(b)
	if len(slices.Concat(slices.Collect(maps.Values(byTool))...)) > maxRules {
		return tooManyRules.New(maxRules).On("allow")
	}
	for _, tool := range slices.Sorted(maps.Keys(byTool)) {
		for _, rule := range byTool[tool] {
			if problem := compiled(rule).Check(); problem != nil {
				return problem.On("allow")
			}
		}
	}
	return nil
}

// FitRules returns a cause if a rule that next adds to a binding names an argument that none of its tools
// has, or takes one for another type. Those that was has already only get advice, since servers change.
func FitRules(was, next *v1.Binding, tools []*v1.Tool) error {
	old, byTool := RulesByTool(was), RulesByTool(next)
	for _, tool := range slices.Sorted(maps.Keys(byTool)) {
		var inputs []schema.Object
		for _, rule := range byTool[tool] {
			if HasRule(old[tool], rule) {
				continue
			}
			if inputs == nil {
				inputs = inputsOf(next, tool, tools)
			}
			if problem := compiled(rule).Misfit(inputs); problem != nil {
				return problem.On("allow")
			}
		}
	}
	return nil
}

// inputsOf returns the schema of the named tool, or with "" of each.
func inputsOf(b *v1.Binding, name string, tools []*v1.Tool) (inputs []schema.Object) {
	for _, tool := range tools {
		if name != "" && name != tool.GetName() {
			continue
		}
		input := schema.Inline(schema.Root(tool.GetInputSchema()))
		inputs = append(inputs, withPinned(input, arguments.NewPins(b.GetShapes()[tool.GetName()].GetPinned(), input)))
	}
	return inputs
}

// withPinned adds to a schema the arguments that only a pin supplies.
func withPinned(input schema.Object, pins arguments.Pins) schema.Object {
	for _, pin := range pins.All() {
		if input.Properties().Get(pin.Name) == nil {
			input = input.WithProperty(pin.Name, []byte("{}"))
		}
	}
	return input
}

// ruleAdvice points out the rules that no longer compile, or do not fit the tools as they are now.
func (s *Set) ruleAdvice() (all []*v1.Advice) {
	var order []*v1.Rule
	inputs := map[*v1.Rule][]schema.Object{}
	for _, t := range s.tools {
		if t.rules == nil {
			continue
		}
		input := withPinned(schema.Inline(schema.Root(t.Source.GetInputSchema())), t.pins)
		for _, rule := range t.rules.rules {
			if inputs[rule.settings] == nil {
				order = append(order, rule.settings)
			}
			inputs[rule.settings] = append(inputs[rule.settings], input)
			for _, name := range rule.compiled.Needs() {
				if !t.rules.declared[name] {
					all = append(all, advice(t.Name, ruleNeedsArgument.New(rule.settings.GetWhen(), name)))
				}
			}
		}
	}
	for _, rule := range order {
		if problem := compiled(rule).Misfit(inputs[rule]); problem != nil {
			all = append(all, advice("", ruleMisfit.New(rule.GetWhen(), problem)))
		}
	}
	return all
}
