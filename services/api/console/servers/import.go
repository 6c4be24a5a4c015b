package servers

import (
	"context"
	"slices"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

func showImport(ctx context.Context, r *web.Request) error {
	return r.Page(ctx, ui.SourcePage(ctx), importPage())
}

// importConfig previews a pasted file, and adds it when the preview's own button is pressed.
func importConfig(ctx context.Context, r *web.Request) error {
	preview := !r.Form.Bool("confirmed")
	report, err := r.API.Config.ImportConfig(ctx, &v1.ImportConfigRequest{
		Source: &v1.ImportConfigRequest_Text{Text: r.Form.Exact("text")}, DryRun: preview,
	})
	if err != nil {
		return err
	}
	var serverIDs []string
	for _, entry := range report.GetEntries() {
		if entry.GetKind() == "server" && entry.GetId() != "" {
			serverIDs = append(serverIDs, entry.GetId())
		}
	}
	next := section
	if ui.Guided(ctx) != "" {
		next = ui.Onward(ctx, "/bindings/choose")
	}
	switch {
	case preview || has(report, v1.ConfigAction_CONFIG_ACTION_SKIPPED) || !changesAnything(report):
		return r.Show(ctx, importReport(report, preview, next))
	case len(serverIDs) == 1:
		return r.Redirect(ui.AfterAdding(ctx, serverIDs[0]))
	}
	return r.Done(next, tr.T(ctx, "Imported.", "已导入。"))
}

func has(report *v1.ConfigReport, action v1.ConfigAction) bool {
	return slices.ContainsFunc(report.GetEntries(), func(entry *v1.ConfigEntry) bool { return entry.GetAction() == action })
}

func changesAnything(report *v1.ConfigReport) bool {
	return has(report, v1.ConfigAction_CONFIG_ACTION_CREATED) || has(report, v1.ConfigAction_CONFIG_ACTION_UPDATED)
}
