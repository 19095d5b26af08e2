package vsphere

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/poolforge/poolforge/internal/platform"
)

// These lines are on VMs in the field, so every release must go on reading them.
const storedNotes = "agent-forge.containeroo.ch/vsphere-agent-uid=u1\nagent-forge.containeroo.ch/vsphere-agent-name=demo-x7k2\n" +
	"agent-forge.containeroo.ch/pool=demo/workers\nagent-forge.containeroo.ch/disks=2"

func TestMarkerFormat(t *testing.T) {
	marker := platform.Marker{UID: "u1", Name: "demo-x7k2", Pool: "demo/workers", Disks: 2}
	assert.Equal(t, marker, parseMarker(storedNotes))
	assert.Equal(t, storedNotes, withMarker("", marker))
	assert.Equal(t, "Owned by team A\n"+storedNotes, withMarker("Owned by team A\r\nagent-forge.containeroo.ch/vsphere-agent-uid=old\r\n", marker))
}

func TestMarkerNamesTheHubOnAFifthLine(t *testing.T) {
	marker := platform.Marker{UID: "u1", Name: "demo-x7k2", Pool: "demo/workers", Hub: "east", Disks: 2}
	const notes = storedNotes + "\nagent-forge.containeroo.ch/hub=east"
	assert.Equal(t, marker, parseMarker(notes))
	assert.Equal(t, notes, withMarker(storedNotes+"\nagent-forge.containeroo.ch/hub=west", marker))

	marker.Hub = ""
	assert.Equal(t, storedNotes, withMarker(notes, marker))
}
