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
	"github.com/vmware/govmomi/vim25/types"
)

// AttachVolume attaches a disk from outside the VM's directory, and returns its datastore path. As with a volume of
// Kubernetes' in-tree driver, nothing marks it as one.
func (v *VCenter) AttachVolume(ctx context.Context, vm VM) (string, error) {
	return v.AttachVolumeIn(ctx, vm, "["+Datastore+"] fcd")
}

// AttachVolumeIn is AttachVolume for any directory, such as the VM's own.
func (v *VCenter) AttachVolumeIn(ctx context.Context, vm VM, directory string) (string, error) {
	return v.attach(ctx, vm, directory, func(*types.VirtualDisk, types.VirtualDeviceFileBackingInfo) {})
}

// AttachFirstClassDisk is AttachVolume for a disk with an identity of its own, as the CSI driver makes them.
func (v *VCenter) AttachFirstClassDisk(ctx context.Context, vm VM) (string, error) {
	return v.attach(ctx, vm, "["+Datastore+"] fcd", func(disk *types.VirtualDisk, _ types.VirtualDeviceFileBackingInfo) {
		disk.VDiskId = &types.ID{Id: uuid.NewString()}
	})
}

// LeaveVolumeInDirectory puts a detached volume in the VM's directory, as a drain after a Storage vMotion does, and
// returns its datastore path.
func (v *VCenter) LeaveVolumeInDirectory(ctx context.Context, vm VM) (string, error) {
	volume, err := v.AttachVolumeIn(ctx, vm, vm.Directory)
	if err != nil {
		return "", err
	}
	return volume, v.DetachDisk(ctx, vm, volume)
}

// DetachDisk takes a disk off a VM and keeps its files. file is that of the disk itself, and not of a delta.
func (v *VCenter) DetachDisk(ctx context.Context, vm VM, file string) error {
	vm, _ = v.describe(vm.Ref)
	for _, device := range vm.Devices {
		backing, ok := withoutDelta(device.GetVirtualDevice().Backing).(types.BaseVirtualDeviceFileBackingInfo)
		if ok && backing.GetVirtualDeviceFileBackingInfo().FileName == file {
			return v.Object(vm).RemoveDevice(ctx, true, device)
		}
	}
	return fmt.Errorf("the VM %s has no disk %s", vm.Name, file)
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

// filesLostWith returns the files that go with a VM wherever they are: those of every disk that is attached to it, or
// that a snapshot of it refers to.
func (v *VCenter) filesLostWith(vm VM) []string {
	files := deltaFiles(vm)
	for _, disk := range slices.Concat(vm.Disks(), v.snapshotDisks(vm)) {
		files = append(files, disk.File, withSuffix(disk.File, "-flat"))
	}
	return files
}

func (v *VCenter) eraseFiles(files []string) types.BaseMethodFault {
	for _, file := range files {
		err := os.Remove(v.localPath(file))
		if err != nil && !os.IsNotExist(err) {
			return &types.CannotDeleteFile{FileFault: types.FileFault{File: file}}
		}
	}
	return nil
}
