package audit

import (
	"cmp"
	"context"
	"fmt"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/store"
)

// maxListed keeps the event of a request that changes a whole fleet to a few kilobytes.
const maxListed = 20

// What became of one of many things.
const (
	Added   = "added"
	Changed = "changed"
	Removed = "removed"
)

var kindsInChinese = map[string]string{
	"endpoint": "接入点", "server": "服务", "binding": "绑定", "group": "分组", "channel": "告警渠道", "user": "用户",
}

// Many gathers the changes of a request that acts on many things. It lists the first, and counts the rest.
type Many struct {
	changes []*v1.Change
	others  int
}

// Add notes what became of one thing. diff, which is called only if the thing is listed, says how it changed, if that is known.
func (m *Many) Add(kind, name, what string, diff func() []*v1.Change) {
	if len(m.changes) >= maxListed {
		m.others++
		return
	}
	name = store.Text(fmt.Sprintf("%.100s", name))
	field, en, zh := kind+"."+name, kind+" “"+name+"”", cmp.Or(kindsInChinese[kind], kind)+"“"+name+"”"
	changes := diff()
	if len(changes) == 0 {
		m.changes = append(m.changes, &v1.Change{Field: field, Label: en, LabelZh: zh, Hidden: true, To: what})
	}
	for _, c := range changes {
		m.changes = append(m.changes, &v1.Change{
			Field: field + "." + c.GetField(), Label: en + " " + c.GetLabel(), LabelZh: zh + c.GetLabelZh(),
			From: c.GetFrom(), To: c.GetTo(), Hidden: c.GetHidden(),
		})
	}
}

// Annotate adds what was gathered to the event of the RPC that ctx belongs to.
func (m *Many) Annotate(ctx context.Context) {
	Annotate(ctx, Note{Changes: m.changes})
	if n := m.others; n > 0 {
		Annotate(ctx, Note{Changes: []*v1.Change{{
			Field: fmt.Sprint(n, " more"), Label: fmt.Sprint(n, " more"), LabelZh: fmt.Sprint("另有 ", n, " 项"), Hidden: true, To: Changed,
		}}})
	}
}
