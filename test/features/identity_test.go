package features

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

func TestAReleaseErasesOnlyOurOwnAfterBackupsAndMigrations(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{})
	w.Apply(nil)
	w.ScaleTo(2)
	backedUp := w.vms()[0]
	migrated := w.vms()[1]

	// Without the recorded object ID, only the instance UUID tells the original from its copy.
	restored, err := w.VCenter.RestoreCopy(t.Context(), backedUp, backedUp.Name)
	w.Must(err)
	_, err = w.VCenter.Reregister(t.Context(), backedUp)
	w.Must(err)

	w.Must(w.VCenter.MigrateDisks(migrated, "["+vcenter.Datastore+"] migrated"))
	migrated, _ = w.VCenter.VM(migrated.UUID)
	volume, err := w.VCenter.LeaveVolumeInDirectory(t.Context(), migrated)
	w.Must(err)
	ownDisks := []string{backedUp.Disks()[0].File, migrated.Disks()[0].File}
	for _, file := range ownDisks {
		assert.True(t, w.VCenter.HasFile(file), file)
	}

	w.scale(0)
	w.await(sandbox.Census{VMs: 1})

	survivor := w.onlyVM()
	assert.Equal(t, restored.InstanceUUID, survivor.InstanceUUID)
	assert.Equal(t, restored.Notes, survivor.Notes)
	assert.True(t, w.VCenter.HasFile(restored.Disks()[0].File))
	assert.True(t, w.VCenter.HasFile(volume))
	for _, file := range ownDisks {
		assert.False(t, w.VCenter.HasFile(file), file)
	}
	w.event("VsphereAgentPool", "FilesLeftBehind")
}
