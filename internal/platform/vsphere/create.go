package vsphere

import (
	"context"
	"fmt"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/metrics"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
)

// NewVM is what tells one VM of a placement from another.
type NewVM struct {
	Name, UUID, InstanceUUID string
	Marker                   platform.Marker
	ISO                      File
}

// CreateSpec is a VM that is ready to be created with one call.
type CreateSpec struct {
	// Datastore is the name of the one chosen.
	Datastore string

	placement *Placement
	// host is nil if DRS chooses.
	host   *node
	config *types.VirtualMachineConfigSpec
}

// BuildSpec builds a VM's configuration and chooses its datastore and, without DRS, its host. It changes nothing in vCenter.
func (s *Session) BuildSpec(ctx context.Context, p *Placement, vm NewVM) (_ *CreateSpec, err error) {
	defer func() { s.learn(p, err) }()
	if p.outage != nil {
		return nil, problem.Transient(platform.ReasonNoCapacity, "%w", p.outage)
	}
	if err := s.confirmTags(ctx, p.tagIDs); err != nil {
		return nil, err
	}
	isoPath, err := s.backingPath(ctx, vm.ISO)
	if err != nil {
		return nil, err
	}
	config, err := p.configSpec(vm, isoPath)
	if err != nil {
		return nil, err
	}
	chosen, err := s.chooseSpot(ctx, p, vm, config)
	if err != nil {
		return nil, err
	}
	config.Files = &types.VirtualMachineFileInfo{VmPathName: "[" + chosen.datastore.name + "]"}
	for _, change := range config.DeviceChange {
		if disk, ok := change.GetVirtualDeviceConfigSpec().Device.(*types.VirtualDisk); ok {
			disk.Backing.(*types.VirtualDiskFlatVer2BackingInfo).Datastore = &chosen.datastore.ref
		}
	}
	return &CreateSpec{Datastore: chosen.datastore.shortName(), placement: p, host: chosen.host, config: config}, nil
}

func (s *Session) chooseSpot(ctx context.Context, p *Placement, vm NewVM, config *types.VirtualMachineConfigSpec) (spot, error) {
	automated, err := s.drsPlaces(ctx, p.compute.ref)
	if err != nil {
		return spot{}, err
	}
	withHost := !automated && p.compute.ref.Type == clusterType
	if withHost && len(p.hosts) == 0 {
		return spot{}, problem.Config(reasonNoUsableHost, "DRS does not place VMs in %v, and the account sees no host there; "+
			"grant it read-only access to the hosts", p.compute)
	}
	advice, err := s.adviseDatastores(ctx, p, config)
	if err != nil {
		return spot{}, err
	}
	return s.spreader.choose(p, wish{vm: vmKey{pool: vm.Marker.Pool, name: vm.Name}, advice: advice, withHost: withHost})
}

// learn forgets what a failure to place or create a VM casts doubt on, and keeps the rest for the other VMs and pools.
func (s *Session) learn(p *Placement, err error) {
	if problem.Is(err, platform.ReasonNameTaken) || problem.Is(err, reasonNoPermission) {
		return
	}
	if Answered(err) || problem.Is(err, platform.ReasonNoCapacity) || problem.Is(err, reasonNoUsableHost) {
		s.doubt()
	}
	if isGone(err) {
		s.folders.forget()
	}
	if problem.Is(err, reasonRefused) {
		s.automated.drop(p.compute.ref)
		s.templates.drop(p.template)
		if p.policy != nil {
			s.policies.drop(p.policy.typed)
		}
	}
}

// Create sends the one create call, no later than sendBy, tells started of its task, and returns the VM's ID.
// Unless Answered(err), a failed call may still create the VM.
func (s *Session) Create(ctx context.Context, b *CreateSpec, folderID string, sendBy time.Time, started func(taskID string)) (id string, err error) {
	defer func() {
		err = s.explain("creating the VM", metrics.VMOperations.Count("create", err))
		s.learn(b.placement, err)
	}()
	sending, cancel := context.WithDeadline(ctx, sendBy)
	defer cancel()
	folder := object.NewFolder(s.vim, moRef{Type: "Folder", Value: folderID})
	var host *object.HostSystem
	if b.host != nil {
		host = object.NewHostSystem(s.vim, b.host.ref)
	}
	task, err := folder.CreateVM(sending, *b.config, object.NewResourcePool(s.vim, b.placement.pool.ref), host)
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
