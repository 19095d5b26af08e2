package vsphere

import (
	"context"
	"slices"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/problem"
)

const reasonSnapshotHolds = "SnapshotHoldsVolume"

func snapshotHolds(files []string) error {
	return problem.Config(reasonSnapshotHolds, "the VM has a snapshot, which would take %s with it; delete the snapshot", problem.List(files))
}

// snapshotDisks returns the disks as each of the VM's snapshots has them. It makes no call if there is no snapshot.
func (s *Session) snapshotDisks(ctx context.Context, vm *VM) ([]*types.VirtualDisk, error) {
	if vm.detail.Snapshot == nil {
		return nil, nil
	}
	refs := snapshotsIn(vm.detail.Snapshot.RootSnapshotList)
	snapshots, err := read[mo.VirtualMachineSnapshot](ctx, s, refs, "config.hardware.device")
	if err != nil {
		return nil, s.explain("reading the VM's snapshots", err)
	}
	var disks []*types.VirtualDisk
	for _, snapshot := range snapshots {
		devices := snapshot.Config.Hardware.Device
		// Every VM has some controllers, so no devices at all means that nothing is known of its disks.
		if len(devices) == 0 {
			return nil, problem.Config(reasonSnapshotHolds, "vCenter does not show which disks the VM's snapshot refers to; delete the snapshot")
		}
		disks = append(disks, disksAmong(devices)...)
	}
	return disks, nil
}

func snapshotsIn(trees []types.VirtualMachineSnapshotTree) []moRef {
	var refs []moRef
	for _, tree := range trees {
		refs = append(refs, tree.Snapshot)
		refs = append(refs, snapshotsIn(tree.ChildSnapshotList)...)
	}
	return refs
}

// notToBeErased returns the sorted files of those disks that the teardown has no leave to erase.
func (t *Teardown) notToBeErased(disks []*types.VirtualDisk) []string {
	erased := baseFiles(t.ours)
	files := filter(baseFiles(disks), func(file string) bool { return !slices.Contains(erased, file) })
	slices.Sort(files)
	return slices.Compact(files)
}
