package vcenter

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

// AttachVolume attaches a disk from outside the VM's directory, as the CSI driver does, and returns its datastore path.
func (v *VCenter) AttachVolume(ctx context.Context, vm VM) (string, error) {
	return v.AttachVolumeIn(ctx, vm, "["+Datastore+"] fcd")
}

// AttachVolumeIn is AttachVolume for any directory, such as the VM's own.
func (v *VCenter) AttachVolumeIn(ctx context.Context, vm VM, directory string) (string, error) {
	return v.attach(ctx, vm, directory, func(*types.VirtualDisk, types.VirtualDeviceFileBackingInfo) {})
}

// AttachRawDevice maps a LUN through a file in the VM's directory, and returns that file's datastore path.
func (v *VCenter) AttachRawDevice(ctx context.Context, vm VM) (string, error) {
	return v.attach(ctx, vm, vm.Directory, func(disk *types.VirtualDisk, file types.VirtualDeviceFileBackingInfo) {
		disk.Backing = &types.VirtualDiskRawDiskMappingVer1BackingInfo{VirtualDeviceFileBackingInfo: file, Uuid: uuid.NewString()}
	})
}

func (v *VCenter) attach(ctx context.Context, vm VM, directory string, edit func(*types.VirtualDisk, types.VirtualDeviceFileBackingInfo)) (string, error) {
	file := fmt.Sprintf("%s/%s.vmdk", directory, strings.ToLower(rand.Text()))
	if err := os.MkdirAll(filepath.Dir(v.localPath(file)), 0o700); err != nil {
		return "", err
	}
	devices, err := v.Object(vm).Device(ctx)
	if err != nil {
		return "", err
	}
	controller, err := devices.FindDiskController("scsi")
	if err != nil {
		return "", err
	}
	disk := devices.CreateDisk(controller, v.datastoreOf(file), file)
	disk.CapacityInKB = 10 << 20
	edit(disk, types.VirtualDeviceFileBackingInfo{FileName: file})
	return file, v.Object(vm).AddDevice(ctx, disk)
}

// removesBootDisk reports whether the spec removes a disk that the VM's boot order names.
func removesBootDisk(vm VM, spec types.VirtualMachineConfigSpec) bool {
	for _, change := range spec.DeviceChange {
		change := change.GetVirtualDeviceConfigSpec()
		names := func(entry types.BaseVirtualMachineBootOptionsBootableDevice) bool {
			disk, ok := entry.(*types.VirtualMachineBootOptionsBootableDiskDevice)
			return ok && disk.DeviceKey == change.Device.GetVirtualDevice().Key
		}
		if change.Operation == types.VirtualDeviceConfigSpecOperationRemove && slices.ContainsFunc(vm.BootOrder, names) {
			return true
		}
	}
	return false
}

// CreateSnapshotTask gives each flat disk an SeSparse delta, as VMFS 6 does.
func (c *call) CreateSnapshotTask(req *types.CreateSnapshot_Task) soap.HasFault {
	task := c.startTask(req.This, "createSnapshot", 0, func() outcome {
		ended := delegate(c, req.This, func(vm *simulator.VirtualMachine, ctx *simulator.Context) soap.HasFault {
			return vm.CreateSnapshotTask(ctx, req)
		})
		if ended.fault == nil {
			c.replaceBackings(withDelta)
		}
		return ended
	})
	return &methods.CreateSnapshot_TaskBody{Res: &types.CreateSnapshot_TaskResponse{Returnval: task}}
}

// RemoveAllSnapshotsTask merges the deltas into their disks again.
func (c *call) RemoveAllSnapshotsTask(req *types.RemoveAllSnapshots_Task) soap.HasFault {
	task := c.startTask(req.This, "removeAllSnapshots", 0, func() outcome {
		c.replaceBackings(withoutDelta)
		return delegate(c, req.This, func(vm *simulator.VirtualMachine, ctx *simulator.Context) soap.HasFault {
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
	delta.FileName = strings.TrimSuffix(flat.FileName, ".vmdk") + "-000001.vmdk"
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

// eraseDisks deletes every disk that was attached to a destroyed VM, wherever its file is, as vCenter does.
func (v *VCenter) eraseDisks(vm VM) types.BaseMethodFault {
	for _, disk := range vm.Disks() {
		for _, file := range []string{disk.File, strings.TrimSuffix(disk.File, ".vmdk") + "-flat.vmdk"} {
			if err := os.Remove(v.localPath(file)); err != nil && !os.IsNotExist(err) {
				return &types.CannotDeleteFile{FileFault: types.FileFault{File: file}}
			}
		}
	}
	return nil
}
