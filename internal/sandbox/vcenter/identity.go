package vcenter

import (
	"context"
	"errors"
	"slices"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
)

// RestoreCopy restores a backup of a VM into the folder "restored". The copy is off. It has the BIOS UUID, the notes
// and the disk UUIDs of the original, and an instance UUID of its own.
func (v *VCenter) RestoreCopy(ctx context.Context, vm VM, name string) (VM, error) {
	original, exists := v.describe(vm.Ref)
	if !exists {
		return VM{}, errNoVM
	}
	restored, err := v.CreateVM(ctx, ForeignVM{Name: name, Folder: "restored", UUID: original.UUID, Notes: original.Notes})
	if err != nil {
		return VM{}, err
	}
	for i, disk := range original.Disks() {
		file := restored.Disks()[0].File
		if i > 0 {
			file, err = v.AttachVolumeIn(ctx, restored, restored.Directory)
		}
		if err != nil {
			return VM{}, err
		}
		if err := v.editDisk(restored, file, func(backing *flatBacking) { backing.Uuid = disk.UUID }); err != nil {
			return VM{}, err
		}
	}
	restored, _ = v.describe(restored.Ref)
	return restored, nil
}

var errNoVM = errors.New("there is no such VM")

// SetBIOSUUID changes the UUID that the guest sees at its next boot.
func (v *VCenter) SetBIOSUUID(ctx context.Context, vm VM, biosUUID string) error {
	return wait(ctx)(v.Object(vm).Reconfigure(ctx, types.VirtualMachineConfigSpec{Uuid: biosUUID}))
}

// Reregister takes a VM out of the inventory and puts it back. It gets a new object ID, leaves its DRS rules, and
// keeps its UUIDs and files. A VM that ran is stopped for that, and started again.
func (v *VCenter) Reregister(ctx context.Context, vm VM) (VM, error) {
	before, _ := v.describe(vm.Ref)
	source, exists := v.registry.Get(vm.Ref).(*simulator.VirtualMachine)
	if !exists {
		return VM{}, errNoVM
	}
	if err := v.PowerOff(ctx, vm); err != nil {
		return VM{}, err
	}
	if err := v.Object(vm).Unregister(ctx); err != nil {
		return VM{}, err
	}
	var ref moRef
	v.alone(func() { ref = v.register(source) })
	var err error
	if before.PoweredOn {
		err = v.PowerOn(ctx, VM{Ref: ref})
	}
	after, _ := v.describe(ref)
	return after, err
}

// register stands in for the simulator's RegisterVM_Task, which does not read the VM's configuration back.
func (v *VCenter) register(unregistered *simulator.VirtualMachine) moRef {
	// A request may still be reading the old object.
	again := new(*unregistered)
	v.registry.NewEntity(again)
	ref := again.Self
	again.Summary.Vm = &ref
	// A view notices a new object only if its folder lists it already.
	inspect(v, *again.Parent, func(folder *simulator.Folder) {
		folder.ChildEntity = append(slices.Clone(folder.ChildEntity), ref)
		v.registry.Put(again)
	})
	inspect(v, *again.Runtime.Host, func(host *simulator.HostSystem) { host.Vm = append(slices.Clone(host.Vm), ref) })
	inspect(v, *again.ResourcePool, func(pool *simulator.ResourcePool) { pool.Vm = append(slices.Clone(pool.Vm), ref) })
	for _, store := range again.Datastore {
		inspect(v, store, func(ds *simulator.Datastore) { ds.Vm = append(slices.Clone(ds.Vm), ref) })
	}
	return ref
}
