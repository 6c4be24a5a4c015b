package servers

import (
	"context"
	"io"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/api/console/tr"
	"queqiao/services/api/console/ui"
	"queqiao/services/api/console/web"
)

// maxShownRows keeps the preview of a large sheet to a few screens.
const maxShownRows = 50

func showSheet(ctx context.Context, r *web.Request) error {
	return r.Page(ctx, ui.Page{
		Title: tr.T(ctx, "Upload a spreadsheet", "上传表格"), Section: "/endpoints", Narrow: true,
		Back: ui.Link{Href: "/endpoints", Label: tr.T(ctx, "Endpoints", "接入点")},
	}, sheetPage())
}

// applySheet previews an uploaded sheet, and applies it when the preview's own button is pressed.
func applySheet(ctx context.Context, r *web.Request) error {
	preview, data := !r.Form.Bool("confirmed"), r.Form.Bytes("sheet")
	if err := r.Form.Err(); err != nil {
		return err
	}
	report, err := r.API.Config.ApplyFile(ctx, &v1.ApplyFileRequest{Source: &v1.ApplyFileRequest_Sheet{Sheet: data}, DryRun: preview})
	if why := cause.Of(err); why.GetCode() == "apply_refused" { // it has a line for each row
		return r.Show(ctx, sheetRefusal(why))
	} else if err != nil {
		return err
	}
	var changed []*v1.ConfigEntry
	added := 0
	for _, entry := range report.GetEntries() {
		if entry.GetAction() != v1.ConfigAction_CONFIG_ACTION_UNCHANGED {
			changed = append(changed, entry)
		}
		if entry.GetAction() == v1.ConfigAction_CONFIG_ACTION_CREATED {
			added++
		}
	}
	counts := tr.T(ctx, "New: %d. Changed: %d. Unchanged: %d.", "新增 %d 个，修改 %d 个，未变 %d 个。", added, len(changed)-added, len(report.GetEntries())-len(changed))
	if preview {
		return r.Show(ctx, sheetPreview(counts, changed))
	}
	return r.Done("/endpoints", counts)
}

func downloadExport(ctx context.Context, r *web.Request) error {
	exported, err := r.API.Config.ExportConfig(ctx, &v1.ExportConfigRequest{})
	if err != nil {
		return err
	}
	r.Writer.Header().Set("Content-Type", "application/json")
	r.Writer.Header().Set("Content-Disposition", `attachment; filename="queqiao.json"`)
	_, _ = io.WriteString(r.Writer, exported.GetText()) // only the browser's leaving makes it fail
	return nil
}

func changeText(ctx context.Context, change *v1.Change) string {
	label := tr.Pick(ctx, change.GetLabel(), change.GetLabelZh())
	if change.GetHidden() {
		return label
	}
	return tr.T(ctx, "%s: from “%s” to “%s”", "%s：由“%s”改为“%s”", label, change.GetFrom(), change.GetTo())
}
