package lifecycle

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/platform/fake"
)

func TestVolumesSurviveTheirVM(t *testing.T) {
	for name, attach := range map[string]func(*world, *fake.VM) *fake.Disk{
		"detached, but left in its directory": func(w *world, vm *fake.VM) *fake.Disk {
			volume := w.cloud.AttachVolume(vm)
			detachDisk(vm, volume)
			vm.InDirectory = append(vm.InDirectory, volume)
			return volume
		},
		"in the slot and under the file name of a removed disk": func(w *world, vm *fake.VM) *fake.Disk {
			removed := vm.Disks[1]
			detachDisk(vm, removed)
			disk := w.cloud.AttachDisk(vm, 1)
			disk.File = removed.File
			return disk
		},
		"in that slot, and the record restored without status": func(w *world, vm *fake.VM) *fake.Disk {
			detachDisk(vm, vm.Disks[1])
			disk := w.cloud.AttachDisk(vm, 1)
			w.restoreMembers(false)
			return disk
		},
		"a backup of the system disk, attached to recover a file": func(w *world, vm *fake.VM) *fake.Disk {
			backup := w.cloud.AttachDisk(vm, 2)
			backup.ID = vm.Disks[0].ID
			return backup
		},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(w *world) {
				node := w.node(withDataDisk)
				system := node.Disks[0]
				theirs := attach(w, node)
				w.settle()
				w.scaleTo(0)
				assert.False(t, theirs.Erased)
				assert.True(t, system.Erased)
			})
		})
	}
}

func TestASnapshotOfADetachedVolumeHoldsTheRelease(t *testing.T) {
	run(t, func(w *world) {
		node := w.node()
		volume := w.cloud.AttachVolume(node)
		node.InSnapshot = []*fake.Disk{volume}
		detachDisk(node, volume)
		w.scale(0)
		w.settle()
		assert.Contains(t, w.memberSays(node, v1alpha1.ConditionReleasing, "SnapshotHoldsVolume"), volume.File)
		assert.True(t, node.PoweredOn)

		node.InSnapshot = nil
		w.scaleTo(0)
		assert.False(t, volume.Erased)
	})
}

func TestOurOwnDiskIsErasedOrNamed(t *testing.T) {
	for name, c := range map[string]struct {
		slot           int
		newFile, newID bool
		erased         bool
	}{
		"the system disk, migrated":              {0, true, false, true},
		"the system disk, restored in place":     {0, false, true, true},
		"the system disk, migrated and restored": {0, true, true, false},
		"a further disk, migrated":               {1, true, false, true},
		"a further disk, restored in place":      {1, false, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(w *world) {
				disk := w.node(withDataDisk).Disks[c.slot]
				if c.newFile {
					disk.File = "moved.vmdk"
				}
				if c.newID {
					disk.ID = "restored"
				}
				w.scaleTo(0)
				assert.Equal(t, c.erased, disk.Erased)
				assert.Equal(t, !c.erased, strings.Contains(w.events.messages("DisksKept"), disk.File))
			})
		})
	}
}
