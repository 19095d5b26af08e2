package vcenter

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
)

type flatBacking = types.VirtualDiskFlatVer2BackingInfo

// MigrateDisks moves and renames the files of a VM's disks, as Storage vMotion does. Their UUIDs stay.
// The directory is a datastore path, and is made if it is missing. The VM must have no snapshot.
func (v *VCenter) MigrateDisks(vm VM, directory string) error {
	vm, exists := v.describe(vm.Ref)
	if !exists {
		return errNoVM
	}
	directory = v.storedPath(directory)
	if err := os.MkdirAll(v.localPath(directory), 0o700); err != nil {
		return err
	}
	store := v.datastoreOf(directory)
	for i, disk := range vm.Disks() {
		moved := path.Join(directory, fmt.Sprintf("%s_%d.vmdk", vm.Ref.Value, i+1))
		err := v.editDisk(vm, disk.File, func(backing *flatBacking) {
			backing.FileName = moved
			backing.Datastore = &store
		})
		if err != nil {
			return err
		}
		if err := v.moveDisk(disk.File, moved); err != nil {
			return err
		}
	}
	v.listOnDatastore(vm, store)
	return nil
}

// moveDisk moves a disk's descriptor and its extent.
func (v *VCenter) moveDisk(from, to string) error {
	if err := os.Rename(v.localPath(from), v.localPath(to)); err != nil {
		return err
	}
	return os.Rename(v.localPath(withSuffix(from, "-flat")), v.localPath(withSuffix(to, "-flat")))
}

// withSuffix names a file that belongs to a disk, such as its extent.
func withSuffix(file, suffix string) string {
	return strings.TrimSuffix(file, ".vmdk") + suffix + ".vmdk"
}

// RenewDiskUUID gives a disk a new UUID, as a restore in place does. The VM must have no snapshot.
func (v *VCenter) RenewDiskUUID(vm VM, file string) error {
	return v.editDisk(vm, file, func(backing *flatBacking) { backing.Uuid = uuid.NewString() })
}

// editDisk replaces the backing of the disk that has a file with an edited copy.
func (v *VCenter) editDisk(vm VM, file string, edit func(*flatBacking)) error {
	err := fmt.Errorf("the VM %s has no plain disk %s", vm.Name, file)
	inspect(v, vm.Ref, func(source *simulator.VirtualMachine) {
		devices := slices.Clone(source.Config.Hardware.Device)
		for i, device := range devices {
			backing, flat := device.GetVirtualDevice().Backing.(*flatBacking)
			if !flat || backing.FileName != file {
				continue
			}
			edited := *backing
			edit(&edited)
			disk := *device.(*types.VirtualDisk)
			disk.Backing = &edited
			devices[i] = &disk
			err = nil
		}
		source.Config.Hardware.Device = devices
	})
	return err
}
