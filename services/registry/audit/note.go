package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

// A Note is what a handler knows of its change, and the request and response do not tell.
type Note struct {
	// TenantIDs are the tenants whose logs get the event. The default is the one that the RPC acts in, if any.
	TenantIDs            []string
	TargetID, TargetName string
	// Changes must hold no secret. Those that change nothing are left out.
	Changes []*v1.Change
}

type noteKey struct{}

// Annotate adds to the event of the RPC that ctx belongs to. What it says replaces what was said of
// the same thing before, so a transaction that is run again is recorded once.
func Annotate(ctx context.Context, more Note) {
	note, ok := ctx.Value(noteKey{}).(*Note)
	if !ok {
		return
	}
	if len(more.TenantIDs) > 0 {
		note.TenantIDs = more.TenantIDs
	}
	note.TargetID, note.TargetName = cmp.Or(more.TargetID, note.TargetID), cmp.Or(more.TargetName, note.TargetName)
	for _, change := range more.Changes {
		if change.GetFrom() != change.GetTo() {
			others := slices.DeleteFunc(note.Changes, func(c *v1.Change) bool { return c.GetField() == change.GetField() })
			note.Changes = append(others, change)
		}
	}
}

// Change describes a field that went from one value to another.
func Change[T any](field string, from, to T) *v1.Change {
	return &v1.Change{Field: field, From: text(from), To: text(to)}
}

// text spells an enum's value without its type's prefix, as in "editor", and an unspecified one as "".
func text(value any) string {
	enum, ok := value.(protoreflect.Enum)
	if !ok {
		return fmt.Sprint(value)
	}
	if enum.Number() == 0 {
		return ""
	}
	prefix := strings.TrimSuffix(string(enum.Descriptor().Values().Get(0).Name()), "UNSPECIFIED")
	return strings.ToLower(strings.TrimPrefix(fmt.Sprint(enum), prefix))
}
