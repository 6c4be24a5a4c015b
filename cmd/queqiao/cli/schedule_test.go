package cli

import (
	"regexp"
	"testing"
)

func TestSchedulesAreAddedListedAndDeleted(t *testing.T) {
	sh := start(t).shell
	sh.prints("healthy", "server add notes --auth bearer --secret open-sesame --url "+guardedEcho(t))
	sh.prints("", "group add toys --server notes --default --time-zone Asia/Tokyo")
	sh.prints("", "endpoint add bear --outlet-only")
	sh.fails("no tool called", "schedule add bear ecko --after 20m")
	sh.fails("is not a time", "schedule add bear echo --at noon")
	sh.prints(`(?s)"text":"hi".*Repeat: +daily\nTime zone: +Asia/Tokyo`, "schedule add bear echo text=hi --at 19:30 --repeat daily")
	listed, _ := sh.try("schedule list bear")
	id := regexp.MustCompile(`[0-9a-f-]{36}`).FindString(listed)
	sh.prints("Tool: +echo", "schedule get "+id)
	sh.prints("Deleted", "schedule delete "+id)
	sh.fails("Nothing has that id", "schedule delete "+id)
}
