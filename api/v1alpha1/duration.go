package v1alpha1

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Duration is a length of time such as "10m", "1h30m" or "30d". It stays a string so that one pool with an
// unreadable value cannot stop the others from being decoded.
type Duration string

var (
	// longUnit finds the units that Go's own durations lack: a day is 24 hours, and a week is seven days.
	longUnit   = regexp.MustCompile(`([0-9.]+)(d|w)`)
	hoursIn    = map[string]float64{"d": 24, "w": 7 * 24}
	spelledOut = strings.NewReplacer("weeks", "w", "week", "w", "days", "d", "day", "d", "hours", "h", "hour", "h",
		"minutes", "m", "minute", "m", "mins", "m", "min", "m")
)

// Parse returns the length of time, or unset when d is empty or unreadable.
func (d Duration) Parse(unset time.Duration) (time.Duration, error) {
	text := strings.ToLower(strings.Join(strings.Fields(string(d)), ""))
	if text == "" {
		return unset, nil
	}
	text = longUnit.ReplaceAllStringFunc(spelledOut.Replace(text), inHours)
	parsed, err := time.ParseDuration(text)
	if err != nil || parsed < 0 {
		return unset, fmt.Errorf("%q is not a duration; write it like 90s, 10m, 1h30m or 30d", string(d))
	}
	return parsed, nil
}

// inHours rewrites a match of longUnit. One whose number cannot be read stays as it is, and is refused later.
func inHours(part string) string {
	number, unit := part[:len(part)-1], part[len(part)-1:]
	count, err := strconv.ParseFloat(number, 64)
	if err != nil {
		return part
	}
	return strconv.FormatFloat(count*hoursIn[unit], 'f', -1, 64) + "h"
}

// Or is Parse for a value that has been validated elsewhere.
func (d Duration) Or(unset time.Duration) time.Duration {
	parsed, _ := d.Parse(unset)
	return parsed
}
