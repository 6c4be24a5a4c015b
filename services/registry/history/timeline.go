package history

import (
	"time"

	"queqiao/pkg/calendar"
)

// A span is a run of roll-ups of one step. Its end is not included.
type span struct {
	start, end time.Time
	step       time.Duration
}

// A timeline is the points of a chart, and the roll-ups that they are summed from.
type timeline struct {
	starts []time.Time
	whole  span
}

// oddMidnights are the times of day in UTC at which a day begins in the zones that are not whole hours from it:
// Newfoundland, the Marquesas, Chatham, parts of Australia, Myanmar, Nepal, India, Afghanistan and Iran.
var oddMidnights = []time.Duration{
	150 * time.Minute, 210 * time.Minute, 570 * time.Minute, 615 * time.Minute, 675 * time.Minute, 810 * time.Minute, 870 * time.Minute,
	915 * time.Minute, 1050 * time.Minute, 1095 * time.Minute, 1110 * time.Minute, 1170 * time.Minute, 1230 * time.Minute,
}

// hourPart returns the start of the hourly roll-up that holds a moment. An hour is cut wherever some zone's day begins
// in it, which makes 37 parts a day, where quarters would make 96.
func hourPart(at time.Time) time.Time {
	start, date := at.Truncate(time.Hour), at.Truncate(day)
	for _, offset := range oddMidnights {
		if midnight := date.Add(offset); midnight.After(start) && !midnight.After(at) {
			start = midnight
		}
	}
	return start
}

// newTimeline covers the time from start to end with whole steps. Outside UTC a day is made of hourly roll-ups.
func newTimeline(start, end time.Time, step time.Duration, zone *time.Location) timeline {
	t := timeline{whole: span{start: start.Truncate(step), step: step}}
	next := func(at time.Time) time.Time { return at.Add(step) }
	if step == day && zone != time.UTC {
		t.whole.start, _ = calendar.Day(start, zone)
		t.whole.step, next = time.Hour, func(at time.Time) time.Time {
			_, end := calendar.Day(at, zone)
			return end
		}
	}
	for t.whole.end = t.whole.start; t.whole.end.Before(end); t.whole.end = next(t.whole.end) {
		t.starts = append(t.starts, t.whole.end)
	}
	return t
}

// coarsest covers s with the fewest roll-ups: days of UTC where they fit, and its own step at either end.
func (s span) coarsest() []span {
	first, last := s.start.Add(day-1).Truncate(day), s.end.Truncate(day)
	if s.step == day || !first.Before(last) {
		return []span{s}
	}
	return []span{{s.start, first, s.step}, {first, last, day}, {last, s.end, s.step}}
}
