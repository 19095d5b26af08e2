package vcenter

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/vmware/govmomi/fault"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"
)

// ForeignVM describes a VM that somebody other than the product makes. Only Name is required.
type ForeignVM struct {
	Name string
	// Folder is relative to the datacenter's VM folder, and is created if missing.
	Folder      string
	UUID, Notes string
	// ISO is a datastore path to put in the drive.
	ISO     string
	PowerOn bool
}

// CreateVM makes a VM that meets the installer's minimum hardware, in ResourcePoolA on Datastore.
func (v *VCenter) CreateVM(ctx context.Context, foreign ForeignVM) (VM, error) {
	folder, err := v.EnsureFolder(ctx, foreign.Folder)
	if err != nil {
		return VM{}, err
	}
	pool, err := v.Finder.ResourcePool(ctx, ResourcePoolA)
	if err != nil {
		return VM{}, err
	}
	changes, err := foreignDevices(foreign.ISO)
	if err != nil {
		return VM{}, err
	}
	task, err := folder.CreateVM(ctx, types.VirtualMachineConfigSpec{
		Name: foreign.Name, Uuid: foreign.UUID, Annotation: foreign.Notes, GuestId: "rhel8_64Guest", NumCPUs: 4, MemoryMB: 16384,
		Flags:        &types.VirtualMachineFlagInfo{DiskUuidEnabled: types.NewBool(true)},
		Files:        &types.VirtualMachineFileInfo{VmPathName: "[" + Datastore + "]"},
		DeviceChange: changes,
	}, pool, nil)
	if err != nil {
		return VM{}, err
	}
	info, err := task.WaitForResult(ctx)
	if err != nil {
		return VM{}, err
	}
	ref := info.Result.(types.ManagedObjectReference)
	if foreign.PowerOn {
		err = v.PowerOn(ctx, VM{Ref: ref})
	}
	vm, _ := v.describe(ref)
	return vm, err
}

func foreignDevices(iso string) ([]types.BaseVirtualDeviceConfigSpec, error) {
	var devices object.VirtualDeviceList
	scsi, err := devices.CreateSCSIController("pvscsi")
	if err != nil {
		return nil, err
	}
	devices = append(devices, scsi)
	disk := devices.CreateDisk(scsi.(types.BaseVirtualController), types.ManagedObjectReference{}, "")
	disk.CapacityInKB = 120 << 20
	disk.Backing = &types.VirtualDiskFlatVer2BackingInfo{DiskMode: string(types.VirtualDiskModePersistent)}
	devices = append(devices, disk)
	card, err := devices.CreateEthernetCard("vmxnet3", &types.VirtualEthernetCardNetworkBackingInfo{
		VirtualDeviceDeviceBackingInfo: types.VirtualDeviceDeviceBackingInfo{DeviceName: Network},
	})
	if err != nil {
		return nil, err
	}
	devices = append(devices, card)
	if iso != "" {
		ide, err := devices.CreateIDEController()
		if err != nil {
			return nil, err
		}
		devices = append(devices, ide)
		drive, err := devices.CreateCdrom(ide.(*types.VirtualIDEController))
		if err != nil {
			return nil, err
		}
		devices = append(devices, devices.InsertIso(drive, iso))
	}
	return devices.ConfigSpec(types.VirtualDeviceConfigSpecOperationAdd)
}

// EnsureFolder returns the folder at a path below the datacenter's VM folder, creating what is missing.
func (v *VCenter) EnsureFolder(ctx context.Context, path string) (*object.Folder, error) {
	folders, err := v.datacenter.Folders(ctx)
	if err != nil {
		return nil, err
	}
	folder := folders.VmFolder
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		child, err := folder.CreateFolder(ctx, name)
		var duplicate *types.DuplicateName
		_, exists := fault.As(err, &duplicate)
		if exists {
			child = object.NewFolder(v.Admin.Client, duplicate.Object)
		} else if err != nil {
			return nil, err
		}
		folder = child
	}
	return folder, nil
}

// Object returns the VM as an object of the Admin client.
func (v *VCenter) Object(vm VM) *object.VirtualMachine {
	return object.NewVirtualMachine(v.Admin.Client, vm.Ref)
}

// PowerOn starts a VM.
func (v *VCenter) PowerOn(ctx context.Context, vm VM) error {
	return wait(ctx)(v.Object(vm).PowerOn(ctx))
}

// PowerOff stops a VM, unless it is off already.
func (v *VCenter) PowerOff(ctx context.Context, vm VM) error {
	err := wait(ctx)(v.Object(vm).PowerOff(ctx))
	if err != nil && !fault.Is(err, &types.InvalidPowerState{}) {
		return err
	}
	return nil
}

// Destroy stops and deletes a VM.
func (v *VCenter) Destroy(ctx context.Context, vm VM) error {
	if err := v.PowerOff(ctx, vm); err != nil {
		return err
	}
	return wait(ctx)(v.Object(vm).Destroy(ctx))
}

// Rename gives a VM another name.
func (v *VCenter) Rename(ctx context.Context, vm VM, name string) error {
	return wait(ctx)(v.Object(vm).Rename(ctx, name))
}

// Move puts a VM in another folder, which is named as for EnsureFolder.
func (v *VCenter) Move(ctx context.Context, vm VM, folder string) error {
	target, err := v.EnsureFolder(ctx, folder)
	if err != nil {
		return err
	}
	return wait(ctx)(target.MoveInto(ctx, []types.ManagedObjectReference{vm.Ref}))
}

// WriteFile puts a file on a datastore.
func (v *VCenter) WriteFile(file string, content []byte) error {
	local := v.localPath(file)
	if local == "" {
		return errors.New(file + " is not on a datastore")
	}
	if err := os.MkdirAll(filepath.Dir(local), 0o700); err != nil {
		return err
	}
	return os.WriteFile(local, content, 0o600)
}

// RemoveFile deletes a datastore file, even a locked one.
func (v *VCenter) RemoveFile(file string) error { return os.Remove(v.localPath(file)) }
