// Package calendar finds where days begin in a named time zone.
package calendar

import (
	"path"
	"sync"
	"time"
	_ "time/tzdata" // containers and Windows have no time zones of their own

	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
)

// Quarter is the step on which every zone's days begin: Nepal is 5 h 45 min ahead of UTC.
const Quarter = 15 * time.Minute

// DefaultZone is where most of Xiaozhi's users are.
const DefaultZone = "Asia/Shanghai"

// BadZone is the failure of a name that Zone does not know.
var BadZone = &cause.Kind{
	Code: "bad_time_zone", Status: codes.InvalidArgument,
	EN: "The time zone is not known. Give a name such as Asia/Shanghai.",
	ZH: "无法识别该时区，请使用 Asia/Shanghai 这样的名称。",
}

var zones sync.Map // *time.Location by name, since loading one reads a file

// Zone returns the zone with a name such as "Asia/Shanghai", UTC for no name, and nil for
// any that would not mean the same on every machine.
func Zone(name string) *time.Location {
	if known, ok := zones.Load(name); ok {
		return known.(*time.Location)
	}
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local || name == "localtime" || name != "" && name != path.Clean(name) {
		return nil
	}
	zones.Store(name, zone)
	return zone
}

// Date returns the date that a zone has at a moment, as midnight in UTC.
func Date(at time.Time, zone *time.Location) time.Time {
	year, month, day := at.In(zone).Date()
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
}

// Start returns the first moment of a date in a zone. Daylight saving can skip or repeat its midnight.
func Start(date time.Time, zone *time.Location) time.Time {
	at := time.Date(date.Year(), date.Month(), date.Day(), 0, 0, 0, 0, zone).Add(-2 * time.Hour)
	for Date(at, zone).Before(date) {
		at = at.Add(Quarter)
	}
	return at
}

// Day returns the start of a zone's day that holds a moment, and the start of the next.
func Day(at time.Time, zone *time.Location) (start, end time.Time) {
	date := Date(at, zone)
	return Start(date, zone), Start(date.AddDate(0, 0, 1), zone)
}

// QuarterOf numbers the quarters of an hour since 1970.
func QuarterOf(at time.Time) int32 { return int32(at.Unix() / int64(Quarter/time.Second)) }
