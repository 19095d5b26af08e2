package vsphere

import (
	"context"
	"fmt"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/metrics"
)

// NewVM is what tells one VM of a placement from another.
type NewVM struct {
	Name, UUID, InstanceUUID string
	Marker                   Marker
	ISO                      File
}

// Blueprint is a VM that is ready to be created with one call.
type Blueprint struct {
	// Datastore is the name of the one chosen.
	Datastore string

	pool   moRef
	config *types.VirtualMachineConfigSpec
}

// Draw builds a VM's configuration and chooses its datastore. It changes nothing.
func (s *Session) Draw(ctx context.Context, p *Placement, vm NewVM) (*Blueprint, error) {
	if err := s.confirmTags(ctx, p.tagIDs); err != nil {
		return nil, err
	}
	config, err := p.configSpec(vm)
	if err != nil {
		return nil, err
	}
	ds, err := s.chooseDatastore(ctx, p, config)
	if err != nil {
		return nil, err
	}
	home := "[" + ds.name + "]"
	config.Files = &types.VirtualMachineFileInfo{VmPathName: home}
	for _, change := range config.DeviceChange {
		if disk, ok := change.GetVirtualDeviceConfigSpec().Device.(*types.VirtualDisk); ok {
			disk.Backing.(*types.VirtualDiskFlatVer2BackingInfo).Datastore = &ds.ref
		}
	}
	return &Blueprint{Datastore: ds.shortName(), pool: p.pool.ref, config: config}, nil
}

// Create sends the one create call, no later than sendBy, tells started of its task, and returns the VM's ID.
// Unless Answered(err), a failed call may still create the VM.
func (s *Session) Create(ctx context.Context, b *Blueprint, folderID string, sendBy time.Time, started func(taskID string)) (id string, err error) {
	defer func() { err = s.explain("creating the VM", metrics.VMOperations.Count("create", err)) }()
	sending, cancel := context.WithDeadline(ctx, sendBy)
	defer cancel()
	folder := object.NewFolder(s.vim, moRef{Type: "Folder", Value: folderID})
	task, err := folder.CreateVM(sending, *b.config, object.NewResourcePool(s.vim, b.pool), nil)
	if err != nil {
		return "", err
	}
	started(task.Reference().Value)
	result, err := s.tasks.wait(ctx, task.Reference())
	if err != nil {
		return "", err
	}
	ref, ok := result.(moRef)
	if !ok {
		return "", fmt.Errorf("task %s named no VM", task.Reference().Value)
	}
	return ref.Value, nil
}

// EnsureBootOrder mends the boot order of a new VM if vCenter gave its system disk an unexpected key.
func (s *Session) EnsureBootOrder(ctx context.Context, vm *VM) error {
	disks := vm.disks()
	if len(disks) == 0 {
		return nil
	}
	if options := vm.detail.Config.BootOptions; options != nil && len(options.BootOrder) > 0 {
		if first, ok := options.BootOrder[0].(*types.VirtualMachineBootOptionsBootableDiskDevice); ok && first.DeviceKey == disks[0].Key {
			return nil
		}
	}
	return s.explain("setting the boot order", s.reconfigure(ctx, vm.ID, types.VirtualMachineConfigSpec{
		BootOptions: &types.VirtualMachineBootOptions{BootOrder: bootOrder(disks[0].Key)},
	}))
}

// PowerOn starts a VM. One that runs already is no error.
func (s *Session) PowerOn(ctx context.Context, id string) error {
	err := s.run(ctx, func() (*object.Task, error) { return s.object(id).PowerOn(ctx) })
	if alreadyIn(err, types.VirtualMachinePowerStatePoweredOn) {
		return nil
	}
	return s.explain("powering on", metrics.VMOperations.Count("power_on", err))
}
