package importer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/resource"
)

const (
	// maxShownProblems keeps the error within what gRPC clients take as a trailer.
	maxShownProblems = 10
	// fewRemovals is as many as a person checks at a glance.
	fewRemovals = 10
)

var (
	notApplied = &cause.Kind{
		Code: "apply_refused", Status: codes.InvalidArgument,
		EN: "Nothing was changed. Entries that cannot be used: %d.\n%s",
		ZH: "未做任何修改。有 %d 个条目无法使用：\n%s",
	}
	removesMuch = &cause.Kind{
		Code: "apply_removes_much", Status: codes.FailedPrecondition,
		EN: "Nothing was changed, because this would remove %d things. See them in a dry run, and confirm that number.",
		ZH: "未做任何修改，因为这将移除 %d 项内容。请先试运行查看，再确认这个数量。",
	}
	notPruned = &cause.Kind{
		Code: "apply_not_pruned",
		EN:   "These are not in the file, and stay unless you prune: %s.",
		ZH:   "以下内容不在文件中，除非选择清理（--prune），否则会保留：%s。",
	}
	notTheFiles = &cause.Kind{
		Code: "apply_not_editable",
		EN:   "%q belongs to serve's config file or to the marketplace, so this cannot change: %s.",
		ZH:   "%q 由 serve 的配置文件管理或订阅自市场，以下设置不能在这里修改：%s。",
	}
	sameAgent = &cause.Kind{
		Code: "apply_same_agent",
		EN:   "Its URL leads to the same agent as the endpoint %q. Correct the URL, or use that name.",
		ZH:   "它的地址与接入点 %q 指向同一个智能体。请更正地址，或改用该名称。",
	}
	sharedName = &cause.Kind{
		Code: "apply_shared_name", Status: codes.FailedPrecondition,
		EN: "More than one is named %q, and a file tells them apart by name. Rename one first.",
		ZH: "有多项都名为 %q，而文件靠名称来区分它们，请先重命名其中一项。",
	}
)

// finishApply completes the report, and fails if the transaction must be rolled back.
func (l *loader) finishApply(report *v1.ConfigReport) error {
	rowNumbers := map[string]int{}
	for _, row := range slices.Backward(l.sheet) {
		rowNumbers[row.Endpoint.GetName()] = row.Number
	}
	var problems []*v1.ConfigEntry
	removals, before := l.removedParts, l.removedParts
	for _, entry := range l.entries {
		entry.Row = cmp.Or(entry.Row, int32(rowNumbers[entry.GetName()]))
		switch action := entry.GetAction(); {
		case action == skipped:
			problems = append(problems, entry)
		case action == created || entry.GetKind() == bindingKind:
		case action == removed:
			removals++
			before++
		default:
			before++
		}
	}
	if len(problems) > 0 {
		return refuse(problems)
	}
	if len(l.kept) > 0 && l.sheet == nil {
		report.Notices = append(slices.Clip(report.Notices), &v1.ConfigEntry{Kind: "file", Cause: notPruned.New(shortList(l.kept)).Cause})
	}
	if removals > fewRemovals || 2*removals > before {
		report.RemovalsToConfirm = int32(removals)
		if !l.DryRun && removals > l.ConfirmedRemovals {
			return removesMuch.New(removals)
		}
	}
	return nil
}

// refuse words the first problems, a line for each.
func refuse(problems []*v1.ConfigEntry) error {
	// What is kept in doubt only follows from another entry's fault.
	problems = slices.DeleteFunc(problems, func(entry *v1.ConfigEntry) bool { return entry.GetCause().GetCode() == keptInDoubt.Code })
	slices.SortStableFunc(problems, func(a, b *v1.ConfigEntry) int { return cmp.Compare(a.GetRow(), b.GetRow()) })
	var en, zh []string
	for _, entry := range problems[:min(len(problems), maxShownProblems)] {
		placeEN := fmt.Sprintf("%.60q", entry.GetName())
		placeZH := placeEN
		if row := entry.GetRow(); row > 0 {
			placeEN, placeZH = fmt.Sprintf("Row %d", row), fmt.Sprintf("第 %d 行", row)
		}
		en, zh = append(en, placeEN+": "+entry.GetCause().GetMessage()), append(zh, placeZH+"："+entry.GetCause().GetMessageZh())
	}
	return notApplied.New(len(problems), cause.Wrap(&v1.Cause{Message: strings.Join(en, "\n"), MessageZh: strings.Join(zh, "\n")}))
}

// twins returns, by entry, why Apply refuses an endpoint that would newly lead to an agent that another has.
// A config file may itself give one agent two tokens.
func (l *loader) twins(keys []key, matches, rows []*storedEndpoint) map[int]error {
	if !l.Apply {
		return nil
	}
	holders := map[string]string{} // names, by agent
	for _, c := range rows {
		if c.left() && (!l.Prune || !l.mayChange(c.row.Managed)) {
			holders[c.source] = c.name
		}
	}
	stays := func(i int) bool {
		return matches[i] != nil && !matches[i].trashed && matches[i].source == keys[i].source
	}
	for i, k := range keys {
		if stays(i) && l.sheet != nil {
			holders[k.source] = k.name
		}
	}
	refused := map[int]error{}
	for i, k := range keys {
		switch holder := holders[k.source]; {
		case k.source == "" || stays(i):
		case holder != "":
			refused[i] = sameAgent.New(holder)
		case l.sheet != nil:
			holders[k.source] = k.name
		}
	}
	return refused
}

// endpointChanges gives each variable's values too, which the audit log's differences leave out.
func endpointChanges(stored *v1.Endpoint, entry endpointEntry) []*v1.Change {
	next := entry.Proto()
	changes := slices.DeleteFunc(resource.Diff(stored, next), func(change *v1.Change) bool { return change.GetField() == "vars" })
	either := map[string]string{}
	maps.Copy(either, stored.GetVars())
	maps.Copy(either, next.GetVars())
	for _, name := range slices.Sorted(maps.Keys(either)) {
		if from, to := stored.GetVars()[name], next.GetVars()[name]; from != to {
			en, zh := resource.Label(next, "vars."+name)
			changes = append(changes, &v1.Change{Field: "vars." + name, Label: en, LabelZh: zh, From: from, To: to})
		}
	}
	return changes
}
