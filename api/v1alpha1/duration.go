package v1alpha1

import (
	"fmt"
	"strings"
	"time"
)

// Duration is a length of time such as "10m" or "1h30m". It stays a string so that one pool with an
// unreadable value cannot stop the others from being decoded.
type Duration string

// Parse returns the length of time, or unset when d is empty or unreadable.
func (d Duration) Parse(unset time.Duration) (time.Duration, error) {
	text := strings.ToLower(strings.Join(strings.Fields(string(d)), ""))
	if text == "" {
		return unset, nil
	}
	parsed, err := time.ParseDuration(text)
	if err != nil || parsed < 0 {
		return unset, fmt.Errorf("%q is not a duration; write it like 90s, 10m or 1h30m", string(d))
	}
	return parsed, nil
}

// Or is Parse for a value that has been validated elsewhere.
func (d Duration) Or(unset time.Duration) time.Duration {
	parsed, _ := d.Parse(unset)
	return parsed
}
