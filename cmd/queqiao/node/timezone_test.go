package node

import "testing"

func TestServeTakesTheMachinesZoneOnlyIfSomeoneChoseIt(t *testing.T) {
	for _, c := range []struct{ tz, system, want string }{
		{"", "/usr/share/zoneinfo/Europe/Berlin", "Europe/Berlin"},
		{"", "/var/db/timezone/zoneinfo/America/New_York", "America/New_York"},
		{"", "Europe/Paris", "Europe/Paris"},
		{":Asia/Tokyo", "/usr/share/zoneinfo/Europe/Berlin", "Asia/Tokyo"},
		{"", "/usr/share/zoneinfo/Etc/UTC", "Asia/Shanghai"},
		{"UTC", "/usr/share/zoneinfo/Europe/Berlin", "Asia/Shanghai"},
		{"Mars/Olympus", "elsewhere", "Asia/Shanghai"},
	} {
		if got := machineZone(func(string) (string, bool) { return c.tz, c.tz != "" }, c.system); got != c.want {
			t.Errorf("with TZ=%q and %s from the system, the zone is %s, want %s", c.tz, c.system, got, c.want)
		}
	}
}
