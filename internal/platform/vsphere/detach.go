package vsphere

import (
	"context"
	"slices"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
)

// detach makes the next change that a teardown needs before its VM can be removed.
func (s *Session) detach(ctx context.Context, t *Teardown) error {
	switch {
	case t.ready():
		return nil
	case t.vm.suspended:
		return problem.Config(platform.ReasonSuspended, "vCenter will not power off the suspended VM, so %s cannot be detached; "+
			"resume the VM or power it off by hand", problem.List(baseFiles(t.removedFirst())))
	case t.bootOrderInTheWay():
		return s.clearBootOrder(ctx, t.vm.ID)
	}
	return s.removeDisks(ctx, t)
}

func (t *Teardown) bootOrderInTheWay() bool {
	return slices.ContainsFunc(t.removedFirst(), t.vm.bootsFrom)
}

// removeDisks detaches the foreign disks. If the directory is to stay, it also erases ours.
func (s *Session) removeDisks(ctx context.Context, t *Teardown) error {
	changes := slices.Concat(diskRemovals(t.foreign, keepFiles), diskRemovals(t.erasedFirst(), eraseFiles))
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
