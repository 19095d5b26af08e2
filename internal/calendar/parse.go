// Package calendar reads windows in cron form, and says when they are open.
package calendar

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	// The image has no zone files of its own.
	_ "time/tzdata"

	"github.com/robfig/cron/v3"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

// Limits of a window's duration.
const (
	shortest = time.Second
	longest  = 366 * 24 * time.Hour
)

// Parse reads a window. Its error begins with the field that is wrong.
func Parse(spec v1alpha1.Window) (Window, error) {
	starts, err := parseCron(spec.Schedule)
	if err != nil {
		return Window{}, fmt.Errorf("schedule: %q cannot be used: %w; write minute, hour, day of the month, month and day of the week, "+
			"such as \"0 22 * * Sat\"", spec.Schedule, err)
	}
	length, err := spec.Duration.Parse(0)
	if err != nil {
		return Window{}, fmt.Errorf("duration: %w", err)
	}
	if length < shortest || length > longest {
		return Window{}, fmt.Errorf("duration: %q must be between a second and a year; write it like 4h", spec.Duration)
	}
	zone, err := parseZone(spec.TimeZone)
	if err != nil {
		return Window{}, fmt.Errorf("timeZone: %q is no known zone; write a name of the IANA database, such as Europe/Zurich", spec.TimeZone)
	}
	return Window{starts: *starts, length: length, zone: zone}, nil
}

var (
	spacedSeparator = regexp.MustCompile(`\s*([,/-])\s*`)
	longName        = regexp.MustCompile(`\b(mon|tue|wed|thu|fri|sat|sun)(?:s|nes|rs|ur)?day\b`)
)

func parseCron(text string) (*cron.SpecSchedule, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	switch {
	case strings.Contains(text, "tz="):
		return nil, errors.New("the zone belongs in timeZone")
	case strings.HasPrefix(text, "@every"):
		return nil, errors.New("@every names no time of day")
	}
	text = spacedSeparator.ReplaceAllString(text, "$1")
	fields := strings.Fields(longName.ReplaceAllString(text, "$1"))
	const dayOfWeek = 4
	if len(fields) == dayOfWeek+1 {
		fields[dayOfWeek] = withSundayFirst(fields[dayOfWeek])
	}
	parsed, err := cron.ParseStandard(strings.Join(fields, " "))
	if err != nil {
		return nil, err
	}
	starts := parsed.(*cron.SpecSchedule)
	starts.Location = time.UTC
	// The library looks five years ahead, which includes a leap day from this date.
	if starts.Next(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return nil, errors.New("no such day ever comes")
	}
	return starts, nil
}

// withSundayFirst rewrites days of the week that end with Sunday, as in "7" or "Fri-Sun". The library's week begins with it.
func withSundayFirst(field string) string {
	parts := strings.Split(field, ",")
	for i, part := range parts {
		first, last, isRange := strings.Cut(part, "-")
		switch {
		case part == "7":
			parts[i] = "0"
		case isRange && (last == "7" || last == "sun") && first != "7" && first != "sun":
			parts[i] = first + "-6,0"
		}
	}
	return strings.Join(parts, ",")
}

var wordOfZone = regexp.MustCompile(`[a-z]+`)

// parseZone also takes a name in the wrong case, or with spaces for its underscores.
func parseZone(name string) (*time.Location, error) {
	name = strings.Join(strings.Fields(name), "_")
	if strings.EqualFold(name, "local") {
		return nil, errors.New("the zone would be that of whichever worker reads it")
	}
	capitalized := wordOfZone.ReplaceAllStringFunc(strings.ToLower(name), func(word string) string { return strings.ToUpper(word[:1]) + word[1:] })
	var err error
	for _, spelling := range []string{name, capitalized, strings.ToUpper(name)} {
		var zone *time.Location
		zone, err = time.LoadLocation(spelling)
		if err == nil {
			return zone, nil
		}
	}
	return nil, err
}
