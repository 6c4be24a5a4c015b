package cli

import (
	"strings"
	"testing"
)

func TestUsageIsCompleteAndCapsAreSet(t *testing.T) {
	app := start(t)
	sh := app.shell
	sh.prints("No calls", "usage")
	sh.prints("healthy", "server add notes --auth bearer --secret open-sesame --url "+guardedEcho(t))
	sh.fails("must name a time zone", "group add toys --daily-cap 9 --time-zone Beijing")
	sh.prints(`Daily cap: +9\nTime zone: +Asia/Shanghai`, "group add toys --server notes --default --daily-cap 9 --time-zone Asia/Shanghai")
	sh.prints(`Daily cap: +1\b`, "endpoint add 007 --outlet-only --daily-cap 1")
	sh.prints("", "call echo --endpoint 007")
	if out, err := sh.try("call echo --endpoint 007"); err == nil || !strings.Contains(out+err.Error(), "1 calls a day") {
		t.Errorf("a call over the cap printed %q, and ended with %v", out, err)
	}
	sh.comesToPrint(`(?s)007 +2 +1\n.*calls 2, errors 1`, "usage --group toys --since 2000-01")
	sh.prints(`notes +echo +\d{4}-\d\d +\d`, "usage --by tool --per month --since 2000-01")
	sh.prints(`,'007,2,1,false,`, "usage --csv --since 2000-01")
	sh.fails(`No group is named "tyos"`, "usage --group tyos")
	sh.fails("Write a day as", "usage --since 7d")
	if _, note, _ := sh.run("history list -n 1"); !strings.Contains(note, "Only the newest 1") {
		t.Errorf("a list that was cut said %q", note)
	}

	// More than a page, of endpoints that are gone.
	app.registry.Exec(t, `SELECT add_usage((extract(epoch FROM now()) / 900)::integer - 1, array_agg((SELECT tenant_id FROM groups)),
		array_agg(gen_random_uuid()), array_agg((SELECT id FROM servers)), array_agg('echo'::text), array_agg(1), array_agg(0), array_agg(1))
		FROM generate_series(1, 2000)`)
	if rows := strings.Count(sh.prints("", "usage --csv --since 2000-01"), "\n"); rows != 2001 {
		t.Errorf("the file has %d rows, want 2001", rows)
	}
}
