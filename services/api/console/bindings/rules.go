package bindings

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/toolset"
	"queqiao/pkg/toolset/allow"
	"queqiao/pkg/toolset/schema"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

// A ruleList is the rules of a tool, a binding or a group, with what its page needs.
type ruleList struct {
	owner   // whose binding it is; empty for a group's own rules, which cannot be staged
	back    ui.Link
	about   string
	rules   []*v1.Rule
	version int64
	managed bool
	// wide is set when the rules are for many tools, not all of which take an argument.
	wide bool
	// arguments holds the JSON types of each argument that the tools declare.
	arguments map[string][]string
	save      func([]*v1.Rule) error
}

func rulesPath(binding *v1.Binding, tool string) string {
	return ui.Href(ui.BindingPath(binding)+"/rules", "tool", tool)
}

// bindingRules serves the rules of a binding, or of the tool that the address names.
func bindingRules(ctx context.Context, r *web.Request, o owner, stored *v1.Binding) error {
	p, err := loadPicker(ctx, r.API, stored)
	if err != nil {
		return err
	}
	tool := r.Query("tool")
	l := ruleList{
		owner: o, rules: toolset.RulesByTool(stored)[tool], version: stored.GetVersion(), managed: stored.GetManaged(), wide: tool == "",
		back:  ui.Link{Href: ui.BindingPath(stored), Label: stored.GetServerName()},
		about: tr.T(ctx, "Each call that “%s” makes to “%s” must meet all of these.", "“%s”每次调用“%s”都必须满足以下全部规则。", o.Label, cmp.Or(tool, stored.GetServerName())),
		save: func(rules []*v1.Rule) error {
			edited := proto.CloneOf(stored)
			toolset.SetRules(edited, tool, rules)
			return r.Save(ctx, stored, edited, rulesPath(stored, tool), o.sender(ctx, r, edited))
		},
	}
	if tool != "" {
		p.tools = slices.DeleteFunc(p.tools, func(other *v1.Tool) bool { return other.GetName() != tool })
		if len(p.tools) == 0 && stored.GetShapes()[tool] == nil {
			return web.NotFound.New()
		}
	}
	l.arguments = argumentsOf(p.tools)
	return l.serve(ctx, r, o.section())
}

// groupRules serves a group's own rules.
func groupRules(ctx context.Context, r *web.Request) error {
	stored, err := r.API.Groups.GetGroup(ctx, &v1.GetGroupRequest{Id: r.ID()})
	if err != nil {
		return err
	}
	var tools []*v1.Tool
	for serverID := range stored.GetBindings() {
		list, err := r.API.Servers.ListTools(ctx, &v1.ListToolsRequest{ServerId: serverID, OmitAdvice: true})
		if err != nil {
			return err
		}
		tools = append(tools, list.GetTools()...)
	}
	path := ui.GroupPath(stored.GetId())
	return ruleList{
		rules: stored.GetAllow(), version: stored.GetVersion(), managed: stored.GetManaged(), wide: true, arguments: argumentsOf(tools),
		back: ui.Link{Href: path, Label: stored.GetName()},
		about: tr.T(ctx, "Each call by an endpoint in “%s” must meet all of these, whatever the server. A change reaches the whole group at once.",
			"“%s”中的接入点调用任何服务，都必须满足以下全部规则。修改会立即对整个分组生效。", stored.GetName()),
		save: func(rules []*v1.Rule) error {
			edited := proto.CloneOf(stored)
			edited.Allow = rules
			return r.Save(ctx, stored, edited, path+"/rules", func(mask *fieldmaskpb.FieldMask) error {
				_, err := r.API.Groups.UpdateGroup(ctx, &v1.UpdateGroupRequest{Group: edited, UpdateMask: mask})
				return err
			})
		},
	}.serve(ctx, r, ui.GroupsPath)
}

func argumentsOf(tools []*v1.Tool) map[string][]string {
	arguments := map[string][]string{}
	for _, tool := range tools {
		for _, property := range schema.Inline(schema.Root(tool.GetInputSchema())).Properties() {
			arguments[property.Key] = append(arguments[property.Key], allow.Types(schema.Parse(property.Value))...)
		}
	}
	return arguments
}

// serve shows the list with a form, or saves that form. It is for the rule that the address numbers, or else for a new one.
func (l ruleList) serve(ctx context.Context, r *web.Request, section string) error {
	number, _ := strconv.Atoi(r.Query("rule"))
	var stored *v1.Rule
	if number >= 1 && number <= len(l.rules) {
		stored = l.rules[number-1]
	} else if r.Posted() && r.Query("rule") != "" {
		return web.NotFound.New()
	}
	if !r.Posted() {
		return r.Page(ctx, ui.Page{Title: tr.T(ctx, "Rules", "规则"), Section: section, Narrow: true, Back: l.back}, rulesPage(l, stored))
	}
	rules := slices.Clone(l.rules)
	switch {
	case stored == nil:
		return l.save(toolset.JoinRules(rules, []*v1.Rule{l.read(&r.Form, nil)}))
	case r.Form.Bool("remove"):
		return l.save(slices.Delete(rules, number-1, number))
	}
	rules[number-1] = l.read(&r.Form, stored)
	return l.save(rules)
}

// read returns the rule that ruleFields posted. stored is the one that it replaces, or nil.
func (l ruleList) read(form *web.Form, stored *v1.Rule) *v1.Rule {
	rule, kind := web.Edited(form, cmp.Or(stored, &v1.Rule{})), form.Text("kind")
	if kind == "" {
		if problem := toolset.ValidCondition(rule.GetWhen()); problem != nil {
			form.Reject("when", problem)
		}
		return rule
	}
	field := func(name string) string { return form.Text(kind + "." + name) }
	plain := allow.Plain{
		Kind: allow.Kind(kind), From: field("from"), Until: field("until"),
		Argument: form.Exact(kind + ".argument"), Optional: form.Bool(kind + ".optional"), Maximum: field("maximum"), Prefix: field("prefix"),
	}
	for line := range strings.Lines(field("values")) {
		if value := strings.TrimSpace(line); value != "" {
			plain.Values = append(plain.Values, value)
		}
	}
	was, _ := allow.ReadPlain(stored.GetWhen())
	if types := l.arguments[plain.Argument]; len(types) > 0 {
		plain.Unquoted = !slices.Contains(types, "string")
	} else {
		plain.Unquoted = was.Unquoted
	}
	expression, problem := plain.Expression()
	if problem != nil {
		form.Reject(kind+"."+problem.Cause.GetField(), problem)
	}
	rule.When = expression
	return rule
}

// argumentOptions lists the arguments that may have one of some types, and the chosen one.
func (l ruleList) argumentOptions(chosen string, types ...string) (options []ui.Option) {
	for _, name := range slices.Sorted(maps.Keys(l.arguments)) {
		declared := l.arguments[name]
		if name != chosen && (len(declared) == 0 || slices.ContainsFunc(types, func(t string) bool { return slices.Contains(declared, t) })) {
			options = append(options, ui.Option{Value: name, Label: name})
		}
	}
	if chosen != "" {
		options = slices.Insert(options, 0, ui.Option{Value: chosen, Label: chosen})
	}
	return options
}
