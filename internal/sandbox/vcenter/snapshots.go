package vcenter

import (
	"context"
	"slices"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

// Snapshot takes a snapshot of a VM, without its memory.
func (v *VCenter) Snapshot(ctx context.Context, vm VM) error {
	return wait(ctx)(v.Object(vm).CreateSnapshot(ctx, "nightly", "", false, false))
}

// RemoveSnapshots deletes all of a VM's snapshots.
func (v *VCenter) RemoveSnapshots(ctx context.Context, vm VM) error {
	return wait(ctx)(v.Object(vm).RemoveAllSnapshot(ctx, nil))
}

// SnapshotThenDetachVolume leaves a VM with a snapshot that refers to a volume which the VM no longer has, and
// returns the volume's datastore path.
func (v *VCenter) SnapshotThenDetachVolume(ctx context.Context, vm VM) (string, error) {
	volume, err := v.AttachVolume(ctx, vm)
	if err != nil {
		return "", err
	}
	if err := v.Snapshot(ctx, vm); err != nil {
		return "", err
	}
	return volume, v.DetachDisk(ctx, vm, volume)
}

// CreateSnapshotTask gives each flat disk an SeSparse delta, as VMFS 6 does.
func (c *call) CreateSnapshotTask(req *types.CreateSnapshot_Task) soap.HasFault {
	task := c.startTask(req.This, "createSnapshot", 0, func() outcome {
		ended := delegate(c, req.This, func(vm *simulator.VirtualMachine, ctx *simulator.Context) soap.HasFault {
			return vm.CreateSnapshotTask(ctx, req)
		})
		if ended.fault == nil {
			c.replaceBackings(withDelta)
			ended.fault = c.writeDeltas()
		}
		return ended
	})
	return &methods.CreateSnapshot_TaskBody{Res: &types.CreateSnapshot_TaskResponse{Returnval: task}}
}

// RemoveAllSnapshotsTask merges the deltas into their disks again.
func (c *call) RemoveAllSnapshotsTask(req *types.RemoveAllSnapshots_Task) soap.HasFault {
	task := c.startTask(req.This, "removeAllSnapshots", 0, func() outcome {
		vm, _ := c.vcenter.describe(c.target)
		fault := c.vcenter.eraseFiles(deltaFiles(vm))
		if fault != nil {
			return outcome{fault: fault}
		}
		c.replaceBackings(withoutDelta)
		return delegate(c, req.This, func(vm *simulator.VirtualMachine, ctx *simulator.Context) soap.HasFault {
			// The simulator deletes a snapshot's files by keys that it has since given to other files, such as a disk's data.
			vm.LayoutEx.Snapshot = nil
			return vm.RemoveAllSnapshotsTask(ctx, req)
		})
	})
	return &methods.RemoveAllSnapshots_TaskBody{Res: &types.RemoveAllSnapshots_TaskResponse{Returnval: task}}
}

type backing = types.BaseVirtualDeviceBackingInfo

func withDelta(old backing) backing {
	flat, ok := old.(*types.VirtualDiskFlatVer2BackingInfo)
	if !ok {
		return old
	}
	base := &types.VirtualDiskSeSparseBackingInfo{VirtualDeviceFileBackingInfo: flat.VirtualDeviceFileBackingInfo, DiskMode: flat.DiskMode, Uuid: flat.Uuid}
	delta := *base
	delta.FileName = withSuffix(flat.FileName, "-000001")
	delta.Parent = base
	return &delta
}

func withoutDelta(old backing) backing {
	delta, ok := old.(*types.VirtualDiskSeSparseBackingInfo)
	if !ok || delta.Parent == nil {
		return old
	}
	base := delta.Parent
	return &types.VirtualDiskFlatVer2BackingInfo{VirtualDeviceFileBackingInfo: base.VirtualDeviceFileBackingInfo, DiskMode: base.DiskMode, Uuid: base.Uuid}
}

func (c *call) replaceBackings(replace func(backing) backing) {
	vm, _ := c.vcenter.describe(c.target)
	devices := []types.BaseVirtualDevice(vm.Devices)
	for i, device := range devices {
		if disk, ok := device.(*types.VirtualDisk); ok {
			changed := *disk
			changed.Backing = replace(disk.Backing)
			devices[i] = &changed
		}
	}
	c.update(types.PropertyChange{Name: "config.hardware.device", Val: devices})
}

// deltaFiles returns the descriptor and the extent of each delta that a VM writes to.
func deltaFiles(vm VM) []string {
	var files []string
	for _, device := range vm.Devices {
		delta, ok := device.GetVirtualDevice().Backing.(*types.VirtualDiskSeSparseBackingInfo)
		if ok && delta.Parent != nil {
			files = append(files, delta.FileName, withSuffix(delta.FileName, "-sesparse"))
		}
	}
	return files
}

func (c *call) writeDeltas() types.BaseMethodFault {
	vm, _ := c.vcenter.describe(c.target)
	for _, file := range deltaFiles(vm) {
		if err := c.vcenter.WriteFile(file, nil); err != nil {
			return &types.CannotCreateFile{FileFault: types.FileFault{File: file}}
		}
	}
	return nil
}

// snapshotDisks returns the disks that any snapshot of a VM refers to.
func (v *VCenter) snapshotDisks(vm VM) []Disk {
	var pending []types.VirtualMachineSnapshotTree
	inspect(v, vm.Ref, func(source *simulator.VirtualMachine) {
		if source.Snapshot != nil {
			pending = slices.Clone(source.Snapshot.RootSnapshotList)
		}
	})
	var disks []Disk
	for len(pending) > 0 {
		next := pending[0]
		pending = append(pending[1:], next.ChildSnapshotList...)
		inspect(v, next.Snapshot, func(snapshot *simulator.VirtualMachineSnapshot) {
			disks = append(disks, VM{Devices: snapshot.Config.Hardware.Device}.Disks()...)
		})
	}
	return disks
}

// erasesDelta reports whether the spec deletes the files of a disk that is part of a snapshot.
func erasesDelta(spec types.VirtualMachineConfigSpec) bool {
	for _, entry := range spec.DeviceChange {
		change := entry.GetVirtualDeviceConfigSpec()
		erases := change.FileOperation == types.VirtualDeviceConfigSpecFileOperationDestroy
		_, isDelta := change.Device.GetVirtualDevice().Backing.(*types.VirtualDiskSeSparseBackingInfo)
		if erases && isDelta && change.Operation == types.VirtualDeviceConfigSpecOperationRemove {
			return true
		}
	}
	return false
}
