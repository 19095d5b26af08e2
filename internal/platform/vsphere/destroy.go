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

// Destroy detaches foreign disks from a powered-off VM and then removes it. A VM that is gone already is no error.
func (s *Session) Destroy(ctx context.Context, t *Teardown) error {
	if t.vm.orphaned() {
		return s.unregisterOrphan(ctx, t)
	}
	err := s.removeDisks(ctx, t)
	if missingObject(err) == vmRef(t.vm.ID) {
		return nil
	}
	if err != nil {
		return err
	}
	vm := s.vmObject(t.vm.ID)
	if t.KeepDirectory {
		return s.explainRemoval(vm.Unregister(ctx))
	}
	err = s.runTask(ctx, func() (*object.Task, error) { return vm.Destroy(ctx) })
	return s.explainRemoval(err)
}

// unregisterOrphan removes an orphaned VM from the inventory, which is the only call that such a VM takes.
func (s *Session) unregisterOrphan(ctx context.Context, t *Teardown) error {
	err := s.vmObject(t.vm.ID).Unregister(ctx)
	if isFault[*types.InvalidPowerState](err) {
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
	var erased []*types.VirtualDisk
	if t.KeepDirectory {
		erased = t.ours
	}
	removed := slices.Concat(t.foreign, erased)
	if len(removed) == 0 {
		return nil
	}
	if t.vm.suspended {
		return problem.Config(platform.ReasonSuspended, "vCenter will not power off the suspended VM, so %s cannot be detached; "+
			"resume the VM or power it off by hand", problem.List(t.Detached))
	}
	if slices.ContainsFunc(removed, t.vm.bootsFrom) {
		if err := s.clearBootOrder(ctx, t.vm.ID); err != nil {
			return err
		}
	}
	changes := slices.Concat(diskRemovals(t.foreign, keepFiles), diskRemovals(erased, eraseFiles))
	err := s.reconfigure(ctx, t.vm.ID, types.VirtualMachineConfigSpec{DeviceChange: changes})
	return s.explain("detaching disks", err)
}

// These say what becomes of the files of a disk that is removed from a VM.
const (
	keepFiles  types.VirtualDeviceConfigSpecFileOperation = ""
	eraseFiles                                            = types.VirtualDeviceConfigSpecFileOperationDestroy
)

func diskRemovals(disks []*types.VirtualDisk, files types.VirtualDeviceConfigSpecFileOperation) []types.BaseVirtualDeviceConfigSpec {
	var changes []types.BaseVirtualDeviceConfigSpec
	for _, disk := range disks {
		changes = append(changes, &types.VirtualDeviceConfigSpec{
			Operation:     types.VirtualDeviceConfigSpecOperationRemove,
			FileOperation: files,
			Device:        disk,
		})
	}
	return changes
}
