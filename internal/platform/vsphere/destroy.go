package vsphere

import (
	"context"
	"slices"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/metrics"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
)

// Teardown is how a VM is destroyed without harm to disks that are not its own.
type Teardown struct {
	// Detached are the files of the disks that are not ours.
	Detached []string
	// KeepDirectory says that such a file lies in the VM's directory, which a destroy may remove whole.
	KeepDirectory bool

	vm            *VM
	ours, foreign []*types.VirtualDisk
}

// PlanTeardown sorts a VM's disks by the UUIDs of its own. Its error says what a person must do first.
func (vm *VM) PlanTeardown(own []string) (*Teardown, error) {
	t := &Teardown{vm: vm}
	if vm.connection == types.VirtualMachineConnectionStateDisconnected {
		return nil, problem.Config(platform.ReasonHostDisconnected, "vCenter cannot reach the VM's host; reconnect the host, or remove it from "+
			"the inventory, which leaves the VM's files in %s", vm.directory())
	}
	if vm.orphaned() {
		return t, nil
	}
	for _, disk := range vm.disks() {
		if isOwn(disk, own) {
			t.ours = append(t.ours, disk)
			continue
		}
		t.foreign = append(t.foreign, disk)
		t.Detached = append(t.Detached, diskFile(disk))
		inDirectory := func(l layer) bool { return vm.inDirectory(l.file) }
		t.KeepDirectory = t.KeepDirectory || slices.ContainsFunc(layers(disk), inDirectory)
	}
	if len(t.foreign) > 0 && vm.detail.Snapshot != nil {
		return nil, problem.Config("SnapshotHoldsVolume",
			"the VM has a snapshot, which would take %s with it; delete the snapshot", problem.List(t.Detached))
	}
	return t, nil
}

// LeftBehind returns the files and directories of the VM that stay on their datastores, and why.
func (t *Teardown) LeftBehind() (paths []string, why string) {
	switch {
	case t.vm.orphaned():
		paths = []string{t.vm.directory()}
		for _, disk := range t.vm.disks() {
			if !t.vm.inDirectory(diskFile(disk)) {
				paths = append(paths, diskFile(disk))
			}
		}
		return paths, "an orphaned VM can only be removed from the inventory"
	case t.KeepDirectory:
		return []string{t.vm.directory()}, "the directory holds a disk that is not the VM's own"
	}
	return nil, ""
}

// Destroy detaches foreign disks from a powered-off VM and then removes it.
func (s *Session) Destroy(ctx context.Context, t *Teardown) error {
	if err := s.removeDisks(ctx, t); err != nil {
		return err
	}
	var err error
	if t.KeepDirectory || t.vm.orphaned() {
		err = s.object(t.vm.ID).Unregister(ctx)
	} else {
		err = s.run(ctx, func() (*object.Task, error) { return s.object(t.vm.ID).Destroy(ctx) })
	}
	if isGone(err) && Answered(err) {
		return nil
	}
	if t.vm.orphaned() && is[*types.InvalidPowerState](err) {
		return problem.Config(platform.ReasonOrphaned, "vCenter takes the orphaned VM for running, and will not let it go; remove it from the "+
			"inventory by hand, which leaves its files in %s", t.vm.directory())
	}
	return s.explain("destroying the VM", metrics.VMOperations.Count("delete", err))
}

// removeDisks detaches the foreign disks. If the directory is to stay, it also erases ours, which no destroy will.
func (s *Session) removeDisks(ctx context.Context, t *Teardown) error {
	var changes []types.BaseVirtualDeviceConfigSpec
	bootsFromOne := false
	remove := func(disks []*types.VirtualDisk, files types.VirtualDeviceConfigSpecFileOperation) {
		for _, disk := range disks {
			bootsFromOne = bootsFromOne || t.vm.bootsFrom(disk)
			changes = append(changes, &types.VirtualDeviceConfigSpec{
				Operation: types.VirtualDeviceConfigSpecOperationRemove, FileOperation: files, Device: disk,
			})
		}
	}
	remove(t.foreign, "")
	if t.KeepDirectory {
		remove(t.ours, types.VirtualDeviceConfigSpecFileOperationDestroy)
	}
	if len(changes) == 0 {
		return nil
	}
	if t.vm.suspended {
		return problem.Config(platform.ReasonSuspended, "vCenter will not power off the suspended VM, so %s cannot be detached; "+
			"resume the VM or power it off by hand", problem.List(t.Detached))
	}
	if bootsFromOne {
		if err := s.clearBootOrder(ctx, t.vm.ID); err != nil {
			return err
		}
	}
	return s.explain("detaching disks", s.reconfigure(ctx, t.vm.ID, types.VirtualMachineConfigSpec{DeviceChange: changes}))
}

// clearBootOrder comes before the removal of a disk that the order names, which vCenter would refuse.
func (s *Session) clearBootOrder(ctx context.Context, id string) error {
	// An empty list would not be sent at all. One empty entry clears the order.
	none := object.VirtualDeviceList{}.BootOrder([]string{object.DeviceTypeNone})
	spec := types.VirtualMachineConfigSpec{BootOptions: &types.VirtualMachineBootOptions{BootOrder: none}}
	return s.explain("clearing the boot order", s.reconfigure(ctx, id, spec))
}
