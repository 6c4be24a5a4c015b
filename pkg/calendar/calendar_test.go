package calendar

import (
	"testing"
	"time"
)

func TestDaysBeginAtTheirFirstMoment(t *testing.T) {
	for _, c := range []struct {
		zone, date, start string
		length            time.Duration
	}{
		{"", "2026-03-08", "2026-03-08 00:00:00", 24 * time.Hour},
		{"Asia/Kathmandu", "2026-03-08", "2026-03-07 18:15:00", 24 * time.Hour},
		{"America/New_York", "2026-03-08", "2026-03-08 05:00:00", 23 * time.Hour},
		{"Australia/Lord_Howe", "2026-04-05", "2026-04-04 13:00:00", 24*time.Hour + 30*time.Minute},
		{"America/Havana", "2024-03-10", "2024-03-10 05:00:00", 23 * time.Hour}, // no midnight
		{"America/Havana", "2024-11-03", "2024-11-03 04:00:00", 25 * time.Hour}, // two
	} {
		noon, _ := time.ParseInLocation(time.DateTime, c.date+" 12:00:00", Zone(c.zone))
		start, end := Day(noon, Zone(c.zone))
		if got := start.UTC().Format(time.DateTime); got != c.start || end.Sub(start) != c.length {
			t.Errorf("%s in %s begins at %s UTC and lasts %v", c.date, c.zone, got, end.Sub(start))
		}
	}
}

func TestNamesThatDependOnTheMachineAreRefused(t *testing.T) {
	for _, name := range []string{"Local", "localtime", "Asia//Shanghai", "Beijing", "+08:00"} {
		if Zone(name) != nil {
			t.Errorf("%q was accepted", name)
		}
	}
}
