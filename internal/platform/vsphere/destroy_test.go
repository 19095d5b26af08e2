package vsphere_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

func (s *site) snapshot(vm vcenter.VM) { s.must(s.Snapshot(s.t.Context(), vm)) }

// trouble is what the survey would say of the VM, which must be what a direct look says.
func (s *site) trouble(vm vcenter.VM, reason string) {
	s.t.Helper()
	inv, err := s.session.Inventory(s.t.Context(), 0)
	s.must(err)
	require.Len(s.t, inv.VMs, 1)
	assertProblem(s.t, inv.VMs[0].Trouble(), reason)
	seen, err := s.session.Get(s.t.Context(), vm.Ref.Value)
	if err == nil {
		err = seen.Trouble()
	}
	assertProblem(s.t, err, reason)
}

func (s *site) releases(vm vcenter.VM) platform.Teardown {
	s.t.Helper()
	teardown, err := s.tearDown(vm)
	s.must(err)
	assert.Empty(s.t, s.VMs())
	return teardown
}

func (s *site) holds(vm vcenter.VM, reason string, parts ...string) {
	s.t.Helper()
	_, err := s.tearDown(vm)
	assertProblem(s.t, err, reason, parts...)
	assert.Len(s.t, s.VMs(), 1)
	assert.True(s.t, s.HasFile(vm.Disks()[0].File))
}

func assertOnlyDirectoryStays(t *testing.T, vm vcenter.VM, teardown platform.Teardown) {
	t.Helper()
	paths, _, _ := strings.Cut(teardown.LeftBehind, " stays on the datastore")
	assert.Equal(t, vm.Directory, paths)
}

func TestForeignDisksInTheVMsDirectorySurvive(t *testing.T) {
	s := newSite(t)
	for name, attach := range map[string]func(vcenter.VM) (string, error){
		"volume":      func(vm vcenter.VM) (string, error) { return s.AttachVolumeIn(t.Context(), vm, vm.Directory) },
		"raw mapping": func(vm vcenter.VM) (string, error) { return s.AttachRawDevice(t.Context(), vm) },
	} {
		vm := s.running()
		foreign, err := attach(vm)
		require.NoError(t, err, name)
		assertOnlyDirectoryStays(t, vm, s.releases(vm))
		assert.True(t, s.HasFile(foreign), name)
		assert.False(t, s.HasFile(vm.Disks()[0].File), "the system disk goes, though the boot order names it")
	}
}

func TestOurDiskIsKnownUnderASnapshotsDelta(t *testing.T) {
	s := newSite(t)
	vm := s.running()
	s.snapshot(vm)
	s.releases(vm)
	assert.False(t, s.HasFile(vm.Disks()[0].File))

	vm = s.running()
	_, err := s.AttachVolume(t.Context(), vm)
	require.NoError(t, err)
	s.snapshot(vm)
	s.holds(vm, "SnapshotHoldsVolume")
}

func TestSuspendedVM(t *testing.T) {
	s := newSite(t)
	suspended := func(withVolume bool) (vm vcenter.VM, volume string) {
		vm = s.running()
		if withVolume {
			var err error
			volume, err = s.AttachVolume(t.Context(), vm)
			s.must(err)
		}
		s.must(s.Suspend(t.Context(), vm))
		s.trouble(vm, platform.ReasonSuspended)
		return vm, volume
	}
	vm, volume := suspended(true)
	s.releases(vm)
	assert.True(t, s.HasFile(volume))

	s.Refuse("PowerOffVM_Task", &types.InvalidPowerState{ExistingState: types.VirtualMachinePowerStateSuspended})
	vm, _ = suspended(false)
	s.releases(vm)
	vm, volume = suspended(true)
	s.holds(vm, platform.ReasonSuspended, volume, "by hand")
}

func TestVMThatWaitsOnAQuestion(t *testing.T) {
	s := newSite(t)
	vm := s.running()
	s.FillDatastore(vm)
	s.trouble(vm, platform.ReasonAwaitsAnswer)
	s.releases(vm)

	vm = s.running()
	s.Ask(vm, "Which way?", "button.left", "button.right")
	s.holds(vm, platform.ReasonAwaitsAnswer, "Which way?")
}

func TestVMThatVCenterHasLost(t *testing.T) {
	s := newSite(t)
	vm := s.running()
	for state, reason := range map[types.VirtualMachineConnectionState]string{
		types.VirtualMachineConnectionStateInaccessible: platform.ReasonInaccessible,
		types.VirtualMachineConnectionStateInvalid:      platform.ReasonInaccessible,
		types.VirtualMachineConnectionStateDisconnected: platform.ReasonHostDisconnected,
	} {
		s.must(s.SetConnectionState(t.Context(), vm, state))
		s.trouble(vm, reason)
		s.holds(vm, reason, vm.Directory, "for volumes before you delete it")
		s.must(s.SetConnectionState(t.Context(), vm, types.VirtualMachineConnectionStateConnected))
	}
}

func (s *site) orphan(vm vcenter.VM) {
	s.t.Helper()
	s.must(s.SetConnectionState(s.t.Context(), vm, types.VirtualMachineConnectionStateOrphaned))
	s.trouble(vm, platform.ReasonOrphaned)
}

func TestOrphanedVMsVolumeIsNamedApartFromItsFiles(t *testing.T) {
	s := newSite(t)
	vm := s.running()
	volume, err := s.AttachVolume(t.Context(), vm)
	require.NoError(t, err)
	s.snapshot(vm)
	s.orphan(vm)

	teardown := s.releases(vm)

	assertOnlyDirectoryStays(t, vm, teardown)
	assert.Contains(t, teardown.LeftBehind, "do not delete what is not the VM's own: "+volume)
	assert.Contains(t, teardown.LeftBehind, "check the directory for volumes before you delete it")
	assert.Empty(t, teardown.Detached, "nothing can be detached from an orphaned VM")
	assert.True(t, s.HasFile(volume))
}

func TestOrphanedVMsDirectoryIsToBeKeptIfItHoldsAVolume(t *testing.T) {
	s := newSite(t)
	vm := s.running()
	volume, err := s.AttachVolumeIn(t.Context(), vm, vm.Directory)
	require.NoError(t, err)
	s.orphan(vm)

	why := s.releases(vm).LeftBehind

	assert.Contains(t, why, "do not delete the directory")
	assert.Contains(t, why, volume)
	assert.True(t, s.HasFile(volume))
}

func TestOrphanedLinkedClonesParentDiskIsNotListedAsItsOwn(t *testing.T) {
	s := newSite(t)
	vm := s.running()
	s.snapshot(vm)
	for _, device := range stored[*simulator.VirtualMachine](s, vm.Ref).Config.Hardware.Device {
		if delta, ok := device.GetVirtualDevice().Backing.(*types.VirtualDiskSeSparseBackingInfo); ok {
			delta.Parent.FileName = "[" + vcenter.Datastore + "] template/template.vmdk"
		}
	}
	s.orphan(vm)

	assertOnlyDirectoryStays(t, vm, s.releases(vm))
}

func TestOrphanedVMThatVCenterWillNotLetGo(t *testing.T) {
	s := newSite(t)
	vm := s.running()
	volume, err := s.AttachVolumeIn(t.Context(), vm, vm.Directory)
	require.NoError(t, err)
	s.orphan(vm)
	s.Refuse("UnregisterVM", &types.InvalidPowerState{})

	s.holds(vm, platform.ReasonOrphaned, "by hand", "do not delete the directory", volume)
}
