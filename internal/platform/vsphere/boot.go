package vsphere

import (
	"context"
	"slices"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"
)

// systemDiskKey is the key that vSphere gives SCSI 0:0. As the temporary key too, it makes the boot
// order right whether or not vCenter translates keys at creation.
const systemDiskKey = 2000

type bootEntry = types.BaseVirtualMachineBootOptionsBootableDevice

// bootOrder boots the installed system once there is one. An empty disk falls through to the ISO.
func bootOrder(diskKey int32) []bootEntry {
	return []bootEntry{
		&types.VirtualMachineBootOptionsBootableDiskDevice{DeviceKey: diskKey},
		&types.VirtualMachineBootOptionsBootableCdromDevice{},
	}
}

// EnsureBootOrder mends the boot order of a new VM if vCenter gave its system disk an unexpected key.
func (s *Session) EnsureBootOrder(ctx context.Context, vm *VM) error {
	disks := vm.disks()
	if len(disks) == 0 {
		return nil
	}
	systemDisk := disks[0]
	order := vm.bootOrder()
	if len(order) > 0 && namesDisk(order[0], systemDisk) {
		return nil
	}
	return s.explain("setting the boot order", s.setBootOrder(ctx, vm.ID, bootOrder(systemDisk.Key)))
}

// clearBootOrder comes before the removal of a disk that the order names, which vCenter would refuse.
func (s *Session) clearBootOrder(ctx context.Context, id string) error {
	// An empty list would not be sent at all. One empty entry clears the order.
	none := object.VirtualDeviceList{}.BootOrder([]string{object.DeviceTypeNone})
	return s.explain("clearing the boot order", s.setBootOrder(ctx, id, none))
}

func (s *Session) setBootOrder(ctx context.Context, id string, order []bootEntry) error {
	return s.reconfigure(ctx, id, types.VirtualMachineConfigSpec{BootOptions: &types.VirtualMachineBootOptions{BootOrder: order}})
}

func (vm *VM) bootOrder() []bootEntry {
	options := vm.detail.Config.BootOptions
	if options == nil {
		return nil
	}
	return options.BootOrder
}

// bootsFrom reports whether the VM's boot order names a disk, in any place.
func (vm *VM) bootsFrom(disk *types.VirtualDisk) bool {
	return slices.ContainsFunc(vm.bootOrder(), func(entry bootEntry) bool { return namesDisk(entry, disk) })
}

func namesDisk(entry bootEntry, disk *types.VirtualDisk) bool {
	named, ok := entry.(*types.VirtualMachineBootOptionsBootableDiskDevice)
	return ok && named.DeviceKey == disk.Key
}
