package configfile

import (
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

var (
	duplicateKey = problem("duplicate_key", "%q is given twice. Keep one.", "%q 出现了两次，请只保留一个。")
	conflict     = problem("ambiguous", "%q and %q disagree. Keep one.", "%q 与 %q 相互矛盾，请只保留一个。")
	missingKey   = problem("missing_key", "%q is missing.", "缺少 %q。")
	unknownKey   = problem("unknown_key", "%q is not a setting here. The settings are: %s.", "此处没有 %q 这项设置，可用的有：%s。")
	unknownValue = problem("unknown_value", "%q must be one of: %s.", "%q 必须是以下之一：%s。")
)

// An object is a node whose keys are settings. They match in any letter case, with or without
// "_" and "-".
type object struct {
	node
	members  []node
	folded   []string  // each member's key
	known    *[]string // the settings asked for so far
	sections *[]object
}

func fold(key string) string {
	return strings.Map(func(char rune) rune {
		if char == '_' || char == '-' || char == ' ' {
			return -1
		}
		return char
	}, strings.ToLower(key))
}

func (n node) object() object {
	o := object{node: n, members: n.pairs(), known: new([]string), sections: new([]object)}
	for _, member := range o.members {
		o.folded = append(o.folded, fold(member.key))
	}
	n.probe().opened(o)
	return o
}

// pairs returns an object's members, duplicates included, and leaves out the likes of "//": "note".
func (n node) pairs() []node {
	if !n.present() {
		return nil
	}
	pairs, ok := n.value.Value.(*hujson.Object)
	if !ok {
		n.fail(wantObject, n.key)
		return nil
	}
	var members []node
	for i := range pairs.Members {
		pair := &pairs.Members[i]
		key := node{r: n.r, key: n.key, value: &pair.Name}.name()
		if !strings.HasPrefix(key, "//") && !strings.HasPrefix(key, "_comment") {
			members = append(members, node{r: n.r, key: key, keyAt: pair.Name.StartOffset, value: &pair.Value})
		}
	}
	return members
}

// entries returns the members of an object whose keys are the user's own names.
func (n node) entries() []node {
	members := n.pairs()
	seen := make(map[string]bool, len(members))
	for _, member := range members {
		if seen[member.key] {
			member.failAtKey(duplicateKey, member.key)
		}
		seen[member.key] = true
	}
	return members
}

// all returns what is present under each of a setting's spellings.
func (o object) all(spellings ...string) []node {
	*o.known = append(*o.known, spellings...)
	var found []node
	for _, spelling := range spellings {
		want, seen := fold(spelling), false
		for i, member := range o.members {
			if o.folded[i] != want {
				continue
			}
			if seen {
				member.failAtKey(duplicateKey, member.key)
			} else if member.present() {
				found = append(found, member)
			}
			seen = true
		}
	}
	return found
}

// get returns a setting, whose spellings must agree.
func (o object) get(spellings ...string) node {
	found := o.all(spellings...)
	if len(found) == 0 {
		return node{r: o.r, key: spellings[0]}
	}
	for _, other := range found[1:] {
		if other.json() != found[0].json() {
			other.failAtKey(conflict, found[0].key, other.key)
		}
	}
	return found[0]
}

func (o object) require(spellings ...string) node {
	found := o.get(spellings...)
	if !found.present() {
		o.fail(missingKey, spellings[0])
	}
	return found
}

// enabled returns nil unless the object says whether it is on.
func (o object) enabled() *bool {
	var first node
	var wish *bool
	for _, n := range o.all("enabled", "enable", "isActive", "disabled") {
		on := *n.flag() != (fold(n.key) == "disabled")
		if wish != nil && *wish != on {
			n.failAtKey(conflict, first.key, n.key)
		}
		first, wish = n, &on
	}
	return wish
}

// knows reports whether a member's key has been asked for.
func (o object) knows(member int) bool {
	return slices.ContainsFunc(*o.known, func(known string) bool { return fold(known) == o.folded[member] })
}

// refuseOthers reports a key that nothing asked for. It is for the objects that only Queqiao
// reads, where a mistyped "confirm" or "pin" must not pass in silence.
func (o object) refuseOthers() {
	o.probe().closes(o)
	for i, member := range o.members {
		if !o.knows(i) {
			member.failAtKey(unknownKey, member.key, strings.Join(*o.known, ", "))
			return
		}
	}
}

// choose returns what n's text stands for. The choices' keys are folded, and shown lists the usual ones.
func choose[T any](n node, choices map[string]T, shown string) T {
	n.probe().offered(n.key, shown)
	choice, ok := choices[fold(n.text())]
	if !ok && n.present() {
		n.fail(unknownValue, n.key, shown)
	}
	return choice
}
