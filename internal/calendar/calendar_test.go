package calendar

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

func window(t *testing.T, schedule, duration, zone string) Window {
	t.Helper()
	parsed, err := Parse(v1alpha1.Window{Schedule: schedule, Duration: v1alpha1.Duration(duration), TimeZone: zone})
	require.NoError(t, err)
	return parsed
}

func utc(t *testing.T, text string) time.Time {
	t.Helper()
	parsed, err := time.Parse("2006-01-02 15:04", text)
	require.NoError(t, err)
	return parsed
}

func TestAWindowOpensAtItsStartAndClosesAtItsEnd(t *testing.T) {
	saturday := Windows{window(t, "0 22 * * Sat", "4h", "")}
	start, end, following := utc(t, "2026-01-03 22:00"), utc(t, "2026-01-04 02:00"), utc(t, "2026-01-10 22:00")
	open := State{Open: true, OpenUntil: end, Next: following}

	assert.Equal(t, State{Next: start}, saturday.At(start.Add(-time.Millisecond)))
	assert.Equal(t, open, saturday.At(start))
	assert.Equal(t, open, saturday.At(end.Add(-time.Millisecond)))
	assert.Equal(t, State{Next: following}, saturday.At(end))
}

func TestWindowsThatTouchAreOne(t *testing.T) {
	both := Windows{window(t, "0 2 * * *", "1h", ""), window(t, "0 1 * * *", "1h", "")}
	assert.Equal(t, State{Open: true, OpenUntil: utc(t, "2026-01-01 03:00"), Next: utc(t, "2026-01-02 01:00")}, both.At(utc(t, "2026-01-01 01:10")))

	now := utc(t, "2026-01-01 01:10")
	always := Windows{window(t, "* * * * *", "1m", "Europe/Zurich")}.At(now)
	assert.True(t, always.Open)
	assert.Zero(t, always.Next)
	assert.Greater(t, always.Changes().Sub(now), 12*time.Hour, "a window that never closes must not keep its pool busy")
}

func TestDaylightSaving(t *testing.T) {
	for name, c := range map[string]struct {
		schedule, zone, from string
		starts               []string
	}{
		"the local hour holds":          {"0 22 * * *", "Europe/Zurich", "2026-03-28 00:00", []string{"2026-03-28 21:00", "2026-03-29 20:00"}},
		"a skipped start is not lost":   {"30 2 * * *", "Europe/Zurich", "2026-03-28 12:00", []string{"2026-03-29 01:00", "2026-03-30 00:30"}},
		"a repeated start comes once":   {"30 2 * * *", "Europe/Zurich", "2026-10-24 12:00", []string{"2026-10-25 00:30", "2026-10-26 01:30"}},
		"in the repeated hour":          {"30 2 * * *", "Europe/Zurich", "2026-10-25 01:10", []string{"2026-10-26 01:30"}},
		"west of Greenwich":             {"30 2 * * *", "America/New_York", "2026-03-07 12:00", []string{"2026-03-08 07:00", "2026-03-09 06:30"}},
		"a skipped midnight":            {"0 0 * * *", "America/Santiago", "2026-09-05 12:00", []string{"2026-09-06 04:00", "2026-09-07 03:00"}},
		"an hourly start skips no hour": {"0 * * * *", "Europe/Zurich", "2026-10-24 23:30", []string{"2026-10-25 00:00", "2026-10-25 01:00", "2026-10-25 02:00"}},
	} {
		t.Run(name, func(t *testing.T) {
			windows := Windows{window(t, c.schedule, "20m", c.zone)}
			now := utc(t, c.from)
			for _, start := range c.starts {
				now = windows.At(now).Next
				require.Equal(t, utc(t, start), now)
				require.Equal(t, now.Add(20*time.Minute), windows.At(now).OpenUntil)
			}
		})
	}
}

func TestTheStateHoldsUntilItSaysThatItChanges(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 0))
	schedules := []string{"30 2 * * *", "*/20 1-3 * * *", "0 22 * * Fri-Sun", "15 * * * 0", "0 0 1 * *"}
	zones := []string{"UTC", "Europe/London", "Australia/Lord_Howe", "Asia/Kolkata", "America/Havana"}
	for range 300 {
		length := time.Duration(1+dice.IntN(600)) * time.Minute
		windows := Windows{window(t, schedules[dice.IntN(len(schedules))], length.String(), zones[dice.IntN(len(zones))])}
		now := utc(t, "2026-03-01 00:00").Add(time.Duration(dice.Int64N(int64(250 * 24 * time.Hour))))

		state := windows.At(now)

		require.True(t, state.Changes().After(now))
		require.Equal(t, state, windows.At(state.Changes().Add(-time.Second/1000)))
		require.NotEqual(t, state.Open, windows.At(state.Changes()).Open)
	}
}

func TestAWindowAsPeopleTypeIt(t *testing.T) {
	now := utc(t, "2026-07-01 00:00")
	clean := Windows{window(t, "0 22 * * 5,6,0", "24h", "America/New_York")}.At(now)
	for _, typed := range [][3]string{
		{" 0  22\t* * FRI-SUN\n", "1d", " America/New_York "},
		{"00 22 * * 5-7", "1 day", "america/new_york"},
		{"0 22 ? * Fri, Sat, 7", "24 Hours", "America/New York"},
		{"0 22 * * Friday - Sunday", "0.5d12H", "AMERICA/NEW_YORK"},
	} {
		assert.Equal(t, clean, Windows{window(t, typed[0], typed[1], typed[2])}.At(now), typed)
	}
	assert.Equal(t, Windows{window(t, "0 0 * * *", "1h", "")}.At(now), Windows{window(t, "@Daily", "60min", "utc")}.At(now))
}

func TestABadWindowIsRefusedWithItsCause(t *testing.T) {
	for cause, spec := range map[string]v1alpha1.Window{
		"expected exactly 5 fields, found 6": {Schedule: "0 0 22 * * Sat", Duration: "1h"},
		"above maximum (23)":                 {Schedule: "0 24 * * *", Duration: "1h"},
		"empty":                              {Schedule: " ", Duration: "1h"},
		"no such day ever comes":             {Schedule: "0 0 30 2 *", Duration: "1h"},
		"the zone belongs in timeZone":       {Schedule: "CRON_TZ=UTC", Duration: "1h"},
		"names no time of day":               {Schedule: "@every 1h", Duration: "1h"},
		`duration: "4" is not a duration`:    {Schedule: "@daily", Duration: "4"},
		"between a second and a year":        {Schedule: "@daily", Duration: "0h"},
		`timeZone: "Europe/Zurch"`:           {Schedule: "@daily", Duration: "1h", TimeZone: "Europe/Zurch"},
		`timeZone: "Local"`:                  {Schedule: "@daily", Duration: "1h", TimeZone: "Local"},
		`timeZone: "../../etc/passwd"`:       {Schedule: "@daily", Duration: "1h", TimeZone: "../../etc/passwd"},
	} {
		_, err := Parse(spec)
		assert.ErrorContains(t, err, cause)
	}
}
