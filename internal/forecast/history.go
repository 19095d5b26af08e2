// Package forecast learns from a pool's own demand how many spares are worth keeping.
//
// A Machine waits if more Machines come within one boot than there are spares. So all that is remembered is the size
// of each half hour's largest burst.
package forecast

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

// BurstLength is about how long it takes to refill a spare. Machines that come within it are one burst.
const BurstLength = 10 * time.Minute

// slot numbers the half hours since 1970.
type slot int

const slotLength = 30 * time.Minute

// Lengths of time in slots.
const (
	day        slot = 48
	week            = 7 * day
	remembered      = 4*week + day
)

func slotAt(t time.Time) slot { return slot(t.Unix() / int64(slotLength.Seconds())) }

func (s slot) start() time.Time { return time.Unix(int64(s)*int64(slotLength.Seconds()), 0).UTC() }

// History is the bursts that a pool has seen.
type History struct {
	since  time.Time
	bursts map[slot]int
	// usual is the last forecast's usual burst.
	usual int
}

const timeOfDay = "15:04"

// Read returns the history in a status, or begins one. It skips what is too old, in the future, or damaged.
func Read(stored *v1alpha1.DemandHistory, now time.Time) *History {
	history := &History{since: now.Truncate(time.Second), bursts: map[slot]int{}}
	if stored == nil {
		return history
	}
	history.since = stored.Since.Time
	history.usual = int(stored.UsualBurst)
	for _, date := range stored.Days {
		for entry := range strings.FieldsSeq(date.Bursts) {
			clock, count, _ := strings.Cut(entry, "=")
			at, badTime := time.Parse(time.DateOnly+timeOfDay, date.Date+clock)
			machines, badCount := strconv.Atoi(count)
			age := slotAt(now) - slotAt(at)
			if badTime == nil && badCount == nil && age >= 0 && age < remembered {
				history.Note(at, machines)
			}
		}
	}
	return history
}

// Since is when the history was begun.
func (h *History) Since() time.Time { return h.since }

// Note adds a burst that ended at a time. Noting it again changes nothing.
func (h *History) Note(at time.Time, machines int) {
	if machines > h.bursts[slotAt(at)] {
		h.bursts[slotAt(at)] = machines
	}
}

// Stored returns the history as a status keeps it.
func (h *History) Stored() *v1alpha1.DemandHistory {
	stored := &v1alpha1.DemandHistory{Since: metav1.NewTime(h.since), UsualBurst: int32(h.usual)}
	for _, s := range slices.Sorted(maps.Keys(h.bursts)) {
		date := s.start().Format(time.DateOnly)
		entry := fmt.Sprintf("%s=%d", s.start().Format(timeOfDay), h.bursts[s])
		last := len(stored.Days) - 1
		if last >= 0 && stored.Days[last].Date == date {
			stored.Days[last].Bursts += " " + entry
		} else {
			stored.Days = append(stored.Days, v1alpha1.DemandDay{Date: date, Bursts: entry})
		}
	}
	return stored
}
