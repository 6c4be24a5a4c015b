package console

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"

	"queqiao/e2e/harness"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

func TestUploadingASheet(t *testing.T) {
	t.Parallel()
	w := newWorld(t, harness.Options{})
	w.addEndpoint(&v1.Endpoint{Name: "bear"})
	b := w.ownerAt(t, desk)
	upload := func(text string) {
		file := filepath.Join(t.TempDir(), "toys.csv")
		must(0, os.WriteFile(file, []byte(text), 0o600)).in(t)
		b.do(chromedp.SetUploadFiles(chromedp.CSS("[type=file]"), []string{file}))
		b.waitFor(`!document.querySelector("button[name=confirmed]")`) // it was for another file
		b.click("Preview")
	}
	b.open("/endpoints")
	b.click("Upload a spreadsheet")
	b.see("CSV or xlsx file")
	upload("名称;child\nbear;1.2E+17\n")
	b.see("Nothing was changed", "Row 2")
	upload("名称;child\nbear;006\n")
	b.see("“006”")
	upload("名称;child\nbear;007\n")
	b.see("“007”")
	b.click("Apply these changes")
	b.see("Add an endpoint", "Changed: 1.")
}
