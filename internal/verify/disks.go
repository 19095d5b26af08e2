package verify

import (
	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/platform"
	lifecycle "github.com/poolforge/poolforge/internal/vm"
)

// diskRecord is what a pool would have recorded of the VM's disks. The ISO says that the VM was made and not adopted.
func (r *run) diskRecord() *v1alpha1.VMRecord {
	return &v1alpha1.VMRecord{ISOPath: r.isoPath(), Disks: r.record.Disks, DiskFiles: r.record.DiskFiles}
}

// recordDisks notes the VM's own disks when it is first seen, and afterwards follows their files.
func (r *run) recordDisks(vm *platform.VM) {
	seen := r.diskRecord()
	lifecycle.RecordDisks(seen, vm)
	r.record.Disks = seen.Disks
	r.record.DiskFiles = seen.DiskFiles
}

// disksToErase returns the keys of the VM's own disks, by the rule of a pool's release.
func (r *run) disksToErase(vm *platform.VM) []string {
	return lifecycle.DisksToErase(r.diskRecord(), vm)
}
