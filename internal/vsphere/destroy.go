package vsphere

import (
	"cmp"
	"context"
	"slices"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/metrics"
	"github.com/poolforge/poolforge/internal/problem"
)

// disks are in the order of their controllers and slots.
func (vm *VM) disks() []*types.VirtualDisk {
	var disks []*types.VirtualDisk
	for _, device := range vm.devices() {
		if disk, ok := device.(*types.VirtualDisk); ok && disk.UnitNumber != nil {
			disks = append(disks, disk)
		}
	}
	slices.SortFunc(disks, func(a, b *types.VirtualDisk) int {
		return cmp.Or(cmp.Compare(a.ControllerKey, b.ControllerKey), cmp.Compare(*a.UnitNumber, *b.UnitNumber))
	})
	return disks
}

func diskFile(disk *types.VirtualDisk) string {
	if backing, ok := disk.Backing.(types.BaseVirtualDeviceFileBackingInfo); ok {
		return backing.GetVirtualDeviceFileBackingInfo().FileName
	}
	return ""
}

// diskUUID is empty for a disk that cannot be ours: a first-class disk, which a CSI volume is, or a raw mapping.
func diskUUID(disk *types.VirtualDisk) string {
	if backing, ok := disk.Backing.(*types.VirtualDiskFlatVer2BackingInfo); ok && disk.VDiskId == nil {
		return backing.Uuid
	}
	return ""
}

// OriginalDisks returns the UUIDs of the disks in the slots that the VM was made with.
func (vm *VM) OriginalDisks() []string {
	var uuids []string
	count := max(1, vm.Marker.Disks)
	disks := vm.disks()
	for i, disk := range disks[:min(count, len(disks))] {
		slot := i + i/7 - i/14 // the controller itself sits in slot 7
		if uuid := diskUUID(disk); uuid != "" && int(*disk.UnitNumber) == slot && disk.ControllerKey == disks[0].ControllerKey {
			uuids = append(uuids, uuid)
		}
	}
	return uuids
}

// Teardown is how a VM is destroyed without harm to disks that are not its own.
type Teardown struct {
	// Detached are the files of the disks that are not ours.
	Detached []string
	// KeepDirectory says that such a file lies in the VM's directory, which a destroy may remove whole.
	KeepDirectory bool

	vm            *VM
	ours, foreign []*types.VirtualDisk
}

// PlanTeardown sorts a VM's disks by the UUIDs of its own.
func (vm *VM) PlanTeardown(own []string) (*Teardown, error) {
	t := &Teardown{vm: vm}
	for _, disk := range vm.disks() {
		if uuid := diskUUID(disk); uuid != "" && slices.Contains(own, uuid) {
			t.ours = append(t.ours, disk)
			continue
		}
		t.foreign, t.Detached = append(t.foreign, disk), append(t.Detached, diskFile(disk))
		t.KeepDirectory = t.KeepDirectory || vm.inDirectory(diskFile(disk))
	}
	if len(t.foreign) > 0 && vm.detail.Snapshot != nil {
		return nil, problem.Config("SnapshotHoldsVolume",
			"the VM has a snapshot, which would take %s with it; delete the snapshot", problem.List(t.Detached))
	}
	return t, nil
}

// PowerOff stops a VM. One that is off already is no error.
func (s *Session) PowerOff(ctx context.Context, vm *VM) error {
	if !vm.PoweredOn {
		return nil
	}
	// An open question, left by an interrupted eject, blocks every other operation.
	if err := s.answerTray(ctx, vm.ID, vm.detail.Runtime.Question); err != nil {
		return err
	}
	err := s.run(ctx, func() (*object.Task, error) { return s.object(vm.ID).PowerOff(ctx) })
	if alreadyIn(err, types.VirtualMachinePowerStatePoweredOff) {
		return nil
	}
	return s.explain("powering off", metrics.VMOperations.Count("power_off", err))
}

// Destroy detaches foreign disks from a powered-off VM and then removes it.
func (s *Session) Destroy(ctx context.Context, t *Teardown) error {
	var changes []types.BaseVirtualDeviceConfigSpec
	remove := func(disks []*types.VirtualDisk, files types.VirtualDeviceConfigSpecFileOperation) {
		for _, disk := range disks {
			changes = append(changes, &types.VirtualDeviceConfigSpec{
				Operation: types.VirtualDeviceConfigSpecOperationRemove, FileOperation: files, Device: disk,
			})
		}
	}
	remove(t.foreign, "")
	if t.KeepDirectory {
		remove(t.ours, types.VirtualDeviceConfigSpecFileOperationDestroy)
	}
	if len(changes) > 0 {
		if err := s.reconfigure(ctx, t.vm.ID, types.VirtualMachineConfigSpec{DeviceChange: changes}); err != nil {
			return s.explain("detaching disks", err)
		}
	}
	var err error
	if t.KeepDirectory {
		err = s.object(t.vm.ID).Unregister(ctx)
	} else {
		err = s.run(ctx, func() (*object.Task, error) { return s.object(t.vm.ID).Destroy(ctx) })
	}
	if isGone(err) && Answered(err) {
		return nil
	}
	return s.explain("destroying the VM", metrics.VMOperations.Count("delete", err))
}
