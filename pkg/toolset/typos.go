package toolset

import (
	"maps"
	"slices"
	"strings"

	"queqiao/pkg/cause"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	"queqiao/pkg/spelling"
	"queqiao/pkg/toolset/arguments"
	"queqiao/pkg/toolset/schema"
)

const (
	// minTypoLength leaves out short names, most of which are one letter from another word.
	minTypoLength = 4
	// maxTypos bounds how many unmatched names are compared with every tool or argument.
	maxTypos = 100
)

// These do not quote the unmatched name, which may be a publisher's. Other advice gives the owner that.
var (
	mistypedTool = &cause.Kind{
		Code: "setting_mistyped",
		EN:   "This tool is not run, because a setting restricts a tool that does not exist and is spelled almost like %q. Its owner must correct or remove that setting.",
		ZH:   "此工具不会运行：有一项设置限制了一个不存在的工具，而其名称与 %q 几乎相同。请所有者更正或删除该设置。",
	}
	mistypedPin = &cause.Kind{
		Code: "setting_mistyped",
		EN:   "This tool is not run, because a pin matches no argument and is spelled almost like %q. Its owner must correct or remove that pin.",
		ZH:   "此工具不会运行：有一个固定参数没有对应的参数，而其名称与 %q 几乎相同。请所有者更正或删除该固定参数。",
	}
)

// typos are the folded names in settings that match nothing.
type typos []string

func newTypos(names []string) (folded typos) {
	for _, name := range names[:min(len(names), maxTypos)] {
		folded = append(folded, arguments.Fold(name))
	}
	return folded
}

// mayMean reports whether one of the typos is probably a slip for name. A server may have dropped the tool that a
// setting names, so a sibling of that does not count: set_volume of get_volume, or relay_1 of relay_2.
func (all typos) mayMean(name string) bool {
	if len(all) == 0 {
		return false
	}
	name = arguments.Fold(name)
	return slices.ContainsFunc(all, func(typo string) bool {
		return typo == name ||
			len(name) >= minTypoLength && spelling.OneSlipApart(typo, name) && typo[0] == name[0] && withoutLatin(typo) == withoutLatin(name)
	})
}

func withoutLatin(folded string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' {
			return -1
		}
		return r
	}, folded)
}

// refuseMistyped stops the calls of any tool that a mistyped restriction was probably meant for.
// tools has the binding's, by their position in its catalog.
// Otherwise the slip would leave the tool on, its rule unchecked, or a pinned argument to the model.
func refuseMistyped(b bound, ofGroups []*clusterv1.GroupRule, tools map[int]*Tool) {
	catalog, shapes := b.forms.catalog, b.binding.GetShapes()
	var restricted []string
	for name, shape := range shapes {
		if shape.GetConfirm() || len(shape.GetPinned())+len(shape.GetAllow()) > 0 {
			restricted = append(restricted, name)
		}
	}
	for _, rule := range ofGroups {
		if rule.GetServerId() == catalog.GetServerId() && rule.GetTool() != "" {
			restricted = append(restricted, rule.GetTool())
		}
	}
	unmatched := func(names []string) typos {
		return newTypos(strays(slices.Compact(slices.Sorted(slices.Values(names))), catalog.GetServerName(), catalog.GetTools()))
	}
	ofShapes, ofSwitches := unmatched(restricted), unmatched(b.binding.GetExcludedTools())
	widePins := map[string]string{}
	for _, pin := range []map[string]string{catalog.GetPin(), catalog.GetPublisherPin(), b.binding.GetPin()} {
		maps.Copy(widePins, pin)
	}
	ofPins := newTypos(unusedPins(widePins, catalog.GetTools()))

	for i, tool := range tools {
		name := tool.Source.GetName()
		if ofShapes.mayMean(name) || ofSwitches.mayMean(name) && !slices.Contains(b.binding.GetTools(), name) {
			tool.mistyped = mistypedTool.New(name)
			continue
		}
		own := newTypos(undeclared(shapes[name].GetPinned(), b.forms.forms[i]))
		if len(own)+len(ofPins) == 0 {
			continue
		}
		for _, unpinned := range schema.Parse(tool.form.inlined).Properties() {
			if own.mayMean(unpinned.Key) || ofPins.mayMean(unpinned.Key) {
				tool.mistyped = mistypedPin.New(unpinned.Key)
			}
		}
	}
}
