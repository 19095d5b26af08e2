package calendar

import (
	"time"

	"github.com/robfig/cron/v3"
)

// Window is a stretch of time that recurs. Its starts are times on a zone's clocks, and its length is time that passes.
type Window struct {
	// starts is read as if the zone's clocks showed UTC.
	starts cron.SpecSchedule
	length time.Duration
	zone   *time.Location
}

// everyHour has a bit for each hour of the day, as cron.SpecSchedule has them.
const everyHour = 1<<24 - 1

// startAfter returns the first start that is later than t.
//
// When the clocks change it does as cron does: a start in the hour that is skipped comes at the change, and one in the
// hour that is repeated comes only the first time. The library would drop the one and double the other.
func (w Window) startAfter(t time.Time) time.Time {
	if w.starts.Hour&everyHour == everyHour {
		inZone := w.starts
		inZone.Location = w.zone
		return inZone.Next(t)
	}
	shown := w.clockAt(t)
	for {
		shown = w.starts.Next(shown)
		if shown.IsZero() {
			return shown
		}
		start := w.firstShowing(shown)
		if start.After(t) {
			return start
		}
	}
}

// clockAt returns what the zone's clocks show at t, as a time in UTC.
func (w Window) clockAt(t time.Time) time.Time { return t.UTC().Add(w.offsetAt(t)) }

func (w Window) offsetAt(t time.Time) time.Duration {
	_, seconds := t.In(w.zone).Zone()
	return time.Duration(seconds) * time.Second
}

// firstShowing returns when the zone's clocks first show a time, or jump over it.
func (w Window) firstShowing(shown time.Time) time.Time {
	dayBefore := shown.Add(-24 * time.Hour)
	_, change := dayBefore.In(w.zone).ZoneBounds()
	unchanged := shown.Add(-w.offsetAt(dayBefore))
	if change.IsZero() || unchanged.Before(change) {
		return unchanged
	}
	changed := shown.Add(-w.offsetAt(change))
	if changed.Before(change) {
		return change
	}
	return changed
}

// endAround returns the end of the last occurrence that is open at t, or zero if none is.
func (w Window) endAround(t time.Time) time.Time {
	start := w.startAfter(t.Add(-w.length))
	if start.IsZero() || start.After(t) {
		return time.Time{}
	}
	// A long window that starts often has too many occurrences to walk through, so the last is found by halving.
	for noneAfter := t; noneAfter.Sub(start) >= time.Minute; {
		middle := start.Add(noneAfter.Sub(start) / 2)
		later := w.startAfter(middle)
		if later.IsZero() || later.After(t) {
			noneAfter = middle
		} else {
			start = later
		}
	}
	return start.Add(w.length)
}

// Windows are open while any of them is.
type Windows []Window

// State is how some windows stand at one time.
type State struct {
	Open bool
	// OpenUntil is when they close, if they are open. Windows that never close are open at least until then.
	OpenUntil time.Time
	// Next is when they open again. It is zero for windows that never close.
	Next time.Time
}

// Changes is when the state is out of date.
func (s State) Changes() time.Time {
	if s.Open {
		return s.OpenUntil
	}
	return s.Next
}

// mostJoined is how many occurrences that follow each other without a gap are looked through for one that ends.
const mostJoined = 1000

// At returns the state at a time.
func (windows Windows) At(now time.Time) State {
	var state State
	closed := now
	for range mostJoined {
		end := windows.endAround(closed)
		if end.IsZero() {
			state.Next = windows.startAfter(closed).UTC()
			return state
		}
		state.Open = true
		state.OpenUntil = end.UTC()
		closed = end
	}
	return state
}

func (windows Windows) endAround(t time.Time) time.Time {
	var last time.Time
	for _, window := range windows {
		end := window.endAround(t)
		if end.After(last) {
			last = end
		}
	}
	return last
}

func (windows Windows) startAfter(t time.Time) time.Time {
	var first time.Time
	for _, window := range windows {
		start := window.startAfter(t)
		if !start.IsZero() && (first.IsZero() || start.Before(first)) {
			first = start
		}
	}
	return first
}
