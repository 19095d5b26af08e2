package forecast

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

var monday = time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)

func at(day int, hour float64) time.Time {
	return monday.AddDate(0, 0, day).Add(time.Duration(hour * float64(time.Hour)))
}

func historyOf(machines int, hour float64, days ...int) *History {
	history := Read(nil, monday)
	for _, day := range days {
		history.Note(at(day, hour), machines)
	}
	return history
}

func TestAWorkingWeekIsLearnedWithItsWeekend(t *testing.T) {
	history := historyOf(6, 8, 0, 1, 2, 3, 4, 7, 8, 9, 10, 11)

	assert.Zero(t, history.At(at(12, 7.5), 10).Machines, "Saturday")
	night := history.At(at(14, 3), 10)
	assert.Zero(t, night.Machines)
	assert.Equal(t, at(14, 7.5), night.Until, "the spares are made before the burst")
	assert.Equal(t, Forecast{Machines: 6, Source: WeeklyPattern, Until: at(14, 9)}, history.At(night.Until, 10))
	assert.Equal(t, 4, history.At(night.Until, 4).Machines, "the limit")
}

func TestABurstOnOneDayOfTheWeekIsLearned(t *testing.T) {
	history := historyOf(5, 20, 2, 9)
	assert.Zero(t, history.At(at(15, 20), 10).Machines)
	assert.Equal(t, 5, history.At(at(16, 19.6), 10).Machines)
}

func TestANewNightlyJobOfAnOldPoolIsLearnedWithinTheWeek(t *testing.T) {
	history := historyOf(5, 2, 30, 31, 32)
	assert.Equal(t, 5, history.At(at(33, 1.6), 10).Machines)
}

func TestRecentBurstsRaiseTheSparesForAWhile(t *testing.T) {
	young := historyOf(4, 1, 0)
	assert.Equal(t, Forecast{Machines: 4, Source: RecentBursts, Until: at(1, 2)}, young.At(at(0, 2), 10))
	assert.Zero(t, young.At(at(2, 0), 10).Machines)

	old := historyOf(4, 10, 40)
	assert.Zero(t, old.At(at(40, 10), 10).Machines, "one burst in weeks means nothing")
	old.Note(at(40, 11), 3)
	assert.Equal(t, Forecast{Machines: 3, Source: RecentBursts, Until: at(40, 16)}, old.At(at(40, 11), 10))
}

func TestAStoredHistoryOpensWithoutWhatIsOldOrDamaged(t *testing.T) {
	history := historyOf(3, 7.75, 0, 20)
	history.Note(at(20, 12), 1)
	stored := history.Stored()
	assert.Equal(t, history, Read(stored, at(21, 0)))

	stored.Days = append(stored.Days, v1alpha1.DemandDay{Date: "2026-01-26", Bursts: "noon=2 12:00 13:00=-1 14:00=x"}, v1alpha1.DemandDay{Date: "2031-01-01", Bursts: "12:00=2"})
	assert.Equal(t, []v1alpha1.DemandDay{{Date: "2026-01-25", Bursts: "07:30=3 12:00=1"}}, Read(stored, at(40, 0)).Stored().Days)
	assert.Zero(t, Read(stored, at(60, 0)).At(at(60, 0), 10), "a pool with no demand needs no timer")
}
