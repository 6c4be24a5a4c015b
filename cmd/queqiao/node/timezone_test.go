package node

import (
	"os"
	"path/filepath"
	"testing"
)

func TestServeTakesTheMachinesZoneOnlyIfSomeoneChoseIt(t *testing.T) {
	for _, c := range []struct{ tz, link, want string }{
		{"", "/usr/share/zoneinfo/Europe/Berlin", "Europe/Berlin"},
		{"", "/var/db/timezone/zoneinfo/America/New_York", "America/New_York"},
		{":Asia/Tokyo", "/usr/share/zoneinfo/Europe/Berlin", "Asia/Tokyo"},
		{"", "/usr/share/zoneinfo/Etc/UTC", "Asia/Shanghai"},
		{"UTC", "/usr/share/zoneinfo/Europe/Berlin", "Asia/Shanghai"},
		{"Mars/Olympus", "elsewhere", "Asia/Shanghai"},
	} {
		localtime := filepath.Join(t.TempDir(), "localtime")
		if err := os.Symlink(c.link, localtime); err != nil {
			t.Fatal(err)
		}
		if got := machineZone(func(string) (string, bool) { return c.tz, c.tz != "" }, localtime); got != c.want {
			t.Errorf("with TZ=%q and a link to %s, the zone is %s, want %s", c.tz, c.link, got, c.want)
		}
	}
}
