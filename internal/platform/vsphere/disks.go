package vsphere

import (
	"cmp"
	"slices"

	"github.com/vmware/govmomi/vim25/types"
)

// disks returns the VM's disks in the order of their controllers and slots.
func (vm *VM) disks() []*types.VirtualDisk {
	var disks []*types.VirtualDisk
	for _, device := range vm.devices() {
		if disk, ok := device.(*types.VirtualDisk); ok && disk.UnitNumber != nil {
			disks = append(disks, disk)
		}
	}
	slices.SortFunc(disks, func(a, b *types.VirtualDisk) int {
		return cmp.Or(cmp.Compare(a.ControllerKey, b.ControllerKey), cmp.Compare(*a.UnitNumber, *b.UnitNumber))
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

// diskUUID is empty for a disk that cannot be ours: a first-class disk, which a CSI volume is, or a raw mapping.
func diskUUID(disk *types.VirtualDisk) string {
	if disk.VDiskId != nil {
		return ""
	}
	return baseLayer(disk).uuid
}

// baseLayer is the disk itself, below the deltas of any snapshots.
func baseLayer(disk *types.VirtualDisk) layer {
	all := layers(disk)
	return all[len(all)-1]
}

// isOwn reports whether a disk, or a delta of it, has one of the UUIDs that were recorded for the VM.
func isOwn(disk *types.VirtualDisk, own []string) bool {
	recorded := func(l layer) bool { return l.uuid != "" && slices.Contains(own, l.uuid) }
	return disk.VDiskId == nil && slices.ContainsFunc(layers(disk), recorded)
}

// OriginalDisks returns the UUIDs of the disks in the slots that the VM was made with.
func (vm *VM) OriginalDisks() []string {
	disks := vm.disks()
	// A marker that gives no count stands for one disk.
	madeWith := max(1, vm.Marker.Disks)
	var uuids []string
	for i, disk := range disks[:min(madeWith, len(disks))] {
		inPlace := disk.ControllerKey == disks[0].ControllerKey && int(*disk.UnitNumber) == slotOfDisk(i)
		uuid := diskUUID(disk)
		if inPlace && uuid != "" {
			uuids = append(uuids, uuid)
		}
	}
	return uuids
}

// slotOfDisk returns the SCSI slot of a new VM's disk. The controller itself sits in slot 7.
func slotOfDisk(index int) int {
	const controllerSlot = 7
	if index >= controllerSlot {
		return index + 1
	}
	return index
}

// directoryHolds reports whether any file of a disk lies in the VM's own directory.
func (vm *VM) directoryHolds(disk *types.VirtualDisk) bool {
	return slices.ContainsFunc(layers(disk), func(l layer) bool { return vm.inDirectory(l.file) })
}
