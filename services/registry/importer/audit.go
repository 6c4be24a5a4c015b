package importer

import (
	"context"
	"strings"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/audit"
)

// auditReport tells the audit log what a load did. What cannot be seen afterwards comes first, since the list is cut short.
func auditReport(ctx context.Context, report *v1.ConfigReport) {
	var many audit.Many
	for _, done := range []struct {
		action v1.ConfigAction
		word   string
	}{{removed, audit.Removed}, {updated, audit.Changed}, {created, audit.Added}} {
		for _, entry := range report.GetEntries() {
			if entry.GetAction() == done.action {
				many.Add(entry.GetKind(), entry.GetName(), done.word, func() []*v1.Change { return withoutValues(entry.GetChanges()) })
			}
		}
	}
	many.Annotate(ctx)
}

// withoutValues hides the variables' values that endpointChanges gives, since viewers read the audit log.
func withoutValues(changes []*v1.Change) (hidden []*v1.Change) {
	for _, change := range changes {
		if strings.HasPrefix(change.GetField(), "vars.") {
			what := "replaced"
			if change.GetFrom() == "" {
				what = "set"
			} else if change.GetTo() == "" {
				what = audit.Removed
			}
			change = &v1.Change{Field: change.GetField(), Label: change.GetLabel(), LabelZh: change.GetLabelZh(), Hidden: true, To: what}
		}
		hidden = append(hidden, change)
	}
	return hidden
}
