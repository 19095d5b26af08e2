package operations

import (
	"fmt"
	"os"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"

	"github.com/poolforge/poolforge/internal/sandbox/actors"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

// startAndHold starts verify, and keeps it at its last step before the release.
func (s *trialSite) startAndHold() (*trial, vcenter.VM) {
	s.Tune(func(b *actors.Behavior) { b.FailValidation = "held for the test" })
	run := s.start()
	run.says("held for the test")
	return run, s.onlyVM()
}

func verifyErasesOnlyItsOwnDisks(t *testing.T, s *trialSite) {
	killed, vm := s.startAndHold()
	killed.signal(os.Kill)
	killed.dies()
	s.Must(s.VCenter.MigrateDisks(vm, "["+vcenter.Datastore+"] migrated"))
	volume, err := s.VCenter.LeaveVolumeInDirectory(t.Context(), vm)
	s.Must(err)
	vm, err = s.VCenter.Reregister(t.Context(), vm)
	s.Must(err)

	result := s.verify(0, "--cleanup")

	assert.Contains(t, fmt.Sprint(result.Warnings), volume)
	assert.Empty(t, s.VCenter.VMs())
	assert.True(t, s.VCenter.HasFile(volume))
	assert.False(t, s.VCenter.HasFile(vm.Disks()[0].File))
}

func verifyKeepsAVolumeInASnapshot(t *testing.T, s *trialSite) {
	run, vm := s.startAndHold()
	volume, err := s.VCenter.SnapshotThenDetachVolume(t.Context(), vm)
	s.Must(err)

	run.signal(os.Interrupt)

	assert.Contains(t, faultsOf(run.ends(1)), "release SnapshotHoldsVolume")
	assert.Len(t, s.VCenter.VMs(), 1)
	assert.True(t, s.VCenter.HasFile(volume))
}

func verifyKeepsAChangedVM(t *testing.T, s *trialSite) {
	run, vm := s.startAndHold()
	s.Must(s.VCenter.SetBIOSUUID(t.Context(), vm, uuid.NewString()))

	run.signal(os.Interrupt)

	assert.Contains(t, faultsOf(run.ends(1)), "release IdentityUnproven")
	assert.Zero(t, s.VCenter.Count(vcenter.PowerOff))
}
