package forecast

import (
	"math"
	"slices"
	"time"
)

// Source says what a forecast rests on.
type Source string

// Sources.
const (
	// WeeklyPattern is bursts that have recurred at this time of the day or of the week.
	WeeklyPattern Source = "WeeklyPattern"
	// RecentBursts is bursts that follow no pattern.
	RecentBursts Source = "RecentBursts"
)

// Forecast is the burst to be ready for.
type Forecast struct {
	Machines int
	Source   Source
	// Until is when to ask again if no Machine comes. It is zero if the answer will not change.
	Until time.Time
}

// At returns the forecast for a time, and remembers its usual burst for the next. Bursts count as no larger than most.
func (h *History) At(now time.Time, most int) Forecast {
	if len(h.bursts) == 0 {
		h.usual = 0
		return Forecast{}
	}
	learned := h.learn(slotAt(now), most)
	learned.usual = learned.usualBurst(learned.now)
	h.usual = learned.usual
	forecast := learned.at(learned.now)
	changes := learned.now + 1
	for changes < learned.now+day && learned.at(changes).Machines == forecast.Machines {
		changes++
	}
	forecast.Until = changes.start()
	return forecast
}

// model is what the history says at one time.
type model struct {
	first, now slot
	// sizes has the burst of each slot from first to now.
	sizes []int
	// recurring has the burst to expect in each slot of the week, or zero.
	recurring [week]int
	// irregular are the slots with a burst that does not recur.
	irregular []slot
	// usual is the usual burst so far.
	usual int
}

func (h *History) learn(now slot, most int) *model {
	first := min(max(slotAt(h.since), now-remembered+1), now)
	m := &model{first: first, now: now, usual: h.usual, sizes: make([]int, now-first+1)}
	for s, machines := range h.bursts {
		if s >= first && s <= now {
			m.sizes[s-first] = min(machines, most)
		}
	}
	m.findPattern()
	for s := first; s <= now; s++ {
		if m.size(s) > 0 && m.recurring[s%week] == 0 {
			m.irregular = append(m.irregular, s)
		}
	}
	return m
}

func (m *model) size(s slot) int { return m.sizes[s-m.first] }

func (m *model) at(s slot) Forecast {
	recurring := m.recurring[s%week]
	recent := max(m.usualBurst(s), m.surge(s))
	if recurring > recent {
		return Forecast{Machines: recurring, Source: WeeklyPattern}
	}
	return Forecast{Machines: recent, Source: RecentBursts}
}

// irregularSince returns the sizes of the irregular bursts after a slot, the largest first.
func (m *model) irregularSince(after slot) []int {
	var sizes []int
	for _, s := range m.irregular {
		if s > after {
			sizes = append(sizes, m.size(s))
		}
	}
	return descending(sizes)
}

// descending sorts in place.
func descending(sizes []int) []int {
	slices.Sort(sizes)
	slices.Reverse(sizes)
	return sizes
}

// usualBurst is the size that irregular bursts reach about once a day. A spare that is taken less often is not worth
// its keep. On random demand a level that wavers is worse than a fixed one of the same cost, so it stays as it was for
// as long as chance can explain the difference.
func (m *model) usualBurst(at slot) int {
	// Demand that has ended must not keep its spares for weeks.
	if len(m.irregularSince(at-4*day)) == 0 {
		return 0
	}
	span := min(at-m.first+1, 4*week)
	days := int((span + day - 1) / day)
	chance := int(math.Sqrt(float64(days - 1)))
	sizes := m.irregularSince(at - span)
	reached := func(times int) int {
		if len(sizes) < times {
			return 0
		}
		return sizes[times-1]
	}
	return min(max(m.usual, reached(days+chance)), reached(days-chance))
}

// surgeSpan is how long a pool stays ready after an unusual run of bursts.
const surgeSpan = day / 4

// surge is the size that bursts have reached more often in the last hours than the pool's past makes likely.
func (m *model) surge(at slot) int {
	for i, size := range m.irregularSince(at - surgeSpan) {
		usual := float64(countAtLeast(m.irregularSince(m.first-1), size)) / float64(len(m.sizes))
		if isNoAccident(i+1, int(surgeSpan), usual) {
			return size
		}
	}
	return 0
}
