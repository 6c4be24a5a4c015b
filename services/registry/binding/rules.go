package binding

import (
	"context"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/toolset"
	"queqiao/services/registry/server/tools"
	"queqiao/services/registry/store"
)

var (
	rulesDiffer = &cause.Kind{
		Code: "rules_differ", Status: codes.FailedPrecondition,
		EN: "An endpoint has the rule “%s”, which this would remove. Leave that endpoint out, or choose to replace pinned arguments and rules.",
		ZH: "有接入点设置了规则“%s”，此操作会将其移除。请不要选择该接入点，或选择替换固定参数和规则。",
	}
	rulesDropped = &cause.Kind{
		Code: "rules_dropped", Status: codes.FailedPrecondition,
		EN: "This update would remove the rules in %s. Send them along. To remove them, name that path in the update mask, or give the version that you read.",
		ZH: "此更新会移除 %s 中的规则，请一并提交它们。如果确实要移除，请在更新掩码中写明该路径，或带上你读到的版本号。",
	}
)

// checkAgainstTools refuses what next adds to a binding and its server's tools do not allow. was is nil for a new one.
func checkAgainstTools(ctx context.Context, tx *store.Store, serverID string, was, next *v1.Binding) error {
	if err := checkPins(ctx, tx, serverID, was, next); err != nil {
		return err
	}
	return CheckRules(ctx, tx, was, next, serverID)
}

// CheckRules is toolset.FitRules for the tools of some servers.
func CheckRules(ctx context.Context, tx *store.Store, was, next *v1.Binding, serverIDs ...string) error {
	if len(toolset.RulesByTool(next)) == 0 {
		return nil
	}
	byServer, err := tools.OfServers(ctx, tx, serverIDs)
	var all []*v1.Tool
	for _, id := range serverIDs {
		if len(byServer[id]) == 0 { // it may come to have any
			return err
		}
		all = append(all, byServer[id]...)
	}
	return toolset.FitRules(was, next, all)
}

// bare returns the tools that have rules in was and none in next. "" stands for the binding itself.
func bare(was, next *v1.Binding) []string {
	left := toolset.RulesByTool(next)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(toolset.RulesByTool(was))), func(tool string) bool { return left[tool] != nil })
}

// An Update is what a request says of itself.
type Update struct {
	Version int64
	Mask    *fieldmaskpb.FieldMask
}

// KeepsRules refuses an update that removes rules which its sender may never have seen, as one that replaces
// "shapes" to rename a tool does. prefix is the binding's path in the mask.
func (u Update) KeepsRules(prefix string, was, next *v1.Binding) error {
	for _, tool := range bare(was, next) {
		path := prefix + "allow"
		if tool != "" {
			path = prefix + "shapes." + tool + ".allow"
		}
		if u.Version == 0 && !slices.Contains(u.Mask.GetPaths(), path) {
			return rulesDropped.New(path).On("update_mask")
		}
	}
	return nil
}

// WithRulesOf returns s with was's rules wherever s has none, and whether there is such a place.
func (s Settings) WithRulesOf(was Settings) (_ Settings, differs bool, err error) {
	if s == was {
		return s, false, nil
	}
	old, next := was.decode(), s.decode()
	missing := bare(old, next)
	if len(missing) == 0 {
		return s, false, nil
	}
	for _, tool := range missing {
		toolset.SetRules(next, tool, toolset.RulesByTool(old)[tool])
	}
	s, err = Check(next)
	return s, true, err
}

// keepsRules fails if giving next to the endpoints would drop a rule that one of them has. The tenant must be locked.
func keepsRules(ctx context.Context, tx *store.Store, next *v1.Binding, endpointIDs []string) error {
	rows, err := tx.ServerBindings(ctx, next.GetServerId())
	if err != nil {
		return err
	}
	endpointIDs = slices.Sorted(slices.Values(endpointIDs))
	kept, seen := toolset.RulesByTool(next), map[string]bool{}
	for _, row := range rows {
		if _, replaced := slices.BinarySearch(endpointIDs, row.EndpointID); !replaced || seen[string(row.ShownSettings)] {
			continue
		}
		seen[string(row.ShownSettings)] = true
		stored, err := store.Decode[v1.Binding](row.ShownSettings)
		if err != nil {
			return err
		}
		for tool, rules := range toolset.RulesByTool(stored) {
			if i := slices.IndexFunc(rules, func(rule *v1.Rule) bool { return !toolset.HasRule(kept[tool], rule) }); i >= 0 {
				return rulesDiffer.New(rules[i].GetWhen()).On("replace_pins")
			}
		}
	}
	return nil
}
