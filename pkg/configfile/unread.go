package configfile

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

// maxUnread is as many keys as one sentence can list.
const maxUnread = 20

var notRead = problem("not_read",
	"Queqiao does not read these settings, so they have no effect: %s.", "鹊桥不会读取这些设置，它们不会生效：%s。")

// holdsObject reports whether a key's value is an object, and does not count as asking for it.
func (o object) holdsObject(key string) bool {
	i := slices.Index(o.folded, fold(key))
	return i >= 0 && o.members[i].is('{')
}

// section returns another program's nested settings, of which those that nothing asks for are reported
// with o's. A value that is not an object belongs to yet another program, and gives an empty section.
func (o object) section(key string) object {
	if !o.holdsObject(key) {
		return node{r: o.r, key: key}.object()
	}
	section := o.get(key).object()
	*o.sections = append(*o.sections, section)
	return section
}

func (o object) requireSection(key string) object {
	if !o.holdsObject(key) {
		o.fail(missingKey, key)
	}
	return o.section(key)
}

// unread returns the members that say something and that nothing asked for, keyed by their paths.
func (o object) unread() []node {
	known := map[string]bool{"$schema": true}
	for _, key := range *o.known {
		known[fold(key)] = true
	}
	var members []node
	for i, member := range o.members {
		if !known[o.folded[i]] && member.present() && !member.isEmpty() {
			members = append(members, member)
		}
	}
	for _, section := range *o.sections {
		for _, member := range section.unread() {
			member.key = section.key + "." + member.key
			members = append(members, member)
		}
	}
	return members
}

func (n node) isEmpty() bool {
	switch value := n.value.Value.(type) {
	case *hujson.Object:
		return len(value.Members) == 0
	case *hujson.Array:
		return len(value.Elements) == 0
	}
	return false
}

// noteUnread gives one notice for all of an entry's unread settings, placed at the first.
func (r *reader) noteUnread(kind, name string, unread []node) {
	if len(unread) == 0 {
		return
	}
	slices.SortFunc(unread, func(a, b node) int { return a.keyAt - b.keyAt })
	var keys []string
	for _, member := range unread[:min(len(unread), maxUnread)] {
		keys = append(keys, strconv.Quote(member.key))
	}
	if len(unread) > maxUnread {
		keys = append(keys, "…")
	}
	notice := r.file.Place(unread[0].keyAt, notRead.New(strings.Join(keys, ", ")))
	r.config.Notices = append(r.config.Notices, &v1.ConfigEntry{Kind: kind, Name: name, Cause: notice.Cause})
}
