package diagnose

import (
	"context"

	"github.com/a-h/templ"

	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
)

// ruleChecks lists the rules that an offered tool's calls must meet, wherever they are set.
func ruleChecks(ctx context.Context, c candidate) []check {
	if len(c.offered.GetAllow()) == 0 {
		return nil
	}
	var extra, links []templ.Component
	for _, rule := range c.offered.GetAllow() {
		extra = append(extra, ui.RuleText(rule))
	}
	path := ui.BindingPath(c.Binding) + "/rules"
	if len(c.Binding.GetShapes()[c.name].GetAllow()) > 0 {
		links = append(links, button(ui.Href(path, "tool", c.name), tr.T(ctx, "The tool’s rules", "工具的规则")))
	}
	if len(c.Binding.GetAllow()) > 0 {
		links = append(links, button(path, tr.T(ctx, "The binding’s rules", "绑定的规则")))
	}
	finding := check{tone: ui.Idle, title: tr.T(ctx, "It runs only when its rules allow", "只有满足规则才会执行"), extra: templ.Join(append(extra, inline(links))...)}
	if len(c.offered.GetAllow()) > len(c.Binding.GetAllow())+len(c.Binding.GetShapes()[c.name].GetAllow()) {
		finding.detail = tr.T(ctx, "Some of these come from the endpoint’s groups.", "其中有些规则来自接入点所在的分组。")
	}
	return []check{finding}
}
