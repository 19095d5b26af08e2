package vsphere

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

// Marker says in a VM's notes whose it is. agent-forge-operator writes UID alone, or nothing.
type Marker struct {
	// UID and Name are the VsphereAgent's.
	UID, Name string
	// Pool is "<namespace>/<name>".
	Pool string
	// Disks is how many disks the VM was made with.
	Disks int
}

func parseMarker(notes string) Marker {
	var m Marker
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

// into replaces the marker in notes and keeps whatever people wrote there.
func (m Marker) into(notes string) string {
	var out strings.Builder
	for line := range strings.Lines(notes) {
		for word := range strings.FieldsSeq(line) {
			if parseMarker(word) != (Marker{}) {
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
