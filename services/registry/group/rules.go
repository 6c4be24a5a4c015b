package group

import (
	"context"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/toolset"
	"queqiao/services/registry/binding"
	"queqiao/services/registry/store"
)

var rulesNotStaged = &cause.Kind{
	Code: "group_rules_not_staged", Status: codes.InvalidArgument,
	EN: "A group's own rules reach all its endpoints at once, so change them in an edit without a stage. The rules of its bindings can be staged.",
	ZH: "分组自身的规则会立即对全部接入点生效，请在不带灰度范围的修改中设置。绑定上的规则可以灰度发布。",
}

// ownRules returns a group's own rules in the form that the checks of a binding's take.
func ownRules(g *v1.Group) *v1.Binding { return &v1.Binding{Allow: g.GetAllow()} }

// checkRules refuses a new rule of the group itself that fits no tool of its servers.
func checkRules(ctx context.Context, tx *store.Store, was, next *v1.Group) error {
	return binding.CheckRules(ctx, tx, ownRules(was), ownRules(next), slices.Collect(maps.Keys(next.GetBindings()))...)
}

// keepsRules refuses an update that would remove rules unseen, or give all a rule that was meant for a stage.
func keepsRules(update binding.Update, was, next *v1.Group) error {
	if next.GetStage() != nil && !proto.Equal(was.GetStage(), next.GetStage()) && !proto.Equal(ownRules(was), ownRules(next)) {
		return rulesNotStaged.New().On("stage")
	}
	for serverID, b := range next.GetBindings() {
		if err := update.KeepsRules("bindings."+serverID+".", was.GetBindings()[serverID], b); err != nil {
			return err
		}
	}
	return update.KeepsRules("", ownRules(was), ownRules(next))
}

// WithRulesOf returns s with was's rules wherever s has none, and whether there is such a place.
func (s Settings) WithRulesOf(was Settings) (_ Settings, differs bool, err error) {
	s = Settings{proto.CloneOf(s.group), maps.Clone(s.bindings)}
	if len(s.group.GetAllow()) == 0 && len(was.group.GetAllow()) > 0 {
		s.group.Allow, differs = was.group.GetAllow(), true
	}
	for serverID, b := range s.bindings {
		var kept bool
		if s.bindings[serverID], kept, err = b.WithRulesOf(was.bindings[serverID]); err != nil {
			return s, false, err
		}
		differs = differs || kept
	}
	return s, differs, nil
}

// paused returns a binding that offers nothing. It keeps its rules, for the endpoints that get its server otherwise.
func paused(serverID string, shownSettings []byte) (*v1.Binding, error) {
	shown, err := store.Decode[v1.Binding](shownSettings)
	b := &v1.Binding{ServerId: serverID, Enabled: new(false)}
	for tool, rules := range toolset.RulesByTool(shown) {
		toolset.SetRules(b, tool, rules)
	}
	return b, err
}
