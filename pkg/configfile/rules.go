package configfile

import (
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/toolset"
)

// ruleWeight counts a rule's text this many times against maxCopiedBytes, since compiling is slower than copying.
const ruleWeight = 8

var strayRefusal = problem("stray_refusal",
	`"refusal" needs an expression in "allow" beside it. In a list, give each rule as {"when": "…", "refusal": "…"}.`,
	`"refusal" 旁边需要有写在 "allow" 中的表达式。如果是列表，请把每条规则写成 {"when": "…", "refusal": "…"}。`)

// readRules returns inherited and then o's own rules, so that no entry lifts another's. "allow" is an expression,
// an object with "when" and "refusal", or a list of those. A "refusal" beside it is for its bare expressions.
func readRules(o object, inherited []*v1.Rule) []*v1.Rule {
	var own []*v1.Rule
	refusal, used := o.get("refusal"), false
	for _, n := range o.get("allow").oneOrList() {
		when, sentence := n, refusal
		if n.is('{') {
			rule := n.object()
			when, sentence = rule.get("when"), rule.get("refusal")
			rule.refuseOthers()
			rule.require("when")
		} else {
			used = true
		}
		own = append(own, &v1.Rule{When: when.expression(), Refusal: sentence.name()})
	}
	if refusal.present() && !used {
		refusal.failAtKey(strayRefusal)
	}
	return toolset.JoinRules(inherited, own)
}

// expression reads a rule's condition, in which ${NAME} is text like any other.
func (n node) expression() string {
	text := n.name()
	if n.value != nil && n.mayCopy(len(text)*ruleWeight) {
		n.refuse(toolset.ValidCondition(text))
	}
	return text
}
