package schedule

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/width"
	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

const (
	day = 24 * time.Hour
	// maxDaysAhead reaches the next birthday, and catches a wrong year.
	maxDaysAhead = 400
	// spokenLayout is how a model, which knows no date, is told of a time.
	spokenLayout = "Monday 2006-01-02 15:04:05"
)

var (
	oneTime = &cause.Kind{
		Code: "schedule_needs_time", Status: codes.InvalidArgument,
		EN: `Give either "at", or an "after_seconds" above 0, and not both.`,
		ZH: "请指定执行时间（at），或大于 0 的延迟秒数（after_seconds），二者选其一。",
	}
	badTime = &cause.Kind{
		Code: "schedule_bad_time", Status: codes.InvalidArgument,
		EN: "%q is not a time. Use the 24-hour clock, as in 19:30, tomorrow 19:30, Monday 19:30 or 2027-03-01 19:30.",
		ZH: "无法识别时间 %q。请使用 24 小时制，如 19:30、明天 19:30、周一 19:30 或 2027-03-01 19:30。",
	}
	timePassed = &cause.Kind{
		Code: "schedule_time_passed", Status: codes.InvalidArgument,
		EN: "That time has passed. It is now %s in %s.",
		ZH: "该时间已经过去，现在是 %s（%s）。",
	}
	tooFar = &cause.Kind{
		Code: "schedule_too_far", Status: codes.InvalidArgument,
		EN: "A call can be scheduled at most %d days ahead.",
		ZH: "最多只能提前 %d 天设定。",
	}
	weekdayDaily = &cause.Kind{
		Code: "schedule_weekday_daily", Status: codes.InvalidArgument,
		EN: "A weekday and a daily repeat do not go together. Repeat it weekly, or leave the weekday out.",
		ZH: "指定了星期几就不能每天重复。请改为每周重复，或去掉星期几。",
	}
)

// A series is a schedule's due times.
type series struct {
	// wall is what the zone's clocks show at one of them, as if in UTC. None comes before it.
	wall time.Time
	step time.Duration // 0 for once
	zone *time.Location
}

func stepOf(repeat v1.Repeat) time.Duration {
	return map[v1.Repeat]time.Duration{v1.Repeat_REPEAT_DAILY: day, v1.Repeat_REPEAT_WEEKLY: 7 * day}[repeat]
}

// first returns due and, if the series repeats, enough of what follows for a daily one to meet each weekday.
func (s series) first(due time.Time) []time.Time {
	times := []time.Time{due}
	for s.step > 0 && len(times) < 7 {
		due = s.after(due)
		times = append(times, due)
	}
	return times
}

// after returns the first due time after t of a series that repeats.
func (s series) after(t time.Time) time.Time {
	for n := max(t.Sub(s.wall)/s.step-1, 0); ; n++ { // no zone is a whole step from UTC
		if due := moment(s.wall.Add(n*s.step), s.zone); due.After(t) {
			return due
		}
	}
}

// wallClock returns what a zone's clocks show at t, as if in UTC.
func wallClock(t time.Time, zone *time.Location) time.Time { return t.UTC().Add(offset(t, zone)) }

func offset(t time.Time, zone *time.Location) time.Duration {
	_, seconds := t.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}

// moment is the reverse of wallClock. A time that daylight saving repeats is its first, and one that it skips
// comes as much later as the clocks jump. time.Date promises neither.
func moment(wall time.Time, zone *time.Location) time.Time {
	before, after := wall.Add(-offset(wall.Add(-day), zone)), wall.Add(-offset(wall.Add(day), zone))
	if !wallClock(before, zone).Equal(wall) && wallClock(after, zone).Equal(wall) {
		return after
	}
	return before
}

// firstDue reads a request's time. Its error is a cause.
func firstDue(afterSeconds int64, at string, repeat v1.Repeat, zone *time.Location, now time.Time) (s series, due time.Time, err error) {
	s, at = series{step: stepOf(repeat), zone: zone}, strings.TrimSpace(width.Narrow.String(at))
	switch {
	case afterSeconds < 0 || (afterSeconds == 0) == (at == ""):
		return s, due, oneTime.New().On("at")
	case afterSeconds > 0:
		due = now.Add(time.Duration(min(afterSeconds, 1<<31)) * time.Second)
	default:
		if s.wall, due, err = s.read(at, now); err != nil {
			return s, due, err
		}
	}
	if s.wall.IsZero() {
		s.wall = wallClock(due, zone).Truncate(time.Second)
	}
	switch {
	case due.Sub(now) > maxDaysAhead*day:
		return s, due, tooFar.New(maxDaysAhead).On("at")
	case due.After(now):
		return s, due, nil
	case s.step == 0 || now.Sub(due) > maxDaysAhead*day:
		return s, due, timePassed.New(now.In(zone).Format(time.DateTime), zone.String()).On("at")
	}
	return s, s.after(now), nil
}

// timePattern has any date or weekday, the time of day, and any offset from UTC.
var timePattern = regexp.MustCompile(`^(?:([\d/-]+)[ T]+|(\pL+),? *)?(\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:\d\d)?$`)

// read returns the moment that at names, and the wall clock if at gives one. Without a date, it is the next such moment.
func (s series) read(at string, now time.Time) (wall, due time.Time, err error) {
	bad := badTime.New(at).On("at")
	today := wallClock(now, s.zone)
	parts := timePattern.FindStringSubmatch(inFigures(at, today))
	if parts == nil {
		return wall, due, bad
	}
	dayText, clockText, offsetText := strings.ReplaceAll(parts[1], "/", "-")+parts[2], parts[3], parts[4]
	if strings.Count(clockText, ":") == 1 {
		clockText += ":00"
	}
	dated, err := time.Parse("2006-1-2 15:04:05Z07:00", dayText+" "+clockText+offsetText)
	if err == nil {
		return wall, dated, nil
	}
	if wall, err = time.Parse("2006-1-2 15:04:05", dayText+" "+clockText); err == nil {
		return wall, moment(wall, s.zone), nil
	}

	wall, err = time.Parse(time.DateTime, today.Format(time.DateOnly)+" "+clockText)
	weekday, named := weekdayOf(dayText)
	next := series{wall: wall, step: day, zone: s.zone}
	switch {
	case err != nil, offsetText != "", dayText != "" && !named:
		return wall, due, bad
	case named && s.step == day:
		return wall, due, weekdayDaily.New().On("at")
	case named:
		next.wall, next.step = wall.AddDate(0, 0, int(weekday-today.Weekday()+7)%7), 7*day
	}
	if !moment(next.wall, s.zone).After(now) {
		next.wall = next.wall.Add(next.step)
	}
	return next.wall, moment(next.wall, s.zone), nil
}

// weekdayOf reads such names as Monday, mon, 周一 and 星期天.
func weekdayOf(name string) (time.Weekday, bool) {
	chinese := strings.NewReplacer("星期", "周", "礼拜", "周", "天", "日").Replace(name)
	for weekday, numeral := range []string{"日", "一", "二", "三", "四", "五", "六"} {
		english := strings.ToLower(time.Weekday(weekday).String())
		if slices.Contains([]string{english, english[:3]}, strings.ToLower(name)) || chinese == "周"+numeral {
			return time.Weekday(weekday), true
		}
	}
	return 0, false
}
