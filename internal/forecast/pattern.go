package forecast

import (
	"math"
	"slices"
)

// daysCompared is how many days show a daily pattern. A weekly one is looked for in all the weeks that are remembered.
const daysCompared = 14

// findPattern fills in the bursts that recur.
func (m *model) findPattern() {
	// A burst counts for the slots beside it too. So the spares are made before it, and it may come a little early or late.
	var around []int
	for s := m.first + 1; s+1 < m.now; s++ {
		around = append(around, max(m.size(s-1), m.size(s), m.size(s+1)))
	}
	if len(around) == 0 {
		return
	}
	past := past{around: around, first: m.first + 1, shares: map[int]float64{}}
	for today := m.now; today < m.now+day; today++ {
		days := past.samples(today, day)
		days = days[:min(len(days), daysCompared)]
		daily := past.recurs(days)
		began := today - day*slot(daysSinceFirstBurst(days))
		for s := today; s < today+week; s += day {
			m.recurring[s%week] = past.recurs(past.samples(s, week))
			if daily > 0 && !past.isDayOff(s, began) {
				m.recurring[s%week] = max(m.recurring[s%week], daily)
			}
		}
	}
}

// past has the largest burst around each slot that is over.
type past struct {
	around []int
	first  slot
	// shares remembers what share has found.
	shares map[int]float64
}

// samples returns the bursts around the slots that lie a multiple of period before s, the latest first.
func (p past) samples(s, period slot) []int {
	var sizes []int
	for earlier := s - period; earlier >= p.first; earlier -= period {
		if int(earlier-p.first) < len(p.around) {
			sizes = append(sizes, p.around[earlier-p.first])
		}
	}
	return sizes
}

// share is how much of the time there was a burst of at least that size.
func (p past) share(size int) float64 {
	if _, known := p.shares[size]; !known {
		p.shares[size] = float64(countAtLeast(p.around, size)) / float64(len(p.around))
	}
	return p.shares[size]
}

// recurs returns the burst to expect if the samples have more bursts than chance explains, and otherwise zero.
// It is the second largest, so that one outlier does not set it.
func (p past) recurs(samples []int) int {
	sizes := descending(slices.Clone(samples))
	for i, size := range sizes {
		if size > 0 && isNoAccident(i+1, len(sizes), p.share(size)) {
			return sizes[1]
		}
	}
	return 0
}

// daysSinceFirstBurst takes samples of each day, the latest first.
func daysSinceFirstBurst(days []int) int {
	count := len(days)
	for count > 0 && days[count-1] == 0 {
		count--
	}
	return count
}

// isDayOff reports whether this time of the week has been quiet ever since a daily pattern began, as at a weekend.
func (p past) isDayOff(s, began slot) bool {
	weeks := p.samples(s, week)
	weeks = weeks[:min(len(weeks), int((s-began)/week))]
	return len(weeks) > 0 && slices.Max(weeks) == 0
}

func countAtLeast(sizes []int, least int) int {
	count := 0
	for _, size := range sizes {
		if size >= least {
			count++
		}
	}
	return count
}

// accident is the probability below which something is taken for a pattern. It is small because a week has 336 slots
// in which chance can look like one.
const accident = 0.002

// isNoAccident reports whether so many hits in so many tries are unlikely, if each try hits with that probability.
// One hit never makes a pattern.
func isNoAccident(hits, tries int, probability float64) bool {
	if hits < 2 {
		return false
	}
	asMany := 0.0
	ways := 1.0
	for n := tries; n >= hits; n-- {
		asMany += ways * math.Pow(probability, float64(n)) * math.Pow(1-probability, float64(tries-n))
		ways *= float64(n) / float64(tries-n+1)
	}
	return asMany < accident
}
