package main

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
)

//go:embed accepted.txt
var acceptedFile string

// findings collects the breaks of one comparison.
type findings []string

func (f *findings) add(subject, format string, args ...any) {
	*f = append(*f, subject+": "+fmt.Sprintf(format, args...))
}

func (f findings) sorted() []string { return slices.Sorted(slices.Values(f)) }

// withoutAccepted drops the findings that are a whole line of accepted.
func withoutAccepted(found []string, accepted string) []string {
	for line := range strings.Lines(accepted) {
		found = slices.DeleteFunc(found, func(finding string) bool { return finding == strings.TrimSpace(line) })
	}
	return found
}
