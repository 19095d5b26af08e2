package vsphere

import (
	"context"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/metrics"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
)

// Destroy detaches foreign disks from a powered-off VM and then removes it. A VM that is gone already is no error.
func (s *Session) Destroy(ctx context.Context, t *Teardown) error {
	if t.vm.orphaned() {
		return s.unregisterOrphan(ctx, t)
	}
	err := s.removeDisks(ctx, t)
	if missing, ok := missingObject(err); ok && missing == vmRef(t.vm.ID) {
		return nil
	}
	if err != nil {
		return err
	}
	vm := s.object(t.vm.ID)
	if t.KeepDirectory {
		return s.explainRemoval(vm.Unregister(ctx))
	}
	err = s.run(ctx, func() (*object.Task, error) { return vm.Destroy(ctx) })
	return s.explainRemoval(err)
}

// unregisterOrphan removes an orphaned VM from the inventory, which is the only call that such a VM takes.
func (s *Session) unregisterOrphan(ctx context.Context, t *Teardown) error {
	err := s.object(t.vm.ID).Unregister(ctx)
	if is[*types.InvalidPowerState](err) {
		return problem.Config(platform.ReasonOrphaned, "vCenter takes the orphaned VM for running, and will not let it go; remove it from the "+
			"inventory by hand, which leaves its files in %s; %s", t.vm.directory(), t.cleanupAdvice())
	}
	return s.explainRemoval(err)
}

// explainRemoval counts and explains the outcome of the call that removes a VM. A VM that is gone already is no error.
func (s *Session) explainRemoval(err error) error {
	if isGone(err) && Answered(err) {
		return nil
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
