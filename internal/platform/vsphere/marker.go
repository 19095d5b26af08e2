package vsphere

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/platform"
)

func parseMarker(notes string) platform.Marker {
	var m platform.Marker
	for word := range strings.FieldsSeq(notes) {
		switch key, value, _ := strings.Cut(word, "="); key {
		case v1alpha1.MarkerUID:
			m.UID = value
		case v1alpha1.MarkerName:
			m.Name = value
		case v1alpha1.MarkerPool:
			m.Pool = value
		case v1alpha1.MarkerDisks:
			m.Disks, _ = strconv.Atoi(value) // unreadable counts as unknown
		}
	}
	return m
}

// withMarker replaces the marker in notes and keeps whatever people wrote there.
func withMarker(notes string, m platform.Marker) string {
	var out strings.Builder
	for line := range strings.Lines(notes) {
		for word := range strings.FieldsSeq(line) {
			if parseMarker(word) != (platform.Marker{}) {
				line = strings.Replace(line, word, "", 1)
			}
		}
		if line = strings.TrimRight(line, " \r\n"); line != "" {
			out.WriteString(line + "\n")
		}
	}
	fmt.Fprintf(&out, "%s=%s\n%s=%s\n%s=%s\n%s=%d",
		v1alpha1.MarkerUID, m.UID, v1alpha1.MarkerName, m.Name, v1alpha1.MarkerPool, m.Pool, v1alpha1.MarkerDisks, m.Disks)
	return out.String()
}
