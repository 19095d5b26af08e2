package vsphere

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/utils/ptr"

	"github.com/poolforge/poolforge/internal/platform"
)

// disks returns the VM's disks in the order of their controllers and slots.
func (vm *VM) disks() []*types.VirtualDisk { return disksAmong(vm.devices()) }

func disksAmong(devices []types.BaseVirtualDevice) []*types.VirtualDisk {
	var disks []*types.VirtualDisk
	for _, device := range devices {
		if disk, ok := device.(*types.VirtualDisk); ok {
			disks = append(disks, disk)
		}
	}
	slices.SortFunc(disks, func(a, b *types.VirtualDisk) int {
		return cmp.Or(cmp.Compare(a.ControllerKey, b.ControllerKey), cmp.Compare(unitOf(a), unitOf(b)))
	})
	return disks
}

// diskFiles returns the file that the VM writes to for each disk. A file below that one may be shared with other VMs.
func diskFiles(disks []*types.VirtualDisk) []string {
	var files []string
	for _, disk := range disks {
		files = append(files, diskFile(disk))
	}
	return files
}

// layerFiles returns every file of the disks, each disk itself before its deltas.
func layerFiles(disks []*types.VirtualDisk) []string {
	var files []string
	for _, disk := range disks {
		for _, l := range slices.Backward(layers(disk)) {
			files = append(files, l.file)
		}
	}
	return files
}

func diskFile(disk *types.VirtualDisk) string {
	if backing, ok := disk.Backing.(types.BaseVirtualDeviceFileBackingInfo); ok {
		return backing.GetVirtualDeviceFileBackingInfo().FileName
	}
	return ""
}

// layer is one file of a disk. Its uuid is empty for a kind that Poolforge never makes, such as a raw mapping.
type layer struct{ file, uuid string }

// layers returns a disk's files, from the newest snapshot's delta down to the disk itself.
func layers(disk *types.VirtualDisk) []layer {
	var found []layer
	switch top := disk.Backing.(type) {
	case *types.VirtualDiskFlatVer2BackingInfo:
		for backing := top; backing != nil; backing = backing.Parent {
			found = append(found, layer{file: backing.FileName, uuid: backing.Uuid})
		}
	case *types.VirtualDiskSeSparseBackingInfo:
		for backing := top; backing != nil; backing = backing.Parent {
			found = append(found, layer{file: backing.FileName, uuid: backing.Uuid})
		}
	case *types.VirtualDiskRawDiskMappingVer1BackingInfo:
		for backing := top; backing != nil; backing = backing.Parent {
			found = append(found, layer{file: backing.FileName})
		}
	default:
		found = append(found, layer{file: diskFile(disk)})
	}
	return found
}

// baseLayer is the disk itself, below the deltas of any snapshots.
func baseLayer(disk *types.VirtualDisk) layer {
	all := layers(disk)
	return all[len(all)-1]
}

// baseFiles returns the file of each disk itself, which a snapshot does not change.
func baseFiles(disks []*types.VirtualDisk) []string {
	var files []string
	for _, disk := range disks {
		files = append(files, baseLayer(disk).file)
	}
	return files
}

func diskKey(disk *types.VirtualDisk) string { return strconv.Itoa(int(disk.Key)) }

// presentDisks puts the VM's disks in the words of the package platform.
func (vm *VM) presentDisks() []platform.Disk {
	var presented []platform.Disk
	for _, disk := range vm.disks() {
		presented = append(presented, platform.Disk{
			Key:    diskKey(disk),
			IDs:    diskUUIDs(disk),
			File:   baseLayer(disk).file,
			Slot:   vm.indexOfDisk(disk),
			Bytes:  disk.CapacityInBytes,
			Volume: isVolume(disk),
		})
	}
	return presented
}

// diskUUIDs returns the UUIDs of a disk's layers, that of the disk itself last.
func diskUUIDs(disk *types.VirtualDisk) []string {
	var uuids []string
	for _, l := range layers(disk) {
		if l.uuid != "" {
			uuids = append(uuids, l.uuid)
		}
	}
	return slices.Compact(uuids)
}

// isVolume reports whether a disk is of a kind that Poolforge never makes. That is a first-class disk, which a CSI
// volume is, or any disk that is not a plain file, such as a raw mapping.
func isVolume(disk *types.VirtualDisk) bool {
	switch disk.Backing.(type) {
	case *types.VirtualDiskFlatVer2BackingInfo, *types.VirtualDiskSeSparseBackingInfo:
		return disk.VDiskId != nil
	}
	return true
}

// controllerSlot is the SCSI slot in which the controller itself sits.
const controllerSlot = 7

// indexOfDisk counts the slots of the first SCSI controller that can hold a disk. It returns -1 for any other place.
func (vm *VM) indexOfDisk(disk *types.VirtualDisk) int {
	controller, isSCSI := vm.devices().FindByKey(disk.ControllerKey).(types.BaseVirtualSCSIController)
	if !isSCSI || controller.GetVirtualSCSIController().BusNumber != 0 {
		return -1
	}
	slot := unitOf(disk)
	if slot > controllerSlot {
		return slot - 1
	}
	return slot
}

func unitOf(disk *types.VirtualDisk) int { return int(ptr.Deref(disk.UnitNumber, -1)) }

// directoryHolds reports whether any file of a disk lies in the VM's own directory.
func (vm *VM) directoryHolds(disk *types.VirtualDisk) bool {
	return slices.ContainsFunc(layers(disk), func(l layer) bool { return vm.inDirectory(l.file) })
}
