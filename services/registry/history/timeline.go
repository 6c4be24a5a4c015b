package history

import "time"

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

// newTimeline covers the time from start to end with whole steps. Outside UTC a day is made of the
// hours that begin on its date, so it follows daylight saving, and starts at 00:30 in a zone such as India's.
func newTimeline(start, end time.Time, step time.Duration, zone *time.Location) timeline {
	stored, startsPoint := step, func(time.Time) bool { return true }
	if step == day && zone != time.UTC {
		stored = time.Hour
		startsPoint = func(at time.Time) bool { return at.In(zone).Day() != at.Add(-time.Hour).In(zone).Day() }
	}
	at := start.Truncate(stored)
	for !startsPoint(at) {
		at = at.Add(-stored)
	}
	t := timeline{whole: span{start: at, step: stored}}
	for ; at.Before(end) || !startsPoint(at); at = at.Add(stored) {
		if startsPoint(at) {
			t.starts = append(t.starts, at)
		}
	}
	t.whole.end = at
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
