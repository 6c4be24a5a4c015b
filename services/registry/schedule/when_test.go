package schedule

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"queqiao/pkg/calendar"
	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/store"
)

const (
	once, daily, weekly = v1.Repeat_REPEAT_ONCE, v1.Repeat_REPEAT_DAILY, v1.Repeat_REPEAT_WEEKLY
	layout              = "2006-01-02 15:04 -0700"
)

func parse(t *testing.T, text string) time.Time {
	t.Helper()
	at, err := time.Parse(layout, text)
	if err != nil {
		t.Fatal(err)
	}
	return at
}

func TestRepeatsKeepTheirTimeOfDayAcrossDaylightSaving(t *testing.T) {
	for _, c := range []struct {
		zone, now, at string
		repeat        v1.Repeat
		want          []string
	}{
		{"Europe/Berlin", "2027-03-26 12:00 +0100", "07:00", daily, []string{"2027-03-27 07:00 +0100", "2027-03-28 07:00 +0200", "2027-03-29 07:00 +0200"}},
		// 02:30 is skipped in spring, and comes twice in autumn.
		{"Europe/Berlin", "2027-03-26 12:00 +0100", "02:30", daily, []string{"2027-03-27 02:30 +0100", "2027-03-28 03:30 +0200", "2027-03-29 02:30 +0200"}},
		{"Europe/Berlin", "2027-03-27 12:00 +0100", "02:30", daily, []string{"2027-03-28 03:30 +0200", "2027-03-29 02:30 +0200"}},
		{"Europe/Berlin", "2027-10-30 12:00 +0200", "02:30", daily, []string{"2027-10-31 02:30 +0200", "2027-11-01 02:30 +0100"}},
		{"America/New_York", "2027-03-01 12:00 -0500", "Sunday 02:30", weekly, []string{"2027-03-07 02:30 -0500", "2027-03-14 03:30 -0400", "2027-03-21 02:30 -0400"}},
		{"America/New_York", "2027-10-30 12:00 -0400", "sun 01:30", weekly, []string{"2027-10-31 01:30 -0400", "2027-11-07 01:30 -0400", "2027-11-14 01:30 -0500"}},
		{"Australia/Lord_Howe", "2027-10-02 12:00 +1030", "02:15", daily, []string{"2027-10-03 02:45 +1100", "2027-10-04 02:15 +1100"}},
		{"America/Havana", "2027-03-13 12:00 -0500", "00:00", daily, []string{"2027-03-14 01:00 -0400", "2027-03-15 00:00 -0400"}},
	} {
		zone := calendar.Zone(c.zone)
		times, due, err := firstDue(0, c.at, c.repeat, zone, parse(t, c.now))
		if err != nil {
			t.Fatal(err)
		}
		for i, want := range c.want {
			if got := due.In(zone).Format(layout); got != want {
				t.Errorf("%s in %s from %s: time %d is %s, want %s", c.at, c.zone, c.now, i, got, want)
			}
			due = times.after(due)
		}
	}
}

func TestADailyScheduleIsDueOnceOnEachDateOfAYear(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range []string{"Europe/London", "America/Los_Angeles", "Pacific/Auckland", "Pacific/Chatham", "Africa/Casablanca", "Asia/Shanghai"} {
		zone := calendar.Zone(name)
		for quarter := range 16 { // the hours in which clocks change
			wall := time.Date(2027, 1, 1, 0, 15*quarter, 0, 0, time.UTC)
			times, due := series{wall, day, zone}, moment(wall, zone)
			for n := 1; n <= 365; n++ {
				next := times.after(due)
				late := wallClock(next, zone).Sub(wall.AddDate(0, 0, n))
				if between := due.Add(time.Duration(random.Int64N(int64(next.Sub(due))))); late < 0 || late > time.Hour || !times.after(between).Equal(next) {
					t.Fatalf("in %s, after %s comes %s, and after %s comes %s", name, due.In(zone), next.In(zone), between, times.after(between))
				}
				due = next
			}
		}
	}
}

func TestTimesAsPeopleAndModelsWriteThem(t *testing.T) {
	zone, now := calendar.Zone("Asia/Shanghai"), parse(t, "2027-01-06 12:00 +0800") // a Wednesday
	for _, c := range []struct {
		after  int64
		at     string
		repeat v1.Repeat
		want   string // a time, or a cause
	}{
		{1200, "", once, "2027-01-06 12:20 +0800"},
		{0, " 19：30 ", once, "2027-01-06 19:30 +0800"},
		{0, "7:05", once, "2027-01-07 07:05 +0800"},
		{0, "12:00:00", daily, "2027-01-07 12:00 +0800"},
		{0, "Tuesday, 09:00", once, "2027-01-12 09:00 +0800"},
		{0, "SAT 09:00", once, "2027-01-09 09:00 +0800"},
		{0, "周三 09:00", weekly, "2027-01-13 09:00 +0800"},
		{0, "星期三13:00", weekly, "2027-01-06 13:00 +0800"},
		{0, "星期天 9:00", once, "2027-01-10 09:00 +0800"},
		{0, "2027-03-01T19:30", once, "2027-03-01 19:30 +0800"},
		{0, "2027/3/1 19:30", once, "2027-03-01 19:30 +0800"},
		{0, "2027-03-01T19:30:00.000Z", once, "2027-03-02 03:30 +0800"},
		{0, "2027-03-01 19:30+09:00", once, "2027-03-01 18:30 +0800"},
		{0, "2027-01-04 08:00", weekly, "2027-01-11 08:00 +0800"},
		{0, "2027-01-04 08:00", once, "schedule_time_passed"},
		{0, "0001-01-01 08:00", daily, "schedule_time_passed"},
		{0, "2029-01-04 08:00", once, "schedule_too_far"},
		{1 << 62, "", once, "schedule_too_far"},
		{0, "", daily, "schedule_needs_time"},
		{-5, "", once, "schedule_needs_time"},
		{60, "19:30", once, "schedule_needs_time"},
		{0, "Monday 19:30", daily, "schedule_weekday_daily"},
		{0, "7:30 pm", once, "2027-01-06 19:30 +0800"},
		{0, "12:15AM", once, "2027-01-07 00:15 +0800"},
		{0, "Friday 12 pm", once, "2027-01-08 12:00 +0800"},
		{0, "下午3:00", once, "2027-01-06 15:00 +0800"},
		{0, "晚上 20:05", once, "2027-01-06 20:05 +0800"},
		{0, "中午1点5分", once, "2027-01-06 13:05 +0800"},
		{0, "19点30", once, "2027-01-06 19:30 +0800"},
		{0, "周五晚上8点", weekly, "2027-01-08 20:00 +0800"},
		{0, "tomorrow 13:00", once, "2027-01-07 13:00 +0800"},
		{0, "Tomorrow at 7 am", daily, "2027-01-07 07:00 +0800"},
		{0, "明早7点半", once, "2027-01-07 07:30 +0800"},
		{0, "今晚10点", once, "2027-01-06 22:00 +0800"},
		{0, "后天 9:00", once, "2027-01-08 09:00 +0800"},
		{0, "2027年3月1日 下午2点", once, "2027-03-01 14:00 +0800"},
		{0, "today 07:00", once, "schedule_time_passed"},
		{0, "3点", once, "schedule_bad_time"},
		{0, "晚上12点", once, "schedule_bad_time"},
		{0, "上午15:00", once, "schedule_bad_time"},
		{0, "上午7:00 pm", once, "schedule_bad_time"},
		{0, "下周一 早上7点", once, "schedule_bad_time"},
		{0, "大后天 9:00", once, "schedule_bad_time"},
		{0, "119:30 pm", once, "schedule_bad_time"},
		{0, "tomorrow", once, "schedule_bad_time"},
		{0, "20", once, "schedule_bad_time"},
		{0, "24:30", once, "schedule_bad_time"},
		{0, "119:30", once, "schedule_bad_time"},
		{0, "07:00Z", once, "schedule_bad_time"},
		{0, "2027-02-30 07:00", once, "schedule_bad_time"},
		{0, "2027-03-119:30", once, "schedule_bad_time"},
		{0, "2027-03-01", once, "schedule_bad_time"},
	} {
		_, due, err := firstDue(c.after, c.at, c.repeat, zone, now)
		got := due.In(zone).Format(layout)
		if err != nil {
			got = cause.Of(err).GetCode()
		}
		if got != c.want {
			t.Errorf("after %d, at %q, %v = %s, want %s", c.after, c.at, c.repeat, got, c.want)
		}
	}
}

func TestOurMigrationsMakeTheTablesThatThisRiverNeeds(t *testing.T) {
	migrator, err := rivermigrate.New(riverpgxv5.New(nil), nil)
	if err != nil {
		t.Fatal(err)
	}
	if all := migrator.AllVersions(); all[len(all)-1].Version != store.JobQueueVersion {
		t.Errorf("River's tables are at version %d: add a migration to it", all[len(all)-1].Version)
	}
}
