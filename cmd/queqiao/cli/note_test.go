package cli

import "testing"

func TestNotesAndTheBuiltinServer(t *testing.T) {
	sh := start(t).shell
	sh.prints(`Kind:\s+builtin`, "server add own --kind builtin")
	sh.prints("hall", "endpoint add hall --outlet-only --time-zone Asia/Kathmandu")
	sh.prints("", "binding add own hall")
	sh.comesToPrint(`\d\d:\d\d:\d\d \+05:45 \(Asia/Kathmandu\)`, "call now -e hall")

	sh.prints("Added", "note add -e hall the key is under the mat")
	sh.prints("Notes added: 2. Replaced: 0.", "note upload -e hall --name care.md", writeFile(t, "# Wash\nBy hand.\n# Dry\nIn the shade.\n"))
	sh.prints(`care.md\s+Wash By hand.\n.*Dry.*\n.*owner\s+the key is under the mat`, "note list -e hall")
	sh.prints("under the mat", "call recall -e hall", `{"query":"keys"}`)
	sh.fails("Say what to delete", "note delete -e hall")
	sh.prints("Notes deleted: 2.", "note delete -e hall --file care.md")

	sh.prints(`Notify channel:\s+phnoe`, "server update own --notify-channel phnoe")
	sh.comesToPrint(`no enabled alert channel is named "phnoe"`, "server get own")
}
