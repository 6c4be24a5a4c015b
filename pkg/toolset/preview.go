package toolset

import (
	"cmp"
	"slices"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

// defaultListBudget is about 4,000 tokens, which the model reads again at every turn.
const defaultListBudget = 16 << 10

// Preview returns the exact list that an agent sees, with advice on the tools as they are shaped.
func (s *Set) Preview(options *v1.EndpointOptions) *v1.PreviewEndpointResponse {
	preview := &v1.PreviewEndpointResponse{
		ListJson:    string(s.list),
		ListBytes:   int32(len(s.list)),
		BudgetBytes: cmp.Or(options.GetListBudgetBytes(), defaultListBudget),
	}
	for _, tool := range slices.Concat(s.tools, s.builtins) {
		offered := &v1.OfferedTool{
			Name: tool.Name, Description: tool.Description, InputSchema: string(tool.form.offered),
			Allow: tool.rules.settings(), Confirm: tool.Confirm, Listed: tool.listed, GroupId: tool.GroupID, GroupRevision: tool.GroupRevision,
		}
		if tool.Catalog != nil {
			offered.ServerId, offered.ServerTool = tool.Catalog.GetServerId(), tool.Source.GetName()
		}
		preview.Tools = append(preview.Tools, offered)
	}
	if preview.ListBytes > preview.BudgetBytes {
		preview.Advice = append(preview.Advice, advice("", overBudget.New(preview.ListBytes, preview.BudgetBytes)))
	}
	preview.Advice = append(preview.Advice, s.lacks...)
	for _, b := range s.bound {
		preview.Advice = slices.Concat(preview.Advice, HeldBack(b.binding, b.forms.catalog.GetTools()), strayAdvice(b.binding, b.forms))
	}
	preview.Advice = slices.Concat(preview.Advice, s.ruleAdvice(), s.advise())
	return preview
}
