package cli

import (
	"maps"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/toolset"
)

var (
	whoseRules = failure("usage",
		"Give --group, or --endpoint with --server. --server narrows a group's rules to one binding, and --tool to one of its tools. A stage needs --group and --server.",
		"请指定 --group，或同时指定 --endpoint 和 --server。对分组加上 --server 表示其中一个绑定，再加上 --tool 表示其中一个工具。灰度发布需要 --group 和 --server。")
	noSuchRule = failure("not_found", "There is no rule %q here. Give its number, as `rule list` shows it with the same flags.", "这里没有规则 %q。请使用 `rule list` 在相同选项下列出的编号。")
)

// ruleFlags say whose rules a command is about.
type ruleFlags struct {
	scope
	group, tool string
	stage       stageFlags
}

func (flags *ruleFlags) declare(cmd *cobra.Command) *cobra.Command {
	flags.scope.declare(cmd, tr("the rules of this endpoint's binding to --server",
		"此接入点与 --server 之间的绑定的规则"), tr("the rules of the binding to this server",
		"此服务的绑定的规则"))
	cmd.Flags().StringVar(&flags.group, "group", "", tr("the rules of this `group`, or with --server of its binding", "此`分组`的规则；加上 --server 则为其中一个绑定的规则"))
	completeFlag(cmd, "group", groupKind.complete)
	cmd.Flags().StringVar(&flags.tool, "tool", "", tr("the rules of this `tool`, by its name on the server", "此`工具`的规则，填写它在服务上的名称"))
	return cmd
}

func ruleCommand() *cobra.Command {
	var flags ruleFlags
	rule := &v1.Rule{}
	add := command("add CONDITION", tr("Refuse the calls for which a CEL expression is not true",
		"添加规则：CEL 表达式不成立的调用会被拒绝"), func(s *session, args []string) error {
		rule.When = args[0]
		return flags.edit(s, func(rules []*v1.Rule) ([]*v1.Rule, error) { return toolset.JoinRules(rules, []*v1.Rule{rule}), nil })
	})
	add.Flags().StringVar(&rule.Refusal, "refusal", "", tr("the `sentence` that the agent is told when it refuses", "拒绝时告诉智能体的`提示语`"))
	add.Example = `  queqiao rule add 'args.level <= 60' --endpoint kitchen --server speaker --tool set_volume` + "\n" +
		`  queqiao rule add 'now.time >= "07:00" && now.time < "21:00"' --group toys --refusal 'It is bedtime.'`
	remove := command("delete NUMBER", tr("Remove a rule", "删除规则"), func(s *session, args []string) error {
		return flags.edit(s, func(rules []*v1.Rule) ([]*v1.Rule, error) {
			number, _ := strconv.Atoi(args[0])
			if number < 1 || number > len(rules) {
				return nil, noSuchRule.New(args[0])
			}
			return slices.Delete(rules, number-1, number), nil
		})
	})
	flags.stage.declare(add)
	flags.stage.declare(remove)
	list := command("list", tr("List rules; with --endpoint alone, all that its tools must meet",
		"列出规则；只给 --endpoint 时，列出其工具须满足的全部规则"), func(s *session, _ []string) error {
		if flags.endpoint != "" && flags.server+flags.group+flags.tool == "" {
			return s.showEndpointRules(flags.endpoint)
		}
		return flags.edit(s, nil)
	})
	return group("rule", tr("Allow calls only at some hours, or with some arguments",
		"管理规则：限制调用的时段或参数"), flags.declare(add), flags.declare(list), flags.declare(remove))
}

// edit stores what change makes of the rules, with the version that it read, and shows them. With no change it only shows them.
func (flags *ruleFlags) edit(s *session, change func([]*v1.Rule) ([]*v1.Rule, error)) error {
	staging := s.given("stage") || s.given("stage-to")
	if (flags.group == "") == (flags.endpoint == "") || staging && flags.group == "" || flags.server == "" && (flags.group == "" || flags.tool != "" || staging) {
		return whoseRules.New()
	}
	apply := func(b *v1.Binding, save func() error) error {
		if flags.tool != "" {
			if _, err := s.checkTools(b, []string{flags.tool}); err != nil {
				return err
			}
		}
		rules := toolset.RulesByTool(b)[flags.tool]
		if change == nil {
			return s.showRules(rules, nil)
		}
		rules, err := change(rules)
		if err != nil {
			return err
		}
		toolset.SetRules(b, flags.tool, rules)
		return s.showRules(rules, save())
	}
	if flags.group == "" {
		return onBinding(func(s *session, b *v1.Binding) error {
			return apply(b, func() error {
				mask := &fieldmaskpb.FieldMask{Paths: []string{"allow", "shapes"}}
				_, err := s.bindings().UpdateBinding(s.ctx, &v1.UpdateBindingRequest{Binding: b, UpdateMask: mask})
				return err
			})
		})(s, []string{flags.server, flags.endpoint})
	}
	return flags.editGroup(s, apply)
}

func (flags *ruleFlags) editGroup(s *session, apply func(b *v1.Binding, save func() error) error) error {
	id, err := s.id(groupKind, flags.group)
	if err != nil {
		return err
	}
	g, err := s.groups().GetGroup(s.ctx, &v1.GetGroupRequest{Id: id})
	if err != nil {
		return err
	}
	mask := only("bindings")
	save := func() error {
		_, err := s.groups().UpdateGroup(s.ctx, &v1.UpdateGroupRequest{Group: g, UpdateMask: mask})
		return err
	}
	if flags.server == "" {
		own := &v1.Binding{Allow: g.GetAllow()}
		return apply(own, func() error {
			g.Allow, mask = own.GetAllow(), only("allow")
			return save()
		})
	}
	serverID, err := s.boundServer(g, flags.group, flags.server)
	if err != nil {
		return err
	}
	if s.given("stage") || s.given("stage-to") {
		g.Stage, mask.Paths = &v1.Stage{Percent: flags.stage.percent}, append(mask.Paths, "stage")
		if g.Stage.EndpointIds, err = s.ids(endpointKind, flags.stage.chosen); err != nil {
			return err
		}
	}
	return apply(g.GetBindings()[serverID], save)
}

func (s *session) showRules(rules []*v1.Rule, err error) error {
	return s.show(&v1.ToolShape{Allow: rules}, err, table(rules, "NUMBER|CONDITION|REFUSAL", func(rule *v1.Rule) []any {
		return []any{slices.Index(rules, rule) + 1, oneLine(rule.GetWhen()), rule.GetRefusal()}
	}))
}

func (s *session) showEndpointRules(ref string) error {
	id, err := s.id(endpointKind, ref)
	if err != nil {
		return err
	}
	preview, err := s.endpoints().PreviewEndpoint(s.ctx, &v1.PreviewEndpointRequest{Id: id})
	ruled, byTool := &v1.PreviewEndpointResponse{}, map[string][]*v1.Rule{}
	for _, tool := range preview.GetTools() {
		if len(tool.GetAllow()) > 0 {
			ruled.Tools, byTool[tool.GetName()] = append(ruled.Tools, tool), tool.GetAllow()
		}
	}
	return s.show(ruled, err, table(ruleRows(byTool), ruleHeading, identity))
}

const ruleHeading = "RULE FOR|CONDITION|REFUSAL"

func identity(row []any) []any { return row }

// ruleRows lists rules by tool. Those under "" are for all tools.
func ruleRows(byTool map[string][]*v1.Rule) (rows [][]any) {
	for _, tool := range slices.Sorted(maps.Keys(byTool)) {
		for _, rule := range byTool[tool] {
			rows = append(rows, []any{tool + when(tool == "", "all tools"), oneLine(rule.GetWhen()), rule.GetRefusal()})
		}
	}
	return rows
}

// groupRuleRows lists a group's own rules, and then each binding's under its server's name.
func groupRuleRows(g *v1.Group) [][]any {
	byTool := map[string][]*v1.Rule{"": g.GetAllow()}
	for _, b := range g.GetBindings() {
		for tool, rules := range toolset.RulesByTool(b) {
			byTool[b.GetServerName()+when(tool != "", ": "+tool)] = rules
		}
	}
	return ruleRows(byTool)
}
