package allow

import (
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"queqiao/pkg/cause"
	"queqiao/pkg/toolset/arguments"
	"queqiao/pkg/toolset/schema"
)

var (
	unknownArgument = fault("rule_names_no_argument",
		"The rule reads args.%s, but there is no such argument. Check the spelling. There are: %s.",
		"规则用到了 args.%s，但没有这个参数，请检查拼写。可用的有：%s。")
	wrongType = fault("rule_fits_no_schema",
		`The rule treats args.%s as %s, but its type is %s. Note that 80 is a number and "80" is text.`,
		`规则把 args.%s 当作 %s，但它的类型是 %s。注意 80 是数字，"80" 是文本。`)
)

// reads is what an expression says of the arguments.
type reads struct {
	uses []use
	// whole is set if it reads arguments that it does not name, as in size(args).
	whole bool
	// hasPattern is set if it calls matches().
	hasPattern bool
	// top and inner are the names that it looks up in args, and in anything else.
	top, inner names
}

// A use is one place where an expression names an argument, or a member of one.
type use struct {
	path     []string
	presence bool     // it only asks whether that was given
	types    []string // the JSON types that it takes it for
}

// names holds some names, and their folded spellings.
type names struct{ exact, folded map[string]bool }

func (n *names) add(name string) {
	if n.exact == nil {
		n.exact, n.folded = map[string]bool{}, map[string]bool{}
	}
	n.exact[name], n.folded[arguments.Fold(name)] = true, true
}

// resemble reports whether key is none of the names, though some server would take it for one.
func (n names) resemble(key string) bool {
	return len(n.exact) > 0 && !n.exact[key] && n.folded[arguments.Fold(key)]
}

func readsOf(nodes []ast.NavigableExpr) (r reads) {
	for _, node := range nodes {
		r.hasPattern = r.hasPattern || node.Kind() == ast.CallKind && node.AsCall().FunctionName() == "matches"
		name, presence, member := memberOf(node)
		if node.AsIdent() != "args" {
			if member != nil && node.AsIdent() != "endpoint.vars" {
				r.inner.add(name)
			}
			continue
		}
		if member == nil {
			r.whole = true
			continue
		}
		r.top.add(name)
		var u use
		for ; member != nil; name, presence, member = memberOf(node) {
			node, u.path, u.presence = member, append(u.path, name), presence
		}
		if !u.presence {
			u.types = expectedTypes(node)
		}
		r.uses = append(r.uses, u)
	}
	return r
}

// memberOf returns the expression around node if that is node.name, node["name"], has(node.name) or "name" in node.
func memberOf(node ast.NavigableExpr) (name string, presence bool, member ast.NavigableExpr) {
	parent, found := node.Parent()
	switch {
	case !found:
	case parent.Kind() == ast.SelectKind:
		return parent.AsSelect().FieldName(), parent.AsSelect().IsTestOnly(), parent
	case parent.Kind() == ast.CallKind:
		function, sides := parent.AsCall().FunctionName(), parent.Children()
		if function == operators.In && node.AsIdent() == "args" { // an argument may be a list, whose items are no names
			slices.Reverse(sides)
		} else if function != operators.Index {
			break
		}
		if key, isText := sides[1].AsLiteral().(types.String); isText && sides[0].ID() == node.ID() {
			return string(key), function == operators.In, parent
		}
	}
	return "", false, nil
}

var jsonTypes = map[types.Kind]string{
	types.StringKind: "string", types.BoolKind: "boolean", types.IntKind: "number", types.UintKind: "number", types.DoubleKind: "number",
}

func expectedTypes(node ast.NavigableExpr) (expected []string) {
	if parent, found := node.Parent(); found && parent.Kind() == ast.CallKind &&
		slices.Contains([]string{"startsWith", "endsWith", "contains", "matches"}, parent.AsCall().FunctionName()) {
		return []string{"string"}
	}
	for _, other := range comparedWith(node) {
		if name := jsonTypes[other.Type().Kind()]; name != "" && !slices.Contains(expected, name) {
			expected = append(expected, name)
		}
	}
	return expected
}

// Misfit returns why the rule suits none of some tools, or nil. It takes their inlined input schemas.
// A schema that names no property says nothing, unless it forbids all others.
func (r *Rule) Misfit(inputs []schema.Object) *cause.Error {
	c, problem := r.compiled()
	if problem != nil {
		return r.Check()
	}
	for _, u := range c.uses {
		if problem := u.misfit(inputs); problem != nil {
			return problem
		}
	}
	return nil
}

func (u use) misfit(candidates []schema.Object) *cause.Error {
	for depth, name := range u.path {
		var matches []schema.Object
		declared, closed := map[string]bool{}, len(candidates) > 0
		for _, candidate := range candidates {
			others := candidate.Get("additionalProperties")
			closed = closed && string(others) == "false"
			properties := candidate.Properties()
			for _, property := range properties {
				declared[property.Key] = true
			}
			if property := properties.Get(name); property != nil {
				matches = append(matches, schema.Parse(property))
			} else if others != nil && string(others) != "false" || candidate.Get("patternProperties") != nil || depth > 0 && len(properties) == 0 && others == nil {
				return nil
			}
		}
		if matches == nil && (len(declared) > 0 || closed) {
			known := slices.Sorted(maps.Keys(declared))
			return unknownArgument.New(strings.Join(u.path[:depth+1], "."), "["+strings.Join(known, ", ")+"]")
		}
		candidates = matches
	}
	var declared []string
	for _, candidate := range candidates {
		own := Types(candidate)
		if own == nil {
			return nil
		}
		declared = append(declared, own...)
	}
	for _, expected := range u.types {
		if declared != nil && !slices.Contains(declared, expected) {
			return wrongType.New(strings.Join(u.path, "."), expected, declared[0])
		}
	}
	return nil
}

// Types returns the JSON types other than null that a property may have, with integers as "number". It is nil if they are not known.
func Types(property schema.Object) (all []string) {
	all = property.Types()
	if all == nil {
		for _, alternative := range slices.Concat(property.Each("anyOf"), property.Each("oneOf")) {
			own := alternative.Types()
			if own == nil {
				return nil
			}
			all = append(all, own...)
		}
	}
	if i := slices.Index(all, "integer"); i >= 0 {
		all[i] = "number"
	}
	return slices.DeleteFunc(all, func(name string) bool { return name == "null" })
}

// Needs returns the arguments that the rule reads without ever asking whether they were given.
func (r *Rule) Needs() (needed []string) {
	c, problem := r.compiled()
	if problem != nil {
		return nil
	}
	for _, u := range c.uses {
		asked := slices.ContainsFunc(c.uses, func(other use) bool { return other.presence && len(other.path) == 1 && other.path[0] == u.path[0] })
		if !asked && !slices.Contains(needed, u.path[0]) {
			needed = append(needed, u.path[0])
		}
	}
	return needed
}
