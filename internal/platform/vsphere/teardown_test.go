package vsphere_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

// plan reads a VM through the driver, and plans to erase the disks that it had when built was taken.
func (s *site) plan(built vcenter.VM, keepDirectory bool) (*platform.VM, platform.Teardown, error) {
	vm, err := s.session.Driver(poolWith("workers", s.spec)).Get(s.t.Context(), built.Ref.Value)
	if err != nil {
		return nil, platform.Teardown{}, err
	}
	var erase []string
	for _, disk := range vm.Disks {
		if slices.ContainsFunc(built.Disks(), func(own vcenter.Disk) bool { return slices.Contains(disk.IDs, own.UUID) }) {
			erase = append(erase, disk.Key)
		}
	}
	teardown, err := vm.PlanTeardown(s.t.Context(), erase, keepDirectory)
	return vm, teardown, err
}

// tearDown removes a VM one change at a time, as the lifecycle does, and returns the last plan.
func (s *site) tearDown(built vcenter.VM) (platform.Teardown, error) {
	var removal platform.Removal
	keepDirectory := false
	for range platform.MaxChanges {
		vm, teardown, err := s.plan(built, keepDirectory)
		if err != nil {
			return teardown, err
		}
		keepDirectory = teardown.KeepDirectory
		change := removal.Next(vm, teardown)
		err = removal.Apply(s.t.Context(), change, vm, teardown)
		if err != nil || change == platform.Destroy {
			return teardown, err
		}
	}
	return platform.Teardown{}, platform.ErrKeepsChanging
}

func (s *site) useVSAN() {
	s.must(s.EnableVSAN(s.t.Context(), vcenter.ClusterA))
	s.spec.VSphere.DatastoreCluster = ""
	s.spec.VSphere.Datastore = vcenter.VSANDatastore
}

func TestPlainReleaseCostsEightCalls(t *testing.T) {
	for name, prepare := range map[string]func(*site){"VMFS": func(*site) {}, "vSAN": (*site).useVSAN} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			prepare(s)
			var costs []int
			for range 3 {
				vm := s.running()
				before := s.Calls()

				teardown, err := s.tearDown(vm)

				require.NoError(t, err)
				assert.Empty(t, teardown.LeftBehind)
				assert.False(t, s.HasFile(vm.Disks()[0].File))
				costs = append(costs, s.Calls().Since(before).Total())
			}
			// On a busy machine, a task can outlast its first poll.
			assert.LessOrEqual(t, slices.Min(costs), 8)
		})
	}
}

func TestDisksOfOthersAmongTheVMsFilesAreNamedAndKept(t *testing.T) {
	write := func(s *site, file string) string {
		s.must(s.WriteFile(file, []byte("data")))
		return file
	}
	elsewhere := "[" + vcenter.Datastore + "] elsewhere"
	for name, leave := range map[string]func(*site, vcenter.VM) string{
		"beside them": func(s *site, vm vcenter.VM) string { return write(s, vm.Directory+"/volume.vmdk") },
		"below them":  func(s *site, vm vcenter.VM) string { return write(s, vm.Directory+"/kubevols/volume.vmdk") },
		"named like a delta": func(s *site, vm vcenter.VM) string {
			return write(s, strings.TrimSuffix(vm.Disks()[0].File, ".vmdk")+"-000007.vmdk")
		},
		"beside a migrated disk": func(s *site, vm vcenter.VM) string {
			s.must(s.MigrateDisks(vm, elsewhere))
			return write(s, elsewhere+"/volume.vmdk")
		},
	} {
		for storage, prepare := range map[string]func(*site){"VMFS": func(*site) {}, "vSAN": (*site).useVSAN} {
			t.Run(name+" on "+storage, func(t *testing.T) {
				t.Parallel()
				s := newSite(t)
				prepare(s)
				vm := s.running()
				volume := leave(s, vm)
				vm = s.now(vm)

				_, teardown, err := s.plan(vm, false)
				require.NoError(t, err)
				assert.False(t, teardown.KeepDirectory, "the directory of a VM that runs is not listed")
				s.must(s.PowerOff(t.Context(), vm))
				_, teardown, err = s.plan(vm, false)
				require.NoError(t, err)
				assert.Contains(t, teardown.LeftBehind, volume)
				assert.NotContains(t, teardown.LeftBehind, vm.Disks()[0].File)

				_, err = s.tearDown(vm)
				require.NoError(t, err)
				assert.Empty(t, s.VMs())
				assert.True(t, s.HasFile(volume))
				assert.False(t, s.HasFile(vm.Disks()[0].File))
			})
		}
	}
}

func TestFilesThatBelongToOurDisksKeepNoDirectory(t *testing.T) {
	s := newSite(t)
	vm := s.running()
	s.snapshot(vm)
	stem := strings.TrimSuffix(vm.Disks()[0].File, ".vmdk")
	for _, part := range []string{"-ctk", "-digest", "-digest-flat", "-000001-ctk"} {
		s.must(s.WriteFile(stem+part+".vmdk", nil))
	}

	teardown, err := s.tearDown(vm)

	require.NoError(t, err)
	assert.False(t, teardown.KeepDirectory, teardown.LeftBehind)
}

func TestVSANDirectoryThatTheSettingsCallByItsName(t *testing.T) {
	s := newSite(t)
	s.useVSAN()
	vm := s.build()
	files := &stored[*simulator.VirtualMachine](s, vm.Ref).Config.Files
	files.SnapshotDirectory = "[" + vcenter.VSANDatastore + "] " + vm.Name + "/"

	_, teardown, err := s.plan(vm, false)

	require.NoError(t, err)
	assert.False(t, teardown.KeepDirectory, teardown.LeftBehind)
}

func TestDirectoryThatCannotBeListed(t *testing.T) {
	s := newSite(t)
	vm := s.build()

	s.Refuse("SearchDatastoreSubFolders_Task", &types.HostCommunication{})
	_, err := s.tearDown(vm)
	assertProblem(t, err, "VCenterError", vm.Directory)
	require.Len(t, s.VMs(), 1)
	s.Refuse("SearchDatastoreSubFolders_Task", nil)

	s.Withhold("Datastore.Browse")
	teardown, err := s.tearDown(vm)
	require.NoError(t, err)
	assert.Contains(t, teardown.LeftBehind, "grant the account Datastore.Browse")
	assert.True(t, s.HasFile(vm.Directory))
	assert.False(t, s.HasFile(vm.Disks()[0].File))
}

func TestSnapshotHoldsAVMWhoseDirectoryMustStay(t *testing.T) {
	s := newSite(t)
	vm := s.build()
	volume, err := s.LeaveVolumeInDirectory(t.Context(), vm)
	require.NoError(t, err)
	s.snapshot(vm)

	_, err = s.tearDown(vm)
	assertProblem(t, err, "SnapshotHoldsVolume", volume)

	task, err := s.Object(vm).RemoveAllSnapshot(t.Context(), nil)
	require.NoError(t, err)
	require.NoError(t, task.Wait(t.Context()))
	_, err = s.tearDown(vm)
	require.NoError(t, err)
	assert.True(t, s.HasFile(volume))
}

func TestVolumeInALaterSnapshotHoldsTheRelease(t *testing.T) {
	s := newSite(t)
	vm := s.running()
	s.snapshot(vm)
	volume, err := s.SnapshotThenDetachVolume(t.Context(), vm)
	require.NoError(t, err)

	_, err = s.tearDown(vm)

	assertProblem(t, err, "SnapshotHoldsVolume", volume)
	assert.True(t, s.now(vm).PoweredOn)
}

func TestDetachMakesOneChangeAndDestroyNone(t *testing.T) {
	s := newSite(t)
	built := s.build()
	_, err := s.AttachVolumeIn(t.Context(), built, built.Directory)
	require.NoError(t, err)

	// The first change clears the boot order, and the second removes both disks.
	for _, disksLeft := range []int{2, 0} {
		vm, teardown, err := s.plan(built, true)
		require.NoError(t, err)
		before := s.Calls()
		assert.True(t, problem.Is(vm.Destroy(t.Context(), teardown), "VCenterError"))
		assert.Empty(t, s.Calls().Since(before))

		require.NoError(t, vm.Detach(t.Context(), teardown))

		assert.Equal(t, 1, s.Calls().Since(before)["soap ReconfigVM_Task"])
		assert.Len(t, s.now(built).Disks(), disksLeft)
	}
}

func TestSlotsPassOverTheControllerAndARawMappingIsAVolume(t *testing.T) {
	s := newSite(t)
	s.spec.Template.AdditionalDisks = slices.Repeat([]v1alpha1.AdditionalDisk{{SizeGiB: 1}}, 8)
	built := s.build()
	_, err := s.AttachRawDevice(t.Context(), built)
	require.NoError(t, err)

	vm, _, err := s.plan(built, false)

	require.NoError(t, err)
	require.Len(t, vm.Disks, 10)
	for i, disk := range vm.Disks {
		assert.Equal(t, i, disk.Slot)
		assert.Equal(t, i == 9, disk.Volume)
	}
}

func TestDiskWithANewUUIDKeepsItsFileAndSlot(t *testing.T) {
	s := newSite(t)
	built := s.build()
	original := built.Disks()[0]

	s.must(s.RenewDiskUUID(built, original.File))

	vm, teardown, err := s.plan(built, false)
	require.NoError(t, err)
	assert.NotContains(t, vm.Disks[0].IDs, original.UUID)
	assert.Zero(t, vm.Disks[0].Slot)
	assert.Equal(t, []string{original.File}, teardown.Detached)
}

func TestOurDisksGoOnceTheSnapshotThatHeldThemIsDeleted(t *testing.T) {
	s := newSite(t)
	s.spec.Template.AdditionalDisks = []v1alpha1.AdditionalDisk{{SizeGiB: 10}}
	vm := s.running()
	held, err := s.SnapshotThenDetachVolume(t.Context(), vm)
	s.must(err)
	beside, err := s.LeaveVolumeInDirectory(t.Context(), s.now(vm))
	s.must(err)
	s.must(s.RemoveSnapshots(t.Context(), vm))

	s.releases(vm)

	assert.True(t, s.HasFile(held))
	assert.True(t, s.HasFile(beside))
	for _, own := range vm.Disks() {
		assert.False(t, s.HasFile(own.File), own.File)
	}
}
