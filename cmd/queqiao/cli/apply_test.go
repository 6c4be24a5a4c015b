package cli

import (
	"os"
	"path/filepath"
	"testing"
)

func TestApplyAndExport(t *testing.T) {
	sh := start(t).shell
	file := writeFile(t, `{"groups": {"toys": {"servers": []}}, "endpoints": {"bear": {"outletOnly": true, "vars": {"child": "${CHILD}"}}}}`)
	sh.fails("Give the file", "apply")
	sh.with("CHILD=c1").prints(`\+ endpoint bear`, "apply -f", file)

	sheet := filepath.Join(t.TempDir(), "toys.CSV")
	if err := os.WriteFile(sheet, []byte("Name;Groups;child\nbear;toys;007\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	sh.prints(`(?s)child: "c1" → "007".*dry run`, "apply --dry-run -f", sheet)
	sh.prints(`1 changed`, "apply -f", sheet)
	sh.prints(`^0 added, 0 changed, 0 removed, 2 unchanged`, "apply --prune -f", writeFile(t, sh.prints(`"child": "007"`, "export")))
	sh.with("QUEQIAO_TOKEN="+sh.prints(`^\S+$`, "key create factory --enrol toys")).fails("enrols devices", "export")

	empty := writeFile(t, `{"mcpServers": {}}`)
	sh.prints(`stay unless you prune: bear, toys`, "apply -f", empty)
	sh.fails("add --yes", "apply --prune -f "+empty)
	sh.prints(`2 removed`, "apply --prune --yes -f", empty)
}
