package contract

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/internal/platform"
)

var destroyChecks = []check{
	{"Destroy erases the VM's own disks and no other VM", destroyOwnDisks},
	{"a volume survives a destroy", volumeSurvives},
	{"a disk that is not named survives a destroy", unnamedDiskSurvives},
	{"a plan keeps the directory that an earlier plan kept", rememberedDirectory},
	{"PlanTeardown makes no call", planMakesNoCall},
	{"Destroy succeeds once the VM is gone", destroyMissingVM},
	{"an orphaned VM is removed and its volume survives", destroyOrphan},
}

func destroyOwnDisks(t *testing.T, f *fixture) {
	vm := f.stoppedVM("vm")
	own := f.Disks(vm.ID)
	bystander := f.stoppedVM("bystander")
	theirs := f.Disks(bystander.ID)

	teardown := f.plan(vm, vm.OriginalDisks, false)
	f.destroy(vm, teardown)

	assert.Equal(t, platform.Teardown{OwnDisks: vm.OriginalDisks}, teardown)
	assertErased(t, own...)
	assertSurvive(t, theirs...)
	assert.NotNil(t, f.get(bystander.ID))
}

func volumeSurvives(t *testing.T, f *fixture) {
	vm := f.stoppedVM("vm")
	own := f.Disks(vm.ID)
	volume := f.AttachVolume(vm.ID)
	vm = f.reread(vm)

	teardown := f.plan(vm, vm.OriginalDisks, false)
	f.destroy(vm, teardown)

	assert.Equal(t, []string{volume.ID}, teardown.Detached)
	assertErased(t, own...)
	assertSurvive(t, volume)
}

func unnamedDiskSurvives(t *testing.T, f *fixture) {
	vm := f.stoppedVM("vm")
	disks := f.Disks(vm.ID)

	teardown := f.plan(vm, vm.OriginalDisks[:1], false)
	f.destroy(vm, teardown)

	assert.Len(t, teardown.Detached, DisksPerVM-1)
	assertErased(t, disks[0])
	assertSurvive(t, disks[1:]...)
}

func rememberedDirectory(t *testing.T, f *fixture) {
	vm := f.stoppedVM("vm")
	own := f.Disks(vm.ID)

	teardown := f.plan(vm, vm.OriginalDisks, true)
	f.destroy(vm, teardown)

	assert.True(t, teardown.KeepDirectory)
	assert.NotEmpty(t, teardown.LeftBehind)
	assertErased(t, own...)
}

func planMakesNoCall(t *testing.T, f *fixture) {
	vm := f.stoppedVM("vm")
	f.SetReachable(false)

	_, err := vm.PlanTeardown(vm.OriginalDisks, false)

	assert.NoError(t, err)
}

func destroyMissingVM(t *testing.T, f *fixture) {
	vm := f.stoppedVM("vm")
	teardown := f.plan(vm, vm.OriginalDisks, false)
	f.DeleteVM(vm.ID)

	assert.NoError(t, vm.Destroy(t.Context(), teardown))
}

func destroyOrphan(t *testing.T, f *fixture) {
	vm := f.runningVM("vm")
	volume := f.AttachVolume(vm.ID)
	f.breakVM(vm, platform.ReasonOrphaned)
	vm = f.reread(vm)
	assertReason(t, vm.Trouble, platform.ReasonOrphaned)
	require.True(t, vm.Stopped)

	teardown := f.plan(vm, vm.OriginalDisks, false)
	f.destroy(vm, teardown)

	assert.NotEmpty(t, teardown.LeftBehind)
	assertSurvive(t, volume)
}

func (f *fixture) plan(vm *platform.VM, ownDisks []string, keepDirectory bool) platform.Teardown {
	f.t.Helper()
	teardown, err := vm.PlanTeardown(ownDisks, keepDirectory)
	require.NoError(f.t, err)
	return teardown
}

// destroy calls Destroy twice, since every kind of teardown can be repeated.
func (f *fixture) destroy(vm *platform.VM, teardown platform.Teardown) {
	f.t.Helper()
	require.NoError(f.t, vm.Destroy(f.t.Context(), teardown))
	require.Nil(f.t, f.get(vm.ID))
	require.NoError(f.t, vm.Destroy(f.t.Context(), teardown), "the second call")
}

func assertErased(t *testing.T, disks ...Disk) {
	t.Helper()
	require.NotEmpty(t, disks)
	for _, disk := range disks {
		assert.False(t, disk.Exists(), "the disk %s was not erased", disk.ID)
	}
}

func assertSurvive(t *testing.T, disks ...Disk) {
	t.Helper()
	require.NotEmpty(t, disks)
	for _, disk := range disks {
		assert.True(t, disk.Exists(), "the disk %s was erased", disk.ID)
	}
}
